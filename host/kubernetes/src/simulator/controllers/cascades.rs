//! Deletions that take other objects along.

use serde_json::json;

use super::{Subject, network};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{condition, text};
use crate::simulator::input::Key;

pub(super) fn empty_namespace(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let inside = cluster.objects.keys().filter(|key| key.namespace.as_ref() == Some(&subject.key.name));
    let contents: Vec<Key> = inside.cloned().collect();
    let (reason, obstacle) = match (delete_all(cluster, &contents), network::broken_api(cluster)) {
        (Err(obstacle), _) => ("NamespaceContentRemaining", obstacle),
        (_, Some(obstacle)) => ("NamespaceDeletionDiscoveryFailure", obstacle),
        (Ok(()), None) => return Ok(()),
    };
    let conditions = [condition(reason, true, "SomeResourcesRemain", &obstacle.message)];
    cluster.set_status(&subject.key, json!({"phase": "Terminating", "conditions": conditions}));
    Err(obstacle)
}

pub(super) fn empty_kind(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let (group, kind) = (text(&subject.spec()["group"]), text(&subject.spec()["names"]["kind"]));
    let objects: Vec<Key> = cluster.objects.of_kind(group, kind).map(|(key, _)| key.clone()).collect();
    delete_all(cluster, &objects)?;
    cluster.kinds_version += 1;
    Ok(())
}

fn delete_all(cluster: &mut Cluster, objects: &[Key]) -> Result<(), Obstacle> {
    let refused = objects.iter().fold(None, |refused, key| cluster.delete(key, false).err().or(refused));
    match (refused, objects.iter().find(|key| cluster.objects.contains_key(key))) {
        (Some(denial), _) => Err(Obstacle::natural(denial.obstacle.message)),
        (None, Some(left)) => Err(Obstacle::natural(format!("some resources are remaining, such as {left}"))),
        (None, None) => Ok(()),
    }
}

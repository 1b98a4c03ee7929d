//! Config Connector: a resource is made once all that it refers to is ready, and not deleted while in use.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::cloud_needs::{is_mutual, prerequisites, references};
use super::{Next, Progress, Subject};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{annotation, condition};
use crate::simulator::input::Key;

use crate::simulator::pods;
use crate::simulator::timing::Work;

fn status(subject: &Subject, reason: &str, message: &str) -> Value {
    let ready = condition("Ready", reason == "UpToDate", reason, message);
    json!({"observedGeneration": subject.generation, "conditions": [ready]})
}

pub(super) fn provision(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let key = &subject.key;
    if subject.stage > 0 {
        return subject.settle(cluster, status(subject, "UpToDate", "The resource is up to date"));
    }
    for target in [references(&cluster.input, key), &prerequisites(&cluster.input, key)].concat() {
        let (reason, outcome) = match target.kind.as_str() {
            "Secret" => ("DependencyNotFound", pods::has_secret(cluster, &target)),
            _ if cluster.works(&target) || is_mutual(&cluster.input, key, &target) => continue,
            _ if cluster.lacks(&target) => ("DependencyNotFound", Err(unresolved(&target, "found"))),
            _ => ("DependencyNotReady", Err(unresolved(&target, "ready"))),
        };
        outcome.inspect_err(|obstacle| cluster.set_status(key, status(subject, reason, &obstacle.message)))?;
    }
    cluster.object_mut(key).scheduled = true;
    cluster.set_status(key, status(subject, "Updating", "Update in progress"));
    Ok(Next::After(Work::Operate))
}

fn unresolved(target: &Name, state: &str) -> Obstacle {
    Obstacle::order(target, Gate::Ready, format!("reference {target} is not {state}"))
}

pub(super) fn release(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let key = &subject.key;
    if annotation(subject.body.value(), "cnrm.cloud.google.com/deletion-policy") == Some("abandon") {
        return Ok(());
    }
    let uses_it = |user: &Key| references(&cluster.input, user).contains(key) && !is_mutual(&cluster.input, user, key);
    let user = cluster.objects.iter().find(|(user, object)| object.scheduled && uses_it(user));
    let Some((user, _)) = user else { return Ok(()) };
    let message = format!("Delete call failed: the resource '{}' is already being used by {user}", key.name);
    let obstacle = Obstacle::order(user, Gate::Gone, message);
    cluster.set_status(key, status(subject, "DeleteFailed", &obstacle.message));
    Err(obstacle)
}

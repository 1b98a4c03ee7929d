//! Looks again, just before a deletion, at what the plan took for granted.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::try_join_all;
use orchestrate_core::directives::KEEP;
use orchestrate_core::{Intent, Resource};

use super::deployer::{Deployer, is_existing};
use super::ledger::tag_of;
use super::live::Live;
use super::model_connection::OpenModel;
use super::records::{Notes, SEEN, says_keep};
use crate::client::{Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Unit};

pub(super) fn seen_mark() -> Notes {
    Notes::from([(SEEN.into(), "true".into())])
}

/// Juju gives an application no id. So one that the run may remove, or take units from, must bear a mark.
pub(super) async fn mark_as_seen(deployer: &Deployer, resources: &[Resource]) -> RpcResult<()> {
    let going = resources.iter().filter(|it| it.intent != Intent::Present && !is_existing(it));
    let application = |resource: &Resource| {
        let is_spared = says_keep(&resource.annotations) || lock(&deployer.ledger).spared.contains_key(&resource.name);
        let live = resource.live.as_ref().filter(|_| !is_spared)?.value();
        match resource.name.kind.as_str() {
            Application::KIND => Some(tags::application(live["name"].text())),
            Unit::KIND => Some(tags::application(live["application"].text())),
            _ => None,
        }
    };
    let mark = async |tag: String| match deployer.annotate(&tag, seen_mark()).await {
        // It has gone meanwhile, or the user could not remove it either.
        Err(error) if error.is_denied() || error.says("not found") => Ok(()),
        outcome => outcome.map(drop),
    };
    try_join_all(BTreeSet::from_iter(going.filter_map(application)).into_iter().map(mark)).await.map(drop)
}

/// Why `live` must stay after all, if its removal would take along what has been marked or made anew meanwhile.
pub(super) async fn reason_to_stay(deployer: &Deployer, model: &OpenModel, live: &Live) -> RpcResult<Option<String>> {
    let application = |name: &String| (tags::application(name), format!("the application {name}"));
    let machine = |id: &String| (tags::machine(id), format!("machine {id}"));
    let emptied = |unit: &super::live::Unit| {
        unit.machine.as_ref().filter(|it| lock(&deployer.ledger).emptied.contains(&it.id)).map(|it| machine(&it.id))
    };
    let concerned: Vec<(String, String)> = match live {
        Live::Model(it) => it.applications.iter().map(application).chain(it.machines.iter().map(machine)).collect(),
        Live::Application(it) => it.units.iter().filter_map(emptied).collect(),
        Live::Unit(unit) => emptied(unit).into_iter().chain([application(&unit.application)]).collect(),
        Live::Offer(offer) => vec![application(&offer.application)],
        Live::Relation(it) => it.ends.iter().filter(|it| !it.saas).map(|it| application(&it.application)).collect(),
        _ => Vec::new(),
    };
    let concerned: Vec<_> = tag_of(live).map(|tag| (tag, "it".into())).into_iter().chain(concerned).collect();
    // Asked before the read, since another step may write the mark meanwhile.
    let was_seen: Vec<bool> = concerned.iter().map(|(tag, _)| deployer.notes(tag).contains_key(SEEN)).collect();
    let fresh = read_again(deployer, model, concerned.iter().map(|(tag, _)| tag.clone()).collect()).await?;
    let ledger = lock(&deployer.ledger);
    Ok(concerned.iter().zip(was_seen).find_map(|((tag, subject), was_seen)| {
        let now = fresh.get(tag)?;
        if was_seen && !now.contains_key(SEEN) {
            return Some(format!("{subject} was removed and made again by something else"));
        }
        // A mark does not keep an application's relations, since their other ends may go.
        let is_marked = says_keep(now) && !ledger.known_as_kept.contains(tag) && !matches!(live, Live::Relation(_));
        is_marked.then(|| format!("{subject} has been marked {KEEP} meanwhile"))
    }))
}

async fn read_again(
    deployer: &Deployer,
    model: &OpenModel,
    tags: Vec<String>,
) -> RpcResult<Arc<HashMap<String, Notes>>> {
    let run = |batch: Vec<Vec<String>>| async move {
        // Without the model's own, a user who has lost access would take all the others for gone.
        let tags = BTreeSet::from_iter(batch.iter().flatten().chain([&model.annotations.model]).cloned());
        vec![model.annotations.read(&Vec::from_iter(tags)).await.map(Arc::new); batch.len()]
    };
    let cancelled = || Err(RpcError::Lost("the call to read its annotations was cancelled".into()));
    deployer.rereading.submit(tags, run).await.unwrap_or_else(cancelled)
}

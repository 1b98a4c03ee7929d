//! Replaces one relation by another, for which Juju has no call.
//!
//! The old one must go first. So it goes only once nothing that can be known speaks against the new one, and it is put
//! back if Juju refuses that all the same.

use std::collections::HashMap;

use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::{Name, Resource};
use serde_json::json;

use super::deployer::{Deployer, is_existing};
use super::endpoints::{Endpoints, mismatch};
use super::ledger::Ledger;
use super::records::{self, Notes, SERVED, Served};
use super::snapshot::{is_between, pair_name};
use super::{endpoints, live};
use crate::client::{RpcResult, lock, tags};
use crate::desired::{Application, Desired, End, Relation, Saas};

#[derive(Default)]
pub(super) struct Moves {
    /// The relations that the run is to add, under each of their applications.
    arriving: HashMap<String, Vec<[End; 2]>>,
    /// How far the write to each application has come.
    steps: HashMap<String, MoveStage>,
    /// The URL of each saas in the input.
    offers: HashMap<String, String>,
    /// The relations that were told to go, each with those that are to replace it.
    replaced: Vec<(live::Relation, Vec<[End; 2]>)>,
    restored: Vec<live::Relation>,
}

enum MoveStage {
    Pending,
    /// Its next charm has these endpoints, and the relations with these ids must go before the refresh.
    Obstructed(Endpoints, Vec<u64>),
    Done,
    Failed,
}

impl Moves {
    pub fn expect(&mut self, applied: &[&Resource]) {
        *self = Self::default();
        for resource in applied.iter().filter(|resource| !is_existing(resource)) {
            let name = resource.name.name.clone();
            if resource.name.kind == Application::KIND {
                self.steps.insert(name, MoveStage::Pending);
            } else if let Some(saas) = Saas::of(resource) {
                self.offers.insert(name, saas.url);
            } else if let Some(Relation { ends, .. }) = Relation::of(resource).filter(|_| resource.live.is_none()) {
                ends.iter()
                    .for_each(|end| self.arriving.entry(end.application.clone()).or_default().push(ends.clone()));
            }
        }
    }

    pub fn note_done(&mut self, name: &Name) {
        if name.kind == Application::KIND {
            self.steps.insert(name.name.clone(), MoveStage::Done);
        }
    }

    pub fn note_obstructed(&mut self, application: &str, next: Endpoints, relations: Vec<u64>) {
        self.steps.insert(application.into(), MoveStage::Obstructed(next, relations));
    }

    pub fn obstructs(&self, relation: &live::Relation, application: &str) -> bool {
        matches!(self.steps.get(application), Some(MoveStage::Obstructed(_, ids)) if ids.iter().any(|id| Some(*id) == relation.id))
    }

    /// Whether a relation with these ends was put back, and so is still a member.
    pub fn has_restored(&self, ends: &[End; 2]) -> bool {
        self.restored.iter().any(|relation| is_between(relation, ends))
    }

    /// The new relations that take the place of `old` at its requirer, once the steps that they need allow it.
    fn successors(&self, old: &live::Relation) -> BackendResult<Vec<[End; 2]>> {
        let requirer = old.ends.iter().find(|end| end.role == "requirer" && old.scope != "container");
        let Some((requirer, arriving)) = requirer.and_then(|it| Some((it, self.arriving.get(&it.application)?))) else {
            return Ok(Vec::new());
        };
        let is_in_the_way = old.ends.iter().any(|end| self.obstructs(old, &end.application));
        let await_step = |name: &str| match self.steps.get(name) {
            None | Some(MoveStage::Done) => Ok(()),
            Some(MoveStage::Obstructed(..)) if is_in_the_way => Ok(()),
            Some(MoveStage::Failed) => Err(BackendError::fatal(format!("it stays, since application/{name} failed"))),
            Some(_) => Err(BackendError::retry(format!("it stays until application/{name} has been applied"))),
        };
        await_step(&requirer.application)?;
        let is_renamed = self.obstructs(old, &requirer.application);
        let takes_its_place = |end: &End| {
            end.application == requirer.application
                && (is_renamed || end.endpoint.as_ref().is_none_or(|name| *name == requirer.endpoint))
        };
        let successors: Vec<_> = arriving.iter().filter(|ends| ends.iter().any(takes_its_place)).cloned().collect();
        for end in successors.iter().flatten() {
            // The refresh of a new provider may wait for other relations, and its endpoints are known by then.
            let is_new = old.ends.iter().all(|it| it.application != end.application);
            if !(is_new && self.next_endpoints(&end.application).is_some()) {
                await_step(&end.application)?;
            }
        }
        Ok(successors)
    }

    fn next_endpoints(&self, application: &str) -> Option<&Endpoints> {
        match self.steps.get(application)? {
            MoveStage::Obstructed(next, _) => Some(next),
            _ => None,
        }
    }
}

/// The relations that have made way for the failed step of `resource`.
fn stranded_by(ledger: &mut Ledger, resource: &Resource) -> Vec<live::Relation> {
    let (ends, name) = (ledger.ends(resource), &resource.name.name);
    let is_end = [Application::KIND, Saas::KIND].contains(&resource.name.kind.as_str());
    if resource.name.kind == Application::KIND {
        ledger.moves.steps.insert(name.clone(), MoveStage::Failed);
    }
    let is_lost =
        |new: &[End; 2]| Some(new) == ends.as_ref() || (is_end && new.iter().any(|end| end.application == *name));
    ledger.moves.replaced.extract_if(.., |(_, new)| new.iter().any(is_lost)).map(|(old, _)| old).collect()
}

/// Succeeds once `old` may go.
pub(super) async fn prepare(deployer: &Deployer, old: &live::Relation) -> BackendResult<()> {
    let successors = lock(&deployer.ledger).moves.successors(old)?;
    for ends in &successors {
        let known = futures::try_join!(coming_endpoints(deployer, &ends[0]), coming_endpoints(deployer, &ends[1]))?;
        if let Some(reason) = mismatch(ends, [known.0.as_ref(), known.1.as_ref()]) {
            return Err(BackendError::fatal(format!("it stays, since its successor cannot be made: {reason}")));
        }
    }
    if !successors.is_empty() {
        note_served(deployer, old).await?;
    }
    let replaced = &mut lock(&deployer.ledger).moves.replaced;
    replaced.retain(|(known, _)| known.id != old.id);
    replaced.push((old.clone(), successors));
    Ok(())
}

/// Once `old` has gone, nothing else would tell a later run what its provider is to outlast.
async fn note_served(deployer: &Deployer, old: &live::Relation) -> RpcResult<()> {
    let [first, second] = &old.ends;
    let (requirer, provider) = if first.role == "requirer" { (first, second) } else { (second, first) };
    if !lock(&deployer.ledger).doomed.contains(&Application::name(&provider.application)) {
        return Ok(());
    }
    let tag = tags::application(&provider.application);
    let _turn = deployer.turn("record", &tag).await;
    let mut served: Served = lock(&deployer.ledger).record(&tag, SERVED).unwrap_or_default();
    served.applications.insert(requirer.application.clone());
    deployer.annotate(&tag, Notes::from([(SERVED.into(), records::encode(&served))])).await.map(drop)
}

async fn coming_endpoints(
    deployer: &Deployer,
    End { application: name, .. }: &End,
) -> BackendResult<Option<Endpoints>> {
    let (next, url) = {
        let moves = &lock(&deployer.ledger).moves;
        (moves.next_endpoints(name).cloned(), moves.offers.get(name).cloned())
    };
    let snapshot = deployer.look_after(&[Application::name(name), Saas::name(name)]).await?;
    Ok(match (next, url) {
        (Some(next), _) => Some(next),
        (_, Some(url)) if !snapshot.saas.contains_key(name) => endpoints::offered_endpoints(deployer, &url).await,
        _ => endpoints::live_endpoints(deployer, name, &snapshot).await?,
    })
}

/// Puts back what has made way for a step that has failed for good, and adds that to its error.
pub(super) async fn undo(deployer: &Deployer, resource: &Resource, mut error: BackendError) -> BackendError {
    let stranded = stranded_by(&mut lock(&deployer.ledger), resource);
    for old in stranded {
        let name = pair_name(&old);
        match restore(deployer, &old).await {
            Ok(()) => {
                error.message += &format!("; the relation {name} was put back");
                lock(&deployer.ledger).moves.restored.push(old);
            }
            Err(cause) => error.message += &format!("; the relation {name} could not be put back: {cause}"),
        }
    }
    error
}

async fn restore(deployer: &Deployer, old: &live::Relation) -> BackendResult<()> {
    let ends = old.ends.each_ref().map(|end| format!("{}:{}", end.application, end.endpoint));
    let model = deployer.link.model().await?;
    let _turns = deployer.turns_of(old.ends.each_ref().map(|end| end.application.as_str())).await;
    match model.connection.repeatable("Application", "AddRelation", json!({"endpoints": ends})).await {
        Ok(_) => Ok(()),
        // A reply may have been lost.
        Err(error) => {
            let is_back = |it: &live::Relation| it.ends == old.ends && it.id != old.id;
            if deployer.look_again().await?.relations.iter().any(is_back) { Ok(()) } else { Err(error.into()) }
        }
    }
}

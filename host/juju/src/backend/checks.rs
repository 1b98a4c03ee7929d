//! What the model cannot give the input, found before anything changes.

use std::collections::{BTreeSet, HashSet};

use orchestrate_core::backend::Request;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Problem, Resource};

use super::ledger::Ledger;
use super::records;
use super::relations::split_url;
use super::session::Session;
use super::snapshot::Snapshot;
use crate::desired::{Application, Desired, Format, Machine, Model, Offer, Relation, Saas};

pub(super) fn of(resources: &[Resource], snapshot: &Snapshot, request: &Request, session: &Session) -> Vec<Problem> {
    if snapshot.model.is_none() && !makes_model(resources) {
        // A delete may have removed the model before it was cut short, and is then done.
        let missing = format!("there is no {}", session.describe());
        return vec![match request.operation {
            Operation::Delete => Problem::warning(missing),
            _ => Problem::error(missing).hint("create it with `juju add-model`, or name another with -m"),
        }];
    }
    let mut problems = machine_map(resources, snapshot, session);
    if request.operation == Operation::Apply {
        let ends = resources.iter().filter(|resource| ["application", "saas"].contains(&resource.name.kind.as_str()));
        let mut known: HashSet<&str> = ends.map(|resource| resource.name.name.as_str()).collect();
        known.extend(snapshot.applications.keys().chain(snapshot.saas.keys()).map(String::as_str));
        for resource in resources.iter().filter(|resource| resource.intent == Intent::Present) {
            let found = missing(resource, snapshot, &known)
                .or_else(|| application(resource, snapshot))
                .or_else(|| offering_controller(resource, snapshot, session));
            problems.extend(found.map(|problem| problem.at(resource.origin.clone())));
        }
    }
    problems
}

pub(super) fn makes_model(resources: &[Resource]) -> bool {
    resources.iter().filter_map(Model::of).any(|model| !model.common.existing)
}

/// Only a warning, since the Juju client has no command that would remove one.
pub(super) fn damaged_records(ledger: &Ledger) -> Vec<Problem> {
    let damaged = ledger.notes.iter().flat_map(|(tag, notes)| records::damaged(notes).map(move |key| (tag, key)));
    let warning =
        |(tag, key)| Problem::warning(format!("the record {key} on {tag} cannot be read, and counts as none"));
    BTreeSet::from_iter(damaged).into_iter().map(warning).collect()
}

fn machine_map(resources: &[Resource], snapshot: &Snapshot, session: &Session) -> Vec<Problem> {
    let map = &session.options.machines;
    let is_key = |key: &String, kind| resources.iter().any(|it| it.name.kind == kind && it.name.name == *key);
    let check = |(key, id): (&String, &String)| {
        if !is_key(key, Machine::KIND) && !is_key(key, "unit") {
            let model = session.describe();
            return Some(Problem::warning(format!("--map-machines names {key}, which is no machine for {model}")));
        }
        let missing = !map.is_new(key) && !snapshot.machines.contains_key(id);
        missing.then(|| Problem::error(format!("--map-machines maps {key} to machine {id}, which the model lacks")))
    };
    map.ids.iter().filter_map(check).collect()
}

/// What the input uses without making it.
fn missing(resource: &Resource, snapshot: &Snapshot, known: &HashSet<&str>) -> Option<Problem> {
    let name = &resource.name.name;
    let lacks = |what: String| Some(Problem::error(format!("{} needs {what}, which the model lacks", resource.name)));
    if let Some(machine) = Machine::of(resource).filter(|machine| machine.common.existing) {
        let id = machine.id.unwrap_or_else(|| name.clone());
        return lacks(format!("machine {id}")).filter(|_| !snapshot.machines.contains_key(&id));
    }
    if Application::of(resource).is_some_and(|application| application.common.existing) {
        return lacks(format!("the application {name}")).filter(|_| !snapshot.applications.contains_key(name));
    }
    let ends = Relation::of(resource).into_iter().flat_map(|relation| relation.ends).map(|end| end.application);
    let mut needed = ends.chain(Offer::of(resource).map(|offer| offer.application));
    lacks(format!("the application {}", needed.find(|name| !known.contains(name.as_str()))?))
}

fn offering_controller(resource: &Resource, snapshot: &Snapshot, session: &Session) -> Option<Problem> {
    let saas = Saas::of(resource).filter(|_| !snapshot.saas.contains_key(&resource.name.name))?;
    let (model, _) = split_url(&saas.url);
    model.controller.as_ref()?;
    let problem = session.controllers.open(model).err()?;
    Some(Problem { message: format!("{} cannot be consumed: {}", saas.url, problem.message), ..problem })
}

fn application(resource: &Resource, snapshot: &Snapshot) -> Option<Problem> {
    let wanted = Application::of(resource).filter(|application| application.common.format == Format::Bundle)?;
    let name = &resource.name.name;
    if wanted.kubernetes && snapshot.model.is_some() && !snapshot.is_caas() {
        return Some(Problem::error(format!("{name} is in a Kubernetes bundle, and the model is one of machines")));
    }
    let charm = &snapshot.applications.get(name)?.charm;
    if charm.name != wanted.charm.name && wanted.charm.path.is_none() {
        let message = format!("{name} runs the charm {}, and the bundle asks for {}", charm.name, wanted.charm.name);
        return Some(Problem::error(message).hint("use `juju refresh --switch`, or give the application a new name"));
    }
    let base = wanted.charm.base.filter(|base| *base != charm.base && !charm.base.is_empty())?;
    let message = format!("{name} stays on {}, since a base cannot be changed in place to {base}", charm.base);
    (!snapshot.is_subordinate(name) && !snapshot.is_caas()).then(|| Problem::warning(message))
}

//! What the model cannot give the input, found before anything changes.

use std::collections::{BTreeSet, HashSet};

use orchestrate_core::backend::Request;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Problem, Resource};

use super::deployer::{Deployer, is_existing};
use super::ledger::Ledger;
use super::live::Life;
use super::offers::{alias_of, cannot_change, consumed_already, is_same_offer, split_url};
use super::records::{self, Membership};
use super::snapshot::Snapshot;
use super::{keys, storage};
use crate::desired::{
    Action, Application, Desired, Format, Grant, Machine, Model, Offer, Pool, Relation, Saas, Secret,
};

pub(super) fn no_model(deployer: &Deployer, other_owners: &[String], request: &Request) -> Problem {
    let missing = format!("there is no {}", deployer.describe());
    if !other_owners.is_empty() {
        let names: Vec<_> = other_owners.iter().map(|owner| format!("{owner}/{}", deployer.link.name.name)).collect();
        return Problem::error(missing).hint(format!("for another user's model, write {}", names.join(" or ")));
    }
    match request.operation {
        // A delete may have removed the model before it was cut short, and is then done.
        Operation::Delete => Problem::warning(missing),
        _ => Problem::error(missing).hint("create it with `juju add-model`, or name another with -m"),
    }
}

/// For a user who is no admin of the model, and to whom status shows none of its offers.
pub(super) fn hidden_offers(
    resources: &mut Vec<Resource>,
    ledger: &Ledger,
    request: &Request,
    deployer: &Deployer,
) -> Option<Problem> {
    let records = ledger.notes.values().flat_map(Membership::all);
    let recorded =
        records.filter(|record| request.application.as_ref() == Some(&record.name)).flat_map(|it| it.members);
    let declared = resources.extract_if(.., |resource| resource.name.kind == Offer::KIND).map(|it| it.name.to_string());
    let offers: BTreeSet<String> = declared.chain(recorded.filter(|member| member.starts_with("offer/"))).collect();
    let (user, model) = (deployer.link.controller.user(), deployer.link.full_name());
    let hidden = format!("only an admin of {model} can see or change offers, and {user} is none");
    let offers = Some(Vec::from_iter(offers).join(", ")).filter(|offers| !offers.is_empty())?;
    Some(match request.operation {
        Operation::Observe => Problem::warning(format!("{offers}: left out, since {hidden}")),
        _ => Problem::error(format!("{offers}: {hidden}")).hint(format!("ask for `juju grant {user} admin {model}`")),
    })
}

/// Juju 4 would take a second name for an offer without a word, and do nothing.
pub(super) fn second_aliases(resources: &[Resource], snapshot: &Snapshot) -> Vec<Problem> {
    let with = |present| {
        resources.iter().filter(move |it| it.name.kind == Saas::KIND && (it.intent == Intent::Present) == present)
    };
    let check = |resource: &Resource| {
        let wanted = Saas::of(resource).filter(|_| !snapshot.saas.contains_key(&resource.name.name))?;
        let is_twin = |other: &&Resource| Saas::of(other).is_some_and(|other| is_same_offer(&wanted.url, &other.url));
        let problem = match (alias_of(&wanted.url, snapshot), with(true).find(is_twin)) {
            (Some(live), _) if live.life == Life::Alive && !with(false).any(|it| it.name.name == live.name) => {
                Problem::error(format!("{}: {}", resource.name, consumed_already(live)))
                    .hint("use that name, or remove that saas with --prune or `juju remove-saas`")
            }
            (_, Some(twin)) if twin.name != resource.name => Problem::error(format!(
                "{} and {} are the same offer, and Juju 4 gives an offer only one name in a model",
                twin.name, resource.name
            )),
            _ => return None,
        };
        Some(problem.at(resource.origin.clone()))
    };
    with(true).filter_map(check).collect()
}

/// Juju does not say whose detached storage was, so no application's removal takes it along.
pub(super) fn detached_storage(resources: &[Resource], ledger: &Ledger) -> Option<Problem> {
    let goes =
        |kind| resources.iter().any(|it| it.name.kind == kind && it.intent != Intent::Present && !is_existing(it));
    let detached = ledger.storage.get(storage::DETACHED).filter(|_| goes(Application::KIND) && !goes(Model::KIND))?;
    let ids: Vec<_> = detached.iter().filter(|it| it.machine.is_empty()).map(|it| it.id.as_str()).collect();
    let ids = Some(ids.join(", ")).filter(|ids| !ids.is_empty())?;
    let problem = Problem::warning(format!("the storage {ids} is detached and belongs to no unit, so it stays"));
    Some(problem.hint("`juju remove-storage` destroys it"))
}

pub(super) fn of(resources: &[Resource], snapshot: &Snapshot, request: &Request, deployer: &Deployer) -> Vec<Problem> {
    let mut problems = machine_map(resources, snapshot, deployer);
    if request.operation == Operation::Apply {
        if snapshot.model.as_ref().is_some_and(|model| model.status.status == "destroying") {
            let problem = Problem::error(format!("the {} is being destroyed", deployer.describe()));
            problems.push(problem.hint("apply again once it has gone"));
        }
        let ends = resources.iter().filter(|resource| ["application", "saas"].contains(&resource.name.kind.as_str()));
        let mut known: HashSet<&str> = ends.map(|resource| resource.name.name.as_str()).collect();
        known.extend(snapshot.applications.keys().chain(snapshot.saas.keys()).map(String::as_str));
        for resource in resources.iter().filter(|resource| resource.intent == Intent::Present) {
            let found = missing(resource, snapshot, &known)
                .or_else(|| unreadable(resource, snapshot))
                .or_else(|| application(resource, snapshot))
                .or_else(|| other_offer(resource, snapshot))
                .or_else(|| authorized_keys(resource))
                .or_else(|| offering_controller(resource, snapshot, deployer));
            problems.extend(found.map(|problem| problem.at(resource.origin.clone())));
        }
    }
    problems
}

/// The wrong file or the wrong `--name` would otherwise remove a whole deployment. One application may be renamed.
pub(super) fn unrelated_input(record: &Membership, declared: &HashSet<String>, snapshot: &Snapshot) -> Option<Problem> {
    let applications = record.members.iter().filter_map(|member| member.strip_prefix("application/"));
    let applications: Vec<_> = applications.filter(|name| snapshot.applications.contains_key(*name)).collect();
    let has_applications = declared.iter().any(|member| member.starts_with("application/"));
    let counts = |member: &&String| !has_applications || member.starts_with("application/");
    // Keys of machines recur in every input.
    let mut common =
        record.members.iter().filter(|it| declared.contains(*it) && !it.starts_with("machine/")).filter(counts);
    if applications.len() <= 1 || common.next().is_some() {
        return None;
    }
    let (name, applications) = (&record.name, applications.join(", "));
    let problem =
        Problem::error(format!("the input has nothing in common with {name}, so --prune would remove {applications}"));
    Some(
        problem
            .hint(format!("if that is meant, apply without --prune first, or use `orchestrate delete --name {name}`")),
    )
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

fn machine_map(resources: &[Resource], snapshot: &Snapshot, deployer: &Deployer) -> Vec<Problem> {
    let map = &deployer.options.machines;
    let is_key = |key: &String, kind| resources.iter().any(|it| it.name.kind == kind && it.name.name == *key);
    let check = |(key, id): (&String, &String)| {
        if !is_key(key, Machine::KIND) && !is_key(key, "unit") {
            let model = deployer.describe();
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
    if Secret::of(resource).is_some_and(|secret| secret.common.existing) {
        return lacks(format!("the secret {name}")).filter(|_| snapshot.listed.secret(name).is_none());
    }
    if Pool::of(resource).is_some_and(|pool| pool.common.existing) {
        let is_known = snapshot.model.is_none() || snapshot.listed.pools.contains_key(name);
        return lacks(format!("the storage pool {name}")).filter(|_| !is_known);
    }
    let ends = Relation::of(resource).into_iter().flat_map(|relation| relation.ends).map(|end| end.application);
    let needed = ends.chain(Offer::of(resource).map(|offer| offer.application));
    let needed = needed.chain(Grant::of(resource).map(|grant| grant.application));
    let mut needed = needed.chain(Action::of(resource).map(|action| action.application));
    lacks(format!("the application {}", needed.find(|name| !known.contains(name.as_str()))?))
}

fn offering_controller(resource: &Resource, snapshot: &Snapshot, deployer: &Deployer) -> Option<Problem> {
    let saas = Saas::of(resource).filter(|_| !snapshot.saas.contains_key(&resource.name.name))?;
    let (model, _) = split_url(&saas.url);
    model.controller.as_ref()?;
    let problem = deployer.controllers.open(model).err()?;
    Some(Problem { message: format!("{} cannot be consumed: {}", saas.url, problem.message), ..problem })
}

fn other_offer(resource: &Resource, snapshot: &Snapshot) -> Option<Problem> {
    let (wanted, live) = (Saas::of(resource)?, snapshot.saas.get(&resource.name.name)?);
    let hint = "give the new offer another name, and let --prune take the old one away";
    (live.life == Life::Alive && !is_same_offer(&wanted.url, &live.url))
        .then(|| Problem::error(cannot_change(live, &wanted)).hint(hint))
}

fn authorized_keys(resource: &Resource) -> Option<Problem> {
    Model::of(resource)?.config.get(keys::SETTING).filter(|text| keys::has_invalid_line(text))?;
    Some(Problem::warning(format!(
        "{}: a line of {} is no public key, and lets nobody in",
        resource.name,
        keys::SETTING
    )))
}

/// Status has an error in place of the charm, so nothing can be compared.
fn unreadable(resource: &Resource, snapshot: &Snapshot) -> Option<Problem> {
    let live = snapshot.applications.get(&resource.name.name).filter(|_| resource.name.kind == Application::KIND)?;
    let problem = Problem::error(format!("Juju cannot read the application {}: {}", live.name, live.error));
    let hint = format!("if its charm is gone, `juju refresh {}` brings one back", live.name);
    (live.charm.name.is_empty() && !live.error.is_empty()).then(|| problem.hint(hint))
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

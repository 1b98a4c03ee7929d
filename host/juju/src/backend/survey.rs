//! Reads the model before planning.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::try_join_all;
use orchestrate_core::backend::{BackendResult, Request, Survey};
use orchestrate_core::directives::KEEP;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Name, Problem, Resource};
use serde_json::{Map, Value, json};

use super::claims::Claims;
use super::credentials::Credentials;
use super::deployer::{Deployer, is_existing};
use super::extras::Extras;
use super::input::Declarations;
use super::ledger::{Ledger, tag_of};
use super::live::{self, Live};
use super::model_connection::OpenModel;
use super::records::{self, Given, Notes, RevisionLog};
use super::snapshot::{self, Snapshot};
use super::{
    actions, checks, claims, consumers, drift, given, marks, matching, misspellings, observe, ownership, secrets,
    signs, storage,
};
use crate::client::{RpcResult, lock, tags};
use crate::desired::{Constraints, Desired, Model, Offer, Relation, Secret, Unit};

pub(super) async fn survey(
    deployer: &Deployer,
    mut resources: Vec<Resource>,
    request: &Request,
) -> BackendResult<Survey> {
    resources.iter().for_each(|resource| observe::include(deployer, &resource.name.kind));
    let (mut snapshot, controller) = (deployer.monitor.current().await?, &deployer.link.controller);
    let mut problems = Vec::new();
    if snapshot.model.is_none() && !checks::makes_model(&resources) {
        controller.check_not_moved(&deployer.link.name).await?;
        problems.push(checks::no_model(deployer, &controller.other_owners(&deployer.link.name).await?, request));
    }
    let is_caas = match resources.iter().find_map(Model::of) {
        Some(model) if snapshot.model.is_none() => controller.is_kubernetes(model.cloud.as_deref()).await,
        _ => snapshot.model.is_some().then(|| snapshot.is_caas()),
    };
    if is_caas == Some(true) {
        resources.retain(|resource| Unit::of(resource).is_none_or(|unit| unit.machine.is_some()));
    }
    let offers = resources.iter().filter(|it| it.name.kind == Offer::KIND && it.intent == Intent::Present);
    lock(&controller.coming_offers).extend(offers.map(|it| format!("{}.{}", deployer.link.full_name(), it.name.name)));
    let input = Arc::new(Declarations::new(&resources, request.application.clone()));
    let mut ledger = Ledger { input, observing: request.operation == Operation::Observe, ..Ledger::default() };
    let (model, mut constraints) = (deployer.link.find().await?, BTreeMap::new());
    let mut is_admin = true;
    if let Some(model) = &model {
        match read_details(model, &snapshot, &mut ledger).await {
            Ok(found) => constraints = found,
            Err(error) if error.is_denied() && ledger.observing => {}
            Err(error) => return Err(deployer.explain_denial(error).into()),
        }
        if let Some(later) = given::await_deployments(deployer, &ledger).await? {
            constraints = read_details(model, &later, &mut ledger).await?;
            snapshot = later;
        }
        if signs::expect(deployer, model, &ledger, &snapshot).await?
            | include_recorded(deployer, &ledger, &resources, request)
        {
            snapshot = deployer.look_again().await?;
        }
        ledger.adopt(&resources, request);
        is_admin = model.connection.is_admin().await?;
        if !is_admin {
            problems.extend(checks::hidden_offers(&mut resources, &ledger, request, deployer));
        } else if request.operation != Operation::Delete {
            secrets::recall_random(deployer, model, &mut ledger, &snapshot).await?;
        }
    }
    if snapshot.model.is_some() || checks::makes_model(&resources) {
        problems.extend(checks::of(&resources, &snapshot, request, deployer));
    }
    problems.extend(checks::damaged_records(&ledger));
    problems.extend(match_up(deployer, &mut ledger, &snapshot));
    let revisions = ledger.history.revisions.clone();
    let contents: Vec<_> = resources.iter().filter(|resource| resource.name.kind != Model::KIND).collect();
    let first_run = (!contents.is_empty() || revisions.is_empty())
        && contents.iter().all(|resource| ledger.live(&ledger.subject(resource), &snapshot).is_none());
    ledger.claims = Claims::read(&ledger, &snapshot);
    let mut extras = Extras {
        deployer,
        snapshot: &snapshot,
        ledger: &mut ledger,
        request,
        resources,
        problems,
        names: Default::default(),
    };
    extras.add_all();
    let (going, mut resources, mut problems) = (extras.going_applications(), extras.resources, extras.problems);
    if !is_admin {
        problems.extend(ownership::check_needs_admin(deployer, &resources, &ledger, &snapshot, request));
    }
    let acts_for_others = request.adopt || request.application.is_none();
    let owners = if acts_for_others { ledger.owners(&resources, &snapshot) } else { Vec::new() };
    let bequests = ledger.bequests(&resources);
    let shared = ledger.settle_claims(&resources, &snapshot, request);
    if let Some(model) = model.filter(|_| !ledger.observing && resources.iter().any(|it| it.intent != Intent::Present))
    {
        problems.extend(ledger.check_records_are_whole());
        problems.extend(ledger.check_dependents(&going, &snapshot));
        ledger.going_with_model = going_with_model(&resources);
        read_losses(deployer, &model, going, &snapshot, &mut ledger).await?;
        problems.extend(checks::detached_storage(&resources, &ledger));
    }
    if request.operation == Operation::Apply {
        problems.extend(actions::announce_repeats(&ledger, &resources, &snapshot));
        let credentials = Credentials { link: &deployer.link, controllers: &deployer.controllers };
        problems.extend(credentials.check(&resources, &snapshot).await);
    }
    let release = controller.connection.release().await?;
    if release.0 >= 4 && request.operation == Operation::Apply {
        problems.extend(checks::second_aliases(&resources, &snapshot));
    }
    ledger.known_as_kept = ledger.notes.keys().filter(|tag| ledger.is_kept(tag)).cloned().collect();
    for resource in &mut resources {
        let Some(mut live) = ledger.live(&ledger.subject(resource), &snapshot) else { continue };
        if let Live::Application(application) = &mut live {
            application.constraints = constraints.remove(&application.name);
        }
        if tag_of(&live).is_some_and(|tag| ledger.is_kept(&tag)) {
            resource.annotations.entry(KEEP.into()).or_insert("true".into());
        }
        ledger.known_as_kept.extend(tag_of(&live).filter(|_| records::says_keep(&resource.annotations)));
        if let (Live::Relation(relation), None) = (&live, &resource.desired) {
            resource.aliases = snapshot::aliases_of(relation);
        }
        if let (Live::Relation(relation), Some(wanted)) = (&live, Relation::of(resource)) {
            ledger.expect_relation(relation, &wanted, resource.intent);
        }
        resource.live = Some(live.body_at(snapshot.time));
    }
    *lock(&deployer.ledger) = ledger;
    if request.operation == Operation::Apply {
        problems.extend(misspellings::find(deployer, &resources, &snapshot).await?);
    }
    if !problems.iter().any(Problem::is_error) {
        problems.extend(claims::check_shared(deployer, &resources, shared).await?);
        problems.extend(ownership::check_foreign(deployer, &resources, request, &snapshot).await?);
    }
    if deployer.may_write.load(Ordering::Relaxed) {
        match deployer.confirm_lock(&resources).await? {
            // The others may come of what that run has half done.
            Some(locked_out) => problems = vec![locked_out],
            None if problems.iter().any(Problem::is_error) => {}
            None => marks::mark_as_seen(deployer, &resources).await?,
        }
    }
    Ok(Survey {
        resources,
        facts: facts(deployer, &snapshot, is_caas, release),
        first_run,
        problems,
        revisions,
        owners,
        bequests,
        unlisted: None,
    })
}

/// Has later looks show what only the records tell of. Returns whether earlier ones lack any of that.
fn include_recorded(deployer: &Deployer, ledger: &Ledger, resources: &[Resource], request: &Request) -> bool {
    let record = ledger.memberships().into_iter().find(|it| Some(&it.name) == request.application.as_ref());
    let members = record.map(|it| it.members).unwrap_or_default();
    let mut kinds: HashSet<&str> = members.iter().filter_map(|member| member.split('/').next()).collect();
    // A model takes its secrets along, and a random value may still be in an option that the input has changed.
    let has_model = kinds.contains(Model::KIND) || checks::makes_model(resources);
    let has_secrets = ledger.notes.values().flat_map(Notes::keys).any(|key| key.starts_with(records::MADE));
    kinds.extend((has_secrets || (has_model && !ledger.observing)).then_some(Secret::KIND));
    let listings = &deployer.link.listings;
    let new = kinds.into_iter().filter(|kind| listings.include(kind)).count();
    new + actions::open_tasks(ledger).filter(|task| listings.follow(task)).count() > 0
}

/// Reads what only a removal needs to know.
async fn read_losses(
    deployer: &Deployer,
    model: &OpenModel,
    going: HashSet<String>,
    snapshot: &Snapshot,
    ledger: &mut Ledger,
) -> RpcResult<()> {
    let hidden = try_join_all(going.iter().map(|name| consumers::hidden_connections(deployer, model, name, snapshot)));
    let (storage, hidden, consumers) =
        futures::try_join!(storage::read(model), hidden, consumers::consumers(deployer, snapshot))?;
    (ledger.storage, ledger.consumers) = (storage, consumers);
    ledger.hidden_connections = going.into_iter().zip(hidden).collect();
    Ok(())
}

fn match_up(deployer: &Deployer, ledger: &mut Ledger, snapshot: &Snapshot) -> Vec<Problem> {
    let map = &deployer.options.machines;
    let recovery = ledger.adding.as_ref().map(|(_, adding)| matching::recover(adding, snapshot, &mut ledger.tags));
    ledger.matches = matching::find(&ledger.input, snapshot, &ledger.tags, map);
    let mut doubts = recovery.unwrap_or_default();
    doubts.retain(|doubt| !ledger.observing && !doubt.keys.iter().all(|key| map.ids.contains_key(key)));
    doubts.iter().map(|doubt| Problem::error(doubt.to_string()).hint(doubt.hint())).collect()
}

fn facts(
    deployer: &Deployer,
    snapshot: &Snapshot,
    is_caas: Option<bool>,
    release: (u64, u64, u64),
) -> Map<String, Value> {
    let mut facts = Map::new();
    let name = snapshot.model.as_ref().map_or(&deployer.link.name.name, |model| &model.name);
    facts.insert("model-name".into(), name.as_str().into());
    facts.insert("model-exists".into(), snapshot.model.is_some().into());
    facts.extend(is_caas.map(|is_caas| ("model-type".into(), if is_caas { "caas" } else { "iaas" }.into())));
    facts.insert("destroy-storage".into(), deployer.options.destroy_storage.into());
    facts.insert("force-removal".into(), deployer.options.force.into());
    facts.insert("version".into(), format!("{}.{}", release.0, release.1).into());
    if let Some(model) = &snapshot.model {
        let charm = |it: &live::Application| json!({"name": it.charm.name, "subordinate": it.subordinate});
        let charms = snapshot.applications.iter().map(|(name, application)| (name.clone(), charm(application)));
        facts.insert("charms".into(), charms.collect());
        facts.insert("version".into(), model.version.as_str().into());
    }
    facts
}

fn going_with_model(resources: &[Resource]) -> Option<HashSet<Name>> {
    let going = || resources.iter().filter(|it| it.intent != Intent::Present && !is_existing(it));
    going().any(|it| it.name.kind == Model::KIND).then(|| going().map(|it| it.name.clone()).collect())
}

/// Reads what status leaves out. It returns the applications' own constraints.
async fn read_details(
    model: &OpenModel,
    snapshot: &Snapshot,
    ledger: &mut Ledger,
) -> RpcResult<BTreeMap<String, Constraints>> {
    let model_tag = tags::model(&model.entry.uuid);
    let names: Vec<&str> = snapshot.applications.keys().map(String::as_str).collect();
    let machines = snapshot.machines.keys().map(|id| tags::machine(id));
    let entities: Vec<String> =
        machines.chain(names.iter().map(|name| tags::application(name))).chain([model_tag.clone()]).collect();
    let (notes, infos, of_model) = futures::try_join!(
        model.annotations.read(&entities),
        model.applications_info(&names),
        model.inherited_constraints()
    )?;
    let tag = |id: &String| Some((id.clone(), records::decode(notes.get(&tags::machine(id))?, records::MACHINE)?));
    ledger.tags = snapshot.machines.keys().filter_map(tag).collect();
    let history =
        ledger.input.owner.as_ref().zip(notes.get(&model_tag)).and_then(|(name, it)| RevisionLog::of(name, it));
    ledger.history = history.unwrap_or_default();
    ledger.notes = notes;
    let company = model.lock.company(ledger.notes.get(&model_tag).unwrap_or(&Notes::new())).await;
    ledger.find_unfinished(&model_tag, &company);
    let own = |(name, info): (&str, &Value)| {
        let wanted = ledger.input.applications.get(name).and_then(|entry| entry.body.constraints.clone());
        let given: Given = ledger.record(&tags::application(name), records::OPTIONS).unwrap_or_default();
        let live = info["constraints"].as_object().cloned().unwrap_or_default();
        let arch = live.get("arch").cloned().map(|arch| ("arch".to_owned(), arch));
        let mut own = drift::own_constraints(&wanted.unwrap_or_default(), live, &[&of_model, &given.inherited]);
        own.extend(arch);
        (name.to_owned(), own)
    };
    Ok(names.into_iter().zip(&infos).map(own).collect())
}

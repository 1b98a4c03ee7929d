//! Whose an object is, and who else wants it to stay.
//!
//! One application owns an object. Others that declare it as it is leave a label of their own on it, and the
//! owner hands it to one of them when it lets go. Other tools' objects are for the rules to recognise.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{self, BackendError, BackendResult, Handling, Survey};
use orchestrate_core::directives::{KEEP, says_keep};
use orchestrate_core::revision::Revision;
use orchestrate_core::{Body, Intent, Problem, Resource};
use serde_json::{Value, json};

use super::api::Status;
use super::cluster::{Cluster, RunState};
use super::metadata::{Object, is_zero, mapping_at};
use super::projects;
use super::record::{self, PART_OF, Record, SHARED_WITH, shared_label};
use super::write::Update;
use crate::release::RELEASE;

/// The one reading of our keep mark on a live object. `kubectl label` is as likely as `kubectl annotate`.
fn is_marked(live: &Body) -> bool {
    [live.annotation(KEEP), live.label(KEEP)].into_iter().flatten().any(says_keep)
}

/// Tells the host and the rules of a live keep mark, in one spelling.
pub(super) fn note_keep_mark(resource: &mut Resource, live: &Body) {
    if is_marked(live) {
        resource.annotations.insert(KEEP.into(), "true".into());
    }
}

/// The ids of the applications that declare an object beside its owner.
pub(super) fn sharers(live: &Body) -> impl Iterator<Item = &str> {
    let labels = live.meta("labels").as_object().into_iter().flatten();
    labels.filter(|(key, _)| key.starts_with(SHARED_WITH)).filter_map(|(_, id)| id.as_str())
}

/// Whether the live object has every wanted value, whoever set it.
pub(super) fn satisfies(live: &Value, desired: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => fields.iter().all(|(key, field)| satisfies(&live[key], field)),
        (Value::Array(wanted), Value::Array(present)) => {
            wanted.len() == present.len() && wanted.iter().zip(present).all(|(wanted, live)| satisfies(live, wanted))
        }
        (_, Value::Null) => desired.is_null() || is_zero(desired),
        _ => desired.is_null() || desired == live,
    }
}

/// Another application, in words.
pub(super) struct Owner {
    name: String,
    /// How to act as it.
    flags: String,
    /// Its bare name and newest revision, where its record can be read.
    pub(super) recorded: Option<(String, Revision)>,
}

impl RunState {
    pub(super) fn keeps(&self, resource: &Resource, live: &Body) -> Option<String> {
        if is_marked(live) {
            return Some(format!("it is marked {KEEP}"));
        }
        // A run without a name acts for whichever application it found the object in.
        let own =
            self.record.as_ref().map(|record| &*record.id).or(resource.live.as_ref().and_then(|it| it.label(PART_OF)));
        // A deletion by name reads the input only for its order. Projects and views take no label.
        let takes_labels = !live.managers().is_empty() && projects::namespace_of(&resource.name).is_none();
        let is_declared = resource.intent == Intent::Absent && resource.desired.is_some();
        if self.is_teardown && self.prunes && is_declared && takes_labels && live.label(PART_OF).is_none() {
            return Some("it is no member".into());
        }
        let is_taken = self.takes_over && resource.intent == Intent::Present;
        match live.label(PART_OF).filter(|id| Some(*id) != own && !is_taken) {
            Some(owner) => Some(format!("it belongs to {}", self.name_of(owner))),
            None => sharers(live).find(|id| Some(*id) != own).map(|id| format!("{} declares it too", self.name_of(id))),
        }
    }

    pub(super) fn is_anothers_too(&self, live: &Body) -> bool {
        let own = self.record.as_ref().map(|record| &*record.id);
        sharers(live).chain(live.label(PART_OF)).any(|id| Some(id) != own)
    }

    fn name_of(&self, id: &str) -> &str {
        self.others.get(id).map_or("another application", |owner| &owner.name)
    }

    /// The application that owns `live`, if this run has a name and that is another.
    fn other_owner<'a>(&self, live: &'a Body) -> Option<&'a str> {
        live.label(PART_OF).filter(|id| self.record.as_ref().is_some_and(|record| record.id != *id))
    }
}

/// Notes the other applications that the survey met, and what the run shares with them or may not do to them.
pub(super) async fn check_owners(cluster: &Cluster, survey: &mut Survey, run: &mut RunState) {
    let bodies = survey.resources.iter().filter_map(|resource| resource.live.as_ref());
    let ids: BTreeSet<_> = bodies.flat_map(|live| sharers(live).chain(live.label(PART_OF))).collect();
    let mut others = BTreeMap::new();
    for id in ids.into_iter().filter(|id| run.record.as_ref().is_none_or(|record| record.id != *id)) {
        others.insert(id.to_owned(), owner(cluster, id).await);
    }
    let mut told = BTreeSet::new();
    for resource in &survey.resources {
        let Some(live) = &resource.live else { continue };
        let Some((id, Owner { name, flags, .. })) = live.label(PART_OF).and_then(|id| others.get_key_value(id)) else {
            continue;
        };
        let belongs = format!("{} belongs to {name}", resource.id);
        let is_as_wanted = || is_as_wanted(cluster, resource, &Handling::default(), live);
        let problem = match (resource.intent == Intent::Present, &run.record) {
            (true, Some(_)) if run.takes_over => Problem::warning(format!("{belongs}, and is taken from it")),
            (true, Some(record)) if is_as_wanted() => {
                run.shared.insert(resource.name.clone());
                if live.label(&shared_label(&record.id)).is_some() {
                    continue;
                }
                Problem::warning(format!("{belongs}, and is left to it"))
                    .hint("it stays until both have let go of it; --adopt takes it over")
            }
            (true, Some(_)) => Problem::error(format!("{belongs}, and this input would change it"))
                .hint("drop it from one of the two, or take it over with --adopt"),
            (true, None) if !is_as_wanted() && told.insert((id, true)) => {
                Problem::warning(format!("{belongs}, and this input differs from it"))
                    .hint(format!("it stays in that application; to update that as a whole, {flags}"))
            }
            (false, None) if told.insert((id, false)) => {
                Problem::error(belongs).hint(format!("to delete what that application owns, {flags}"))
            }
            _ => continue,
        };
        survey.problems.push(problem.at(resource.origin.clone()).without_snippet());
    }
    for (id, owner) in others.iter().filter(|_| run.takes_over || run.record.is_none()) {
        let is_member = |it: &&Resource| it.live.as_ref().is_some_and(|live| live.label(PART_OF) == Some(id));
        let members: BTreeSet<_> = survey.resources.iter().filter(is_member).map(|it| it.name.clone()).collect();
        let recorded = owner.recorded.clone().filter(|_| !members.is_empty());
        survey.owners.extend(recorded.map(|(application, newest)| backend::Owner { application, newest, members }));
    }
    run.others = others;
}

/// Whether `live` has all that the input asks for, whoever set it.
pub(super) fn is_as_wanted(cluster: &Cluster, resource: &Resource, handling: &Handling, live: &Body) -> bool {
    let mut wanted = cluster.manifest(resource, handling, Some(live));
    mapping_at(&mut wanted, &["metadata", "labels"]).remove(PART_OF);
    mapping_at(&mut wanted, &["metadata", "annotations"]).remove(RELEASE);
    mapping_at(&mut wanted, &[]).retain(|key, _| key != "apiVersion" && key != "kind");
    satisfies(live.value(), &wanted)
}

async fn owner(cluster: &Cluster, id: &str) -> Owner {
    let found = record::applications(&cluster.server, &cluster.namespace, Some(id)).await.unwrap_or_default();
    match found.first() {
        Some(owner) => Owner {
            name: format!("application {} (recorded in namespace {})", owner.name, owner.location),
            flags: format!("add --name {} -n {}", owner.name, owner.location),
            recorded: owner.newest.clone().map(|newest| (owner.name.clone(), newest)),
        },
        None => Owner {
            name: "another application".into(),
            flags: format!("give its --name, or remove the label {PART_OF}"),
            recorded: None,
        },
    }
}

/// Whether the live object is another application's, and is to remain so.
pub(super) fn is_shared(update: &Update<'_>, live: &Body) -> bool {
    let run = update.cluster.run();
    !run.takes_over && run.other_owner(live).is_some()
}

/// Leaves this application's label on another one's object, so that it stays for as long as either declares it.
pub(super) async fn share(update: &mut Update<'_>) -> BackendResult<()> {
    let (cluster, run) = (update.cluster, update.cluster.run());
    let (Some(live), Some(record)) = (update.live.as_ref().filter(|live| is_shared(update, live)), &run.record) else {
        return Ok(());
    };
    if !run.shared.contains(&update.resource.name) {
        // The other one made or took it after the survey.
        if !is_as_wanted(cluster, update.resource, update.handling, live) {
            return Err(BackendError::fatal("another application has just taken it, and this input would change it"));
        }
        record_shared(cluster, record, update.resource).await?;
    }
    if run.is_teardown || live.label(&shared_label(&record.id)).is_some() {
        return Ok(());
    }
    let labels = |live: &Body| run.other_owner(live).map(|_| json!({shared_label(&record.id): record.id}));
    match cluster.server.relabel(&update.at, &update.name, labels).await {
        Ok(live) => update.live = live,
        Err(Status { code: 403, .. }) => update.notes.push("you may not label it, so it goes with its owner".into()),
        Err(status) => return Err(status.into()),
    }
    Ok(())
}

async fn record_shared(cluster: &Cluster, record: &Record, resource: &Resource) -> BackendResult<()> {
    let _turn = cluster.record_turn.lock().await;
    record.widen(&cluster.server, &[resource], &BTreeSet::from([resource.name.clone()]), false).await
}

//! Reads all that planning needs, and changes nothing.

use std::collections::BTreeSet;

use futures::future::OptionFuture;
use orchestrate_core::backend::{Request, Survey};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Intent, Name, Problem, Resource};
use serde_json::{Map, Value, json};

use super::absences::{Absences, promised_kinds};
use super::api::{ApiResult, Collection, WriteOptions};
use super::catalog::group_kind;
use super::cluster::{Cluster, RunState};
use super::companions::Memo;
use super::inventory::Inventory;
use super::members::Members;
use super::metadata::{Object, desired_version, items, mapping_at};
use super::ownership;
use super::ownership::note_keep_mark;
use super::record::{self, Contents, PART_OF, Record};
use super::server::Server;
use super::{bequests, helm_records, history, instances, mismatch, passwords, projects, releases, teardown, uninstall};
use crate::object::{self, name_of};
use crate::read::settle_generated;

pub(super) async fn take_stock(
    cluster: &Cluster,
    resources: Vec<Resource>,
    request: &Request,
) -> ApiResult<(Survey, RunState)> {
    let server = &*cluster.server;
    let (mut survey, mut run) = (Survey { resources, ..Survey::default() }, RunState::new(request, &cluster.options));
    server.catalog.refresh_unless_recent().await?;
    let kinds: BTreeSet<_> =
        survey.resources.iter().map(|it| (&it.name.group, &it.name.kind, desired_version(it))).collect();
    if kinds.into_iter().any(|(group, kind, version)| server.catalog.served(group, kind, version).is_none()) {
        server.catalog.refresh().await?;
    }
    server.catalog.promise(promised_kinds(&survey.resources));
    survey.resources.iter_mut().for_each(|resource| correct_scope(cluster, resource));
    match request.application.as_deref().map(|name| Record::new(name, &cluster.namespace)).transpose() {
        Ok(record) => run.record = record,
        Err(problem) => survey.problems.push(problem),
    }

    let home = run.record.as_ref().map(|record| record.namespace.as_str());
    let created = cluster.options.created_namespaces.iter().filter(|(context, _)| **context == *server.target.name);
    let created: Vec<_> = created.map(|(_, name)| name).filter(|_| request.operation == Operation::Apply).collect();
    let has_memo = request.operation != Operation::Observe;
    // The lock shows that the record's namespace is there.
    let locked = run.record.as_ref().filter(|_| request.operation == Operation::Apply && cluster.has_lease());
    let (memo, inventory, contents) = tokio::join!(
        OptionFuture::from(has_memo.then(|| Memo::read(server, run.record.as_ref(), &survey.resources, request))),
        Inventory::new(server, &survey.resources, home, &created),
        OptionFuture::from(locked.map(|record| record.read_locked(server))),
    );
    run.memo = memo.transpose()?.flatten();
    let mut inventory = inventory?;
    let contents = match (contents, &run.record) {
        (Some(contents), _) => contents,
        (None, Some(record)) => record.read(server, inventory.is_missing(&record.namespace)).await,
        (None, None) => Ok(None),
    };
    let to_prune = run.record.as_ref().zip(contents.as_ref().ok().and_then(Option::as_ref));
    let to_prune = to_prune.filter(|_| request.operation == Operation::Apply && request.prune);
    let (read, members) = tokio::join!(
        read_input(cluster, &mut survey, &mut inventory, request),
        OptionFuture::from(to_prune.map(|(record, contents)| record.members(server, contents))),
    );
    let members = read.and(members.transpose())?;
    let whole = run.record.as_ref().zip(members.as_ref().filter(|it| it.gap().is_none()));
    run.occupied = whole.map(|(record, members)| record.occupied_by(&members.found));
    let recorded = contents.as_ref().ok().and_then(Option::as_ref);
    survey.first_run = match recorded {
        Some(contents) => contents.is_installing && request.operation != Operation::Delete,
        None => !seems_installed(&survey.resources, &run),
    };
    (run.is_first, run.history) = (survey.first_run, recorded.map(|it| it.history.clone()).unwrap_or_default());
    survey.revisions = history::revisions_of(&run.history);
    run.takeovers = helm_records::survey(cluster, &mut survey, &run, request.operation).await?;
    run.created_namespaces = add_namespaces(server, &created, &mut survey.resources, &inventory);
    let cluster_wide = survey.resources.iter().filter(|resource| resource.name.namespace.is_none());
    if cluster_wide.filter_map(|resource| resource.live.as_ref()).any(Object::is_terminating) {
        server.journal.doubt_survey();
    }
    run.absences = Absences::of(&survey.resources, inventory.missing_namespaces(), &server.catalog);
    survey.facts = facts(cluster, &survey.resources, run.record.as_ref());
    survey.facts.insert("missingNamespaces".into(), inventory.missing_namespaces().into_iter().collect());
    survey.facts.extend(recorded.map(|_| ("recorded".into(), true.into())));
    run.deleting = recorded.map(|it| it.deleting.clone()).unwrap_or_default();
    survey
        .facts
        .extend((!run.deleting.is_empty()).then(|| ("deleteHooksRun".into(), json!(teardown::marked_hooks(&run)))));
    run.renderings = releases::survey(&mut survey, request);
    if let Some(record) = run.record.as_ref().filter(|_| recorded.is_some() && !request.is_recalled) {
        let renamings = releases::renamings(server, record, &survey.resources, request).await?;
        survey.problems.extend(renamings);
    }
    let is_rollback = request.operation == Operation::Apply && request.is_recalled;
    survey.facts.extend(is_rollback.then(|| ("rollback".into(), true.into())));

    if request.operation == Operation::Apply {
        passwords::carry_on(server, &mut survey, is_rollback && !cluster.options.overwrite_secrets);
    }

    if let Some(record) = &run.record {
        add_members(cluster, &mut survey, record, contents, members, &inventory, request).await?;
    }
    if survey.resources.iter().any(|each| each.intent != Intent::Present && each.name.kind.ends_with("RoleBinding")) {
        survey.facts.insert("identities".into(), identities(cluster).await.into());
    }
    if let Some(memo) = &run.memo {
        let companions = memo.survivors(server).await?;
        add_strays(cluster, &mut survey.resources, &companions, Intent::Pruned);
    }
    if request.operation != Operation::Observe {
        ownership::check_owners(cluster, &mut survey, &mut run).await;
        bequests::note(&mut survey, &run);
    }
    if request.prune || run.is_teardown {
        uninstall::survey(cluster, &mut survey, &mut run, request).await?;
    }
    survey.problems.append(&mut inventory.problems);
    run.surveyed = survey.resources.iter().map(|resource| resource.name.clone()).collect();
    Ok((survey, run))
}

/// Appends the missing ones that the user wants created and the input lacks, and returns their names.
fn add_namespaces(
    server: &Server,
    wanted: &[&String],
    resources: &mut Vec<Resource>,
    inventory: &Inventory,
) -> BTreeSet<Name> {
    let mut added = BTreeSet::new();
    for &name in wanted {
        let is_declared = || resources.iter().any(|it| projects::namespace_of(&it.name) == Some(name));
        if inventory.is_missing(name) && !is_declared() {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            resources.push(object::desired(server.target.clone(), name_of(&namespace), &namespace, &server.secrets));
            added.insert(name_of(&namespace));
        }
    }
    added
}

/// A reader has to guess the scope of a kind that it has no definition of.
fn correct_scope(cluster: &Cluster, resource: &mut Resource) {
    let Some(kind) = cluster.server.catalog.known(&resource.name.group, &resource.name.kind, None) else { return };
    if kind.namespaced == resource.name.namespace.is_some() {
        return;
    }
    resource.name.namespace = kind.namespaced.then(|| cluster.namespace.clone());
    resource.id = resource.name.to_string();
    resource.desired = resource.desired.take().map(|body| {
        let mut object = body.value().clone();
        let metadata = mapping_at(&mut object, &["metadata"]);
        metadata.remove("namespace");
        metadata.extend(resource.name.namespace.as_deref().map(|name| ("namespace".into(), name.into())));
        Body::with_sensitive(object, body.sensitive().to_vec())
    });
}

async fn read_input(
    cluster: &Cluster,
    survey: &mut Survey,
    inventory: &mut Inventory<'_>,
    request: &Request,
) -> ApiResult<()> {
    let resources = &mut survey.resources;
    let all = 0..resources.len();
    inventory.check_reachable(resources);
    inventory.fill(resources, all.clone()).await?;
    let settled = settle_generated(resources, request.operation, &cluster.server.secrets);
    survey.problems.extend(settled.problems);
    inventory.fill(resources, settled.renamed.into_iter()).await?;

    for index in all {
        let resource = &mut resources[index];
        let makes_another = request.operation == Operation::Apply && resource.intent == Intent::Present;
        if instances::is_generated(resource)
            && !makes_another
            && let Some(at) = inventory.home(resource)
        {
            let mut earlier = instances::earlier(&cluster.server, &at, &resource.name).await?;
            resource.live = earlier.pop().map(|newest| cluster.server.marked(&newest));
            resource.live.iter().for_each(|live| cluster.server.journal.set_alias(&resource.name, live.name().into()));
            if resource.intent == Intent::Absent {
                add_strays(cluster, resources, &earlier, Intent::Pruned);
            }
        }
        let resource = &mut resources[index];
        if let Some(live) = resource.live.clone() {
            note_keep_mark(resource, &live);
        }
    }
    Ok(())
}

fn facts(cluster: &Cluster, resources: &[Resource], record: Option<&Record>) -> Map<String, Value> {
    let catalog = &cluster.server.catalog;
    let kinds: BTreeSet<_> = resources.iter().map(|each| (&each.name.group, &each.name.kind)).collect();
    let unserved = kinds.into_iter().filter(|(group, kind)| catalog.served(group, kind, None).is_none());
    let mut facts = Map::new();
    facts.insert("openshift".into(), catalog.is_openshift().into());
    facts.insert("destroyStorage".into(), cluster.options.destroy_storage.into());
    facts.insert("unservedKinds".into(), unserved.map(|(group, kind)| group_kind(group, kind)).collect());
    facts.extend(record.map(|record| ("applySet".into(), record.id.as_str().into())));
    facts
}

/// The user's name and groups. None where the server does not say.
async fn identities(cluster: &Cluster) -> Vec<Value> {
    let Some(kind) = cluster.server.catalog.served("authentication.k8s.io", "SelfSubjectReview", None) else {
        return Vec::new();
    };
    let (question, at) = (json!({"apiVersion": kind.api_version(), "kind": kind.kind}), Collection::of(kind, None));
    let Ok(review) = cluster.server.api.create(&at, &question, WriteOptions::default()).await else {
        return Vec::new();
    };
    let user = &review.object.value()["status"]["userInfo"];
    items(&user["groups"]).iter().chain([&user["username"]]).cloned().collect()
}

async fn add_members(
    cluster: &Cluster,
    survey: &mut Survey,
    record: &Record,
    contents: ApiResult<Option<Contents>>,
    listed: Option<Members>,
    inventory: &Inventory<'_>,
    request: &Request,
) -> ApiResult<()> {
    let is_bare = survey.resources.is_empty() || (request.is_recalled && request.operation != Operation::Apply);
    if request.operation == Operation::Apply && !is_bare {
        survey.problems.extend(missing_namespace(record, &survey.resources, inventory));
    }
    let server = &*cluster.server;
    let intent = match request.operation {
        Operation::Observe if is_bare => Intent::Present,
        Operation::Delete if is_bare => Intent::Absent,
        Operation::Apply | Operation::Delete if request.prune => Intent::Pruned,
        Operation::Observe => return Ok(()),
        // No member is wanted, but a record that cannot be used must stop the run before any write.
        _ => {
            match contents {
                Ok(Some(contents)) if request.operation == Operation::Apply => {
                    survey.problems.extend(mismatch::of_apply(&server.catalog, record, &contents, &survey.resources));
                }
                Err(status) if status.code != 403 => return Err(status),
                _ => {}
            }
            return Ok(());
        }
    };
    let mut members = match (listed, contents?) {
        (Some(members), _) => members,
        (_, Some(contents)) => record.members(server, &contents).await?,
        _ if request.operation == Operation::Apply => return Ok(()),
        _ if inventory.is_leaving(&record.namespace) => record.sweep(server).await?,
        _ => Members::default(),
    };
    // An API that is down for good must not stand in the way of its own removal.
    let names: Vec<_> = members.found.iter().map(|member| name_of(member.value())).collect();
    let is_removed =
        |name: &&Name| name.kind == "APIService" && !survey.resources.iter().any(|each| each.name == **name);
    for service in names.iter().filter(is_removed) {
        members.groups_down.retain(|group| service.name.split_once('.').is_none_or(|(_, served)| served != group));
    }
    survey.unlisted = members.gap();
    let mut members = members.found;
    if is_bare && members.is_empty() && request.operation != Operation::Apply {
        survey.problems.extend(record::elsewhere(server, record).await);
    }
    if request.operation == Operation::Apply {
        // The record would go with it.
        members.retain(|member| projects::namespace_of(&name_of(member.value())) != Some(&record.namespace));
        let may_be_another = survey.unlisted.is_none() && !request.is_recalled;
        survey.problems.extend(mismatch::of_prune(record, &survey.resources, &members).filter(|_| may_be_another));
    }
    add_strays(cluster, &mut survey.resources, &members, intent);
    Ok(())
}

/// Appends the objects that are not among `resources` under any name.
fn add_strays(cluster: &Cluster, resources: &mut Vec<Resource>, objects: &[Body], intent: Intent) {
    if objects.is_empty() {
        return;
    }
    let identity = |name: &Name| match projects::namespace_of(name) {
        Some(namespace) => Name::new("", "Namespace", None, namespace),
        None => name.clone(),
    };
    let mut names: BTreeSet<_> = resources.iter().map(|resource| identity(&resource.name)).collect();
    let mut uids: BTreeSet<_> = resources.iter().filter_map(|each| Some(each.live.as_ref()?.identity())).collect();
    for object in objects {
        let resource = Resource { intent, ..cluster.server.resource(object) };
        if names.insert(identity(&resource.name)) && (uids.insert(object.identity()) || object.uid().is_empty()) {
            resources.push(resource);
        }
    }
}

/// The problem with a record whose namespace will not be there.
fn missing_namespace(record: &Record, resources: &[Resource], inventory: &Inventory) -> Option<Problem> {
    let Record { application, namespace, .. } = record;
    let declared = resources.iter().find(|resource| projects::namespace_of(&resource.name) == Some(namespace));
    let fate = match declared {
        Some(resource) if resource.intent != Intent::Present => "is marked absent",
        None if inventory.is_missing(namespace) => "does not exist",
        _ => return None,
    };
    let message = format!("application {application} is recorded in namespace {namespace}, which {fate}");
    Some(Problem::error(message).hint("choose the namespace for the record with -n; --create-namespace makes it"))
}

/// Whether an application with no record is there already, as after a run with no name or another tool's. Its namespace,
/// settings, accounts and claims may well be there before it is. What a controller runs, and so has a generation, may not.
fn seems_installed(resources: &[Resource], run: &RunState) -> bool {
    resources.iter().any(|resource| {
        let Some(live) = &resource.live else { return false };
        let is_anothers = live.label(PART_OF).zip(run.record.as_ref()).is_some_and(|(id, record)| id != record.id);
        if (is_anothers && !run.takes_over) || projects::namespace_of(&resource.name).is_some() {
            return false;
        }
        let is_ours = live.managers().iter().any(|entry| entry["manager"] == super::MANAGER);
        let is_telling = run.adopts || run.is_teardown || live.meta("generation").is_number();
        is_ours || (resource.name.namespace.is_some() && is_telling)
    })
}

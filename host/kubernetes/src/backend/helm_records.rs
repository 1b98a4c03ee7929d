//! Takes a release over from Helm: its last manifest becomes a revision, and Helm no longer finds what was taken.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{BackendResult, Survey};
use orchestrate_core::revision::{Entry, Outcome, Revision, Revisions, Role};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Intent, Name, Problem, Resource};
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, Filter, Status};
use super::cluster::{Cluster, RunState};
use super::metadata::{Object, digest, set_meta};
use super::record::BOOKKEEPING;
use super::refusal::patiently;
use super::server::{Server, each};
use crate::object::{self, name_of};
use crate::release::{ADOPTED, HelmRelease, Manifest, Marks, Occasion, RELEASE, Rendering};

/// Helm's records of one release.
pub(super) struct Records {
    at: Collection,
    /// Oldest first.
    all: Vec<Body>,
    /// The revision that is deployed, or else the newest.
    pub last: HelmRelease,
}

/// With `or_adopted`, it also finds those that were taken over. None after an uninstall that kept the history.
pub(super) async fn find(
    server: &Server,
    release: &str,
    namespace: &str,
    or_adopted: bool,
) -> ApiResult<Option<Records>> {
    let owners = if or_adopted { format!("helm,{ADOPTED}") } else { "helm".into() };
    let filter = Filter { labels: Some(format!("name={release},owner in ({owners})")), ..Filter::default() };
    let drivers = ["Secret", "ConfigMap"].map(|driver| Collection::built_in("", driver, Some(namespace)));
    let replies = each(&drivers, |at| server.read_all(at, &filter)).await;
    for (at, reply) in drivers.into_iter().zip(replies) {
        let mut all = match reply {
            // The rules then take objects with Helm's marks for Helm's.
            Err(Status { code: 400 | 403, .. }) => continue,
            other => other?,
        };
        let number = |record: &Body| record.label("version").and_then(|number| number.parse::<u64>().ok());
        all.sort_by_key(number);
        let Some(newest) = all.last().filter(|it| it.label("status") != Some("uninstalled")) else { continue };
        let deployed = all.iter().rfind(|it| it.label("status") == Some("deployed")).unwrap_or(newest);
        if let Some(mut last) = HelmRelease::in_record(deployed.value()) {
            last.newest_revision = number(newest).unwrap_or(last.revision);
            return Ok(Some(Records { at, all, last }));
        }
    }
    Ok(None)
}

impl Records {
    fn are_helms(&self) -> bool {
        self.all.iter().any(|it| it.label("owner") == Some("helm"))
    }
}

/// What a run takes of one release.
pub(super) struct Takeover {
    namespace: String,
    /// A run that applies none of these leaves the release to Helm.
    objects: BTreeSet<Name>,
    records: Records,
    /// What manifests take. None where a chart takes the whole release.
    part: Option<BTreeSet<Name>>,
}

#[derive(Default)]
pub(super) struct Takeovers {
    each: Vec<Takeover>,
    /// What Helm had deployed, for an application that has no history of its own.
    revision: Option<(Revision, Vec<Entry>)>,
}

/// The namespace and name of each release that the input has an object or a new rendering of, with that rendering.
fn releases_in(resources: &[Resource], adopts: bool) -> BTreeMap<(&str, &str), Option<&Resource>> {
    let mut releases = BTreeMap::new();
    for resource in resources.iter().filter(|it| it.intent == Intent::Present) {
        let id = |body: &Option<Body>| {
            Some(Marks::of(body.as_ref().filter(|_| resource.name.kind == "Secret")?.value())?.id)
        };
        if id(&resource.desired).is_some() {
            let release = resource.annotations.get(RELEASE).and_then(|it| it.split_once('/'));
            releases.extend(
                release
                    .filter(|_| adopts || id(&resource.live) != id(&resource.desired))
                    .map(|it| (it, Some(resource))),
            );
        } else if let Some(live) = resource.live.as_ref().filter(|_| adopts) {
            let mark = |key| live.annotation(&format!("meta.helm.sh/release-{key}"));
            if let Some(release) = mark("namespace").zip(mark("name")) {
                releases.entry(release).or_default();
            }
        }
    }
    releases
}

pub(super) async fn survey(
    cluster: &Cluster,
    survey: &mut Survey,
    run: &RunState,
    operation: Operation,
) -> ApiResult<Takeovers> {
    let (mut takeovers, mut entries, mut time) = (Takeovers::default(), Vec::new(), String::new());
    if operation == Operation::Observe {
        return Ok(takeovers);
    }
    let releases = releases_in(&survey.resources, run.adopts);
    if releases.is_empty() {
        return Ok(takeovers);
    }
    let declared: BTreeSet<_> =
        survey.resources.iter().filter(|it| it.desired.is_some()).map(|it| it.name.clone()).collect();
    let secrets = survey.resources.iter().filter(|it| it.name.kind == "Secret" && it.name.group.is_empty());
    let secrets: BTreeMap<_, _> = secrets.filter_map(|it| Some((&it.name, it.live.as_ref()?))).collect();
    for ((namespace, name), own) in releases {
        let is_chart = own.is_some();
        let Some(records) = find(&cluster.server, name, namespace, true).await? else { continue };
        if !run.adopts {
            let problem = Problem::error(format!("release {namespace}/{name} is Helm's"));
            let hint = "--adopt takes it over with no restart; or give this one another --name";
            survey.problems.extend(records.are_helms().then(|| problem.hint(hint)));
            continue;
        }
        let status = records.all.last().and_then(|it| it.label("status")).unwrap_or_default();
        if records.are_helms() && (status.starts_with("pending-") || status == "uninstalling") {
            let problem = Problem::error(format!("Helm is at work on release {namespace}/{name}, which is {status}"));
            survey.problems.push(problem.hint("wait for it; if it was killed, run `helm rollback` first"));
        }
        let objects = records.last.manifests.iter().filter_map(|manifest| {
            let resource = resource_of(cluster, namespace, manifest)?;
            // After an upgrade that failed, the live ones are that upgrade's.
            let is_newest = records.last.revision == records.last.newest_revision;
            Some((manifest.is_hook, if is_newest { with_live_values(cluster, resource, &secrets) } else { resource }))
        });
        let objects: Vec<_> = objects.collect();
        let left = objects.iter().filter(|(is_hook, it)| !is_hook && !declared.contains(&it.name));
        let left: Vec<_> = left.map(|(_, it)| it.id.as_str()).collect();
        let names = objects.iter().map(|(_, it)| it).chain(own).map(|it| it.name.clone()).collect();
        let is_whole = is_chart || left.is_empty();
        if !left.is_empty() && records.are_helms() {
            let fate = if is_chart { "stay behind, as nobody's" } else { "stay Helm's" };
            let message = format!("these objects of Helm release {namespace}/{name} are not in the input, and {fate}");
            survey.problems.push(Problem::warning(format!("{message}: {}", left.join(", "))));
        }
        if is_whole {
            time = time.max(records.last.time.clone());
            let rendering =
                own.and_then(|own| own.desired.as_ref()).and_then(|own| match Marks::of(own.value())?.occasion {
                    // It is of the same chart and values, so they change nothing after a rollback either.
                    Occasion::Adoption => Some(own.value().clone()),
                    _ => Rendering::of(records.last.clone(), Occasion::Upgrade).secret(name, namespace).ok(),
                });
            let rendering = rendering.map(|it| (false, desired(cluster, &it)));
            for (is_hook, mut resource) in rendering.into_iter().chain(objects) {
                resource.annotations.extend(is_chart.then(|| (RELEASE.into(), format!("{namespace}/{name}"))));
                let role = if is_hook { Role::Skipped } else { Role::Declared };
                entries.push(Entry { resource, role, since: 0, project_keys: Vec::new() });
            }
        }
        takeovers.each.push(Takeover {
            namespace: namespace.into(),
            objects: names,
            records,
            part: (!is_chart).then(|| declared.clone()),
        });
    }
    if run.joined_record().is_some() && survey.revisions.is_empty() && !entries.is_empty() {
        let is_deployed = takeovers.each.iter().all(|it| it.records.last.is_deployed);
        let time = time.parse::<jiff::Timestamp>().unwrap_or_else(|_| jiff::Timestamp::now());
        let revision = Revision {
            number: 1,
            outcome: if is_deployed { Outcome::Ready } else { Outcome::Failed },
            time: format!("{time:.0}"),
            user: "helm".into(),
            digest: digest(&format!("helm {time}")),
            is_written: true,
            restores: None,
            also_on: Vec::new(),
            guards: Default::default(),
        };
        survey.revisions.push(revision.clone());
        takeovers.revision = Some((revision, entries));
    }
    Ok(takeovers)
}

pub(super) fn resource_of(cluster: &Cluster, namespace: &str, manifest: &Manifest) -> Option<Resource> {
    let mut object = manifest.object().clone();
    let (name, prefix) = (name_of(&object), object::text_at(&object, "/metadata/generateName").to_owned());
    let own_name = [&name.name, &prefix].into_iter().find(|it| !it.is_empty())?.clone();
    let is_namespaced = cluster.server.catalog.known(&name.group, &name.kind, None).is_none_or(|it| it.namespaced);
    match is_namespaced {
        true => set_meta(&mut object, "namespace", name.namespace.as_deref().unwrap_or(namespace)),
        false => drop(object["metadata"].as_object_mut()?.remove("namespace")),
    }
    let name = Name { name: own_name, ..name_of(&object) };
    Some(object::desired(cluster.server.target.clone(), name, &object, &cluster.server.secrets))
}

/// A rollback must not bring back a password that was changed after Helm wrote it.
fn with_live_values(cluster: &Cluster, resource: Resource, secrets: &BTreeMap<&Name, &Body>) -> Resource {
    let Some((own, live)) = resource.desired.as_ref().zip(secrets.get(&resource.name)) else { return resource };
    let (mut secret, live) = (own.value().clone(), object::with_string_data(live.value().clone()));
    for field in ["data", "stringData"] {
        for (key, value) in secret.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten() {
            if value != "" && live[field][key].is_string() {
                *value = live[field][key].clone();
            }
        }
    }
    desired(cluster, &secret)
}

fn desired(cluster: &Cluster, object: &Value) -> Resource {
    object::desired(cluster.server.target.clone(), name_of(object), object, &cluster.server.secrets)
}

impl Takeovers {
    /// It comes before any object is written, so that no `helm uninstall` takes what a killed run has half adopted.
    pub async fn begin(&self, cluster: &Cluster, applied: &[&Resource]) -> BackendResult<()> {
        if let Some((revision, entries)) = &self.revision {
            cluster.store(revision, entries).await?;
        }
        let taken =
            Vec::from_iter(self.each.iter().filter(|it| applied.iter().any(|each| it.objects.contains(&each.name))));
        for Takeover { namespace, records: Records { at, all, .. }, part, .. } in taken {
            for record in all.iter().filter(|it| it.label("owner") == Some("helm")) {
                let patch = match part {
                    None => json!({"metadata": {"labels": {"owner": ADOPTED, BOOKKEEPING: "helm"}}}),
                    Some(taken) => {
                        let stays = |it: &Manifest| {
                            resource_of(cluster, namespace, it).is_none_or(|it| !taken.contains(&it.name))
                        };
                        let Some(data) = HelmRelease::narrowed(record.value(), stays) else { continue };
                        json!({"data": data})
                    }
                };
                patiently(|| cluster.server.api.patch(at, record.name(), &patch)).await?;
            }
        }
        Ok(())
    }
}

/// Helm's records go with the rendering that took their place.
pub(super) async fn hand_to(server: &Server, rendering: &Body, release: &str) -> ApiResult<()> {
    let Some(Records { at, all, .. }) = find(server, release, rendering.meta_text("namespace"), true).await? else {
        return Ok(());
    };
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": rendering.name(), "uid": rendering.uid()});
    let patch = json!({"metadata": {"ownerReferences": [owner]}});
    for record in all.iter().filter(|it| it.label("owner") == Some(ADOPTED)) {
        patiently(|| server.api.patch(&at, record.name(), &patch)).await?;
    }
    Ok(())
}

//! How far each chart's release has come, which its rendering's Secret records.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{BackendResult, Request, Survey};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Problem, Resource};
use serde_json::json;

use super::api::{ApiResult, Collection, Filter, Status};
use super::cluster::Cluster;
use super::helm_records;
use super::metadata::Object;
use super::record::{PART_OF, Record};
use super::refusal::{optional, patiently};
use super::server::Server;
use crate::object::name_of;
use crate::release::{DEPLOYED, Marks, Occasion, RELEASE, Rendering};

/// In place of an id: the install has finished, and no rendering is applied whole.
const SUPERSEDED: &str = "superseded";

/// A rendering that the run is to apply whole for the first time.
pub(super) struct Pending {
    namespace: String,
    release: String,
    id: String,
    /// Records of Helm's may have been taken over for it.
    follows_helm: bool,
    replaces_another: bool,
}

/// Tells the rules what the run is to each release: an `install`, an `upgrade`, or `unchanged`.
pub(super) fn survey(survey: &mut Survey, request: &Request) -> Vec<Pending> {
    let release_of = |resource: &Resource| resource.annotations.get(RELEASE).cloned();
    let is_lost =
        |it: &&Resource| it.live.is_none() && !it.annotations.contains_key("helm.sh/hook") && !ends_by_itself(it);
    let damaged: BTreeSet<_> = survey.resources.iter().filter(is_lost).filter_map(release_of).collect();
    let (mut states, mut pending) = (BTreeMap::new(), Vec::new());
    for resource in survey.resources.iter().filter(|it| it.name.kind == "Secret") {
        let marks = resource.desired.as_ref().and_then(|it| Marks::of(it.value()));
        let Some((Marks { id, follows, occasion, chart }, release)) = marks.zip(release_of(resource)) else { continue };
        let stored = resource.live.as_ref().and_then(|it| Marks::of(it.value()));
        let other = stored.as_ref().map(|it| &it.chart).filter(|it| !it.is_empty() && **it != chart);
        if let Some(other) = other.filter(|_| request.operation == Operation::Delete) {
            let problem = Problem::error(format!("release {release} is of chart {other}, and not of {chart}"));
            survey.problems.push(problem.hint("give that chart, or only --name"));
        }
        let is_outrun = stored.is_some_and(|stored| stored.id != id && stored.id != follows);
        if is_outrun && request.operation == Operation::Apply && !request.is_recalled {
            let problem =
                Problem::error(format!("another run has changed release {release} since this one rendered it"));
            survey.problems.push(Problem { is_locked_out: true, ..problem.hint("try again") });
        }
        let deployed = resource.live.as_ref().and_then(|it| it.label(DEPLOYED));
        let state = match (deployed, occasion) {
            (Some(deployed), _) if deployed == id && !damaged.contains(&release) => "unchanged",
            (deployed, Occasion::Adoption) if deployed != Some(&id) && !request.is_recalled => "unchanged",
            (None, Occasion::Install) => "install",
            _ => "upgrade",
        };
        if let Some((namespace, name)) = release.split_once('/').filter(|_| deployed != Some(&id)) {
            let follows_helm = (deployed.is_none() || request.adopt) && occasion != Occasion::Install;
            let replaces_another = deployed.is_some_and(|it| it != SUPERSEDED) && request.operation == Operation::Apply;
            pending.push(Pending {
                namespace: namespace.into(),
                release: name.into(),
                id,
                follows_helm,
                replaces_another,
            });
        }
        states.insert(release, state);
    }
    survey.facts.extend((!states.is_empty()).then(|| ("releases".into(), json!(states))));
    pending
}

/// A release's name may depend on what else is in the run. Under another, all its objects would be made anew, with no data.
pub(super) async fn renamings(
    server: &Server,
    record: &Record,
    input: &[Resource],
    request: &Request,
) -> ApiResult<Vec<Problem>> {
    let is_new =
        |it: &&Resource| request.operation != Operation::Observe && it.name.kind == "Secret" && it.live.is_none();
    let mut problems = Vec::new();
    for secret in input.iter().filter(is_new) {
        let marks = secret.desired.as_ref().and_then(|it| Marks::of(it.value()));
        let Some((Marks { chart, .. }, new)) = marks.zip(secret.annotations.get(RELEASE)) else { continue };
        let at = Collection::built_in("", "Secret", secret.name.namespace.as_deref());
        let filter = Filter { labels: Some(format!("{PART_OF}={}", record.id)), ..Filter::default() };
        let members = match server.read_all(&at, &filter).await {
            Err(Status { code: 403 | 404, .. }) => continue,
            other => other?,
        };
        let is_left_out = |live: &&Body| {
            let name = name_of(live.value());
            Marks::of(live.value()).is_some_and(|it| it.chart == chart) && input.iter().all(|it| it.name != name)
        };
        let Some(old) = members.iter().find(is_left_out).and_then(|it| it.annotation(RELEASE)) else { continue };
        let name = old.rsplit('/').next().unwrap_or_default();
        let message = format!("chart {chart} is deployed as release {old}, and this run would take it for {new}");
        problems.push(Problem::error(message).hint(format!(
            "give it an [[input]] with `release = \"{name}\"`; under a new name it starts empty, so remove the old release first"
        )));
    }
    Ok(problems)
}

fn ends_by_itself(resource: &Resource) -> bool {
    resource.desired.as_ref().is_some_and(|it| it.value()["spec"]["ttlSecondsAfterFinished"].is_number())
}

impl Pending {
    async fn label(&self, cluster: &Cluster, id: &str) -> ApiResult<Option<Body>> {
        let at = Collection::built_in("", "Secret", Some(&self.namespace));
        let (name, patch) = (Rendering::secret_name(&self.release), json!({"metadata": {"labels": {DEPLOYED: id}}}));
        optional(patiently(|| cluster.server.api.patch(&at, &name, &patch)).await)
    }
}

/// A rollback of an upgrade that failed must not take the earlier rendering for still applied.
pub(super) async fn begin(cluster: &Cluster, pending: &[Pending]) -> BackendResult<()> {
    for each in Vec::from_iter(pending.iter().filter(|it| it.replaces_another)) {
        each.label(cluster, SUPERSEDED).await?;
    }
    Ok(())
}

/// Later runs with the same rendering then run no hook.
pub(super) async fn confirm(cluster: &Cluster, pending: &[Pending]) -> BackendResult<()> {
    for each in pending {
        if let Some(secret) = each.label(cluster, &each.id).await?.filter(|_| each.follows_helm) {
            helm_records::hand_to(&cluster.server, &secret, &each.release).await?;
        }
    }
    Ok(())
}

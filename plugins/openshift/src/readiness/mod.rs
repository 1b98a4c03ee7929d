//! Whether an object of a built-in kind works yet.

mod builds;
mod cluster;
mod deployment_configs;
mod imports;
mod network;
mod olm;
mod outputs;
mod pauses;
mod pods;
mod recipes;
mod rollouts;
mod triggers;

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

pub(crate) use builds::latest_build;
pub(crate) use pods::{Trouble, trouble};

/// In seconds: for a controller to notice a change, and to get over a failure that the run may have mended.
const TO_NOTICE: f64 = 3.0;
const TO_RECOVER: f64 = 10.0;

/// What a secret reads as.
const MASK: &str = "<sensitive>";

pub(crate) fn assess(seen: &Observation) -> Result<Option<Verdict>> {
    let subject = seen.subject();
    if subject.kind() == "ImageStreamTag" {
        return imports::image_stream_tag(seen).map(Some);
    }
    if !subject.has_live() {
        return Ok(pods::vanished(seen));
    }
    let live = subject.live();
    // A Job with a time to live is deleted as it ends, and its outcome is what counts.
    if kubernetes::is_terminating(subject) && !(subject.kind() == "Job" && pods::job_outcome(live).is_some()) {
        return Ok(Some(Verdict::progressing("terminating", "it is being deleted")));
    }
    let verdict = match subject.kind() {
        "Deployment" => triggers::qualify(seen, rollouts::deployment(seen)?)?,
        "DeploymentConfig" => deployment_configs::assess(seen)?,
        "StatefulSet" => triggers::qualify(seen, rollouts::stateful_set(seen)?)?,
        "DaemonSet" => triggers::qualify(seen, rollouts::daemon_set(seen)?)?,
        "ReplicaSet" | "ReplicationController" => rollouts::replica_set(seen)?,
        "Job" => pods::job(seen),
        "CronJob" => pods::cron_job(seen),
        "Pod" => pods::pod(seen),
        "Service" => network::service(live),
        "Ingress" => network::ingress(live),
        "Route" => network::route(seen),
        "PersistentVolumeClaim" => cluster::claim(seen)?,
        "PersistentVolume" => cluster::volume(live),
        "CustomResourceDefinition" => cluster::definition(live),
        "APIService" => cluster::api_service(live),
        "HorizontalPodAutoscaler" => cluster::autoscaler(seen),
        "PodDisruptionBudget" => cluster::budget(seen),
        "ResourceQuota" => cluster::quota(live),
        "TemplateInstance" => cluster::template_instance(live),
        "Namespace" | "Project" if live.at("status.phase").is("Terminating") => {
            Verdict::progressing("terminating", "it is being deleted")
        }
        "Build" => builds::build(subject),
        "BuildConfig" => builds::build_config(seen)?,
        "ImageStream" => imports::image_stream(seen)?,
        "Subscription" => olm::subscription(seen)?,
        "ClusterServiceVersion" => olm::version(seen, subject),
        "InstallPlan" => olm::install_plan(subject),
        "CatalogSource" => olm::catalog(live),
        _ => Verdict::ready("exists", "it exists"),
    };
    // The image that is on its way may mend it.
    let awaits_image =
        || subject.kind() == "BuildConfig" || crate::images::triggers(subject, live).iter().any(|it| it.automatic);
    if verdict.health == Health::Failed && seen.is_blocked() && awaits_image() {
        return Ok(Some(Verdict::progressing(&verdict.rule, format!("{}; a new image may follow", verdict.reason))));
    }
    Ok(Some(settled(seen, verdict)))
}

/// Whether two values are equal as far as can be seen. The same secret may be masked in one object and not in another.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::String(a), Value::String(b)) if a.contains(MASK) != b.contains(MASK) => true,
        _ => a == b,
    }
}

/// Some kinds do not say which version their status is about, so their controller gets time to look again.
fn settled(seen: &Observation, verdict: Verdict) -> Verdict {
    let seconds = match (verdict.health, seen.subject().kind()) {
        (Health::Failed, "Route" | "CustomResourceDefinition" | "Subscription") => TO_RECOVER,
        (Health::Ready, "Route" | "Pod" | "APIService" | "Subscription" | "CatalogSource")
            if kubernetes::is_updated(seen) || kubernetes::grace_left(seen, TO_NOTICE).is_some() =>
        {
            TO_NOTICE
        }
        _ => return verdict,
    };
    if kubernetes::has_old_status(seen) && verdict.hold < Some(seconds) { verdict.hold(seconds) } else { verdict }
}

/// Worth knowing, and not worth waiting for: a single look reports it, and a run goes on.
fn advisory(seen: &Observation, rule: &str, reason: impl Into<String>) -> Verdict {
    Verdict::new(if seen.clock().left.is_none() { Health::Progressing } else { Health::Ready }, rule, reason)
}

/// A failure that a controller may yet get over.
fn lasting_failure(seen: &Observation, rule: &str, reason: impl Into<String>) -> Verdict {
    Verdict::failed(rule, reason).hold(crate::descriptor::grace(seen))
}

/// For kinds whose controller always reports a generation: the status says nothing of this version yet.
fn unseen(seen: &Observation, rule: &str) -> Option<Verdict> {
    let is_unseen = kubernetes::is_stale(seen) || !seen.subject().live().at("status.observedGeneration").exists();
    is_unseen.then(|| Verdict::progressing(rule, "its controller has not seen this version yet"))
}

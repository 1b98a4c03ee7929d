//! Workloads that keep a number of pods running.

use orchestrate_sdk::kubernetes::{condition, true_condition};
use orchestrate_sdk::prelude::*;

use super::unseen;
use crate::images;

const RULE: &str = "rollout";

/// In seconds. A script may pause a workload for a moment, to make several changes in one rollout.
const BRIEF_PAUSE: f64 = 10.0;

pub(super) fn deployment(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    if let Some(early) = paused_on_purpose(seen).or_else(|| not_started(seen)) {
        return early;
    }
    let (total, updated) = (count(live, "replicas"), count(live, "updatedReplicas"));
    if live.at("spec.paused").is_true()
        && (updated < total || (updated == 0 && live.at("spec.replicas").integer() != Some(0)))
    {
        return paused_by_hand(seen, "kubectl");
    }
    match condition(live, "Progressing") {
        Some(progress) if progress.reason == "ProgressDeadlineExceeded" => Verdict::failed(RULE, progress.explain()),
        _ => Replicas::of(live, "updatedReplicas", "availableReplicas").verdict(live),
    }
}

pub(super) fn deployment_config(seen: &Observation) -> Verdict {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let version = count(live, "latestVersion");
    // Its status does not tell whether the pause holds a change back.
    if live.at("spec.paused").is_true() {
        return paused_on_purpose(seen).unwrap_or_else(|| paused_by_hand(seen, "oc"));
    }
    if version == 0 {
        let triggers = live.at("spec.triggers");
        let image_triggers = images::triggers(subject, live);
        let automatic = image_triggers.iter().find(|trigger| trigger.automatic);
        let on_change = !triggers.exists() || triggers.items().any(|trigger| trigger.get("type").is("ConfigChange"));
        return match automatic.or(image_triggers.first().filter(|_| on_change)) {
            Some(trigger) => Verdict::progressing(RULE, format!("waiting for the image {}", trigger.image.name())),
            None if on_change => Verdict::progressing(RULE, "its first rollout has not started"),
            None => Verdict::ready(RULE, "no trigger starts a rollout: use `oc rollout latest`"),
        };
    }
    if let Some(early) = not_started(seen) {
        return early;
    }
    // The condition names its ReplicationController, and may still be about the one before.
    let (any, latest) = (format!("\"{}-", subject.name()), format!("\"{}-{version}\"", subject.name()));
    let progress =
        condition(live, "Progressing").filter(|it| it.message.contains(&latest) || !it.message.contains(&any));
    let replicas = Replicas::of(live, "updatedReplicas", "availableReplicas").verdict(live);
    match progress {
        Some(progress) if progress.is_false() => Verdict::failed(RULE, progress.explain()),
        Some(progress) if progress.reason != "NewReplicationControllerAvailable" => {
            Verdict::progressing(RULE, format!("rollout {version} is under way: {}", replicas.reason))
        }
        Some(_) if live.at("spec.test").is_true() => Verdict::ready(RULE, format!("test rollout {version} has passed")),
        Some(_) => replicas,
        None => Verdict::progressing(RULE, format!("rollout {version} has not started")),
    }
}

pub(super) fn stateful_set(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    not_started(seen).unwrap_or_else(|| {
        let waits = live.at("spec.minReadySeconds").integer() > Some(0);
        let mut replicas =
            Replicas::of(live, "updatedReplicas", if waits { "availableReplicas" } else { "readyReplicas" });
        let strategy = live.at("spec.updateStrategy");
        let revision = live.at("status.updateRevision").text();
        if strategy.get("type").is("OnDelete") || revision.is_some_and(|it| live.at("status.currentRevision").is(it)) {
            replicas.updated = replicas.total;
        } else {
            // Those below the partition are meant to stay as they are.
            let partition = strategy.at("rollingUpdate.partition").integer().unwrap_or(0);
            replicas.updated = replicas.updated.saturating_add(partition).min(replicas.total);
        }
        replicas.verdict(live)
    })
}

pub(super) fn daemon_set(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    not_started(seen).unwrap_or_else(|| {
        let wanted = count(live, "desiredNumberScheduled");
        let updated = if live.at("spec.updateStrategy.type").is("OnDelete") {
            wanted
        } else {
            count(live, "updatedNumberScheduled")
        };
        Replicas { wanted, total: wanted, updated, available: count(live, "numberAvailable") }.verdict(live)
    })
}

pub(super) fn replica_set(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    not_started(seen).unwrap_or_else(|| Replicas::of(live, "replicas", "availableReplicas").verdict(live))
}

/// With no input at hand, a pause may well be wanted.
fn paused_on_purpose(seen: &Observation) -> Option<Verdict> {
    let is_paused = [seen.subject().live(), seen.subject().body()].iter().all(|body| body.at("spec.paused").is_true());
    is_paused.then(|| Verdict::ready(RULE, "it is paused, so no rollout is awaited"))
}

fn paused_by_hand(seen: &Observation, program: &str) -> Verdict {
    let subject = seen.subject();
    let (namespace, kind) = (subject.namespace().unwrap_or_default(), subject.kind().to_lowercase());
    let command = format!("{program} rollout resume -n {namespace} {kind}/{}", subject.name());
    let reason = format!("it is paused, which the input does not ask for, so no change is rolled out: use `{command}`");
    Verdict::failed(RULE, reason).hold(BRIEF_PAUSE)
}

/// A build may outlast the progress deadline, so nothing fails while a trigger has yet to set an image.
fn not_started(seen: &Observation) -> Option<Verdict> {
    let awaited = images::awaited_trigger(seen.subject(), seen.subject().live());
    let waiting =
        awaited.map(|trigger| Verdict::progressing(RULE, format!("waiting for the image {}", trigger.image.name())));
    waiting.or_else(|| unseen(seen, RULE))
}

fn count(live: Field, name: &str) -> i64 {
    live.get("status").get(name).integer().unwrap_or(0)
}

struct Replicas {
    wanted: i64,
    total: i64,
    updated: i64,
    available: i64,
}

impl Replicas {
    fn of(live: Field, updated: &str, available: &str) -> Self {
        let [total, updated, available] = ["replicas", updated, available].map(|name| count(live, name));
        Self { wanted: live.at("spec.replicas").integer().unwrap_or(1), total, updated, available }
    }

    fn verdict(&self, live: Field) -> Verdict {
        let Self { wanted, total, updated, available } = *self;
        let reason = if updated < wanted && total > updated {
            format!("{updated} of {wanted} replicas updated")
        } else if total > updated.min(wanted) {
            format!("{} old or surplus replicas still running", total.saturating_sub(updated.min(wanted)))
        } else if updated < wanted || available < wanted {
            format!("{} of {wanted} replicas available", available.min(updated))
        } else {
            return Verdict::ready(RULE, format!("{wanted} of {wanted} replicas available"));
        };
        match true_condition(live, "ReplicaFailure") {
            Some(failure) => Verdict::progressing(RULE, format!("{reason}: {}", failure.explain())),
            None => Verdict::progressing(RULE, reason),
        }
    }
}

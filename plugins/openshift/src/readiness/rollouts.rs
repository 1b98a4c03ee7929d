//! Workloads that keep a number of pods running.

use orchestrate_sdk::kubernetes::{condition, true_condition};
use orchestrate_sdk::prelude::*;

use super::{TO_NOTICE, pauses, unseen};
use crate::images;

const RULE: &str = "rollout";

/// In seconds, as the server fills it in.
const USUAL_DEADLINE: f64 = 600.0;

const PAUSED: &str = "it is paused, so no rollout is awaited";

pub(super) fn deployment(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let is_paused = live.at("spec.paused").is_true();
    if is_paused && pauses::is_wanted(seen, "paused") && !pauses::is_needed(seen) {
        return Verdict::ready(RULE, PAUSED);
    }
    if let Some(early) = not_started(seen) {
        return early;
    }
    let (total, updated) = (count(live, "replicas"), count(live, "updatedReplicas"));
    if is_paused && (updated < total || (updated == 0 && live.at("spec.replicas").integer() != Some(0))) {
        return match pauses::is_wanted(seen, "paused") {
            true => pauses::holds_others_back(RULE, "it is paused, so this version is not rolled out"),
            false => pauses::paused_by_hand(seen, "kubectl"),
        };
    }
    let replicas = Replicas::of(live, "updatedReplicas", "availableReplicas").verdict(live);
    let overdue = condition(live, "Progressing").filter(|it| it.reason == "ProgressDeadlineExceeded");
    let Some(overdue) = overdue.filter(|_| replicas.health != Health::Ready) else { return replicas };
    // The condition stays until there is progress, so one that shows this soon is about an earlier try.
    let remaining = live.at("spec.progressDeadlineSeconds").number().unwrap_or(USUAL_DEADLINE) - seen.clock().elapsed;
    if remaining > 1.0 && seen.clock().left.is_some() {
        let reason = format!("{}; its progress deadline passed in an earlier try", replicas.reason);
        return Verdict::progressing(RULE, reason).recheck(remaining);
    }
    Verdict::failed(RULE, overdue.explain())
}

pub(super) fn deployment_config(seen: &Observation) -> Verdict {
    let (subject, live, before) = (seen.subject(), seen.subject().live(), seen.before());
    let version = count(live, "latestVersion");
    let is_old_rollout = before.exists() && count(before, "latestVersion") == version;
    let lags = is_old_rollout && has_new_template(seen);
    // Its status does not tell whether the pause holds a change back.
    match live.at("spec.paused").is_true() {
        true if !pauses::is_wanted(seen, "paused") => return pauses::paused_by_hand(seen, "oc"),
        true if lags || version == 0 || !pauses::is_needed(seen) => return pauses::idle(seen, RULE, PAUSED),
        _ => {}
    }
    let triggers = live.at("spec.triggers");
    let on_change = !triggers.exists() || triggers.items().any(|trigger| trigger.get("type").is("ConfigChange"));
    let command = format!("`oc rollout latest {}`", pauses::argument(subject));
    if version == 0 {
        let image_triggers = images::triggers(subject, live);
        let automatic = image_triggers.iter().find(|trigger| trigger.automatic);
        return match automatic.or(image_triggers.first().filter(|_| on_change)) {
            Some(trigger) => Verdict::progressing(RULE, format!("waiting for the image {}", trigger.image.name())),
            None if on_change => Verdict::progressing(RULE, "its first rollout has not started"),
            None => pauses::idle(seen, RULE, "no trigger starts a rollout: use `oc rollout latest`"),
        };
    }
    if let Some(early) = not_started(seen) {
        return early;
    }
    let verdict = latest_rollout(subject, version);
    let had_failed = is_old_rollout && condition(before, "Progressing").is_some_and(|it| it.is_false());
    let verdict = match verdict.health {
        Health::Failed if had_failed => {
            Verdict::failed(RULE, format!("{}; that was before this run, and {command} tries again", verdict.reason))
        }
        Health::Ready if lags && !on_change => {
            pauses::idle(seen, RULE, &format!("no trigger rolls its new template out: use {command}"))
        }
        _ => verdict,
    };
    // A trigger may be about to start the next rollout.
    if lags && verdict.hold.is_none() { verdict.hold(TO_NOTICE) } else { verdict }
}

fn latest_rollout(config: &Resource, version: i64) -> Verdict {
    let live = config.live();
    // The condition names its ReplicationController, and may still be about the one before.
    let (any, latest) = (format!("\"{}-", config.name()), format!("\"{}-{version}\"", config.name()));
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

pub(super) fn stateful_set(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    if let Some(early) = not_started(seen) {
        return Ok(early);
    }
    let waits = live.at("spec.minReadySeconds").integer() > Some(0);
    let mut replicas = Replicas::of(live, "updatedReplicas", if waits { "availableReplicas" } else { "readyReplicas" });
    // The two revisions are equal from the first moment of a rollback, so that alone proves nothing.
    if live.at("status.updateRevision").text().is_some_and(|it| live.at("status.currentRevision").is(it)) {
        replicas.updated = replicas.updated.max(count(live, "currentReplicas"));
    }
    let spared = spared(live);
    if 0 < spared && spared < replicas.wanted && replicas.updated < replicas.total {
        // The count may be made up by pods below the partition, which a rollback finds up to date.
        replicas.updated = replicas.updated.min(updated_from(seen, spared)?.unwrap_or(replicas.updated));
    }
    Ok(replicas.sparing(seen))
}

/// How many of a StatefulSet's pods from the partition on are up to date. None where they cannot be seen.
fn updated_from(seen: &Observation, partition: i64) -> Result<Option<i64>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let Some(revision) = live.at("status.updateRevision").text() else { return Ok(None) };
    let labels = format!("controller-revision-hash={revision}");
    let pods = seen.lookup(Query::new("", "Pod").within(subject.namespace()).labelled(labels))?.found();
    let first = partition.saturating_add(live.at("spec.ordinals.start").integer().unwrap_or(0));
    let counts = |pod: &&Resource| {
        let ordinal = pod.name().strip_prefix(subject.name()).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
        ordinal >= Some(first) && !kubernetes::is_terminating(pod) && true_condition(pod.live(), "Ready").is_some()
    };
    Ok((!pods.is_empty()).then(|| pods.iter().filter(counts).count() as i64))
}

pub(super) fn daemon_set(seen: &Observation) -> Verdict {
    const SELECTOR: &str = "spec.template.spec.nodeSelector";
    let (live, desired) = (seen.subject().live(), seen.subject().desired());
    not_started(seen).unwrap_or_else(|| {
        let wanted = count(live, "desiredNumberScheduled");
        // A selector that no node matches is how people switch a DaemonSet off.
        let mut added = live.at(SELECTOR).entries().filter(|(key, _)| !desired.at(SELECTOR).get(key).exists());
        match added.find(|(_, value)| wanted == 0 && seen.input_decides(&value.pointer())) {
            Some((key, _)) => pauses::by_hand(RULE, &format!("it selects nodes by {key}"), "no node runs it"),
            None => {
                let (updated, available) = (count(live, "updatedNumberScheduled"), count(live, "numberAvailable"));
                Replicas { wanted, total: wanted, updated, available }.sparing(seen)
            }
        }
    })
}

pub(super) fn replica_set(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let mut verdict =
        not_started(seen).unwrap_or_else(|| Replicas::of(live, "replicas", "availableReplicas").verdict(live));
    if verdict.health == Health::Ready && has_new_template(seen) {
        verdict.reason += "; only new pods get its new template";
    }
    verdict
}

fn has_new_template(seen: &Observation) -> bool {
    let template = |body: Field| body.at("spec.template").to_value();
    kubernetes::is_updated(seen) && template(seen.before()) != template(seen.subject().live())
}

/// How many pods an update strategy leaves on their old version.
fn spared(body: Field) -> i64 {
    let strategy = body.at("spec.updateStrategy");
    let partition = strategy.at("rollingUpdate.partition").integer().unwrap_or(0);
    if strategy.get("type").is("OnDelete") { i64::MAX } else { partition }
}

/// A build may outlast the progress deadline, so nothing fails while a trigger has yet to set an image.
fn not_started(seen: &Observation) -> Option<Verdict> {
    let awaited = images::awaited_trigger(seen.subject(), seen.subject().live());
    let waiting =
        awaited.map(|trigger| Verdict::progressing(RULE, format!("waiting for the image {}", trigger.image.name())));
    waiting.or_else(|| unseen(seen, RULE)).or_else(|| pauses::scaled_down(seen))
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

    /// The verdict where a partition or `OnDelete` may leave some pods as they are.
    fn sparing(self, seen: &Observation) -> Verdict {
        let live = seen.subject().live();
        let updated_with = |body| self.updated.saturating_add(spared(body)).min(self.total);
        let mut verdict = Self { updated: updated_with(live), ..self }.verdict(live);
        let old = self.total.saturating_sub(self.updated);
        if verdict.health != Health::Ready || old <= 0 {
            return verdict;
        }
        let (strategy, field) = match spared(live) {
            i64::MAX => ("the strategy OnDelete".into(), "/spec/updateStrategy/type"),
            partition => (format!("partition {partition}"), "/spec/updateStrategy/rollingUpdate/partition"),
        };
        if seen.input_decides(field) && updated_with(seen.subject().desired()) < self.total {
            return pauses::by_hand(RULE, &format!("it has {strategy}"), "some pods stay on the old version");
        }
        verdict.reason += &format!("; {strategy} leaves up to {old} on the old version");
        verdict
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

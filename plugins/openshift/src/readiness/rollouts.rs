//! Workloads that keep a number of pods running.

use orchestrate_sdk::kubernetes::{condition, true_condition};
use orchestrate_sdk::prelude::*;

use super::{pauses, triggers, unseen};

pub(super) const RULE: &str = "rollout";

/// In seconds, as the server fills it in.
const USUAL_DEADLINE: f64 = 600.0;

pub(super) const PAUSED: &str = "it is paused, so no rollout is awaited";

pub(super) fn deployment(seen: &Observation) -> Result<Verdict> {
    if seen.subject().live().at("spec.paused").is_true()
        && pauses::is_wanted(seen, "paused")
        && !pauses::is_needed(seen)
    {
        return Ok(Verdict::ready(RULE, PAUSED));
    }
    Ok(not_started(seen)?.unwrap_or_else(|| started_deployment(seen)))
}

fn started_deployment(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let is_paused = live.at("spec.paused").is_true();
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

pub(super) fn stateful_set(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    if let Some(early) = not_started(seen)? {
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

pub(super) fn daemon_set(seen: &Observation) -> Result<Verdict> {
    const SELECTOR: &str = "spec.template.spec.nodeSelector";
    let (live, desired) = (seen.subject().live(), seen.subject().desired());
    Ok(not_started(seen)?.unwrap_or_else(|| {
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
    }))
}

pub(super) fn replica_set(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    let mut verdict =
        not_started(seen)?.unwrap_or_else(|| Replicas::of(live, "replicas", "availableReplicas").verdict(live));
    if verdict.health == Health::Ready && has_new_template(seen) {
        verdict.reason += "; only new pods get its new template";
    }
    Ok(verdict)
}

pub(super) fn has_new_template(seen: &Observation) -> bool {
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
pub(super) fn not_started(seen: &Observation) -> Result<Option<Verdict>> {
    Ok(triggers::pending(seen)?.or_else(|| unseen(seen, RULE)).or_else(|| pauses::scaled_down(seen)))
}

pub(super) fn count(live: Field, name: &str) -> i64 {
    live.get("status").get(name).integer().unwrap_or(0)
}

pub(super) struct Replicas {
    wanted: i64,
    total: i64,
    updated: i64,
    available: i64,
}

impl Replicas {
    pub(super) fn of(live: Field, updated: &str, available: &str) -> Self {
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

    pub(super) fn verdict(&self, live: Field) -> Verdict {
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

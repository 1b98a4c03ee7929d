//! Pods, and the workloads whose pods end.

use orchestrate_sdk::kubernetes::{condition, true_condition};
use orchestrate_sdk::prelude::*;

use super::{advisory, pauses};
use crate::hooks::Hook;

pub(super) fn job(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let count = |name| live.get("status").get(name).integer().unwrap_or(0);
    job_outcome(live).unwrap_or_else(|| match (count("active"), count("failed")) {
        _ if live.at("spec.suspend").is_true() => pauses::suspended_job(seen),
        (0, 0) if count("succeeded") == 0 => Verdict::progressing("job", "no pod is running yet"),
        (active, 0) => Verdict::progressing("job", format!("{active} running, {} succeeded", count("succeeded"))),
        (active, failed) => Verdict::progressing("job", format!("{active} running, {failed} failed")),
    })
}

pub(super) fn job_outcome(job: Field) -> Option<Verdict> {
    let failure = true_condition(job, "Failed").or_else(|| true_condition(job, "FailureTarget"));
    let failed = failure.map(|failure| Verdict::failed("job", failure.explain()));
    failed.or_else(|| true_condition(job, "Complete").map(|_| Verdict::ready("job", "it has completed")))
}

/// A Job with a time to live is removed as it ends, so its last state is its result.
pub(super) fn vanished(seen: &Observation) -> Option<Verdict> {
    let last = Some(seen.last_seen()).filter(|last| last.exists() && seen.subject().kind() == "Job")?;
    job_outcome(last).or_else(|| {
        Some(match true_condition(last, "SuccessCriteriaMet") {
            Some(_) => Verdict::ready("job", "it has completed"),
            None => Verdict::failed("job", "it was deleted before it was seen to finish"),
        })
    })
}

pub(super) fn cron_job(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let [scheduled, succeeded] =
        ["status.lastScheduleTime", "status.lastSuccessfulTime"].map(|path| live.at(path).text());
    if live.at("spec.suspend").is_true() && !pauses::is_wanted(seen, "suspend") {
        advisory(seen, "job", "it is suspended, which the input does not ask for")
    } else if live.at("spec.suspend").is_true() {
        Verdict::ready("job", "it is suspended")
    } else if live.at("status.active").items().next().is_none() && succeeded.is_some() && succeeded < scheduled {
        advisory(seen, "job", "its last run did not succeed")
    } else {
        Verdict::ready("job", "it is scheduled")
    }
}

pub(super) fn pod(seen: &Observation) -> Verdict {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let serves_anyway =
        subject.annotation("argocd.argoproj.io/ignore-restart-policy") == Some("true") && Hook::of(subject).is_none();
    let runs_once = matches!(live.at("spec.restartPolicy").scalar(), "Never" | "OnFailure") && !serves_anyway;
    let is_ready = true_condition(live, "Ready").is_some();
    match (live.at("status.phase").scalar(), trouble(live)) {
        ("Succeeded", _) => Verdict::ready("pod", "it has completed"),
        ("Failed", trouble) => {
            let own = live.at("status.message").text().map(String::from);
            Verdict::failed("pod", own.or(trouble.map(|trouble| trouble.to_string())).unwrap_or("it has failed".into()))
        }
        ("Running", _) if is_ready && !runs_once => Verdict::ready("pod", "its containers are ready"),
        (_, Some(trouble)) => Verdict::progressing("pod", trouble.to_string()),
        ("Running", _) if runs_once => Verdict::progressing("pod", "it is running, and has not completed"),
        _ => {
            let unmet =
                ["PodScheduled", "Ready"].iter().find_map(|kind| condition(live, kind).filter(|it| it.is_false()));
            Verdict::progressing("pod", unmet.map_or("it has not started".into(), |unmet| unmet.explain()))
        }
    }
}

/// What is wrong with a container.
pub(crate) struct Trouble<'a> {
    pub container: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    pub restarts: i64,
    /// How its last run ended, if it has run.
    pub exit: Field<'a>,
    /// That run is over and another is awaited.
    pub is_waiting: bool,
}

/// The first container of a pod that cannot start or has failed.
pub(crate) fn trouble(pod: Field<'_>) -> Option<Trouble<'_>> {
    let status = pod.get("status");
    status.get("initContainerStatuses").items().chain(status.get("containerStatuses").items()).find_map(|container| {
        let (waiting, ended) = (container.at("state.waiting"), container.at("state.terminated"));
        let is_stuck = !matches!(waiting.get("reason").scalar(), "" | "ContainerCreating" | "PodInitializing");
        let has_failed = ended.get("exitCode").integer().is_some_and(|code| code != 0);
        let state = if is_stuck { waiting } else { has_failed.then_some(ended)? };
        Some(Trouble {
            container: container.get("name").scalar(),
            reason: state.get("reason").text().unwrap_or("Error"),
            message: state.get("message").scalar().trim(),
            restarts: container.get("restartCount").integer().unwrap_or(0),
            exit: if is_stuck { container.at("lastState.terminated") } else { ended },
            is_waiting: is_stuck,
        })
    })
}

impl std::fmt::Display for Trouble<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "container {}: {}", self.container, self.reason)?;
        if let Some(code) = self.exit.get("exitCode").integer() {
            let killed = if self.exit.get("reason").is("OOMKilled") { ", out of memory" } else { "" };
            write!(f, " (exit code {code}{killed}, {} restarts)", self.restarts)?;
        }
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

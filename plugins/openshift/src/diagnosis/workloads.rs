//! What keeps a workload's pods from running.

use orchestrate_sdk::kubernetes::{Selector, true_condition};
use orchestrate_sdk::prelude::*;

use super::{builds, latest_warning};
use crate::descriptor::grace;
use crate::images;
use crate::readiness::{Trouble, trouble};

/// The kubelet's longest pause between restarts, and a little more.
const LONGEST_BACK_OFF: f64 = 330.0;

/// A registry's ways of saying that asking again will not help.
const FINAL_PULL_ERRORS: [&str; 6] =
    ["not found", "manifest unknown", "does not exist", "unauthorized", "denied", "authentication required"];

/// Refusals that hold until someone changes the pod or the policy. A full quota may yet empty.
const FINAL_REFUSALS: [&str; 4] = ["security context constraint", "violates PodSecurity", "must specify", "is invalid"];

pub(super) fn diagnose(seen: &Observation) -> Result<Option<Cause>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    if subject.kind() == "Pod" {
        return in_pods(seen, &[subject]);
    }
    for trigger in images::triggers(subject, live) {
        if let Some(cause) = builds::missing_image(seen, &trigger.image)? {
            return Ok(Some(cause));
        }
    }
    if kubernetes::is_stale(seen) {
        return Ok(None);
    }
    let revision = current_revision(seen)?;
    if let Some(mut cause) = in_pods(seen, &pods(seen, revision.as_deref())?)? {
        // The pods of an earlier version may be what this one mends.
        cause.hopeless &= revision.is_some();
        return Ok(Some(cause));
    }
    if let Some(cause) = in_the_way(seen, revision.as_deref())? {
        return Ok(Some(cause));
    }
    if let Some(cause) = refusal(seen)? {
        return Ok(Some(cause));
    }
    if subject.kind() != "DeploymentConfig" {
        return Ok(None);
    }
    // The deployer fails with its hook, and the hook's pod has the reason.
    let rollout =
        format!("openshift.io/deployer-pod-for.name={}-{}", subject.name(), live.at("status.latestVersion").scalar());
    let helpers = seen.lookup(Query::new("", "Pod").within(subject.namespace()).labelled(rollout))?;
    let (deployers, hooks): (Vec<_>, Vec<_>) = helpers.found().iter().partition(|pod| pod.name().ends_with("-deploy"));
    match in_pods(seen, &hooks)? {
        None => in_pods(seen, &deployers),
        cause => Ok(cause),
    }
}

/// A pod of an earlier version that the controller waits for, instead of replacing it.
fn in_the_way(seen: &Observation, revision: Option<&str>) -> Result<Option<Cause>> {
    let (subject, spec) = (seen.subject(), seen.subject().live().get("spec"));
    let Some(current) = revision.map(Selector::parse) else { return Ok(None) };
    let mut old = pods(seen, None)?;
    old.retain(|pod| !current.matches(|key| pod.label(key)));
    let is_on_delete = spec.at("updateStrategy.type").is("OnDelete");
    let is_ordered = subject.kind() == "StatefulSet" && !spec.get("podManagementPolicy").is("Parallel");
    for &pod in old.iter().filter(|pod| (is_on_delete || is_ordered) && is_unwell(pod)) {
        let blocks = format!("pod {} of the old revision blocks the rollout", pod.name());
        let command = format!("kubectl delete pod -n {} {}", pod.namespace().unwrap_or_default(), pod.name());
        if let Some(cause) = in_pods(seen, &[pod])? {
            let trouble = cause.message.split_once(": ").unwrap_or_default().1;
            return Ok(Some(Cause { message: format!("{blocks} ({trouble}); delete it with `{command}`"), ..cause }));
        }
    }
    let waits_for_ends = subject.kind() != "Deployment" || spec.at("strategy.type").is("Recreate");
    let stuck = old.iter().find(|pod| kubernetes::is_terminating(pod)).filter(|_| waits_for_ends);
    let stuck = stuck.map(|pod| format!("pod {} of the old revision has not ended", pod.name()));
    let unready = old.iter().find(|pod| (is_on_delete || is_ordered) && is_unwell(pod));
    let unready = unready.map(|pod| format!("pod {} of the old revision must become ready or be deleted", pod.name()));
    Ok(stuck.or(unready).map(|message| Cause::new("pod-trouble", message)))
}

fn is_unwell(pod: &Resource) -> bool {
    !kubernetes::is_terminating(pod)
        && !pod.live().at("status.phase").is("Succeeded")
        && true_condition(pod.live(), "Ready").is_none()
}

/// A selector for the pods of the current version: empty where all are, and none where that is not known.
fn current_revision(seen: &Observation) -> Result<Option<String>> {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let (subject, live) = (seen.subject(), seen.subject().live());
    let annotations = live.at("metadata.annotations");
    let labelled = |label: &str, value: Option<&str>| value.map(|value| format!("{label}={value}"));
    Ok(match (subject.kind(), kubernetes::uid(subject)) {
        ("Deployment", Some(uid)) => {
            let sets = seen.lookup(Query::new("apps", "ReplicaSet").within(subject.namespace()).owned_by(uid))?;
            let newest =
                sets.found().iter().max_by_key(|set| set.annotation(REVISION).and_then(|it| it.parse::<u64>().ok()));
            labelled("pod-template-hash", newest.and_then(|set| set.label("pod-template-hash")))
        }
        ("Deployment", None) => None,
        ("StatefulSet", _) => labelled("controller-revision-hash", live.at("status.updateRevision").text()),
        ("DaemonSet", _) => {
            labelled("pod-template-generation", annotations.get("deprecated.daemonset.template.generation").text())
        }
        ("DeploymentConfig", _) => {
            Some(format!("deployment={}-{}", subject.name(), live.at("status.latestVersion").scalar()))
        }
        _ => Some(String::new()),
    })
}

pub(super) fn pods<'a>(seen: &'a Observation, revision: Option<&str>) -> Result<Vec<&'a Resource>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let selectors = [live.at("spec.selector"), live.at("spec.template.metadata.labels")].map(Selector::read);
    let Some(selector) = selectors.iter().find(|selector| !selector.is_empty()) else { return Ok(Vec::new()) };
    let pods = seen.lookup(Query::new("", "Pod").within(subject.namespace()).labelled(selector.to_string()))?;
    let revision = Selector::parse(revision.unwrap_or_default());
    Ok(pods.found().iter().filter(|pod| revision.matches(|key| pod.label(key))).collect())
}

pub(super) fn in_pods(seen: &Observation, pods: &[&Resource]) -> Result<Option<Cause>> {
    let unwell: Vec<_> = pods.iter().copied().filter(|pod| is_unwell(pod)).collect();
    let troubled = unwell.iter().filter_map(|pod| Some((*pod, trouble(pod.live())?)));
    if let Some((pod, trouble)) =
        troubled.max_by_key(|(pod, it)| (it.restarts, pod.live().at("metadata.creationTimestamp").text()))
    {
        return in_container(seen, pod, &trouble).map(Some);
    }
    let Some(pod) = unwell.first() else { return Ok(None) };
    let unscheduled = kubernetes::condition(pod.live(), "PodScheduled").filter(|it| it.is_false());
    let reason = match unscheduled {
        Some(unscheduled) => Some(unscheduled.explain()),
        None => latest_warning(seen, pod)?,
    };
    let running = pod
        .live()
        .at("status.containerStatuses")
        .items()
        .find(|it| !it.get("ready").is_true() && it.at("state.running").exists());
    let running =
        running.or(pod.live().at("status.initContainerStatuses").items().find(|it| it.at("state.running").exists()));
    let running = running.map(|container| container.get("name").scalar());
    let Some(reason) = reason.or(running.map(|name| format!("container {name} runs, and is not ready"))) else {
        return Ok(None);
    };
    let logs = running.map(|name| LogSource::new("Pod", pod.namespace(), pod.name()).container(name));
    Ok(Some(logs.into_iter().fold(Cause::new("pod-trouble", about(seen, pod, reason)), Cause::logs)))
}

fn in_container(seen: &Observation, pod: &Resource, trouble: &Trouble) -> Result<Cause> {
    let mut cause = Cause::new("pod-trouble", about(seen, pod, trouble.to_string()));
    let elapsed = seen.clock().elapsed;
    // A trigger is about to replace the image.
    let is_final_image = images::triggers(seen.subject(), seen.subject().live()).is_empty();
    cause.hopeless = match trouble.reason {
        "InvalidImageName" | "ErrImageNeverPull" => is_final_image,
        "ErrImagePull" | "ImagePullBackOff" => {
            // While the kubelet backs off, only an event may still have the registry's answer.
            if !FINAL_PULL_ERRORS.iter().any(|error| trouble.message.contains(error))
                && let Some(answer) = pull_error(seen, pod)?
            {
                cause.message = format!("{}: {answer}", cause.message);
            }
            is_final_image
                && elapsed >= grace(seen)
                && FINAL_PULL_ERRORS.iter().any(|error| cause.message.contains(error))
        }
        // A Job has its own limit. Restarts from before this run count only once the pod has had another try.
        "CrashLoopBackOff" if seen.subject().kind() != "Job" => {
            Some(trouble.restarts) >= seen.settings().get("crash-limit").integer()
                && ((seen.is_first_run() && !crate::hooks::is_recorded(seen)) || elapsed >= LONGEST_BACK_OFF)
        }
        _ => false,
    };
    if trouble.exit.exists() || trouble.reason == "CrashLoopBackOff" {
        let logs = LogSource::new("Pod", pod.namespace(), pod.name()).container(trouble.container);
        cause = cause.logs(if trouble.is_waiting { logs.previous() } else { logs });
    }
    Ok(cause)
}

/// A Pod's own verdict has the same words, and the host leaves out a cause that only repeats them.
fn about(seen: &Observation, pod: &Resource, words: String) -> String {
    if pod.id() == seen.subject().id() { words } else { format!("pod {}: {words}", pod.name()) }
}

fn pull_error<'a>(seen: &'a Observation, pod: &Resource) -> Result<Option<&'a str>> {
    let Some(uid) = kubernetes::uid(pod) else { return Ok(None) };
    let events = seen.lookup(Query::new("", "Event").within(pod.namespace()).owned_by(uid))?;
    let mut messages = events.found().iter().map(|event| event.live().get("message").scalar());
    Ok(messages.rfind(|message| message.starts_with("Failed to pull image")))
}

/// The API server refuses the pods, so there is none to look at.
fn refusal(seen: &Observation) -> Result<Option<Cause>> {
    let message = match true_condition(seen.subject().live(), "ReplicaFailure") {
        Some(failure) => Some(failure.explain()),
        None => latest_warning(seen, seen.subject())?.filter(|warning| warning.starts_with("FailedCreate")),
    };
    let has_pods = seen.subject().kind() != "Deployment" && !pods(seen, None)?.is_empty();
    Ok(message.map(|message| {
        // An event outlives its cause, so it is final only while there is no pod at all.
        let is_final = !has_pods && FINAL_REFUSALS.iter().any(|refusal| message.contains(refusal));
        Cause { hopeless: is_final && seen.clock().elapsed >= grace(seen), ..Cause::new("pod-refused", message) }
    }))
}

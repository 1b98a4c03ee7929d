//! Why an object is stalled, has failed or will not go away.

mod builds;
mod workloads;

use orchestrate_sdk::prelude::*;

use crate::kinds::{self, built_in_kind};

pub(crate) fn diagnose(seen: &Observation) -> Result<Option<Cause>> {
    let subject = seen.subject();
    if kubernetes::is_terminating(subject) {
        return held_up(seen);
    }
    if !subject.has_live() {
        return Ok(None);
    }
    let cause = match built_in_kind(subject) {
        "Build" => builds::build(seen, subject)?,
        "BuildConfig" => builds::build_config(seen)?,
        _ if kinds::is_workload(subject) => workloads::diagnose(seen)?,
        _ => None,
    };
    if cause.is_some() {
        return Ok(cause);
    }
    let warning = latest_warning(seen, subject)?.map(|warning| Cause::new("events", warning));
    Ok(warning.or_else(|| unserved(subject)))
}

/// With no event either, the cluster probably has nothing that would give it an address.
fn unserved(subject: &Resource) -> Option<Cause> {
    let (rule, missing) = match built_in_kind(subject) {
        "Service" if subject.live().at("spec.type").is("LoadBalancer") => ("load-balancer", "load balancers"),
        "Ingress" => ("ingress", "controller for it"),
        "Route" if !subject.live().at("status.ingress.0").exists() => ("route", "router for it"),
        _ => return None,
    };
    Some(Cause::new(
        "events",
        format!("if this cluster has no {missing}, --disable-rule openshift/{rule} stops the wait"),
    ))
}

/// `Reason: message` of the latest warning about an object.
fn latest_warning(seen: &Observation, about: &Resource) -> Result<Option<String>> {
    let Some(uid) = kubernetes::uid(about) else { return Ok(None) };
    let events = seen.lookup(Query::new("", "Event").within(about.namespace()).owned_by(uid))?;
    let warnings = events.found().iter().map(Resource::live).filter(|event| event.get("type").is("Warning"));
    let times = ["lastTimestamp", "series.lastObservedTime", "eventTime", "metadata.creationTimestamp"];
    let latest = warnings.max_by_key(|event| times.iter().find_map(|path| event.at(path).text()));
    Ok(latest.map(|event| format!("{}: {}", event.get("reason").scalar(), event.get("message").scalar().trim())))
}

fn held_up(seen: &Observation) -> Result<Option<Cause>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let finalizers: Vec<_> = ["metadata.finalizers[]", "spec.finalizers[]"]
        .iter()
        .flat_map(|path| live.all(path))
        .map(Field::scalar)
        .collect();
    if finalizers.is_empty() {
        return Ok(None);
    }
    let mut lines = vec![format!("its deletion waits for the finalizers {}", finalizers.join(", "))];
    if kinds::is_namespace(subject) {
        lines.extend(kubernetes::conditions(live).filter(|it| it.is_true()).map(|it| it.message.into()));
    }
    if finalizers.contains(&"kubernetes.io/pvc-protection") {
        let mounts = |pod: &&Resource| {
            pod.live().all("spec.volumes[].persistentVolumeClaim.claimName").iter().any(|it| it.is(subject.name()))
        };
        let pods = seen.lookup(Query::new("", "Pod").within(subject.namespace()))?.found().iter().filter(mounts);
        lines.extend(pods.take(3).map(|pod| format!("pod {} still uses it", pod.name())));
    }
    if finalizers.contains(&"foregroundDeletion") && kinds::is_workload(subject) {
        let pods = workloads::pods(seen, None)?;
        lines.extend(pods.iter().take(3).map(|pod| format!("pod {} has not ended", pod.name())));
    }
    Ok(Some(Cause::new("finalizers", lines.join("; "))))
}

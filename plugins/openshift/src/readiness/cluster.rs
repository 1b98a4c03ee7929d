//! Storage, API extensions, and the objects that a controller only has to notice.

use orchestrate_sdk::Value;
use orchestrate_sdk::kubernetes::{Condition, condition, conditions, true_condition};
use orchestrate_sdk::prelude::*;

use super::{TO_RECOVER, advisory, unseen};
use crate::kinds::STORAGE;

pub(super) fn claim(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    Ok(match live.at("status.phase").scalar() {
        "Bound" => Verdict::ready("claim", "it is bound"),
        "Lost" => Verdict::failed("claim", "its volume no longer exists"),
        _ if awaits_first_pod(seen)? => Verdict::ready("claim", "it binds when a pod first uses it"),
        _ => Verdict::progressing("claim", "it is not bound to a volume yet"),
    })
}

/// The claim itself does not say so: only its class does, and an event.
fn awaits_first_pod(seen: &Observation) -> Result<bool> {
    let (claim, live) = (seen.subject(), seen.subject().live());
    let has_pod = live.at("metadata.annotations").get("volume.kubernetes.io/selected-node").exists();
    let class = live.at("spec.storageClassName");
    if has_pod || class.is("") || live.at("spec.volumeName").text().is_some() {
        return Ok(false);
    }
    let classes = Query::new(STORAGE, "StorageClass");
    let classes = seen.lookup(if let Some(name) = class.text() { classes.named(name) } else { classes })?;
    if let (Lookup::Forbidden, Some(uid)) = (classes, kubernetes::uid(claim)) {
        let events = seen.lookup(Query::new("", "Event").within(claim.namespace()).owned_by(uid))?;
        return Ok(events.found().iter().any(|event| event.live().get("reason").is("WaitForFirstConsumer")));
    }
    let mut classes = classes.found().iter().filter(|found| class.exists() || crate::kinds::is_default_class(found));
    Ok(classes.any(|class| class.live().get("volumeBindingMode").is("WaitForFirstConsumer")))
}

pub(super) fn volume(live: Field) -> Verdict {
    match live.at("status.phase").scalar() {
        "Failed" => Verdict::failed("claim", live.at("status.message").text().unwrap_or("it could not be reclaimed")),
        _ => Verdict::ready("exists", "it exists"),
    }
}

pub(super) fn definition(live: Field) -> Verdict {
    let refused = condition(live, "NamesAccepted").filter(Condition::is_false);
    match refused.or_else(|| true_condition(live, "NonStructuralSchema")) {
        _ if true_condition(live, "Terminating").is_some() => {
            Verdict::progressing("terminating", "it is being deleted")
        }
        Some(fault) => Verdict::failed("api", fault.explain()),
        None if true_condition(live, "Established").is_some() => Verdict::ready("api", "it is established"),
        None => Verdict::progressing("api", "it is not established yet"),
    }
}

pub(super) fn api_service(live: Field) -> Verdict {
    match condition(live, "Available") {
        Some(available) if available.is_true() => Verdict::ready("api", "it is available"),
        other => Verdict::progressing("api", other.map_or("it is not available yet".into(), |it| it.explain())),
    }
}

/// Its controller first looks after 15 s, and metrics take a minute more. Nothing needs either.
pub(super) fn autoscaler(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let mut states: Vec<_> = conditions(live).map(|it| [it.kind, it.status, it.reason, it.message]).collect();
    // In autoscaling/v1 the conditions are an annotation.
    let annotated = live.at("metadata.annotations").get("autoscaling.alpha.kubernetes.io/conditions").scalar();
    let annotated: Value = serde_json::from_str(annotated).unwrap_or_default();
    let annotated = annotated.as_array().into_iter().flatten();
    states.extend(
        annotated.map(|it| ["type", "status", "reason", "message"].map(|key| it[key].as_str().unwrap_or_default())),
    );

    let fault = states.iter().find(|[_, _, reason, _]| reason.starts_with("Failed") || *reason == "InvalidSelector");
    let works =
        states.iter().any(|[kind, status, ..]| matches!(*kind, "AbleToScale" | "ScalingLimited") && *status == "True");
    match fault {
        Some([_, _, reason, message]) => {
            advisory(seen, "controller", format!("it cannot scale yet: {reason}: {message}"))
        }
        None if works => Verdict::ready("controller", "it is able to scale"),
        None => advisory(seen, "controller", "it has not looked at its target yet"),
    }
}

/// Too few pods is no fault of the budget, which may come before them.
pub(super) fn budget(seen: &Observation) -> Verdict {
    let fault = conditions(seen.subject().live()).find(|it| it.is_false() && it.reason != "InsufficientPods");
    unseen(seen, "controller").unwrap_or_else(|| match fault {
        Some(fault) => advisory(seen, "controller", fault.explain()),
        None => Verdict::ready("controller", "it is in force"),
    })
}

pub(super) fn quota(live: Field) -> Verdict {
    let (mut wanted, enforced) = (live.at("spec.hard").entries(), live.at("status.hard"));
    let is_current = wanted.clone().all(|(name, limit)| enforced.get(name).scalar() == limit.scalar())
        && enforced.entries().count() == wanted.clone().count();
    match wanted.find(|(name, _)| !enforced.get(name).exists()) {
        Some((name, _)) => Verdict::progressing("controller", format!("{name} has not been counted yet")),
        // Admission goes by the status, which never follows a limit that is only spelt differently.
        None if !is_current => Verdict::ready("controller", "its earlier limits are still in force").hold(TO_RECOVER),
        None => Verdict::ready("controller", "it is in force"),
    }
}

pub(super) fn template_instance(live: Field) -> Verdict {
    match true_condition(live, "InstantiateFailure") {
        Some(failure) => Verdict::failed("controller", failure.explain()),
        None if true_condition(live, "Ready").is_some() => Verdict::ready("controller", "its objects are ready"),
        None => Verdict::progressing("controller", "its objects are not ready yet"),
    }
}

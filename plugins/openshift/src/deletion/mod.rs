//! Whether and how an object is deleted.

mod contents;
mod storage;

use orchestrate_sdk::prelude::*;

pub(crate) use self::contents::HOLD_NOTHING;
use crate::keep::{self, SYNC_OPTIONS};
use crate::kinds::{self, OLM, built_in_kind, listed};
use crate::owners;

/// Inputs declare these to label them or to put something in them, never to own them.
const SYSTEM_NAMESPACES: &[&str] = &[
    "default",
    "kube-node-lease",
    "kube-public",
    "kube-system",
    "openshift",
    "openshift-config",
    "openshift-ingress",
    "openshift-marketplace",
    "openshift-monitoring",
    "openshift-operators",
];

pub(crate) fn review(seen: &Observation) -> Result<Option<Ruling>> {
    if seen.is_update() {
        return storage::scale_down(seen);
    }
    let subject = seen.subject();
    if let Some(keeping) = protections(seen)?.into_iter().flatten().find(|ruling| seen.is_enabled(&ruling.rule)) {
        return Ok(Some(keeping));
    }
    let ruling = match built_in_kind(subject) {
        _ if kinds::is_namespace(subject) || kinds::is_definition(subject) => contents::review(seen)?,
        "Secret" => generated_values(seen)?,
        "Subscription" => subscription(subject),
        "PersistentVolumeClaim" | "PersistentVolume" => storage::data(seen)?,
        _ => {
            // Both are asked before the first `?`, so that their lookups share a round.
            let (dependents, ruling) = (dependents(seen), storage::with_claims(seen, cascade(subject)));
            with_dependents(seen, dependents?, ruling?)
        }
    };
    let ruling = restorable(subject, ruling);
    let confirmation = listed(subject.annotation(SYNC_OPTIONS)).find(|option| option.ends_with("=confirm"));
    Ok(match confirmation {
        Some(option) => {
            let ruling = ruling.unwrap_or_else(|| Ruling::delete("data-loss", "its deletion needs confirming"));
            Some(ruling.loss(format!("{} itself, which is marked {option}", subject.id())))
        }
        None => ruling,
    })
}

/// What only describes a state can be put back. A Job would run again, and so might a custom resource.
fn restorable(subject: &Resource, ruling: Option<Ruling>) -> Option<Ruling> {
    let runs = matches!(built_in_kind(subject), "" | "Job" | "Pod" | "Build" | "TemplateInstance");
    if subject.intent() != Intent::Present || runs || kinds::holds_data(subject) {
        return ruling;
    }
    Some(ruling.unwrap_or_else(|| Ruling::delete("cascade", "nothing goes with it")).restorable())
}

fn protections(seen: &Observation) -> Result<[Option<Ruling>; 4]> {
    let subject = seen.subject();
    // A replacement follows the update's own check of its owner, and may be part of an adoption.
    let leaves = subject.intent() != Intent::Present;
    let own = seen.facts().get("applySet").text();
    let is_foreign = leaves && own.is_some_and(|own| owners::applications(subject).any(|id| id != own));
    let tool = if leaves { owners::tool(seen, subject)? } else { None };
    let is_system = kinds::is_namespace(subject) && SYSTEM_NAMESPACES.contains(&subject.name());
    Ok([
        keep::marker(subject).map(|marker| Ruling::keep("keep", format!("it is marked {marker}"))),
        is_foreign.then(|| Ruling::keep("other-application", "it belongs to another application")),
        tool.map(|tool| Ruling::keep("other-tool", format!("it belongs to {}", tool.name))),
        is_system.then(|| Ruling::keep("system-namespace", "it is one of the cluster's own namespaces")),
    ])
}

/// Keeps what holds something that must stay. A prune can try again once that has gone; a `delete` lets go of it.
fn hold_back(seen: &Observation, rule: &str, reason: String) -> Ruling {
    if seen.subject().intent() == Intent::Pruned {
        Ruling::keep_for_now(rule, reason)
    } else {
        Ruling::keep(rule, reason)
    }
}

/// Why an object must not go along with the subject: it is kept, or somebody else's.
fn claim_on(seen: &Observation, held: &Resource) -> Result<Option<String>> {
    if let Some(marker) = keep::any_marker(held) {
        return Ok(Some(format!("{}, which is marked {marker}", held.id())));
    }
    // A controller copies labels and annotations to what it makes, and its owner is judged in its place.
    let is_derived = held.live().all("metadata.ownerReferences[].controller").into_iter().any(Field::is_true);
    if is_derived && !held.is("", "PersistentVolumeClaim") && kinds::is_namespace(seen.subject()) {
        return Ok(None);
    }
    if owners::applications(held).any(|id| Some(id) != own_application(seen)) {
        return Ok(Some(format!("{}, of another application", held.id())));
    }
    let tool = owners::tool(seen, held)?.map(|tool| format!("{}, of {}", held.id(), tool.name));
    Ok(tool.or_else(|| owners::recorded_in(held)))
}

/// An operator makes a custom resource the owner of what it generates, such as the Secret of a certificate.
fn dependents(seen: &Observation) -> Result<Vec<&Resource>> {
    let subject = seen.subject();
    let may_own = !kinds::is_built_in(subject) && subject.namespace().is_some() && seen.is_enabled("contents");
    let Some(uid) = kubernetes::uid(subject).filter(|_| may_own) else { return Ok(Vec::new()) };
    // Helm's revisions are large, and have no owner.
    let owned =
        |kind| seen.lookup(Query::new("", kind).within(subject.namespace()).labelled("owner!=helm").owned_by(uid));
    let [secrets, config] = ["Secret", "ConfigMap"].map(owned);
    Ok(secrets?.found().iter().chain(config?.found()).collect())
}

fn with_dependents(seen: &Observation, dependents: Vec<&Resource>, ruling: Option<Ruling>) -> Option<Ruling> {
    let marked =
        |it: &&Resource| Some(format!("it would take along {}, which is marked {}", it.id(), keep::any_marker(it)?));
    if let Some(reason) = dependents.iter().find_map(marked) {
        return Some(hold_back(seen, "contents", reason));
    }
    if dependents.is_empty() || ruling.as_ref().is_some_and(|it| it.decision == Decision::Delete(Some(Cascade::Orphan)))
    {
        return ruling;
    }
    Some(ruling.unwrap_or_else(|| Ruling::delete("contents", "nothing that it owns is kept")).takes_along(dependents))
}

/// A run without a name acts for the application of what it deletes.
fn own_application(seen: &Observation) -> Option<&str> {
    seen.facts().get("applySet").text().or_else(|| owners::applications(seen.subject()).next())
}

/// A StatefulSet's claims outlive it unless it owns them, and their data is of no use without its passwords.
fn generated_values(seen: &Observation) -> Result<Option<Ruling>> {
    let sets = keep::locked_by(seen.subject()).filter(|key| key.starts_with("StatefulSet"));
    let suffixes: Vec<_> = sets.filter_map(|key| Some(format!("-{}", key.rsplit_once('/')?.1))).collect();
    if suffixes.is_empty() {
        return Ok(None);
    }
    let claims = seen.lookup(Query::new("", "PersistentVolumeClaim").within(seen.subject().namespace()))?;
    let outlives = |claim: &&Resource| {
        let (stem, ordinal) = claim.name().rsplit_once('-').unwrap_or_default();
        ordinal.parse::<u32>().is_ok()
            && suffixes.iter().any(|suffix| stem.ends_with(suffix))
            && !claim.live().at("metadata.ownerReferences.0").exists()
            && !kubernetes::is_terminating(claim)
    };
    let reason = match claims.found().iter().find(outlives) {
        Some(claim) => format!("{} stays, and its data may be locked with these values", claim.id()),
        None if claims.is_known() => return Ok(None),
        None => "a StatefulSet's claims may stay, and their data may be locked with these values".into(),
    };
    Ok(Some(hold_back(seen, "generated-values", reason)))
}

fn subscription(subject: &Resource) -> Option<Ruling> {
    let status = subject.live().get("status");
    let mut versions: Vec<_> = ["installedCSV", "currentCSV"].iter().filter_map(|key| status.get(key).text()).collect();
    versions.dedup();
    let ruling = Ruling::delete("installed-operator", "its operator would go on running without it");
    let reason = format!("{} installed it", subject.id());
    let companions =
        versions.iter().map(|name| Companion::new(OLM, "ClusterServiceVersion", subject.namespace(), name, &reason));
    (!versions.is_empty()).then(|| companions.fold(ruling, Ruling::companion))
}

/// What a workload uses is deleted next, so its pods must be gone by then.
fn cascade(subject: &Resource) -> Option<Ruling> {
    let (cascade, reason) = match subject.annotation("werf.io/delete-propagation") {
        Some("Orphan") => (Cascade::Orphan, "werf.io/delete-propagation says so"),
        Some("Background") => (Cascade::Background, "werf.io/delete-propagation says so"),
        Some("Foreground") => (Cascade::Foreground, "werf.io/delete-propagation says so"),
        _ if kinds::is_workload(subject) && subject.kind() != "Pod" => (Cascade::Foreground, "its pods go first"),
        _ if built_in_kind(subject) == "ClusterServiceVersion" => (Cascade::Foreground, "its operator goes first"),
        _ => return None,
    };
    Some(Ruling::delete_with(cascade, "cascade", reason))
}

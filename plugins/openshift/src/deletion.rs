//! Whether and how an object is deleted.

use orchestrate_sdk::prelude::*;

use crate::keep::{self, SYNC_OPTIONS};
use crate::kinds::{self, OLM, built_in_kind, listed};

const PART_OF: &str = "applyset.kubernetes.io/part-of";
const SET_ID: &str = "applyset.kubernetes.io/id";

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
    let subject = seen.subject();
    if let Some(keeping) = protections(seen).into_iter().flatten().find(|ruling| seen.is_enabled(&ruling.rule)) {
        return Ok(Some(keeping));
    }
    let ruling = match built_in_kind(subject) {
        _ if kinds::is_namespace(subject) || kinds::is_definition(subject) => container(seen)?,
        "Secret" => generated_values(seen)?,
        "Subscription" => subscription(subject),
        "PersistentVolumeClaim" | "PersistentVolume" => data(subject),
        _ => cascade(subject),
    };
    let confirmation = listed(subject.annotation(SYNC_OPTIONS)).find(|option| option.ends_with("=confirm"));
    Ok(match confirmation {
        Some(option) => {
            let ruling = ruling.unwrap_or_else(|| Ruling::delete("data-loss", "its deletion needs confirming"));
            Some(ruling.loss(format!("{} itself, which is marked {option}", subject.id())))
        }
        None => ruling,
    })
}

fn protections(seen: &Observation) -> [Option<Ruling>; 3] {
    let subject = seen.subject();
    let is_foreign = seen.facts().get("applySet").text().zip(set_of(subject)).is_some_and(|(own, its)| own != its);
    let is_system = kinds::is_namespace(subject) && SYSTEM_NAMESPACES.contains(&subject.name());
    [
        keep::marker(subject).map(|marker| Ruling::keep("keep", format!("it is marked {marker}"))),
        is_foreign.then(|| Ruling::keep("other-application", "it belongs to another application")),
        is_system.then(|| Ruling::keep("system-namespace", "it is one of the cluster's own namespaces")),
    ]
}

/// The ApplySet that a live object is a member or the record of.
fn set_of(resource: &Resource) -> Option<&str> {
    let labels = resource.live().at("metadata.labels");
    labels.get(PART_OF).text().or(labels.get(SET_ID).text())
}

/// A Namespace or a definition takes all that it holds with it, so look inside first.
fn container(seen: &Observation) -> Result<Option<Ruling>> {
    let subject = seen.subject();
    if !subject.has_live() || !seen.is_enabled("contents") {
        return Ok(None);
    }
    let spec = subject.live().get("spec");
    let contents = seen.lookup(if kinds::is_definition(subject) {
        Query::new(spec.get("group").scalar(), spec.at("names.kind").scalar())
    } else {
        Query::new("*", "*").within(subject.name())
    })?;
    if matches!(contents, Lookup::Forbidden) {
        let reason = "you may not list what it holds, which may be kept or another application's \
                      (--disable-rule openshift/contents deletes it unseen)";
        return Ok(Some(Ruling::refuse("contents", reason)));
    }
    let own_set = seen.facts().get("applySet").text().or(set_of(subject));
    for held in contents.found().iter().filter(|held| !kubernetes::is_terminating(held)) {
        if let Some(marker) = keep::any_marker(held) {
            return Ok(Some(Ruling::keep("contents", format!("it holds {}, which is marked {marker}", held.id()))));
        }
        if set_of(held).is_some_and(|set| Some(set) != own_set) {
            return Ok(Some(Ruling::keep("contents", format!("it holds {}, of another application", held.id()))));
        }
    }
    let is_named = |held: &&Resource| {
        if kinds::is_definition(subject) {
            own_set.is_none() || set_of(held) != own_set
        } else {
            held.is("", "PersistentVolumeClaim")
        }
    };
    let named: Vec<_> = contents.found().iter().filter(is_named).map(Resource::id).collect();
    let ruling = Ruling::delete("contents", "nothing in it is kept or another application's");
    Ok(Some(match named.len() {
        _ if kinds::is_namespace(subject) => {
            named.iter().fold(ruling, |ruling, id| ruling.loss(format!("{id} and its data")))
        }
        0 => ruling,
        1..=3 => ruling.loss(named.join(", ")),
        count => ruling.loss(format!("{} and {} more of that kind", named[..2].join(", "), count - 2)),
    }))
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
    Ok(Some(Ruling::keep("generated-values", reason)))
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

fn data(subject: &Resource) -> Option<Ruling> {
    let live = subject.live();
    let loss = match (subject.kind(), live.at("spec.volumeName").text()) {
        ("PersistentVolumeClaim", Some(volume)) => {
            format!("the data in volume {volume}, unless that is set to be retained")
        }
        _ if live.at("spec.persistentVolumeReclaimPolicy").is("Delete") => "the data in it".into(),
        _ => return None,
    };
    Some(Ruling::delete("data-loss", "it holds data").loss(loss))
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
    let spec = if subject.has_live() { subject.live() } else { subject.desired() }.get("spec");
    let takes_claims =
        spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").is("Delete") && cascade != Cascade::Orphan;
    let claims = spec.all("volumeClaimTemplates[].metadata.name").into_iter().filter(|_| takes_claims);
    Some(claims.fold(Ruling::delete_with(cascade, "cascade", reason), |ruling, claim| {
        ruling.loss(format!("the claims {}-{}-* and their data", claim.scalar(), subject.name()))
    }))
}

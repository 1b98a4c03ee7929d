//! The ways in which other tools say "do not delete this".

use orchestrate_sdk::prelude::*;

use crate::kinds::listed;

const KEEP: &str = "orchestrate/keep";
pub(crate) const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// Some tools tell pruning from deleting. Here each marker holds for both, since keeping can be undone.
const MARKERS: &[(&str, &str)] = &[
    ("helm.sh/resource-policy", "keep"),
    ("werf.io/resource-policy", "keep"),
    ("werf.io/resource-policy", "skip-delete"),
    ("werf.io/ownership", "anyone"),
    (SYNC_OPTIONS, "Prune=false"),
    (SYNC_OPTIONS, "Delete=false"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
];

/// The annotations and labels that may keep an object.
pub(crate) fn marker_keys() -> impl Iterator<Item = &'static str> {
    MARKERS.iter().map(|(key, _)| *key).chain([KEEP])
}

/// The marker that keeps it, in the input or on the live object. Flux also takes a label.
pub(crate) fn marker(resource: &Resource) -> Option<String> {
    let live = resource.live().get("metadata");
    MARKERS.iter().find_map(|(key, value)| {
        let [live_annotation, live_label] = ["annotations", "labels"].map(|map| live.get(map).get(key).text());
        let places = [resource.annotation(key), resource.label(key), live_annotation, live_label];
        places
            .into_iter()
            .flat_map(listed)
            .any(|item| item.eq_ignore_ascii_case(value))
            .then(|| format!("{key}: {value}"))
    })
}

/// The same, or the host's own mark. The host reads that one on live objects, and passes it on as this annotation.
pub(crate) fn any_marker(resource: &Resource) -> Option<String> {
    let is_marked = resource.annotation(KEEP).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    marker(resource).or_else(|| is_marked.then(|| KEEP.into()))
}

/// The keys of the claims and StatefulSets whose data a Template's generated passwords may lock, as the Secret that
/// stores those lists them.
pub(crate) fn locked_by(secret: &Resource) -> impl Iterator<Item = &str> {
    listed(secret.annotation("orchestrate-template/claims"))
}

//! The claims that a StatefulSet makes from its templates, and when it destroys them.

use orchestrate_sdk::prelude::*;

use crate::hooks::{self, Occasion};

/// The ordinal of the pod of `set` that `claim` was made for.
pub(crate) fn ordinal(set: &Resource, claim: &Resource) -> Option<i64> {
    let (stem, ordinal) = claim.name().rsplit_once('-')?;
    let template = stem.strip_suffix(set.name())?.strip_suffix('-')?;
    let body = if set.has_live() { set.live() } else { set.desired() };
    body.all("spec.volumeClaimTemplates[].metadata.name")
        .iter()
        .any(|name| name.is(template))
        .then(|| ordinal.parse().ok())?
}

/// The ordinals whose pods the input takes from a live StatefulSet, with their claims. Often there is none.
pub(crate) fn scaled_away(set: &Resource) -> impl Iterator<Item = std::ops::Range<i64>> {
    let pods = |body: Field| {
        let start = body.at("spec.ordinals.start").integer().unwrap_or(0);
        Some(start..start.saturating_add(body.at("spec.replicas").integer()?))
    };
    let deletes = set.desired().at("spec.persistentVolumeClaimRetentionPolicy.whenScaled").is("Delete");
    let both = pods(set.live()).zip(pods(set.desired())).filter(|_| deletes).into_iter();
    both.flat_map(|(old, new)| [old.start..old.end.min(new.start), old.start.max(new.end)..old.end])
        .filter(|it| !it.is_empty())
}

/// Whether an update might take claims. What it makes of a field that the input lacks shows only in a dry run.
pub(crate) fn may_scale_away(set: &Resource) -> bool {
    let [live, desired] = [set.live(), set.desired()].map(|body| body.get("spec"));
    let deletes = |spec: Field| spec.at("persistentVolumeClaimRetentionPolicy.whenScaled").is("Delete");
    let pods = |spec: Field| (spec.at("ordinals.start").integer().unwrap_or(0), spec.get("replicas").integer());
    live.at("volumeClaimTemplates.0").exists() && (deletes(live) || deletes(desired)) && pods(live) != pods(desired)
}

/// A file that lowers the count asks for the loss. A rollback does not.
pub(crate) fn keeps_its_scale(context: &Context, set: &Resource) -> bool {
    hooks::occasion_of(context) == Occasion::Rollback
        && !context.facts().get("destroyStorage").is_true()
        && set.live().at("spec.volumeClaimTemplates.0").exists()
        && scaled_away(set).next().is_some()
}

pub(crate) fn is_scaled_away(set: &Resource, claim: &Resource) -> bool {
    ordinal(set, claim).is_some_and(|ordinal| scaled_away(set).any(|range| range.contains(&ordinal)))
}

/// The names of the claims that outlive a live StatefulSet, as patterns.
pub(crate) fn left_behind(set: &Resource) -> Option<String> {
    let spec = set.live().get("spec");
    let templates = spec.all("volumeClaimTemplates[].metadata.name");
    let patterns: Vec<_> = templates.iter().map(|name| format!("{}-{}-*", name.scalar(), set.name())).collect();
    let are_deleted = spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").is("Delete");
    (!patterns.is_empty() && !are_deleted).then(|| patterns.join(", "))
}

//! Waves, weights and hooks.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::sorted_by;
use super::reach::Reach;
use crate::hooks::{Hook, Occasion, Timing};
use crate::kinds::{self, annotation_pointer, built_in_kind};
use crate::releases::{self, is_from_crds_folder, is_rendering, release_of};

/// The first that can be read counts.
const WEIGHTS: [&str; 3] = ["argocd.argoproj.io/sync-wave", "werf.io/weight", "helm.sh/hook-weight"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stage<'a> {
    pub timing: Timing,
    weight: i64,
    /// The name of a Helm hook that runs. What only has to exist comes first, with none.
    turn: &'a str,
}

/// The user has given it a place in time.
pub(super) fn is_staged(resource: &Resource) -> bool {
    Hook::of(resource).is_some() || WEIGHTS.iter().any(|key| resource.annotation(key).is_some())
}

pub(super) fn add(graph: &mut Graph) {
    let batch = graph.input.batch;
    if !batch.resources().iter().any(is_staged) {
        return;
    }
    batch.resources().iter().for_each(|resource| check_weight(graph, resource));
    let releases = sorted_by(batch.resources().iter().map(|it| (release_of(it), it)));
    let deleted: Vec<_> = batch.resources().iter().filter(|it| it.intent() != Intent::Present).collect();
    // Helm runs the hooks of each release around that release alone.
    for (release, resources) in releases.iter().filter(|(_, resources)| resources.iter().any(|it| is_staged(it))) {
        let prefix = if releases.len() > 1 && !release.is_empty() { format!("{release} ") } else { String::new() };
        let (hooks, others): (Vec<_>, Vec<_>) = resources.iter().copied().partition(|it| is_delete_hook(batch, it));
        // A namespace comes before what is in it anyway, and moving it up to a hook is not worth a warning.
        let members = others.iter().filter(|it| is_staged(it) || !(kinds::is_namespace(it) || is_rendering(it)));
        chain(graph, &prefix, sorted_by(members.map(|&it| (stage(batch, it), it))));

        let stages = sorted_by(hooks.iter().map(|&it| (stage(batch, it), it)));
        around_deletions(graph, &prefix, release, &stages, &deleted);
        chain(graph, &format!("{prefix}delete "), stages);
    }
}

/// Joins like [`Graph::join`], for what is only good to have first. What the user has put earlier does not wait for it.
pub(super) fn join_unless_earlier(
    graph: &mut Graph,
    dependents: &[&Resource],
    needed: &[&Resource],
    group: &str,
    need: &Need,
) {
    let batch = graph.input.batch;
    if !dependents.iter().chain(needed).any(|it| is_staged(it)) || !batch.is_enabled("waves") {
        return graph.join(dependents, needed, group, need);
    }
    let by_stage = sorted_by(needed.iter().map(|&it| (stage(batch, it), it)));
    let last = by_stage.keys().next_back();
    let dependents = dependents.iter().filter(|it| !is_delete_hook(batch, it)).map(|&it| (stage(batch, it), it));
    let (early, others): (Vec<_>, Vec<_>) = dependents.partition(|(stage, _)| Some(stage) < last);
    graph.join(&others.into_iter().map(|(_, it)| it).collect::<Vec<_>>(), needed, group, need);
    // The sequence itself puts them after the stages before their own.
    for (number, (stage, early)) in sorted_by(early).into_iter().enumerate() {
        graph.join(&early, by_stage.get(&stage).map_or(&[], Vec::as_slice), &format!("{group}/early-{number}"), need);
    }
}

pub(super) fn is_delete_hook(context: &Context, resource: &Resource) -> bool {
    resource.intent() == Intent::Present && releases::operation(context, resource) == Operation::Delete
}

fn check_weight(graph: &mut Graph, resource: &Resource) {
    let given = WEIGHTS.iter().filter_map(|key| Some((key, resource.annotation(key)?)));
    for (key, text) in given.take_while(|(_, text)| weight(text).is_none()) {
        let finding = Finding::warn(resource, "waves", format!("{key} is ignored: `{text}` is not a whole number"));
        graph.order.add(finding.at_pointer(annotation_pointer(key)));
    }
}

fn weight(text: &str) -> Option<i64> {
    text.trim().parse().ok()
}

pub(super) fn stage<'a>(context: &Context, resource: &'a Resource) -> Stage<'a> {
    if is_from_crds_folder(resource) && !is_staged(resource) {
        return Stage { timing: Timing::Definitions, weight: 0, turn: "" };
    }
    let hook = Hook::of(resource);
    let timing = hook.as_ref().and_then(|hook| match is_delete_hook(context, resource) {
        true => hook.timing(Occasion::Delete),
        // A delete also meets what an upgrade has left, even where it cannot tell that there was one.
        false => hook.apply_timing(context).or_else(|| hook.timing(Occasion::Upgrade)),
    });
    let takes_turns = hook.as_ref().is_some_and(Hook::is_serial) && matches!(built_in_kind(resource), "Job" | "Pod");
    Stage {
        timing: timing.unwrap_or(Timing::During),
        weight: WEIGHTS.iter().find_map(|key| weight(resource.annotation(key)?)).unwrap_or(0),
        turn: if takes_turns { resource.name() } else { "" },
    }
}

fn chain(graph: &mut Graph, prefix: &str, stages: BTreeMap<Stage, Vec<&Resource>>) {
    if stages.len() < 2 {
        return;
    }
    let sequence =
        stages.into_iter().fold(Sequence::new("waves"), |sequence, (Stage { timing, weight, turn }, members)| {
            let noun = match timing {
                Timing::Definitions => "crds",
                Timing::Before => "pre-hooks",
                Timing::During => "wave",
                Timing::After => "post-hooks",
            };
            sequence.stage(format!("{prefix}{noun} {weight} {turn}").trim_end(), members)
        });
    graph.order.add(sequence);
}

/// Deletions wait for the hooks that come before. Those that come after wait for the deletions, but for what
/// they themselves need.
/// A chart's hooks go by its own release, and others by the whole input.
fn around_deletions(
    graph: &mut Graph,
    prefix: &str,
    release: &str,
    hooks: &BTreeMap<Stage, Vec<&Resource>>,
    deleted: &[&Resource],
) {
    if hooks.is_empty() {
        return;
    }
    let hooks_at = |is_after: bool| -> Vec<&Resource> {
        hooks
            .iter()
            .filter(|(stage, _)| (stage.timing == Timing::After) == is_after)
            .flat_map(|(_, it)| it)
            .copied()
            .collect()
    };
    let need = |reason: &str| Need::new("delete-hook", reason).strength(Strength::Declared);
    let (before, after) = (hooks_at(false), hooks_at(true));
    let (reach, group) = (Reach::new(graph), |name: &str| format!("{prefix}{name}"));
    let is_own = |resource: &Resource| release.is_empty() || release_of(resource) == release;
    let needed = reach.from(&before);
    let held: Vec<_> = deleted.iter().copied().filter(|it| is_own(it) || needed.contains(it.id())).collect();
    graph.join(
        &before,
        &held,
        &group("pre-delete-hooks"),
        &need("a pre-delete hook runs first").phase(Phase::Handover),
    );
    let needed = reach.from(&after);
    // If the input lacks the chart, the run after one that is cut short finds the hooks in the rendering.
    let holds_hooks = |it: &Resource| is_rendering(it) && releases::state(graph.input.batch, it) == Some("uninstall");
    let outlasts = |it: &&Resource| needed.contains(it.id()) || (holds_hooks(it) && is_own(it));
    let (outlasting, mut gone): (Vec<_>, Vec<_>) = deleted.iter().copied().partition(outlasts);
    gone.retain(|it| is_own(it));
    graph.join(&after, &gone, &group("deletions"), &need("a post-delete hook runs last").gate(Gate::Gone));
    graph.join(
        &after,
        &outlasting,
        &group("post-delete-hooks"),
        &need("a post-delete hook needs it").phase(Phase::Handover),
    );
}

//! Waves, weights and hooks.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::sorted_by;
use super::reach::Reach;
use crate::hooks::{Hook, Occasion, Timing};
use crate::kinds::{self, annotation_pointer, built_in_kind};

/// The first that can be read counts.
const WEIGHTS: [&str; 3] = ["argocd.argoproj.io/sync-wave", "werf.io/weight", "helm.sh/hook-weight"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stage<'a> {
    timing: Timing,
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
    let is_delete_hook =
        |resource: &&Resource| batch.operation() == Operation::Delete && resource.intent() == Intent::Present;
    let (hooks, others): (Vec<_>, Vec<_>) = batch.resources().iter().partition(is_delete_hook);
    // A namespace comes before what is in it anyway, and moving it up to a hook is not worth a warning.
    let members = others.iter().filter(|resource| is_staged(resource) || !kinds::is_namespace(resource));
    let stages = sorted_by(members.map(|&it| (stage(graph, it, |hook| hook.apply_timing(batch)), it)));
    chain(graph, "", stages);

    let stages = sorted_by(hooks.iter().map(|&it| (stage(graph, it, |hook| hook.timing(Occasion::Delete)), it)));
    around_deletions(graph, &stages, &others);
    chain(graph, "delete ", stages);
}

fn stage<'a>(graph: &mut Graph, resource: &'a Resource, timing: impl Fn(&Hook) -> Option<Timing>) -> Stage<'a> {
    let weight = WEIGHTS.iter().find_map(|key| {
        let text = resource.annotation(key)?;
        let weight = text.trim().parse().ok();
        if weight.is_none() {
            let finding = Finding::warn(resource, "waves", format!("{key} is ignored: `{text}` is not a whole number"));
            graph.order.add(finding.at_pointer(annotation_pointer(key)));
        }
        weight
    });
    let hook = Hook::of(resource);
    let takes_turns = hook.as_ref().is_some_and(Hook::is_serial) && matches!(built_in_kind(resource), "Job" | "Pod");
    Stage {
        timing: hook.as_ref().and_then(timing).unwrap_or(Timing::During),
        weight: weight.unwrap_or(0),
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
fn around_deletions(graph: &mut Graph, hooks: &BTreeMap<Stage, Vec<&Resource>>, deleted: &[&Resource]) {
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
    graph.join(&before, deleted, "pre-delete-hooks", &need("a pre-delete hook runs first").phase(Phase::Handover));
    if after.is_empty() {
        return;
    }
    let reach = Reach::new(graph);
    let needed = reach.from(&after);
    let (outlasting, gone): (Vec<_>, Vec<_>) = deleted.iter().partition(|resource| needed.contains(resource.id()));
    graph.join(&after, &gone, "deletions", &need("a post-delete hook runs last").gate(Gate::Gone));
    graph.join(&after, &outlasting, "post-delete-hooks", &need("a post-delete hook needs it").phase(Phase::Handover));
}

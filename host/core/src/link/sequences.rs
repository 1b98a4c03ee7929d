//! Waves and hook weights: stages that follow one another, bent where a dependency demands it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::graph::{Graph, Neighbours, Wait, readiness, start, step_of};
use super::layers::Layer;
use super::resolve::Stages;
use crate::rules::{Gate, Moment, Strength};
use crate::{Finding, Level, Why};

pub(super) fn add(
    graph: &mut Graph,
    sequence: &Stages,
    layer: Layer,
    waits: &mut Vec<Wait>,
    findings: &mut Vec<Finding>,
) {
    let mut stage_of = BTreeMap::new();
    for (stage, (_, members)) in sequence.stages.iter().enumerate() {
        for &member in members.iter().filter(|&&member| layer.holds(graph.steps[member].action)) {
            stage_of.entry(member).or_insert(stage);
        }
    }
    if by_stage(&stage_of).len() < 2 {
        return;
    }
    let binding = || waits.iter().filter(|wait| wait.strength == Strength::Required || wait.holds == Moment::Readiness);
    let name = |stage: usize| &sequence.stages[stage].0;
    let why = |reason: String, step: &crate::Step| {
        let origin = step.resource.as_ref().and_then(|resource| resource.origin.clone());
        Why { rule: sequence.rule.clone(), reason, origin, field: None }
    };

    for Hoist { step, from, by } in hoist(&mut stage_of, &Neighbours::earlier(graph.steps.len(), binding())) {
        if layer == Layer::Apply {
            let (to, by, step) = (name(stage_of[&by]), &graph.steps[by].id, &graph.steps[step]);
            let reason = format!("moved from {} up to {to}, since {by} cannot start without it", name(from));
            findings.push(Finding { id: step.id.clone(), level: Level::Warning, why: why(reason, step) });
        }
    }
    let stages = by_stage(&stage_of);
    let latest_needed = latest_needed(&stages, graph.steps.len(), &Neighbours::later(graph.steps.len(), binding()));

    let wait = |graph: &Graph, waiting: usize, awaited: usize, gate: Gate, reason: String| {
        let membership = graph.is_group(waiting);
        let why = Arc::new(why(reason, &graph.steps[if membership { awaited } else { waiting }]));
        Wait {
            waiting,
            holds: Moment::Start,
            awaited,
            gate,
            strength: Strength::Declared,
            membership,
            uses: false,
            cascades: false,
            why,
        }
    };
    let mut previous_group = None;
    for ((&stage, members), (&next, followers)) in stages.iter().zip(stages.iter().skip(1)) {
        let group = graph.add_group(&sequence.plugin, name(stage));
        let follows = format!("{} follows {}", name(next), name(stage));
        waits.extend(
            previous_group.replace(group).map(|earlier| wait(graph, group, earlier, Gate::Ready, follows.clone())),
        );
        for &member in members {
            let (gate, reason) = match latest_needed[readiness(member)].filter(|&latest| latest > stage) {
                Some(latest) => {
                    (Gate::Exists, format!("it is in {}, and ready only with {}", name(stage), name(latest)))
                }
                None => (Gate::Ready, format!("it is in {}", name(stage))),
            };
            waits.push(wait(graph, group, member, gate, reason));
        }
        waits.extend(followers.iter().map(|&follower| wait(graph, follower, group, Gate::Ready, follows.clone())));
    }
}

fn by_stage(stage_of: &BTreeMap<usize, usize>) -> BTreeMap<usize, Vec<usize>> {
    let mut stages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&member, &stage) in stage_of {
        stages.entry(stage).or_default().push(member);
    }
    stages
}

struct Hoist {
    step: usize,
    from: usize,
    by: usize,
}

/// Moves each member up to the earliest stage that cannot start without it. The early stages go first, so
/// each point is visited once.
fn hoist(stage_of: &mut BTreeMap<usize, usize>, earlier: &Neighbours) -> Vec<Hoist> {
    let mut seen = std::collections::HashSet::new();
    let mut hoists = Vec::new();
    for (stage, members) in by_stage(stage_of) {
        for by in members {
            earlier.walk(start(by), |point| {
                let step = step_of(point);
                if let Some(own) = stage_of.get_mut(&step).filter(|own| **own > stage) {
                    hoists.push(Hoist { step, from: std::mem::replace(own, stage), by });
                }
                seen.insert(point)
            });
        }
    }
    hoists
}

/// For each point, the latest stage that must have started before it can be reached.
fn latest_needed(stages: &BTreeMap<usize, Vec<usize>>, steps: usize, later: &Neighbours) -> Vec<Option<usize>> {
    let mut latest = vec![None; 2 * steps];
    for (&stage, members) in stages.iter().rev() {
        for &member in members {
            later.walk(start(member), |point| {
                let is_new = latest[point].is_none();
                latest[point].get_or_insert(stage);
                is_new
            });
        }
    }
    latest
}

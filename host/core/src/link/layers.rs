//! Sorts needs by what happens to their two ends, and turns each into a wait.
//!
//! What is applied and what is deleted are linked apart and by the same code, and the second is then turned
//! round. That is why deletion mirrors creation even where a cycle had to be broken.

use std::collections::HashMap;

use super::graph::{Graph, Wait};
use super::resolve::{Need, Resolved};
use super::{HOST, cycles, sequences};
use crate::rules::{Gate, Moment, Operation, Phase};
use crate::{Action, Finding, Problem};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Layer {
    Apply,
    Delete,
    /// A deletion waits for what is applied.
    Handover,
}

impl Layer {
    pub fn holds(self, action: Action) -> bool {
        match self {
            Self::Delete => action == Action::Delete,
            _ => matches!(action, Action::Apply | Action::Wait),
        }
    }

    pub fn has_phase(self, phase: Phase) -> bool {
        match phase {
            Phase::Apply => self == Self::Apply,
            Phase::Delete => self == Self::Delete,
            Phase::Both => self != Self::Handover,
            Phase::Handover => self == Self::Handover,
        }
    }
}

pub(super) fn build(
    graph: &mut Graph,
    resolved: &Resolved,
    operation: Operation,
    findings: &mut Vec<Finding>,
) -> Result<(), Vec<Problem>> {
    let has = |layer: Layer| graph.steps.iter().any(|step| layer.holds(step.action));
    let (applies, deletes) = (has(Layer::Apply), has(Layer::Delete));
    let mut layers = Layers { resources: graph.steps.len(), graph, resolved, groups: HashMap::new() };
    let mut waits = Vec::new();
    if applies {
        waits = layers.link(Layer::Apply, findings)?;
    }
    if deletes {
        let first_dropped = layers.graph.dropped.len();
        let needs = layers.link(Layer::Delete, findings)?;
        for dropped in &mut layers.graph.dropped[first_dropped..] {
            std::mem::swap(&mut dropped.waiting, &mut dropped.awaited);
            dropped.gate = Gate::Gone;
        }
        waits.extend(turn_round(layers.graph, needs));
        let between = layers.between(operation);
        if !between.is_empty() {
            waits.extend(between);
            waits.extend(inherited(&waits));
            waits = cycles::admit(layers.graph, waits)?;
        }
    }
    graph.waits = waits;
    Ok(())
}

struct Layers<'a> {
    graph: &'a mut Graph,
    resolved: &'a Resolved,
    resources: usize,
    /// A plugin's group is a different step in each layer.
    groups: HashMap<(usize, Layer), usize>,
}

impl Layers<'_> {
    fn link(&mut self, layer: Layer, findings: &mut Vec<Finding>) -> Result<Vec<Wait>, Vec<Problem>> {
        let needs = self.resolved.needs.iter().filter(|need| need.gate != Gate::Gone && layer.has_phase(need.phase));
        let mut waits: Vec<_> = needs.filter_map(|need| self.wait(need, layer, [&[layer], &[layer]])).collect();
        for sequence in self.resolved.sequences.iter().filter(|sequence| layer.has_phase(sequence.phase)) {
            sequences::add(self.graph, sequence, layer, &mut waits, findings);
        }
        cycles::admit(self.graph, waits)
    }

    /// The waits that join the two layers.
    fn between(&mut self, operation: Operation) -> Vec<Wait> {
        let (apply, delete) = (Layer::Apply, Layer::Delete);
        let mut waits = Vec::new();
        let has_hooks = operation == Operation::Delete || self.graph.steps.iter().any(|step| step.is_delete_hook);
        for need in &self.resolved.needs {
            // What a delete hook uses must outlast it. What anything else uses has been kept.
            let serves_hook = need.uses && has_hooks;
            if need.gate == Gate::Gone {
                waits.extend(self.wait(need, apply, [&[apply, delete], &[delete]]));
            } else if (need.phase == Phase::Handover || serves_hook)
                && let Some(wait) = self.wait(need, Layer::Handover, [&[apply], &[delete]])
            {
                let (waiting, awaited) = (wait.awaited, wait.waiting);
                waits.push(Wait { waiting, awaited, gate: Gate::Ready, holds: Moment::Start, uses: false, ..wait });
            }
        }
        waits
    }

    /// `need` as it stands, if its dependent and what it needs are groups or lie in the layers given for each.
    fn wait(&mut self, need: &Need, groups_in: Layer, ends_in: [&[Layer]; 2]) -> Option<Wait> {
        let ends = [need.dependent, need.needs];
        let fits = |(vertex, layers): (usize, &[Layer])| {
            vertex >= self.resources || layers.iter().any(|layer| layer.holds(self.graph.steps[vertex].action))
        };
        if !ends.into_iter().zip(ends_in).all(fits) {
            return None;
        }
        let [waiting, awaited] = ends.map(|vertex| self.step(vertex, groups_in));
        let membership = self.graph.is_group(waiting);
        // A deletion has no readiness. One that ends only with another is taken along by that.
        let cascades = need.gate == Gate::Gone
            && need.holds == Moment::Readiness
            && [waiting, awaited].iter().all(|&step| self.graph.steps[step].action == Action::Delete);
        let is_plain = membership || (need.gate == Gate::Gone && self.graph.steps[waiting].action == Action::Delete);
        Some(Wait {
            waiting,
            holds: if is_plain { Moment::Start } else { need.holds },
            awaited,
            gate: if self.graph.is_group(awaited) && need.gate != Gate::Gone { Gate::Ready } else { need.gate.clone() },
            strength: need.strength,
            membership,
            uses: cascades || (need.uses && need.gate != Gate::Gone),
            cascades,
            why: need.why.clone(),
        })
    }

    fn step(&mut self, vertex: usize, layer: Layer) -> usize {
        let Some(group) = vertex.checked_sub(self.resources) else { return vertex };
        let (plugin, name) = &self.resolved.groups[group];
        *self.groups.entry((group, layer)).or_insert_with(|| self.graph.add_group(plugin, name))
    }
}

/// A deletion that takes others along waits for all that those would have waited for.
fn inherited(waits: &[Wait]) -> Vec<Wait> {
    let mut owners = HashMap::<usize, Vec<usize>>::new();
    for wait in waits.iter().filter(|wait| wait.cascades) {
        owners.entry(wait.waiting).or_default().push(wait.awaited);
    }
    let mut inherited = Vec::new();
    for wait in waits.iter().filter(|wait| !wait.cascades) {
        let owners = owners.get(&wait.waiting).into_iter().flatten().filter(|&&owner| owner != wait.awaited);
        inherited.extend(owners.map(|&waiting| Wait { waiting, ..wait.clone() }));
    }
    inherited
}

/// Makes each deletion wait for the deletions of whatever needed it.
///
/// Where a resource's readiness needed others, whatever waited for that readiness also goes before those
/// others. A group stands for that moment, which keeps the edges linear.
fn turn_round(graph: &mut Graph, needs: Vec<Wait>) -> Vec<Wait> {
    let mut users_of = HashMap::new();
    for need in needs.iter().filter(|need| need.holds == Moment::Readiness) {
        users_of.entry(need.waiting).or_insert_with(|| {
            let name = format!("users-of/{}", graph.steps[need.waiting].id);
            graph.add_group(HOST, &name)
        });
    }
    let mut waits = Vec::with_capacity(needs.len());
    for need in needs {
        let awaited = if need.holds == Moment::Readiness { users_of[&need.waiting] } else { need.waiting };
        let through = users_of.get(&need.awaited).filter(|_| need.gate == Gate::Ready);
        let turned = Wait { waiting: need.awaited, awaited, gate: Gate::Gone, holds: Moment::Start, ..need };
        waits.extend(through.map(|&waiting| Wait { waiting, ..turned.clone() }));
        waits.push(turned);
    }
    waits
}

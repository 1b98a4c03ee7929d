//! Lists an acyclic graph as a plan.

use std::collections::HashMap;
use std::sync::Arc;

use super::HOST;
use super::graph::{Graph, Neighbours, Point, Wait, start, step_of};
use crate::rules::{Gate, Moment, Strength};
use crate::{Action, Link, Plan, Step, Why};

pub(super) fn emit(graph: Graph, keep_order: bool) -> Plan {
    let Graph { steps, mut waits, dropped } = graph;
    let is_useful = useful_steps(&steps, &waits);
    waits.retain(|wait| is_useful[wait.waiting] && is_useful[wait.awaited]);
    let mut order = listing(&steps, &waits);
    order.retain(|&step| is_useful[step]);

    let mut position = vec![0; steps.len()];
    let mut unlisted: Vec<_> = steps.into_iter().map(Some).collect();
    let mut steps = Vec::with_capacity(order.len());
    for step in order {
        position[step] = steps.len();
        steps.extend(unlisted[step].take());
    }
    for Wait { waiting, holds, awaited, gate, strength, uses, cascades, why, .. } in waits {
        let waiting = &mut steps[position[waiting]];
        let links = if holds == Moment::Start { &mut waiting.after } else { &mut waiting.ready_after };
        links.push(Link { step: position[awaited], gate, strength, uses, cascades, why });
    }
    if keep_order {
        chain(&mut steps);
    }
    for step in &mut steps {
        merge_repeats(&mut step.after);
        merge_repeats(&mut step.ready_after);
    }
    number_namesakes(&mut steps);
    Plan { steps, dropped, ..Plan::default() }
}

/// Every resource, and the groups that lie between two resources.
fn useful_steps(steps: &[Step], waits: &[Wait]) -> Vec<bool> {
    let is_resource = |step: usize| steps[step].action != Action::Group;
    let reaches_resource = |ends: fn(&Wait) -> (usize, usize)| {
        let mut neighbours = HashMap::<usize, Vec<usize>>::new();
        let mut stack = Vec::new();
        for (near, far) in waits.iter().map(ends).filter(|&(_, far)| !is_resource(far)) {
            if is_resource(near) { stack.push(far) } else { neighbours.entry(near).or_default().push(far) }
        }
        let mut reached = vec![false; steps.len()];
        while let Some(group) = stack.pop() {
            reached[group] = true;
            stack.extend(neighbours.remove(&group).unwrap_or_default());
        }
        reached
    };
    let follows = reaches_resource(|wait| (wait.awaited, wait.waiting));
    let precedes = reaches_resource(|wait| (wait.waiting, wait.awaited));
    (0..steps.len()).map(|step| is_resource(step) || (follows[step] && precedes[step])).collect()
}

/// Of the steps that could come next, always the one declared first; for deletions, the one declared last.
fn listing(steps: &[Step], waits: &[Wait]) -> Vec<usize> {
    let is_start = |point: Point| point == start(step_of(point));
    let order = Neighbours::later(steps.len(), waits).in_order(|point| {
        let step = step_of(point);
        match steps[step].action {
            _ if !is_start(point) => (0, 0),
            Action::Group => (0, step),
            Action::Apply | Action::Wait => (1, step),
            Action::Delete => (2, steps.len() - step),
            Action::Keep => (3, step),
        }
    });
    order.into_iter().filter(|&point| is_start(point)).map(step_of).collect()
}

fn chain(steps: &mut [Step]) {
    let reason = "--keep-order sends steps one by one".to_owned();
    let why = Arc::new(Why { rule: format!("{HOST}/keep-order").into(), reason, origin: None, field: None });
    let mut previous = None;
    // A named state may need steps that are listed later, so nothing is chained to what waits for one.
    let mut awaits_state = vec![false; steps.len()];
    for (position, step) in steps.iter_mut().enumerate() {
        awaits_state[position] =
            step.after.iter().any(|link| awaits_state[link.step] || matches!(link.gate, Gate::State(_)));
        let gate = match step.action {
            Action::Apply => Gate::Exists,
            Action::Delete => Gate::Gone,
            _ => continue,
        };
        step.after.extend(previous.clone());
        if !awaits_state[position] {
            let (strength, why) = (Strength::Declared, why.clone());
            previous = Some(Link { step: position, gate, strength, uses: false, cascades: false, why });
        }
    }
}

/// One link for each step, gate and rule, with the first reason given.
fn merge_repeats(links: &mut Vec<Link>) {
    links.sort_by(|a, b| (a.step, &b.gate, &a.why.rule).cmp(&(b.step, &a.gate, &b.why.rule)));
    links.dedup_by(|repeat, first| {
        let repeats = (repeat.step, &repeat.gate, &repeat.why.rule) == (first.step, &first.gate, &first.why.rule);
        if repeats {
            first.uses |= repeat.uses;
            first.cascades |= repeat.cascades;
            first.strength = first.strength.max(repeat.strength);
        }
        repeats
    });
}

/// One group can be a step several times: on each target, and for applying and for deleting.
fn number_namesakes(steps: &mut [Step]) {
    let mut counts = HashMap::<String, usize>::new();
    for step in steps.iter_mut().filter(|step| step.action == Action::Group) {
        let count = counts.entry(step.id.clone()).or_default();
        *count += 1;
        if *count > 1 {
            // No group's own name holds white space.
            step.id = format!("{} ({count})", step.id);
        }
    }
}

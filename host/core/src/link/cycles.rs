//! Makes a set of waits acyclic, at the least cost in order.
//!
//! Waits are admitted strongest first, then by id, and one that would close a cycle is dropped. Dropping the
//! weakest edge of each cycle instead would lose order that no conflict touches.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::dag::Dag;
use super::graph::{Graph, Point, Wait, readiness, start, step_of};
use crate::rules::{Gate, Moment, Strength};
use crate::{DroppedEdge, Problem};

/// How many waits may stand in for dropped waits on groups. That is quadratic at worst, so it needs an end.
const MOST_SUBSTITUTES: usize = 100_000;

/// The search for the shortest cycle starts from this many waits at most, which covers any cycle a person wrote.
const MOST_SEARCHES: usize = 200;

pub(super) fn admit(graph: &mut Graph, waits: Vec<Wait>) -> Result<Vec<Wait>, Vec<Problem>> {
    let (mut admitted, contested) = split_by_cycle(graph.steps.len(), &[], waits);
    let (required, mut contested): (Vec<_>, Vec<_>) =
        contested.into_iter().partition(|(_, wait)| wait.strength == Strength::Required);
    if required.is_empty() && contested.is_empty() {
        return Ok(admitted);
    }
    let (required, looped) = split_by_cycle(graph.steps.len(), &[], required.into_iter().map(|(_, w)| w).collect());
    if !looped.is_empty() {
        return Err(describe_cycles(graph, looped));
    }
    admitted.extend(required);

    let rank = |wait: &Wait| (wait.membership, wait.strength, wait.holds);
    let mut substitutes_left = MOST_SUBSTITUTES;
    while let Some(strongest) = contested.iter().map(|(_, wait)| rank(wait)).max() {
        let mut candidates: Vec<_> = contested.extract_if(.., |(_, w)| rank(w) == strongest).map(|(_, w)| w).collect();
        while !candidates.is_empty() {
            let refused = admit_one_by_one(graph, &mut admitted, candidates);
            candidates = substitute(graph, &admitted, refused, &mut substitutes_left);
        }
    }
    Ok(admitted)
}

/// The strongly connected component of each point.
fn components<'a>(steps: usize, waits: impl Iterator<Item = &'a Wait>) -> Vec<usize> {
    let own = (0..steps).map(|step| (start(step), readiness(step)));
    let graph = DiGraph::<(), (), usize>::from_edges(own.chain(waits.map(|wait| (wait.from(), wait.to()))));
    let mut component_of = vec![0; 2 * steps];
    for (component, points) in kosaraju_scc(&graph).into_iter().enumerate() {
        points.into_iter().for_each(|point| component_of[point.index()] = component);
    }
    component_of
}

/// The candidates that lie on no cycle, and the others with their components.
fn split_by_cycle(steps: usize, admitted: &[Wait], mut candidates: Vec<Wait>) -> (Vec<Wait>, Vec<(usize, Wait)>) {
    let component_of = components(steps, admitted.iter().chain(&candidates));
    let looped = candidates.extract_if(.., |wait| component_of[wait.from()] == component_of[wait.to()]);
    let looped = looped.map(|wait| (component_of[wait.from()], wait)).collect();
    (candidates, looped)
}

/// Returns the candidates that would have closed a cycle.
fn admit_one_by_one(graph: &Graph, admitted: &mut Vec<Wait>, mut candidates: Vec<Wait>) -> Vec<Wait> {
    let steps = graph.steps.len();
    let component_of = components(steps, admitted.iter().chain(&candidates));
    let is_inside = |wait: &Wait| component_of[wait.from()] == component_of[wait.to()];
    let mut dag = Dag::new(steps, admitted.iter().filter(|wait| is_inside(wait)));
    admitted.extend(candidates.extract_if(.., |wait| !is_inside(wait)));
    candidates.sort_by_key(|wait| (&graph.steps[wait.awaited].id, wait.from(), &graph.steps[wait.waiting].id));
    admitted.extend(candidates.extract_if(.., |wait| dag.add(wait.from(), wait.to())));
    candidates
}

/// What is worth trying in place of refused waits: each member of a group by itself, and existence where
/// readiness is too much. The rest is recorded as dropped.
fn substitute(graph: &mut Graph, admitted: &[Wait], refused: Vec<Wait>, left: &mut usize) -> Vec<Wait> {
    let (mut members, mut followers) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for wait in admitted {
        if graph.is_group(wait.waiting) {
            members.entry(wait.waiting).or_default().push(wait);
        }
        if graph.is_group(wait.awaited) {
            followers.entry(wait.awaited).or_default().push(wait);
        }
    }
    let mut substitutes = Vec::new();
    for wait in refused {
        let (members, followers) = (members.get(&wait.awaited), followers.get(&wait.waiting));
        let count = members.or(followers).map_or(0, Vec::len);
        if (1..=*left).contains(&count) {
            *left -= count;
            let joined = |first: &Wait, then: &Wait| Wait {
                awaited: first.awaited,
                gate: first.gate.clone(),
                waiting: then.waiting,
                holds: then.holds,
                uses: first.uses && then.uses,
                cascades: false,
                ..wait.clone()
            };
            match members {
                Some(members) => substitutes.extend(members.iter().map(|member| joined(member, &wait))),
                None => substitutes.extend(followers.into_iter().flatten().map(|follower| joined(&wait, follower))),
            }
            continue;
        }
        let weaker = Wait { gate: Gate::Exists, ..wait.clone() };
        if wait.gate == Gate::Ready && !graph.is_group(wait.awaited) {
            substitutes.push(weaker);
        }
        let (waiting, awaited) = (graph.steps[wait.waiting].id.clone(), graph.steps[wait.awaited].id.clone());
        graph.dropped.push(DroppedEdge { waiting, awaited, gate: wait.gate, strength: wait.strength, why: wait.why });
    }
    substitutes.retain(|wait| wait.awaited != wait.waiting);
    // A dropped wait for readiness says enough; its weaker form is not listed again.
    let mut listed = HashSet::new();
    graph.dropped.retain(|edge| listed.insert((edge.waiting.clone(), edge.awaited.clone(), edge.why.rule.clone())));
    substitutes
}

/// One error for each knot, with its shortest cycle.
fn describe_cycles(graph: &Graph, looped: Vec<(usize, Wait)>) -> Vec<Problem> {
    let mut knots = BTreeMap::<_, Vec<_>>::new();
    for (component, wait) in looped {
        knots.entry(component).or_default().push(wait);
    }
    let describe = |wait: &Wait| {
        let (waiting, awaited, why) = (&graph.steps[wait.waiting].id, &graph.steps[wait.awaited].id, &wait.why);
        let verb = if wait.holds == Moment::Readiness { "is ready only after" } else { "needs" };
        why.problem(format!("{waiting} {verb} {awaited} ({}): {} [{}]", wait.gate, why.reason, why.rule))
    };
    let problem = |knot: &Vec<Wait>| {
        let cycle = shortest_cycle(knot);
        let ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|wait| graph.steps[wait.waiting].id.as_str()).collect();
        let inferred = cycle.iter().map(|wait| &wait.why.rule).find(|rule| rule.split('/').next() != Some(super::HOST));
        let switch = inferred.map_or(String::new(), |rule| format!(", or pass --disable-rule {rule}"));
        Problem::error(format!("a cycle of required edges: {}", ids.join(" -> ")))
            .with_details(cycle.into_iter().map(describe).collect())
            .hint(format!("take one of these references out{switch}"))
    };
    knots.values().map(problem).collect()
}

/// Each wait in the result is for the step that holds the next one.
fn shortest_cycle(knot: &[Wait]) -> Vec<&Wait> {
    let mut held_at = HashMap::<Point, Vec<&Wait>>::new();
    for wait in knot {
        held_at.entry(wait.to()).or_default().push(wait);
    }
    let cycles = knot.iter().take(MOST_SEARCHES).filter_map(|first| cycle_through(first, &held_at));
    cycles.min_by_key(Vec::len).expect("every wait of a knot lies on a cycle")
}

fn cycle_through<'a>(first: &'a Wait, held_at: &HashMap<Point, Vec<&'a Wait>>) -> Option<Vec<&'a Wait>> {
    // Each wait that was reached, with the position of the one that led to it.
    let mut reached: Vec<(&Wait, Option<usize>)> = vec![(first, None)];
    let mut queue = VecDeque::from([0]);
    let mut seen = HashSet::new();
    while let Some(position) = queue.pop_front() {
        let from = reached[position].0.from();
        for point in [from, start(step_of(from))].into_iter().filter(|&point| seen.insert(point)) {
            if point == first.to() {
                let path = std::iter::successors(Some(position), |&position| reached[position].1);
                let mut cycle: Vec<_> = path.map(|position| reached[position].0).collect();
                cycle.reverse();
                return Some(cycle);
            }
            for &wait in held_at.get(&point).into_iter().flatten() {
                queue.push_back(reached.len());
                reached.push((wait, Some(position)));
            }
        }
    }
    None
}

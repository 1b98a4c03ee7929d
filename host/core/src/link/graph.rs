//! The graph being linked. Each step is two points in time, its start and its readiness.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::rules::{Gate, Moment, Strength};
use crate::{Action, DroppedEdge, Step, Why};

pub(super) type Point = usize;

pub(super) fn start(step: usize) -> Point {
    2 * step
}

pub(super) fn readiness(step: usize) -> Point {
    2 * step + 1
}

pub(super) fn step_of(point: Point) -> usize {
    point / 2
}

/// "`waiting` waits for `awaited`."
#[derive(Clone)]
pub(super) struct Wait {
    pub waiting: usize,
    pub holds: Moment,
    pub awaited: usize,
    pub gate: Gate,
    pub strength: Strength,
    /// It makes a step a member of a group, and gives way to required edges only.
    pub membership: bool,
    pub uses: bool,
    pub cascades: bool,
    pub why: Arc<Why>,
}

impl Wait {
    /// A named state comes at some time after the start, so only that much is known of it.
    pub fn from(&self) -> Point {
        if self.gate == Gate::Ready { readiness(self.awaited) } else { start(self.awaited) }
    }

    pub fn to(&self) -> Point {
        if self.holds == Moment::Readiness { readiness(self.waiting) } else { start(self.waiting) }
    }
}

pub(super) struct Graph {
    /// The resources in declared order, then the groups.
    pub steps: Vec<Step>,
    pub waits: Vec<Wait>,
    pub dropped: Vec<DroppedEdge>,
}

impl Graph {
    pub fn new(steps: Vec<Step>) -> Self {
        Self { steps, waits: Vec::new(), dropped: Vec::new() }
    }

    pub fn add_group(&mut self, plugin: &str, name: &str) -> usize {
        self.steps.push(Step::group(format!("group/{plugin}/{}", name.replace(char::is_whitespace, "_"))));
        self.steps.len() - 1
    }

    pub fn is_group(&self, step: usize) -> bool {
        self.steps[step].action == Action::Group
    }
}

/// The neighbours of each point in one direction. A step's own start always precedes its readiness.
pub(super) struct Neighbours(Vec<Vec<Point>>);

impl Neighbours {
    pub fn earlier<'a>(steps: usize, waits: impl IntoIterator<Item = &'a Wait>) -> Self {
        let own = (0..steps).map(|step| (readiness(step), start(step)));
        Self::of(steps, own.chain(waits.into_iter().map(|wait| (wait.to(), wait.from()))))
    }

    pub fn later<'a>(steps: usize, waits: impl IntoIterator<Item = &'a Wait>) -> Self {
        let own = (0..steps).map(|step| (start(step), readiness(step)));
        Self::of(steps, own.chain(waits.into_iter().map(|wait| (wait.from(), wait.to()))))
    }

    fn of(steps: usize, pairs: impl Iterator<Item = (Point, Point)>) -> Self {
        let mut neighbours = Self(vec![Vec::new(); 2 * steps]);
        pairs.for_each(|(point, neighbour)| neighbours.add(point, neighbour));
        neighbours
    }

    pub fn add(&mut self, point: Point, neighbour: Point) {
        self.0[point].push(neighbour);
    }

    pub fn of_point(&self, point: Point) -> &[Point] {
        &self.0[point]
    }

    /// Every point of an acyclic graph before its neighbours. Of those that could come next, the least by `rank`.
    pub fn in_order<R: Ord>(&self, rank: impl Fn(Point) -> R) -> Vec<Point> {
        let mut unmet = vec![0_usize; self.0.len()];
        self.0.iter().flatten().for_each(|&point| unmet[point] += 1);
        let entry = |point| Reverse((rank(point), point));
        let mut open: BinaryHeap<_> = (0..unmet.len()).filter(|&point| unmet[point] == 0).map(entry).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some(Reverse((_, point))) = open.pop() {
            order.push(point);
            for &next in &self.0[point] {
                unmet[next] -= 1;
                open.extend((unmet[next] == 0).then(|| entry(next)));
            }
        }
        order
    }

    /// Walks from `origin`, going on from each point for which `enter` says so. `enter` must refuse a point
    /// the second time.
    pub fn walk(&self, origin: Point, mut enter: impl FnMut(Point) -> bool) {
        let mut stack = vec![origin];
        while let Some(point) = stack.pop() {
            if enter(point) {
                stack.extend(&self.0[point]);
            }
        }
    }
}

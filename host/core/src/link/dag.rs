//! An acyclic graph that takes one edge at a time, and refuses one that would close a cycle.
//!
//! It keeps a topological order (Pearce and Kelly's method), so an edge that agrees with the order costs
//! nothing, and any other a search between its two ends. Waves put most of the graph between the ends, but the
//! path then leads through one of a few points with very many edges. Knowing who precedes and who follows
//! those hubs refuses such an edge with no search.

use std::collections::HashSet;

use super::graph::{Neighbours, Point, Wait};

/// One bit for each hub.
type Hubs = u128;

pub(super) struct Dag {
    earlier: Neighbours,
    later: Neighbours,
    rank: Vec<usize>,
    /// As they were at the start. Edges are only added, so what they say stays true.
    hubs_before: Vec<Hubs>,
    hubs_after: Vec<Hubs>,
}

impl Dag {
    /// `waits` must have no cycle.
    pub fn new<'a>(steps: usize, waits: impl Iterator<Item = &'a Wait> + Clone) -> Self {
        let (earlier, later) = (Neighbours::earlier(steps, waits.clone()), Neighbours::later(steps, waits));
        let order = later.in_order(|point| point);
        let mut rank = vec![0; order.len()];
        order.iter().enumerate().for_each(|(position, &point)| rank[point] = position);

        let mut busiest = order.clone();
        busiest.sort_by_key(|&point| std::cmp::Reverse(earlier.of_point(point).len() + later.of_point(point).len()));
        let mut own = vec![0; order.len()];
        (0..Hubs::BITS).zip(busiest).for_each(|(bit, point)| own[point] = 1 << bit);
        let hubs_before = spread(own.clone(), order.iter(), &earlier);
        let hubs_after = spread(own, order.iter().rev(), &later);
        Self { earlier, later, rank, hubs_before, hubs_after }
    }

    /// Whether the edge was added.
    pub fn add(&mut self, from: Point, to: Point) -> bool {
        if self.hubs_after[to] & self.hubs_before[from] != 0 {
            return false;
        }
        if self.rank[from] >= self.rank[to] {
            let followers = self.between(&self.later, to, [to, from]);
            if followers.contains(&from) {
                return false;
            }
            let moved = [self.between(&self.earlier, from, [to, from]), followers].concat();
            let mut ranks: Vec<_> = moved.iter().map(|&point| self.rank[point]).collect();
            ranks.sort_unstable();
            moved.into_iter().zip(ranks).for_each(|(point, rank)| self.rank[point] = rank);
        }
        self.earlier.add(to, from);
        self.later.add(from, to);
        true
    }

    /// What `origin` reaches without leaving the ranks of `bounds`, in order of rank.
    fn between(&self, neighbours: &Neighbours, origin: Point, bounds: [Point; 2]) -> Vec<Point> {
        let ranks = self.rank[bounds[0]]..=self.rank[bounds[1]];
        let mut seen = HashSet::new();
        neighbours.walk(origin, |point| ranks.contains(&self.rank[point]) && seen.insert(point));
        let mut points = Vec::from_iter(seen);
        points.sort_unstable_by_key(|&point| self.rank[point]);
        points
    }
}

/// Gives each point the hubs of its neighbours, which come before it in `order`.
fn spread<'a>(mut hubs: Vec<Hubs>, order: impl Iterator<Item = &'a Point>, neighbours: &Neighbours) -> Vec<Hubs> {
    for &point in order {
        hubs[point] = neighbours.of_point(point).iter().fold(hubs[point], |all, &neighbour| all | hubs[neighbour]);
    }
    hubs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::link::tests::seeded())]

        /// More points than hubs, so that both ways of deciding are used.
        #[test]
        fn it_refuses_exactly_the_edges_that_close_a_cycle(edges in prop::collection::vec((100..160_usize, 100..160_usize), 0..150)) {
            let mut dag = Dag::new(80, std::iter::empty());
            let mut plain = Neighbours::later(80, []);
            for (from, to) in edges {
                let mut reached = HashSet::new();
                plain.walk(to, |point| reached.insert(point));
                prop_assert_eq!(dag.add(from, to), !reached.contains(&from));
                if !reached.contains(&from) {
                    plain.add(from, to);
                }
            }
        }
    }
}

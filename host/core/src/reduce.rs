//! Smaller views of a plan: without its implied edges, or with some of its steps only.

use std::mem::replace;

use crate::rules::{Gate, Strength};
use crate::{Action, Link, Plan, StepIndex};

/// The reduction keeps two bits for each pair of steps. Beyond this, nobody reads the result anyway.
const MOST_REDUCED: usize = 20_000;

impl Plan {
    /// For each step, the links of its `after` that its other links do not imply.
    pub fn essential_links(&self) -> Vec<Vec<&Link>> {
        if self.steps.len() > MOST_REDUCED {
            return self.steps.iter().map(|step| step.after.iter().collect()).collect();
        }
        // Bit 2n says that step n exists, and the next one that it has finished.
        let bit = |link: &Link| 2 * link.step + usize::from(link.gate != Gate::Exists);
        let mut passed_before: Vec<Vec<u64>> = Vec::with_capacity(self.steps.len());
        let mut essential = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            let mut passed = vec![0_u64; index / 32 + 1];
            // Only a later step, or a later gate, can imply a link.
            let mut links: Vec<_> = step.after.iter().collect();
            links.sort_by(|a, b| (b.step, &b.gate).cmp(&(a.step, &a.gate)));
            links.retain(|link| {
                let is_implied = passed[bit(link) / 64] >> (bit(link) % 64) & 1 == 1;
                if !is_implied {
                    passed.iter_mut().zip(&passed_before[link.step]).for_each(|(own, earlier)| *own |= earlier);
                    let has_finished = matches!(link.gate, Gate::Ready | Gate::Gone);
                    passed[link.step / 32] |= if has_finished { 0b11 } else { 0b01 } << (2 * link.step % 64);
                }
                !is_implied
            });
            links.reverse();
            essential.push(links);
            passed_before.push(passed);
        }
        essential
    }

    /// The plan for `wanted` and what they need.
    pub fn only(mut self, wanted: &[StepIndex]) -> Self {
        let (mut is_needed, mut must_finish) = (vec![false; self.steps.len()], vec![false; self.steps.len()]);
        let mut stack: Vec<_> = wanted.iter().map(|&index| (index, true)).collect();
        while let Some((index, finish)) = stack.pop() {
            let step = &self.steps[index];
            let for_start = (!replace(&mut is_needed[index], true)).then_some(&step.after);
            let for_finish = (finish && !replace(&mut must_finish[index], true)).then_some(&step.ready_after);
            // Mere order is no reason to delete something that the user did not name.
            let binds = |link: &&Link| {
                !link.cascades && (link.gate != Gate::Gone || link.uses || link.strength == Strength::Required)
            };
            let links = for_start.into_iter().chain(for_finish).flatten().filter(binds);
            stack.extend(links.map(|link| (link.step, link.gate != Gate::Exists)));
        }
        // What only has to exist is not awaited where its readiness would need further steps.
        for (step, _) in self.steps.iter_mut().zip(must_finish).filter(|(_, must_finish)| !must_finish) {
            step.handling.no_wait |= !std::mem::take(&mut step.ready_after).is_empty();
        }
        // What goes anyway stays in the plan, so that its losses and refusals count.
        for (index, step) in self.steps.iter().enumerate() {
            is_needed[index] |= step.after.iter().any(|link| link.cascades && is_needed[link.step]);
        }
        // Groups carry the order among the steps that remain.
        let mut follows_needed = is_needed.clone();
        for (index, step) in self.steps.iter().enumerate().filter(|(_, step)| step.action == Action::Group) {
            follows_needed[index] = step.after.iter().any(|link| follows_needed[link.step]);
        }
        for (index, step) in self.steps.iter().enumerate().rev() {
            for link in step.after.iter().filter(|link| follows_needed[link.step]) {
                is_needed[link.step] |= is_needed[index];
            }
        }
        self.retain(&is_needed)
    }

    fn retain(mut self, is_needed: &[bool]) -> Self {
        let mut remaining = 0..;
        let position: Vec<_> = is_needed.iter().map(|&needed| needed.then(|| remaining.next()).flatten()).collect();
        let mut positions = position.iter();
        self.steps.retain(|_| positions.next().is_some_and(Option::is_some));
        for step in &mut self.steps {
            for links in [&mut step.after, &mut step.ready_after] {
                links.retain_mut(|link| position[link.step].map(|moved| link.step = moved).is_some());
            }
        }
        let ids: std::collections::HashSet<_> = self.steps.iter().map(|step| &step.id).collect();
        self.findings.retain(|finding| ids.contains(&finding.id));
        self.dropped.retain(|edge| ids.contains(&edge.waiting));
        self
    }
}

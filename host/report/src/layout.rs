//! Places the steps of a plan in columns, left to right.
//!
//! Steps with the same edges share a card, which spares most lines. A column that is full spills into the next, since
//! a plan is often three steps deep and hundreds wide. Lines that cross a column do so in a lane of their own.

use std::collections::HashMap;

use orchestrate_core::{Plan, StepIndex};

use super::Arrow;

pub(super) const ROW: f64 = 22.0;
const ROWS_PER_CARD: usize = 40;
const CARD_GAP: f64 = 18.0;
const LANE_GAP: f64 = 7.0;
const COLUMN_GAP: f64 = 80.0;
/// The width over the height of a typical window.
const ASPECT: f64 = 1.3;
const LEAST_HEIGHT: f64 = 1200.0;
/// Beyond this, lines pass behind the cards.
const MOST_LANES: usize = 10_000;
const SWEEPS: usize = 12;

/// With no steps, it is a lane: where the lines to one card cross one column.
#[derive(Default)]
pub(super) struct Card {
    pub steps: Vec<StepIndex>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    awaited: Vec<usize>,
    followers: Vec<usize>,
    /// Those of its incoming lines, from left to right.
    lanes: Vec<usize>,
    column: usize,
}

impl Card {
    pub fn height(&self) -> f64 {
        self.steps.len() as f64 * ROW
    }

    pub fn middle(&self) -> f64 {
        self.y + self.height() / 2.0
    }

    fn gap(&self) -> f64 {
        if self.steps.is_empty() { LANE_GAP } else { CARD_GAP }
    }

    fn room(&self) -> f64 {
        self.height() + self.gap()
    }
}

pub(super) struct Layout {
    pub cards: Vec<Card>,
    card_of: Vec<usize>,
}

impl Layout {
    /// `widths` has the room that each step's label needs.
    pub fn new(plan: &Plan, arrows: &[Arrow], widths: &[f64]) -> Self {
        let mut layout = Self::deal(plan, arrows, widths);
        let mut columns = vec![Vec::new(); layout.assign_columns()];
        (0..layout.cards.len()).for_each(|card| layout.add_lanes(card));
        layout.cards.iter().enumerate().for_each(|(index, card)| columns[card.column].push(index));
        let mut x = 0.0;
        for column in &columns {
            let width = column.iter().map(|&card| layout.cards[card].width).fold(0.0, f64::max);
            column.iter().for_each(|&card| (layout.cards[card].x, layout.cards[card].width) = (x, width));
            x += width + COLUMN_GAP;
        }
        columns.iter_mut().for_each(|column| layout.settle(column, false));
        for _ in 0..SWEEPS {
            columns.reverse();
            columns.iter_mut().for_each(|column| layout.settle(column, true));
        }
        layout
    }

    pub fn card_of(&self, step: StepIndex) -> &Card {
        &self.cards[self.card_of[step]]
    }

    /// The lanes between two cards.
    pub fn lanes<'a>(&'a self, from: &'a Card, to: &'a Card) -> impl Iterator<Item = &'a Card> {
        to.lanes.iter().map(|&lane| &self.cards[lane]).filter(|lane| lane.column > from.column)
    }

    /// A card comes after those that it waits for, as its steps do.
    fn deal(plan: &Plan, arrows: &[Arrow], widths: &[f64]) -> Self {
        let mut edges = vec![Vec::new(); plan.steps.len()];
        for Arrow { waiting, link, holds_readiness } in arrows {
            edges[*waiting].push((link.step, true, *holds_readiness, &link.gate));
            edges[link.step].push((*waiting, false, *holds_readiness, &link.gate));
        }
        let mut layout = Self { cards: Vec::new(), card_of: Vec::new() };
        let mut open = HashMap::new();
        for (step, mut edges) in edges.into_iter().enumerate() {
            edges.sort();
            let awaited = edges.iter().filter(|(_, is_awaited, holds_readiness, _)| *is_awaited && !holds_readiness);
            let awaited: Vec<_> = awaited.map(|(step, ..)| layout.card_of[*step]).collect();
            let next = layout.cards.len();
            let card = open.entry((plan.steps[step].action.name(), edges)).or_insert(next);
            if layout.cards.get(*card).is_none_or(|card| card.steps.len() == ROWS_PER_CARD) {
                *card = next;
                layout.cards.push(Card::default());
                awaited.into_iter().for_each(|earlier| layout.connect(earlier, next));
            }
            layout.card_of.push(*card);
            let card = &mut layout.cards[*card];
            card.steps.push(step);
            card.width = card.width.max(widths[step]);
        }
        layout
    }

    fn connect(&mut self, earlier: usize, later: usize) {
        if self.cards[earlier].followers.last() != Some(&later) {
            self.cards[earlier].followers.push(later);
            self.cards[later].awaited.push(earlier);
        }
    }

    /// Returns how many columns there are.
    fn assign_columns(&mut self) -> usize {
        let area: f64 = self.cards.iter().map(|card| (card.width + COLUMN_GAP) * card.room()).sum();
        let limit = (area / ASPECT).sqrt().max(LEAST_HEIGHT);
        let mut heights: Vec<f64> = Vec::new();
        // What nothing waits for takes the room that is left, and so pushes nothing to the right.
        let (inner, last): (Vec<_>, Vec<_>) =
            (0..self.cards.len()).partition(|&card| !self.cards[card].followers.is_empty());
        for &card in inner.iter().chain(&last) {
            let earliest = self.cards[card].awaited.iter().map(|&it| self.cards[it].column + 1).max().unwrap_or(0);
            let column = (earliest..heights.len()).find(|&column| heights[column] < limit).unwrap_or(heights.len());
            heights.resize(heights.len().max(column + 1), 0.0);
            heights[column] += self.cards[card].room();
            self.cards[card].column = column;
        }
        // Where it shortens more lines than it lengthens, a card moves up to its followers.
        for &index in inner.iter().rev() {
            let card = &self.cards[index];
            let latest = card.followers.iter().map(|&it| self.cards[it].column).min().unwrap_or(0);
            let column = (card.column + 1..latest).rev().find(|&column| heights[column] + card.room() < limit);
            if let Some(column) = column.filter(|_| card.awaited.len() <= card.followers.len()) {
                heights[card.column] -= card.room();
                heights[column] += card.room();
                self.cards[index].column = column;
            }
        }
        heights.len()
    }

    /// Lines to one card may merge on their way, since that leaves no doubt of where each starts and ends.
    fn add_lanes(&mut self, card: usize) {
        let first = self.cards[card].awaited.iter().map(|&it| self.cards[it].column + 1).min();
        let Some(first) = first.filter(|_| self.cards.len() < self.card_of.len() + MOST_LANES) else { return };
        let mut stops = Vec::new();
        for column in first..self.cards[card].column {
            stops.push(self.cards.len());
            self.cards.push(Card { column, ..Card::default() });
        }
        self.cards[card].lanes.clone_from(&stops);
        stops.push(card);
        for earlier in std::mem::take(&mut self.cards[card].awaited) {
            self.cards[earlier].followers.retain(|&follower| follower != card);
            self.connect(earlier, stops[self.cards[earlier].column + 1 - first]);
        }
        stops.windows(2).for_each(|pair| self.connect(pair[0], pair[1]));
    }

    /// Moves each card of a column as near to its neighbours as the others allow.
    fn settle(&mut self, column: &mut [usize], followers_are_placed: bool) {
        let wanted = |card: &Card| {
            let neighbours = card.awaited.iter().chain(card.followers.iter().filter(|_| followers_are_placed));
            let levels: Vec<_> = neighbours.map(|&it| self.cards[it].middle()).collect();
            if levels.is_empty() { card.middle() } else { levels.iter().sum::<f64>() / levels.len() as f64 }
        };
        let wanted: HashMap<_, _> = column.iter().map(|&card| (card, wanted(&self.cards[card]))).collect();
        column.sort_by(|a, b| wanted[a].total_cmp(&wanted[b]));

        // Cards that would overlap form a stack, which sits where its members want it on average.
        let mut stacks: Vec<Stack> = Vec::new();
        for &card in column.iter() {
            let height = self.cards[card].room();
            let mut stack = Stack { cards: 1, height, top: wanted[&card] - height / 2.0 };
            while let Some(above) = stacks.pop_if(|above| above.top + above.height > stack.top) {
                let cards = above.cards + stack.cards;
                let tops = above.top * above.cards as f64 + (stack.top - above.height) * stack.cards as f64;
                stack = Stack { cards, height: above.height + stack.height, top: tops / cards as f64 };
            }
            stacks.push(stack);
        }
        let mut cards = column.iter();
        for stack in stacks {
            let mut y = stack.top;
            for &card in cards.by_ref().take(stack.cards) {
                let card = &mut self.cards[card];
                card.y = (y + card.gap() / 2.0).round();
                y += card.room();
            }
        }
    }
}

struct Stack {
    cards: usize,
    height: f64,
    top: f64,
}

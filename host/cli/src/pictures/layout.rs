//! Places the steps of a plan in columns, left to right.
//!
//! Steps that wait for the same things share a card, which spares most edges. A column that is full spills into the
//! next, since a plan is often three steps deep and hundreds wide.

use std::collections::HashMap;

use orchestrate_core::rules::Gate;
use orchestrate_core::{Plan, StepIndex};

use super::Arrow;

pub(super) const ROW: f64 = 22.0;
const ROWS_PER_CARD: usize = 24;
const CARD_GAP: f64 = 14.0;
const COLUMN_GAP: f64 = 72.0;
/// The width over the height of a typical window.
const ASPECT: f64 = 1.5;
const LEAST_HEIGHT: f64 = 900.0;
const SWEEPS: usize = 4;

#[derive(Default)]
pub(super) struct Card {
    pub steps: Vec<StepIndex>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    awaited: Vec<StepIndex>,
    /// Each card that waits for one of its steps.
    followers: Vec<usize>,
    column: usize,
}

impl Card {
    pub fn height(&self) -> f64 {
        self.steps.len() as f64 * ROW
    }

    pub fn middle(&self) -> f64 {
        self.y + self.height() / 2.0
    }
}

pub(super) struct Layout {
    pub cards: Vec<Card>,
    /// Each step's card, and its row there.
    places: Vec<(usize, usize)>,
}

impl Layout {
    /// `widths` has the room that each step's label needs.
    pub fn new(plan: &Plan, arrows: &[Arrow], widths: &[f64]) -> Self {
        let mut layout = Self::deal(plan, arrows, widths);
        let mut columns = layout.columns();
        let mut x = 0.0;
        for column in &columns {
            let width = column.iter().map(|&card| layout.cards[card].width).fold(0.0, f64::max);
            column.iter().for_each(|&card| (layout.cards[card].x, layout.cards[card].width) = (x, width));
            x += width + COLUMN_GAP;
        }
        for sweep in 0..SWEEPS {
            columns.iter_mut().for_each(|column| layout.settle(column, sweep > 0));
        }
        layout
    }

    pub fn card_of(&self, step: StepIndex) -> &Card {
        &self.cards[self.places[step].0]
    }

    /// The height of the middle of a step's row.
    pub fn level_of(&self, step: StepIndex) -> f64 {
        self.card_of(step).y + (self.places[step].1 as f64 + 0.5) * ROW
    }

    /// A card comes after those that it waits for, as its first step does.
    fn deal(plan: &Plan, arrows: &[Arrow], widths: &[f64]) -> Self {
        let mut waits: Vec<Vec<(StepIndex, &Gate)>> = vec![Vec::new(); plan.steps.len()];
        for arrow in arrows.iter().filter(|arrow| !arrow.holds_readiness) {
            waits[arrow.waiting].push((arrow.link.step, &arrow.link.gate));
        }
        let mut layout = Self { cards: Vec::new(), places: Vec::new() };
        let mut open = HashMap::new();
        for (step, waits) in waits.into_iter().enumerate() {
            let awaited: Vec<_> = waits.iter().map(|(step, _)| *step).collect();
            // Steps that wait for nothing have nothing in common, and each belongs beside its followers.
            let alone = awaited.is_empty().then_some(step);
            let next = layout.cards.len();
            let card = open.entry((plan.steps[step].action.name(), waits, alone)).or_insert(next);
            if layout.cards.get(*card).is_none_or(|card| card.steps.len() == ROWS_PER_CARD) {
                *card = next;
                awaited.iter().for_each(|&earlier| layout.cards[layout.places[earlier].0].followers.push(next));
                layout.cards.push(Card { awaited, ..Card::default() });
            }
            layout.places.push((*card, layout.cards[*card].steps.len()));
            let card = &mut layout.cards[*card];
            card.steps.push(step);
            card.width = card.width.max(widths[step]);
        }
        layout
    }

    fn columns(&mut self) -> Vec<Vec<usize>> {
        let area: f64 = self.cards.iter().map(|card| (card.width + COLUMN_GAP) * (card.height() + CARD_GAP)).sum();
        let limit = (area / ASPECT).sqrt().max(LEAST_HEIGHT);
        let mut columns: Vec<(Vec<usize>, f64)> = Vec::new();
        // What nothing waits for takes the room that is left, and so pushes nothing to the right.
        let (inner, last): (Vec<_>, Vec<_>) =
            (0..self.cards.len()).partition(|&card| !self.cards[card].followers.is_empty());
        for card in inner.into_iter().chain(last) {
            let earliest =
                self.cards[card].awaited.iter().map(|&step| self.card_of(step).column + 1).max().unwrap_or(0);
            let column = (earliest..columns.len()).find(|&column| columns[column].1 < limit).unwrap_or(columns.len());
            columns.resize_with(columns.len().max(column + 1), Default::default);
            columns[column].0.push(card);
            columns[column].1 += self.cards[card].height() + CARD_GAP;
            self.cards[card].column = column;
        }
        columns.into_iter().map(|(cards, _)| cards).collect()
    }

    /// Moves each card of a column as near to its neighbours as the others allow.
    fn settle(&mut self, column: &mut [usize], followers_are_placed: bool) {
        let wanted = |card: &Card| {
            let followers = card.followers.iter().filter(|_| followers_are_placed).map(|&it| self.cards[it].middle());
            let levels: Vec<_> = card.awaited.iter().map(|&step| self.level_of(step)).chain(followers).collect();
            if levels.is_empty() { card.middle() } else { levels.iter().sum::<f64>() / levels.len() as f64 }
        };
        let wanted: HashMap<_, _> = column.iter().map(|&card| (card, wanted(&self.cards[card]))).collect();
        column.sort_by(|a, b| wanted[a].total_cmp(&wanted[b]));

        // Cards that would overlap are stacked into a run, which sits where its members want it on average.
        let mut runs: Vec<Stack> = Vec::new();
        for &card in column.iter() {
            let height = self.cards[card].height();
            let mut run = Stack { cards: 1, height: height + CARD_GAP, top: wanted[&card] - height / 2.0 };
            while let Some(above) = runs.pop_if(|above| above.top + above.height > run.top) {
                let cards = above.cards + run.cards;
                let top = (above.top * above.cards as f64 + (run.top - above.height) * run.cards as f64) / cards as f64;
                run = Stack { cards, height: above.height + run.height, top };
            }
            runs.push(run);
        }
        let mut cards = column.iter();
        for run in runs {
            let mut y = run.top.round();
            for &card in cards.by_ref().take(run.cards) {
                self.cards[card].y = y;
                y += self.cards[card].height() + CARD_GAP;
            }
        }
    }
}

struct Stack {
    cards: usize,
    height: f64,
    top: f64,
}

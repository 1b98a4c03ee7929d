//! A plan on one screen. Its steps are numbered by stage, and folded as far as it takes: those of one kind into a
//! line, and then a stage into counts. Whatever deletes, replaces or keeps something is always named.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use orchestrate_core::{Action, Plan, Step, StepIndex, count};

use super::names::{self, width};
use super::{PlanText, Verb};
use crate::output::style;

/// With the closing lines, that is a terminal of 24. Neither is measured, so a plan reads the same wherever it goes.
const ROWS: usize = 20;
const COLUMNS: usize = 100;

/// The steps whose longest chains of waits are equally long.
#[derive(Default)]
struct Stage {
    routine: Vec<Row>,
    /// These are never left out or merely counted.
    notable: Vec<Row>,
}

struct Row {
    verb: Verb,
    /// Clean, as is the remark.
    lines: Vec<String>,
    remark: String,
    /// The step, if the row has only one.
    step: Option<StepIndex>,
}

struct Overview<'a> {
    text: PlanText<'a>,
    number_width: usize,
    verb_width: usize,
}

pub(super) fn lines(text: PlanText<'_>) -> Vec<String> {
    let PlanText { console, plan, .. } = text;
    let mut shown: Vec<_> = (0..plan.steps.len()).filter(|&step| plan.steps[step].action != Action::Group).collect();
    let is_small = shown.len() <= ROWS;
    shown.retain(|&step| is_small || text.verb(&plan.steps[step]) != Verb::Unchanged || is_notable(text, step));

    let depths = depths(plan);
    shown.sort_by_key(|&step| depths[step]);
    let members: Vec<_> = shown.chunk_by(|&a, &b| depths[a] == depths[b]).collect();
    let verb_width = shown.iter().map(|&step| text.verb(&plan.steps[step]).word().len()).fold(6, usize::max);
    let overview = Overview { text, number_width: members.len().to_string().len(), verb_width };
    let mut lines = overview.print(&overview.fold(&members), is_small);

    lines.extend((!lines.is_empty()).then(String::new));
    if !plan.dropped.is_empty() {
        let line = format!("To break a cycle, the plan drops {}.", count(plan.dropped.len(), "edge"));
        lines.push(console.paint(style::FAINT, &line));
    }
    lines.push(text.totals());
    if members.len() > 1 || !is_small {
        let hint = "Each step starts as soon as those that it needs allow. -v lists every step, with its reasons.";
        lines.push(console.paint(style::FAINT, hint));
    }
    lines
}

fn is_notable(text: PlanText<'_>, step: StepIndex) -> bool {
    let step = &text.plan.steps[step];
    matches!(text.verb(step), Verb::Delete | Verb::Replace | Verb::Keep)
        || !step.losses.is_empty()
        || !text.remark(step).is_empty()
}

/// By step: how many others lie on the longest chain before it. What is kept comes last.
fn depths(plan: &Plan) -> Vec<usize> {
    let mut depths = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let past = |awaited: StepIndex| depths[awaited] + usize::from(plan.steps[awaited].action != Action::Group);
        depths.push(step.after.iter().map(|link| past(link.step)).max().unwrap_or(0));
    }
    let place = |(step, depth): (&Step, usize)| if step.action == Action::Keep { usize::MAX } else { depth };
    plan.steps.iter().zip(depths).map(place).collect()
}

/// The steps with equal keys, in the order of the first of each.
fn alike<K: Eq + Hash>(steps: &[StepIndex], key: impl Fn(StepIndex) -> K) -> Vec<Vec<StepIndex>> {
    let (mut sets, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for &step in steps {
        let position = *positions.entry(key(step)).or_insert(sets.len());
        sets.resize_with(sets.len().max(position + 1), Vec::new);
        sets[position].push(step);
    }
    sets
}

fn height(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.lines.len()).sum()
}

impl Overview<'_> {
    fn indent(&self) -> usize {
        self.number_width + 2 + self.verb_width + 1
    }

    fn room(&self) -> usize {
        COLUMNS - self.indent()
    }

    fn step(&self, index: StepIndex) -> &Step {
        &self.text.plan.steps[index]
    }

    fn kind(&self, index: StepIndex) -> &str {
        self.step(index).resource.as_ref().map_or("", |resource| &resource.name.kind)
    }

    fn fold(&self, members: &[&[StepIndex]]) -> Vec<Stage> {
        let split = |steps: &&[StepIndex]| steps.iter().partition(|&&step| is_notable(self.text, step));
        let (notable, routine): (Vec<Vec<_>>, Vec<Vec<_>>) = members.iter().map(split).unzip();
        let total = |stages: &[Vec<StepIndex>]| stages.iter().map(Vec::len).sum::<usize>();
        let (many_notable, many) = (total(&notable) > ROWS, total(&notable) + total(&routine) > ROWS);
        let stage = |(notable, routine): (&Vec<_>, &Vec<_>)| Stage {
            routine: self.rows(routine, many, |ids| vec![names::some(ids, self.room())]),
            notable: self.rows(notable, many_notable, |ids| names::all(ids, self.room())),
        };
        let mut stages: Vec<_> = notable.iter().zip(&routine).map(stage).collect();

        // The stages of the most kinds go first. They hold what supports the workloads.
        let mut excess =
            stages.iter().map(|it| height(&it.routine) + height(&it.notable)).sum::<usize>().saturating_sub(ROWS);
        let mut tallest: Vec<_> = (0..stages.len()).collect();
        tallest.sort_by_key(|&stage| std::cmp::Reverse(stages[stage].routine.len()));
        for stage in tallest {
            let counts = self.counts(&routine[stage]);
            let saved = stages[stage].routine.len().saturating_sub(height(&counts));
            if excess > 0 && saved > 0 {
                (stages[stage].routine, excess) = (counts, excess.saturating_sub(saved));
            }
        }
        stages
    }

    fn rows(&self, steps: &[StepIndex], by_kind: bool, list: impl Fn(&[String]) -> Vec<String>) -> Vec<Row> {
        let (text, console) = (self.text, self.text.console);
        let key = |index: StepIndex| {
            let step = self.step(index);
            let alone = (!by_kind || !step.losses.is_empty()).then_some(index);
            (alone, text.verb(step), step.resource.as_ref().map(|it| &it.target), self.kind(index), text.remark(step))
        };
        let row = |steps: Vec<StepIndex>| {
            // Masked while they are whole.
            let ids: Vec<_> = steps.iter().map(|&step| console.clean(&self.step(step).id)).collect();
            let (first, step) = (self.step(steps[0]), (steps.len() == 1).then_some(steps[0]));
            Row { verb: text.verb(first), lines: list(&ids), remark: console.clean(&text.remark(first)), step }
        };
        alike(steps, key).into_iter().map(row).collect()
    }

    /// `6 ConfigMap, 2 Secret`, for each verb.
    fn counts(&self, steps: &[StepIndex]) -> Vec<Row> {
        let row = |steps: Vec<StepIndex>| {
            let total =
                |same: Vec<StepIndex>| self.text.console.clean(&format!("{} {}", same.len(), self.kind(same[0])));
            let totals: Vec<_> = alike(&steps, |step| self.kind(step)).into_iter().map(total).collect();
            let verb = self.text.verb(self.step(steps[0]));
            Row { verb, lines: names::wrap(&totals, self.room()), remark: String::new(), step: None }
        };
        alike(steps, |step| self.text.verb(self.step(step))).into_iter().map(row).collect()
    }

    fn print(&self, stages: &[Stage], with_waits: bool) -> Vec<String> {
        let console = self.text.console;
        // Of a long chain, the two ends are shown.
        let middle = if stages.len() > ROWS { ROWS / 2..stages.len() - ROWS / 2 + 1 } else { 0..0 };
        let is_left_out = |stage: usize| middle.contains(&stage) && stages[stage].notable.is_empty();
        let rows = || stages.iter().flat_map(|stage| stage.routine.iter().chain(&stage.notable));
        let waits_at = with_waits.then(|| rows().map(|row| width(&row.lines[0])).max().unwrap_or(0) + 2);
        let (mut lines, numbers) = (Vec::new(), Vec::from_iter(0..stages.len()));
        for run in numbers.chunk_by(|&a, &b| is_left_out(a) && is_left_out(b)) {
            if let [first, .., last] = run {
                let line = format!("{:1$}  ... stages {2} to {3}", "", self.number_width, first + 1, last + 1);
                lines.push(console.paint(style::FAINT, &line));
                continue;
            }
            let stage = &stages[run[0]];
            for (position, row) in stage.routine.iter().chain(&stage.notable).enumerate() {
                let number =
                    if position > 0 || row.verb == Verb::Keep { String::new() } else { (run[0] + 1).to_string() };
                self.print_row(&number, row, waits_at, &mut lines);
            }
        }
        lines
    }

    fn print_row(&self, number: &str, row: &Row, waits_at: Option<usize>, lines: &mut Vec<String>) {
        let Self { text: PlanText { console, .. }, number_width, verb_width } = *self;
        let verb = console.paint(row.verb.style(), &format!("{:verb_width$}", row.verb.word()));
        let lead = format!("{}  {verb} ", console.paint(style::STRONG, &format!("{number:>number_width$}")));
        let waits = row.step.zip(waits_at).filter(|_| row.remark.is_empty());
        let waits = waits.and_then(|(step, column)| {
            let waits = self.waits(step, self.room().saturating_sub(column))?;
            Some(format!("{:1$}{waits}", "", column - width(&row.lines[0])))
        });
        for (position, line) in row.lines.iter().enumerate() {
            let lead = if position == 0 { lead.clone() } else { " ".repeat(self.indent()) };
            // A name that a wrap has put first in its line may look like a command there.
            lines.push(lead + &console.clean(line));
        }
        lines
            .last_mut()
            .expect("a row has a line")
            .push_str(&console.paint(style::FAINT, waits.as_ref().unwrap_or(&row.remark)));
        lines.extend(row.step.into_iter().flat_map(|step| self.text.losses(self.step(step), self.indent())));
    }

    /// `after Secret/shop/login`: the steps that it waits for directly or through groups, the latest first.
    fn waits(&self, step: StepIndex, room: usize) -> Option<String> {
        let (mut awaited, mut stack) = (BTreeSet::new(), vec![step]);
        while let Some(step) = stack.pop() {
            let links = self.step(step).after.iter().map(|link| link.step);
            stack.extend(links.filter(|&step| awaited.insert(step) && self.step(step).action == Action::Group));
        }
        // What another of them waits for goes without saying.
        let real =
            || awaited.iter().rev().map(|&step| (step, self.step(step))).filter(|(_, it)| it.action != Action::Group);
        let implied: BTreeSet<_> = real().flat_map(|(_, step)| &step.after).map(|link| link.step).collect();
        let ids: Vec<_> = real().filter(|(index, _)| !implied.contains(index)).map(|(_, step)| &step.id).collect();
        let named = names::first_few(&ids, room.saturating_sub("after ".len()));
        let texts = [named, count(ids.len(), "step")].map(|what| format!("after {what}"));
        texts.into_iter().find(|text| !ids.is_empty() && width(text) <= room)
    }
}

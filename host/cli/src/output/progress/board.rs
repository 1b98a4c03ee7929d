//! The live part of a terminal's display: what each unfinished step waits for.

use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Event, EventKind, Plan, StepIndex};

use crate::output::console::Console;
use crate::output::plan_text::wait_for;

/// So that the board fits a small terminal.
const MOST_ROWS: usize = 14;
const REDRAW_INTERVAL: Duration = Duration::from_millis(120);

#[derive(Clone)]
pub(super) struct Board {
    bar: ProgressBar,
    rows: Arc<Mutex<Rows>>,
}

struct Rows {
    console: Console,
    rows: Vec<Row>,
}

struct Row {
    id: String,
    is_group: bool,
    /// Each step that it waits for, whether its existence is enough, and the wait in words.
    after: Vec<(StepIndex, bool, String)>,
    /// What it is doing, once it has started.
    activity: Option<String>,
    exists: bool,
    has_ended: bool,
}

impl Board {
    pub fn new(console: &Console, plan: &Plan) -> Self {
        let rows = Arc::new(Mutex::new(Rows::new(console, plan)));
        let drawn = rows.clone();
        let style = ProgressStyle::with_template("{spinner} {elapsed} {rows}").expect("the template is valid");
        let style = style.with_key("rows", move |_: &ProgressState, out: &mut dyn Write| {
            let _ = out.write_str(&lock(&drawn).render());
        });
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(REDRAW_INTERVAL);
        Self { bar, rows }
    }

    pub fn update(&self, event: &Event) {
        lock(&self.rows).update(event);
    }

    /// Prints above the board.
    pub fn above(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

fn lock(rows: &Mutex<Rows>) -> MutexGuard<'_, Rows> {
    rows.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Rows {
    fn new(console: &Console, plan: &Plan) -> Self {
        let rows = plan.steps.iter().map(|step| Row {
            id: step.id.clone(),
            is_group: step.action == Action::Group,
            after: step.after.iter().map(|link| (link.step, link.gate == Gate::Exists, wait_for(plan, link))).collect(),
            activity: None,
            exists: false,
            has_ended: false,
        });
        Self { console: console.clone(), rows: rows.collect() }
    }

    fn update(&mut self, event: &Event) {
        let row = &mut self.rows[event.step];
        row.exists |= event.kind == EventKind::Accepted;
        row.has_ended |= ends_step(event.kind);
        row.activity = Some(event.message.lines().next().unwrap_or("sending").to_owned());
    }

    fn render(&self) -> String {
        let open: Vec<_> = self.rows.iter().filter(|row| !row.is_group && !row.has_ended).collect();
        let total = self.rows.iter().filter(|row| !row.is_group).count();
        let running = open.iter().filter_map(|row| Some(format!("{}: {}", row.id, row.activity.as_ref()?)));
        let waiting = open.iter().filter(|row| row.activity.is_none()).map(|row| match self.obstacle(row) {
            Some(wait) => format!("{}: starts once {wait}", row.id),
            None => format!("{}: queued", row.id),
        });
        let mut text = format!("{} of {total} done", total - open.len());
        running.chain(waiting).take(MOST_ROWS).for_each(|line| text += &format!("\n  {line}"));
        if open.len() > MOST_ROWS {
            text += &format!("\n  and {} more", open.len() - MOST_ROWS);
        }
        self.console.clean(&text)
    }

    /// The first closed gate of `row`, looking through groups.
    fn obstacle<'a>(&'a self, row: &'a Row) -> Option<&'a str> {
        let (mut stack, mut seen) = (vec![row], std::collections::HashSet::new());
        while let Some(row) = stack.pop() {
            for (step, existence_is_enough, wait) in &row.after {
                let awaited = &self.rows[*step];
                if awaited.is_group {
                    stack.extend(seen.insert(step).then_some(awaited));
                } else if !(awaited.has_ended || (awaited.exists && *existence_is_enough)) {
                    return Some(wait);
                }
            }
        }
        None
    }
}

pub(super) fn ends_step(kind: EventKind) -> bool {
    matches!(kind, EventKind::Ready | EventKind::Gone | EventKind::Kept | EventKind::Failed | EventKind::Skipped)
}

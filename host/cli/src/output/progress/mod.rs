//! A run's events as they happen: JSON lines, plain lines for a log, or a live board on a terminal.

mod board;

use orchestrate_core::{Action, Event, EventKind, Plan};
use orchestrate_report::text::duration;
use serde::Serialize;

use self::board::{Board, ends_step};
use super::style;
use crate::args::Format;
use crate::output::console::Console;

/// What the summary needs to know of one step.
#[derive(Clone, Default)]
pub(crate) struct StepOutcome {
    pub has_started: bool,
    /// The event that ended it, or else the latest.
    pub last: Option<Event>,
    /// What it was doing when the run was stopped.
    pub activity: String,
}

/// The public format of an event.
#[derive(Serialize)]
struct Line<'a> {
    t: f64,
    id: &'a str,
    event: &'static str,
    message: &'a str,
}

pub(crate) struct Progress<'a> {
    console: &'a Console,
    plan: &'a Plan,
    format: Format,
    is_verbose: bool,
    board: Option<Board>,
    history: Vec<StepOutcome>,
    /// In a log: a write whose line waits for the next event, since most things are ready as they are written.
    held: Option<Event>,
}

impl<'a> Progress<'a> {
    /// A board makes sense only for a run `in_real_time`.
    pub fn new(console: &'a Console, plan: &'a Plan, format: Format, is_verbose: bool, in_real_time: bool) -> Self {
        let has_board = format == Format::Text && in_real_time && !is_verbose && console.is_interactive();
        let board = has_board.then(|| Board::new(console, plan));
        Self {
            console,
            plan,
            format,
            is_verbose,
            board,
            history: vec![StepOutcome::default(); plan.steps.len()],
            held: None,
        }
    }

    /// Says something from another thread without tearing the board.
    pub fn notifier(&self) -> impl Fn(&str) + Send + 'static {
        let (console, board) = (self.console.clone(), self.board.clone());
        move |text| match &board {
            Some(board) => board.above(|| console.note(text)),
            None => console.note(text),
        }
    }

    pub fn show(&mut self, event: Event) {
        let id = &self.plan.steps[event.step].id;
        match (&self.board, self.format) {
            (_, Format::Json) => {
                let t = (event.at.as_secs_f64() * 1e6).round() / 1e6;
                let line = Line { t, id, event: event.kind.name(), message: &event.message };
                self.console
                    .print_json_text(&serde_json::to_string(&line).expect("a number and strings always serialise"));
            }
            (Some(board), _) => {
                board.update(&event);
                if ends_step(event.kind) {
                    board.above(|| self.console.note_raw(&self.line(&event)));
                }
            }
            (None, _) if event.kind == EventKind::Started && !self.is_verbose => {}
            (None, _) => self.log(event.clone()),
        }
        self.remember(event);
    }

    /// Takes the board down, and returns a record for each step.
    pub fn finish(self) -> Vec<StepOutcome> {
        self.board.iter().for_each(Board::clear);
        self.held.iter().for_each(|held| self.console.note_raw(&self.line(held)));
        self.history
    }

    fn log(&mut self, mut event: Event) {
        match self.held.take() {
            Some(write) if write.step == event.step && event.kind == EventKind::Ready => {
                event.message = format!("{}; {}", write.message, event.message);
            }
            Some(write) => self.console.note_raw(&self.line(&write)),
            None => {}
        }
        if event.kind == EventKind::Accepted && self.plan.steps[event.step].action == Action::Apply {
            self.held = Some(event);
        } else {
            self.console.note_raw(&self.line(&event));
        }
    }

    fn line(&self, Event { at, step, kind, message }: &Event) -> String {
        let colour = match kind {
            EventKind::Ready | EventKind::Gone => style::GOOD,
            EventKind::Waiting | EventKind::Retrying | EventKind::Kept | EventKind::Skipped => style::BUSY,
            EventKind::Failed => style::BAD,
            EventKind::Started | EventKind::Accepted => style::PLAIN,
        };
        // The summary has the whole of a message of several lines.
        let message = message.lines().next().map_or(String::new(), |line| format!(": {line}"));
        let console = self.console;
        format!(
            "{} {} {}",
            console.paint(style::FAINT, &format!("{:>7}", duration(*at))),
            console.paint(colour, &format!("{:8}", kind.name())),
            console.clean(&format!("{}{message}", self.plan.steps[*step].id))
        )
    }

    fn remember(&mut self, event: Event) {
        let record = &mut self.history[event.step];
        record.has_started |= event.kind == EventKind::Started;
        if !ends_step(event.kind) {
            record.activity.clone_from(&event.message);
        }
        if !record.last.as_ref().is_some_and(|last| ends_step(last.kind)) {
            record.last = Some(event);
        }
    }
}

//! A run's events as they happen: JSON lines, plain lines for a log, or a live board on a terminal.

mod board;

use orchestrate_core::backend::Change;
use orchestrate_core::{Action, Event, EventKind, Plan, Problem, change_name};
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
    /// The lines of other steps have followed its failure.
    pub has_scrolled_by: bool,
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
    /// The steps whose failures are the last thing printed.
    just_failed: Vec<usize>,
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
            just_failed: Vec::new(),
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
        self.board.iter().for_each(|board| board.update(&event));
        match (self.format, event.kind) {
            (Format::Json, _) => {
                let t = (event.at.as_secs_f64() * 1e6).round() / 1e6;
                let line = Line { t, id, event: event.kind.name(), message: &event.message };
                self.console
                    .print_json_text(&serde_json::to_string(&line).expect("a number and strings always serialise"));
                if event.kind == EventKind::Failed {
                    self.print_failure(&event);
                }
            }
            // One failure can skip hundreds of steps. The summary says which, by cause.
            (_, EventKind::Started | EventKind::Skipped) if !self.is_verbose => {}
            (_, kind) if self.board.is_some() && !ends_step(kind) => {}
            _ => self.log(event.clone()),
        }
        self.remember(event);
    }

    /// Takes the board down, and returns a record for each step.
    pub fn finish(mut self) -> Vec<StepOutcome> {
        self.held.take().iter().for_each(|held| self.print(held));
        if let Some(board) = self.board.take() {
            board.clear();
            // These were written and not waited for, so no line has ended them.
            let last = self.history.iter().filter_map(|step| step.last.clone());
            let unawaited: Vec<_> = last.filter(|event| !ends_step(event.kind)).collect();
            unawaited.iter().for_each(|event| self.print(event));
        }
        self.history
    }

    fn log(&mut self, event: Event) {
        let ends_write = |write: &Event| write.step == event.step && event.kind == EventKind::Ready;
        let event = match self.held.take() {
            Some(write) if ends_write(&write) => {
                // The line that ends the step names the change, so only the backend's note is left to say.
                let note = write.message.split_once(": ").map(|(_, note)| format!("{note}; "));
                Event { message: note.unwrap_or_default() + &event.message, ..event }
            }
            held => {
                held.iter().for_each(|write| self.print(write));
                event
            }
        };
        match event.kind {
            EventKind::Accepted if self.plan.steps[event.step].action == Action::Apply => self.held = Some(event),
            EventKind::Failed => self.print_failure(&event),
            _ => self.print(&event),
        }
    }

    /// In full and at once, since the rest of the run may take long.
    fn print_failure(&mut self, event: &Event) {
        let step = &self.plan.steps[event.step];
        let origin = step.resource.as_ref().and_then(|resource| resource.origin.clone());
        let problem = Problem::error(format!("{}: {}", step.id, event.message.replace('\n', "\n    ")));
        self.write(&self.console.render(&problem.at(origin).without_snippet(), false));
        self.just_failed.push(event.step);
    }

    fn print(&mut self, event: &Event) {
        self.write(&self.line(event));
        self.just_failed.drain(..).for_each(|step| self.history[step].has_scrolled_by = true);
    }

    fn write(&self, text: &str) {
        match &self.board {
            Some(board) => board.above(|| self.console.note_raw(text)),
            None => self.console.note_raw(text),
        }
    }

    /// A step that has become ready says what its write did.
    fn line(&self, Event { at, step, kind, message, change }: &Event) -> String {
        let change = change.filter(|_| *kind == EventKind::Ready);
        let colour = match (kind, change) {
            (_, Some(Change::Unchanged)) => style::FAINT,
            (EventKind::Ready | EventKind::Gone, _) => style::GOOD,
            (EventKind::Waiting | EventKind::Retrying | EventKind::Kept | EventKind::Skipped, _) => style::BUSY,
            (EventKind::Failed, _) => style::BAD,
            (EventKind::Started | EventKind::Accepted, _) => style::PLAIN,
        };
        let message = message.lines().next().map_or(String::new(), |line| format!(": {line}"));
        let (console, text) = (self.console, format!("{}{message}", self.plan.steps[*step].id));
        format!(
            "{} {} {}",
            console.paint(style::FAINT, &format!("{:>7}", duration(*at))),
            console.paint(colour, &format!("{:9}", change.map_or(kind.name(), change_name))),
            console.paint(if colour == style::FAINT { colour } else { style::PLAIN }, &text)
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

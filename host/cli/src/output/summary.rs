//! What a run came to: what failed and why, what was skipped, and what took the time.

use orchestrate_core::backend::Change;
use orchestrate_core::schedule::{End, State};
use orchestrate_core::{Action, EventKind, Plan, Problem, count};
use orchestrate_engine::Summary;
use orchestrate_report::text::duration;

use super::progress::StepOutcome;
use super::style;
use crate::args::Format;
use crate::output::console::Console;

/// The events above the summary name every one.
const MOST_NAMED: usize = 10;

pub(crate) struct Account<'a> {
    pub plan: &'a Plan,
    pub summary: &'a Summary,
    pub history: &'a [StepOutcome],
    /// In a simulation: how many resources the simulators have no model of.
    pub assumed: Option<usize>,
}

impl Account<'_> {
    /// With JSON, standard output is for the events alone.
    pub fn print(&self, console: &Console, format: Format, notes: &[String]) {
        console.problems(&self.failures());
        console.problems(&self.summary.problems);
        let mut lines = self.unfinished();
        lines.extend(self.critical_path());
        lines.extend(self.assumed.filter(|assumed| *assumed > 0).map(|assumed| {
            format!("The simulator has no model of {}, and took that to become ready.", count(assumed, "resource"))
        }));
        lines.extend(notes.iter().map(|note| console.quoting().clean(note)));
        lines.extend(self.summary.revision.as_ref().map(|it| format!("Revision {}: {}", it.number, it.outcome.name())));
        let colour = if self.summary.succeeded() { style::GOOD } else { style::BAD };
        for line in lines.iter().map(|line| console.clean(line)).chain([console.paint(colour, &self.totals())]) {
            if format == Format::Text { console.print_raw(&line) } else { console.note_raw(&line) }
        }
    }

    fn resources(&self) -> impl Iterator<Item = usize> {
        (0..self.plan.steps.len()).filter(|&step| self.plan.steps[step].action != Action::Group)
    }

    fn failures(&self) -> Vec<Problem> {
        let failed = self.resources().filter(|&step| self.summary.states[step] == State::Ended(End::Failed));
        let problem = |index: usize| {
            let (step, last) = (&self.plan.steps[index], self.history[index].last.as_ref());
            let message = last.map_or(String::new(), |event| event.message.replace('\n', "\n    "));
            let origin = step.resource.as_ref().and_then(|resource| resource.origin.clone());
            Problem::error(format!("{}: {message}", step.id)).at(origin).without_snippet()
        };
        failed.map(problem).collect()
    }

    fn is_in_flight(&self, step: usize) -> bool {
        self.summary.states[step] == State::Running && self.history[step].has_started
    }

    fn unfinished(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for step in self.resources().filter(|&step| self.is_in_flight(step)) {
            lines.push(format!("In flight: {}: {}", self.plan.steps[step].id, self.history[step].activity));
        }
        let skipped: Vec<_> = self.resources().filter(|&step| self.outcome(step) == "skipped").collect();
        for &step in skipped.iter().take(MOST_NAMED) {
            let reason = self.history[step].last.as_ref().map_or("", |event| &event.message);
            lines.push(format!("Skipped {}: {reason}", self.plan.steps[step].id));
        }
        lines.extend((skipped.len() > MOST_NAMED).then(|| format!("Skipped {} more", skipped.len() - MOST_NAMED)));
        lines
    }

    fn critical_path(&self) -> Vec<String> {
        let path = &self.summary.critical_path;
        if !self.summary.succeeded() || path.is_empty() {
            return Vec::new();
        }
        let mut lines = vec!["Critical path:".to_owned()];
        lines.extend(
            path.iter().map(|&(step, share)| format!("  {:>7}  {}", duration(share), self.plan.steps[step].id)),
        );
        if path.len() > 2 * MOST_NAMED {
            lines.splice(MOST_NAMED..lines.len() - MOST_NAMED, [format!("  {:>7}  ...", "")]);
        }
        lines
    }

    fn outcome(&self, step: usize) -> &'static str {
        let last = self.history[step].last.as_ref().map(|event| event.kind);
        match (self.summary.states[step], last) {
            (State::Ended(End::Done), Some(EventKind::Ready)) => "ready",
            (State::Ended(End::Done), Some(EventKind::Gone)) if self.plan.steps[step].action == Action::Delete => {
                "gone"
            }
            (State::Ended(End::Done), _) => "accepted",
            (State::Ended(End::Kept), _) => "kept",
            (State::Ended(End::Failed), _) => "failed",
            _ if self.is_in_flight(step) => "in flight",
            _ => "skipped",
        }
    }

    fn totals(&self) -> String {
        let tally = |counts: &mut dyn Iterator<Item = (usize, &str)>| {
            let parts: Vec<_> =
                counts.filter(|(total, _)| *total > 0).map(|(total, word)| format!("{total} {word}")).collect();
            parts.join(", ")
        };
        let outcomes = ["ready", "accepted", "gone", "kept", "failed", "in flight", "skipped"];
        let outcomes = tally(
            &mut outcomes.map(|word| (self.resources().filter(|&s| self.outcome(s) == word).count(), word)).into_iter(),
        );
        if outcomes.is_empty() {
            return "Nothing to do.".into();
        }
        let changes = [(Change::Created, "created"), (Change::Updated, "updated"), (Change::Unchanged, "unchanged")];
        let total_of = |change| self.summary.changes.iter().filter(|each| **each == Some(change)).count();
        let changes = tally(&mut changes.map(|(change, word)| (total_of(change), word)).into_iter());
        let changes = if changes.is_empty() { changes } else { format!(" ({changes})") };
        let clock = if self.assumed.is_some() { " of simulated time" } else { "" };
        format!("{outcomes} in {}{clock}{changes}.", duration(self.summary.elapsed))
    }
}

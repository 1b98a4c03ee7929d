//! What a run came to: what failed, what was skipped, and what took the time.

use std::collections::BTreeMap;
use std::time::Duration;

use orchestrate_core::backend::Change;
use orchestrate_core::schedule::{End, State};
use orchestrate_core::{Action, EventKind, Plan, change_name, count};
use orchestrate_engine::Summary;
use orchestrate_report::text::duration;

use super::plan_text::names::first_few;
use super::progress::StepOutcome;
use super::style;
use crate::args::Format;
use crate::output::console::Console;

/// With -v, the events above the summary name every one.
const MOST_NAMED: usize = 10;
const ROOM_FOR_NAMES: usize = 100;

/// A shorter share of the critical path would be printed as none.
const SHORTEST_SHARE: Duration = Duration::from_millis(50);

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
        console.problems(&self.summary.problems);
        let mut lines = self.unfinished();
        lines.extend(self.critical_path());
        lines.extend(self.assumed.filter(|assumed| *assumed > 0).map(|assumed| {
            format!("The simulator has no model of {}, so readiness was assumed.", count(assumed, "resource"))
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

    fn is_in_flight(&self, step: usize) -> bool {
        self.summary.states[step] == State::Running && self.history[step].has_started
    }

    fn unfinished(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for step in self.resources().filter(|&step| self.is_in_flight(step)) {
            lines.push(format!("In flight: {}: {}", self.plan.steps[step].id, self.history[step].activity));
        }
        let scrolled_by = self.resources().filter(|&step| self.history[step].has_scrolled_by);
        let failed: Vec<_> = scrolled_by.map(|step| &self.plan.steps[step].id).collect();
        lines.extend(
            (!failed.is_empty()).then(|| format!("Failed, as said above: {}", first_few(&failed, ROOM_FOR_NAMES))),
        );
        let mut skipped = BTreeMap::<_, Vec<_>>::new();
        for step in self.resources().filter(|&step| self.outcome(step) == "skipped") {
            let reason = self.history[step].last.as_ref().map_or("", |event| &event.message);
            skipped.entry(reason).or_default().push(&self.plan.steps[step].id);
        }
        let line = |(reason, ids): (_, &Vec<_>)| format!("Skipped {}: {reason}", first_few(ids, ROOM_FOR_NAMES / 2));
        lines.extend(skipped.iter().take(MOST_NAMED).map(line));
        let others: usize = skipped.values().skip(MOST_NAMED).map(Vec::len).sum();
        lines.extend((others > 0).then(|| format!("Skipped {others} more")));
        lines
    }

    fn critical_path(&self) -> Vec<String> {
        let path: Vec<_> = self.summary.critical_path.iter().filter(|(_, share)| *share >= SHORTEST_SHARE).collect();
        if !self.summary.succeeded() || path.is_empty() {
            return Vec::new();
        }
        let mut lines = vec!["Critical path:".to_owned()];
        lines.extend(
            path.iter().map(|&&(step, share)| format!("  {:>7}  {}", duration(share), self.plan.steps[step].id)),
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
        let changes = [Change::Created, Change::Updated, Change::Unchanged];
        let total_of = |change| self.summary.changes.iter().filter(|each| **each == Some(change)).count();
        let changes = tally(&mut changes.map(|change| (total_of(change), change_name(change))).into_iter());
        let changes = if changes.is_empty() { changes } else { format!(" ({changes})") };
        let clock = if self.assumed.is_some() { " of simulated time" } else { "" };
        format!("{outcomes} in {}{clock}{changes}.", duration(self.summary.elapsed))
    }
}

//! What became of each step of a run, and when.

use std::collections::HashSet;
use std::time::Duration;

use orchestrate_core::backend::Change;
use orchestrate_core::{Action, Event, EventKind, Plan, StepIndex, change_name};

use super::{Cleaner, Trace};
use crate::text::duration;

/// A run's events by step. A plan that has not run has none.
pub(super) struct StepEvents<'a> {
    pub events: Vec<Vec<&'a Event>>,
    pub critical_path: &'a [StepIndex],
    pub length: Duration,
    critical: HashSet<StepIndex>,
}

impl<'a> StepEvents<'a> {
    pub fn new(plan: &Plan, run: Option<&Trace<'a>>) -> Self {
        let (all, critical_path) = run.map(|run| (run.events, run.critical_path)).unwrap_or_default();
        let mut events = vec![Vec::new(); plan.steps.len()];
        all.iter().for_each(|event| events[event.step].push(event));
        let length = all.iter().map(|event| event.at).max().unwrap_or_default();
        Self { events, critical_path, length, critical: critical_path.iter().copied().collect() }
    }

    /// The event that ended a step. A failure counts wherever it came.
    pub fn outcome(&self, step: StepIndex) -> Option<&'a Event> {
        use EventKind::{Failed, Gone, Kept, Ready, Skipped};
        self.first(step, &[Failed]).or_else(|| self.first(step, &[Ready, Gone, Kept, Skipped]))
    }

    /// What its write did, even if it then failed.
    pub fn change(&self, step: StepIndex) -> Option<Change> {
        self.events[step].iter().find_map(|event| event.change)
    }

    /// How it ended, in a word. For what was written and is fine, that is what the write did.
    pub fn result(&self, step: StepIndex) -> &'static str {
        match (self.outcome(step).map(|event| event.kind), self.change(step)) {
            (Some(EventKind::Ready), Some(change)) => change_name(change),
            (Some(kind), _) => kind.name(),
            (None, _) => "unfinished",
        }
    }

    /// From its start to its end, or to that of a run that was cut short.
    pub fn span(&self, step: StepIndex) -> Option<(Duration, Duration)> {
        let start = self.first(step, &[EventKind::Started])?.at;
        Some((start, self.outcome(step).map_or(self.length, |end| end.at).max(start)))
    }

    pub fn classes(&self, step: StepIndex) -> String {
        let outcome = self.outcome(step).map_or("", |_| self.result(step));
        format!("{outcome}{}", if self.critical.contains(&step) { " critical" } else { "" })
    }

    fn first(&self, step: StepIndex, kinds: &[EventKind]) -> Option<&'a Event> {
        self.events[step].iter().copied().find(|event| kinds.contains(&event.kind))
    }
}

/// One row a step, in the order in which they started.
pub(super) fn table(plan: &Plan, history: &StepEvents, cleaner: &Cleaner) -> String {
    let share = |time: Duration| 100.0 * time.as_secs_f64() / history.length.as_secs_f64().max(0.001);
    let ticks = (0..4).map(|quarter| format!("<span>{}</span>", duration(history.length * quarter / 4)));
    let mut table = format!(
        r#"<section id="timeline" hidden><div class="row axis"><span>step</span><span>result</span><span class="track">{}</span><span>took</span></div>"#,
        ticks.collect::<String>()
    );
    let mut steps: Vec<_> = (0..plan.steps.len()).filter(|&step| plan.steps[step].action != Action::Group).collect();
    steps.sort_by_key(|&step| history.span(step).unwrap_or((Duration::MAX, Duration::MAX)));
    for step in steps {
        let bar = |class, from: Duration, to: Duration| {
            format!(r#"<i class="{class}" style="left:{:.2}%;width:{:.2}%"></i>"#, share(from), share(to - from))
        };
        let (bars, took) = match history.span(step) {
            Some((start, end)) => {
                let accepted =
                    history.first(step, &[EventKind::Accepted]).map_or(end, |event| event.at).clamp(start, end);
                (bar("settling", start, end) + &bar("request", start, accepted), duration(end - start))
            }
            None => (String::new(), "not started".into()),
        };
        let (classes, result) = (history.classes(step), history.result(step));
        let id = cleaner.markup(&plan.steps[step].id);
        table += &format!(
            r#"<button class="row step {classes}" data-step="{step}"><span title="{id}">{id}</span><span class="result">{result}</span><span class="track">{bars}</span><span>{took}</span></button>"#
        );
        table.push('\n');
    }
    table + "</section>"
}

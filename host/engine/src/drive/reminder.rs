//! Says again what a silent run waits for. People, and some CI systems, take a silent job for a hung one.

use std::collections::BTreeMap;
use std::time::Duration;

use orchestrate_core::backend::Change;
use orchestrate_core::{Event, EventKind, StepIndex};
use tokio::time::{Instant, sleep_until};

const LONGEST_SILENCE: Duration = Duration::from_secs(45);

/// A thousand steps may be waiting for the same thing.
const MOST_STEPS: usize = 5;

pub(super) struct Reminder {
    /// What each step that is under way last said. It is masked already.
    reasons: BTreeMap<StepIndex, String>,
    last_word: Instant,
}

impl Reminder {
    pub fn new() -> Self {
        Self { reasons: BTreeMap::new(), last_word: Instant::now() }
    }

    pub fn note(&mut self, event: &Event) {
        match event.kind {
            // A log leaves these out, so they break no silence.
            EventKind::Started => return self.set(event.step, "the backend has not answered yet"),
            EventKind::Accepted | EventKind::Waiting | EventKind::Retrying => self.set(event.step, &event.message),
            _ => drop(self.reasons.remove(&event.step)),
        }
        self.last_word = Instant::now();
    }

    pub fn set(&mut self, step: StepIndex, reason: &str) {
        self.reasons.insert(step, reason.into());
    }

    pub fn due(&self) -> impl Future<Output = ()> + use<> {
        sleep_until(self.last_word + LONGEST_SILENCE)
    }

    /// A `waiting` event for each of the first steps that are under way.
    pub fn events(&mut self, at: Duration, changes: &[Option<Change>]) -> Vec<Event> {
        self.last_word = Instant::now();
        let event = |(&step, reason): (&StepIndex, &String)| Event {
            at,
            step,
            kind: EventKind::Waiting,
            message: reason.clone(),
            change: changes[step],
        };
        let mut events: Vec<_> = self.reasons.iter().take(MOST_STEPS).map(event).collect();
        let others = self.reasons.len() - events.len();
        if let Some(last) = events.last_mut().filter(|_| others > 0) {
            last.message += &format!(" (and {others} more under way)");
        }
        events
    }
}

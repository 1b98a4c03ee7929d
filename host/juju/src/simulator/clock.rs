//! A model's time: what is yet to happen, and since when a status has held.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use super::settings::Settings;
use super::workers::Event;

/// Where simulated time starts, in seconds since 1970.
const EPOCH: i64 = 1_735_689_600;

#[derive(Default)]
pub(super) struct Clock {
    pub now: Duration,
    pub settings: Arc<Settings>,
    pub random: Option<StdRng>,
    /// By time, and then in the order in which they were scheduled.
    pub events: BTreeMap<(Duration, u64), Event>,
    pub scheduled: u64,
}

impl Clock {
    pub fn schedule(&mut self, typical: Duration, event: Event) {
        // Few distinct delays let events coincide, which keeps a large rehearsal cheap.
        let delay = self.random.as_mut().map_or(typical, |random| typical * random.random_range(1..=6u32) / 2);
        self.schedule_exactly(delay, event);
    }

    pub fn schedule_exactly(&mut self, delay: Duration, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), event);
    }
}

/// In RFC 3339, to the nanosecond.
pub(super) fn timestamp(time: Duration) -> String {
    let epoch = jiff::Timestamp::from_second(EPOCH).unwrap_or_default();
    epoch.checked_add(time).unwrap_or(epoch).to_string()
}

/// None for what is no timestamp.
pub(super) fn time_at(timestamp: &str) -> Option<Duration> {
    let since_epoch =
        timestamp.parse::<jiff::Timestamp>().ok()?.duration_since(jiff::Timestamp::from_second(EPOCH).ok()?);
    Some(since_epoch.try_into().unwrap_or_default())
}

#[derive(Clone, Debug, Default)]
pub(super) struct Status {
    pub name: &'static str,
    pub message: String,
    pub since: Option<Duration>,
}

impl Status {
    pub fn new(name: &'static str, message: &str, since: impl Into<Option<Duration>>) -> Self {
        Self { name, message: message.into(), since: since.into() }
    }

    /// Tells whether it changed. Saying the same again does not move `since`.
    pub fn set(&mut self, name: &'static str, message: &str, now: Duration) -> bool {
        let changes = self.name != name || self.message != message;
        if changes {
            *self = Self::new(name, message, now);
        }
        changes
    }
}

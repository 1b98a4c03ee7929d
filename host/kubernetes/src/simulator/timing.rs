//! How long things take, and when a request meets a passing fault.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use orchestrate_core::Name;

#[derive(Clone, Copy, Debug, Hash)]
pub(super) enum Work {
    /// A controller learns of a change.
    Notice,
    StartPods,
    StopPods,
    RunJob,
    Build,
    /// A volume, a load balancer or an imported image.
    Provision,
    /// An operator or a cloud does what a resource asks for.
    Operate,
    /// Someone approves an install plan.
    Approve,
}

impl Work {
    fn typical(self) -> Duration {
        Duration::from_millis(match self {
            Self::Notice => 100,
            Self::StopPods | Self::Provision => 1_000,
            Self::Operate => 2_000,
            Self::StartPods => 3_000,
            Self::RunJob => 5_000,
            Self::Build => 15_000,
            Self::Approve => 30_000,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Throttled,
    Unavailable,
    /// The write takes effect, and the client is told that it timed out.
    ReplyLost,
}

/// Each draw is a hash of the seed and of what it is for, so that it does not depend on earlier draws.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub seed: Option<u64>,
}

impl Timing {
    pub fn of(self, work: Work, subject: &Name, round: u64) -> Duration {
        let Some(draw) = self.draw((work, subject, round)) else { return work.typical() };
        let late = matches!(work, Work::Notice) && self.draw(&subject.kind).is_some_and(|kind| kind % 6 == 0);
        let typical = if late { Duration::from_secs(3) } else { work.typical() };
        typical * (1 + draw % 200) as u32 / 100
    }

    /// How long a write takes to arrive. The long tail lets any step be overtaken by those not ordered after it.
    pub fn latency(self, subject: &Name, attempt: u64) -> Duration {
        let Some(draw) = self.draw(("latency", subject, attempt)) else { return Duration::from_millis(10) };
        let longest = match draw % 100 {
            0..70 => 50,
            70..93 => 3_000,
            _ => 20_000,
        };
        Duration::from_millis(1 + draw / 100 % longest)
    }

    /// Whether a controller reports a state that passes by itself. Clients cannot count on seeing those.
    pub fn shows_progress(self, subject: &Name) -> bool {
        self.draw(("progress", subject)).is_none_or(|draw| draw % 4 == 0)
    }

    pub fn fault(self, subject: &Name, attempt: u64) -> Option<Fault> {
        match self.draw(("fault", subject, attempt))? % 100 {
            0 => Some(Fault::Throttled),
            1 => Some(Fault::Unavailable),
            2 => Some(Fault::ReplyLost),
            _ => None,
        }
    }

    fn draw(self, purpose: impl Hash) -> Option<u64> {
        self.seed.map(|seed| digest((seed, purpose)))
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

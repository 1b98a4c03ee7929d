//! What a plugin may use. docs/security.md states these figures for users.

use std::num::NonZeroU32;
use std::time::Duration;

const MIB: usize = 1 << 20;

/// The largest component, in bytes. One that holds a Python interpreter takes about 18 MB.
pub const COMPONENT_BYTES: usize = 64 * MIB;

/// A Python or JavaScript component takes up to a minute of one core.
pub const COMPILE_TIME: Duration = Duration::from_secs(300);

/// Several times what a Python component takes.
pub(crate) const COMPILE_MEMORY: u64 = 4 << 30;

/// A quarter of the 2 MiB that tokio's and rayon's threads have. Overrunning the thread's own stack aborts.
pub(crate) const STACK_BYTES: usize = 512 << 10;

/// Summed over all tables.
pub(crate) const TABLE_ELEMENTS: usize = 1_000_000;

/// Each memory reserves 4 GiB of address space, however little of it is used.
pub(crate) const MEMORIES: usize = 16;

/// Memory never shrinks, so an instance that a large call has grown is not kept for another.
pub(crate) const IDLE_MEMORY_BYTES: usize = 64 * MIB;

/// Core instances, and tables. A Python component links a few dozen modules.
pub(crate) const INSTANCES: usize = 1000;

/// The product, over a component and those inside it, of how many components each instantiates.
pub(crate) const NESTED_INSTANCES: usize = 65_536;

/// Longer messages are cut.
pub(crate) const MESSAGE_CHARS: usize = 2000;

/// A descriptor's kinds, rules and settings together.
pub(crate) const DECLARATIONS: usize = 2000;

/// Queries, companions and log sources in one answer. Each costs a request to the backend.
pub(crate) const REQUESTS: usize = 1000;

/// Calls that may use up their fuel. Otherwise an endless loop would be run anew for each of thousands of resources.
pub(crate) const EXHAUSTED_CALLS: usize = 8;

/// The host's own work burns no fuel, so each call to it is charged about what it takes.
pub(crate) const HOST_CALL_FUEL: u64 = 2000;

/// What a log message counts for besides its text, so that empty ones run out too.
pub(crate) const LOG_OVERHEAD_BYTES: usize = 64;

/// A rule may well compare each resource with each other one. That takes JavaScript up to 19,000 instructions a pair.
const PAIR_FUEL: u64 = 25_000;

/// Beyond this many resources, pairs earn no more fuel, or an endless loop would run for hours.
const PAIRED_RESOURCES: usize = 3000;

/// Pairs earn a large batch minutes of fuel. It gets them only once the plugin has got through parts of this size, in
/// which an endless loop ends within seconds.
pub(crate) const PART_RESOURCES: usize = 100;

/// A batch is large from this many resources.
pub(crate) const LARGE_BATCH: usize = 500;

/// A call that uses more of its fuel than this gets a warning.
pub(crate) const WARNING_PERCENT: u64 = 75;

/// The limits of one call, which grow with what the call is given.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    pub input_bytes: usize,
    pub input_resources: usize,
    /// The user's multiple of the usual fuel.
    pub fuel_factor: Option<NonZeroU32>,
    /// It gets no more for pairs than a part of a large batch does, and using that up is not held against the plugin.
    pub is_trial: bool,
    /// What the wall clock says, in seconds since 1970.
    pub now: u64,
}

impl Budget {
    /// About one unit an instruction. Python spends some 200 a byte just to parse its input.
    pub fn fuel(self) -> u64 {
        let most = if self.is_trial { PART_RESOURCES } else { PAIRED_RESOURCES };
        let pairs = (self.input_resources.min(most) as u64).pow(2);
        let usual = 1_000_000_000 + 2000 * self.input_bytes as u64 + PAIR_FUEL * pairs;
        // wasmtime counts in signed numbers.
        usual.saturating_mul(self.factor()).min(i64::MAX as u64)
    }

    /// How to get more fuel.
    pub fn advice(self) -> String {
        let factor = self.factor() * 4;
        format!(
            "`--plugin-fuel {factor}`, or `plugin-fuel = {factor}` in the project file, gives it four times as much"
        )
    }

    fn factor(self) -> u64 {
        self.fuel_factor.map_or(1, |factor| factor.get().into())
    }

    /// Summed over all memories. Parsed JSON takes ten to twenty times its text.
    pub fn memory_bytes(self) -> usize {
        self.input_bytes.saturating_mul(32).saturating_add(256 * MIB)
    }

    pub fn answer_bytes(self) -> usize {
        self.input_bytes.saturating_mul(32).saturating_add(64 * MIB)
    }

    /// Edges, provisions, stages and their members, findings and instructions.
    pub fn answer_items(self) -> usize {
        100_000 + 100 * self.input_resources
    }

    pub fn log_bytes(self) -> usize {
        MIB + self.input_bytes
    }
}

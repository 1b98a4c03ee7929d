//! Bounds the time, memory and stack that the plans of one input may take.

use std::cell::Cell;

use super::{EvalError, Result};

/// The memory that the plans of one input may take while they are read.
pub const MEMORY: usize = 256 << 20;

const STEPS: usize = 10_000_000;
const DEPTH: usize = 1_000;

/// Going through this much of a value's weight counts as one step.
const STEP_WEIGHT: usize = 256;

/// Memory is counted by the weights of values, and not measured, so a plan passes or fails alike everywhere.
#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
    /// Bytes that are needed until the evaluation around them ends.
    held: Cell<usize>,
    /// Bytes that stay.
    kept: Cell<usize>,
    is_spent: Cell<bool>,
}

impl Budget {
    /// Enough for the deepest evaluation in an unoptimised build.
    pub const STACK: usize = 64 << 20;

    /// Nothing more can be evaluated.
    pub fn is_spent(&self) -> bool {
        self.is_spent.get()
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.add(&self.steps, steps)
    }

    /// For work that takes time by the size of a value.
    pub fn scan(&self, weight: usize) -> Result<()> {
        self.spend(weight / STEP_WEIGHT)
    }

    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.add(&self.held, bytes)
    }

    pub fn keep(&self, bytes: usize) -> Result<()> {
        self.add(&self.kept, bytes)
    }

    /// Lets go of what `work` has held.
    pub fn nested<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.spend(1)?;
        let (depth, held) = (self.depth.get(), self.held.get());
        if depth >= DEPTH {
            return Err(EvalError::fatal(format!(
                "references and expressions nest more than the limit of {DEPTH} deep"
            )));
        }
        self.depth.set(depth + 1);
        let result = work();
        self.depth.set(depth);
        self.held.set(held);
        result
    }

    fn add(&self, counter: &Cell<usize>, amount: usize) -> Result<()> {
        counter.set(counter.get().saturating_add(amount));
        self.check()
    }

    /// Once it has failed, it always does.
    pub fn check(&self) -> Result<()> {
        let message = if self.steps.get() > STEPS {
            format!("the plan takes more than the limit of {STEPS} steps to evaluate")
        } else if self.is_spent() || self.held.get().saturating_add(self.kept.get()) > MEMORY {
            format!("the plan needs more than the limit of {} MiB of memory", MEMORY >> 20)
        } else {
            return Ok(());
        };
        self.is_spent.set(true);
        Err(EvalError::fatal(message))
    }
}

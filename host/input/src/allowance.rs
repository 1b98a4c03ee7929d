//! A bound on what a small input may grow into.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::limits::MIB;

/// Bytes that readers on several threads draw on, before they make what takes them.
pub struct Allowance {
    subject: &'static str,
    limit: usize,
    spent: AtomicUsize,
}

impl Allowance {
    /// `subject` starts the refusal: "SUBJECT more than the limit of 64 MiB".
    pub fn new(subject: &'static str, limit: usize) -> Self {
        Self { subject, limit, spent: AtomicUsize::new(0) }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), String> {
        if !self.is_spent() {
            self.spent.fetch_add(bytes.min(self.limit + 1), Ordering::Relaxed);
        }
        self.check()
    }

    /// Once it has failed, it always does.
    pub fn check(&self) -> Result<(), String> {
        if self.is_spent() {
            return Err(format!("{} more than the limit of {} MiB", self.subject, self.limit / MIB));
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > self.limit
    }
}

//! The versions of the files that outlive a release: the project file, the lock and recordings.

use orchestrate_core::Problem;
use serde::Deserialize;

/// The newest that this release reads, and the one that it writes.
pub const CURRENT: u64 = 1;

/// Read before the rest of a file, since a later version's keys would be refused as slips.
#[derive(Deserialize)]
pub struct Versioned {
    /// A file that people write may leave it out, which will always mean 1.
    version: Option<u64>,
}

impl Versioned {
    pub fn check(&self, file: impl std::fmt::Display) -> Result<(), Problem> {
        match self.version {
            None | Some(1..=CURRENT) => Ok(()),
            Some(0) => Err(Problem::error(format!("{file} has version 0, and the first is 1"))),
            Some(version) => {
                let message = format!("{file} has version {version}, and this release reads up to version {CURRENT}");
                Err(Problem::error(message).hint("upgrade orchestrate"))
            }
        }
    }
}

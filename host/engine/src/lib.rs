//! Asks the plugins, plans a run and drives it against backends.
//!
//! This crate knows no provider and does no I/O of its own: it works through the core's `Plugin` and
//! `Backend` traits, and waits only on tokio's clock, which a simulation pauses.

mod answers;
mod drive;
mod entries;
mod guards;
mod inspect;
mod judge;
mod leaving;
mod outputs;
mod planning;
mod recall;
mod records;
mod retry;
mod revisions;
mod ruleset;
mod session;
mod settings;
pub mod simulation;
mod slips;
mod taken;
mod verdicts;
mod waivers;

pub use drive::{DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, RunOptions, Summary};
pub use guards::{Objection, OnRefusal};
pub use inspect::{Difference, Status};
pub use recall::{History, Recalled};
pub use records::{forget, unlock};
pub use ruleset::{RuleOptions, Ruleset};
pub use session::{Scope, Session};
pub use slips::{Judges, Unprovided};
pub use waivers::Waivers;

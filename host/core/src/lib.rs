//! Resources, plans and the scheduler of orchestrate.
//!
//! This crate does no I/O and knows no provider. It defines what readers produce ([`Resource`]), what
//! plugins answer ([`rules`]) and what backends do ([`backend`]), links the answers into a [`Plan`], and
//! tracks a run of that plan.

pub mod backend;
mod body;
mod credentials;
pub mod dependents;
pub mod directives;
mod event;
mod gap;
mod ids;
pub mod link;
pub mod observed;
pub mod output;
mod plan;
mod pointer;
mod problem;
mod reduce;
mod resource;
pub mod revision;
pub mod rules;
pub mod schedule;
mod secrets;
pub mod simulation;
mod source;
mod words;

pub use body::Body;
pub use credentials::{credentials_in, is_credential, is_credential_name};
pub use event::{Event, EventKind};
pub use gap::Gap;
pub use ids::{Directory, assign_ids, defined_twice, merge_duplicates, nearest_hint, shared_id, similar_ids, twin_id};
pub use plan::{Action, DroppedEdge, Finding, Link, Plan, Step, StepIndex, Why};
pub use pointer::{pointer_keys, pointer_to};
pub use problem::{Level, Problem};
pub use resource::{Intent, Name, Reading, Resource, Target};
pub use secrets::{MASK, Secrets};
pub use source::{Origin, Positions, Source};
pub use words::{change_name, count, group_kind, level_name, shell_word, state_name};

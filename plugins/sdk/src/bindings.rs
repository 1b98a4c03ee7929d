//! The types of the WIT package. A released type never changes, so the answers are used as they are generated.

#[allow(unsafe_code, clippy::all)]
pub(crate) mod generated {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "plugin",
        pub_export_macro: true,
        additional_derives: [PartialEq],
    });
}

pub(crate) use generated::exports::orchestrate::rules::{
    deletion, describe, diagnosis, handling, ordering, policy, readiness,
};
pub(crate) use generated::orchestrate::rules::{log, types};

pub use deletion::{Cascade, Companion, Decision, Ruling};
pub use describe::{Descriptor, KindPattern, Rule, Setting, SettingType};
pub use diagnosis::{Cause, LogSource};
pub use handling::{Instruction, Treatment};
pub use ordering::{Edge, Gate, Moment, Node, Order, Phase, Provision, Sequence, Stage, Strength};
pub use readiness::{Health, Verdict};
pub use types::{Clock, Extension, Finding, Intent, Level, Operation, Query};

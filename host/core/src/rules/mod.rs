//! What plugins are asked and what they answer.
//!
//! These types mirror the WIT package, whose comments define their meaning. Rule ids here are as the
//! plugin wrote them, without its name, and resources are already masked.

mod descriptor;
mod order;
mod question;
mod verdict;

pub use descriptor::{Capability, Descriptor, KindPattern, Provenance, Rule, Setting, SettingType};
pub use order::{Edge, Gate, Moment, Node, Order, Phase, Provision, Sequence, Stage, Strength};
pub use question::{Batch, Clock, Context, Lookup, Observation, Operation, Query, Related, Reply, StepFacts, View};
pub use verdict::{
    Cascade, Cause, Companion, Decision, Health, Instruction, LogSource, Recipient, Remark, Ruling, Suggestion,
    Treatment, Verdict, WorkRequest,
};

/// A call that gave no usable answer. It never counts as "ready" or "delete".
#[derive(Clone, Debug, thiserror::Error)]
#[error("plugin {plugin} failed in {function}: {message}")]
pub struct PluginError {
    pub plugin: String,
    /// The capability that was called, or `describe`.
    pub function: &'static str,
    pub message: String,
}

/// One loaded plugin. The host asks only about the capabilities that its descriptor lists.
pub trait Plugin: Send + Sync {
    fn descriptor(&self) -> &Descriptor;
    fn ask(&self, context: &Context, question: Question<'_>) -> Result<Reply<Answer>, PluginError>;
}

/// One for each capability.
#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    Ordering(Batch<'a>),
    Handling(Batch<'a>),
    Policy(Batch<'a>),
    Readiness(Observation<'a>),
    Deletion(Observation<'a>),
    Diagnosis(Observation<'a>),
}

impl Question<'_> {
    pub fn capability(&self) -> Capability {
        match self {
            Self::Ordering(_) => Capability::Ordering,
            Self::Handling(_) => Capability::Handling,
            Self::Policy(_) => Capability::Policy,
            Self::Readiness(_) => Capability::Readiness,
            Self::Deletion(_) => Capability::Deletion,
            Self::Diagnosis(_) => Capability::Diagnosis,
        }
    }
}

/// To the question of the same name. A plugin that has no opinion on a resource says None.
#[derive(Clone, Debug)]
pub enum Answer {
    Ordering(Order),
    Handling(Vec<Instruction>),
    Policy(Vec<Remark>),
    Readiness(Option<Verdict>),
    Deletion(Option<Ruling>),
    Diagnosis(Option<Cause>),
}

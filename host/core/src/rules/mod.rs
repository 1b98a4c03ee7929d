//! What plugins are asked and what they answer.
//!
//! These types mirror the WIT package, whose comments define their meaning. Rule ids here are as the
//! plugin wrote them, without its name, and resources are already masked.

mod descriptor;
mod order;
mod question;
mod verdict;

pub use descriptor::{Capability, Descriptor, KindPattern, Rule, Setting, SettingType};
pub use order::{Edge, Gate, Moment, Node, Order, Phase, Provision, Sequence, Stage, Strength};
pub use question::{Batch, Clock, Context, Lookup, Observation, Operation, Query, Related, Reply, StepFacts, View};
pub use verdict::{
    Cascade, Cause, Companion, Decision, Health, Instruction, LogSource, Remark, Ruling, Treatment, Verdict,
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

pub type Answer<T> = Result<Reply<T>, PluginError>;

/// One loaded plugin. The host calls only the capabilities that its descriptor lists.
pub trait Plugin: Send + Sync {
    fn descriptor(&self) -> &Descriptor;
    fn order(&self, context: &Context, batch: &Batch<'_>) -> Answer<Order>;
    fn handle(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Instruction>>;
    fn check(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Remark>>;
    fn assess(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Verdict>>;
    fn review(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Ruling>>;
    fn diagnose(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Cause>>;
}

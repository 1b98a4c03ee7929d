//! Links what the plugins said into one plan.
//!
//! The stages, one module each: `resolve` turns ids, keys and groups into vertices; `keep` settles what
//! stays; `layers` sorts the needs into applying, deleting and what lies between; `sequences` adds waves;
//! `cycles` makes the graph acyclic; and `emit` lists the steps.

mod cycles;
mod dag;
mod emit;
mod graph;
mod keep;
mod layers;
mod resolve;
mod sequences;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use crate::rules::{Operation, Order};
use crate::{Action, Plan, Problem, Resource, Step, Target};

/// The name under which the host's own rules appear.
pub const HOST: &str = "orchestrate";

/// What one plugin said of one target, less what is switched off.
#[derive(Clone, Debug)]
pub struct Contribution {
    pub plugin: String,
    pub target: Target,
    pub order: Order,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub operation: Operation,
    /// Chains the steps in their listed order.
    pub keep_order: bool,
}

impl Step {
    /// A step with no edges yet.
    pub fn new(resource: Arc<Resource>, action: Action) -> Self {
        Self { id: resource.id.clone(), resource: Some(resource), action, ..Self::group(String::new()) }
    }

    fn group(id: String) -> Self {
        Self {
            id,
            action: Action::Group,
            resource: None,
            after: Vec::new(),
            ready_after: Vec::new(),
            handling: Default::default(),
            timeout: None,
            note: None,
            losses: Vec::new(),
            replaces: false,
            is_restorable: false,
            awaits_remedy: false,
            change: None,
            stays_member: false,
            is_hook: false,
            is_delete_hook: false,
            has_twin: false,
        }
    }

    /// The resource of a step that is known not to be a group.
    fn subject(&self) -> &Resource {
        self.resource.as_deref().expect("only groups have no resource")
    }
}

/// Links `steps`, which are in declared order and made by [`Step::new`]. The result does not depend on the
/// order of `contributions`.
pub fn link(
    mut steps: Vec<Step>,
    mut contributions: Vec<Contribution>,
    options: Options,
) -> Result<Plan, Vec<Problem>> {
    contributions.sort_by(|a, b| (&a.plugin, &a.target).cmp(&(&b.plugin, &b.target)));
    let resolved = resolve::resolve(&steps, contributions)?;
    let mut findings = keep::settle(&mut steps, &resolved, options.operation)?;
    let mut graph = graph::Graph::new(steps);
    layers::build(&mut graph, &resolved, options.operation, &mut findings)?;
    Ok(Plan { findings, ..emit::emit(graph, options.keep_order) })
}

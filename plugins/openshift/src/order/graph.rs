//! Turns "these need those" into edges.

use orchestrate_sdk::Moment;
use orchestrate_sdk::prelude::*;

use super::input::Input;

/// Up to this many edges are drawn one by one even where a group would take fewer, since they read better.
const FEW_EDGES: usize = 12;

pub(super) struct Graph<'a, 'o> {
    pub input: &'a Input<'a>,
    pub order: &'o mut Order,
}

/// Which body of a resource a need was read from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    /// The desired one, or the live one of what is pruned.
    Current,
    /// The live one, which an update or a deletion is about to end.
    Outgoing,
    /// That of a pod which the update leaves running.
    Lingering,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Only order.
    None,
    /// Keeping the dependent keeps it, but it may be taken from a dependent that is applied: it is optional, or
    /// the dependent does not name it.
    Loose,
    Firm,
}

/// An edge without its ends. It starts out required, on existence, for both phases and no use.
#[derive(Clone)]
pub(super) struct Need {
    rule: &'static str,
    reason: String,
    gate: Gate,
    holds: Moment,
    strength: Strength,
    usage: Use,
    phase: Phase,
    field: Option<String>,
}

impl Need {
    pub fn new(rule: &'static str, reason: impl Into<String>) -> Self {
        let (gate, holds, strength) = (Gate::Exists, Moment::Start, Strength::Required);
        Self { rule, reason: reason.into(), gate, holds, strength, usage: Use::None, phase: Phase::Both, field: None }
    }

    pub fn gate(self, gate: Gate) -> Self {
        Self { gate, ..self }
    }

    pub fn ready(self) -> Self {
        self.gate(Gate::Ready)
    }

    pub fn strength(self, strength: Strength) -> Self {
        Self { strength, ..self }
    }

    pub fn preferred(self) -> Self {
        self.strength(Strength::Preferred)
    }

    pub fn usage(self, usage: Use) -> Self {
        Self { usage, ..self }
    }

    pub fn phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    pub fn at(self, field: Field) -> Self {
        Self { field: field.exists().then(|| field.pointer()), ..self }
    }

    pub fn at_annotation(self, key: &str) -> Self {
        Self { field: Some(crate::kinds::annotation_pointer(key)), ..self }
    }

    /// The same need as a condition of readiness. Beside a preferred edge, it tells a wave not to wait for a
    /// member that can become ready only in a later wave.
    pub fn for_readiness(&self) -> Self {
        Self { holds: Moment::Readiness, usage: Use::None, phase: Phase::Apply, ..self.clone().preferred() }
    }

    /// A need for something to be gone. Where the server accepts the dependent beside it, as with a workload whose pods
    /// can wait, that is written first: if it is refused, the old one goes on running.
    pub fn making_way(self, is_accepted: bool) -> Self {
        if is_accepted { self.for_readiness() } else { self }.gate(Gate::Gone).strength(Strength::Declared)
    }

    pub fn between(self, dependent: Node, needs: Node, uses: bool) -> Edge {
        let Self { rule, reason, gate, holds, strength, phase, field, .. } = self;
        Edge { gate, holds, strength, uses, phase, field, ..Edge::new(dependent, needs, rule, reason) }
    }
}

impl<'a, 'o> Graph<'a, 'o> {
    pub fn new(input: &'a Input<'a>, order: &'o mut Order) -> Self {
        Self { input, order }
    }

    pub fn edge(&mut self, dependent: &Resource, needs: impl Into<Node>, need: Need) {
        let is_applied = dependent.intent() == Intent::Present
            && crate::releases::operation(self.input.batch, dependent) != Operation::Delete;
        let uses = need.usage == Use::Firm || (need.usage == Use::Loose && !is_applied);
        let needs = self.input.twins.as_found_by(dependent, needs.into());
        self.order.add(need.between(dependent.into(), needs, uses));
    }

    /// An edge for a reference in one version of the dependent.
    pub fn reference(&mut self, dependent: &Resource, version: Version, key: String, mut need: Need) {
        if version == Version::Lingering {
            if need.usage != Use::Firm || !self.input.pruned.contains(&key) {
                return;
            }
            let reason = format!("in a pod that is not replaced by itself, {}", need.reason);
            need = Need { reason, field: None, ..need.preferred() };
        }
        if version == Version::Outgoing {
            if need.usage == Use::None {
                return;
            }
            let phase = if dependent.intent() == Intent::Present { Phase::Handover } else { Phase::Delete };
            need = Need {
                reason: format!("in the live object, {}", need.reason),
                field: None,
                ..need.phase(phase).preferred()
            };
        }
        self.edge(dependent, Node::Key(key), need);
    }

    /// Each of `dependents` needs each of `needed`, through a group of this name where that saves edges.
    pub fn join(&mut self, dependents: &[&Resource], needed: &[&Resource], group: &str, need: &Need) {
        if dependents.len().saturating_mul(needed.len()) <= FEW_EDGES.max(dependents.len() + needed.len()) {
            for dependent in dependents {
                needed.iter().for_each(|needed| self.edge(dependent, *needed, need.clone()));
            }
            return;
        }
        for member in needed {
            let membership = Need { field: None, holds: Moment::Start, ..need.clone() };
            self.order.add(membership.between(Node::group(group), (*member).into(), need.usage != Use::None));
        }
        dependents.iter().for_each(|dependent| self.edge(dependent, Node::group(group), need.clone()));
    }
}

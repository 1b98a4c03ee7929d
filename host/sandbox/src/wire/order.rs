//! The answer of the ordering capability, on its way out.

use orchestrate_core::rules::{Edge, Gate, Moment, Node, Order, Phase, Provision, Reply, Sequence, Stage, Strength};

use super::{Answers, ordering};
use crate::text::line;

impl Answers<'_> {
    pub fn order(&self, reply: ordering::OrderReply) -> Result<Reply<Order>, String> {
        let ordering::Order { edges, provisions, sequences, findings, .. } = match reply {
            ordering::OrderReply::Ask(queries) => return self.ask(queries),
            ordering::OrderReply::Answer(order) => order,
        };
        let stages = sequences.iter().flat_map(|sequence| &sequence.stages);
        let staged: usize = stages.map(|stage| 1 + stage.members.len()).sum();
        self.count(edges.len() + provisions.len() + sequences.len() + staged, "edges")
            .map_err(|error| format!("{error}; a group joins n steps to m with n + m edges"))?;
        self.count(findings.len(), "findings")?;
        Ok(Reply::Answer(Order {
            edges: edges.into_iter().map(|edge| self.edge(edge)).collect(),
            provisions: provisions.into_iter().map(|provision| self.provision(provision)).collect(),
            sequences: sequences.into_iter().map(|sequence| self.sequence(sequence)).collect::<Result<_, _>>()?,
            remarks: findings.into_iter().map(|finding| self.remark(finding)).collect(),
        }))
    }

    fn edge(&self, edge: ordering::Edge) -> Edge {
        Edge {
            dependent: self.node(edge.dependent),
            needs: self.node(edge.needs),
            gate: gate(edge.gate),
            holds: match edge.holds {
                ordering::Moment::Start => Moment::Start,
                ordering::Moment::Readiness => Moment::Readiness,
            },
            strength: strength(edge.strength),
            uses: edge.uses,
            phase: phase(edge.phase),
            rule: line(edge.rule),
            reason: line(edge.reason),
            field: edge.field.map(line),
        }
    }

    fn node(&self, node: ordering::Node) -> Node {
        match node {
            ordering::Node::Step(id) => Node::Step(self.id(id)),
            ordering::Node::Key(key) => Node::Key(line(key)),
            ordering::Node::SharedKey(key) => Node::SharedKey(line(key)),
            ordering::Node::Named(id) => Node::Named(line(id)),
            ordering::Node::Group(name) => Node::Group(line(name)),
        }
    }

    fn provision(&self, provision: ordering::Provision) -> Provision {
        Provision {
            id: self.id(provision.id),
            key: line(provision.key),
            shared: provision.shared,
            gate: gate(provision.gate),
            strength: strength(provision.strength),
            rule: line(provision.rule),
            reason: line(provision.reason),
        }
    }

    fn sequence(&self, sequence: ordering::Sequence) -> Result<Sequence, String> {
        if sequence.phase == ordering::Phase::Handover {
            return Err("its sequence has the phase handover, which only an edge can have".into());
        }
        let stage = |stage: ordering::Stage| Stage {
            name: line(stage.name),
            members: stage.members.into_iter().map(|id| self.id(id)).collect(),
        };
        Ok(Sequence {
            stages: sequence.stages.into_iter().map(stage).collect(),
            phase: phase(sequence.phase),
            rule: line(sequence.rule),
        })
    }
}

fn gate(gate: ordering::Gate) -> Gate {
    match gate {
        ordering::Gate::Exists => Gate::Exists,
        ordering::Gate::Ready => Gate::Ready,
        ordering::Gate::State(state) => Gate::State(line(state)),
        ordering::Gate::Gone => Gate::Gone,
    }
}

fn strength(strength: ordering::Strength) -> Strength {
    match strength {
        ordering::Strength::Preferred => Strength::Preferred,
        ordering::Strength::Declared => Strength::Declared,
        ordering::Strength::Required => Strength::Required,
    }
}

fn phase(phase: ordering::Phase) -> Phase {
    match phase {
        ordering::Phase::Apply => Phase::Apply,
        ordering::Phase::Delete => Phase::Delete,
        ordering::Phase::Both => Phase::Both,
        ordering::Phase::Handover => Phase::Handover,
    }
}

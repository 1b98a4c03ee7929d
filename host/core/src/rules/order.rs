//! The answer of the ordering capability.

use std::fmt;

use super::Remark;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    Step(String),
    Key(String),
    SharedKey(String),
    Named(String),
    Group(String),
}

/// Ordered from the earliest to the latest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gate {
    Exists,
    State(String),
    Ready,
    Gone,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exists => "exists",
            Self::State(state) => state,
            Self::Ready => "ready",
            Self::Gone => "gone",
        })
    }
}

/// Ordered from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    Preferred,
    Declared,
    Required,
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preferred => "preferred",
            Self::Declared => "declared",
            Self::Required => "required",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Apply,
    Delete,
    Both,
    Handover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    Start,
    Readiness,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub dependent: Node,
    pub needs: Node,
    pub gate: Gate,
    pub holds: Moment,
    pub strength: Strength,
    pub uses: bool,
    pub phase: Phase,
    pub rule: String,
    pub reason: String,
    pub field: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provision {
    pub id: String,
    pub key: String,
    pub shared: bool,
    pub gate: Gate,
    pub strength: Strength,
    pub rule: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub name: String,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    pub stages: Vec<Stage>,
    pub phase: Phase,
    pub rule: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub edges: Vec<Edge>,
    pub provisions: Vec<Provision>,
    pub sequences: Vec<Sequence>,
    pub remarks: Vec<Remark>,
}

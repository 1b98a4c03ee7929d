//! Building the answer to [`Plugin::order`](crate::Plugin::order).

use crate::{Edge, Field, Finding, Gate, Moment, Node, Order, Phase, Provision, Resource, Sequence, Stage, Strength};

impl Order {
    pub(crate) fn empty() -> Self {
        Self { edges: vec![], provisions: vec![], sequences: vec![], findings: vec![], extensions: vec![] }
    }

    /// Adds an [`Edge`], a [`Provision`], a [`Sequence`] or a [`Finding`].
    pub fn add(&mut self, part: impl OrderPart) {
        part.add_to(self);
    }
}

/// What [`Order::add`] takes. Only this crate implements it.
pub trait OrderPart: sealed::Part {}

impl<T: sealed::Part> OrderPart for T {}

mod sealed {
    pub trait Part {
        fn add_to(self, order: &mut crate::Order);
    }
}

impl sealed::Part for Edge {
    fn add_to(self, order: &mut Order) {
        order.edges.push(self);
    }
}

impl sealed::Part for Provision {
    fn add_to(self, order: &mut Order) {
        order.provisions.push(self);
    }
}

impl sealed::Part for Sequence {
    fn add_to(self, order: &mut Order) {
        order.sequences.push(self);
    }
}

impl sealed::Part for Finding {
    fn add_to(self, order: &mut Order) {
        order.findings.push(self);
    }
}

impl Node {
    /// Whatever provides this [`key`](crate::key) on the same target. If nothing does, it is taken to exist.
    pub fn key(key: impl Into<String>) -> Self {
        Self::Key(key.into())
    }

    /// Whatever provides this key on any target.
    pub fn shared_key(key: impl Into<String>) -> Self {
        Self::SharedKey(key.into())
    }

    /// An id that the user wrote. If the input lacks it, it is awaited on the backend.
    pub fn named(id: impl Into<String>) -> Self {
        Self::Named(id.into())
    }

    /// A meeting point: "all of these before all of those" takes n + m edges through one, not n * m.
    pub fn group(name: impl Into<String>) -> Self {
        Self::Group(name.into())
    }
}

impl From<&Resource> for Node {
    fn from(resource: &Resource) -> Self {
        Self::Step(resource.id().into())
    }
}

impl From<&Node> for Node {
    fn from(node: &Node) -> Self {
        node.clone()
    }
}

impl Edge {
    /// "`dependent` needs `needs`", each a `&Resource` or a [`Node`].
    ///
    /// Unless changed, it is required, the dependent starts only once the other is ready, deletion runs the
    /// other way round, and keeping the dependent does not keep the other.
    pub fn new(dependent: impl Into<Node>, needs: impl Into<Node>, rule: &str, reason: impl Into<String>) -> Self {
        Self {
            dependent: dependent.into(),
            needs: needs.into(),
            gate: Gate::Ready,
            holds: Moment::Start,
            strength: Strength::Required,
            uses: false,
            phase: Phase::Both,
            rule: rule.into(),
            reason: reason.into(),
            field: None,
            extensions: Vec::new(),
        }
    }

    /// How far the needed resource must have come.
    pub fn gate(self, gate: Gate) -> Self {
        Self { gate, ..self }
    }

    /// Where edges form a cycle, the weakest give way.
    pub fn strength(self, strength: Strength) -> Self {
        Self { strength, ..self }
    }

    /// The other order is only slower or noisier.
    pub fn preferred(self) -> Self {
        self.strength(Strength::Preferred)
    }

    /// The dependent goes on using it: keeping the dependent keeps it too, and deleting it from under the
    /// dependent is refused.
    pub fn uses(self) -> Self {
        Self { uses: true, ..self }
    }

    /// Whether it orders applying, deleting or both.
    pub fn phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    /// It delays no start, but the dependent cannot become ready before the gate opens.
    pub fn holds_readiness(self) -> Self {
        Self { holds: Moment::Readiness, ..self }
    }

    /// Where the dependent says so. The host shows the file and line.
    pub fn at(self, field: Field) -> Self {
        Self { field: field.exists().then(|| field.pointer()), ..self }
    }

    /// The same, as a JSON pointer.
    pub fn at_pointer(self, pointer: impl Into<String>) -> Self {
        Self { field: Some(pointer.into()), ..self }
    }
}

impl Provision {
    /// "`provider` brings `key` about." Unless changed, the key is there once the provider is ready.
    pub fn new(provider: &Resource, key: impl Into<String>, rule: &str, reason: impl Into<String>) -> Self {
        Self {
            id: provider.id().into(),
            key: key.into(),
            shared: false,
            gate: Gate::Ready,
            strength: Strength::Required,
            rule: rule.into(),
            reason: reason.into(),
            extensions: Vec::new(),
        }
    }

    /// When the key is there. An edge through the key takes the later of the two gates.
    pub fn gate(self, gate: Gate) -> Self {
        Self { gate, ..self }
    }

    /// Edges through the key give way where they would close a cycle.
    pub fn preferred(self) -> Self {
        Self { strength: Strength::Preferred, ..self }
    }

    /// It answers [`Node::shared_key`] on every target, instead of [`Node::key`] on its own.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }
}

impl Sequence {
    /// Stages that follow one another, each ready before the next starts. Deletion runs backwards.
    pub fn new(rule: &str) -> Self {
        Self { stages: Vec::new(), phase: Phase::Both, rule: rule.into(), extensions: Vec::new() }
    }

    /// Appends a stage, such as `wave -1`.
    pub fn stage<'a>(mut self, name: impl Into<String>, members: impl IntoIterator<Item = &'a Resource>) -> Self {
        let members = members.into_iter().map(|member| member.id().into()).collect();
        self.stages.push(Stage { name: name.into(), members });
        self
    }

    /// Whether it orders applying, deleting or both.
    pub fn phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }
}

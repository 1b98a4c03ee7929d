//! One thing on a backend.

use crate::bindings::types;
use crate::json::Json;
use crate::{Field, Intent, Value};

/// The key of a resource, for [`Node::Key`](crate::Node::Key) and [`Provision`](crate::Provision).
///
/// `kind` is `Secret`, or with its group `Deployment.apps`.
pub fn key(kind: &str, namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) => [kind, "/", namespace, "/", name].concat(),
        None => [kind, "/", name].concat(),
    }
}

/// One thing on a backend. Its bodies are parsed when they are first read, and sensitive values in them read
/// `<sensitive>`.
#[derive(Clone, Debug)]
pub struct Resource {
    head: types::Resource,
    desired: Json,
    live: Json,
}

impl Resource {
    pub(crate) fn from_host(mut head: types::Resource) -> Self {
        Self { desired: Json::new(head.desired.take()), live: Json::new(head.live.take()), head }
    }

    /// Its id in this run. To refer to something by name, use a [`key`].
    pub fn id(&self) -> &str {
        &self.head.id
    }

    /// `kubernetes` or `juju`.
    pub fn provider(&self) -> &str {
        &self.head.provider
    }

    /// The API group; empty for Kubernetes' core group and for Juju.
    pub fn group(&self) -> &str {
        &self.head.group
    }

    /// Such as `Deployment` or `application`.
    pub fn kind(&self) -> &str {
        &self.head.kind
    }

    /// None when it is not in one.
    pub fn namespace(&self) -> Option<&str> {
        self.head.namespace.as_deref()
    }

    /// Its name on the backend.
    pub fn name(&self) -> &str {
        &self.head.name
    }

    /// It is of this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// `Kind.group`, or `Kind` where there is no group.
    pub fn group_kind(&self) -> String {
        if self.group().is_empty() { self.kind().into() } else { [self.kind(), ".", self.group()].concat() }
    }

    /// The key that it provides by existing: `Kind.group/namespace/name`.
    pub fn key(&self) -> String {
        key(&self.group_kind(), self.namespace(), self.name())
    }

    /// What the run means to do with it.
    pub fn intent(&self) -> Intent {
        self.head.intent
    }

    /// Its labels.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.head.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// One label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Its annotations, with those that `orchestrate.toml` adds.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.head.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// One annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// What the input says. Nothing when it is pruned, or was found by a query.
    pub fn desired(&self) -> Field<'_> {
        self.desired.root()
    }

    /// What the backend holds. Nothing when it holds nothing, or the run is offline.
    pub fn live(&self) -> Field<'_> {
        self.live.root()
    }

    /// The desired body if there is one, else the live one.
    pub fn body(&self) -> Field<'_> {
        if self.has_desired() { self.desired() } else { self.live() }
    }

    /// Whether there is a desired body, without parsing it.
    pub fn has_desired(&self) -> bool {
        self.desired.text.is_some()
    }

    /// Whether there is a live body, without parsing it.
    pub fn has_live(&self) -> bool {
        self.live.text.is_some()
    }

    /// Whether the JSON text of either body contains `text`. It parses nothing, so it is a quick way to pass
    /// over most of a large batch. `text` should hold nothing that JSON escapes.
    pub fn mentions(&self, text: &str) -> bool {
        [&self.desired, &self.live].iter().any(|body| body.text.as_ref().is_some_and(|body| body.contains(text)))
    }
}

/// Making resources for tests. For Kubernetes, [`testing::object`](crate::testing::object) is shorter.
impl Resource {
    /// A resource that is to be present, with no body.
    pub fn new(provider: &str, group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self::from_host(types::Resource {
            id: key(kind, namespace, name),
            provider: provider.into(),
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
            labels: Vec::new(),
            annotations: Vec::new(),
            intent: Intent::Present,
            desired: None,
            live: None,
            extensions: Vec::new(),
        })
    }

    /// Sets the desired body.
    pub fn with_desired(self, body: Value) -> Self {
        Self { desired: Json::new(Some(body.to_string())), ..self }
    }

    /// Sets the live body.
    pub fn with_live(self, body: Value) -> Self {
        Self { live: Json::new(Some(body.to_string())), ..self }
    }

    /// Sets the intent. What is pruned loses its desired body.
    pub fn with_intent(mut self, intent: Intent) -> Self {
        if intent == Intent::Pruned {
            self.desired = Json::default();
        }
        self.head.intent = intent;
        self
    }

    /// Adds a label.
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.head.labels.push((key.into(), value.into()));
        self
    }

    /// Adds an annotation.
    pub fn with_annotation(mut self, key: &str, value: &str) -> Self {
        self.head.annotations.push((key.into(), value.into()));
        self
    }
}

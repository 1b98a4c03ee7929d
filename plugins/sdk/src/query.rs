//! Asking the host for objects on the backend.

use crate::bindings::types;
use crate::{Extension, Query, Resource};

impl Query {
    /// Every object of a kind. The descriptor must list it under `kind` or `related_kind`.
    pub fn new(group: &str, kind: &str) -> Self {
        let (group, kind) = (group.into(), kind.into());
        Self { group, kind, namespace: None, name: None, labels: None, owner: None, extensions: Vec::new() }
    }

    /// Only in this namespace. It takes a name, or [`Resource::namespace`].
    pub fn within<'a>(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into().map(Into::into), ..self }
    }

    /// Only the one of this name.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Only those that match a label selector, such as `app=web,tier!=db`.
    pub fn labelled(self, selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    /// Only those that the object of this uid owns or, for events, that are about it.
    pub fn owned_by(self, uid: &str) -> Self {
        Self { owner: Some(uid.into()), ..self }
    }

    /// A query for every kind is [`Lookup::Forbidden`] if any kind cannot be listed, except these. Each is
    /// `Kind.group`, `*.group` or `*`.
    pub fn with_optional_kinds(mut self, kinds: &[&str]) -> Self {
        self.extensions.extend((!kinds.is_empty()).then(|| Extension::new("optional-kinds", kinds)));
        self
    }

    pub(crate) fn identity(&self) -> String {
        let filters = [&self.namespace, &self.name, &self.labels, &self.owner];
        let [namespace, name, labels, owner] = filters.map(|filter| filter.as_deref().unwrap_or("\u{1}"));
        let optional = self.extensions.iter().find(|each| each.name == "optional-kinds").map_or("", |each| &each.value);
        [&self.group, &self.kind, namespace, name, labels, owner, optional].join("\0")
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug)]
pub enum Lookup {
    /// Never empty. Each has a live body.
    Found(Vec<Resource>),
    /// There is none.
    NotFound,
    /// The backend would not say, which never means that there is none.
    Forbidden,
    /// No backend was asked.
    Offline,
}

impl Lookup {
    pub(crate) fn from_host(lookup: types::Lookup) -> Self {
        match lookup {
            types::Lookup::Found(found) => Self::Found(found.into_iter().map(Resource::from_host).collect()),
            types::Lookup::NotFound => Self::NotFound,
            types::Lookup::Forbidden => Self::Forbidden,
            types::Lookup::Offline => Self::Offline,
        }
    }

    /// What was found. An empty answer means "none" only if [`Self::is_known`].
    pub fn found(&self) -> &[Resource] {
        match self {
            Self::Found(found) => found,
            _ => &[],
        }
    }

    /// The first that was found.
    pub fn first(&self) -> Option<&Resource> {
        self.found().first()
    }

    /// The backend has answered, with something or with nothing.
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Found(_) | Self::NotFound)
    }
}

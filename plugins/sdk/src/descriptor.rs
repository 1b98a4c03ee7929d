//! Saying who a plugin is.

use crate::{Descriptor, KindPattern, Rule, Setting, SettingType, Value};

/// One of the things that a plugin can answer. Each is a method of [`Plugin`](crate::Plugin).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// `order`
    Ordering,
    /// `handle`
    Handling,
    /// `check`
    Policy,
    /// `assess`
    Readiness,
    /// `review`
    Deletion,
    /// `diagnose`
    Diagnosis,
}

impl Capability {
    pub(crate) fn name(self) -> String {
        String::from(match self {
            Self::Ordering => "ordering",
            Self::Handling => "handling",
            Self::Policy => "policy",
            Self::Readiness => "readiness",
            Self::Deletion => "deletion",
            Self::Diagnosis => "diagnosis",
        })
    }
}

impl Descriptor {
    /// `name` has lower-case letters, digits and dashes, and `summary` is one line.
    pub fn new(name: &str, version: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            summary: summary.into(),
            capabilities: Vec::new(),
            kinds: Vec::new(),
            related_kinds: Vec::new(),
            rules: Vec::new(),
            settings: Vec::new(),
            extensions: Vec::new(),
        }
    }

    /// The methods that the host is to call.
    pub fn capabilities(mut self, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        self.capabilities.extend(capabilities.into_iter().map(Capability::name));
        self
    }

    /// Resources that the plugin is asked about. It sees no others.
    pub fn kind(mut self, pattern: KindPattern) -> Self {
        self.kinds.push(pattern);
        self
    }

    /// Further resources that its queries may return.
    pub fn related_kind(mut self, pattern: KindPattern) -> Self {
        self.related_kinds.push(pattern);
        self
    }

    /// Declares a rule. Every answer names one, and users can switch it off as `PLUGIN/ID`.
    pub fn rule(self, id: &str, summary: &str) -> Self {
        self.declare(id, summary, false)
    }

    /// Declares a rule that keeps things from being deleted. A run that removes something warns when it is off.
    pub fn protective_rule(self, id: &str, summary: &str) -> Self {
        self.declare(id, summary, true)
    }

    /// Declares a setting, which users give as `--set PLUGIN.NAME=VALUE`.
    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Says that its verdicts name no other states, so that the host refuses a gate on another.
    pub fn states(mut self, states: &[&str]) -> Self {
        self.extensions.push(crate::Extension::new("states", states));
        self
    }

    /// Names kinds that hold nothing of value, as `Kind.group` or `*.group`. A guard that is about every kind does
    /// without these where they cannot be listed.
    pub fn optional_kinds(mut self, kinds: &[&str]) -> Self {
        self.extensions.push(crate::Extension::new("optional-kinds", kinds));
        self
    }

    fn declare(mut self, id: &str, summary: &str, protective: bool) -> Self {
        self.rules.push(Rule { id: id.into(), summary: summary.into(), protective, extensions: Vec::new() });
        self
    }
}

impl KindPattern {
    /// `*` matches anything, and a group such as `*.example.com` matches by suffix.
    pub fn new(provider: &str, group: &str, kind: &str) -> Self {
        Self { provider: provider.into(), group: group.into(), kind: kind.into(), capabilities: Vec::new() }
    }

    /// Kubernetes and OpenShift kinds. The core group is the empty string.
    pub fn kubernetes(group: &str, kind: &str) -> Self {
        Self::new("kubernetes", group, kind)
    }

    /// Juju kinds, such as `application`.
    pub fn juju(kind: &str) -> Self {
        Self::new("juju", "", kind)
    }

    /// Gives these kinds to some capabilities only, which spares the others' calls.
    pub fn only(self, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        Self { capabilities: capabilities.into_iter().map(Capability::name).collect(), ..self }
    }
}

impl Setting {
    /// A setting that is left out unless the user gives it.
    pub fn new(name: &str, accepts: SettingType, summary: &str) -> Self {
        Self { name: name.into(), summary: summary.into(), accepts, default_value: None, extensions: Vec::new() }
    }

    /// Its value when the user gives none. A duration is a number of seconds.
    pub fn default(self, value: impl Into<Value>) -> Self {
        Self { default_value: Some(value.into().to_string()), ..self }
    }
}

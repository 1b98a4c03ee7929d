//! What a plugin says of itself.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    Ordering,
    Handling,
    Policy,
    Readiness,
    Deletion,
    Diagnosis,
}

impl Capability {
    pub const ALL: [Self; 6] =
        [Self::Ordering, Self::Handling, Self::Policy, Self::Readiness, Self::Deletion, Self::Diagnosis];

    /// The name of its WIT interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ordering => "ordering",
            Self::Handling => "handling",
            Self::Policy => "policy",
            Self::Readiness => "readiness",
            Self::Deletion => "deletion",
            Self::Diagnosis => "diagnosis",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Descriptor {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub capabilities: Vec<Capability>,
    pub kinds: Vec<KindPattern>,
    pub related_kinds: Vec<KindPattern>,
    pub rules: Vec<Rule>,
    pub settings: Vec<Setting>,
    /// All the states that its verdicts name. None if it does not say.
    pub states: Option<Vec<String>>,
    /// Those that hold nothing of value, as `Kind.group` or `*.group`.
    pub optional_kinds: Vec<String>,
    /// Set by the host for rules that the user wrote in a file: those of them that guard deletion, with their kinds.
    /// With None, a plugin that reviews deletions guards as a whole.
    pub guards: Option<BTreeMap<String, Vec<KindPattern>>>,
    /// Set by the host. None for a component that is built in.
    pub provenance: Option<Provenance>,
}

#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// The file or reference, as the user gave it.
    pub source: String,
    pub digest: String,
}

impl Descriptor {
    /// Whether its rules come with the program, and so are there wherever that is.
    pub fn is_bundled(&self) -> bool {
        self.provenance.is_none() && self.guards.is_none()
    }

    /// Whether `capability` is to be called with resources of this kind.
    pub fn wants(&self, capability: Capability, provider: &str, group: &str, kind: &str) -> bool {
        self.capabilities.contains(&capability)
            && self.kinds.iter().any(|pattern| {
                (pattern.capabilities.is_empty() || pattern.capabilities.contains(&capability))
                    && pattern.matches(provider, group, kind)
            })
    }

    /// Whether a query may return resources of this kind.
    pub fn may_see(&self, provider: &str, group: &str, kind: &str) -> bool {
        self.kinds.iter().chain(&self.related_kinds).any(|pattern| pattern.matches(provider, group, kind))
    }
}

#[derive(Clone, Debug)]
pub struct KindPattern {
    pub provider: String,
    pub group: String,
    pub kind: String,
    /// Empty for all.
    pub capabilities: Vec<Capability>,
}

impl KindPattern {
    pub fn matches(&self, provider: &str, group: &str, kind: &str) -> bool {
        fn part(pattern: &str, text: &str) -> bool {
            pattern.strip_prefix('*').map_or(pattern == text, |suffix| text.ends_with(suffix))
        }
        part(&self.kind, kind) && part(&self.group, group) && part(&self.provider, provider)
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub id: String,
    pub summary: String,
    pub protective: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingType {
    Text,
    Integer,
    Boolean,
    Duration,
    TextList,
    Structured,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub summary: String,
    pub accepts: SettingType,
    pub default: Option<Value>,
}

//! Where a known value counts as a copy of the secret, and where as chance.
//!
//! A Secret holds hosts, tenants, classes and modes beside its passwords, and the same texts stand in labels,
//! references and statuses. Masking them there would blind the rules, and give the value away. A token in their
//! stead would keep comparisons between objects, but not those with a literal such as `Running` or `keep`.

use super::known::{Evidence, KnownValue};
use crate::credentials::Shape;

/// A password that looks like a name is seldom this long by chance.
const LONG_NAME: usize = 12;

/// The domains of the annotations that tools steer by.
const TOOLS: [&str; 12] = [
    "orchestrate",
    "orchestrate-template",
    "helm.sh",
    "argoproj.io",
    "fluxcd.io",
    "k14s.io",
    "werf.io",
    "k8s.io",
    "kubernetes.io",
    "openshift.io",
    "cert-manager.io",
    "cnrm.cloud.google.com",
];
/// Among those, the ones that hold free text.
const FREE_TEXT: [&str; 8] = [
    "ingress.kubernetes.io/",
    "notifications.",
    "applied",
    "original",
    "cause",
    "description",
    "message",
    "token-secret.value",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// What names, selects or classifies an object.
    Identity,
    /// The rest of a status, and text that we or a plugin made of masked resources.
    State,
    /// The rest of an object's structure.
    Structure,
    /// What a controller says in sentences, which rules search for phrases.
    Message,
    /// What is handed to an application: variables, arguments, files and options.
    Payload,
    /// Errors and logs, which no rule reads.
    Quotation,
}

impl Place {
    /// `is_whole` says that the value is all of its string.
    pub fn hides(self, entry: KnownValue, length: usize, is_whole: bool) -> bool {
        let KnownValue { shape, evidence, .. } = entry;
        let is_only_stored = evidence == Evidence::Stored;
        match (self, shape) {
            (Self::Identity, _) => false,
            (Self::Quotation, _) | (_, Shape::Random) => true,
            (Self::State, _) => evidence == Evidence::Declared && shape == Shape::Name,
            (Self::Structure, Shape::Name) => {
                evidence == Evidence::Declared || (!is_only_stored && length >= LONG_NAME)
            }
            (Self::Structure, Shape::Words) => evidence == Evidence::Declared,
            (Self::Message, Shape::Words) => !is_only_stored,
            (Self::Payload, Shape::Words) => !is_only_stored || !is_whole,
            (Self::Message | Self::Payload, Shape::Name) => true,
        }
    }

    /// In a diff, where no verdict is at stake.
    pub fn hides_from_people(self, entry: KnownValue, length: usize) -> bool {
        match self {
            Self::Identity | Self::State => entry.shape != Shape::Words && Self::Structure.hides(entry, length, true),
            Self::Structure => entry.shape != Shape::Words || entry.evidence != Evidence::Stored,
            Self::Message | Self::Payload | Self::Quotation => true,
        }
    }

    /// For a string with a space in it.
    pub fn of_sentence(self) -> Self {
        match self {
            Self::State => Self::Message,
            Self::Structure => Self::Payload,
            other => other,
        }
    }
}

/// The length of the `--name=` that an argument starts with. It says what the argument is, as a field's key does.
pub(super) fn flag_length(text: &str) -> usize {
    let name = text.split_inclusive('=').next().unwrap_or(text);
    if name.starts_with("--") && !name.contains(' ') && Shape::of(name) != Shape::Random { name.len() } else { 0 }
}

/// A field whose text, or list of texts, names or classifies something.
pub(super) fn is_term(key: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "Ref",
        "Refs",
        "Hash",
        "CSV",
        "Repository",
        "Name",
        "Names",
        "Namespace",
        "Namespaces",
        "Kind",
        "Type",
        "Class",
        "Policy",
        "Mode",
        "Modes",
        "Phase",
        "State",
        "Status",
        "Reason",
        "Version",
        "Versions",
        "Group",
        "Groups",
        "Revision",
        "Image",
        "Secret",
        "Secrets",
        "Time",
        "Timestamp",
    ];
    match key {
        "externalName" | "displayName" | "userName" => false,
        "name" | "names" | "namespace" | "namespaces" | "kind" | "type" | "class" | "phase" | "state" | "status"
        | "reason" | "life" | "version" | "versions" | "group" | "groups" | "plural" | "singular" | "scope" | "uid"
        | "image" | "tag" | "secret" | "secrets" | "configMap" | "configMaps" | "serviceAccount" | "operations"
        | "resources" | "verbs" | "provisioner" | "driver" | "resourceID" | "member" | "since" | "changed"
        | "application" | "applications" | "endpoint" | "endpoints" | "machine" | "machines" | "units" | "channel"
        | "base" | "users" | "role" | "host" | "hosts" | "hostname" | "cluster" | "external" | "folderId" | "model"
        | "parent" | "principal" | "placement" | "directive" => true,
        _ => has_capital(key) && ENDINGS.iter().any(|ending| key.ends_with(ending)),
    }
}

/// A field in which everything names or describes something, under keys of its owner's choosing too.
pub(super) fn holds_only_terms(key: &str) -> bool {
    matches!(
        key,
        "labels"
            | "selector"
            | "matchExpressions"
            | "tolerations"
            | "ownerReferences"
            | "finalizers"
            | "managedFields"
            | "involvedObject"
            | "openAPIV3Schema"
            | "bindings"
            | "principals"
            | "depends-on"
    ) || (has_capital(key) && ["Labels", "Selector", "KeyRef"].iter().any(|ending| key.ends_with(ending)))
}

/// Rules out most keys at once.
fn has_capital(key: &str) -> bool {
    key.bytes().any(|byte| byte.is_ascii_uppercase())
}

pub(super) fn is_tools_annotation(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let is_under = |tool: &&str| domain.strip_suffix(tool).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    TOOLS.iter().any(is_under) && !FREE_TEXT.iter().any(|part| key.contains(part))
}

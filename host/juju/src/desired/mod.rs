//! What the readers ask for, and the backend brings about.
//!
//! These types are the desired bodies that plugins see, so their JSON is a public format, described in
//! `docs/bundles.md`. Keys are in kebab case, and a field that is empty, false or unset is left out.
//!
//! A resource's target is its model: empty for the default one, else `[controller:][owner/]name` or a uuid.

mod action;
mod application;
mod directives;
mod keys;
mod late;
pub(crate) mod naming;
mod random;
mod secret;
mod sensitive;

use std::collections::BTreeMap;

use orchestrate_core::directives::{ENSURE, TIMEOUT};
use orchestrate_core::{Body, Name, Resource, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use action::Action;
pub use application::{Application, Charm, CharmResource, Exposure};
pub use directives::{Constraints, Device, Storage, base_of_series, parse_base, parse_constraints, series_of_base};
pub use keys::SshKey;
pub(crate) use keys::fingerprint;
pub(crate) use late::Query;
pub use late::{MachineField, Part, Unresolved, resolve};
pub(crate) use random::{Dice, shuffle};
pub use random::{Drawn, Random, Shape};
pub use secret::{Grant, Secret};
pub(crate) use sensitive::SensitiveFields;

/// The body of one kind of resource.
pub trait Desired: Serialize + DeserializeOwned {
    const KIND: &'static str;

    /// None for a resource of another kind, or one with no desired body.
    fn of(resource: &Resource) -> Option<Self> {
        let body = resource.desired.as_ref().filter(|_| resource.name.kind == Self::KIND)?;
        Self::deserialize(body.value()).ok()
    }

    fn name(name: &str) -> Name {
        Name::new("", Self::KIND, None, name)
    }

    /// `sensitive` lists JSON pointers into the body.
    fn to_resource(&self, model: &str, name: &str, sensitive: Vec<String>) -> Resource {
        let value = serde_json::to_value(self).expect("desired bodies have only strings as keys");
        let mut resource = Resource::new(Target::new(crate::PROVIDER, model), Self::name(name));
        resource.desired = Some(Body::with_sensitive(value, sensitive));
        resource
    }
}

macro_rules! kinds {
    ($($body:ty => $kind:literal),*) => {
        $(impl Desired for $body {
            const KIND: &'static str = $kind;
        })*
    };
}

kinds!(Model => "model", Machine => "machine", Application => "application", Unit => "unit");
kinds!(Relation => "relation", Offer => "offer", Saas => "saas");
kinds!(Secret => "secret", Grant => "grant", Action => "action", Pool => "storage-pool", SshKey => "ssh-key");

/// The annotations of an application that also hold for its units, its offers and the machines made for it.
pub(crate) fn inherited(annotations: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let passes = |key: &str| [ENSURE, TIMEOUT].contains(&key);
    annotations.iter().filter(|(key, _)| passes(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Bundle,
    Terraform,
}

/// The fields that every body has, at its top level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Common {
    pub format: Format,
    /// It must be there already, and is never written or deleted: a data source, or a machine named by id.
    #[serde(skip_serializing_if = "is_default")]
    pub existing: bool,
    /// What Terraform's `depends_on` and references put before it.
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<Dependency>,
    /// JSON pointers to the fields that Terraform's `ignore_changes` names.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_changes: Vec<String>,
}

impl Common {
    /// Whether the number of an application's units is left as it is.
    pub(crate) fn ignores_size(&self) -> bool {
        self.ignores("/units")
    }

    pub(crate) fn ignores(&self, field: &str) -> bool {
        self.ignore_changes.iter().any(|pointer| ["", field].contains(&pointer.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dependency {
    /// Its target.
    pub model: String,
    /// `KIND/NAME`.
    pub id: String,
}

/// `model/NAME`. Its target is the model itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Model {
    #[serde(flatten)]
    pub common: Common,
    #[serde(skip_serializing_if = "is_default")]
    pub cloud: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub region: Option<String>,
    /// The name of a cloud credential.
    #[serde(skip_serializing_if = "is_default")]
    pub credential: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub config: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Option<Constraints>,
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// `machine/KEY`: a machine or a container. The key is a label, and Juju chooses the id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Machine {
    #[serde(flatten)]
    pub common: Common,
    /// Juju's id, where the input or Terraform's state gives it. Unless the machine is `existing`, one that
    /// has gone is made anew.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// What Terraform's `moved` blocks say that it was called before, the latest first.
    #[serde(skip_serializing_if = "is_default")]
    pub former_keys: Vec<String>,
    /// `lxd` or `kvm`, for a container.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// The key of a container's host, which is always among the resources.
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<String>,
    /// The input does not declare it: a placement such as `lxd:0` brings it about.
    #[serde(skip_serializing_if = "is_default")]
    pub implied: bool,
    /// A hint for the cloud, such as `zone=a` or a MAAS host name.
    #[serde(skip_serializing_if = "is_default")]
    pub directive: Option<String>,
    /// Such as `ubuntu@22.04`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Option<Constraints>,
    #[serde(skip_serializing_if = "is_default")]
    pub disks: Vec<Storage>,
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// It is not ready until it has a host name.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for_hostname: bool,
}

/// `unit/APPLICATION/POSITION`. A Kubernetes bundle has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Unit {
    #[serde(flatten)]
    pub common: Common,
    pub application: String,
    /// Its place in the input, from 0. Juju chooses the real number.
    pub position: usize,
    /// The key of its machine, which is always among the resources. With none, it gets a new machine.
    #[serde(skip_serializing_if = "is_default")]
    pub machine: Option<String>,
}

/// `relation/A+B`, or `relation/A:x+B:y` where the pair is related more than once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Relation {
    #[serde(flatten)]
    pub common: Common,
    /// In sorted order.
    pub ends: [End; 2],
    /// The subnets that a relation across models sends from.
    #[serde(skip_serializing_if = "is_default")]
    pub via: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct End {
    /// An application or a saas. Terraform may name an application that is not in the input.
    pub application: String,
    /// Juju infers one that is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub saas: bool,
}

/// `application`, or `application:endpoint`.
impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.application)?;
        self.endpoint.iter().try_for_each(|endpoint| write!(f, ":{endpoint}"))
    }
}

/// `offer/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Offer {
    #[serde(flatten)]
    pub common: Common,
    pub application: String,
    pub endpoints: Vec<String>,
    /// `read`, `consume` or `admin`, by user.
    #[serde(skip_serializing_if = "is_default")]
    pub acl: BTreeMap<String, String>,
}

/// `saas/NAME`: another model's offer, consumed under that name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Saas {
    #[serde(flatten)]
    pub common: Common,
    /// `[controller:][owner/]model.offer`. For an offer of the same Terraform plan, what comes before the
    /// last dot is that offer's target, so it may be a uuid.
    pub url: String,
}

/// `storage-pool/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Pool {
    #[serde(flatten)]
    pub common: Common,
    #[serde(skip_serializing_if = "is_default")]
    pub provider: String,
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
}

/// The value of a charm's option. Terraform gives every one as a string.
pub type Options = BTreeMap<String, Value>;

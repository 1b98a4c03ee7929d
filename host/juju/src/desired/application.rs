//! The desired body of an application.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Common, Constraints, Device, Options, Part, Storage, is_default};

/// `application/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Application {
    #[serde(flatten)]
    pub common: Common,
    pub charm: Charm,
    /// How many units it has, or its scale. Terraform's default of 1 does not hold for a subordinate.
    pub units: usize,
    /// Its bundle has neither `num_units` nor `scale`, which to Juju means no units.
    #[serde(skip_serializing_if = "is_default")]
    pub uncounted: bool,
    /// Which of Terraform's `units`, `machines` and `placement` are set.
    #[serde(skip_serializing_if = "is_default")]
    pub sized_by: Vec<String>,
    /// It comes from a Kubernetes bundle, so it has a scale and no unit resources.
    #[serde(skip_serializing_if = "is_default")]
    pub kubernetes: bool,
    /// `key=value,...`, in a Kubernetes bundle.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub options: Options,
    /// Options whose text is known only once a machine or the model exists.
    #[serde(skip_serializing_if = "is_default")]
    pub late_options: BTreeMap<String, Vec<Part>>,
    /// With none, whatever it has stays.
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Option<Constraints>,
    /// Spaces by endpoint. The empty endpoint is the default.
    #[serde(skip_serializing_if = "is_default")]
    pub bindings: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub storage: BTreeMap<String, Storage>,
    #[serde(skip_serializing_if = "is_default")]
    pub devices: BTreeMap<String, Device>,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: BTreeMap<String, CharmResource>,
    /// By endpoint, where the empty one stands for all. With none it is not exposed, and with an empty map
    /// all of it is, to everyone.
    #[serde(skip_serializing_if = "is_default")]
    pub expose: Option<BTreeMap<String, Exposure>>,
    #[serde(skip_serializing_if = "is_default")]
    pub trust: bool,
    /// Without the `orchestrate/` ones.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

impl Application {
    /// Juju takes an option called `trust` for the field of that name.
    pub(crate) fn lift_trust(&mut self) -> Result<(), String> {
        let Some(value) = self.options.remove("trust").filter(|value| !value.is_null()) else { return Ok(()) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        self.trust |= text.parse::<bool>().map_err(|_| "the option trust is neither true nor false")?;
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charm {
    /// The bare name, without a store, owner, series or revision.
    pub name: String,
    /// A local charm: a folder or a `.charm` file, which exists.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub channel: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<u64>,
    /// Such as `ubuntu@22.04`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CharmResource {
    /// In the store.
    Revision(u64),
    /// A local file, which exists.
    File(PathBuf),
    Image {
        reference: String,
        #[serde(default, skip_serializing_if = "is_default")]
        username: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        password: Option<String>,
    },
}

impl CharmResource {
    /// The revision -1 asks for what Juju gives anyway, and is not the name of an image.
    pub(crate) fn is_latest(&self) -> bool {
        matches!(self, Self::Image { reference, .. } if reference == "-1")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exposure {
    #[serde(skip_serializing_if = "is_default")]
    pub spaces: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cidrs: Vec<String>,
}

//! The Secret in which a release's rendering is kept. It is a member like any other, so it is rolled back with them.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::{Name, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{HandEdits, HelmRelease, Manifest, pack, unpack};
use crate::object::{group_of, text_at};

const TYPE: &str = "orchestrate/rendering.v1";
const KEY: &str = "rendering.json.gz";
const MARKS: &str = "orchestrate/rendering";
/// The label with the id of the last rendering that was applied whole.
pub(crate) const DEPLOYED: &str = "orchestrate/deployed";
/// What a Secret holds.
const LARGEST: usize = 1 << 20;

/// This is a stored format: a later release must go on reading it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rendering {
    pub id: String,
    /// The name in its `Chart.yaml`.
    #[serde(default)]
    pub chart: String,
    /// The id of the one that was stored when this one was made.
    pub follows: String,
    pub occasion: Occasion,
    /// Helm's `.Release.Revision`.
    pub revision: u64,
    /// A digest of the chart and the values, as they were given.
    pub inputs: String,
    /// The same once Helm has merged the values, so that it does not matter where each is written.
    pub merged_inputs: String,
    /// A digest of what else the templates could see, but for `lookups`.
    pub surroundings: String,
    pub lookups: Vec<(Lookup, String)>,
    /// The files of `crds` folders that come with it.
    pub definitions: Vec<String>,
    pub manifests: Vec<Manifest>,
    pub notes: String,
    /// A digest of whom each certificate was for, as Helm gave them.
    #[serde(default)]
    pub subjects: BTreeSet<String>,
    /// The keys of values that Helm is given as integers, since it had them so when the release was its own.
    #[serde(default)]
    pub integers: BTreeSet<String>,
    #[serde(default)]
    pub hand_edits: HandEdits,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Occasion {
    Install,
    Upgrade,
    /// What it gives is there already: Helm has deployed it, or a person has changed a password to this.
    Adoption,
}

/// What the Secret says of its rendering in the open.
#[derive(Serialize, Deserialize)]
pub(crate) struct Marks {
    pub id: String,
    pub follows: String,
    pub occasion: Occasion,
    #[serde(default)]
    pub chart: String,
}

impl Marks {
    /// None for any other object.
    pub fn of(secret: &Value) -> Option<Self> {
        serde_json::from_str(secret["metadata"]["annotations"][MARKS].as_str()?).ok()
    }
}

impl Rendering {
    pub fn of(release: HelmRelease, occasion: Occasion) -> Self {
        let (follows, inputs, merged_inputs, surroundings, lookups, definitions) = Default::default();
        let (chart, subjects, integers, hand_edits) = Default::default();
        let (id, HelmRelease { revision, manifests, notes, .. }) = (format!("{:016x}", rand::random::<u64>()), release);
        Self {
            id,
            chart,
            follows,
            occasion,
            revision,
            inputs,
            merged_inputs,
            surroundings,
            lookups,
            definitions,
            manifests,
            notes,
            subjects,
            integers,
            hand_edits,
        }
    }

    pub fn secret_name(release: &str) -> String {
        format!("orchestrate.release.{release}")
    }

    pub fn secret(&self, release: &str, namespace: &str) -> Result<Value, Problem> {
        let (bytes, Self { id, follows, occasion, chart, .. }) = (pack(self), self);
        if bytes.len() > LARGEST {
            let problem = Problem::error(format!("release {release} is larger than a Secret's 1 MiB when compressed"));
            return Err(problem.hint("Helm has the same limit; move its CRDs into a `crds` folder, or split the chart"));
        }
        let marks =
            json!(Marks { id: id.clone(), follows: follows.clone(), occasion: *occasion, chart: chart.clone() })
                .to_string();
        let metadata =
            json!({"name": Self::secret_name(release), "namespace": namespace, "annotations": {MARKS: marks}});
        Ok(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": TYPE, "data": {KEY: BASE64_STANDARD.encode(bytes)}}),
        )
    }

    pub fn in_secret(secret: &Value) -> Option<Self> {
        unpack(&BASE64_STANDARD.decode(secret["data"][KEY].as_str().filter(|_| secret["type"] == TYPE)?).ok()?)
    }
}

/// A question of Helm's `lookup`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lookup {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// Empty for all.
    pub name: String,
}

/// Each with the digest of its answer.
pub(crate) type Lookups = BTreeMap<Lookup, String>;

impl Lookup {
    pub fn subject(&self) -> Name {
        Name::new(group_of(&self.api_version), &self.kind, self.namespace.as_deref(), &self.name)
    }

    /// An object with nothing but its name.
    pub fn as_object(&self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name, "namespace": self.namespace}})
    }

    pub fn digest(found: Option<&Value>) -> String {
        let Some(found) = found else { return String::new() };
        let objects = found["items"].as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
        let versions =
            objects.iter().flat_map(|it| ["/metadata/uid", "/metadata/resourceVersion"].map(|at| text_at(it, at)));
        hex::encode(Sha256::digest(Vec::from_iter(versions).join(" ")))
    }
}

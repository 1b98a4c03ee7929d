//! What a run leaves in Juju's annotations for later runs. There is no other state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::link::OpenModel;
use crate::client::{Lenient, RpcError, RpcResult};
use crate::desired::Format;

pub(super) const KEEP: &str = "orchestrate/keep";
/// On a machine: a [`MachineTag`].
pub(super) const MACHINE: &str = "orchestrate/machine";
/// On an application: the names of the options that the input set, so that a dropped one can be reset.
pub(super) const OPTIONS: &str = "orchestrate/options";
/// On an application: the digests of its local charm and of its uploaded resources.
pub(super) const UPLOADS: &str = "orchestrate/uploads";
/// On the model: an [`Adding`].
pub(super) const ADDING: &str = "orchestrate/adding";
/// On the model, followed by a name: a [`Membership`].
const MEMBERSHIP: &str = "orchestrate/members/";

pub(super) type Notes = BTreeMap<String, String>;

/// Which machine of which input this is. Keys such as `0` recur in every bundle, so the key is not enough.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct MachineTag {
    pub key: String,
    pub format: Format,
    /// The `--name` of the run.
    pub owner: Option<String>,
    /// Those that the input places on it, or in its containers.
    pub applications: BTreeSet<String>,
    pub adopted: bool,
    /// Made for a unit that the input does not place.
    pub spare: bool,
}

/// Written before machines are added, and removed once they are tagged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Adding {
    pub existing: BTreeSet<String>,
    pub machines: Vec<Expected>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Expected {
    pub tag: MachineTag,
    /// Empty for a machine that is no container.
    pub parent: String,
    pub base: Option<String>,
}

/// What belongs to one `--name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Membership {
    pub name: String,
    /// `KIND/NAME`. Units go with their application, and a relation has the endpoints that are known.
    pub members: BTreeSet<String>,
}

impl Membership {
    /// Juju allows no dot in a key.
    pub fn key(name: &str) -> String {
        format!("{MEMBERSHIP}{}", name.replace('%', "%25").replace('.', "%2E"))
    }

    pub fn all(model: &Notes) -> Vec<Self> {
        model.keys().filter(|key| key.starts_with(MEMBERSHIP)).filter_map(|key| decode(model, key)).collect()
    }
}

pub(super) fn decode<T: DeserializeOwned>(notes: &Notes, key: &str) -> Option<T> {
    serde_json::from_str(notes.get(key)?).ok()
}

pub(super) fn encode(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("records have only strings as keys")
}

pub(super) fn says_keep(notes: &Notes) -> bool {
    notes.get(KEEP).is_some_and(|value| value == "true")
}

/// By tag. An entity that has gone meanwhile has none.
pub(super) async fn read(model: &OpenModel, tags: &[String]) -> RpcResult<HashMap<String, Notes>> {
    let entities: Vec<Value> = tags.iter().map(|tag| json!({"tag": tag})).collect();
    let reply = model.connection.repeatable("Annotations", "Get", json!({"entities": entities})).await?;
    let mut all = HashMap::new();
    for (tag, result) in tags.iter().zip(reply["results"].items()) {
        // Juju also says "permission denied" of an entity that is not there.
        match RpcError::check(&result["error"]["error"]) {
            Err(error) if !error.is_not_found() && !error.has_code("unauthorized access") => return Err(error),
            _ => {}
        }
        let notes = result["annotations"].entries().map(|(key, value)| (key.clone(), value.text().to_owned()));
        all.insert(tag.clone(), notes.collect());
    }
    Ok(all)
}

/// An empty value removes its key.
pub(super) async fn write(model: &OpenModel, entities: &[(String, Notes)]) -> RpcResult<()> {
    // Unlike other bulk calls, this one lists only its failures, so its items cannot be told apart.
    let items: Vec<Value> = entities.iter().map(|(tag, notes)| json!({"entity": tag, "annotations": notes})).collect();
    let reply = model.connection.repeatable("Annotations", "Set", json!({"annotations": items})).await?;
    reply["results"].items().iter().try_for_each(|result| RpcError::check(&result["error"]))
}

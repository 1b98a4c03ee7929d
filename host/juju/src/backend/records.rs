//! What a run leaves in Juju's annotations for later runs. There is no other state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, stream};
use orchestrate_core::directives::{self, KEEP, PREFIX};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::link::OpenModel;
use crate::client::{Lenient, RpcError, RpcResult};
use crate::desired::{Constraints, Format, is_default};

/// Every record carries it. New fields leave it as it is; it rises when older releases would misread a record.
const VERSION: u64 = 1;

/// On a machine: a [`MachineTag`].
pub(super) const MACHINE: &str = "orchestrate/machine";
/// On an application or the model: what was [`Given`].
pub(super) const OPTIONS: &str = "orchestrate/options";
/// On an application: its [`Digests`].
pub(super) const UPLOADS: &str = "orchestrate/uploads";
/// On an application: its [`LastChange`].
pub(super) const CHANGED: &str = "orchestrate/changed";
/// On an application: the [`Grants`] of its offers.
pub(super) const GRANTS: &str = "orchestrate/grants";
/// On the model: what is [`Leaving`].
pub(super) const LEAVING: &str = "orchestrate/leaving";
/// On the model: what a run is [`Deploying`].
pub(super) const DEPLOYING: &str = "orchestrate/deploying";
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

/// What the input set, so that what it drops can be reset.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Given {
    /// Of options, or of a model's settings.
    pub names: BTreeSet<String>,
    /// The resources that were pinned to a revision.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub bindings: BTreeSet<String>,
    /// The model's constraints that Juju 4 stored as the application's own.
    #[serde(skip_serializing_if = "is_default")]
    pub inherited: Constraints,
}

/// By the tag of each application that a run is about to deploy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Deploying {
    pub given: BTreeMap<String, Given>,
}

/// Of a local charm and of uploaded resources.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Digests {
    pub digests: BTreeMap<String, String>,
    /// What the controller made of each: the charm's URL, and the resources' fingerprints.
    #[serde(skip_serializing_if = "is_default")]
    pub stored: BTreeMap<String, String>,
}

/// A change that some units may not have acted on yet. The times are the controller's, from just before the write.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LastChange {
    pub configured: String,
    pub refreshed: String,
    /// The units that ran at the refresh, each with the address of its pod.
    pub units: BTreeMap<String, String>,
}

/// The access that Juju 4 does not list: that of `everyone@external`, by the offer's uuid.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Grants {
    pub everyone: BTreeMap<String, String>,
}

/// The ids of the relations that were told to go, which status does not show. Juju never uses an id twice.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Leaving {
    pub relations: BTreeSet<u64>,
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

impl Adding {
    /// Whether each machine that it expects is among `tags`, by the id of its machine.
    pub fn is_met_by(&self, tags: &BTreeMap<String, MachineTag>) -> bool {
        let added: BTreeSet<_> =
            tags.iter().filter(|(id, _)| !self.existing.contains(*id)).map(|it| &it.1.key).collect();
        self.machines.iter().all(|expected| added.contains(&expected.tag.key))
    }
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

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    record: T,
}

pub(super) fn decode<T: DeserializeOwned>(notes: &Notes, key: &str) -> Option<T> {
    serde_json::from_str::<Versioned<T>>(notes.get(key)?).ok().map(|stored| stored.record)
}

/// A record that says nothing is empty text, which removes its key.
pub(super) fn encode<T: Default + PartialEq + Serialize>(record: &T) -> String {
    if *record == T::default() {
        return String::new();
    }
    serde_json::to_string(&Versioned { version: VERSION, record }).expect("records have only strings as keys")
}

/// The keys of the records that are there and cannot be read.
pub(super) fn damaged(notes: &Notes) -> impl Iterator<Item = &String> {
    notes.keys().filter(|key| match key.as_str() {
        MACHINE => decode::<MachineTag>(notes, key).is_none(),
        OPTIONS => decode::<Given>(notes, key).is_none(),
        CHANGED => decode::<LastChange>(notes, key).is_none(),
        GRANTS => decode::<Grants>(notes, key).is_none(),
        LEAVING => decode::<Leaving>(notes, key).is_none(),
        DEPLOYING => decode::<Deploying>(notes, key).is_none(),
        UPLOADS => decode::<Digests>(notes, key).is_none(),
        ADDING => decode::<Adding>(notes, key).is_none(),
        _ => key.starts_with(MEMBERSHIP) && decode::<Membership>(notes, key).is_none(),
    })
}

fn check_versions(tag: &str, notes: &Notes) -> RpcResult<()> {
    for (key, text) in notes.iter().filter(|(key, _)| key.starts_with(PREFIX)) {
        let version = serde_json::from_str::<Value>(text).ok().and_then(|record| record["version"].as_u64());
        if let Some(version) = version.filter(|version| *version > VERSION) {
            return Err(RpcError::Unusable(format!(
                "a newer orchestrate wrote the record {key} on {tag} (version {version}, and this one reads \
                 {VERSION}); upgrade to work on this model"
            )));
        }
    }
    Ok(())
}

pub(super) fn says_keep(notes: &Notes) -> bool {
    notes.get(KEEP).is_some_and(|value| directives::says_keep(value))
}

/// By tag. An entity that has gone meanwhile has none. It fails if the user may not read the model's own.
pub(super) async fn read(model: &OpenModel, tags: &[String]) -> RpcResult<HashMap<String, Notes>> {
    let entities: Vec<Value> = tags.iter().map(|tag| json!({"tag": tag})).collect();
    let reply = model.connection.repeatable("Annotations", "Get", json!({"entities": entities})).await?;
    if reply["results"].items().len() != tags.len() {
        return Err(RpcError::Lost("Annotations.Get did not answer for each entity".into()));
    }
    let mut all = HashMap::new();
    for (tag, result) in tags.iter().zip(reply["results"].items()) {
        // Juju also says "permission denied" of an entity that is not there, but the model is.
        let is_model = *tag == crate::client::tags::model(&model.entry.uuid);
        match RpcError::check(&result["error"]["error"]) {
            Err(error) if error.is_denied() && !is_model => {}
            Err(error) if !error.is_not_found() && !error.says("not found") => return Err(error),
            _ => {}
        }
        let notes = result["annotations"].entries().map(|(key, value)| (key.clone(), value.text().to_owned()));
        let notes = notes.filter(|(_, value)| !value.is_empty()).collect();
        check_versions(tag, &notes)?;
        all.insert(tag.clone(), notes);
    }
    Ok(all)
}

/// Sets annotations by tag, and leaves the others as they are. An empty value removes its key. No two calls may overlap.
pub(super) async fn write(model: &OpenModel, changes: &[(String, Notes)]) -> Vec<RpcResult<()>> {
    match write_together(model, changes).await {
        // Unlike other bulk calls, this one lists only its failures, so its items can be told apart only alone.
        Err(error) if !error.is_passing() && changes.len() > 1 => {
            stream::iter(0..changes.len()).then(|at| write_together(model, &changes[at..=at])).collect().await
        }
        outcome => vec![outcome; changes.len()],
    }
}

async fn write_together(model: &OpenModel, changes: &[(String, Notes)]) -> RpcResult<()> {
    // The first releases of Juju 4.0 replace all of an entity's annotations. Later ones merge, as 2.9 and 3.6 do.
    let mut entities = BTreeMap::<String, Notes>::new();
    if model.connection.major_version().await? >= 4 {
        entities.extend(read(model, &Vec::from_iter(changes.iter().map(|(tag, _)| tag.clone()))).await?);
    }
    for (tag, notes) in changes {
        entities.entry(tag.clone()).or_default().extend(notes.clone());
    }
    let items: Vec<Value> = entities.iter().map(|(tag, notes)| json!({"entity": tag, "annotations": notes})).collect();
    let reply = model.connection.repeatable("Annotations", "Set", json!({"annotations": items})).await?;
    reply["results"].items().iter().try_for_each(|result| RpcError::check(&result["error"]))
}

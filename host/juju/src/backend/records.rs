//! What a run leaves in Juju's annotations for later runs. There is no other state.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::Name;
use orchestrate_core::directives::{self, KEEP, PREFIX};
use orchestrate_core::revision::Revision;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::reach::Reach;
use crate::client::{RpcError, RpcResult};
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
/// On an application: whom it [`Served`].
pub(super) const SERVED: &str = "orchestrate/served";
/// On an application, followed by an action's key: an [`ActionRun`].
pub(super) const ACTION: &str = "orchestrate/action/";
/// On an application, followed by a secret's name: how it was [`Granted`].
const GRANTED: &str = "orchestrate/granted/";
/// On the model, followed by the id of a secret, a storage pool or an SSH key: that it was [`Made`].
pub(super) const MADE: &str = "orchestrate/made/";
/// On the model, followed by the id of a relation that was told to go, which status does not show. Juju never uses an
/// id twice. Runs side by side would overwrite each other's part of a list, so each relation has a key.
pub(super) const LEAVING: &str = "orchestrate/leaving/";
/// On the model, followed by an application's tag: a [`Deployment`].
pub(super) const DEPLOYING: &str = "orchestrate/deploying/";
/// On the model, by itself or followed by a slash and a run's token: an [`Adding`].
pub(super) const ADDING: &str = "orchestrate/adding";
/// On an application, whose annotations go with it: one without this is not the one that had it.
pub(super) const SEEN: &str = "orchestrate/seen";
/// On the model, followed by a run's token: a [`Claimant`] of the lock.
pub(super) const RUN: &str = "orchestrate/run/";
/// On the model, followed by a name: the last [`Claimant`] of that name that got the lock.
pub(super) const LAST_RUN: &str = "orchestrate/last-run/";
/// On the model, followed by a name: a [`Membership`].
const MEMBERSHIP: &str = "orchestrate/members/";
/// On the model, followed by a name: its [`RevisionLog`].
const HISTORY: &str = "orchestrate/revisions/";
/// In the input, on an application: the statuses that count as ready.
pub(super) const EXPECT_STATUS: &str = "orchestrate/expect-status";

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

/// An application that a run is about to deploy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Deployment {
    pub tag: String,
    /// The `--name` of the run.
    pub owner: Option<String>,
    pub given: Given,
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
    #[serde(skip_serializing_if = "is_default")]
    pub intended: Option<Intended>,
}

/// A refresh that was about to be sent. It took place if the application no longer has `content`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Intended {
    pub at: String,
    pub units: BTreeMap<String, String>,
    /// A digest of the charm's URL and the resources.
    pub content: String,
}

/// The access that Juju 4 does not list: that of `everyone@external`, by the offer's uuid.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Grants {
    pub everyone: BTreeMap<String, String>,
}

/// The applications whose relations moved away from one that is to be pruned. It stays until they work without it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Served {
    pub applications: BTreeSet<String>,
}

/// Says that a run made something which takes no annotations of its own, and of which input that was.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Made {
    /// `KIND/NAME`.
    pub name: String,
    /// A secret's, once Juju has said it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// The `--name` of the run.
    pub owner: Option<String>,
    /// Those of the input.
    pub applications: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub keep: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub random: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub value_version: Option<i64>,
}

/// Which input's list of applications a grant comes from.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Granted {
    pub listed_by: String,
    /// The `--name` of the run.
    pub owner: Option<String>,
    /// That input has made the secret too.
    pub with_secret: bool,
}

/// The last time that an action was sent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ActionRun {
    pub salt: String,
    /// Of the salt, the unit, the action, its arguments and its triggers.
    pub digest: String,
    /// The highest id among the application's tasks of that action, just before.
    pub newest: Option<u64>,
    /// Empty until Juju has answered.
    pub task: String,
    /// The task's last status, once a run has seen it end.
    pub outcome: String,
}

/// Written before machines are added, and removed once they are tagged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Adding {
    pub existing: BTreeSet<String>,
    pub machines: Vec<Expected>,
    /// Juju 4 abandons a call when its socket closes, and so may have added only the first few.
    #[serde(skip_serializing_if = "is_default")]
    pub may_stop_short: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Expected {
    pub tag: MachineTag,
    /// Empty for a machine that is no container.
    pub parent: String,
    pub base: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Constraints,
}

/// What belongs to one `--name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Membership {
    pub name: String,
    /// `KIND/NAME`. Units go with their application, and a relation has the endpoints that are known.
    pub members: BTreeSet<String>,
    /// The members that another name had first, and may change.
    #[serde(skip_serializing_if = "is_default")]
    pub borrowed: BTreeSet<String>,
    /// The applications that are known to bear the mark [`SEEN`]. One that lacks it now is somebody else's.
    #[serde(skip_serializing_if = "is_default")]
    pub marked: BTreeSet<String>,
}

/// The applies of one `--name`. It lasts as long as the [`Membership`].
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RevisionLog {
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// By member.
    pub expected: BTreeMap<String, Expectation>,
}

/// What the last input that had an application says about when it is ready.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Expectation {
    #[serde(skip_serializing_if = "is_default")]
    pub units: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<String>,
}

/// A run that holds the lock, or asks for it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Claimant {
    pub token: String,
    pub user: String,
    #[serde(flatten)]
    pub reach: Reach,
    /// It counts as dead once `renewals` has stood still for this long.
    pub milliseconds: u64,
    pub renewals: u64,
}

impl Adding {
    /// Whether each machine that it expects is among `tags`, by the id of its machine.
    pub fn is_met_by(&self, tags: &BTreeMap<String, MachineTag>) -> bool {
        let added: BTreeSet<_> =
            tags.iter().filter(|(id, _)| !self.existing.contains(*id)).map(|it| &it.1.key).collect();
        self.machines.iter().all(|expected| added.contains(&expected.tag.key))
    }
}

impl Made {
    pub fn key(name: &Name) -> String {
        format!("{MADE}{}", escaped(&name.to_string()))
    }
}

impl Granted {
    pub fn key(secret: &str) -> String {
        format!("{GRANTED}{}", escaped(secret))
    }
}

impl ActionRun {
    pub fn key(key: &str) -> String {
        format!("{ACTION}{}", escaped(key))
    }
}

impl RevisionLog {
    pub fn key(name: &str) -> String {
        format!("{HISTORY}{}", escaped(name))
    }

    pub fn text(&self, Membership { members, .. }: &Membership) -> String {
        let mut history = self.clone();
        history.expected.retain(|member, _| members.contains(member));
        if members.is_empty() { String::new() } else { encode(&history) }
    }
}

impl Membership {
    pub fn key(name: &str) -> String {
        format!("{MEMBERSHIP}{}", escaped(name))
    }

    /// The names whose records cannot be read.
    pub fn damaged(model: &Notes) -> impl Iterator<Item = String> {
        let escaped = damaged(model).filter_map(|key| key.strip_prefix(MEMBERSHIP));
        escaped.map(|name| name.replace("%2E", ".").replace("%25", "%"))
    }

    /// A record with no members is dropped.
    pub fn text(&self) -> String {
        let (borrowed, marked) = (&self.borrowed & &self.members, &self.marked & &self.members);
        if self.members.is_empty() { String::new() } else { encode(&Self { borrowed, marked, ..self.clone() }) }
    }

    pub fn all(model: &Notes) -> Vec<Self> {
        model.keys().filter(|key| key.starts_with(MEMBERSHIP)).filter_map(|key| decode(model, key)).collect()
    }
}

/// Juju allows no dot in a key.
pub(super) fn escaped(name: &str) -> String {
    name.replace('%', "%25").replace('.', "%2E")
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
        SERVED => decode::<Served>(notes, key).is_none(),
        UPLOADS => decode::<Digests>(notes, key).is_none(),
        _ if key.starts_with(DEPLOYING) => decode::<Deployment>(notes, key).is_none(),
        _ if key.starts_with(MADE) => decode::<Made>(notes, key).is_none(),
        _ if key.starts_with(GRANTED) => decode::<Granted>(notes, key).is_none(),
        _ if key.starts_with(ACTION) => decode::<ActionRun>(notes, key).is_none(),
        _ if key.starts_with(HISTORY) => decode::<RevisionLog>(notes, key).is_none(),
        _ if key.starts_with(ADDING) => decode::<Adding>(notes, key).is_none(),
        _ => key.starts_with(MEMBERSHIP) && decode::<Membership>(notes, key).is_none(),
    })
}

pub(super) fn check_versions(tag: &str, notes: &Notes) -> RpcResult<()> {
    #[derive(Deserialize)]
    struct VersionOnly {
        version: u64,
    }
    for (key, text) in notes.iter().filter(|(key, _)| key.starts_with(PREFIX)) {
        let version = serde_json::from_str::<VersionOnly>(text).ok().map(|record| record.version);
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

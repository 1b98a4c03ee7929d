//! Whether each unit has acted on the last change to its application.
//!
//! Juju accepts a write long before the units act on it, and status looks just as it did meanwhile. So a run
//! records when it wrote, by the controller's clock, and a unit is marked until it gives a sign from after that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::deployer::Deployer;
use super::drift::live_resources;
use super::ledger::Ledger;
use super::live::Unit;
use super::model_connection::OpenModel;
use super::records::{self, Intended, LastChange, Notes};
use super::snapshot::{Snapshot, time};
use crate::client::{Lenient, RpcResult, lock, tags};

/// Enough entries of an agent's history to reach back over a rollout's relation hooks.
const HISTORY_SIZE: u64 = 100;
/// A refresh that has not shown by then was never sent.
const LONGEST_CALL: SignedDuration = SignedDuration::from_secs(30);
/// An older resource has reached every unit that it is going to reach.
const LONGEST_ROLLOUT: SignedDuration = SignedDuration::from_mins(10);

/// By application: the part of its last change that some unit has not acted on yet.
#[derive(Default)]
pub(super) struct Signs(Mutex<HashMap<String, LastChange>>);

impl Signs {
    pub fn expect(&self, application: &str, change: LastChange) {
        lock(&self.0).insert(application.into(), change);
    }

    pub async fn mark(&self, model: &OpenModel, snapshot: &mut Snapshot) {
        let changes = lock(&self.0).clone();
        let (mut upgrading, mut reconfiguring) = (BTreeSet::new(), BTreeSet::new());
        for (application, recorded) in changes {
            let change = recorded.clone().resolved(model, &application, snapshot).await;
            let units = snapshot.units_of(&application);
            let awaited: Vec<&Unit> = units.iter().filter(|unit| change.units.contains_key(&unit.name)).collect();
            let upgraded = join_all(awaited.iter().map(|unit| has_upgraded(model, unit, &change))).await;
            let behind = awaited.iter().zip(upgraded).filter(|(_, upgraded)| !upgraded);
            let behind: BTreeSet<String> = behind.map(|(unit, _)| unit.name.clone()).collect();
            // A refresh that is not to be seen yet may still be on its way.
            let since = time(&change.configured).max(change.intended.as_ref().and_then(|it| time(&it.at)));
            let silent = units.iter().filter(|unit| time(&unit.agent.since) < since);
            let silent: Vec<String> = silent.map(|unit| unit.name.clone()).collect();
            // A write that was made meanwhile has not been looked at.
            if let Some(left) = lock(&self.0).get_mut(&application).filter(|known| **known == recorded) {
                *left = change.clone();
                left.units.retain(|unit, _| behind.contains(unit));
                if behind.is_empty() && silent.is_empty() && left.intended.is_none() {
                    *left = LastChange::default();
                }
            }
            if let Some(live) = snapshot.applications.get_mut(&application) {
                live.note_change(since.max(time(&change.refreshed)));
            }
            upgrading.extend(behind);
            reconfiguring.extend(silent);
        }
        for unit in snapshot.all_units_mut().filter(|_| !(upgrading.is_empty() && reconfiguring.is_empty())) {
            unit.upgrading |= upgrading.contains(&unit.name);
            unit.reconfiguring = reconfiguring.contains(&unit.name);
        }
    }
}

/// A later timestamp alone may come from another hook, which the old pod or charm ran while it waited its turn.
async fn has_upgraded(model: &OpenModel, unit: &Unit, change: &LastChange) -> bool {
    let refreshed = time(&change.refreshed);
    if time(&unit.agent.since) <= refreshed {
        return false;
    } else if unit.agent.status != "idle" {
        return unit.agent.status == "executing" && is_sign(&unit.agent.message);
    }
    let is_pod = unit.machine.is_none();
    if is_pod && !unit.address.is_empty() && change.units[&unit.name] != unit.address {
        return true;
    }
    let request = json!({"historyKind": "juju-unit", "tag": tags::unit(&unit.name), "filter": {"size": HISTORY_SIZE}});
    let reply = model.connection.repeatable("Client", "StatusHistory", json!({"requests": [request]})).await;
    let reply = reply.unwrap_or_default();
    // The history of Juju 4 has only whole seconds.
    let is_later = |entry: &&Value| match time(entry["since"].text()) {
        Some(since) if since.subsec_nanosecond() == 0 => Some(since.as_second()) >= refreshed.map(Timestamp::as_second),
        since => since > refreshed,
    };
    let (later, earlier): (Vec<_>, Vec<_>) =
        reply["results"][0]["history"]["statuses"].items().iter().partition(is_later);
    match (later.is_empty(), earlier.is_empty()) {
        // The controller keeps no history of it, or is behind with that.
        (true, _) => !is_pod,
        // The history has been pruned since.
        (false, true) => true,
        (false, false) => later.iter().any(|it| is_sign(it["info"].text())),
    }
}

fn is_sign(activity: &str) -> bool {
    ["upgrade-charm hook", "install hook"].iter().any(|hook| activity.ends_with(hook))
}

/// What a refresh changes. The controller fills in the rest of a store's resource whenever it fetches that.
pub(super) async fn content_of(model: &OpenModel, application: &str, charm_url: &str) -> RpcResult<String> {
    let identity = |it: &Value| {
        json!([it["name"], it["origin"], it[if it["origin"] == "store" { "revision" } else { "fingerprint" }]])
            .to_string()
    };
    let resources: BTreeSet<_> = live_resources(model, application).await?.iter().map(identity).collect();
    Ok(format!("{:x}", Sha256::digest(json!([charm_url, resources]).to_string())))
}

/// When each application that has units last got an upload or an image, where that was lately.
async fn recent_resources(model: &OpenModel, snapshot: &Snapshot) -> RpcResult<HashMap<String, Timestamp>> {
    let names: Vec<_> = snapshot.applications.values().filter(|it| !it.units.is_empty()).map(|it| &it.name).collect();
    let Some(now) = snapshot.time.filter(|_| !names.is_empty()) else { return Ok(HashMap::new()) };
    let entities: Vec<_> = names.iter().map(|name| json!({"tag": tags::application(name)})).collect();
    let reply = model.connection.repeatable("Resources", "ListResources", json!({"entities": entities})).await?;
    let latest = |(name, result): (&String, &Value)| {
        // The time of a store's file is that of its first use.
        let given =
            result["resources"].items().iter().filter(|it| it["origin"] == "upload" || it["type"] == "oci-image");
        let latest = given.filter_map(|it| time(it["timestamp"].text())).max()?;
        (now.duration_since(latest) < LONGEST_ROLLOUT).then(|| (name.clone(), latest))
    };
    Ok(names.into_iter().zip(reply["results"].items()).filter_map(latest).collect())
}

/// Takes up the changes of earlier runs and of other tools that units have yet to act on, and says if there are any.
pub(super) async fn expect(
    deployer: &Deployer,
    model: &OpenModel,
    ledger: &Ledger,
    snapshot: &Snapshot,
) -> RpcResult<bool> {
    let resources = match recent_resources(model, snapshot).await {
        Err(error) if error.is_denied() => HashMap::new(),
        resources => resources?,
    };
    let mut is_expected = false;
    for (name, application) in &snapshot.applications {
        let mut change: Option<LastChange> = ledger.record(&tags::application(name), records::CHANGED);
        let is_news = |at: &Timestamp| application.units.iter().any(|unit| time(&unit.agent.since) < Some(*at));
        if let Some(at) = resources.get(name).copied().filter(is_news) {
            let known = change.unwrap_or_default();
            let latest = time(&known.configured).max(Some(at));
            change = Some(known.configured_at(latest));
        }
        is_expected |= change.map(|change| deployer.link.signs.expect(name, change)).is_some();
    }
    Ok(is_expected)
}

pub(super) fn last_change(deployer: &Deployer, application: &str) -> LastChange {
    lock(&deployer.link.signs.0).get(application).cloned().unwrap_or_default()
}

/// Stored on the application too, for a later `wait` or for the run that follows a killed one.
pub(super) async fn note_change(deployer: &Deployer, application: &str, change: LastChange) -> RpcResult<()> {
    let notes = Notes::from([(records::CHANGED.into(), records::encode(&change))]);
    deployer.link.signs.expect(application, change);
    deployer.annotate(&tags::application(application), notes).await.map(drop)
}

/// Drops the records that have served. One that stays only costs a later run a second look.
pub(super) async fn forget_changes(deployer: &Deployer) {
    let mut served = lock(&deployer.link.signs.0).clone();
    served.retain(|_, change| *change == LastChange::default());
    for outcome in join_all(served.keys().map(|name| note_change(deployer, name, LastChange::default()))).await {
        outcome.unwrap_or_else(|error| tracing::debug!("a record of a change stays: {error}"));
    }
}

impl LastChange {
    pub fn configured_at(self, time: Option<Timestamp>) -> Self {
        Self { configured: time.map(|time| time.to_string()).unwrap_or_default(), ..self }
    }

    /// A unit that has yet to start will install the new charm, and never upgrade to it.
    pub fn refreshed_at(self, time: Option<Timestamp>, units: &[Unit]) -> Self {
        let Some(time) = time else { return self };
        let started = units.iter().filter(|unit| unit.agent.status != "allocating");
        let units: BTreeMap<_, _> = started.map(|unit| (unit.name.clone(), unit.address.clone())).collect();
        if units.is_empty() { self } else { Self { refreshed: time.to_string(), units, intended: None, ..self } }
    }

    pub fn intending(self, time: Option<Timestamp>, units: &[Unit], content: String) -> Self {
        let Self { refreshed: at, units, .. } = Self::default().refreshed_at(time, units);
        Self { intended: (!units.is_empty()).then_some(Intended { at, units, content }), ..self }
    }

    /// With an intended refresh turned into one that took place, or dropped once it is clear that it did not.
    async fn resolved(mut self, model: &OpenModel, application: &str, snapshot: &Snapshot) -> Self {
        let Some(intended) = self.intended.take() else { return self };
        let Some(url) = snapshot.charm_urls.get(application) else { return self };
        let age = snapshot.time.zip(time(&intended.at)).map(|(now, at)| now.duration_since(at));
        match content_of(model, application, url).await {
            Ok(content) if content != intended.content && !url.is_empty() => {
                Self { refreshed: intended.at, units: intended.units, ..self }
            }
            Ok(_) if age > Some(LONGEST_CALL) => self,
            _ => Self { intended: Some(intended), ..self },
        }
    }
}

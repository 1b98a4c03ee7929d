//! Whether each unit has acted on the last change to its application.
//!
//! Juju accepts a write long before the units act on it, and status looks just as it did meanwhile. So a run
//! records when it wrote, by the controller's clock, and a unit is marked until it gives a sign from after that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::link::OpenModel;
use super::live::Unit;
use super::records::{self, LastChange, Notes};
use super::session::Session;
use super::snapshot::{Snapshot, time};
use crate::client::{Lenient, RpcResult, lock, tags};

/// Enough entries of an agent's history to reach back over a rollout's relation hooks.
const HISTORY_SIZE: u64 = 100;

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
        for (application, change) in changes {
            let units = snapshot.units_of(&application);
            let awaited: Vec<&Unit> = units.iter().filter(|unit| change.units.contains_key(&unit.name)).collect();
            let upgraded = join_all(awaited.iter().map(|unit| has_upgraded(model, unit, &change))).await;
            let behind = awaited.iter().zip(upgraded).filter(|(_, upgraded)| !upgraded);
            let behind: BTreeSet<String> = behind.map(|(unit, _)| unit.name.clone()).collect();
            let silent = units.iter().filter(|unit| time(&unit.agent.since) < time(&change.configured));
            let silent: Vec<String> = silent.map(|unit| unit.name.clone()).collect();
            // A write that was made meanwhile has not been looked at.
            if let Some(left) = lock(&self.0).get_mut(&application).filter(|known| **known == change) {
                left.units.retain(|unit, _| behind.contains(unit));
                if behind.is_empty() && silent.is_empty() {
                    *left = LastChange::default();
                }
            }
            if let Some(live) = snapshot.applications.get_mut(&application) {
                live.note_change(time(&change.configured).max(time(&change.refreshed)));
            }
            upgrading.extend(behind);
            reconfiguring.extend(silent);
        }
        for unit in snapshot.all_units_mut() {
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

impl Session {
    pub fn last_change(&self, application: &str) -> LastChange {
        lock(&self.link.signs.0).get(application).cloned().unwrap_or_default()
    }

    /// Stored on the application too, for a later `wait` or for the run that follows a killed one.
    pub async fn note_change(&self, application: &str, change: LastChange) -> RpcResult<()> {
        let notes = Notes::from([(records::CHANGED.into(), records::encode(&change))]);
        self.link.signs.expect(application, change);
        self.annotate(&tags::application(application), notes).await.map(drop)
    }

    /// Drops the records that have served. One that stays only costs a later run a second look.
    pub async fn forget_changes(&self) {
        let mut served = lock(&self.link.signs.0).clone();
        served.retain(|_, change| *change == LastChange::default());
        for outcome in join_all(served.keys().map(|name| self.note_change(name, LastChange::default()))).await {
            outcome.unwrap_or_else(|error| tracing::debug!("a record of a change stays: {error}"));
        }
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
        if units.is_empty() { self } else { Self { refreshed: time.to_string(), units, ..self } }
    }
}

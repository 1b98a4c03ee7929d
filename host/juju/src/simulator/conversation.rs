//! One socket of the simulated controller: login, the facades that it serves, the time that calls take, and the watcher.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::contention::Write;
use super::facades::{self, Call};
use super::settings::{Reach, Version};
use super::world::{CONTROLLER_UUID, World};
use super::{Answer, Simulator, denied, done, refuse, views};
use crate::client::{Lenient, lock};

pub struct Conversation {
    simulator: Simulator,
    model: Option<String>,
    /// Its watcher says only that something changed.
    terse: bool,
    /// Its calls take time, and so can overlap.
    races: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Who has logged in.
    user: Option<String>,
    /// How much of the journal each watcher has sent, or None before its first reply.
    watchers: HashMap<String, Option<usize>>,
    started_watchers: u64,
}

impl Conversation {
    pub(super) fn new(simulator: Simulator, model: Option<&str>) -> Self {
        Self { simulator, model: model.map(Into::into), terse: false, races: false, state: Mutex::default() }
    }

    /// For our own client, which reads no delta. Making them would be a sixth of a rehearsal's work.
    pub(super) fn without_deltas(self) -> Self {
        Self { terse: true, ..self }
    }

    /// On 3.6, writes then collide, and status shows errors for what comes or goes while it is read.
    pub fn with_races(self) -> Self {
        let races = self.simulator.world().version() == Version::V3;
        Self { races, ..self }
    }

    /// The reply frame to a request frame. A write takes effect at once, even if its reply takes time.
    pub async fn answer(&self, frame: &Value) -> Value {
        let (facade, method) = (frame["type"].text(), frame["request"].text());
        let answer = match self.admit(facade, frame["version"].as_u64().unwrap_or_default(), method) {
            Err(refused) => Err(refused),
            // Go matches keys in any case, and python-libjuju relies on that here.
            Ok(()) if facade == "AllWatcher" => {
                self.watcher(method, frame.get("id").unwrap_or(&frame["Id"]).text()).await
            }
            Ok(()) if self.races && method == "FullStatus" => self.blurred_status(frame).await,
            Ok(()) => {
                let (answer, length) = self.call(facade, method, frame);
                if !length.is_zero() {
                    tokio::time::sleep(length).await;
                }
                answer
            }
        };
        match answer {
            Ok(response) => Value::from_iter([("request-id", frame["request-id"].clone()), ("response", response)]),
            Err(it) => {
                json!({"request-id": frame["request-id"], "error": it.message, "error-code": it.code, "response": {}})
            }
        }
    }

    fn admit(&self, facade: &str, version: u64, method: &str) -> Answer<()> {
        if facade == "Admin" {
            return Ok(());
        }
        let world = self.simulator.world();
        let is_v4 = world.version() == Version::V4;
        let known = world.version().facades().find(|(name, ..)| *name == facade && lock(&self.state).user.is_some());
        let Some((_, reach, versions)) = known else {
            let kind = if is_v4 { "facade" } else { "object" };
            return refuse("not implemented", format!("unknown {kind} type \"{facade}\""));
        };
        if !versions.contains(&version) && is_v4 {
            return refuse("not implemented", format!("unknown version {version} for facade type \"{facade}\""));
        } else if !versions.contains(&version) {
            return refuse("not implemented", format!("unknown version ({version}) of interface \"{facade}\""));
        }
        if !self.reaches(reach) {
            let socket = if self.model.is_some() { "model" } else { "controller" };
            return refuse("not supported", format!("facade \"{facade}\" not supported for {socket} API connection"));
        }
        let model = match self.model.as_ref().filter(|_| method != "Ping").map(|uuid| world.model(uuid)).transpose() {
            Err(_) if is_v4 => return refuse("", "getting model info: database not found"),
            model => model?,
        };
        if facade == "MachineManager" && model.is_some_and(|model| model.kubernetes) {
            return refuse("not supported", format!("facade \"{facade}\" not supported on container models"));
        }
        Ok(())
    }

    fn reaches(&self, reach: Reach) -> bool {
        reach == Reach::Both || (reach == Reach::Model) == self.model.is_some()
    }

    /// Also returns how long the call takes.
    fn call(&self, facade: &str, method: &str, frame: &Value) -> (Answer, Duration) {
        let world = &mut *self.simulator.world();
        let (version, params) = (frame["version"].as_u64().unwrap_or_default(), &frame["params"]);
        let (model, user) = (self.model.as_deref().unwrap_or(""), lock(&self.state).user.clone().unwrap_or_default());
        let write = if self.races { Write::of(method, params).zip(world.models.get_mut(model)) } else { None };
        let length = write.map_or(Some(Duration::ZERO), |(write, model)| write.begin(model));
        let (collided, length) = (length.is_none(), length.unwrap_or_default());
        let changes = |world: &World| {
            world.models.values().map(|it| it.journal.len() as u64 + it.clock.scheduled + 1).sum::<u64>()
        };
        let (before, ends) = (changes(world), world.now + length);
        let answer = match (facade, method) {
            ("Admin", _) => self.log_in(world, version, method, params),
            ("Client", "WatchAll") => self.start_watcher(world),
            _ => facades::dispatch(facade, method, Call { world, model, user: &user, version, params, collided, ends }),
        };
        if changes(world) != before {
            world.activity.change(|()| ());
        }
        let mut refusals = match &answer {
            Ok(response) => item_errors(response),
            Err(refused) => vec![refused.message.as_str()],
        };
        // Juju removes a machine with its last unit, which no client can time.
        refusals.retain(|message| method != "DestroyMachineWithParams" || !message.ends_with("not found"));
        if collided {
            world.collisions += 1;
        } else if !READS_OF_WHAT_MAY_HAVE_GONE.contains(&method) {
            world.refusals.extend(refusals.iter().map(|message| format!("{facade}.{method}: {message}")));
        }
        (answer, length)
    }

    /// Juju reads the entities and their statuses at different times.
    async fn blurred_status(&self, frame: &Value) -> Answer {
        let uuid = self.model.as_deref().unwrap_or_default();
        let (seen, length) = self.simulator.world().model(uuid).map(|it| (it.journal.len(), it.timing().write / 10))?;
        let mut status = self.call("Client", "FullStatus", frame).0?;
        tokio::time::sleep(length).await;
        if let Ok(model) = self.simulator.world().model(uuid) {
            model.journal[seen..].iter().for_each(|entity| views::blur(&mut status, model, entity));
        }
        Ok(status)
    }

    fn log_in(&self, world: &World, version: u64, method: &str, params: &Value) -> Answer {
        let model = self.model.as_ref().map(|uuid| world.model(uuid)).transpose()?;
        let Some(user) = &world.users.authenticate(version, method, params)? else {
            let macaroon = json!({});
            return Ok(json!({"discharge-required": macaroon, "discharge-required-error": "invalid login macaroon"}));
        };
        // A superuser with no grant is called an admin of the model, and yet is refused most calls.
        let by_rank = world.users.is_superuser(user).then_some("admin");
        let model_access = model.map_or(Some(""), |model| model.access.level(user).or(by_rank));
        let (Some(model_access), Some(controller_access)) = (model_access, world.users.controller.level(user)) else {
            return denied();
        };
        if lock(&self.state).user.replace(user.into()).is_some() {
            return refuse("", "already logged in");
        }
        let facades = world.version().facades().filter(|(_, reach, _)| self.reaches(*reach));
        let facades = facades.map(|(name, _, versions)| json!({"name": name, "versions": Vec::from_iter(versions)}));
        let mut reply = json!({
            "server-version": world.version().number(), "facades": facades.collect::<Vec<_>>(), "servers": [],
            "controller-tag": format!("controller-{CONTROLLER_UUID}"),
            "user-info": {
                "identity": format!("user-{user}"), "display-name": "",
                "controller-access": controller_access, "model-access": model_access,
            },
        });
        model.into_iter().for_each(|model| reply["model-tag"] = model.tag().into());
        Ok(reply)
    }

    fn start_watcher(&self, world: &World) -> Answer {
        if world.version() == Version::V4 {
            return refuse("not implemented", "WatchAll not implemented");
        }
        let mut state = lock(&self.state);
        state.started_watchers += 1;
        let id = state.started_watchers.to_string();
        state.watchers.insert(id.clone(), None);
        Ok(json!({"watcher-id": id}))
    }

    async fn watcher(&self, method: &str, id: &str) -> Answer {
        let activity = self.simulator.world().activity.clone();
        if !lock(&self.state).watchers.contains_key(id) {
            return refuse("not found", "unknown watcher id");
        }
        if method == "Stop" {
            lock(&self.state).watchers.remove(id);
            self.simulator.world().activity.change(|()| ());
            return done();
        }
        loop {
            let (seen, ()) = activity.get();
            let changed = activity.wait_for(|version, ()| (version > seen).then_some(()));
            match self.deltas(id)? {
                Ok(deltas) => return Ok(Value::from_iter([("deltas", deltas)])),
                Err(quiet) => _ = tokio::time::timeout(quiet, changed).await,
            }
        }
    }

    /// What has changed since the watcher's last reply, or else how long nothing will by itself.
    fn deltas(&self, id: &str) -> Answer<Result<Vec<Value>, Duration>> {
        let (world, mut state) = (self.simulator.world(), lock(&self.state));
        let model = world.model(self.model.as_deref().unwrap_or_default())?;
        let Some(sent) = state.watchers.get_mut(id) else { return refuse("stopped", "watcher was stopped") };
        let earlier = sent.replace(model.journal.len());
        if earlier == *sent {
            return Ok(Err(world.until_next_event(model).unwrap_or(Duration::from_secs(3600))));
        }
        if self.terse {
            return Ok(Ok(Vec::new()));
        }
        let changed: BTreeSet<_> = model.journal[earlier.unwrap_or(0)..].iter().collect();
        let deltas = changed.into_iter().map(|entity| views::delta(model, entity));
        Ok(Ok(deltas.filter(|delta| earlier.is_some() || delta[1] != "remove").collect()))
    }
}

/// Asking after something that has just gone breaks no law.
const READS_OF_WHAT_MAY_HAVE_GONE: [&str; 5] =
    ["FullStatus", "ApplicationsInfo", "ModelInfo", "StatusHistory", "UnitsInfo"];

fn item_errors(response: &Value) -> Vec<&str> {
    let items = ["results", "Results", "machines"].into_iter().flat_map(|key| response[key].items());
    items.filter_map(|item| item.get("error").unwrap_or(&item["Errors"][0])["message"].as_str()).collect()
}

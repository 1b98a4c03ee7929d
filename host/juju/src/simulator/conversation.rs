//! One socket of the simulated controller: login, facades, dispatch and the watcher.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::settings::{Reach, USER, Version};
use super::world::{CONTROLLER_UUID, World};
use super::{Answer, Simulator, applications, done, machines, models, offers, refuse, relations, store, views};
use crate::client::{Lenient, lock};

pub struct Conversation {
    simulator: Simulator,
    model: Option<String>,
    /// Its watcher says only that something changed.
    terse: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    logged_in: bool,
    /// How much of the journal each watcher has sent, or None before its first reply.
    watchers: HashMap<String, Option<usize>>,
    started_watchers: u64,
}

/// One request, and the world that it acts on.
pub(super) struct Call<'a> {
    pub world: &'a mut World,
    /// The uuid of the socket's model; empty on the controller's.
    pub model: &'a str,
    pub version: u64,
    pub params: &'a Value,
}

impl Call<'_> {
    pub fn model(&mut self) -> Answer<&mut super::model::Model> {
        self.world.model_mut(self.model)
    }
}

impl Conversation {
    pub(super) fn new(simulator: Simulator, model: Option<&str>) -> Self {
        Self { simulator, model: model.map(Into::into), terse: false, state: Mutex::default() }
    }

    /// For our own client, which reads no delta. Making them would be a sixth of a rehearsal's work.
    pub(super) fn without_deltas(self) -> Self {
        Self { terse: true, ..self }
    }

    /// The reply frame to a request frame. Only a watcher's takes time, and others may be answered meanwhile.
    pub async fn answer(&self, frame: &Value) -> Value {
        let (facade, method) = (frame["type"].text(), frame["request"].text());
        let answer = match self.admit(facade, frame["version"].as_u64().unwrap_or_default(), method) {
            Err(refused) => Err(refused),
            // Go matches keys in any case, and python-libjuju relies on that here.
            Ok(()) if facade == "AllWatcher" => {
                self.watcher(method, frame.get("id").unwrap_or(&frame["Id"]).text()).await
            }
            Ok(()) => self.call(facade, method, frame),
        };
        match answer {
            Ok(response) => Value::from_iter([("request-id", frame["request-id"].clone()), ("response", response)]),
            Err(it) => {
                json!({"request-id": frame["request-id"], "error": it.message, "error-code": it.code, "response": {}})
            }
        }
    }

    fn admit(&self, facade: &str, version: u64, method: &str) -> Answer<()> {
        if (facade, version) == ("Admin", 3) {
            return Ok(());
        }
        let world = self.simulator.world();
        let known = world.version().facades().find(|(name, ..)| *name == facade && lock(&self.state).logged_in);
        let Some((_, reach, versions)) = known else {
            return refuse("not implemented", format!("unknown facade type \"{facade}\""));
        };
        if !versions.contains(&version) {
            return refuse("not implemented", format!("unknown version {version} for facade type \"{facade}\""));
        }
        if !self.reaches(reach) {
            let socket = if self.model.is_some() { "model" } else { "controller" };
            return refuse("not supported", format!("facade \"{facade}\" not supported for {socket} API connection"));
        }
        let model = self.model.as_ref().filter(|_| method != "Ping").map(|uuid| world.model(uuid)).transpose()?;
        if facade == "MachineManager" && model.is_some_and(|model| model.kubernetes) {
            return refuse("not supported", format!("facade \"{facade}\" not supported on container models"));
        }
        Ok(())
    }

    fn reaches(&self, reach: Reach) -> bool {
        reach == Reach::Both || (reach == Reach::Model) == self.model.is_some()
    }

    fn call(&self, facade: &str, method: &str, frame: &Value) -> Answer {
        let world = &mut *self.simulator.world();
        let (version, params) = (frame["version"].as_u64().unwrap_or_default(), &frame["params"]);
        let changes = |world: &World| world.models.values().map(|model| model.journal.len() + 1).sum::<usize>();
        let before = changes(world);
        let answer = match (facade, method) {
            ("Admin", "Login") => self.log_in(world, params),
            ("Client", "WatchAll") => self.start_watcher(world),
            _ => dispatch(facade, method, Call { world, model: self.model.as_deref().unwrap_or(""), version, params }),
        };
        if changes(world) != before {
            world.activity.send_replace(());
        }
        let refusals = match &answer {
            Ok(response) => item_errors(response),
            Err(refused) => vec![refused.message.as_str()],
        };
        if !READS_OF_WHAT_MAY_HAVE_GONE.contains(&method) {
            world.refusals.extend(refusals.iter().map(|message| format!("{facade}.{method}: {message}")));
        }
        answer
    }

    fn log_in(&self, world: &World, params: &Value) -> Answer {
        let model = self.model.as_ref().map(|uuid| world.model(uuid)).transpose()?;
        if params["credentials"].text().is_empty() {
            let macaroon = json!({});
            return Ok(json!({"discharge-required": macaroon, "discharge-required-error": "invalid login macaroon"}));
        }
        if params["auth-tag"] != format!("user-{USER}") || params["credentials"] != *world.settings.password {
            return refuse("unauthorized access", "invalid entity name or password");
        }
        if std::mem::replace(&mut lock(&self.state).logged_in, true) {
            return refuse("", "already logged in");
        }
        let facades = world.version().facades().filter(|(_, reach, _)| self.reaches(*reach));
        let facades = facades.map(|(name, _, versions)| json!({"name": name, "versions": Vec::from_iter(versions)}));
        let mut reply = json!({
            "server-version": world.version().number(), "facades": facades.collect::<Vec<_>>(), "servers": [],
            "controller-tag": format!("controller-{CONTROLLER_UUID}"),
            "user-info": {
                "identity": format!("user-{USER}"), "display-name": USER,
                "controller-access": "superuser", "model-access": "admin",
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
        let mut activity = self.simulator.world().activity.subscribe();
        if !lock(&self.state).watchers.contains_key(id) {
            return refuse("not found", "unknown watcher id");
        }
        if method == "Stop" {
            lock(&self.state).watchers.remove(id);
            self.simulator.world().activity.send_replace(());
            return done();
        }
        loop {
            match self.deltas(id)? {
                Ok(deltas) => return Ok(Value::from_iter([("deltas", deltas)])),
                Err(quiet) => _ = tokio::time::timeout(quiet, activity.changed()).await,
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
const READS_OF_WHAT_MAY_HAVE_GONE: [&str; 3] = ["FullStatus", "ApplicationsInfo", "ModelInfo"];

fn item_errors(response: &Value) -> Vec<&str> {
    let items = ["results", "Results", "machines"].into_iter().flat_map(|key| response[key].items());
    items.filter_map(|item| item.get("error").unwrap_or(&item["Errors"][0])["message"].as_str()).collect()
}

fn dispatch(facade: &str, method: &str, call: Call) -> Answer {
    let version = call.version;
    let handler: fn(Call) -> Answer = match (facade, method) {
        ("Pinger", "Ping") => |_| done(),
        ("Client", "FullStatus") => |call| Ok(views::full_status(call.world, call.world.model(call.model)?)),
        ("Annotations", "Get") => models::annotations,
        ("Annotations", "Set") => models::annotate,
        ("Application", "AddRelation") => relations::add,
        ("Application", "AddUnits") => machines::add_units,
        ("Application", "ApplicationsInfo") => applications::info,
        ("Application", "Consume") => offers::consume,
        ("Application", "Deploy") => applications::deploy,
        ("Application", "DeployFromRepository") if version >= 19 => applications::deploy_from_repository,
        ("Application", "DestroyApplication") => applications::destroy,
        ("Application", "DestroyConsumedApplications") => offers::destroy_consumed,
        ("Application", "DestroyRelation") => relations::destroy,
        ("Application", "DestroyUnit") => machines::destroy_units,
        ("Application", "Expose") => applications::expose,
        ("Application", "Get") => applications::get,
        ("Application", "GetCharmURLOrigin") => store::url_and_origin,
        ("Application", "MergeBindings") => applications::bind,
        ("Application", "ScaleApplications") => machines::scale,
        ("Application", "SetCharm") => store::set_charm,
        ("Application", "SetConfigs") => applications::set_options,
        ("Application", "SetConstraints") => applications::set_constraints,
        ("Application", "Unexpose") => applications::unexpose,
        ("Application", "UnsetApplicationsConfig") => applications::reset_options,
        ("ApplicationOffers", "DestroyOffers") => offers::destroy,
        ("ApplicationOffers", "GetConsumeDetails") => offers::details,
        ("ApplicationOffers", "ListApplicationOffers") => offers::list,
        ("ApplicationOffers", "ModifyOfferAccess") => offers::grant,
        ("ApplicationOffers", "Offer") => offers::offer,
        ("Charms", "AddCharm") => store::add_charm,
        ("Charms", "CharmInfo") => store::charm_info,
        ("Charms", "ResolveCharms") => store::resolve,
        ("MachineManager", "AddMachines") => machines::add,
        ("MachineManager", "DestroyMachineWithParams") => machines::destroy,
        ("ModelConfig", "GetModelConstraints") => |mut call| Ok(json!({"constraints": call.model()?.constraints})),
        ("ModelConfig", "ModelGet") => models::config,
        ("ModelConfig", "ModelSet") => models::set_config,
        ("ModelConfig", "SetModelConstraints") => models::set_constraints,
        ("ModelManager", "CreateModel") => models::create,
        ("ModelManager", "DestroyModels") => models::destroy,
        ("ModelManager", "ListModels") => models::list,
        ("ModelManager", "ModelInfo") => models::info,
        ("Resources", "AddPendingResources") => store::add_pending_resources,
        ("Resources", "ListResources") => store::list_resources,
        ("Storage", "ListStorageDetails") => models::storage,
        _ => {
            let message = format!("unknown method \"{method}\" at version {version} for facade type \"{facade}\"");
            return refuse("not implemented", message);
        }
    };
    handler(call)
}

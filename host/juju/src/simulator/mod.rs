//! A model of a Juju controller, behind `--simulate` and the tests' TLS server.
//!
//! It answers the real protocol, enforces Juju's own laws with Juju's own words, and knows nothing of the
//! rules. Time passes by tokio's clock, so it is virtual on a paused runtime and real behind a socket.

mod access;
mod charm;
mod clock;
mod connector;
mod contention;
mod conversation;
mod facades;
mod laws;
mod log;
mod logins;
mod model;
mod presumption;
mod saved;
mod settings;
mod store;
mod views;
mod workers;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use connector::connector;
use serde_json::Value;
// The rest is for the project's tests, and no part of the library's interface.
#[doc(hidden)]
pub use {
    charm::{Behaviour, Charm},
    conversation::Conversation,
    settings::{Settings, Timing, Version},
};

use self::world::World;
use crate::client::lock;

#[doc(hidden)]
#[derive(Clone)]
pub struct Simulator(Arc<Mutex<World>>);

impl Simulator {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Mutex::new(World::new(settings))))
    }

    /// The world as it is by now.
    fn world(&self) -> MutexGuard<'_, World> {
        let mut world = lock(&self.0);
        world.advance();
        world
    }

    /// A model of `admin`, in which every space, pool, store and user that a call names exists. Returns its uuid.
    pub fn add_model(&self, name: &str, kubernetes: bool) -> String {
        let mut world = self.world();
        let model = world.add_model(name, settings::USER, None, kubernetes);
        model.presumes = true;
        model.uuid.clone()
    }

    /// Puts a revision of a charm in the store. Of any other charm, every endpoint and option is taken to exist.
    pub fn publish(&self, charm: Charm) {
        self.world().store.publish(charm);
    }

    /// Declares a resource of a charm in the store, known or not.
    pub fn publish_resource(&self, charm: &str, resource: &str) {
        let mut charm = Charm::clone(&self.world().charm(charm));
        charm.resources.entry(resource.into()).or_insert_with(|| charm::ResourceMeta::of_kind("file"));
        self.publish(charm);
    }

    /// Whether the store has a subordinate of this name.
    pub fn is_subordinate(&self, charm: &str) -> bool {
        self.world().charm(charm).subordinate
    }

    /// A new socket, on the model with this uuid or else on the controller.
    pub fn converse(&self, model: Option<&str>) -> Conversation {
        Conversation::new(self.clone(), model)
    }

    /// Takes a charm or a resource from `admin`.
    pub fn upload(&self, method: &str, path: &str, body: &[u8]) -> (u16, Value) {
        self.upload_as(settings::USER, method, path, body)
    }

    /// Takes a charm or a resource at an HTTP path with its query. It returns the status and the JSON body.
    pub fn upload_as(&self, user: &str, method: &str, path: &str, body: &[u8]) -> (u16, Value) {
        let mut world = self.world();
        let reply = facades::upload(&mut world, user, method, path, body);
        world.activity.change(|()| ());
        reply
    }

    /// The `FullStatus` of a model, as a superuser sees it. Here and below, a model is `NAME` or `OWNER/NAME`.
    pub fn status(&self, model: &str) -> Option<Value> {
        let world = self.world();
        world.models.values().find(|it| it.is_called(model)).map(|it| views::full_status(&world, it, settings::USER))
    }

    /// Each hook that has run in a model, after the name of its unit.
    pub fn hooks(&self, model: &str) -> Vec<(String, String)> {
        self.world().models.values().find(|it| it.is_called(model)).map(|it| it.hooks.clone()).unwrap_or_default()
    }

    /// Cuts a machine off from the controller for good.
    pub fn lose_agent(&self, model: &str, machine: &str) {
        let mut world = self.world();
        let models = world.models.values_mut().filter(|it| it.is_called(model));
        models.filter_map(|it| it.machines.get_mut(machine)).for_each(|it| it.lost = true);
    }

    /// Prunes the results of a model's actions, as Juju does after two weeks.
    pub fn prune_tasks(&self, model: &str) {
        self.world().models.values_mut().filter(|it| it.is_called(model)).for_each(|it| it.tasks.clear());
    }

    /// Deletes an application's charm from under it, as a lost race does.
    pub fn lose_charm(&self, model: &str, application: &str) {
        for model in self.world().models.values_mut().filter(|it| it.is_called(model)) {
            model.charms.remove(&model.applications[application].source.url);
        }
    }

    /// Has the old images' records written back this long after the next refresh, as 3.6 does if it was reading them.
    pub fn undo_next_refresh(&self, model: &str, after: Duration) {
        self.world().models.values_mut().filter(|it| it.is_called(model)).for_each(|it| it.write_back = Some(after));
    }

    /// Every refusal so far, as `Facade.Method: message`, but for those of writes that collided.
    pub fn refusals(&self) -> Vec<String> {
        self.world().refusals.clone()
    }

    /// How many writes have lost to another one.
    pub fn collisions(&self) -> usize {
        self.world().collisions
    }
}

/// The controller's refusal of a call, or of one of its items.
#[derive(Clone, Debug)]
struct Refused {
    code: &'static str,
    message: String,
}

type Answer<T = Value> = Result<T, Refused>;

fn refuse<T>(code: &'static str, message: impl Into<String>) -> Answer<T> {
    Err(Refused { code, message: message.into() })
}

fn not_found(what: impl std::fmt::Display) -> Refused {
    Refused { code: "not found", message: format!("{what} not found") }
}

fn denied<T>() -> Answer<T> {
    refuse("unauthorized access", "permission denied")
}

impl Refused {
    /// Says what was being done, as each layer of Juju does.
    fn during(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    fn to_json(&self) -> Value {
        serde_json::json!({"message": self.message, "code": self.code})
    }
}

/// Answers a bulk call item by item. An item that succeeds has no `error` key, not even a null one.
fn each(items: &Value, mut answer: impl FnMut(&Value) -> Answer) -> Value {
    let items = items.as_array().into_iter().flatten();
    let results = items.map(|item| answer(item).unwrap_or_else(|it| serde_json::json!({"error": it.to_json()})));
    Value::from_iter([("results", Value::from_iter(results))])
}

fn done() -> Answer {
    Ok(serde_json::json!({}))
}

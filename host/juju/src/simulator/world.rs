//! The simulated controller: its users, its models, its charm store and its time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;
use tokio::time::Instant;

use super::access::Users;
use super::charm::Charm;
use super::clock::Clock;
use super::model::{Entity, Model, Relation};
use super::settings::{CLOUD, KUBERNETES, Settings, Version};
use super::store::Store;
use super::workers::Terms;
use super::{Answer, Refused};
use crate::latest::Latest;
use crate::simulator::workers::removal;

pub(super) const CONTROLLER_UUID: &str = "c0000000-0000-4000-8000-000000000000";

pub(super) struct World {
    pub settings: Arc<Settings>,
    pub users: Users,
    /// By uuid.
    pub models: BTreeMap<String, Model>,
    /// Before 4.0, a model whose socket says that it has gone is still listed until this time.
    pub lingering: Vec<(Duration, Model)>,
    pub store: Store,
    /// Whether each model that is yet to be created will be one of Kubernetes if it names no cloud, by its name.
    pub expected_types: HashMap<String, bool>,
    pub refusals: Vec<String>,
    pub collisions: usize,
    /// Signalled by every call that may have changed something.
    pub activity: Arc<Latest<()>>,
    pub now: Duration,
    /// The first call's time, since the clock may be that of a runtime which did not exist before.
    started: Option<Instant>,
    created: u64,
}

/// A relation of another model to an offer.
pub(super) struct Connection<'a> {
    pub consumer: &'a Model,
    /// The offer's name in that model.
    pub saas: &'a str,
    pub relation: &'a Relation,
}

impl World {
    pub fn new(settings: Settings) -> Self {
        Self {
            users: Users::new(&settings.password),
            settings: Arc::new(settings),
            models: BTreeMap::new(),
            lingering: Vec::new(),
            store: Store::default(),
            expected_types: HashMap::new(),
            refusals: Vec::new(),
            collisions: 0,
            activity: Arc::default(),
            now: Duration::ZERO,
            started: None,
            created: 0,
        }
    }

    pub fn version(&self) -> Version {
        self.settings.version
    }

    pub fn advance(&mut self) {
        self.now = self.now.max(self.started.get_or_insert_with(Instant::now).elapsed());
        self.models.values_mut().for_each(|model| model.advance(self.now));
        let until = self.now + self.settings.timing.removal;
        self.lingering
            .extend(self.models.extract_if(.., |_, model| removal::has_gone(model)).map(|(_, model)| (until, model)));
        self.lingering.retain(|(until, model)| *until > self.now && model.version() < Version::V4);
    }

    /// How long until something next happens in the model by itself.
    pub fn until_next_event(&self, model: &Model) -> Option<Duration> {
        model.clock.events.first_key_value().map(|((time, _), _)| time.saturating_sub(self.now))
    }

    pub fn add_model(&mut self, name: &str, owner: &str, uuid: Option<&str>, kubernetes: bool) -> &mut Model {
        self.created += 1;
        let uuid = uuid.map_or_else(|| format!("{:08x}-0000-4000-8000-000000000000", self.created), Into::into);
        let mut model = Model {
            name: name.into(),
            owner: owner.into(),
            uuid: uuid.clone(),
            cloud: if kubernetes { KUBERNETES } else { CLOUD }.into(),
            region: "default".into(),
            kubernetes,
            constraints: json!({}),
            clock: Clock {
                now: self.now,
                settings: self.settings.clone(),
                random: self.settings.seed.map(|seed| StdRng::seed_from_u64(seed ^ (self.created << 32))),
                ..Clock::default()
            },
            ..Model::default()
        };
        model.status.set("available", "", self.now);
        model.access.set(owner, "admin");
        self.models.entry(uuid).or_insert(model)
    }

    pub fn model(&self, uuid: &str) -> Answer<&Model> {
        self.models.get(uuid).ok_or_else(|| unknown_model(uuid))
    }

    pub fn model_mut(&mut self, uuid: &str) -> Answer<&mut Model> {
        self.models.get_mut(uuid).ok_or_else(|| unknown_model(uuid))
    }

    pub fn charm(&self, name: &str) -> Arc<Charm> {
        self.store.newest(name)
    }

    pub fn administers(&self, user: &str, model: &Model) -> bool {
        self.users.is_superuser(user) || model.access.level(user) == Some("admin")
    }

    pub fn connections(&self, model: &Model, offer: &str) -> Vec<Connection<'_>> {
        let mut connections = Vec::new();
        for consumer in self.models.values() {
            for (saas, _) in consumer.saas.iter().filter(|(_, it)| it.is_of(&model.uuid, offer)) {
                connections.extend(consumer.relations_of(saas).map(|(_, relation)| Connection {
                    consumer,
                    saas,
                    relation,
                }));
            }
        }
        connections
    }

    /// Removes an offer from under its consumers, who keep a `terminated` saas before 4.0 and none in it.
    pub fn withdraw_offer(&mut self, uuid: &str, offer: &str) {
        if let Some(model) = self.models.get_mut(uuid) {
            model.offers.remove(offer);
            model.journal.push(Entity::Other);
        }
        for consumer in self.models.values_mut() {
            let names = consumer.saas.iter().filter(|(_, it)| it.is_of(uuid, offer)).map(|(name, _)| name.clone());
            for name in names.collect::<Vec<_>>() {
                let now = consumer.clock.now;
                consumer.saas.entry(name.clone()).and_modify(|saas| saas.terminated = Some(now));
                consumer.journal.push(Entity::Other);
                if consumer.version() == Version::V4 {
                    removal::destroy_saas(consumer, &name, Terms::default());
                } else {
                    removal::destroy_relations_of(consumer, &name, Terms::default());
                }
            }
        }
    }
}

fn unknown_model(uuid: &str) -> Refused {
    Refused { code: "model not found", message: format!("unknown model: \"{uuid}\"") }
}

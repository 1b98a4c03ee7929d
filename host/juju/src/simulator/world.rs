//! The simulated controller: its models, its charm store and its time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::charm::Charm;
use super::model::{Clock, Model};
use super::settings::{Settings, Version};
use super::{Answer, Refused};

pub(super) const CONTROLLER_UUID: &str = "c0000000-0000-4000-8000-000000000000";

pub(super) struct World {
    pub settings: Arc<Settings>,
    /// By uuid.
    pub models: BTreeMap<String, Model>,
    /// By name.
    pub store: HashMap<String, Arc<Charm>>,
    /// Whether each model that is yet to be created will be one of Kubernetes if it names no cloud, by its name.
    pub expected_types: HashMap<String, bool>,
    pub refusals: Vec<String>,
    /// Signalled by every call that may have changed something.
    pub activity: watch::Sender<()>,
    /// The first call's time, since the clock may be that of a runtime which did not exist before.
    started: Option<Instant>,
    now: Duration,
    created: u64,
}

impl World {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            models: BTreeMap::new(),
            store: HashMap::new(),
            expected_types: HashMap::new(),
            refusals: Vec::new(),
            activity: watch::Sender::new(()),
            started: None,
            now: Duration::ZERO,
            created: 0,
        }
    }

    pub fn version(&self) -> Version {
        self.settings.version
    }

    pub fn advance(&mut self) {
        self.now = self.now.max(self.started.get_or_insert_with(Instant::now).elapsed());
        self.models.values_mut().for_each(|model| model.advance(self.now));
        self.models.retain(|_, it| !(it.dying && it.applications.is_empty() && it.machines.is_empty()));
    }

    /// How long until something next happens in the model by itself.
    pub fn until_next_event(&self, model: &Model) -> Option<Duration> {
        model.clock.events.first_key_value().map(|((time, _), _)| time.saturating_sub(self.now))
    }

    pub fn add_model(&mut self, name: &str, owner: &str, uuid: Option<&str>, kubernetes: bool) -> &mut Model {
        self.created += 1;
        let uuid = uuid.map_or_else(|| format!("{:08x}-0000-4000-8000-000000000000", self.created), Into::into);
        let given = self.settings.model_config.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let config = [("name", name), ("default-base", ""), ("charmhub-url", "")].into_iter().chain(given);
        let model = Model {
            name: name.into(),
            owner: owner.into(),
            uuid: uuid.clone(),
            cloud: if kubernetes { "kubernetes" } else { "cloud" }.into(),
            region: "default".into(),
            kubernetes,
            dying: false,
            config: config.map(|(key, value)| (key.into(), value.into())).collect(),
            constraints: json!({}),
            machines: Default::default(),
            applications: Default::default(),
            units: Default::default(),
            relations: Default::default(),
            offers: Default::default(),
            saas: Default::default(),
            storage: Default::default(),
            annotations: Default::default(),
            charms: Default::default(),
            pending_resources: Default::default(),
            presumed_attachments: Default::default(),
            journal: Vec::new(),
            hooks: Vec::new(),
            sequences: Default::default(),
            clock: Clock {
                now: self.now,
                settings: self.settings.clone(),
                random: self.settings.seed.map(|seed| StdRng::seed_from_u64(seed ^ (self.created << 32))),
                events: BTreeMap::new(),
                scheduled: 0,
            },
        };
        self.models.entry(uuid).or_insert(model)
    }

    pub fn model(&self, uuid: &str) -> Answer<&Model> {
        self.models.get(uuid).ok_or_else(|| unknown_model(uuid))
    }

    pub fn model_mut(&mut self, uuid: &str) -> Answer<&mut Model> {
        self.models.get_mut(uuid).ok_or_else(|| unknown_model(uuid))
    }

    pub fn charm(&self, name: &str) -> Arc<Charm> {
        self.store.get(name).cloned().unwrap_or_else(|| Arc::new(Charm::unknown(name)))
    }

    /// How many relations other models have to an offer.
    pub fn connections(&self, model: &Model, offer: &str) -> usize {
        let count = |consumer: &Model| {
            let names = consumer.saas.iter().filter(|(_, saas)| saas.source_model == model.uuid && saas.offer == offer);
            names.map(|(name, _)| consumer.relations.values().filter(|it| it.has(name)).count()).sum::<usize>()
        };
        self.models.values().map(count).sum()
    }
}

fn unknown_model(uuid: &str) -> Refused {
    Refused { code: "model not found", message: format!("unknown model: \"{uuid}\"") }
}

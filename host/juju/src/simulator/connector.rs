//! Runs the real backend against the simulator in the same process, and notes which laws a run's order breaks.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use orchestrate_core::backend::{
    self, Backend, BackendError, BackendResult, Connector, Deletion, Handling, Preview, Request, Survey, Written,
};
use orchestrate_core::observed::{Matching, Observed};
use orchestrate_core::revision::Revisions;
use orchestrate_core::rules::{Gate, LogSource, Lookup, Query};
use orchestrate_core::simulation::{self, Refusal, Simulation, SimulationReport};
use orchestrate_core::{Body, Name, Problem, Resource, Target};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::settings::USER;
use super::{Conversation, Settings, Simulator, laws, saved};
use crate::backend::{Controllers, Juju, Options, split_url};
use crate::client::{
    Account, Controller, Headers, ModelName, RpcError, RpcResult, Socket, Transport, Upload, Uploaded, lock,
};
use crate::desired::{Application, Desired, Saas};

const CURRENT_MODEL: &str = "default";
const ROUND_TRIP: Duration = Duration::from_millis(20);
/// Juju reads each machine and unit for a status. A client rests as long as that took, so it polls a large model less.
const STATUS_PER_HUNDRED: Duration = Duration::from_millis(400);
const SLOWEST_STATUS: Duration = Duration::from_secs(60);
/// With a seed, the controller is busy as well.
const BUSY_STATUS_PER_ENTITY: Duration = Duration::from_millis(100);
const SLOWEST_BUSY_STATUS: Duration = Duration::from_secs(15);
/// With a seed, the share of calls whose socket drops, before or after they take effect.
const DROP_RATE: f64 = 0.01;

/// A simulated controller in which every model, charm and offer that the input names exists.
pub fn connector(simulation: Simulation, options: Options) -> Arc<dyn simulation::Simulator> {
    let (missing_images, added_clouds) = (Vec::new(), Vec::new());
    let settings =
        Settings { seed: simulation.seed, largest_pod: u64::MAX, missing_images, added_clouds, ..Settings::default() };
    Simulator::new(settings).connector(options)
}

impl Simulator {
    /// Drives this simulator with no socket between.
    pub fn connector(&self, options: Options) -> Arc<dyn simulation::Simulator> {
        let settings = self.world().settings.clone();
        let random = settings.seed.map(|seed| Arc::new(Mutex::new(StdRng::seed_from_u64(seed))));
        let account = Account::with_password(USER, &settings.password);
        let run = Arc::new(Observer { simulator: self.clone(), seen: Mutex::default() });
        let transport = Arc::new(InProcess { simulator: self.clone(), random, run: run.clone() });
        let controller = Arc::new(Controller::new("the simulator".into(), transport, account));
        let juju = Juju::new(Controllers::Single(controller, CURRENT_MODEL), options);
        Arc::new(Simulated { juju, observed: OnceLock::new(), run })
    }
}

#[derive(Clone)]
struct InProcess {
    simulator: Simulator,
    random: Option<Arc<Mutex<StdRng>>>,
    run: Arc<Observer>,
}

struct InProcessSocket {
    transport: InProcess,
    conversation: Conversation,
    closed: AtomicBool,
}

#[async_trait]
impl Transport for InProcess {
    async fn dial(&self, model: Option<&str>) -> RpcResult<Arc<dyn Socket>> {
        let conversation = self.simulator.converse(model).without_deltas();
        let conversation = if self.random.is_some() { conversation.with_races() } else { conversation };
        Ok(Arc::new(InProcessSocket { transport: self.clone(), conversation, closed: false.into() }))
    }

    async fn upload(&self, request: Upload) -> RpcResult<Uploaded> {
        let (status, body) = self.simulator.upload(request.method, &request.path, &request.body);
        Ok(Uploaded { status, charm_url: None, body })
    }

    async fn read_stream(&self, path: &str, _: Headers) -> RpcResult<Vec<Value>> {
        Ok(self.simulator.log(Some(USER), path))
    }
}

impl InProcessSocket {
    /// Takes the time that putting a status together does.
    async fn gather_status(&self) {
        let InProcess { simulator, random, run } = &self.transport;
        let size = simulator.world().models.values().map(|it| it.machines.len() + it.units.len()).sum::<usize>() as u32;
        let busy = random.as_ref().map(|_| SLOWEST_BUSY_STATUS.min(BUSY_STATUS_PER_ENTITY * size));
        let started = Instant::now();
        sleep(SLOWEST_STATUS.min(STATUS_PER_HUNDRED * (size / 100) + busy.unwrap_or_default())).await;
        // After a run's last write no order is left to get wrong. So a large model, whose every status is dear, is
        // given longer to come to rest.
        let is_past_writes = || lock(&run.seen).unwritten.as_ref().is_some_and(HashSet::is_empty);
        let is_at_work = || simulator.world().models.values().any(|model| !model.clock.events.is_empty());
        while busy == Some(SLOWEST_BUSY_STATUS)
            && started.elapsed() < SLOWEST_STATUS
            && is_past_writes()
            && is_at_work()
        {
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Carries a frame one way.
    async fn travel(&self) -> RpcResult<()> {
        let (factor, drops) = self.transport.random.as_ref().map_or((1, false), |random| {
            let mut random = lock(random);
            (random.random_range(1..=10), random.random_bool(DROP_RATE / 2.0))
        });
        sleep(ROUND_TRIP / 2 * factor).await;
        if drops {
            self.closed.store(true, Ordering::Relaxed);
            return Err(RpcError::Lost("lost the connection to the controller".into()));
        }
        Ok(())
    }
}

#[async_trait]
impl Socket for InProcessSocket {
    async fn exchange(&self, frame: Value) -> RpcResult<Value> {
        self.travel().await?;
        if frame["request"] == "FullStatus" {
            self.gather_status().await;
        }
        let reply = self.conversation.answer(&frame).await;
        self.travel().await.map(|()| reply)
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }
}

struct Simulated {
    juju: Juju,
    observed: OnceLock<Arc<Observed>>,
    run: Arc<Observer>,
}

struct Observer {
    simulator: Simulator,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The latest survey of every target.
    resources: Vec<Resource>,
    assumed: BTreeSet<(Target, Name)>,
    refusals: Vec<Refusal>,
    /// What the run that has begun has yet to write, and all that it deletes. None between runs.
    unwritten: Option<HashSet<(Target, Name)>>,
}

#[async_trait]
impl Connector for Simulated {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        let saved = self.observed.get().and_then(|it| it.on(&Target::new(crate::PROVIDER, target)));
        if let Some(saved) = &saved {
            self.run.simulator.world().start_from(&model_named(ModelName::parse(target)), saved);
        }
        let (inner, target) = (self.juju.connect(target).await?, Target::new(crate::PROVIDER, target));
        let is_from_saved = saved.is_some_and(|it| it.all().next().is_some());
        Ok(Arc::new(Watched { inner, run: self.run.clone(), target, is_from_saved }))
    }
}

impl simulation::Simulator for Simulated {
    fn report(&self) -> SimulationReport {
        let seen = lock(&self.run.seen);
        SimulationReport { assumed: seen.assumed.len(), refusals: seen.refusals.clone() }
    }

    fn start_from(&self, observed: &Arc<Observed>) {
        self.observed.get_or_init(|| observed.clone());
    }

    fn matching(&self) -> Matching {
        saved::matching()
    }
}

/// The model that a target or an offer's URL names. All controllers are the one simulator.
pub(super) fn model_named(name: ModelName) -> ModelName {
    if name.name.is_empty() { ModelName::parse(CURRENT_MODEL) } else { name }
}

struct Watched {
    inner: Arc<dyn Backend>,
    run: Arc<Observer>,
    target: Target,
    is_from_saved: bool,
}

impl Watched {
    fn note(&self, resource: &Resource, gate: Gate, error: &BackendError) {
        let mut seen = lock(&self.run.seen);
        if let Some(awaited) = laws::awaited(resource, &gate, &error.message, &seen.resources) {
            let (subject, awaited) = (identity(resource), identity(awaited));
            if !seen.refusals.iter().any(|known| known.subject == subject && known.awaited == awaited) {
                seen.refusals.push(Refusal { subject, awaited, gate, message: error.message.clone() });
            }
        }
    }
}

fn identity(resource: &Resource) -> (Target, Name) {
    (resource.target.clone(), resource.name.clone())
}

#[async_trait]
impl Backend for Watched {
    fn describe(&self) -> String {
        self.inner.describe()
    }

    async fn lock(&self, application: Option<&str>) -> BackendResult<()> {
        self.inner.lock(application).await
    }

    async fn unlock(&self) -> BackendResult<()> {
        self.inner.unlock().await
    }

    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey> {
        self.run.simulator.world().presume(&model_named(ModelName::parse(&self.target.name)), &resources);
        let mut survey = self.inner.survey(resources, request).await?;
        survey.facts.extend(self.is_from_saved.then(crate::backend::unsaved_fields));
        let mut seen = lock(&self.run.seen);
        seen.resources.retain(|resource| resource.target != self.target);
        seen.resources.extend(survey.resources.iter().cloned());
        Ok(survey)
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        let resource = self.inner.resolve(id).await?;
        if let Some(resource) = &resource {
            let model = model_named(ModelName::parse(&self.target.name));
            self.run.simulator.world().presume_awaited(&model, &resource.name);
        }
        Ok(resource)
    }

    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        let is_outside = |saas: &Saas| laws::offer_at(&saas.url, &lock(&self.run.seen).resources).is_none();
        for saas in applied.iter().filter_map(|resource| Saas::of(resource)).filter(is_outside) {
            let (model, offer) = split_url(&saas.url);
            self.run.simulator.world().presume_offer(&model_named(model), offer);
        }
        self.inner.begin(applied, removed).await?;
        let writes = applied.iter().chain(removed).map(|resource| identity(resource));
        lock(&self.run.seen).unwritten.get_or_insert_default().extend(writes);
        Ok(())
    }

    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        if let Some(application) = Application::of(resource).filter(|it| it.charm.path.is_none())
            && self.run.simulator.world().charm(&application.charm.name).endpoints.is_none()
        {
            lock(&self.run.seen).assumed.insert(identity(resource));
        }
        let written =
            self.inner.apply(resource, handling).await.inspect_err(|error| self.note(resource, Gate::Exists, error))?;
        lock(&self.run.seen).unwritten.iter_mut().for_each(|unwritten| _ = unwritten.remove(&identity(resource)));
        Ok(written)
    }

    fn keeps(&self, resource: &Resource, live: &Body) -> Option<String> {
        self.inner.keeps(resource, live)
    }

    async fn delete(&self, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()> {
        self.inner.delete(resource, deletion).await.inspect_err(|error| self.note(resource, Gate::Gone, error))
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        self.inner.watch(resource)
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        self.inner.lookup(query).await
    }

    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        self.inner.watch_related(query)
    }

    async fn logs(&self, source: &LogSource) -> BackendResult<String> {
        self.inner.logs(source).await
    }

    async fn preview(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
        self.inner.preview(resource, handling).await
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        lock(&self.run.seen).unwritten = None;
        self.inner.finish(released).await
    }

    async fn confirm(&self) -> BackendResult<()> {
        self.inner.confirm().await
    }

    async fn forget(&self, application: &str) -> BackendResult<Option<usize>> {
        self.inner.forget(application).await
    }

    async fn applications(&self) -> BackendResult<Vec<backend::Application>> {
        self.inner.applications().await
    }

    fn revisions(&self) -> Option<&dyn Revisions> {
        self.inner.revisions()
    }
}

//! The backend against a simulator whose frames are meddled with, in virtual time and with no rules.

mod faults;
mod fuzz;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use orchestrate_core::backend::{Backend, BackendError, BackendResult, Connector, ErrorKind, Handling, Request};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Resource};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Controllers, Juju, Options};
use crate::client::{
    Account, Controller, Headers, Lenient, RpcError, RpcResult, Socket, Transport, Upload, Uploaded, lock,
};
use crate::desired::{Application, Desired, Machine, Offer, Relation, Saas, Unit};
use crate::simulator::{Conversation, Settings, Simulator, Version};

const MODEL: &str = "default";
/// A call to the backend that takes longer hangs.
const FOREVER: Duration = Duration::from_secs(24 * 3600);

/// `quick` of them, unless `ORCHESTRATE_JUJU_CASES` asks for more.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("ORCHESTRATE_JUJU_CASES").map_or(quick, |count| count.parse().unwrap())
}

/// What becomes of one request.
enum Meddling {
    None,
    /// No reply ever comes, and the socket stays open.
    Silence {
        takes_effect: bool,
    },
    /// The socket closes at once, and the request takes effect after this long.
    Late(Duration),
    /// The socket closes after this long, and the request has no effect.
    Unreachable(Duration),
    Reply(Box<dyn FnOnce(&mut Value) + Send>),
}

/// It is asked about each request, by its method.
type Meddler = Box<dyn FnMut(&str) -> Meddling + Send>;

#[derive(Clone)]
struct Site {
    simulator: Simulator,
    meddler: Arc<Mutex<Meddler>>,
}

struct MeddledSocket {
    site: Site,
    conversation: Arc<Conversation>,
    closed: AtomicBool,
}

#[async_trait]
impl Transport for Site {
    async fn dial(&self, model: Option<&str>) -> RpcResult<Arc<dyn Socket>> {
        let conversation = Arc::new(self.simulator.converse(model));
        Ok(Arc::new(MeddledSocket { site: self.clone(), conversation, closed: false.into() }))
    }

    async fn upload(&self, request: Upload) -> RpcResult<Uploaded> {
        let (status, body) = self.simulator.upload(request.method, &request.path, &request.body);
        Ok(Uploaded { status, charm_url: None, body })
    }

    async fn read_stream(&self, path: &str, _: Headers) -> RpcResult<Vec<Value>> {
        Ok(self.simulator.log(Some("admin"), path))
    }
}

#[async_trait]
impl Socket for MeddledSocket {
    async fn exchange(&self, frame: Value) -> RpcResult<Value> {
        sleep(Duration::from_millis(20)).await;
        let (meddling, conversation) = (lock(&self.site.meddler)(frame["request"].text()), self.conversation.clone());
        let answer = async move { conversation.answer(&frame).await };
        match meddling {
            Meddling::None => return Ok(answer.await),
            Meddling::Reply(change) => {
                let mut reply = answer.await;
                change(&mut reply);
                return Ok(reply);
            }
            Meddling::Silence { takes_effect } => {
                if takes_effect {
                    answer.await;
                }
                return std::future::pending().await;
            }
            Meddling::Late(delay) => drop(tokio::spawn(async move {
                sleep(delay).await;
                answer.await
            })),
            Meddling::Unreachable(delay) => sleep(delay).await,
        }
        self.closed.store(true, Ordering::Relaxed);
        Err(RpcError::Lost("the socket has closed".into()))
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }
}

impl Site {
    fn new(seed: u64) -> Self {
        let simulator = Simulator::new(Settings { version: Version::ALL[seed as usize % 3], ..Settings::default() });
        simulator.add_model(MODEL, false);
        simulator.publish_resource("db", "data");
        Self { simulator, meddler: Arc::new(Mutex::new(Box::new(|_| Meddling::None))) }
    }

    fn meddle(&self, meddler: impl FnMut(&str) -> Meddling + Send + 'static) {
        *lock(&self.meddler) = Box::new(meddler);
    }

    async fn connect(&self) -> BackendResult<Arc<dyn Backend>> {
        let account = Account::with_password("admin", &Settings::default().password);
        let controller = Arc::new(Controller::new("test".into(), Arc::new(self.clone()), account));
        let juju = Juju::new(Controllers::Single(controller, MODEL), Options::default());
        juju.connect("").await.map_err(|problem| BackendError::retry(problem.message))
    }

    /// A late renewal of the last run's lock looks like a run at work, and then the user tries again.
    async fn run(&self, operation: Operation, resources: Vec<Resource>) -> BackendResult<()> {
        match self.run_once(operation, resources.clone()).await {
            Err(error) if error.kind == ErrorKind::Locked => sleep(Duration::from_secs(10)).await,
            outcome => return outcome,
        }
        self.run_once(operation, resources).await
    }

    /// Starts every step at once, and leaves their order to retries.
    async fn run_once(&self, operation: Operation, mut resources: Vec<Resource>) -> BackendResult<()> {
        let intent = if operation == Operation::Apply { Intent::Present } else { Intent::Absent };
        resources.iter_mut().for_each(|resource| resource.intent = intent);
        let request = Request { application: Some("shop".into()), prune: true, ..Request::new(operation) };
        let backend = &*retried(|| self.connect()).await?;
        retried(|| backend.lock(request.application.as_deref())).await?;
        let resources = retried(|| backend.survey(resources.clone(), &request)).await?.resources;
        let (applied, removed): (Vec<_>, Vec<_>) = resources.iter().partition(|it| it.intent == Intent::Present);
        retried(|| backend.begin(&applied, &removed)).await?;
        let steps = join_all(resources.iter().map(|resource| retried(move || step(backend, resource)))).await;
        retried(|| backend.finish(&removed)).await?;
        retried(|| backend.unlock()).await?;
        let named = |(step, resource): (BackendResult<()>, &Resource)| {
            step.map_err(|error| BackendError::fatal(format!("{operation:?} {}: {error}", resource.name)))
        };
        steps.into_iter().zip(&resources).try_for_each(named)
    }
}

async fn step(backend: &dyn Backend, resource: &Resource) -> BackendResult<()> {
    let is_wanted = resource.intent == Intent::Present;
    if is_wanted {
        backend.preview(resource, &Handling::default()).await?;
        backend.apply(resource, &Handling::default()).await?;
    } else {
        backend.delete(resource, Default::default()).await?;
    }
    let live = backend.watch(resource).next().await.expect("a watch never ends")?;
    if live.is_some() == is_wanted { Ok(()) } else { Err(BackendError::retry(format!("{} is behind", resource.name))) }
}

async fn retried<T, F: Future<Output = BackendResult<T>>>(call: impl Fn() -> F) -> BackendResult<T> {
    let attempt = async || timeout(FOREVER, call()).await.expect("the backend hangs");
    for _ in 0..100 {
        match attempt().await {
            Err(BackendError { kind: ErrorKind::Retry(_), .. }) => sleep(Duration::from_secs(15)).await,
            outcome => return outcome,
        }
    }
    attempt().await.map_err(|error| BackendError::fatal(error.message))
}

fn resource<T: Desired>(name: &str, body: Value) -> Resource {
    T::deserialize(body).unwrap().to_resource("", name, Vec::new())
}

/// Two machines and a container, three placed units and one that is not, a relation, an offer and its consumer.
fn shop(revision: u64) -> Vec<Resource> {
    let db = json!({
        "charm": {"name": "db", "channel": "edge", "revision": revision}, "units": 2, "options": {"size": revision},
        "resources": {"data": {"revision": revision}}, "constraints": {"mem": revision}, "expose": {},
    });
    let unit = |application: &str, position: usize, machine: Option<&str>| {
        let body = json!({"application": application, "position": position, "machine": machine});
        resource::<Unit>(&format!("{application}/{position}"), body)
    };
    vec![
        resource::<Machine>("a", json!({})),
        resource::<Machine>("b", json!({})),
        resource::<Machine>("inner", json!({"container": "lxd", "host": "a"})),
        resource::<Application>("db", db),
        resource::<Application>("web", json!({"charm": {"name": "web"}, "units": 2})),
        unit("db", 0, Some("a")),
        unit("db", 1, Some("b")),
        unit("web", 0, Some("inner")),
        unit("web", 1, None),
        resource::<Relation>("db+web", json!({"ends": [{"application": "db"}, {"application": "web"}]})),
        resource::<Offer>("data", json!({"application": "db", "endpoints": ["sql"]})),
        resource::<Saas>("far", json!({"url": "admin/default.data"})),
    ]
}

/// A runtime for each case, so that nothing of one is left to disturb the next.
fn in_virtual_time(case: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(case);
}

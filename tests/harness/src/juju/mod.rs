//! The Juju simulator behind real TLS websockets on loopback.
//!
//! Where the corpus is present, every request and reply is checked against the facade schemas of the simulated
//! version, and a [`Controller`] that saw a violation fails its test when it is dropped.

mod logins;
mod schema;
mod server;
mod sizes;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use logins::{Proxy, write_cookies};
pub use orchestrate_juju::simulator::{Behaviour, Charm, Conversation, Settings, Simulator, Timing, Version};
pub use schema::Schemas;
use serde_json::{Value, json};
pub use sizes::{large_bundle, large_plan};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{Orchestrate, Outcome};

/// The arguments that spare a test Juju's quiet period.
pub const QUICK: [&str; 2] = ["--set", "juju.quiet-period=0s"];
/// The model of machines that every controller starts with, and that is the current one.
pub const MODEL: &str = "default";
pub const PASSWORD: &str = "correct-horse-battery";
/// Every controller's, in the client's files.
pub const UUID: &str = "c0ffee00-0000-4000-8000-000000000000";

/// What becomes of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    None,
    /// The socket closes, and the request has no effect.
    DropBefore,
    /// The request takes effect, and the socket closes in place of the reply.
    DropAfter,
    /// It is refused with `try again`.
    Busy,
    /// It and all later requests on its socket are refused with `login expired`.
    Expired,
    /// It fails with an error that has no code, as those of the database do.
    ErrorBefore,
    /// The same, though it took effect.
    ErrorAfter,
    /// The request takes effect, and no reply ever comes.
    Silence,
    /// The request has no effect, and no reply ever comes.
    Ignored,
    /// Every socket closes, and the next two dials are answered with 503 and 429.
    Restart,
    /// It is redirected to a controller called `elsewhere`, as after a migration.
    Moved,
    /// Another client has just made the same call.
    Overtaken,
}

/// A request that could have changed something, and was carried out.
pub struct Write {
    /// `Facade.Method`.
    pub name: String,
    pub params: Value,
    /// The `FullStatus` of [`MODEL`] just before.
    pub before: Value,
}

pub fn is_write(name: &str) -> bool {
    !["Actions", "Login", "Ping", "Status", "Watch", "Get", "List", "Info", "Resolve", "Cloud.Cloud", "UserCredentials"]
        .iter()
        .any(|word| name.contains(word))
}

type Faults = Box<dyn FnMut(&str) -> Fault + Send>;

#[derive(Default)]
struct Record {
    calls: Vec<(String, Value)>,
    violations: Vec<String>,
    foreign_client: bool,
    faults: Option<Faults>,
    history: Vec<Write>,
    /// The HTTP statuses for the next dials, last first.
    refused_dials: Vec<u16>,
    path_prefix: String,
    /// Where the clients of models are sent.
    redirect: Option<Value>,
}

struct Shared {
    simulator: Simulator,
    schemas: Option<&'static Schemas>,
    record: Mutex<Record>,
    restarts: tokio::sync::watch::Sender<()>,
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Controller {
    pub simulator: Simulator,
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// PEM.
    pub authority: String,
    /// That of [`MODEL`].
    pub model_uuid: String,
    shared: Arc<Shared>,
    client_files: TempDir,
    runtime: Runtime,
}

impl Controller {
    pub fn start(version: Version) -> Self {
        Self::with(Self::settings(version))
    }

    /// Those of [`Self::start`], under which a machine takes a tenth of a second.
    pub fn settings(version: Version) -> Settings {
        Settings { version, timing: Timing::TYPICAL.faster(1000), ..Settings::default() }
    }

    pub fn with(mut settings: Settings) -> Self {
        Self::serving(Schemas::of(settings.version), |store_url| {
            settings.password = PASSWORD.into();
            settings.model_config.push(("charmhub-url".into(), store_url));
            let simulator = Simulator::new(settings);
            (simulator.clone(), simulator.add_model(MODEL, false))
        })
    }

    /// `simulate` gives the simulator and the uuid of its model.
    fn serving(schemas: Option<&'static Schemas>, simulate: impl FnOnce(String) -> (Simulator, String)) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.expect("a runtime");
        let listeners = runtime.block_on(server::Listeners::bind());
        let (address, authority) = (listeners.address(), listeners.authority.clone());
        let (simulator, model_uuid) = simulate(listeners.store_url());
        let restarts = tokio::sync::watch::Sender::new(());
        let shared = Arc::new(Shared { simulator: simulator.clone(), schemas, record: Mutex::default(), restarts });
        runtime.spawn(listeners.serve(shared.clone()));
        let client_files = TempDir::new().expect("a temporary folder");
        let controller = Self { simulator, address, authority, model_uuid, shared, client_files, runtime };
        controller.introduce(&[]);
        controller
    }

    /// Makes the client's files know `others` by their names, beside this controller as `test`.
    pub fn introduce(&self, others: &[(&str, &Self)]) {
        let entries = |entry: fn(&Self) -> Value| -> Value {
            others.iter().chain([&("test", self)]).map(|(name, controller)| (*name, entry(controller))).collect()
        };
        for (name, entries) in [
            ("controllers.yaml", entries(Self::entry)),
            ("accounts.yaml", entries(|_| json!({"user": "admin", "password": PASSWORD}))),
            ("models.yaml", entries(|_| json!({"current-model": format!("admin/{MODEL}")}))),
        ] {
            let text = format!("controllers: {entries}\ncurrent-controller: test\n");
            std::fs::write(self.client_files().join(name), text).expect("a writable file");
        }
    }

    /// Its entry in `controllers.yaml`.
    pub fn entry(&self) -> Value {
        json!({"uuid": UUID, "api-endpoints": [self.address], "ca-cert": self.authority})
    }

    /// What `JUJU_DATA` points at.
    pub fn client_files(&self) -> &Path {
        self.client_files.path()
    }

    /// The binary, logged in to this controller as the Juju client would be.
    pub fn user(&self) -> Orchestrate {
        self.configure(Orchestrate::new())
    }

    pub fn configure(&self, orchestrate: Orchestrate) -> Orchestrate {
        orchestrate.env("JUJU_DATA", self.client_files()).env("ORCHESTRATE_JUJU_STATUS_INTERVAL", "50ms")
    }

    /// Runs with [`QUICK`] and a time limit that keeps a failing test short.
    pub fn run(&self, user: &Orchestrate, arguments: &[&str]) -> Outcome {
        let waits = ["apply", "delete", "wait"].contains(&arguments[0]) && !arguments.contains(&"--timeout");
        user.run(&[arguments, &QUICK, if waits { &["--timeout", "90s"] } else { &[] }].concat())
    }

    /// Puts a charm in the store, from the text of its metadata.
    pub fn publish(&self, metadata: &str, behaviour: Behaviour) {
        let mut charm = Charm::from_yaml(metadata).expect("metadata with a name");
        charm.behaviour = behaviour;
        self.simulator.publish(charm);
    }

    /// Acts as another client would, at the newest version of the facade, on the socket of the model with this uuid
    /// or else on the controller's. Returns the reply frame, which is the login's if that is refused.
    pub fn call(&self, user: &str, password: &str, model: Option<&str>, name: &str, params: Value) -> Value {
        let (facade, method) = name.split_once('.').expect("`Facade.Method`");
        let socket = self.simulator.converse(model);
        let login = json!({"auth-tag": format!("user-{user}"), "credentials": password});
        let login = json!({"type": "Admin", "version": 3, "request": "Login", "params": login});
        self.runtime.block_on(async {
            let reply = socket.answer(&login).await;
            let Some(facades) = reply["response"]["facades"].as_array() else { return reply };
            let versions = facades.iter().find(|it| it["name"] == facade).and_then(|it| it["versions"].as_array());
            let version = versions.and_then(|versions| versions.last());
            let request = json!({"type": facade, "version": version, "request": method, "params": params});
            let reply = socket.answer(&request).await;
            let violations = self.shared.schemas.map(|schemas| schemas.check_reply(&request, &reply));
            self.shared.record().violations.extend(violations.unwrap_or_default());
            reply
        })
    }

    /// `choose` is asked about each request from now on, by its `Facade.Method`.
    pub fn set_faults(&self, choose: impl FnMut(&str) -> Fault + Send + 'static) {
        self.shared.record().faults = Some(Box::new(choose));
    }

    /// From now on it is served only below this path, as behind a proxy.
    pub fn set_path_prefix(&self, prefix: &str) {
        self.shared.record().path_prefix = prefix.into();
    }

    /// While a client that is not ours is connected, only the replies are checked against the schemas.
    pub fn set_foreign_client(&self, connected: bool) {
        self.shared.record().foreign_client = connected;
    }

    /// Each request since the last time, as `Facade.Method` and its parameters.
    pub fn calls(&self) -> Vec<(String, Value)> {
        std::mem::take(&mut self.shared.record().calls)
    }

    /// The names of those of [`Self::calls`] that could have changed something.
    pub fn writes(&self) -> Vec<String> {
        self.calls().into_iter().map(|(name, _)| name).filter(|name| is_write(name)).collect()
    }

    /// The writes since the last time, in the order in which they took effect. It is kept once faults are set.
    pub fn history(&self) -> Vec<Write> {
        std::mem::take(&mut self.shared.record().history)
    }

    /// The model's `FullStatus`.
    #[track_caller]
    pub fn status(&self, model: &str) -> Value {
        self.simulator.status(model).expect("the model exists")
    }

    /// The id of the machine of each of an application's units, by the unit's name.
    pub fn units(&self, model: &str, application: &str) -> BTreeMap<String, String> {
        let status = self.status(model);
        let units = status["applications"][application]["units"].as_object().into_iter().flatten();
        units.map(|(name, unit)| (name.clone(), unit["machine"].as_str().unwrap_or_default().into())).collect()
    }

    /// The ids of all machines and containers that are not on their way out.
    pub fn machines(&self, model: &str) -> Vec<String> {
        fn ids(machines: &Value) -> Vec<String> {
            let is_alive = |machine: &Value| matches!(machine["agent-status"]["life"].as_str(), Some("" | "alive"));
            let living = machines.as_object().into_iter().flatten().filter(|(_, it)| is_alive(it));
            living.flat_map(|(id, machine)| [vec![id.clone()], ids(&machine["containers"])].concat()).collect()
        }
        ids(&self.status(model)["machines"])
    }

    pub fn is_empty(&self, model: &str) -> bool {
        let status = self.status(model);
        let none = |key: &str| status[key] == json!({}) || status[key] == json!([]);
        ["machines", "applications", "relations", "offers", "remote-applications"].into_iter().all(none)
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.shared.record().violations);
        assert!(violations.is_empty() || std::thread::panicking(), "frames broke Juju's schemas: {violations:#?}");
    }
}

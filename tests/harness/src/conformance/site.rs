//! The controller that one test works on, with the models and users that the test makes there.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};

use super::api::Connection;
use super::{Account, Model, Store, catalogue, entries, items, text};
use crate::juju::{Controller, PASSWORD, Settings, Simulator, Version};

/// What the simulator has, in the words of `ORCHESTRATE_JUJU_HAS`.
const SIMULATED: &str = "kubernetes=kubernetes detachable=detachable static=static arm64 simulator";

/// The admin of the real controller, if one is named.
static REAL: LazyLock<Option<Account>> = LazyLock::new(|| {
    let name = env::var("ORCHESTRATE_JUJU_CONTROLLER").ok()?;
    let below = |variable, path| env::var_os(variable).map(|top| PathBuf::from(top).join(path));
    let folder = below("JUJU_DATA", "").or(below("XDG_DATA_HOME", "juju")).or(below("HOME", ".local/share/juju"));
    let [controller, account] = ["controllers.yaml", "accounts.yaml"].map(|file| {
        let content = std::fs::read_to_string(folder.clone().unwrap_or_default().join(file));
        let content: Value = serde_saphyr::from_str(&content.expect("the client's files")).expect("YAML");
        content["controllers"].get(&name).unwrap_or_else(|| panic!("{file} has no controller {name}")).clone()
    });
    let password = account["password"].as_str().expect("accounts.yaml has a password").into();
    Some(Account { user: text(&account["user"]).into(), password, controller, files: None })
});

static STORE: LazyLock<Arc<Store>> = LazyLock::new(|| {
    let address = if REAL.is_some() { env::var("ORCHESTRATE_JUJU_STORE") } else { Ok("127.0.0.1:0".into()) };
    Store::serve(address.expect("ORCHESTRATE_JUJU_STORE is set"), catalogue()).expect("an address for the store")
});

/// Runs a test on the real controller, or else on the simulator as each version.
///
/// `needs` holds the versions that it applies to, if not to all, and what it needs of `ORCHESTRATE_JUJU_HAS`. With
/// `races` among them, the simulator's writes and removals last long enough for a client to run into them.
pub fn case(needs: &[&str], test: impl Fn(&Site) + Sync) {
    let name = thread::current().name().unwrap_or("a test").to_owned();
    let races = needs.contains(&"races");
    let (versions, needs): (Vec<&str>, Vec<&str>) =
        needs.iter().filter(|need| **need != "races").partition(|need| need.contains('.'));
    let applies = |it: Version| versions.is_empty() || versions.iter().any(|wanted| it.number().starts_with(wanted));
    if REAL.is_none() {
        assert!(Version::ALL.into_iter().any(applies) && needs.iter().all(|need| SIMULATED.contains(need)));
        return thread::scope(|scope| {
            for version in Version::ALL.into_iter().filter(|version| applies(*version)) {
                let (thread, test) = (thread::Builder::new().name(format!("{name} on {}", version.number())), &test);
                thread.spawn_scoped(scope, move || test(&Site::with(settings(version, races)))).expect("a thread");
            }
        });
    }
    let site = Site::open(Version::V3);
    match needs.iter().find(|need| site.has(need).is_none()) {
        _ if !applies(site.version) => tell(&format!("not run: {name} is for Juju {}", versions.join(" and "))),
        Some(need) => tell(&format!("not run: {name} needs {need}")),
        None => test(&site),
    }
}

/// Runs a [`case`] in two new models: as the admin with its bundles, and as a user with `write` access with the same
/// as Terraform plans. With `admin` among its needs the admin does both, and with `kubernetes` the models are such.
pub fn both_ways(needs: &[&str], test: impl Fn(&Model) + Sync) {
    case(&Vec::from_iter(needs.iter().copied().filter(|need| *need != "admin")), |site| {
        let model = || if needs.contains(&"kubernetes") { site.kubernetes_model() } else { site.model() };
        test(&model());
        println!("{}: bundles passed, and plans follow", site.version.number());
        let mut model = if needs.contains(&"admin") { model() } else { model().with_writer() };
        model.uses_plans = true;
        test(&model);
    });
}

fn settings(version: Version, races: bool) -> Settings {
    let mut settings = Controller::settings(version);
    if races {
        let timing = &mut settings.timing;
        [timing.write, timing.removal, timing.rollout] = [150, 500, 1000].map(Duration::from_millis);
    }
    settings
}

/// Written directly, since the test runner hides what a passing test prints.
fn tell(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

pub struct Site {
    pub version: Version,
    pub admin: Account,
    /// Every name that the test makes starts with it, which is how its models are found again.
    prefix: String,
    names: Cell<u32>,
    users: RefCell<Vec<String>>,
    has: BTreeMap<String, String>,
    connection: RefCell<Connection>,
    pub simulated: Option<Controller>,
}

impl Site {
    /// The real controller, or else a new simulated one of this version.
    pub fn open(version: Version) -> Self {
        Self::with(Controller::settings(version))
    }

    fn with(settings: Settings) -> Self {
        let simulated = REAL.is_none().then(|| Controller::with(settings));
        let admin = simulated.as_ref().map(|it| {
            catalogue().iter().for_each(|release| it.simulator.publish(release.simulated()));
            Account { user: "admin".into(), password: PASSWORD.into(), controller: it.entry(), files: None }
        });
        let admin = admin.or(REAL.clone()).expect("one or the other");
        let connection = Connection::open(&admin, None).expect("a login");
        let is_served = |it: &Version| it.number()[..2] == text(&connection.login["server-version"])[..2];
        let has = if REAL.is_some() { env::var("ORCHESTRATE_JUJU_HAS").unwrap_or_default() } else { SIMULATED.into() };
        let pairs = has.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")));
        Self {
            version: Version::ALL.into_iter().find(is_served).expect("Juju 2, 3 or 4"),
            admin,
            prefix: format!("conformance-{:08x}", rand::random::<u32>()),
            names: Cell::new(0),
            users: RefCell::default(),
            has: pairs.map(|(key, value)| (key.into(), value.into())).collect(),
            connection: connection.into(),
            simulated,
        }
    }

    pub fn is_real() -> bool {
        REAL.is_some()
    }

    pub fn has(&self, need: &str) -> Option<&str> {
        self.has.get(need).map(String::as_str)
    }

    pub fn simulator(&self) -> Option<&Simulator> {
        self.simulated.as_ref().map(|controller| &controller.simulator)
    }

    pub fn store(&self) -> &Store {
        &STORE
    }

    pub fn try_call(&self, name: &str, params: Value) -> Result<Value, String> {
        self.connection.borrow_mut().call(name, params).map_err(|error| format!("{name}: {error}"))
    }

    #[track_caller]
    pub fn call(&self, name: &str, params: Value) -> Value {
        self.try_call(name, params).unwrap()
    }

    fn name(&self) -> String {
        format!("{}-{}", self.prefix, self.names.replace(self.names.get() + 1))
    }

    /// A model of machines.
    pub fn model(&self) -> Model<'_> {
        self.add_model(json!({}), STORE.url())
    }

    /// A model of machines whose store does not answer `orchestrate`.
    pub fn model_with_private_store(&self) -> Model<'_> {
        self.add_model(json!({}), format!("{}/private", STORE.url()))
    }

    pub fn kubernetes_model(&self) -> Model<'_> {
        let cloud = self.has("kubernetes").expect("the case says that it needs kubernetes");
        let credential = format!("cloudcred-{cloud}_{}_{cloud}", self.admin.user);
        self.add_model(json!({"cloud-tag": format!("cloud-{cloud}"), "credential": credential}), STORE.url())
    }

    /// A model that the input is to make.
    pub fn future_model(&self) -> Model<'_> {
        Model::new(self, self.name())
    }

    fn add_model(&self, mut params: Value, store: String) -> Model<'_> {
        let model = self.future_model();
        params["name"] = model.name.as_str().into();
        params["config"] =
            json!({"charmhub-url": store, "enable-os-refresh-update": false, "enable-os-upgrade": false});
        match self.version {
            Version::V4 => params["qualifier"] = self.admin.user.as_str().into(),
            _ => params["owner-tag"] = self.admin.tag().into(),
        }
        // Juju 3.6 aborts one of two that overlap.
        let create = |_| self.try_call("ModelManager.CreateModel", params.clone());
        let outcome = (0..10).map(create).find(|it| !it.as_ref().is_err_and(|it| it.contains("transaction aborted")));
        outcome.expect("a transaction that is not aborted").expect("a new model");
        model
    }

    /// The uuid of each of the test's models, by `OWNER/NAME`.
    pub fn models(&self) -> BTreeMap<String, String> {
        // On Juju 4 the list can fail while a model goes.
        let list = || self.try_call("ModelManager.ListModels", json!({"tag": self.admin.tag()}));
        let mut listed = list();
        self.within_patience(|| listed.is_ok() || std::mem::replace(&mut listed, list()).is_ok());
        let listed = listed.expect("the list of models");
        let entry = |it: &Value| {
            let owner = it["qualifier"].as_str().unwrap_or(text(&it["owner-tag"]).trim_start_matches("user-"));
            (format!("{owner}/{}", text(&it["name"])), text(&it["uuid"]).into())
        };
        let all = items(&listed["user-models"]).map(|it| &it["model"]);
        all.filter(|it| text(&it["name"]).starts_with(&self.prefix)).map(entry).collect()
    }

    /// A user who may log in, and no more.
    pub fn user(&self) -> Account {
        let account = self.new_account();
        let user = json!({"username": account.user, "display-name": "", "password": account.password});
        self.call("UserManager.AddUser", json!({"users": [user]}));
        account
    }

    /// For a user who is about to be added, and whom the test removes at its end.
    pub(super) fn new_account(&self) -> Account {
        let (user, password) = (self.name(), format!("{:032x}", rand::random::<u128>()));
        let account = Account { user, password, ..self.admin.clone() };
        self.users.borrow_mut().push(account.tag());
        account
    }

    pub fn superuser(&self) -> Account {
        let account = self.user();
        let change = json!({"user-tag": account.tag(), "action": "grant", "access": "superuser"});
        self.call("Controller.ModifyControllerAccess", json!({"changes": [change]}));
        account
    }

    /// Whether what the controller does by itself comes to pass.
    pub fn within_patience(&self, mut holds: impl FnMut() -> bool) -> bool {
        let (limit, pause) = if Self::is_real() { (180, 1000) } else { (20, 20) };
        let deadline = Instant::now() + Duration::from_secs(limit);
        while !holds() {
            if Instant::now() > deadline {
                return false;
            }
            thread::sleep(Duration::from_millis(pause));
        }
        true
    }

    /// Gives up the offers that a model consumes, and tells whether any of its own is still in use. Destroyed together
    /// with its consumer, an offering model of Juju 3.6 stays for good.
    fn disconnect(&self, uuid: &str) -> Result<bool, Box<dyn std::error::Error>> {
        let mut connection = Connection::open(&self.admin, Some(uuid))?;
        let status = connection.call("Client.FullStatus", json!({"patterns": []}))?;
        for (name, _) in entries(&status["remote-applications"]) {
            let saas = json!({"applications": [{"application-tag": format!("application-{name}")}]});
            connection.call("Application.DestroyConsumedApplications", saas).ok();
        }
        Ok(entries(&status["offers"]).any(|(_, offer)| offer["total-connected-count"].as_u64() > Some(0)))
    }

    fn clear(&self) -> Result<(), Box<dyn std::error::Error>> {
        let mut connection = Connection::open(&self.admin, None)?;
        let users = Vec::from_iter(self.users.take().into_iter().map(|tag| json!({"tag": tag})));
        self.within_patience(|| {
            self.models().values().filter(|uuid| self.disconnect(uuid).unwrap_or(false)).count() == 0
        });
        // A refusal is judged by what is left.
        for (_, uuid) in self.models() {
            let unblock = json!({"type": "BlockChange"});
            Connection::open(&self.admin, Some(&uuid)).and_then(|mut it| it.call("Block.SwitchBlockOff", unblock)).ok();
            let model =
                json!({"model-tag": format!("model-{uuid}"), "destroy-storage": true, "force": true, "max-wait": 0});
            connection.call("ModelManager.DestroyModels", json!({"models": [model]})).ok();
        }
        let is_clear = self.within_patience(|| self.models().is_empty());
        connection.call("UserManager.RemoveUser", json!({"entities": users}))?;
        if is_clear { Ok(()) } else { Err("a model does not go".into()) }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // A second panic would end the process, and with it the other tests' own clearing.
        let cleared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.clear()));
        if let Err(error) = cleared.unwrap_or(Err("the controller does not answer".into())) {
            tell(&format!("left on the controller, as {}-*: {error}", self.prefix));
        }
    }
}

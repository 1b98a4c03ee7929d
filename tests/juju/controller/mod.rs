//! Bundles against the simulated controller.

mod accounts;
mod adoption;
mod charms;
mod convergence;
mod corpus;
mod credentials;
mod faults;
mod laws;
mod libjuju;
mod login;
mod logs;
mod names;
mod observed;
mod previews;
mod readiness;
mod records;
mod removal;
mod schedule;

use orchestrate_harness::juju::{Behaviour, Controller, Version};
use orchestrate_harness::{Orchestrate, Outcome};

/// Machines, containers, a unit that is not placed, a subordinate and two relations.
const SHOP: &str = r#"
default-base: ubuntu@22.04
machines: {"0": {constraints: mem=4G}, "1": {}}
applications:
  db: {charm: db, num_units: 2, to: ["0", "1"], options: {size: 5}}
  web: {charm: web, num_units: 3, to: ["lxd:new", "lxd:0"], expose: true}
  agent: {charm: agent}
relations: [[web, db], [agent, web]]
"#;

const DB: &str = "
name: db
provides: {database: {interface: sql}}
peers: {cluster: {interface: peers}}
config: {options: {size: {type: int}, motd: {type: string}, debug: {type: boolean}}}
";
const WEB: &str = "{name: web, requires: {database: {interface: sql}}, provides: {site: {interface: http}}}";
const AGENT: &str = "{name: agent, subordinate: true, requires: {host: {interface: juju-info, scope: container}}}";

/// A controller whose store has the charms of [`SHOP`], and a user with a `bundle.yaml`.
struct Site {
    controller: Controller,
    user: Orchestrate,
}

impl Site {
    fn new(bundle: &str) -> Self {
        Self::on(Controller::start(Version::V3), bundle)
    }

    fn on(controller: Controller, bundle: &str) -> Self {
        [DB, WEB, AGENT].into_iter().for_each(|metadata| controller.publish(metadata, Behaviour::Active));
        let site = Self { user: controller.user(), controller };
        site.bundle(bundle);
        site
    }

    fn bundle(&self, text: &str) -> &Self {
        self.user.write("bundle.yaml", text);
        self
    }

    /// `command` is split at spaces.
    fn run(&self, command: &str) -> Outcome {
        self.controller.run(&self.user, &command.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    fn apply(&self) -> Outcome {
        self.run("apply bundle.yaml").succeeds()
    }

    #[track_caller]
    fn assert_converged(&self) {
        self.controller.calls();
        self.run("diff bundle.yaml").succeeds();
        self.apply();
        assert_eq!(self.controller.writes(), [""; 0]);
    }

    #[track_caller]
    fn assert_nothing_refused(&self) {
        assert_eq!(self.controller.simulator.refusals(), [""; 0]);
    }

    /// Acts as another client of the current model would, at the newest version of the facade.
    fn call(&self, name: &str, params: serde_json::Value) -> serde_json::Value {
        let (facade, method) = name.split_once('.').unwrap();
        let on_model = !["ApplicationOffers", "ModelManager"].contains(&facade);
        let socket = self.controller.simulator.converse(on_model.then_some(self.controller.model_uuid.as_str()));
        let login = serde_json::json!({"auth-tag": "user-admin", "credentials": orchestrate_harness::juju::PASSWORD});
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let frame = serde_json::json!({"type": "Admin", "version": 3, "request": "Login", "params": login});
            let reply = socket.answer(&frame).await;
            let offered = reply["response"]["facades"].as_array().unwrap().iter().find(|it| it["name"] == facade);
            let version = offered.unwrap()["versions"].as_array().unwrap().last();
            socket
                .answer(&serde_json::json!({"type": facade, "version": version, "request": method, "params": params}))
                .await
        })
    }
}

/// Waits for what the simulator does by itself.
#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let holds = |_| {
        condition() || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            false
        }
    };
    assert!((0..1500).any(holds), "it never came to be");
}

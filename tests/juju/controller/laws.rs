//! The simulator refuses what Juju refuses, in Juju's words.

use std::time::Duration;

use orchestrate_harness::juju::{Charm, Controller, Conversation, MODEL, Settings, Simulator, Timing, Version};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Site;

/// Longer than anything takes that ends by itself.
const LONG: Duration = Duration::from_secs(3600);
const CHARM: &str = "
name: db
provides: {db: {interface: sql}}
requires: {upstream: {interface: sql}}
resources: {image: {type: oci-image}}
config: {options: {ratio: {type: float}, count: {type: int, default: 1}, fail: {type: string}}}
";

/// A client of a simulator in virtual time. Revision 1 of `db` is in stable, and 2, which is slow to fetch, in edge.
struct Client {
    simulator: Simulator,
    uuid: String,
    /// Those of the model and of the controller, with what each login answered.
    sockets: Vec<(Conversation, Value)>,
}

impl Client {
    async fn of(version: Version, kubernetes: bool) -> Self {
        let simulator = Simulator::new(Settings { version, ..Settings::default() });
        for (revision, channel, download) in [(1, "stable", None), (2, "edge", Some(LONG / 2))] {
            let mut charm = Charm::from_yaml(CHARM).unwrap();
            (charm.revision, charm.channels, charm.download) = (Some(revision), vec![channel.into()], download);
            charm.bases = vec!["ubuntu@22.04".into(), "ubuntu@24.04".into()];
            simulator.publish(charm);
        }
        let uuid = simulator.add_model(MODEL, kubernetes);
        Self { simulator, uuid, sockets: Vec::new() }.as_user("admin").await
    }

    async fn as_user(&self, user: &str) -> Self {
        let login = json!({"auth-tag": format!("user-{user}"), "credentials": Settings::default().password});
        let mut sockets = Vec::new();
        for model in [Some(self.uuid.as_str()), None] {
            let socket = self.simulator.converse(model).with_races();
            let reply =
                socket.answer(&json!({"type": "Admin", "version": 3, "request": "Login", "params": login})).await;
            sockets.push((socket, reply));
        }
        Self { simulator: self.simulator.clone(), uuid: self.uuid.clone(), sockets }
    }

    /// The reply frame as text.
    async fn call(&self, name: &str, params: Value) -> String {
        let (facade, method) = name.split_once('.').unwrap();
        for (socket, login) in &self.sockets {
            if let Some(served) =
                login["response"]["facades"].as_array().unwrap().iter().find(|it| it["name"] == facade)
            {
                let version = served["versions"].as_array().unwrap().last();
                let request = json!({"type": facade, "version": version, "request": method, "params": params});
                return socket.answer(&request).await.to_string();
            }
        }
        panic!("no socket serves {facade}")
    }

    async fn must(&self, name: &str, params: Value) -> String {
        let reply = self.call(name, params).await;
        assert!(!reply.contains("\"message\"") && !reply.contains("error-code"), "{name}: {reply}");
        reply
    }

    async fn stage(&self, name: &str, revision: u64) -> Value {
        let (url, origin) =
            (format!("ch:amd64/db-{revision}"), json!({"base": {"name": "ubuntu", "channel": "22.04"}}));
        self.must("Charms.AddCharm", json!({"url": url, "charm-origin": origin})).await;
        json!({"application": name, "charm-url": url, "charm-origin": origin})
    }

    /// The parameters of `Deploy`, with `more` among them.
    async fn deployment(&self, name: &str, more: Value) -> Value {
        let mut params = self.stage(name, 1).await;
        let image = json!([{"name": "image", "type": "oci-image", "origin": "store", "revision": -1}]);
        let pending = json!({"tag": format!("application-{name}"), "url": params["charm-url"], "resources": image});
        let reply: Value = serde_json::from_str(&self.must("Resources.AddPendingResources", pending).await).unwrap();
        params["resources"] = json!({"image": reply["response"]["pending-ids"][0]});
        more.as_object().unwrap().iter().for_each(|(key, value)| params[key] = value.clone());
        json!({"applications": [params]})
    }

    async fn deploy(&self, name: &str, more: Value) {
        self.must("Application.Deploy", self.deployment(name, more).await).await;
        sleep(LONG).await;
    }

    fn application(&self, name: &str) -> Value {
        self.simulator.status(MODEL).unwrap()["applications"][name].take()
    }

    /// The units that have run this hook, in order.
    fn ran(&self, hook: &str) -> Vec<String> {
        self.simulator.hooks(MODEL).into_iter().filter(|(_, it)| it == hook).map(|(unit, _)| unit).collect()
    }
}

fn in_virtual_time(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(test);
}

/// `outcomes` has, for 2.9, 3.6 and 4.0, the words that the reply of `attempt` must hold, or none for a success.
fn on_each_version(outcomes: [&str; 3], attempt: impl AsyncFn(&Client) -> String) {
    for (version, words) in Version::ALL.into_iter().zip(outcomes) {
        in_virtual_time(async {
            let reply = attempt(&Client::of(version, false).await).await;
            let is_refused = reply.contains("\"message\"") || reply.contains("error-code");
            assert!(reply.contains(words) && is_refused != words.is_empty(), "{version:?}: {reply}");
        });
    }
}

fn offers(client: &Client, names: &[&str]) -> Value {
    let model = format!("model-{}", client.uuid);
    let offer =
        |name| json!({"model-tag": model, "application-name": "db", "offer-name": name, "endpoints": {"db": "db"}});
    json!({"Offers": names.iter().map(offer).collect::<Vec<_>>()})
}

#[track_caller]
fn assert_refused(site: &Site, name: &str, params: Value, words: &str) {
    site.call(name, params);
    let refusals = site.controller.simulator.refusals();
    assert!(
        refusals.last().is_some_and(|last| last.starts_with(name) && last.contains(words)),
        "{words} in {refusals:#?}"
    );
}

#[test]
fn deploying_to_a_machine_that_has_not_started_is_refused() {
    for (version, words) in [
        (Version::V3, "machine \"0/lxd/0\" not started, please retry when started"),
        (Version::V4, "machine \"0/lxd/0\" has no saved architecture"),
    ] {
        let mut settings = Controller::settings(version);
        settings.timing.machine = Duration::from_secs(3600);
        let site = Site::on(Controller::with(settings), "");
        site.call("MachineManager.AddMachines", json!({"params": [{"container-type": "lxd"}]}));
        let deploy = json!({"Args": [{"CharmName": "db", "Placement": [{"scope": "#", "directive": "0/lxd/0"}]}]});
        assert_refused(&site, "Application.DeployFromRepository", deploy, words);
    }
}

#[test]
fn what_is_in_use_or_there_already_is_refused() {
    let mut settings = Controller::settings(Version::V3);
    settings.timing.removal = Duration::from_secs(3600);
    let bundle = r#"
machines: {"0": {}}
applications: {db: {charm: db, num_units: 1, to: ["0"]}, web: {charm: web, num_units: 1, to: ["lxd:0"]}, agent: {charm: agent}}
relations: [[web, db], [agent, web]]"#;
    let site = Site::on(Controller::with(settings), bundle);
    site.apply();
    site.call("MachineManager.AddMachines", json!({"params": [{}]}));
    let ends = |ends: &[&str]| json!({"endpoints": ends});
    let machine = |tag: &str| json!({"machine-tags": [tag]});
    let unit = |tag: &str| json!({"units": [{"unit-tag": tag}]});
    let on_one = json!({"application": "db", "num-units": 1, "placement": [{"scope": "#", "directive": "1"}]});
    for (name, params, words) in [
        (
            "MachineManager.DestroyMachineWithParams",
            machine("machine-0"),
            "machine 0 is hosting containers \"0/lxd/0\"",
        ),
        ("MachineManager.DestroyMachineWithParams", machine("machine-0-lxd-0"), "has unit \"web/0\" assigned"),
        ("Application.DestroyUnit", unit("unit-agent-0"), "is a subordinate, to remove use remove-relation"),
        ("Application.DestroyUnit", unit("unit-db-9"), "unit \"db/9\" does not exist"),
        ("Application.DestroyRelation", ends(&["db:cluster"]), "is a peer relation"),
        ("Application.AddRelation", ends(&["db", "web"]), "cannot add relation \"web:database db:database\""),
        ("Application.AddRelation", ends(&["db", "web:site"]), "no relations found"),
        ("Application.AddUnits", on_one, "base does not match"),
        ("Application.AddUnits", json!({"application": "agent", "num-units": 1}), "is a subordinate"),
        ("Application.ScaleApplications", json!({}), "scaling applications on a non-container model not supported"),
        ("Application.DeployFromRepository", json!({"Args": [{"CharmName": "db"}]}), "application already exists"),
    ] {
        assert_refused(&site, name, params, words);
    }
    site.call("Application.DestroyRelation", ends(&["db", "web"]));
    assert_refused(&site, "Application.AddRelation", ends(&["db", "web"]), "is dying, but not yet removed");
}

#[test]
fn each_version_refuses_by_rules_of_its_own() {
    on_each_version(["", "", "expected float"], async |it| {
        it.call("Application.Deploy", it.deployment("db", json!({"config": {"ratio": "0.5"}})).await).await
    });
    on_each_version(["", "", "not all pending resources"], async |it| {
        it.call("Application.Deploy", it.deployment("db", json!({"resources": {}})).await).await
    });
    on_each_version(["", "exactly one offer", "exactly one offer"], async |it| {
        it.deploy("db", json!({})).await;
        it.call("ApplicationOffers.Offer", offers(it, &["a", "b"])).await
    });
    on_each_version(["", "cannot be set", "not allowed in model config"], async |it| {
        it.call("ModelConfig.ModelSet", json!({"config": {"authorized-keys": "ssh-rsa AAAA"}})).await
    });
    for (outcomes, channel, architecture) in [
        (["base does not match", "base does not match", ""], "24.04", "amd64"),
        (["", "", "has arch"], "22.04", "arm64"),
    ] {
        on_each_version(outcomes, async |it| {
            let machine =
                json!({"base": {"name": "ubuntu", "channel": channel}, "constraints": {"arch": architecture}});
            it.must("MachineManager.AddMachines", json!({"params": [machine]})).await;
            it.deploy("db", json!({})).await;
            let placement = json!([{"scope": "#", "directive": "0"}]);
            it.call("Application.AddUnits", json!({"application": "db", "num-units": 1, "placement": placement})).await
        });
    }
    on_each_version(["used by 1 consumer", "used by 1 consumer", ""], async |it| {
        it.deploy("db", json!({})).await;
        it.must("ApplicationOffers.Offer", offers(it, &["sql"])).await;
        let endpoints = json!([{"name": "db", "role": "provider", "interface": "sql"}]);
        let saas =
            json!({"offer-name": "sql", "source-model-tag": format!("model-{}", it.uuid), "endpoints": endpoints});
        it.must("Application.Consume", json!({"args": [saas]})).await;
        it.must("Application.AddRelation", json!({"endpoints": ["db", "sql"]})).await;
        it.call("Application.DestroyApplication", json!({"applications": [{"application-tag": "application-db"}]}))
            .await
    });
    on_each_version(["persistent storage", "persistent storage", ""], async |it| {
        it.deploy("db", json!({"num-units": 1, "storage": {"data": {"Pool": "detachable"}}})).await;
        it.call("ModelManager.DestroyModels", json!({"models": [{"model-tag": format!("model-{}", it.uuid)}]})).await
    });
    on_each_version(["", "inconsistent state", ""], async |it| {
        it.deploy("db", json!({})).await;
        let add = || it.call("Application.AddUnits", json!({"application": "db", "num-units": 1}));
        tokio::join!(biased; add(), add()).1
    });
}

#[test]
fn a_writer_sees_no_offers_and_a_superuser_with_no_grant_no_annotations() {
    in_virtual_time(async {
        let admin = Client::of(Version::V3, false).await;
        admin.deploy("db", json!({})).await;
        admin.must("ApplicationOffers.Offer", offers(&admin, &["shared"])).await;
        let users = ["bob", "root"].map(|name| json!({"username": name, "password": Settings::default().password}));
        admin.must("UserManager.AddUser", json!({"users": users})).await;
        let model = format!("model-{}", admin.uuid);
        let write = json!({"user-tag": "user-bob", "action": "grant", "access": "write", "model-tag": model});
        admin.must("ModelManager.ModifyModelAccess", json!({"changes": [write]})).await;
        let all = json!({"user-tag": "user-root", "action": "grant", "access": "superuser"});
        admin.must("Controller.ModifyControllerAccess", json!({"changes": [all]})).await;
        for (user, is_superuser) in [("bob", false), ("root", true)] {
            let client = admin.as_user(user).await;
            assert_eq!(client.must("Client.FullStatus", json!({})).await.contains("shared"), is_superuser);
            let annotations = client.call("Annotations.Get", json!({"entities": [{"tag": model}]})).await;
            assert_eq!(annotations.contains("permission denied"), is_superuser);
        }
    });
}

#[test]
fn a_charm_is_deleted_with_its_last_user_even_as_another_takes_it() {
    in_virtual_time(async {
        let client = Client::of(Version::V3, false).await;
        client.deploy("old", json!({})).await;
        let (new, old) = (client.deployment("new", json!({})).await, json!([{"application-tag": "application-old"}]));
        let removal = client.must("Application.DestroyApplication", json!({"applications": old}));
        tokio::join!(client.must("Application.Deploy", new), removal);
        assert_eq!(client.application("new")["err"]["message"], "charm \"ch:amd64/db-1\" not found");
    });
}

#[test]
fn a_refreshed_charm_arrives_late_and_only_3_6_shows_it() {
    for (version, agent, charm) in [(Version::V3, "failed", "ch:amd64/db-1"), (Version::V4, "idle", "")] {
        in_virtual_time(async {
            let client = Client::of(version, false).await;
            client.deploy("db", json!({"num-units": 1})).await;
            client.must("Application.SetCharm", client.stage("db", 2).await).await;
            sleep(LONG / 4).await;
            let unit = &client.application("db")["units"]["db/0"];
            assert_eq!([&unit["agent-status"]["status"], &unit["charm"]], [agent, charm]);
            assert_eq!(client.ran("upgrade-charm"), [""; 0]);
            sleep(LONG).await;
            assert_eq!(client.ran("upgrade-charm"), ["db/0"]);
            let later = client.application("db")["units"]["db/0"]["agent-status"].take();
            assert!(later["status"] == "idle" && later["since"] != unit["agent-status"]["since"]);
        });
    }
}

#[test]
fn pods_are_replaced_late_from_the_highest_and_not_for_constraints() {
    in_virtual_time(async {
        let client = Client::of(Version::V3, true).await;
        client.deploy("db", json!({"num-units": 2})).await;
        let before = client.application("db");
        client.must("Application.SetConstraints", json!({"application": "db", "constraints": {"mem": 2048}})).await;
        sleep(LONG).await;
        let path = format!("/model/{}/applications/db/resources/image", client.uuid);
        let attach = |image: &str| client.simulator.upload("PUT", &path, format!("registrypath: {image}").as_bytes()).0;
        assert_eq!(attach("missing"), 200);
        sleep(Timing::TYPICAL.rollout / 2).await;
        assert_eq!(client.application("db"), before);
        sleep(LONG).await;
        assert_eq!(client.ran("upgrade-charm"), ["db/1"]);
        assert_eq!(client.application("db")["status"]["status"], "error");
        attach("there");
        sleep(LONG).await;
        assert_eq!(client.ran("upgrade-charm"), ["db/1", "db/1", "db/0"]);
        let after = client.application("db");
        assert_eq!(after["units"]["db/1"]["workload-status"]["status"], "active");
        assert_ne!(after["units"]["db/0"]["address"], before["units"]["db/0"]["address"]);
    });
}

#[test]
fn a_failed_hook_holds_a_relation_and_4_0_then_skips_the_stop_hook() {
    for (version, stopped) in [(Version::V3, &["web/0"][..]), (Version::V4, &[])] {
        in_virtual_time(async {
            let client = Client::of(version, false).await;
            client.deploy("db", json!({"num-units": 1})).await;
            client.deploy("web", json!({"num-units": 1, "config": {"fail": "upstream-relation-broken"}})).await;
            let (ends, mend) = (json!({"endpoints": ["web:upstream", "db:db"]}), json!({"fail": ""}));
            for (name, params, is_related) in [
                ("Application.AddRelation", ends.clone(), true),
                ("Application.DestroyRelation", ends, true),
                ("Application.SetConfigs", json!({"Args": [{"application": "web", "config": mend}]}), false),
                ("Application.DestroyUnit", json!({"units": [{"unit-tag": "unit-web-0"}]}), false),
            ] {
                client.must(name, params).await;
                sleep(LONG).await;
                assert_eq!(client.application("db")["relations"] != json!({}), is_related, "after {name}");
            }
            assert_eq!(client.application("web")["units"], json!({}));
            assert_eq!(client.ran("stop"), stopped);
        });
    }
}

#[test]
fn a_unit_with_storage_and_no_machine_stays_and_fails_the_list_of_storage() {
    in_virtual_time(async {
        let client = Client::of(Version::V3, false).await;
        client.must("MachineManager.AddMachines", json!({"params": [{"series": "jammy"}]})).await;
        client.deploy("db", json!({"storage": {"data": {"Pool": "static"}}})).await;
        let placed = json!({"application": "db", "num-units": 1, "placement": [{"scope": "#", "directive": "0"}]});
        assert!(client.call("Application.AddUnits", placed).await.contains("does not support dynamic storage"));
        client.must("Application.DestroyUnit", json!({"units": [{"unit-tag": "unit-db-0"}]})).await;
        sleep(LONG).await;
        assert_eq!(client.application("db")["units"]["db/0"]["agent-status"]["life"], "dying");
        assert!(client.call("Storage.ListStorageDetails", json!({})).await.contains("filesystem for storage instance"));
    });
}

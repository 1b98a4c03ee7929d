//! What the controller says of a model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Model, entries, items, text};

impl Model<'_> {
    #[track_caller]
    pub fn status(&self) -> Value {
        self.call("Client.FullStatus", json!({"patterns": []}))
    }

    /// The keys of a section of the status, such as `applications` or `offers`.
    pub fn names(&self, section: &str) -> Vec<String> {
        entries(&self.status()[section]).map(|(name, _)| name.clone()).collect()
    }

    #[track_caller]
    pub fn application(&self, name: &str) -> Value {
        self.status()["applications"].get(name).unwrap_or_else(|| panic!("there is no application {name}")).clone()
    }

    /// The status of each of an application's living units, by name.
    pub fn units(&self, application: &str) -> BTreeMap<String, Value> {
        units_in(&self.status(), application)
    }

    /// Each as `REQUIRER:ENDPOINT PROVIDER:ENDPOINT`. Those of peers are left out.
    pub fn relations(&self) -> Vec<String> {
        relations_in(&self.status())
    }

    /// The values of an application's options and of Juju's own settings for it, such as `trust`.
    #[track_caller]
    pub fn options(&self, application: &str) -> Value {
        let all = self.call("Application.Get", json!({"application": application, "branch": ""}));
        let both = entries(&all["config"]).chain(entries(&all["application-config"]));
        both.map(|(name, option)| (name.clone(), option["value"].clone())).collect()
    }

    #[track_caller]
    pub fn constraints(&self, application: &str) -> Value {
        self.call("Application.Get", json!({"application": application, "branch": ""}))["constraints"].take()
    }

    pub fn setting(&self, key: &str) -> Value {
        self.call("ModelConfig.ModelGet", json!({}))["config"][key]["value"].clone()
    }

    /// The origin, revision and fingerprint of each of an application's resources.
    pub fn resources(&self, application: &str) -> Value {
        let tag = format!("application-{application}");
        let listed = self.call("Resources.ListResources", json!({"entities": [{"tag": tag}]}));
        let brief =
            |it: &Value| Value::from_iter(["origin", "revision", "fingerprint"].map(|key| (key, it[key].clone())));
        items(&listed["results"][0]["resources"]).map(|resource| (text(&resource["name"]), brief(resource))).collect()
    }

    /// The status of each storage instance, by an id such as `data/0`.
    #[track_caller]
    pub fn storage(&self) -> BTreeMap<String, String> {
        let listed = self.call("Storage.ListStorageDetails", json!({"filters": [{}]}));
        let id = |it: &Value| text(&it["storage-tag"]).trim_start_matches("storage-").replace('-', "/");
        items(&listed["results"][0]["result"]).map(|it| (id(it), text(&it["status"]["status"]).into())).collect()
    }

    /// The metadata, grants and value of each secret that a user has added, by its label.
    pub fn secrets(&self) -> BTreeMap<String, Value> {
        let listed = self.call("Secrets.ListSecrets", json!({"show-secrets": true, "filter": {}}));
        let of_users = items(&listed["results"]).filter(|it| text(&it["owner-tag"]).starts_with("model-"));
        of_users.map(|it| (text(&it["label"]).into(), it.clone())).collect()
    }

    /// The units that have run this hook, also those that have gone.
    pub fn ran(&self, hook: &str) -> Vec<String> {
        let mut units = self.runs_of(hook);
        units.dedup();
        units
    }

    /// The same, with each unit as often as it ran the hook.
    pub fn runs_of(&self, hook: &str) -> Vec<String> {
        let hooks =
            self.site.simulator().map_or_else(|| self.site.store().hooks(&self.name), |it| it.hooks(&self.name));
        let mut units = Vec::from_iter(hooks.into_iter().filter(|(_, it)| it == hook).map(|(unit, _)| unit));
        units.sort();
        units
    }

    /// All that an input decides, without the numbers that Juju chooses.
    pub fn state(&self) -> Value {
        let status = self.status();
        let application = |(name, it): (&String, &Value)| {
            let body = json!({
                "charm": it["charm"], "channel": it["charm-channel"], "error": it["err"], "exposed": it["exposed"],
                "bindings": it["endpoint-bindings"], "options": self.options(name), "units": units_in(&status, name).len(),
            });
            (name.clone(), body)
        };
        let offer = |(name, it): (&String, &Value)| {
            (name.clone(), json!([it["application-name"], Vec::from_iter(entries(&it["endpoints"]).map(|it| it.0))]))
        };
        let machines = entries(&status["machines"]).flat_map(|host| entries(&host.1["containers"]).chain([host]));
        json!({
            "applications": Value::from_iter(entries(&status["applications"]).map(application)),
            "machines": machines.filter(|(_, machine)| is_alive(&machine["agent-status"])).count(),
            "relations": relations_in(&status),
            "offers": Value::from_iter(entries(&status["offers"]).map(offer)),
            "saas": Vec::from_iter(entries(&status["remote-applications"]).map(|it| it.0)),
        })
    }

    #[track_caller]
    pub fn eventually(&self, what: &str, holds: impl FnMut() -> bool) {
        assert!(self.site.within_patience(holds), "never came to be: {what}\n{:#}", self.status());
    }

    /// A machine may still be on its way out, since Juju removes some by itself.
    #[track_caller]
    pub fn assert_empty(&self) {
        let empty = json!({"applications": {}, "machines": 0, "relations": [], "offers": {}, "saas": []});
        assert_eq!(self.names("applications"), [""; 0]);
        self.eventually("an empty model", || self.state() == empty);
    }

    /// For a run that was to be refused before any write.
    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!([self.names("applications"), self.names("machines")].concat(), [""; 0]);
    }

    /// Nothing is left to do for the input, another `apply` changes nothing, and the `juju` client sees no fault.
    #[track_caller]
    pub fn assert_converged(&self) {
        let before = self.state();
        let writes = || self.site.simulated.iter().flat_map(|controller| controller.writes()).collect::<Vec<_>>();
        writes();
        self.run("diff .").succeeds();
        self.run("apply .").succeeds();
        assert_eq!(writes(), [""; 0]);
        assert_eq!(self.state(), before);
        if let Some(outcome) = self.juju("status", &["--format=json"]) {
            let shown = outcome.succeeds().never_says("status-error").json();
            assert!(entries(&shown["applications"]).map(|it| it.0).eq(&self.names("applications")), "{shown}");
        }
    }
}

fn is_alive(entity: &Value) -> bool {
    matches!(text(&entity["life"]), "" | "alive")
}

fn units_in(status: &Value, application: &str) -> BTreeMap<String, Value> {
    let principals = entries(&status["applications"]).flat_map(|(_, it)| entries(&it["units"]));
    let all = principals.flat_map(|unit| entries(&unit.1["subordinates"]).chain([unit]));
    all.filter(|(name, unit)| name.split('/').next() == Some(application) && is_alive(&unit["agent-status"]))
        .map(|(name, unit)| (name.clone(), unit.clone()))
        .collect()
}

fn relations_in(status: &Value) -> Vec<String> {
    let keys = items(&status["relations"]).map(|relation| text(&relation["key"]));
    let mut keys = Vec::from_iter(keys.filter(|key| key.contains(' ')).map(String::from));
    keys.sort();
    keys
}

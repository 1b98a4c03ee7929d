//! One object, and what people, controllers and earlier deployers do to it between the runs.

use orchestrate_harness::cluster::Cluster;
use serde_json::{Value, json};

use super::dice::Dice;
use super::kinds::{self, KINDS, Kind};

/// The field manager of each earlier deployer, and whether it applies on the server.
const DEPLOYERS: [(&str, &str, bool); 5] = [
    ("made by Helm 3", "helm", false),
    ("made by Helm 4", "helm", true),
    ("made by kubectl create", "kubectl-create", false),
    ("made by kubectl apply", "kubectl-client-side-apply", false),
    ("made by kubectl apply --server-side", "kubectl", true),
];

/// Something that the file does not have, and that is rightly set: by whom, where, and to what.
struct Addition {
    event: &'static str,
    manager: &'static str,
    path: &'static [&'static str],
    value: Value,
}

fn additions(kind: &Kind, dice: Dice) -> Vec<Addition> {
    let addition = |event, manager, path, value| Addition { event, manager, path, value };
    let mut all = vec![
        addition("labelled by hand", "kubectl-label", &["metadata", "labels", "team"], json!("a")),
        addition("marked by hand", "kubectl-annotate", &["metadata", "annotations", "orchestrate/keep"], json!("true")),
        addition("given a finalizer", "backup", &["metadata", "finalizers"], json!(["example.test/backup"])),
    ];
    let filled = "filled in by a controller";
    match kind.name {
        "Deployment" | "StatefulSet" | "DaemonSet" => {
            let restart = &["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];
            all.push(addition("restarted by hand", "kubectl-rollout", restart, json!("2026-01-01T00:00:00Z")));
            let injected = json!([{"name": "injected", "image": "proxy:1"}]);
            all.push(addition(filled, "injector", &["spec", "template", "spec", "initContainers"], injected));
            if kind.name != "DaemonSet" && kinds::is_scaled_by_hand(dice) {
                all.push(addition("scaled by hand", "kubectl", &["spec", "replicas"], json!(0)));
            }
        }
        "ConfigMap" | "Secret" => all.push(addition(filled, "injector", &["data", "injected"], json!("AAAA"))),
        "Gadget" | "Blob" => all.push(addition(filled, "injector", &["spec", "injected"], json!("a"))),
        _ => {}
    }
    all
}

pub struct History {
    pub seed: u64,
    pub kind: &'static Kind,
    /// What has happened to it.
    pub events: Vec<&'static str>,
    /// The same in full, for a failure.
    pub story: String,
    /// The object just before the last run.
    pub before: Value,
    /// Since its last write, the file has changed in a way that makes no difference.
    pub is_respelt: bool,
    pub disagreement: Option<String>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        // Every other seed has a `--name`, and each kind is to meet both.
        let kind = &KINDS[(seed / 2) as usize % KINDS.len()];
        Self {
            seed,
            kind,
            events: Vec::new(),
            story: String::new(),
            before: Value::Null,
            is_respelt: false,
            disagreement: None,
        }
    }

    fn dice(&self, version: u64) -> Dice {
        Dice { seed: self.seed, version, by_hand: false }
    }

    pub fn name(&self) -> String {
        kinds::name(self.dice(0))
    }

    pub fn file(&self, version: u64) -> Value {
        self.kind.manifest(self.dice(version))
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.kind.api_version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{}/namespaces/{namespace}/{}", self.kind.api_version, self.kind.plural)
    }

    fn path(&self, cluster: &Cluster) -> String {
        format!("{}/{}", self.collection(cluster.namespace()), self.name())
    }

    /// Null while there is none.
    pub fn live(&self, cluster: &Cluster) -> Value {
        let (code, object) = cluster.request("GET", &self.path(cluster), None);
        assert!(matches!(code, 200 | 404), "{object}");
        if code == 200 { object } else { Value::Null }
    }

    /// The server refuses some of what people try, and then nothing has happened.
    fn note(&mut self, event: &'static str, sent: &Value, (code, _): (u16, Value)) {
        if matches!(code, 200..300) {
            self.events.push(event);
            self.story += &format!("{event}: {sent}\n");
        }
    }

    /// What happens before `version` of the file is applied. The first is 1.
    pub fn lead_up_to(&mut self, version: u64, cluster: &Cluster) {
        let dice = self.dice(version - 1);
        if version == 1 {
            self.deploy_otherwise(cluster);
        }
        match dice.fresh("edit", 10) {
            0..3 => self.patch_by_hand(dice, cluster),
            3 | 4 => self.edit_by_hand(dice, cluster),
            5 if self.kind.name != "PersistentVolumeClaim" && !self.events.contains(&"given a finalizer") => {
                let path = format!("{}?propagationPolicy=Background", self.path(cluster));
                self.note("deleted by hand", &Value::Null, cluster.request("DELETE", &path, None));
            }
            _ => {}
        }
        for Addition { event, manager, path, mut value } in additions(self.kind, dice) {
            if dice.fresh(event, 5) == 0 || event == "scaled by hand" {
                if event == "given a finalizer" {
                    let others = self.live(cluster)["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
                    value = others.into_iter().filter(|other| *other != value[0]).chain([value[0].clone()]).collect();
                }
                let patch = path.iter().rfold(value, |below, key| json!({*key: below}));
                let subresource = if event == "scaled by hand" { "/scale" } else { "" };
                let path = format!("{}{subresource}?fieldManager={manager}", self.path(cluster));
                self.note(event, &patch, cluster.request("PATCH", &path, Some(patch.clone())));
            }
        }
        self.before = self.live(cluster);
        self.story += &format!("applied: {}\n", self.file(version));
    }

    fn deploy_otherwise(&mut self, cluster: &Cluster) {
        let Some(&(event, manager, is_apply)) = DEPLOYERS.get(self.dice(0).fixed("deployer", 2 * DEPLOYERS.len()))
        else {
            return;
        };
        let mut object = without_nulls(self.file(0));
        // Of an object that is created with only a name, the server never records who sets what.
        if self.kind.name == "Role" || self.kind.name == "ServiceAccount" {
            object["metadata"]["labels"]["deployer"] = manager.into();
        }
        if manager == "kubectl-client-side-apply" {
            object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
                object.to_string().into();
        }
        let answer = match is_apply {
            true => cluster.apply_as(manager, &self.path(cluster), object.clone()),
            false => {
                let path = format!("{}?fieldManager={manager}", self.collection(cluster.namespace()));
                cluster.request("POST", &path, Some(object.clone()))
            }
        };
        self.note(event, &object, answer);
    }

    fn edited(&self, dice: Dice) -> Value {
        without_nulls(self.kind.manifest(Dice { by_hand: true, ..dice }))
    }

    fn patch_by_hand(&mut self, dice: Dice, cluster: &Cluster) {
        let patch = difference(&without_nulls(self.file(dice.version)), &self.edited(dice));
        let path = format!("{}?fieldManager=kubectl-patch", self.path(cluster));
        if patch != json!({}) {
            self.note("patched by hand", &patch, cluster.request("PATCH", &path, Some(patch.clone())));
        }
    }

    /// Puts another text in the place of all but the metadata.
    fn edit_by_hand(&mut self, dice: Dice, cluster: &Cluster) {
        let (text, path) = (self.edited(dice), format!("{}?fieldManager=kubectl-edit", self.path(cluster)));
        let send = || {
            let mut object = text.clone();
            object["metadata"] = self.live(cluster).get("metadata")?.clone();
            Some(cluster.request("PUT", &path, Some(object)))
        };
        let answer = std::iter::from_fn(send).take(20).find(|(code, _)| *code != 409);
        self.note("edited by hand", &text, answer.unwrap_or_default());
    }

    /// What a first deployment must be given to end as this object should: the file, and what was rightly added.
    pub fn reference(&self, version: u64) -> Value {
        let mut file = self.file(version);
        // As `kubectl apply` does. A custom kind's schema decides for itself.
        let part = if self.kind.is_custom() { &mut file["metadata"] } else { &mut file };
        *part = without_nulls(part.take());
        for Addition { path, value, .. } in additions(self.kind, self.dice(version)) {
            let live = path.iter().fold(&self.before, |parent, key| &parent[key]);
            let is_there = match &value {
                Value::Array(items) if items[0].is_object() => live[0]["name"] == items[0]["name"],
                Value::Array(items) => live.as_array().is_some_and(|live| live.contains(&items[0])),
                _ => *live == value,
            };
            if is_there {
                *path.iter().fold(&mut file, |parent, key| &mut parent[key]) = value;
            }
        }
        file
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

/// The merge patch from one value to another.
fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old_fields), Value::Object(new_fields)) = (old, new) else { return new.clone() };
    let changed = old_fields.keys().chain(new_fields.keys()).filter(|key| old[key] != new[key]);
    changed.map(|key| (key.clone(), difference(&old[key], &new[key]))).collect()
}

//! The laws, on a cluster driven by hand.

use std::time::Duration;

use orchestrate_core::{Body, Name};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::timing::Timing;
use crate::object::name_of;

struct Trial {
    cluster: Cluster,
    objects: Vec<(Name, Body)>,
}

impl Trial {
    fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        let objects: Vec<_> = objects.into_iter().map(|object| (name_of(&object), Body::new(object))).collect();
        let mut cluster = Cluster::new(Timing { seed: None });
        cluster.expect(objects.iter().map(|(name, body)| (name, body)));
        Self { cluster, objects }
    }

    fn settle(&mut self) {
        self.cluster.advance(self.cluster.now + Duration::from_secs(60));
    }

    /// Writes these objects one by one, a minute apart, and gives each answer's status.
    fn write(&mut self, order: &[usize]) -> Vec<u16> {
        let write = |&index: &usize| {
            let (name, body) = &self.objects[index];
            let code = self.cluster.write(name, body.value()).map_or_else(|denial| denial.code, |_| 200);
            self.settle();
            code
        };
        order.iter().map(write).collect()
    }

    fn delete(&mut self, order: &[usize]) {
        self.cluster.input.removed = self.objects.iter().map(|(name, _)| name.clone()).collect();
        for &index in order {
            let _ = self.cluster.delete(&self.objects[index].0, true);
            self.settle();
        }
    }

    fn live(&self, index: usize) -> Option<&Value> {
        self.cluster.objects.get(&self.objects[index].0).map(|object| object.body.value())
    }

    fn works(&self, index: usize) -> bool {
        self.cluster.works(&self.objects[index].0)
    }

    fn refusals(&self) -> Vec<String> {
        let refusals = self.cluster.refusals();
        refusals.map(|((subject, awaited), gate, _)| format!("{} {gate} < {}", awaited.kind, subject.kind)).collect()
    }
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["namespace"] = "shop".into();
    fields
}

fn global(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    let mut object = object(api_version, kind, name, fields);
    object["metadata"].as_object_mut().unwrap().remove("namespace");
    object
}

fn deployment(pod: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    object("apps/v1", "Deployment", "web", json!({"spec": {"template": template}}))
}

fn definition() -> Value {
    let spec = json!({
        "group": "example.com", "names": {"kind": "Kiln", "plural": "kilns"},
        "versions": [{"name": "v1", "storage": true}],
    });
    global("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kilns.example.com", json!({"spec": spec}))
}

#[test]
fn what_the_input_only_names_is_taken_to_exist() {
    let volumes = json!([{"secret": {"secretName": "made-by-a-job"}}, {"persistentVolumeClaim": {"claimName": "old"}}]);
    let mut trial = Trial::of([
        deployment(json!({"serviceAccountName": "web", "priorityClassName": "high", "volumes": volumes})),
        object("example.com/v1", "Kiln", "big", json!({})),
    ]);
    assert_eq!(trial.write(&[0, 1]), [200, 200]);
    assert!(trial.works(0) && trial.works(1));
    assert_eq!((trial.refusals().len(), trial.cluster.assumed.len()), (0, 1));
}

#[test]
fn a_workload_heals_once_its_needs_arrive_and_each_is_blamed() {
    let containers =
        json!([{"envFrom": [{"configMapRef": {"name": "web"}}, {"secretRef": {"name": "web", "optional": true}}]}]);
    let mut trial = Trial::of([
        deployment(json!({"serviceAccountName": "web", "containers": containers})),
        object("v1", "ServiceAccount", "web", json!({})),
        object("v1", "ConfigMap", "web", json!({})),
        object("v1", "Secret", "web", json!({})),
    ]);
    trial.write(&[0]);
    assert_eq!(trial.live(0).unwrap()["status"]["conditions"][2]["reason"], "FailedCreate");
    trial.write(&[1]);
    assert!(!trial.works(0));
    trial.write(&[2]);
    assert_eq!(trial.live(0).unwrap()["status"]["availableReplicas"], 1);
    assert_eq!(trial.refusals(), ["ConfigMap exists < Deployment", "ServiceAccount exists < Deployment"]);
}

#[test]
fn a_late_claim_binds_with_its_first_pod_and_is_held_by_it() {
    let mut trial = Trial::of([
        object("v1", "PersistentVolumeClaim", "data", json!({})),
        deployment(json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]})),
    ]);
    trial.write(&[0]);
    assert_eq!(trial.live(0).unwrap()["status"]["phase"], "Pending");
    trial.write(&[1]);
    assert!(trial.works(0) && trial.works(1));
    trial.delete(&[0]);
    assert!(trial.live(0).is_some());
    trial.delete(&[1]);
    assert!(trial.live(0).is_none());
    assert_eq!(trial.refusals(), ["Deployment gone < PersistentVolumeClaim"]);
}

#[test]
fn a_webhook_that_stops_its_own_server_is_the_one_to_blame() {
    let webhook = json!({
        "name": "pods", "clientConfig": {"service": {"namespace": "shop", "name": "web"}},
        "rules": [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let mut trial = Trial::of([
        object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}}})),
        global(
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
            "pods",
            json!({"webhooks": [webhook]}),
        ),
        deployment(json!({})),
    ]);
    trial.write(&[0, 1, 2]);
    assert!(!trial.works(2));
    assert_eq!(trial.refusals(), ["Deployment ready < MutatingWebhookConfiguration"]);
}

#[test]
fn an_object_whose_operator_lost_its_rights_holds_up_its_namespace() {
    let rules = json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["patch"]}]);
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": "kilns"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "shop"}],
    });
    let mut trial = Trial::of([
        global("v1", "Namespace", "shop", json!({})),
        definition(),
        object("example.com/v1", "Kiln", "big", json!({})),
        global("rbac.authorization.k8s.io/v1", "ClusterRole", "kilns", json!({"rules": rules})),
        global("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "kilns", binding),
        deployment(json!({})),
    ]);
    assert_eq!(trial.write(&[0, 1, 2, 3, 4, 5]), [200; 6]);
    trial.delete(&[3, 2]);
    assert_eq!(trial.refusals(), ["Kiln gone < ClusterRole"]);
    trial.delete(&[0]);
    assert!(trial.live(5).is_none());
    assert_eq!(trial.live(0).unwrap()["status"]["conditions"][0]["type"], "NamespaceContentRemaining");
}

#[test]
fn deleting_a_definition_takes_its_objects_and_its_kind() {
    let mut trial = Trial::of([definition(), object("example.com/v1", "Kiln", "big", json!({}))]);
    assert_eq!(trial.write(&[1, 0, 1]), [404, 200, 200]);
    trial.delete(&[0]);
    assert!(trial.live(0).is_none() && trial.live(1).is_none());
    assert_eq!(trial.write(&[1]), [404]);
}

#[test]
fn a_cloud_reference_means_the_kind_that_its_field_names() {
    let compute = |kind, spec| object("compute.cnrm.cloud.google.com/v1beta1", kind, "same", json!({"spec": spec}));
    let mut trial = Trial::of([
        compute("ComputeDisk", json!({})),
        compute("ComputeInstance", json!({"attachedDisk": [{"sourceDiskRef": {"name": "same"}}]})),
        compute("ComputeNetwork", json!({})),
    ]);
    trial.write(&[0, 1]);
    assert!(trial.works(1));
    trial.delete(&[0]);
    assert_eq!(trial.live(0).unwrap()["status"]["conditions"][0]["reason"], "DeleteFailed");
    trial.delete(&[1]);
    assert!(trial.live(0).is_none());
    assert_eq!(trial.refusals(), ["ComputeInstance gone < ComputeDisk"]);
}

#[test]
fn mutual_cloud_references_block_nothing() {
    let sql = |name, other| {
        object(
            "sql.cnrm.cloud.google.com/v1beta1",
            "SQLInstance",
            name,
            json!({"spec": {"instanceRef": {"name": other}}}),
        )
    };
    let mut trial = Trial::of([sql("a", "b"), sql("b", "a")]);
    trial.write(&[0, 1]);
    assert!(trial.works(0) && trial.works(1));
    trial.delete(&[0, 1]);
    assert!(trial.live(0).is_none() && trial.live(1).is_none() && trial.refusals().is_empty());
}

#[test]
fn fields_of_the_wrong_type_stop_no_controller() {
    for junk in [json!(null), json!(7), json!("x"), json!([1]), json!({"template": 1, "triggers": 2, "replicas": "3"})]
    {
        let kinds = super::kinds::built_in().filter(|kind| kind.group != super::kinds::PROJECT);
        let mut trial = Trial::of(kinds.map(|kind| {
            let make = if kind.namespaced { object } else { global };
            make(&kind.api_version(), &kind.kind, "shop", json!({"spec": junk, "webhooks": junk, "roleRef": junk}))
        }));
        let all: Vec<usize> = (0..trial.objects.len()).collect();
        trial.write(&all);
        assert_eq!(trial.write(&all), vec![200; all.len()]);
        trial.delete(&all);
        assert!(all.iter().all(|&index| trial.live(index).is_none()));
    }
}

#[test]
fn a_new_image_is_built_and_rolled_out_and_an_edit_alone_is_neither() {
    let version = |image: &str, step: &str| {
        let from = |tag: &str| json!({"kind": "ImageStreamTag", "name": tag});
        let tags = json!([{"name": "1", "from": {"kind": "DockerImage", "name": image}}]);
        let build = json!({
            "triggers": [{"type": "ConfigChange"}, {"type": "ImageChange"}], "source": {"dockerfile": step},
            "strategy": {"dockerStrategy": {"from": from("web:1")}}, "output": {"to": from("web:latest")},
        });
        let trigger = json!({"automatic": true, "containerNames": ["main"], "from": from("web:latest")});
        let config = json!({
            "replicas": 1, "triggers": [{"type": "ImageChange", "imageChangeParams": trigger}],
            "template": {"spec": {"containers": [{"name": "main", "image": " ", "args": [step]}]}},
        });
        [
            object("image.openshift.io/v1", "ImageStream", "web", json!({"spec": {"tags": tags}})),
            object("build.openshift.io/v1", "BuildConfig", "web", json!({"spec": build})),
            object("apps.openshift.io/v1", "DeploymentConfig", "web", json!({"spec": config})),
        ]
    };
    let mut trial = Trial::of(version("base:1", "a"));
    for (image, step, count) in [("base:1", "a", 1), ("base:1", "b", 1), ("base:2", "b", 2)] {
        trial.objects = version(image, step).map(|object| (name_of(&object), Body::new(object))).into();
        assert_eq!(trial.write(&[0, 1, 2]), [200; 3]);
        let status = |index| &trial.live(index).unwrap()["status"];
        assert_eq!([&status(1)["lastVersion"], &status(2)["latestVersion"]], [count; 2], "{image} {step}");
    }
}

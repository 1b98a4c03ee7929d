//! What happens to an object once the API server has stored it.
//!
//! A controller is a function from an object's stage to what it does next. It moves on to the next stage
//! after some work, rests, or meets an obstacle and is called again at the same stage.

mod builds;
mod cascades;
mod cloud;
mod cloud_needs;
mod images;
mod network;
mod olm;
pub(super) mod operators;
mod storage;
mod workloads;

use orchestrate_core::rules::Gate;
use orchestrate_core::{Body, Name};
use serde_json::{Value, json};

pub(super) use self::builds::instantiate;
use self::images::write_tag;
pub(super) use self::images::{copy_tags, map_image};
pub(super) use self::network::claim_ports;
pub(super) use self::storage::{DEFAULT_CLASS, is_default};
use super::blame::Obstacle;
use super::cluster::{Cluster, Object};
use super::fields::{annotation, beside, condition, filled, is, set, text};
use super::input::Key;
use super::kinds::{self, BUILD, CLAIM, CRD, EXTENSIONS, IMAGE, OLM, REGISTRATION, ROUTE};
use super::pods;
use super::timing::Work;

pub(super) enum Next {
    Rest,
    After(Work),
}

type Progress = Result<Next, Obstacle>;
type Controller = fn(&mut Cluster, &Subject) -> Progress;

/// An object as it was when its controller woke.
struct Subject {
    key: Key,
    body: Body,
    stage: u8,
    generation: i64,
}

impl Subject {
    fn of(cluster: &Cluster, key: &Key) -> Self {
        let object = &cluster.objects[key];
        Self { key: key.clone(), body: object.body.clone(), stage: object.stage, generation: object.generation }
    }

    fn spec(&self) -> &Value {
        &self.body.value()["spec"]
    }

    /// Writes the status of an object that has come as far as it will.
    fn settle(&self, cluster: &mut Cluster, status: Value) -> Progress {
        cluster.object_mut(&self.key).working = true;
        cluster.set_status(&self.key, status);
        Ok(Next::Rest)
    }
}

fn controller(name: &Name, object: &Value) -> Option<Controller> {
    Some(match (name.group.as_str(), name.kind.as_str()) {
        _ if pods::is_workload(name) => workloads::run,
        ("", "Secret") if object["type"] == "kubernetes.io/service-account-token" => issue_token,
        ("", "ResourceQuota") => count_quota,
        ("", "Service") if network::needs_controller(name, object) => network::service,
        ("", CLAIM) => storage::claim,
        ("", "PersistentVolume") => storage::volume,
        ("networking.k8s.io", "Ingress") => network::ingress,
        ("autoscaling", "HorizontalPodAutoscaler") => workloads::autoscaler,
        ("policy", "PodDisruptionBudget") => workloads::budget,
        (EXTENSIONS, CRD) => establish,
        (REGISTRATION, "APIService") => network::api_service,
        (ROUTE, "Route") => network::route,
        (IMAGE, "ImageStream") => images::stream,
        (IMAGE, "ImageStreamTag") => images::stream_tag,
        (BUILD, "BuildConfig") => builds::build_config,
        (BUILD, "Build") => builds::build,
        (OLM, "Subscription") => olm::subscription,
        (OLM, "ClusterServiceVersion") => olm::service_version,
        (OLM, "CatalogSource") => olm::catalog,
        (OLM, "OperatorGroup") => olm::group,
        (group, _) if kinds::is_cloud(group) => cloud::provision,
        _ if kinds::built_in_version(name).is_none() => operators::assume,
        _ => return None,
    })
}

/// Whether the object is all that it will be as soon as it is stored.
pub(super) fn is_inert(name: &Name, object: &Value) -> bool {
    controller(name, object).is_none()
}

pub(super) fn reconcile(cluster: &mut Cluster, key: &Key) -> Progress {
    let subject = Subject::of(cluster, key);
    if cluster.objects[key].deleting {
        return finalize(cluster, &subject);
    }
    controller(key, subject.body.value()).map_or(Ok(Next::Rest), |controller| controller(cluster, &subject))
}

/// The API server's defaults, as far as anything reads them.
pub(super) fn fill_in(cluster: &Cluster, name: &Name, object: &mut Value) {
    match (name.group.as_str(), name.kind.as_str()) {
        _ if pods::is_workload(name) => workloads::fill_in(name, object),
        ("", CLAIM) => storage::fill_in(cluster, object),
        (IMAGE, "ImageStream") => images::fill_in(cluster, name, object),
        ("", "Service") | (ROUTE, "Route") => network::fill_in(name, object),
        _ => {}
    }
}

/// The status with which the API server stores a new object.
pub(super) fn initialise(name: &Name, object: &mut Value) {
    let status = match (name.group.as_str(), name.kind.as_str()) {
        ("", "Namespace") => json!({"phase": "Active"}),
        ("", "Pod" | CLAIM | "PersistentVolume") => json!({"phase": "Pending"}),
        (BUILD, "Build") => json!({"phase": "New"}),
        (BUILD, "BuildConfig") => json!({"lastVersion": 0}),
        _ if pods::is_workload(name) => json!({}),
        _ => return,
    };
    set(object, &[], "status", status);
}

pub(super) fn before_deletion(cluster: &mut Cluster, key: &Key) {
    if is(key, "", "Service") || pods::is_workload(key) {
        cluster.object_mut(key).working = false;
        network::notice_stranded_apis(cluster, key);
    }
    if is(key, IMAGE, "ImageStreamTag") {
        write_tag(cluster, key, None);
    }
    if is(key, REGISTRATION, "APIService") {
        cluster.kinds_version += 1;
    }
}

/// What holds the object back once its deletion is asked for.
pub(super) fn finalizer(name: &Name, object: &Object, foreground: bool) -> Option<&'static str> {
    match (name.group.as_str(), name.kind.as_str()) {
        ("", "Namespace") => Some("kubernetes"),
        ("", CLAIM) => Some("kubernetes.io/pvc-protection"),
        ("", "PersistentVolume") => Some("kubernetes.io/pv-protection"),
        (EXTENSIONS, CRD) => Some("customresourcecleanup.apiextensions.k8s.io"),
        (group, _) if kinds::is_cloud(group) => Some("cnrm.cloud.google.com/finalizer"),
        _ if object.adopted => Some(operators::FINALIZER),
        (_, kind) if object.scheduled && (foreground || kind == "Pod") => Some("foregroundDeletion"),
        _ => None,
    }
}

fn finalize(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let key = &subject.key;
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Namespace") => cascades::empty_namespace(cluster, subject)?,
        (EXTENSIONS, CRD) => cascades::empty_kind(cluster, subject)?,
        ("", CLAIM) => storage::release_claim(cluster, key)?,
        ("", "PersistentVolume") => storage::release_volume(cluster, key)?,
        (group, _) if kinds::is_cloud(group) => {
            cloud::release(cluster, subject)?;
            if subject.stage == 0 {
                return Ok(Next::After(Work::Operate));
            }
        }

        _ => operators::release(cluster, key)?,
    }
    cluster.remove(key);
    Ok(Next::Rest)
}

fn establish(cluster: &mut Cluster, subject: &Subject) -> Progress {
    cluster.kinds_version += 1;
    let conditions = [
        condition("NamesAccepted", true, "NoConflicts", "no conflicts found"),
        condition("Established", true, "InitialNamesAccepted", "the initial names have been accepted"),
    ];
    subject.settle(cluster, json!({"acceptedNames": subject.spec()["names"], "conditions": conditions}))
}

fn count_quota(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let hard = &subject.spec()["hard"];
    let used: Value = hard.as_object().into_iter().flatten().map(|(resource, _)| (resource.clone(), "0")).collect();
    subject.settle(cluster, json!({"hard": hard, "used": used}))
}

fn issue_token(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let owner = annotation(subject.body.value(), "kubernetes.io/service-account.name").unwrap_or_default();
    let account = beside(&subject.key, "", "ServiceAccount", owner);
    if pods::has_account(cluster, &account).is_err() {
        let message = format!("the token was deleted, since serviceaccount \"{owner}\" does not exist");
        cluster.blame(&subject.key, &Obstacle::order(&account, Gate::Exists, message));
        cluster.remove(&subject.key);
    } else {
        cluster.edit(&subject.key, |secret| set(secret, &["data"], "token", "c2ltdWxhdGVk"));
    }
    Ok(Next::Rest)
}

/// The object that a `{name, namespace}` reference means, where a missing namespace is that of `near`.
fn referent(near: &Name, group: &str, kind: &str, reference: &Value) -> Name {
    let namespace = filled(&reference["namespace"]).or(near.namespace.as_deref());
    Name::new(group, kind, namespace, text(&reference["name"]))
}

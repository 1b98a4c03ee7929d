//! The fields of Kubernetes' own kinds, from the types that the client library has of them.

use k8s_openapi::Resource;
use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, autoscaling, batch::v1 as batch, core::v1 as core,
    discovery::v1 as discovery, networking::v1 as networking, node::v1 as node, policy::v1 as policy, rbac::v1 as rbac,
    scheduling::v1 as scheduling, storage::v1 as storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use orchestrate_provider::{Shape, schema_of};
use serde_json::Value;

/// As the library's feature in `Cargo.toml` says.
const RELEASE: &str = "Kubernetes 1.34";

/// A group, a kind, and what describes one version of it.
type Entry = (&'static str, &'static str, fn() -> Value);

macro_rules! entries {
    ($($kind:ty),* $(,)?) => { &[$((<$kind>::GROUP, <$kind>::KIND, schema_of::<$kind>)),*] };
}

const KINDS: &[Entry] = entries! {
    admission::MutatingWebhookConfiguration, admission::ValidatingAdmissionPolicy,
    admission::ValidatingAdmissionPolicyBinding, admission::ValidatingWebhookConfiguration,
    apps::DaemonSet, apps::Deployment, apps::ReplicaSet, apps::StatefulSet,
    autoscaling::v1::HorizontalPodAutoscaler, autoscaling::v2::HorizontalPodAutoscaler,
    batch::CronJob, batch::Job,
    core::ConfigMap, core::Endpoints, core::LimitRange, core::Namespace, core::Node, core::PersistentVolume,
    core::PersistentVolumeClaim, core::Pod, core::PodTemplate, core::ReplicationController, core::ResourceQuota,
    core::Secret, core::Service, core::ServiceAccount,
    discovery::EndpointSlice, networking::Ingress, networking::IngressClass, networking::NetworkPolicy,
    node::RuntimeClass, policy::PodDisruptionBudget,
    rbac::ClusterRole, rbac::ClusterRoleBinding, rbac::Role, rbac::RoleBinding,
    scheduling::PriorityClass, storage::CSIDriver, storage::StorageClass, storage::VolumeAttachment,
    APIService, CustomResourceDefinition,
};

pub(crate) fn of(group: &str, kind: &str) -> Option<Shape> {
    let versions = KINDS.iter().filter(|(its_group, name, _)| *name == kind && ["*", its_group].contains(&group));
    let live: Vec<_> = versions.map(|(.., describe)| describe()).collect();
    (!live.is_empty()).then(|| Shape { live, release: Some(RELEASE), ..Shape::default() })
}

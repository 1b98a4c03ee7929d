//! The kinds that a simulated cluster serves from the start.

use orchestrate_core::Name;

use crate::backend::api::ServedKind;

pub(super) const APPS: &str = "apps";
pub(super) const BATCH: &str = "batch";
pub(super) const RBAC: &str = "rbac.authorization.k8s.io";
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(super) const EXTENSIONS: &str = "apiextensions.k8s.io";
pub(super) const REGISTRATION: &str = "apiregistration.k8s.io";
pub(super) const STORAGE: &str = "storage.k8s.io";
pub(super) const OPENSHIFT_APPS: &str = "apps.openshift.io";
pub(super) const BUILD: &str = "build.openshift.io";
pub(super) const IMAGE: &str = "image.openshift.io";
pub(super) const PROJECT: &str = "project.openshift.io";
pub(super) const ROUTE: &str = "route.openshift.io";
pub(super) const SECURITY: &str = "security.openshift.io";
pub(super) const OPENSHIFT_RBAC: &str = "authorization.openshift.io";
pub(super) const OLM: &str = "operators.coreos.com";
pub(super) const CRD: &str = "CustomResourceDefinition";
pub(super) const CLAIM: &str = "PersistentVolumeClaim";

/// A group and version, with its kinds that have a namespace and those that have none.
type Api = (&'static str, &'static str, &'static [&'static str], &'static [&'static str]);

const BUILT_IN: &[Api] = &[
    (
        "",
        "v1",
        &[
            "ConfigMap",
            "Endpoints",
            "Event",
            "LimitRange",
            CLAIM,
            "Pod",
            "PodTemplate",
            "ReplicationController",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
        &["Namespace", "Node", "PersistentVolume"],
    ),
    (APPS, "v1", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"], &[]),
    (BATCH, "v1", &["CronJob", "Job"], &[]),
    (RBAC, "v1", &["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"]),
    (
        ADMISSION,
        "v1",
        &[],
        &[
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    (EXTENSIONS, "v1", &[], &[CRD]),
    (REGISTRATION, "v1", &[], &["APIService"]),
    (STORAGE, "v1", &[], &["CSIDriver", "StorageClass"]),
    ("autoscaling", "v2", &["HorizontalPodAutoscaler"], &[]),
    ("coordination.k8s.io", "v1", &["Lease"], &[]),
    ("discovery.k8s.io", "v1", &["EndpointSlice"], &[]),
    ("networking.k8s.io", "v1", &["Ingress", "NetworkPolicy"], &["IngressClass"]),
    ("node.k8s.io", "v1", &[], &["RuntimeClass"]),
    ("policy", "v1", &["PodDisruptionBudget"], &[]),
    ("scheduling.k8s.io", "v1", &[], &["PriorityClass"]),
    (OPENSHIFT_APPS, "v1", &["DeploymentConfig"], &[]),
    (OPENSHIFT_RBAC, "v1", &["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"]),
    (BUILD, "v1", &["Build", "BuildConfig"], &[]),
    (IMAGE, "v1", &["ImageStream", "ImageStreamMapping", "ImageStreamTag"], &[]),
    (PROJECT, "v1", &[], &["Project", "ProjectRequest"]),
    (ROUTE, "v1", &["Route"], &[]),
    (SECURITY, "v1", &[], &["SecurityContextConstraints"]),
    (OLM, "v1", &["OperatorGroup"], &[]),
    (OLM, "v1alpha1", &["CatalogSource", "ClusterServiceVersion", "InstallPlan", "Subscription"], &[]),
];

pub(super) fn served(group: &str, version: &str, kind: &str, namespaced: bool) -> ServedKind {
    let watched = group != OPENSHIFT_RBAC && kind != "ImageStreamTag";
    let (group, version, plural) = (group.into(), version.into(), plural(kind));
    ServedKind {
        group,
        version,
        kind: kind.into(),
        plural,
        namespaced,
        stored: !matches!(kind, "ProjectRequest" | "ImageStreamMapping"),
        watched,
    }
}

pub(super) fn built_in() -> impl Iterator<Item = ServedKind> {
    BUILT_IN.iter().flat_map(|&(group, version, namespaced, global)| {
        namespaced.iter().chain(global).map(move |kind| served(group, version, kind, namespaced.contains(kind)))
    })
}

/// The version in which a built-in kind is served.
pub(super) fn built_in_version(name: &Name) -> Option<&'static str> {
    let kind = name.kind.as_str();
    let api = BUILT_IN.iter().find(|api| api.0 == name.group && (api.2.contains(&kind) || api.3.contains(&kind)));
    api.map(|api| api.1)
}

pub(super) fn is_cloud(group: &str) -> bool {
    group.ends_with(".cnrm.cloud.google.com") && group != "core.cnrm.cloud.google.com"
}

/// Whether the group comes with OpenShift, and so is not one that a Subscription brings.
pub(super) fn is_platform(group: &str) -> bool {
    const OPENSHIFT: [&str; 12] = [
        "config",
        "console",
        "helm",
        "imageregistry.operator",
        "machine",
        "machineconfiguration",
        "network",
        "oauth",
        "operator",
        "quota",
        "template",
        "user",
    ];
    !group.contains('.')
        || group.ends_with(".k8s.io")
        || group == "monitoring.coreos.com"
        || is_cloud(group)
        || group.strip_suffix(".openshift.io").is_some_and(|product| OPENSHIFT.contains(&product))
        || BUILT_IN.iter().any(|api| api.0 == group)
}

/// The name of a kind's resource where no definition gives it.
pub(super) fn plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["ss", "us", "x", "ch", "sh"].iter().any(|ending| word.ends_with(ending)) => format!("{word}es"),
        _ if word.ends_with('s') => word,
        _ => format!("{word}s"),
    }
}

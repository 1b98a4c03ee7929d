//! The kinds that a rule is about, and the slips that would make it about nothing.

use orchestrate_sdk::prelude::*;
use serde::Deserialize;

use crate::fields::Shape;
use crate::spelling::{advice, nearest, within};

const JUJU: [&str; 12] = [
    "action",
    "application",
    "grant",
    "machine",
    "model",
    "offer",
    "relation",
    "saas",
    "secret",
    "ssh-key",
    "storage-pool",
    "unit",
];

/// The kinds that Kubernetes and OpenShift serve by themselves, by group.
const BUILT_IN: [(&str, &str); 19] = [
    (
        "",
        "ConfigMap Endpoints LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate \
         ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("apps", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("apps.openshift.io", "DeploymentConfig"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("batch", "CronJob Job"),
    ("build.openshift.io", "BuildConfig"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("image.openshift.io", "ImageStream ImageStreamTag"),
    ("networking.k8s.io", "Ingress IngressClass NetworkPolicy"),
    ("node.k8s.io", "RuntimeClass"),
    ("policy", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("route.openshift.io", "Route"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("security.openshift.io", "SecurityContextConstraints"),
    ("storage.k8s.io", "CSIDriver StorageClass VolumeAttachment"),
];

/// Each part may be `*`, and a group may start with `*.`.
#[derive(Deserialize)]
pub(crate) struct Kind {
    pub provider: String,
    pub group: String,
    pub kind: String,
    /// Where a provider knows its fields.
    pub shape: Option<Shape>,
}

impl Kind {
    pub fn matches(&self, resource: &Resource) -> bool {
        self.matches_name(resource.provider(), resource.group(), resource.kind())
    }

    pub fn matches_name(&self, provider: &str, group: &str, kind: &str) -> bool {
        let part =
            |pattern: &str, text: &str| pattern.strip_prefix('*').map_or(pattern == text, |it| text.ends_with(it));
        // As for kubectl, a bare `Service` is Kubernetes' own and not Knative's.
        let is_namesake = || {
            let is_custom = group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with(".openshift.io");
            self.group == "*" && is_custom && built_in_group(&self.kind).is_some()
        };
        part(&self.kind, kind) && part(&self.group, group) && part(&self.provider, provider) && !is_namesake()
    }

    pub fn is_juju(&self) -> bool {
        self.provider == "juju" || (self.provider == "*" && JUJU.contains(&&*self.kind))
    }

    /// `Kind` or `Kind.group`, as in a key.
    pub fn of_key(text: &str) -> Self {
        let (kind, group) = text.split_once('.').unwrap_or((text, "*"));
        Self { provider: "*".into(), group: group.into(), kind: kind.into(), shape: None }
    }

    /// Why no resource can be of this kind, or why another is surely meant.
    pub fn mistake(&self) -> Option<String> {
        let Self { provider, group, kind, .. } = self;
        let unknown = |advice: String| Some(format!("there is no kind `{}`: {advice}", self.written()));
        let instead = |right: &str| unknown(format!("did you mean `{right}`?"));
        let is_bare = group == "*";
        match &**provider {
            _ if kind == "*" => return None,
            "juju" | "*" if is_bare && JUJU.contains(&&**kind) => return None,
            "juju" => return unknown(advice(kind, &JUJU)),
            "kubernetes" | "*" => {}
            _ => return None,
        }
        // A custom kind may have any case, as Zalando's `postgresql` does.
        let is_custom = group.contains('.') && BUILT_IN.iter().all(|(known, _)| known != group);
        if !is_custom && !kind.starts_with(|first: char| first.is_ascii_uppercase()) {
            let known = built_in().chain(JUJU.into_iter().filter(|_| provider == "*"));
            return match nearest(kind, known).filter(|_| is_bare) {
                Some(right) => instead(right),
                None => {
                    let mut right = self.written();
                    right.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
                    unknown(format!("a kind is written as in a manifest, such as `{right}`"))
                }
            };
        }
        if let Some((_, right)) = group.split_once('.').filter(|(first, _)| is_version(first)) {
            return instead(&format!("{kind}.{right}"));
        }
        let is_built_in_group = BUILT_IN.iter().any(|(known, _)| known == group);
        if is_built_in_group || !(is_bare || group.contains('.')) {
            let Some(right) = within(1, kind, built_in()) else {
                return unknown("give its whole group, as in its `apiVersion`".into()).filter(|_| !is_built_in_group);
            };
            let right = [right, built_in_group(right)?].join(".");
            let right = right.trim_end_matches('.');
            return if right == self.written() { None } else { instead(right) };
        }
        // Short custom kinds are often one letter from a built-in one, as Rule is from Role.
        let right = within(usize::from(kind.len() > 6), kind, built_in()).filter(|right| is_bare && right != kind)?;
        unknown(format!("did you mean `{right}`? If it is a custom kind, add its group"))
    }

    fn written(&self) -> String {
        if matches!(&*self.group, "*" | "") { self.kind.clone() } else { format!("{}.{}", self.kind, self.group) }
    }
}

/// Such as `v1` or `v2beta1`.
fn is_version(text: &str) -> bool {
    text.strip_prefix('v').is_some_and(|rest| rest.replace("alpha", "").replace("beta", "").parse::<u32>().is_ok())
}

fn built_in() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().flat_map(|(_, kinds)| kinds.split(' '))
}

fn built_in_group(kind: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(_, kinds)| kinds.split(' ').any(|known| known == kind)).map(|(group, _)| *group)
}

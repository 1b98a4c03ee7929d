//! The workloads' inputs, in block YAML as people write it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub(crate) const TIERS: usize = 3;
/// When each stack's three pods start, in seconds. No stack takes more than 10, and tier by tier takes 14.
const STACKS: [[u64; TIERS]; 8] =
    [[8, 1, 1], [1, 3, 3], [2, 2, 2], [3, 1, 2], [1, 1, 3], [2, 3, 1], [3, 3, 3], [1, 2, 1]];

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A hundred objects to a namespace.
    Spread,
    OneNamespace,
    /// Every object waits for the one before it.
    Chain,
    Waves,
}

pub(crate) struct Manifest {
    /// Its URL's path.
    pub(crate) path: String,
    pub(crate) yaml: String,
}

pub(crate) fn join<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> String {
    manifests.into_iter().map(|manifest| format!("---\n{}", manifest.yaml)).collect()
}

fn manifest(kind: &str, namespace: &str, name: &str, annotations: &[String], body: &str) -> Manifest {
    let (root, api_version) = match kind {
        "Deployment" => ("apis", "apps/v1"),
        "Job" => ("apis", "batch/v1"),
        "Role" | "RoleBinding" => ("apis", "rbac.authorization.k8s.io/v1"),
        _ => ("api", "v1"),
    };
    let mut yaml = format!("apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n");
    let mut path = format!("/{root}/{api_version}");
    if !namespace.is_empty() {
        yaml += &format!("  namespace: {namespace}\n");
        path += &format!("/namespaces/{namespace}");
    }
    if !annotations.is_empty() {
        yaml += &format!("  annotations:\n    {}\n", annotations.join("\n    "));
    }
    Manifest { path: format!("{path}/{}s/{name}", kind.to_lowercase()), yaml: yaml + body }
}

fn body(kind: &str, name: &str) -> String {
    match kind {
        "ConfigMap" => format!("data:\n  name: {name}\n  level: info\n"),
        "Secret" => format!("stringData:\n  password: password-of-{name}\n"),
        "Role" => "rules:\n- apiGroups: [\"\"]\n  resources: [configmaps]\n  verbs: [get, list]\n".into(),
        "RoleBinding" => format!(
            "roleRef:\n  apiGroup: rbac.authorization.k8s.io\n  kind: Role\n  name: {name}\nsubjects:\n- kind: ServiceAccount\n  name: {name}\n"
        ),
        "Service" => format!("spec:\n  selector:\n    app: {name}\n  ports:\n  - port: 80\n    targetPort: 8080\n"),
        "Deployment" => format!(
            "{}        envFrom:\n        - configMapRef:\n            name: {name}\n        - secretRef:\n            name: {name}\n      serviceAccountName: {name}\n",
            workload(kind, name, Duration::ZERO)
        ),
        _ => String::new(),
    }
}

/// Ends inside its container.
fn workload(kind: &str, name: &str, delay: Duration) -> String {
    let (selector, restart) = match kind {
        "Job" => (String::new(), "      restartPolicy: Never\n"),
        _ => (format!("  selector:\n    matchLabels:\n      app: {name}\n"), ""),
    };
    let steering = if delay.is_zero() {
        String::new()
    } else {
        format!("      annotations:\n        stand-in/start-after: {}ms\n", delay.as_millis())
    };
    format!(
        "spec:\n{selector}  template:\n    metadata:\n      labels:\n        app: {name}\n{steering}    spec:\n{restart}      containers:\n      - name: main\n        image: example.test/{name}:1\n"
    )
}

/// Each has a certificate and a key of 1,600 random characters, and a password.
pub(crate) fn tls_secrets(count: usize) -> String {
    let mut random = StdRng::seed_from_u64(1);
    let mut value = |bytes: usize| {
        let text = BASE64_STANDARD.encode((0..bytes).map(|_| random.random()).collect::<Vec<u8>>());
        BASE64_STANDARD.encode(text)
    };
    let secret = |index| {
        let data = format!("data:\n  tls.crt: {}\n  tls.key: {}\n  pw: {}\n", value(1200), value(1200), value(15));
        manifest("Secret", "default", &format!("s{index}"), &[], &data)
    };
    join(&(0..count).map(secret).collect::<Vec<_>>())
}

/// Namespaces, and `count` accounts, roles, bindings, ConfigMaps and Secrets spread over them.
pub(crate) fn bulk(prefix: &str, count: usize, namespaces: usize) -> [Vec<Manifest>; 2] {
    const KINDS: [&str; 5] = ["ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Secret"];
    let object = |index: usize| {
        let (kind, set) = (KINDS[index % KINDS.len()], index / KINDS.len());
        let name = format!("app-{set}");
        manifest(kind, &format!("{prefix}-{}", set % namespaces), &name, &[], &body(kind, &name))
    };
    let namespace = |index| manifest("Namespace", "", &format!("{prefix}-{index}"), &[], "");
    [(0..namespaces).map(namespace).collect(), (0..count).map(object).collect()]
}

/// A fifth are Deployments, and the rest is what they use.
pub(crate) fn applications(count: usize, shape: Shape) -> String {
    const KINDS: [&str; 5] = ["ServiceAccount", "ConfigMap", "Secret", "Service", "Deployment"];
    let identity = |index: usize| {
        let namespace = if matches!(shape, Shape::OneNamespace) { 0 } else { index / 100 };
        (KINDS[index % KINDS.len()], format!("team-{namespace}"), format!("app-{}", index / KINDS.len()))
    };
    let object = |index: usize| {
        let annotation = match shape {
            Shape::Chain => index
                .checked_sub(1)
                .map(identity)
                .map(|(kind, namespace, name)| format!("orchestrate/after: {kind}/{namespace}/{name}")),
            Shape::Waves => Some(format!("argocd.argoproj.io/sync-wave: \"{}\"", index * 100 / count)),
            Shape::Spread | Shape::OneNamespace => None,
        };
        let (kind, namespace, name) = identity(index);
        manifest(kind, &namespace, &name, annotation.as_slice(), &body(kind, &name))
    };
    join(&(0..count).map(object).collect::<Vec<_>>())
}

/// A Deployment, a Job and a Deployment for each stack, by tier. Each waits for the one below it.
pub(crate) fn chains(namespace: &str, shrink: usize) -> [Vec<Manifest>; TIERS] {
    std::array::from_fn(|tier| {
        let step = |(stack, delays): (usize, &[u64; TIERS])| {
            let (kind, name) = link(stack, tier);
            let mut annotations = vec![format!("kapp.k14s.io/change-group: bench.test/{name}")];
            if let Some((kind, name)) = tier.checked_sub(1).map(|below| link(stack, below)) {
                annotations.push(format!("orchestrate/after: {kind}/{namespace}/{name}"));
                annotations.push(format!("kapp.k14s.io/change-rule: upsert after upserting bench.test/{name}"));
            }
            let delay = Duration::from_secs(delays[tier]) / shrink as u32;
            manifest(kind, namespace, &name, &annotations, &workload(kind, &name, delay))
        };
        STACKS.iter().enumerate().map(step).collect()
    })
}

/// The kind and name of one step of a stack.
fn link(stack: usize, tier: usize) -> (&'static str, String) {
    (if tier == 1 { "Job" } else { "Deployment" }, format!("stack-{stack}-{tier}"))
}

/// The names of each step and of the step that it waits for.
pub(crate) fn gates() -> impl Iterator<Item = (String, String)> {
    (0..STACKS.len()).flat_map(|stack| (1..TIERS).map(move |tier| (link(stack, tier).1, link(stack, tier - 1).1)))
}

pub(crate) fn critical_path(shrink: usize) -> Duration {
    Duration::from_secs(STACKS.iter().map(|delays| delays.iter().sum()).max().unwrap_or_default()) / shrink as u32
}

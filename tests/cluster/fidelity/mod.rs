//! The simulator and a real control plane, given the same requests in random orders, refuse the same ones.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orchestrate_core::backend::{Backend, Deletion, Handling, Request};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Name, Resource, Secrets, Target};
use orchestrate_harness::cluster::{Cluster, User, documents};
use orchestrate_harness::repository;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

/// The laws, each by words that are in both servers' refusals.
const LAWS: [(&str, &str); 9] = [
    ("namespace", "namespaces \""),
    ("kind", "no matches for kind"),
    ("kind", "does not serve"),
    ("kind", "could not find the requested resource"),
    ("role", "rbac.authorization.k8s.io \""),
    ("account", "error looking up service account"),
    ("priority", "no PriorityClass"),
    ("quota", "must specify"),
    ("webhook", "failed calling webhook"),
];

/// The law that a request broke, or the message of a refusal that is none of them.
type Answer = Result<(), String>;

fn refusal(message: &str) -> String {
    LAWS.iter().find(|(_, words)| message.contains(words)).map_or(message, |(law, _)| law).to_owned()
}

fn orders() -> u64 {
    std::env::var("ORCHESTRATE_FIDELITY_ORDERS").map_or(4, |count| count.parse().expect("a number of orders"))
}

#[test]
fn both_refuse_the_same_requests() {
    let cluster = Cluster::exclusive();
    let real = Real::on(&cluster);
    let all: BTreeSet<String> = LAWS.iter().map(|(law, _)| law.to_string()).collect();
    let mut broken = BTreeSet::new();
    // It goes on past the count until the orders have put every law to the test.
    for seed in 0..orders() + 30 {
        if seed >= orders() && broken == all {
            break;
        }
        let unique = cluster.unique(&format!("laws{seed}"));
        broken.extend(compare(&real, documents(&include_str!("laws.yaml").replace("UNIQUE", &unique)), seed));
    }
    assert_eq!(broken, all);
}

#[test]
fn both_refuse_the_example_only_for_its_namespace() {
    let cluster = Cluster::shared();
    let real = Real::on(&cluster);
    let files = std::fs::read_dir(repository().join("examples/parks")).unwrap().map(|entry| entry.unwrap().path());
    let files: BTreeSet<_> = files.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect();
    let mut broken = BTreeSet::new();
    for seed in 0..orders().div_ceil(3) {
        let namespace = cluster.unique(&format!("parks{seed}"));
        let mut objects: Vec<Value> =
            files.iter().flat_map(|path| documents(&std::fs::read_to_string(path).unwrap())).collect();
        objects.retain(|object| object["kind"] != "Namespace");
        objects.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!(namespace));
        objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
        broken.extend(compare(&real, objects, seed));
    }
    assert_eq!(broken, BTreeSet::from(["namespace".to_owned()]));
}

/// Creates and then deletes the objects in random orders, sending what is refused again later. Returns the laws met.
fn compare(real: &Real<'_>, objects: Vec<Value>, seed: u64) -> BTreeSet<String> {
    let mut resources: Vec<Resource> = objects.into_iter().map(resource).collect();
    let simulated = Simulated::holding(&resources);
    let (mut random, mut broken, mut history) = (StdRng::seed_from_u64(seed), BTreeSet::new(), Vec::new());
    for operation in [Operation::Apply, Operation::Delete] {
        resources.shuffle(&mut random);
        if operation == Operation::Delete {
            // A real namespace takes many seconds to go, which every later request would have to wait out.
            resources.sort_by_key(|resource| resource.name.kind == "Namespace");
        }
        let mut queue: VecDeque<&Resource> = resources.iter().collect();
        while let Some(resource) = queue.pop_front() {
            let expected = simulated.send(operation, resource);
            history.push(format!("{operation:?} {}: {expected:?}", resource.id));
            let answer = real.send_once_settled(operation, resource, &expected);
            assert_eq!(answer, expected, "the real answer is on the left; seed {seed}, after\n{}", history.join("\n"));
            assert!(history.len() < 20 * resources.len(), "no order gets through:\n{}", history.join("\n"));
            if let Err(law) = answer {
                broken.insert(law);
                queue.push_back(resource);
            }
        }
    }
    broken
}

fn resource(object: Value) -> Resource {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let group = text("/apiVersion").unwrap().split_once('/').map_or("", |(group, _)| group);
    let name = Name::new(group, text("/kind").unwrap(), text("/metadata/namespace"), text("/metadata/name").unwrap());
    let target = Target::new(orchestrate_kubernetes::PROVIDER, "");
    Resource { desired: Some(Body::new(object)), ..Resource::new(target, name) }
}

struct Simulated {
    backend: Arc<dyn Backend>,
    runtime: tokio::runtime::Runtime,
}

impl Simulated {
    fn holding(resources: &[Resource]) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let connector =
            orchestrate_kubernetes::simulator::connector(Default::default(), Default::default(), &Secrets::default());
        let backend = runtime.block_on(async {
            let backend = connector.connect("").await.unwrap();
            let request = Request::new(Operation::Apply);
            backend.survey(resources.to_vec(), &request).await.unwrap();
            backend
        });
        Self { backend, runtime }
    }

    fn send(&self, operation: Operation, resource: &Resource) -> Answer {
        self.runtime.block_on(async {
            tokio::time::sleep(Duration::from_secs(60)).await;
            let answer = match operation {
                Operation::Delete => self.backend.delete(resource, Deletion::default()).await,
                _ => self.backend.apply(resource, &Handling::default()).await.map(drop),
            };
            answer.map_err(|error| refusal(&error.message))
        })
    }
}

struct Real<'a> {
    cluster: &'a Cluster,
    /// An admin of every namespace who, like most users, may not bind a role that is not there.
    binder: User,
}

impl<'a> Real<'a> {
    fn on(cluster: &'a Cluster) -> Self {
        let binder = cluster.user_without_rights();
        cluster.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {0}}},
              roleRef: {{kind: ClusterRole, name: admin}}, subjects: [{{kind: User, name: {0}}}]}}",
            binder.name
        ));
        Self { cluster, binder }
    }

    /// The simulator has had a minute to settle. The real controllers and caches get as long, which dry runs cut short.
    fn send_once_settled(&self, operation: Operation, resource: &Resource, expected: &Answer) -> Answer {
        let started = Instant::now();
        while self.send(operation, resource, "?dryRun=All") != *expected && started.elapsed().as_secs() < 60 {
            std::thread::sleep(Duration::from_millis(100));
        }
        let answer = self.send(operation, resource, "");
        if answer.is_ok() && operation == Operation::Apply {
            self.await_controller(resource);
        }
        answer
    }

    /// Until these are at work the server lets through, or refuses for a moment, what it later would not.
    fn await_controller(&self, resource: &Resource) {
        let Name { kind, namespace, name, .. } = &resource.name;
        let (kind, name, field) = match kind.as_str() {
            "Namespace" => ("ServiceAccount", format!("{name}/default"), "/metadata"),
            "ResourceQuota" => ("ResourceQuota", format!("{}/{name}", namespace.as_ref().unwrap()), "/status/used"),
            _ => return,
        };
        let is_at_work = || self.cluster.get(kind, &name).is_some_and(|object| object.pointer(field).is_some());
        self.cluster.wait_until("the controller is at work", is_at_work);
    }

    fn send(&self, operation: Operation, resource: &Resource, query: &str) -> Answer {
        let object = resource.desired.as_ref().unwrap().value();
        let Name { group, kind, namespace, name } = &resource.name;
        let collection = format!(
            "/{}/{}{}/{}{}",
            if group.is_empty() { "api" } else { "apis" },
            object["apiVersion"].as_str().unwrap(),
            namespace.as_ref().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default(),
            kind.to_lowercase(),
            if kind.ends_with('s') { "es" } else { "s" },
        );
        let (code, status) = match operation {
            Operation::Delete => self.cluster.request("DELETE", &format!("{collection}/{name}{query}"), None),
            _ if kind == "RoleBinding" => return self.bind(&format!("{collection}{query}"), object),
            _ => self.cluster.request("POST", &format!("{collection}{query}"), Some(object.clone())),
        };
        match (code, status["message"].as_str()) {
            (200..300, _) => Ok(()),
            (404, _) if operation == Operation::Delete => Ok(()),
            // The answer for an unknown kind is plain text.
            (404, None) => Err("kind".into()),
            (_, message) => Err(refusal(message.unwrap_or_default())),
        }
    }

    fn bind(&self, path: &str, binding: &Value) -> Answer {
        let file = self.binder.kubeconfig.with_file_name("binding.json");
        std::fs::write(&file, binding.to_string()).unwrap();
        let outcome = self.binder.kubectl(&["create", "--raw", path, "-f", file.to_str().unwrap()]);
        if outcome.code == Some(0) { Ok(()) } else { Err(refusal(&outcome.stderr)) }
    }
}

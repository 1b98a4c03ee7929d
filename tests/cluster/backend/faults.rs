//! Runs that meet faults and are killed end as clean ones do, once they are run again.
//!
//! `ORCHESTRATE_FAULT_SEEDS=A..B` chooses the seeds. Each gives an apply, a prune and a delete.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use super::proxy::{Fault, Proxy};
use super::*;

const KINDS: [&str; 7] = ["ConfigMap", "Secret", "ServiceAccount", "Service", "Deployment", "Job", "Lease"];

/// A command, its input, and the pairs of writes that the server must see in that order.
struct Stage {
    command: &'static str,
    objects: Vec<Value>,
    /// About how many writes it makes.
    writes: usize,
    order: &'static [(&'static str, &'static str)],
}

fn stages() -> [Stage; 3] {
    let web = |settings: &str| {
        let pod = ["spec", "template", "spec"];
        let web = with(deployment("web"), &[&pod[..], &["serviceAccountName"]].concat(), "web");
        with(web, &[&pod[..], &["containers", "0", "envFrom"]].concat(), json!([{"configMapRef": {"name": settings}}]))
    };
    let account = object("v1", "ServiceAccount", "web", json!({}));
    let first = vec![
        web("old"),
        config_map("old", json!({"a": "1"})),
        account.clone(),
        object("v1", "Service", "web", json!({"spec": {"ports": [{"port": 80}]}})),
        with(config_map("kept", json!({})), &["metadata", "annotations", "orchestrate/keep"], "true"),
        job("setup"),
    ];
    let second = vec![web("new"), config_map("new", json!({"a": "2"})), account];
    [
        Stage {
            command: "apply app.json",
            objects: first,
            writes: 9,
            order: &[
                ("patch secrets/orchestrate-shop", "patch configmaps/old"),
                ("patch configmaps/old", "patch deployments/web"),
                ("patch serviceaccounts/web", "patch deployments/web"),
            ],
        },
        Stage {
            command: "apply --prune app.json",
            objects: second,
            writes: 9,
            order: &[
                ("patch configmaps/new", "patch deployments/web"),
                ("patch deployments/web", "delete configmaps/old"),
            ],
        },
        Stage {
            command: "delete",
            objects: Vec::new(),
            writes: 6,
            order: &[
                ("delete deployments/web", "delete configmaps/new"),
                ("delete deployments/web", "delete serviceaccounts/web"),
                ("delete configmaps/new", "delete secrets/orchestrate-shop"),
            ],
        },
    ]
}

/// Every object in the namespace, with what the input decides of it.
fn state(cluster: &Cluster) -> BTreeMap<String, Value> {
    let describe = |kind: &str, name: String| {
        let object = cluster.get(kind, &name).unwrap_or_default();
        let metadata = &object["metadata"];
        let facts = json!({
            "member": metadata["labels"]["applyset.kubernetes.io/part-of"].is_string(),
            "kinds": metadata["annotations"]["applyset.kubernetes.io/contains-group-kinds"],
            "data": object["data"],
            "uses": object["spec"]["template"]["spec"]["containers"][0]["envFrom"],
            "available": object["status"]["availableReplicas"],
        });
        (format!("{kind}/{name}"), facts)
    };
    KINDS.iter().flat_map(|kind| names(cluster, kind).into_iter().map(|name| describe(kind, name))).collect()
}

fn arguments(stage: &Stage) -> Vec<&str> {
    stage.command.split(' ').chain(["--name", "shop", "--yes", "--timeout", "60s", "--request-timeout", "2s"]).collect()
}

fn run_until_killed(user: &Orchestrate, stage: &Stage, proxy: &Proxy) {
    let mut process = user.command(&arguments(stage)).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut output, mut said) = (process.stderr.take().unwrap(), String::new());
    let process = Arc::new(Mutex::new(process));
    proxy.doom(process.clone(), stage.writes);
    output.read_to_string(&mut said).unwrap();
    let status = process.lock().unwrap().wait().unwrap();
    assert!(status.code().is_none_or(|code| code == 0), "{status}: {said}");
    proxy.drain();
}

fn assert_order(cluster: &Cluster, stage: &Stage, context: &str) {
    let writes = writes(cluster);
    let position = |write: &str| writes.iter().position(|each| each == write);
    for (earlier, later) in stage.order {
        let is_in_order = position(earlier).zip(position(later)).is_some_and(|(earlier, later)| earlier < later);
        assert!(is_in_order, "{context}: {earlier} must precede {later} in {writes:#?}");
    }
}

#[test]
fn killed_and_disturbed_runs_end_like_clean_ones() {
    let Some(cluster) = Cluster::shared() else { return };
    let clean_states = stages().map(|stage| {
        cluster.orchestrate().write("app.json", list(&stage.objects)).run(&arguments(&stage)).succeeds();
        state(&cluster)
    });
    assert_eq!(clean_states[2].keys().collect::<Vec<_>>(), ["ConfigMap/kept"]);
    drop(cluster);

    let seeds = std::env::var("ORCHESTRATE_FAULT_SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..70");
    let mut injected = BTreeMap::<Fault, usize>::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let Some(cluster) = Cluster::shared() else { return };
        let (proxy, user) = (Proxy::faulty(&cluster, seed), Orchestrate::new());
        user.write(".kube/config", proxy.kubeconfig(cluster.namespace()));
        for (stage, clean_state) in stages().iter().zip(&clean_states) {
            let context = format!("seed {seed}, {}", stage.command);
            cluster.forget_requests();
            user.write("app.json", list(&stage.objects));
            run_until_killed(&user, stage, &proxy);
            // Spares the wait for the lease to expire, which has a test of its own.
            if cluster.get("Lease", "orchestrate-shop").is_some() {
                cluster.patch(
                    "Lease",
                    "orchestrate-shop",
                    json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}),
                );
            }
            let outcome = user.run(&arguments(stage));
            assert_eq!(outcome.code, Some(0), "{context}: {}", outcome.stderr);
            proxy.drain();
            assert_eq!(&state(&cluster), clean_state, "{context}");
            assert_order(&cluster, stage, &context);
        }
        proxy.injected().into_iter().for_each(|(fault, count)| *injected.entry(fault).or_default() += count);
    }
    println!("injected: {injected:?}");
    assert!(injected.contains_key(&Fault::Kill) && injected.len() > 3, "{injected:?}");
}

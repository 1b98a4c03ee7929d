//! Runs that meet faults and are killed end as clean ones do, once they are run again.
//!
//! `ORCHESTRATE_FAULT_SEEDS=A..B` chooses the seeds. Each gives an apply, a prune and a delete.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::proxy::{Fault, Proxy};
use super::*;

/// A run mostly waits.
const SEEDS_AT_ONCE: usize = 4;

const KINDS: [&str; 7] = ["ConfigMap", "Secret", "ServiceAccount", "Service", "Deployment", "Job", "Lease"];

/// A command, its input, and the pairs of writes that the server must see in that order. `OWN` stands for the test's
/// namespace, which keeps the names of cluster-wide objects apart.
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
    let (annex, annexed) = (namespace("OWN-annex"), inside("OWN-annex", config_map("annexed", json!({}))));
    let first = vec![
        object("OWN.test/v1", "Widget", "gear", json!({})),
        definition("OWN.test", "Namespaced"),
        annexed.clone(),
        annex.clone(),
        web("old"),
        config_map("old", json!({"a": "1"})),
        account.clone(),
        object("v1", "Service", "web", json!({"spec": {"ports": [{"port": 80}]}})),
        with(config_map("kept", json!({})), &["metadata", "annotations", "orchestrate/keep"], "true"),
        job("setup"),
    ];
    // An apply cannot change to this strategy, so the run may be killed between the requests of a rewrite.
    let rewritten = with(web("new"), &["spec", "strategy", "type"], "Recreate");
    let second = vec![rewritten, config_map("new", json!({"a": "2"})), account, annexed, annex];
    [
        Stage {
            command: "apply app.json",
            objects: first,
            writes: 12,
            order: &[
                ("patch customresourcedefinitions/widgets.OWN.test", "patch widgets/gear"),
                ("patch namespaces/OWN-annex", "patch configmaps/annexed"),
                ("patch secrets/orchestrate-shop", "patch configmaps/old"),
                ("patch configmaps/old", "patch deployments/web"),
                ("patch serviceaccounts/web", "patch deployments/web"),
            ],
        },
        Stage {
            command: "apply --prune app.json",
            objects: second,
            writes: 18,
            order: &[
                ("delete widgets/gear", "delete customresourcedefinitions/widgets.OWN.test"),
                ("patch configmaps/new", "patch deployments/web"),
                ("patch deployments/web", "delete configmaps/old"),
            ],
        },
        Stage {
            command: "delete",
            objects: Vec::new(),
            writes: 8,
            order: &[
                ("delete configmaps/annexed", "delete namespaces/OWN-annex"),
                ("delete deployments/web", "delete configmaps/new"),
                ("delete deployments/web", "delete serviceaccounts/web"),
                ("delete configmaps/new", "delete secrets/orchestrate-shop"),
            ],
        },
    ]
}

fn write_input(user: &Orchestrate, stage: &Stage, cluster: &Cluster) {
    user.write("app.json", list(&stage.objects).replace("OWN", cluster.namespace()));
}

/// Every object in the namespace and those of the input outside it, with what the input decides of each.
fn state(cluster: &Cluster) -> BTreeMap<String, Value> {
    let own = cluster.namespace();
    let inside = KINDS.iter().flat_map(|&kind| names(cluster, kind).into_iter().map(move |name| (kind, name)));
    let outside = [
        ("Namespace", "OWN-annex"),
        ("ConfigMap", "OWN-annex/annexed"),
        ("CustomResourceDefinition", "widgets.OWN.test"),
    ];
    let describe = |(kind, name): (&str, String)| {
        let object = cluster.get(kind, &name.replace("OWN", own))?;
        let metadata = &object["metadata"];
        let kinds = metadata["annotations"]["applyset.kubernetes.io/contains-group-kinds"].as_str();
        let facts = json!({
            "member": metadata["labels"]["applyset.kubernetes.io/part-of"].is_string(),
            "kinds": kinds.map(|kinds| kinds.replace(own, "OWN")),
            "data": object["data"],
            "uses": object["spec"]["template"]["spec"]["containers"][0]["envFrom"],
            "strategy": object["spec"]["strategy"],
            "available": object["status"]["availableReplicas"],
        });
        Some((format!("{kind}/{name}"), facts))
    };
    let mut state: BTreeMap<_, _> =
        inside.chain(outside.map(|(kind, name)| (kind, name.into()))).filter_map(describe).collect();
    let (code, _) = cluster.request("GET", &format!("/apis/{own}.test/v1/namespaces/{own}/widgets/gear"), None);
    state.extend((code == 200).then(|| ("Widget/gear".into(), Value::Null)));
    state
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
    let position = |write: &str| writes.iter().position(|each| each.replace(cluster.namespace(), "OWN") == write);
    for (earlier, later) in stage.order {
        let is_in_order = position(earlier).zip(position(later)).is_some_and(|(earlier, later)| earlier < later);
        assert!(is_in_order, "{context}: {earlier} must precede {later} in {writes:#?}");
    }
}

/// Returns how often each fault struck.
fn run_seed(seed: u64, clean_states: &[BTreeMap<String, Value>]) -> BTreeMap<Fault, usize> {
    let cluster = Cluster::shared();
    let (proxy, user) = (Proxy::faulty(&cluster, seed), Orchestrate::new());
    user.write(".kube/config", proxy.kubeconfig(cluster.namespace()));
    for (stage, clean_state) in stages().iter().zip(clean_states) {
        let context = format!("seed {seed}, {}", stage.command);
        cluster.forget_requests();
        write_input(&user, stage, &cluster);
        run_until_killed(&user, stage, &proxy);
        // Spares the wait for the lease to expire, which has a test of its own.
        if cluster.get("Lease", "orchestrate-shop").is_some() {
            cluster.patch("Lease", "orchestrate-shop", json!({"spec": {"holderIdentity": null}}));
        }
        let outcome = user.run(&arguments(stage));
        assert_eq!(outcome.code, Some(0), "{context}: {}", outcome.stderr);
        proxy.drain();
        assert_eq!(&state(&cluster), clean_state, "{context}");
        assert_order(&cluster, stage, &context);
    }
    proxy.injected()
}

#[test]
fn killed_and_disturbed_runs_end_like_clean_ones() {
    let cluster = Cluster::shared();
    let clean_states = stages().map(|stage| {
        let user = cluster.orchestrate();
        write_input(&user, &stage, &cluster);
        user.run(&arguments(&stage)).succeeds();
        state(&cluster)
    });
    assert_eq!(clean_states[0].len(), stages()[0].objects.len() + 1, "the input and its record");
    assert_eq!(clean_states[2].keys().collect::<Vec<_>>(), ["ConfigMap/kept"]);
    drop(cluster);

    let seeds = std::env::var("ORCHESTRATE_FAULT_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..70");
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(SEEDS_AT_ONCE).build().unwrap();
    let counts: Vec<_> =
        pool.install(|| seeds.par_iter().flat_map_iter(|&seed| run_seed(seed, &clean_states)).collect());
    let mut injected = BTreeMap::<Fault, usize>::new();
    counts.into_iter().for_each(|(fault, count)| *injected.entry(fault).or_default() += count);
    println!("injected: {injected:?}");
    assert!(injected.contains_key(&Fault::Kill) && injected.len() > 3, "{injected:?}");
}

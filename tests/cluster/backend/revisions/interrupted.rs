//! Killed at any of its writes, a run leaves a true history, and the next one converges.

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::super::proxy::Proxy;
use super::*;

fn input(version: &str) -> Vec<Value> {
    let seed = annotated(annotated(empty("seed"), "helm.sh/hook", "post-install"), "helm.sh/hook-weight", "1");
    vec![settings(version), empty(&format!("only-{version}")), seed]
}

fn is_at(cluster: &Cluster, wanted: &str) -> bool {
    names(cluster, "ConfigMap") == [&format!("only-{wanted}"), "seed", "settings"] && version(cluster) == wanted
}

/// False if the run made no more than `writes` writes.
fn kill(cluster: &Cluster, proxy: &Proxy, user: &Orchestrate, command: &str, writes: usize) -> bool {
    let arguments: Vec<_> = command.split(' ').collect();
    let process = user.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let process = Arc::new(Mutex::new(process));
    proxy.doom_at(process.clone(), writes);
    cluster.wait_until("the run has ended", || process.lock().unwrap().try_wait().unwrap().is_some());
    proxy.drain();
    // Spares the wait for the lease to expire, which has a test of its own.
    if cluster.get("Lease", "orchestrate-shop").is_some() {
        cluster.patch("Lease", "orchestrate-shop", json!({"spec": {"holderIdentity": null}}));
    }
    let status = process.lock().unwrap().wait().unwrap();
    assert!(status.code().is_none_or(|code| code == 0), "{command}: {status}");
    !status.success()
}

/// Returns whether any of the runs was killed.
fn kill_each_run_at(writes: usize) -> bool {
    let cluster = Cluster::shared();
    let (proxy, user) = (Proxy::plain(&cluster), Orchestrate::new());
    user.write(".kube/config", proxy.kubeconfig(cluster.namespace()));
    user.write("1.json", list(&input("1"))).write("2.json", list(&input("2")));
    let (mut any_was_killed, mut last_ready) = (false, 0);
    let stages = [("apply --prune 1.json", "1"), ("apply --prune 2.json", "2"), ("rollback", "1")];
    for (command, wanted) in stages {
        let command = format!("{command} --name shop --yes");
        let before = last_ready;
        let was_killed = kill(&cluster, &proxy, &user, &command, writes);
        let newest = || {
            let outcome = by_name(&cluster, "history -o json");
            let last =
                (outcome.code == Some(0)).then(|| outcome.json()["revisions"].as_array().unwrap().last().cloned());
            last.flatten().map(|it| (it["revision"].as_u64().unwrap(), it["outcome"] == "ready"))
        };
        let context = format!("{command}, killed at write {writes}");
        match newest() {
            Some((number, true)) if number > before => assert!(is_at(&cluster, wanted), "{context}: not ready"),
            _ => {
                assert!(was_killed, "{context}");
                user.run(&command.split(' ').collect::<Vec<_>>()).succeeds();
            }
        }
        assert!(is_at(&cluster, wanted), "{context}: {:?}", names(&cluster, "ConfigMap"));
        last_ready = newest().filter(|(_, is_ready)| *is_ready).expect(&context).0;
        any_was_killed |= was_killed;
    }
    assert_eq!(history(&cluster).matches("ready").count(), stages.len(), "write {writes}");
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(cluster.list("Secret"), [] as [Value; 0], "write {writes}");
    any_was_killed
}

#[test]
fn an_install_an_update_and_a_rollback_may_be_killed_at_every_write() {
    let _ = Cluster::shared();
    let were_killed: Vec<_> = (0..12).into_par_iter().map(kill_each_run_at).collect();
    assert!(were_killed[..8].iter().all(|it| *it) && !were_killed[11], "the range covers every write: {were_killed:?}");
}

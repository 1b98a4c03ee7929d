//! The annotations that other tools' users already have.

use orchestrate_harness::cluster::Cluster;

use super::manifests::*;
use super::trial::{Trial, assert_events};

const SLOW: &str = "stand-in/start-after: 500ms";

fn uid(cluster: &Cluster, job: &str) -> serde_json::Value {
    cluster.get("Job", job).unwrap()["metadata"]["uid"].clone()
}

#[test]
fn helm_hooks_run_by_weight_around_the_release() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[
            job("smoke", "helm.sh/hook: test", ""),
            job("announce", "helm.sh/hook: post-install", ""),
            job("backup", "helm.sh/hook: pre-delete", SLOW),
            deployment("web", SLOW, ""),
            job("migrate", "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '5'", SLOW),
            job(
                "prepare",
                "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5', helm.sh/hook-delete-policy: hook-succeeded",
                SLOW,
            ),
        ],
    );
    let expected = [
        "Job/prepare ready",
        "Job/migrate started",
        "Job/migrate ready",
        "Deployment/web started",
        "Deployment/web ready",
        "Job/announce started",
    ];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    for absent in ["smoke", "backup", "prepare"] {
        assert!(cluster.get("Job", absent).is_none(), "{absent}");
    }

    let (migrate, announce) = (uid(&cluster, "migrate"), uid(&cluster, "announce"));
    trial.apply();
    assert_ne!(uid(&cluster, "migrate"), migrate, "an upgrade hook runs again");
    assert_eq!(uid(&cluster, "announce"), announce, "an install hook does not");

    let deleted = trial.first_try("delete --yes -o json");
    assert_events(&deleted, cluster.namespace(), &["Job/backup ready", "Deployment/web started"]);
}

#[test]
fn a_failed_hook_stops_the_release_and_shows_its_log() {
    let cluster = Cluster::shared();
    let hook =
        job("migrate", "argocd.argoproj.io/hook: PreSync", "stand-in/fail: crash, stand-in/log: column exists already");
    Trial::of(&cluster, &[deployment("web", "", ""), hook]).run("apply").exits(1).says("column exists already");
    assert!(cluster.get("Deployment", "web").is_none());
}

#[test]
fn a_failed_delete_hook_keeps_the_application() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[config_map("data", ""), job("backup", "helm.sh/hook: pre-delete", "stand-in/fail: crash")],
    );
    trial.apply();
    trial.run("delete --yes").exits(1);
    assert!(cluster.get("ConfigMap", "data").is_some());
}

#[test]
fn argo_cd_waves_go_up_on_apply_and_down_on_delete() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[
            config_map("last", "argocd.argoproj.io/sync-wave: '10'"),
            deployment("web", "stand-in/start-after: 500ms, stand-in/stop-after: 500ms", ""),
            config_map("first", "argocd.argoproj.io/sync-wave: '-1'"),
        ],
    );
    let expected =
        ["ConfigMap/first ready", "Deployment/web started", "Deployment/web ready", "ConfigMap/last started"];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    let expected = ["ConfigMap/last gone", "Deployment/web started", "Deployment/web gone", "ConfigMap/first started"];
    assert_events(&trial.first_try("delete --yes -o json"), cluster.namespace(), &expected);
}

#[test]
fn a_hook_with_a_generated_name_runs_once_in_each_apply() {
    let cluster = Cluster::shared();
    let hook =
        job("migrate", "argocd.argoproj.io/hook: PreSync", "").replace("name: migrate", "generateName: migrate-");
    let trial = Trial::of(&cluster, &[config_map("settings", ""), hook]);
    for _ in 0..2 {
        trial.apply();
        assert_eq!(trial.writes().iter().filter(|write| write.verb != "delete" && write.resource == "jobs").count(), 1);
        assert!(cluster.list("Job").iter().all(|job| job["status"]["succeeded"] == 1));
    }
    trial.delete();
    assert!(cluster.list("Job").is_empty());
}

#[test]
fn a_job_that_deletes_itself_counts_as_done() {
    let cluster = Cluster::shared();
    let passing = job("seed", "", "").replace("backoffLimit: 0", "ttlSecondsAfterFinished: 0");
    let trial = Trial::of(&cluster, &[config_map("after", "orchestrate/after: Job/$NS/seed"), passing]);
    assert_events(
        &trial.first_try("apply -o json"),
        cluster.namespace(),
        &["Job/seed ready", "ConfigMap/after started"],
    );
    cluster.wait_until("the Job is gone", || cluster.list("Job").is_empty());
    trial.delete();
}

//! What is pruned outlasts the pods that read it, and gives way to what cannot start beside it.

use super::*;

#[test]
fn a_pause_by_hand_is_not_ready_and_holds_the_prune_back() {
    let cluster = Cluster::shared();
    let version = |config| [empty(config), reading(deployment("web"), config)];
    run(&cluster, APPLY, &version("one")).succeeds();
    cluster.admin().kubectl(&["rollout", "pause", "deployment", "web"]).succeeds();
    run(&cluster, PRUNE, &version("one")).succeeds();
    run(&cluster, PRUNE, &version("two")).exits(1).says("kubectl rollout resume");
    assert_eq!(names(&cluster, "ConfigMap"), ["one", "two"]);
    cluster.admin().kubectl(&["rollout", "resume", "deployment", "web"]).succeeds();
    run(&cluster, PRUNE, &version("two")).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["two"]);
}

#[test]
fn what_old_pods_read_stays_until_they_are_replaced() {
    let cluster = Cluster::shared();
    let version = |config: &str, is_paused: bool| {
        let set =
            with(with(deployment("db"), &["kind"], "StatefulSet"), &["spec", "updateStrategy", "type"], "OnDelete");
        let (web, db) = (format!("web-{config}"), format!("db-{config}"));
        [
            empty(&web),
            empty(&db),
            with(reading(deployment("web"), &web), &["spec", "paused"], is_paused),
            reading(set, &db),
        ]
    };
    run(&cluster, APPLY, &version("1", false)).succeeds();
    for _ in 0..2 {
        run(&cluster, PRUNE, &version("2", true)).succeeds().says("not pruned");
        assert_eq!(names(&cluster, "ConfigMap"), ["db-1", "db-2", "web-1", "web-2"]);
    }
    cluster.delete("Pod", "db-0");
    run(&cluster, PRUNE, &version("2", false)).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["db-2", "web-2"]);
}

#[test]
fn the_old_gives_way_under_a_quota_but_only_if_the_new_then_fits() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"pods": "2"}}}));
    let sized = |name, replicas: u32| with(deployment(name), &["spec", "replicas"], replicas);
    run(&cluster, APPLY, &[quota.clone(), sized("api", 2)]).succeeds();
    run(&cluster, PRUNE, &[quota.clone(), sized("gateway", 2)]).succeeds();
    assert_eq!(names(&cluster, "Deployment.apps"), ["gateway"]);

    let invalid = with(sized("invalid", 2), &["spec", "selector", "matchLabels", "app"], "other");
    run(&cluster, PRUNE, &[quota.clone(), invalid]).exits(2);
    run(&cluster, &format!("{PRUNE} --timeout 3s"), &[quota, sized("large", 3)]).exits(1);
    assert!(exists(&cluster, "Deployment.apps", "gateway"));
}

#[test]
fn the_old_gives_way_under_a_quota_on_objects() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"count/deployments.apps": "1"}}}));
    run(&cluster, APPLY, &[quota.clone(), deployment("api")]).succeeds();
    run(&cluster, PRUNE, &[quota, deployment("gateway")]).succeeds();
    assert_eq!(names(&cluster, "Deployment.apps"), ["gateway"]);
}

#[test]
fn the_old_gives_way_after_a_run_that_stalled_on_the_quota() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"pods": "1"}}}));
    run(&cluster, APPLY, &[quota.clone(), deployment("api")]).succeeds();
    run(&cluster, &format!("{APPLY} --no-wait"), &[quota.clone(), deployment("gateway")]).succeeds();
    run(&cluster, PRUNE, &[quota, deployment("gateway")]).succeeds();
    assert_eq!(names(&cluster, "Deployment.apps"), ["gateway"]);
}

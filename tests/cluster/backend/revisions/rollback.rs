//! A rollback restores a revision, and takes only what later ones created.

use super::*;

fn web(image: &str, config: &str) -> Value {
    let container = json!([{"name": "main", "image": image, "envFrom": [{"configMapRef": {"name": config}}]}]);
    with(deployment("web"), &["spec", "template", "spec", "containers"], container)
}

fn images(cluster: &Cluster) -> Vec<Value> {
    let pods = cluster.list("Pod").into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods.map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect()
}

#[test]
fn it_is_previewed_agreed_to_ordered_and_awaited() {
    let cluster = Cluster::shared();
    run(&cluster, PRUNE, &[web("app:1", "old"), empty("old")]).succeeds();
    by_name(&cluster, ROLLBACK).exits(2).says("no earlier revision that was ready");
    run(&cluster, PRUNE, &[web("app:2", "new"), empty("new")]).succeeds();
    by_name(&cluster, "rollback --to 7").exits(2).says("has no revision 7");

    cluster.forget_requests();
    by_name(&cluster, "rollback --dry-run").succeeds().says("back to revision 1").says("1 to DELETE");
    assert_eq!(writes(&cluster), NONE);
    by_name(&cluster, "rollback").exits(2).says("add --yes");
    cluster.forget_requests();
    by_name(&cluster, ROLLBACK).succeeds();
    let members: Vec<_> = writes(&cluster).into_iter().filter(|write| !write.contains("/orchestrate")).collect();
    assert_eq!(members, ["patch configmaps/old", "patch deployments/web", "delete configmaps/new"]);
    assert_eq!(images(&cluster), ["app:1"]);
    by_name(&cluster, "history").says("rollback to 1");

    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!((images(&cluster), names(&cluster, "ConfigMap")), (vec![json!("app:2")], vec!["new".to_owned()]));
    assert_eq!(history(&cluster), "1 ready, 2 ready, 3 ready, 4 ready");
}

#[test]
fn what_an_input_left_out_or_found_is_not_taken_for_new() {
    let cluster = Cluster::shared();
    let other = |version: &str| config_map("other", json!({"version": version}));
    create_by_hand(&cluster, "found");
    run(&cluster, APPLY, &[settings("1"), other("1")]).succeeds();
    run(&cluster, APPLY, &[settings("2")]).succeeds();
    run(&cluster, APPLY, &[other("3"), empty("found"), empty("added")]).succeeds();
    let only = format!("{APPLY} --only ConfigMap/{}/settings", cluster.namespace());
    run(&cluster, &only, &[settings("4"), other("4"), empty("never")]).succeeds();
    run(&cluster, APPLY, &[settings("5"), other("5")]).succeeds();

    let state = || (version(&cluster), cluster.get("ConfigMap", "other").unwrap()["data"]["version"].clone());
    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!(state(), (json!("4"), json!("3")));
    assert_eq!(names(&cluster, "ConfigMap"), ["added", "found", "other", "settings"]);
    by_name(&cluster, "rollback --yes --to 2").succeeds().says("no revision after 2 created it");
    assert_eq!(state(), (json!("2"), json!("1")));
    assert_eq!(names(&cluster, "ConfigMap"), ["found", "other", "settings"]);
}

#[test]
fn data_and_keep_marks_have_their_guards() {
    let cluster = Cluster::shared();
    let absent = annotated(claim("data"), "orchestrate/ensure", "absent");
    run(&cluster, PRUNE, &[settings("1"), absent]).succeeds();
    run(&cluster, "apply --name shop --no-wait", &[settings("2"), claim("data"), empty("marked")]).succeeds();
    cluster.patch("ConfigMap", "marked", json!({"metadata": {"annotations": {"orchestrate/keep": "true"}}}));
    by_name(&cluster, ROLLBACK).succeeds().says("--destroy-storage");
    assert!(version(&cluster) == "1" && is_member(&cluster, "PersistentVolumeClaim", "data"));
    by_name(&cluster, "rollback --yes --to 1 --destroy-storage").succeeds();
    assert!(!exists(&cluster, "PersistentVolumeClaim", "data") && exists(&cluster, "ConfigMap", "marked"));
}

#[test]
fn a_failed_update_offers_a_rollback_only_where_there_is_one() {
    let cluster = Cluster::shared();
    let broken = |name| [settings(name), crashing(job(name))];
    run(&cluster, APPLY, &broken("first")).exits(1).never_says("rollback");
    run(&cluster, APPLY, &[settings("2")]).succeeds();
    run(&cluster, APPLY, &broken("third")).exits(1).says("go back to revision 2 with `orchestrate rollback`");
    run(&cluster, "apply --name shop --atomic", &broken("fourth")).exits(1).says("is rolled back");
    assert_eq!(version(&cluster), "2");
}

#[test]
fn a_failed_update_is_rolled_back_on_request_and_still_fails() {
    let cluster = Cluster::shared();
    const GUARDED: &str = "apply --name shop --rollback-on-failure --set openshift.crash-limit=1 --timeout 5s";
    run(&cluster, "apply --rollback-on-failure", &[settings("1")]).exits(2).says("needs --name");
    run(&cluster, GUARDED, &[settings("0"), crashing(job("first"))]).exits(1).says("is not rolled back");
    run(&cluster, PRUNE, &[settings("1"), web("app:1", "settings")]).succeeds();

    let broken = [settings("2"), crashing(web("app:2", "added")), empty("added")];
    run(&cluster, GUARDED, &broken).exits(1).says("Revision 3 failed, and is rolled back");
    assert_eq!((version(&cluster), images(&cluster)), (json!("1"), vec![json!("app:1")]));
    assert_eq!(names(&cluster, "ConfigMap"), ["settings"]);
    assert_eq!(history(&cluster), "1 failed, 2 ready, 3 failed, 4 ready");
    by_name(&cluster, "status").succeeds();
}

#[test]
fn the_project_files_keys_travel_with_the_revision() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("orchestrate.toml", format!("[resource.'ConfigMap/{}/ledger']\nkeep = true\n", cluster.namespace()));
    run_as(&user, APPLY, &[settings("1"), empty("ledger")]).succeeds();
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["ledger"]);
}

#[test]
fn a_partial_apply_after_a_failure_does_not_pass_the_failure_off_as_ready() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[settings("1"), web("app:1", "settings")]).succeeds();
    let broken = [settings("2"), crashing(web("app:2", "settings")), empty("added")];
    run(&cluster, "apply --name shop --set openshift.crash-limit=1 --timeout 5s", &broken).exits(1);
    run(&cluster, APPLY, &[settings("3")]).succeeds();
    run(&cluster, APPLY, &[settings("4")]).succeeds();
    by_name(&cluster, ROLLBACK).succeeds().says("back to revision 3");
    assert_eq!((version(&cluster), images(&cluster)), (json!("3"), vec![json!("app:1")]));
    assert_eq!(names(&cluster, "ConfigMap"), ["added", "settings"]);
    by_name(&cluster, "rollback --yes --to 1").succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["settings"]);
}

#[test]
fn a_wait_by_name_makes_a_revision_one_to_go_back_to() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[settings("1")]).succeeds();
    for version in ["2", "3"] {
        run(&cluster, "apply --name shop --no-wait", &[settings(version)]).succeeds();
        let reader = user_with(&cluster, json!([rule("", &["configmaps", "secrets"], &["get", "list", "watch"])]));
        by_name_as(&reader.orchestrate(), "wait").succeeds();
        assert!(history(&cluster).ends_with("unfinished"));
        by_name(&cluster, "wait").succeeds();
    }
    assert_eq!(history(&cluster), "1 ready, 2 ready, 3 ready");
    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!(version(&cluster), "2");
}

#[test]
fn a_user_who_may_list_nothing_looks_and_rolls_back() {
    let cluster = Cluster::shared();
    let verbs = ["get", "create", "patch", "update", "delete"];
    let rules = [rule("", &["configmaps", "secrets"], &verbs), rule("coordination.k8s.io", &["leases"], &verbs)];
    let user = user_with(&cluster, json!(rules)).orchestrate();
    for version in ["1", "2"] {
        run_as(&user, APPLY, &[settings(version)]).succeeds();
    }
    by_name_as(&user, "history").succeeds();
    for look in ["status", "wait"] {
        by_name_as(&user, look).succeeds().says("only what the newest revision applied is looked at");
    }
    by_name_as(&user, ROLLBACK).succeeds();
    assert_eq!(version(&cluster), "1");

    run_as(&user, APPLY, &[settings("3"), empty("added")]).succeeds();
    by_name_as(&user, ROLLBACK).exits(1).says("so none is removed");

    // That revision leaves `added` out, and it may be in any state.
    run_as(&user, APPLY, &[settings("4")]).succeeds();
    for look in ["status", "wait"] {
        by_name_as(&user, look).exits(1).says("not all are looked at");
    }
}

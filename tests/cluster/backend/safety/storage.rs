//! Data needs its own yes, and keep marks hold however and whenever they are set.

use orchestrate_core::Secrets;
use orchestrate_core::backend::{Deletion, ErrorKind};
use orchestrate_kubernetes::backend::{Options, connector};

use super::*;

#[test]
fn a_pruned_claim_stays_a_member_until_storage_may_be_destroyed() {
    let cluster = Cluster::shared();
    let name = cluster.unique("disk");
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/d"}});
    let volume = object("v1", "PersistentVolume", &name, json!({"spec": spec}));
    run(&cluster, APPLY, &[own(), empty("old"), claim("data"), volume]).succeeds();

    run(&cluster, "diff --name shop --prune", &[own()]).exits(1).says("keep PersistentVolumeClaim");
    for _ in 0..2 {
        run(&cluster, PRUNE, &[own()]).succeeds().says("--destroy-storage");
        assert!(is_member(&cluster, "PersistentVolumeClaim", "data") && is_member(&cluster, "PersistentVolume", &name));
    }
    assert_eq!(names(&cluster, "ConfigMap"), ["own"]);
    run(&cluster, &format!("{PRUNE} --destroy-storage"), &[own()]).succeeds();
    assert!(!exists(&cluster, "PersistentVolumeClaim", "data") && !exists(&cluster, "PersistentVolume", &name));
}

#[test]
fn what_names_a_claim_removes_it() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[own(), claim("a"), claim("b")]).succeeds();
    run(&cluster, PRUNE, &[own(), annotated(claim("a"), "orchestrate/ensure", "absent")]).succeeds();
    assert_eq!(names(&cluster, "PersistentVolumeClaim"), ["b"]);
    delete(&cluster.orchestrate(), "shop").succeeds();
    assert_eq!(names(&cluster, "PersistentVolumeClaim"), NONE);
}

#[test]
fn a_namespace_and_a_stateful_set_stay_with_the_claims_that_they_would_take() {
    let cluster = Cluster::shared();
    let team = cluster.unique("team");
    let held = [reading(database("1Gi"), "tuning"), empty("tuning"), empty("old")].map(|each| inside(&team, each));
    run(&cluster, APPLY, &[&[own(), namespace(&team)], &held[..]].concat()).succeeds();
    let data = || uid(&cluster, "PersistentVolumeClaim", &format!("{team}/data-db-0"));
    let before = data().unwrap();

    run(&cluster, PRUNE, &[own()]).succeeds().says("--destroy-storage");
    assert_eq!(data(), Some(before));
    assert!(is_member(&cluster, "ConfigMap", &format!("{team}/tuning")));
    assert!(!exists(&cluster, "ConfigMap", &format!("{team}/old")));
    run(&cluster, &format!("{PRUNE} --destroy-storage"), &[own()]).succeeds().says("data-db-0 and its data");
    assert_eq!(cluster.get("Namespace", &team), None);
}

#[test]
fn a_custom_resource_stays_with_the_claims_that_it_owns() {
    let cluster = Cluster::shared();
    let version = format!("{}.example.test/v1", cluster.namespace());
    cluster.define(&version, "Vault");
    run(
        &cluster,
        APPLY,
        &[own(), object(&version, "Vault", "a", json!({})), object(&version, "Vault", "b", json!({}))],
    )
    .succeeds();
    let kind = format!("Vault.{}.example.test", cluster.namespace());
    let owner = json!([{"apiVersion": version, "kind": "Vault", "name": "a", "uid": uid(&cluster, &kind, "a")}]);
    cluster.apply(&with(claim("data"), &["metadata", "ownerReferences"], owner).to_string());

    run(&cluster, PRUNE, &[own()]).succeeds().says("--destroy-storage");
    assert_eq!(names(&cluster, &kind), ["a"]);
}

#[test]
fn a_custom_resource_stays_with_a_kept_secret_that_it_owns() {
    let cluster = Cluster::shared();
    let version = format!("{}.example.test/v1", cluster.namespace());
    cluster.define(&version, "Seal");
    let seals = ["a", "b"].map(|name| object(&version, "Seal", name, json!({})));
    run(&cluster, APPLY, &[&[own()], &seals[..]].concat()).succeeds();
    let kind = format!("Seal.{}.example.test", cluster.namespace());
    for (name, keep) in [("a", "true"), ("b", "false")] {
        let owner = json!([{"apiVersion": version, "kind": "Seal", "name": name, "uid": uid(&cluster, &kind, name)}]);
        let secret = object("v1", "Secret", name, json!({"metadata": {"ownerReferences": owner}}));
        cluster.apply(&annotated(secret, "orchestrate/keep", keep).to_string());
    }
    run(&cluster, PRUNE, &[own()]).succeeds().says("marked orchestrate/keep");
    assert_eq!(names(&cluster, &kind), ["a"]);
}

#[test]
fn fewer_replicas_take_no_kept_claim_and_none_in_a_replacement() {
    let cluster = Cluster::shared();
    let sized = |size, replicas: u32| {
        let set = with(database(size), &["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"], "Delete");
        [with(set, &["spec", "replicas"], replicas)]
    };
    run(&cluster, APPLY, &sized("1Gi", 2)).succeeds();
    run(&cluster, "apply --recreate --yes", &sized("2Gi", 1)).exits(2).says("--destroy-storage");
    cluster.admin().kubectl(&["annotate", "pvc", "data-db-1", "orchestrate/keep=true"]).succeeds();
    run(&cluster, APPLY, &sized("1Gi", 1)).exits(2).says("data-db-1, which is marked");
    assert!(exists(&cluster, "PersistentVolumeClaim", "data-db-1"));
    cluster.admin().kubectl(&["annotate", "pvc", "data-db-1", "orchestrate/keep-"]).succeeds();
    run(&cluster, APPLY, &sized("1Gi", 1)).succeeds().says("it destroys PersistentVolumeClaim");
}

#[test]
fn a_stateful_set_is_not_deleted_from_over_a_kept_claim() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[database("1Gi")]).succeeds();
    cluster.admin().kubectl(&["annotate", "pvc", "data-db-0", "orchestrate/keep=true"]).succeeds();
    delete(&cluster.orchestrate(), "shop").succeeds().says("marked orchestrate/keep");
    assert!(exists(&cluster, "PersistentVolumeClaim", "data-db-0") && exists(&cluster, "StatefulSet.apps", "db"));
}

#[test]
fn a_mark_that_is_set_during_the_run_keeps_an_object_and_what_it_uses() {
    let cluster = Cluster::shared();
    let before =
        [own(), claim("ours"), claim("helm"), claim("plain"), reading(deployment("web"), "conf"), empty("conf")];
    run(&cluster, APPLY, &before).succeeds();
    let mark = || {
        let kubectl = |arguments: &str| cluster.admin().kubectl(&Vec::from_iter(arguments.split(' '))).succeeds();
        kubectl("annotate pvc ours orchestrate/keep=true");
        kubectl("annotate pvc helm helm.sh/resource-policy=keep");
        kubectl("label deployment web orchestrate/keep=True");
    };
    overlapped(&cluster, &format!("{PRUNE} --destroy-storage"), &[own()], mark).succeeds();
    run(&cluster, &format!("{PRUNE} --destroy-storage"), &[own()]).succeeds();
    assert_eq!(names(&cluster, "PersistentVolumeClaim"), ["helm", "ours"]);
    assert!(exists(&cluster, "Deployment.apps", "web") && exists(&cluster, "ConfigMap", "conf"));
}

#[test]
fn every_spelling_of_the_mark_keeps_its_namespace() {
    let cluster = Cluster::shared();
    let team = cluster.unique("team");
    cluster.create_namespace(&team);
    for (map, value) in [("annotations", "True"), ("annotations", " yes"), ("labels", "true")] {
        cluster.apply(&inside(&team, with(claim("data"), &["metadata", map, "orchestrate/keep"], value)).to_string());
        run(&cluster, "delete --yes", &[namespace(&team)]).succeeds().says("marked orchestrate/keep");
        assert!(exists(&cluster, "Namespace", &team), "{map}: {value}");
    }
    cluster.apply(&inside(&team, annotated(claim("data"), "orchestrate/keep", "False")).to_string());
    run(&cluster, "delete --yes", &[namespace(&team)]).succeeds().says("data and its data");
    assert_eq!(cluster.get("Namespace", &team), None);
}

/// No command can be held between its last look and its request, so this speaks to the backend itself.
#[tokio::test]
async fn a_deletion_is_not_sent_for_an_object_that_was_marked_after_its_review() {
    let cluster = Cluster::shared();
    cluster.apply(&list(&[empty("marked"), empty("touched")]));
    let mut options = Options::default();
    options.kubeconfig = Some(cluster.admin().kubeconfig.clone());
    let backend = connector(options, &Secrets::default()).connect("").await.unwrap();
    for (name, patch, refusal) in [
        ("marked", json!({"metadata": {"annotations": {"orchestrate/keep": "true"}}}), Some(ErrorKind::Changed)),
        ("touched", json!({"data": {"a": "1"}}), None),
    ] {
        let resource = backend.resolve(&format!("ConfigMap/{name}")).await.unwrap().unwrap();
        cluster.patch("ConfigMap", name, patch);
        let outcome = backend.delete(&resource, Deletion { cascade: None, reviewed: resource.live.as_ref() }).await;
        assert_eq!(outcome.err().map(|error| error.kind), refusal);
    }
    assert_eq!(names(&cluster, "ConfigMap"), ["marked"]);
}

#[test]
fn a_successor_of_the_same_name_is_not_deleted() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[own(), empty("old")]).succeeds();
    let replace = || {
        cluster.delete("ConfigMap", "old");
        cluster.apply(&empty("old").to_string());
    };
    overlapped(&cluster, PRUNE, &[own()], replace).succeeds();
    assert!(exists(&cluster, "ConfigMap", "old"));
}

#[test]
fn a_prune_names_the_claims_that_a_stateful_set_leaves() {
    let cluster = Cluster::shared();
    let set = with(database("1Gi"), &["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"], "Retain");
    run(&cluster, APPLY, &[own(), set]).succeeds();
    run(&cluster, PRUNE, &[own()]).succeeds().says("its claims data-db-* are no members");
    assert!(exists(&cluster, "PersistentVolumeClaim", "data-db-0") && !exists(&cluster, "StatefulSet.apps", "db"));
}

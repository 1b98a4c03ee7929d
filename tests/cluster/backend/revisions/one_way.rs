//! A rollback leaves what cannot go back without a loss, and restores the rest.

use super::*;

#[test]
fn replicas_stay_where_their_claims_would_go() {
    let cluster = Cluster::shared();
    let set = |replicas: u32, policy: &str| {
        let set = with(database("1Gi"), &["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"], policy);
        with(set, &["spec", "replicas"], replicas)
    };
    let replicas = || cluster.get("StatefulSet.apps", "db").unwrap()["spec"]["replicas"].clone();
    run(&cluster, APPLY, &[settings("1"), set(1, "Delete")]).succeeds();
    run(&cluster, APPLY, &[settings("2"), set(2, "Retain")]).succeeds();
    by_name(&cluster, ROLLBACK).succeeds().says("it is not scaled back").never_says("it destroys");
    assert_eq!((version(&cluster), replicas()), (json!("1"), json!(2)));
    assert!(exists(&cluster, "PersistentVolumeClaim", "data-db-1"));

    by_name(&cluster, "rollback --yes --to 1 --destroy-storage").succeeds().says("it destroys");
    assert_eq!(replicas(), 1);
}

#[test]
fn a_grown_claim_keeps_its_size_and_is_not_replaced() {
    let cluster = Cluster::shared();
    let name = cluster.unique("growing");
    let class = json!({"provisioner": "example.test/none", "allowVolumeExpansion": true});
    let mut volume = json!({"storageClassName": name, "hostPath": {"path": "/data"}});
    (volume["capacity"], volume["accessModes"]) = (json!({"storage": "5Gi"}), json!(["ReadWriteOnce"]));
    let class = object("storage.k8s.io/v1", "StorageClass", &name, class);
    cluster.apply(&list(&[class, object("v1", "PersistentVolume", &name, json!({"spec": volume}))]));
    let sized = |size: &str| {
        let claim = with(claim("data"), &["spec", "storageClassName"], name.as_str());
        with(claim, &["spec", "resources", "requests", "storage"], size)
    };
    run(&cluster, APPLY, &[settings("1"), sized("900Mi")]).succeeds();
    let first = uid(&cluster, "PersistentVolumeClaim", "data");

    let command = "apply --name shop --rollback-on-failure --recreate --destroy-storage";
    let outcome = run(&cluster, command, &[settings("2"), sized("2Gi"), crashing(job("check"))]);
    outcome.exits(1).says("it keeps its size").says("and is rolled back");
    assert_eq!((version(&cluster), uid(&cluster, "PersistentVolumeClaim", "data")), (json!("1"), first));
}

#[test]
fn a_definition_keeps_a_version_in_which_objects_may_be_stored() {
    let cluster = Cluster::shared();
    let first = definition(&format!("{}.example.test", cluster.namespace()), "Namespaced");
    let old = first["spec"]["versions"][0].clone();
    let versions = json!([with(old.clone(), &["storage"], false), with(old, &["name"], "v2")]);
    run(&cluster, APPLY, &[settings("1"), first.clone()]).succeeds();
    run(&cluster, APPLY, &[settings("2"), with(first.clone(), &["spec", "versions"], versions.clone())]).succeeds();
    by_name(&cluster, ROLLBACK).succeeds().says("it keeps its versions");
    let live = cluster.get("CustomResourceDefinition", first["metadata"]["name"].as_str().unwrap()).unwrap();
    assert_eq!((version(&cluster), &live["spec"]["versions"]), (json!("1"), &versions));
    by_name(&cluster, "delete --yes").succeeds();
}

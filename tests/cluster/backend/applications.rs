//! `--name`: membership, pruning and the lock.

use super::*;

fn empty(name: &str) -> Value {
    config_map(name, json!({}))
}

fn delete_shop(cluster: &Cluster, namespace: &str) -> Outcome {
    cluster.orchestrate().run(&["delete", "--name", "shop", "-n", namespace, "--yes", "--timeout", "60s"])
}

#[test]
fn a_prune_removes_only_former_members_and_the_record_follows() {
    let cluster = Cluster::shared();
    cluster.apply(&empty("stranger").to_string());
    let kept = with(empty("kept"), &["metadata", "annotations", "orchestrate/keep"], "true");
    let account = object("v1", "ServiceAccount", "old", json!({}));
    run(&cluster, "apply --name shop", &[empty("stays"), empty("old"), kept, account]).succeeds();
    let kinds = || {
        let record = cluster.get("Secret", "orchestrate-shop").unwrap();
        record["metadata"]["annotations"]["applyset.kubernetes.io/contains-group-kinds"].clone()
    };

    run(&cluster, "apply --name shop", &[empty("stays")]).succeeds();
    assert_eq!(kinds(), "ConfigMap,ServiceAccount");
    run(&cluster, "apply --name shop --prune --yes", &[]).exits(2).says("empty");
    run(&cluster, "apply --name shop --prune --yes", &[empty("stays")]).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["kept", "stays", "stranger"]);
    assert_eq!((names(&cluster, "ServiceAccount").len(), kinds()), (0, json!("ConfigMap")));
    assert_eq!(cluster.get("ConfigMap", "kept").unwrap()["metadata"]["labels"], Value::Null);

    // An apply without the name leaves the object in its application.
    run(&cluster, "apply", &[config_map("stays", json!({"a": "1"}))]).succeeds();
    delete_shop(&cluster, cluster.namespace()).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["kept", "stranger"]);
    assert_eq!([names(&cluster, "Secret"), names(&cluster, "Lease")].concat(), NONE);
}

/// The objects are spelt out as version 1 of the format stores them, and must stay readable.
#[test]
fn records_in_the_first_format_are_read_and_later_ones_are_refused() {
    let cluster = Cluster::shared();
    let id = "applyset-zcLLNc3OBlZ_ibg03XhIoB5Ssxc_4kUgVtRtLXIhxxo-v1";
    let member =
        |object| inside("released", with(object, &["metadata", "labels", "applyset.kubernetes.io/part-of"], id));
    let record = |tooling: &str| {
        let annotations = json!({
            "applyset.kubernetes.io/tooling": tooling,
            "applyset.kubernetes.io/contains-group-kinds": "ConfigMap,Role.rbac.authorization.k8s.io",
            "applyset.kubernetes.io/additional-namespaces": "",
            "orchestrate/projects": "",
        });
        let labels = json!({"applyset.kubernetes.io/id": id, "orchestrate/bookkeeping": "record"});
        let metadata = json!({"namespace": "released", "labels": labels, "annotations": annotations});
        object("v1", "Secret", "orchestrate-shop", json!({"metadata": metadata}))
    };
    let role = object("rbac.authorization.k8s.io/v1", "Role", "a", json!({}));
    run(&cluster, "apply", &[namespace("released"), member(empty("a")), member(role)]).succeeds();
    cluster.apply(&list(&[inside("released", empty("companion")), record("orchestrate/v2")]));
    let uid = cluster.get("ConfigMap", "released/companion").unwrap()["metadata"]["uid"].clone();
    let companions = json!([["", "ConfigMap", "released", "companion", uid]]).to_string();
    let memo = config_map("orchestrate-removal-e0bee5a3f32c8d7a", json!({"companions": companions}));
    cluster.apply(&inside("released", memo).to_string());

    delete_shop(&cluster, "released").exits(2).says("needs a later release");
    run(&cluster, "apply --name shop -n released", &[empty("b")]).exits(2).says("needs a later release");
    cluster.apply(&record("orchestrate/v1").to_string());
    delete_shop(&cluster, "released").succeeds();
    let left = ["ConfigMap", "Role", "Secret"].map(|kind| cluster.list_in(kind, "released")).concat();
    assert!(left.iter().all(|object| object["metadata"]["name"] == "kube-root-ca.crt"), "{left:?}");
}

#[test]
fn kubectl_reads_the_record_as_an_apply_set_of_another_tool() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("a.json", empty("a").to_string()).run(&["apply", "--name", "shop", "a.json"]).succeeds();
    // kubectl checks the id only once the tooling is its own.
    let tooling = json!({"applyset.kubernetes.io/tooling": "kubectl/v1.34"});
    cluster.patch("Secret", "orchestrate-shop", json!({"metadata": {"annotations": tooling}}));
    user.write("b.json", empty("b").to_string());
    let mut kubectl = cluster.admin().command(&orchestrate_harness::cluster::tool("kubectl"));
    kubectl.env("KUBECTL_APPLYSET", "true").args([
        "apply",
        "--prune",
        "--applyset",
        "orchestrate-shop",
        "-n",
        cluster.namespace(),
        "-f",
    ]);
    Outcome::from(kubectl.arg(user.folder().join("b.json")).output().unwrap()).succeeds().says("configmap/a pruned");
}

#[test]
fn what_another_application_owns_is_neither_changed_nor_deleted() {
    let cluster = Cluster::shared();
    let common = |value: &str| config_map("common", json!({"a": value}));
    run(&cluster, "apply --name first", &[common("1")]).succeeds();
    run(&cluster, "apply --name second", &[common("2")]).exits(2).says("belongs to application first");
    run(&cluster, "delete --yes", &[common("1")]).exits(2).says("--name first");

    let second = [common("1"), empty("own")];
    run(&cluster, "apply --name second", &second).succeeds().says("is left to it");
    run(&cluster, "delete --name second --yes", &second).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["common"]);
    assert_eq!(names(&cluster, "Secret"), ["orchestrate-first"]);
}

#[test]
fn the_record_may_live_in_a_namespace_that_the_application_makes() {
    let cluster = Cluster::shared();
    let home = cluster.unique("home");
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &home, json!({}));
    let objects = [empty("a"), namespace(&home), role];
    let apply = format!("apply --name {home} -n {home}");
    let delete = || cluster.orchestrate().run(&["delete", "--name", &home, "-n", &home, "--yes", "--timeout", "60s"]);
    run(&cluster, &apply, &objects).succeeds();
    assert!(cluster.requests().iter().all(|request| !request.is_refused()));
    delete().succeeds();
    assert_eq!((cluster.get("Namespace", &home), cluster.get("ClusterRole", &home)), (None, None));

    // As after a run that was killed once the namespace, and so the record, was on its way out.
    run(&cluster, &apply, &objects).succeeds();
    cluster.delete("Secret", &format!("{home}/orchestrate-{home}"));
    cluster.delete("Namespace", &home);
    delete().succeeds();
    assert_eq!((cluster.get("Namespace", &home), cluster.get("ClusterRole", &home)), (None, None));
}

#[test]
fn a_second_run_is_turned_away_while_the_first_is_alive() {
    let cluster = Cluster::shared();
    let waiting = with(empty("a"), &["metadata", "annotations", "orchestrate/after"], "ConfigMap/NS/go");
    let user = cluster.orchestrate();
    user.write("a.json", waiting.to_string().replace("NS", cluster.namespace()));
    std::thread::scope(|scope| {
        let first = scope.spawn(|| user.run(&["apply", "--name", "shop", "--timeout", "60s", "a.json"]));
        cluster.wait_until("the lease is taken", || cluster.get("Lease", "orchestrate-shop").is_some());
        let second = run(&cluster, "apply --name shop", &[empty("b")]);
        cluster.apply(&empty("go").to_string());
        second.exits(1).says("another run");
        first.join().unwrap().succeeds();
    });
    assert_eq!(names(&cluster, "ConfigMap"), ["a", "go"]);
    assert_eq!(names(&cluster, "Lease"), NONE);
}

#[test]
fn the_lease_of_a_killed_run_expires() {
    let cluster = Cluster::shared();
    // A clock that is ahead must not keep it alive.
    let spec =
        json!({"holderIdentity": "killed", "leaseDurationSeconds": 2, "renewTime": "2999-01-01T00:00:00.000000Z"});
    cluster.apply(&object("coordination.k8s.io/v1", "Lease", "orchestrate-shop", json!({"spec": spec})).to_string());
    run(&cluster, "apply --name shop", &[empty("a")]).succeeds();
    assert_eq!(names(&cluster, "Lease"), NONE);
}

#[test]
fn a_companion_that_outlives_its_parent_is_found_by_the_next_run() {
    let cluster = Cluster::exclusive();
    cluster.install_olm();
    cluster.publish_operator("gears", &[]);
    let spec = json!({"name": "gears", "channel": "stable", "source": "catalog", "sourceNamespace": "olm"});
    let group = object("operators.coreos.com/v1", "OperatorGroup", "all", json!({}));
    let subscription = [object("operators.coreos.com/v1alpha1", "Subscription", "gears", json!({"spec": spec}))];
    run(&cluster, "apply", &[group, subscription[0].clone()]).succeeds();

    let installed = names(&cluster, "ClusterServiceVersion").remove(0);
    let hold = |finalizers: Value| {
        cluster.patch("ClusterServiceVersion", &installed, json!({"metadata": {"finalizers": finalizers}}))
    };
    hold(json!(["example.test/hold"]));
    run(&cluster, "delete --yes --timeout 2s", &subscription).exits(1);
    assert_eq!(names(&cluster, "Subscription"), NONE);
    run(&cluster, "delete --yes --timeout 1s", &subscription).exits(1).says(&installed);
    hold(Value::Null);
    run(&cluster, "delete --yes", &subscription).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), NONE);
}

#[test]
fn a_namespace_that_holds_the_record_of_another_application_is_kept() {
    let cluster = Cluster::shared();
    let home = cluster.unique("records");
    run(&cluster, "apply --name shop", &[namespace(&home)]).succeeds();
    run(&cluster, &format!("apply --name other -n {home}"), &[inside(cluster.namespace(), empty("a"))]).succeeds();
    delete_shop(&cluster, cluster.namespace()).succeeds().says("of another application");
    assert!(cluster.get("Secret", &format!("{home}/orchestrate-other")).is_some());
}

#[test]
fn a_repeated_delete_clears_the_lease_and_spares_a_namesake_elsewhere() {
    let cluster = Cluster::shared();
    let (name, elsewhere) = (cluster.unique("shop"), cluster.unique("production"));
    let delete = || cluster.orchestrate().run(&["delete", "--name", &name, "--yes"]);
    let spec = json!({"holderIdentity": "killed", "leaseDurationSeconds": 1});
    cluster.apply(
        &object("coordination.k8s.io/v1", "Lease", &format!("orchestrate-{name}"), json!({"spec": spec})).to_string(),
    );
    delete().succeeds().says("holds no record");
    assert_eq!(names(&cluster, "Lease"), NONE);

    run(&cluster, &format!("apply --name {name} -n {elsewhere}"), &[namespace(&elsewhere), empty("a")]).succeeds();
    delete().succeeds().says(&format!("there is one of that name in {elsewhere}"));
    assert!(cluster.get("ConfigMap", &format!("{elsewhere}/a")).is_some());
}

//! Manifests and edits that a server-side apply gets wrong.

use super::*;

#[test]
fn a_dropped_account_is_not_put_back_from_its_alias() {
    let cluster = Cluster::shared();
    let account = object("v1", "ServiceAccount", "courier", json!({}));
    run(&cluster, "apply --name app", &[account, with_pod(deployment("web"), "serviceAccountName", "courier")])
        .succeeds();
    run(&cluster, "diff --name app", &[deployment("web")]).exits(1).says("serviceAccountName");
    run(&cluster, "apply --name app --prune --yes", &[deployment("web")]).succeeds();
    assert!(!web(&cluster, "/spec").to_string().contains("courier"));
    assert_eq!(web(&cluster, "/metadata/generation"), 2);
    assert_settled(&cluster, &[deployment("web")]);
}

#[test]
fn only_a_replacement_ends_a_headless_service_or_a_jobs_account() {
    let cluster = Cluster::shared();
    let before = [service("web", json!({"clusterIP": "None"})), with_pod(job("once"), "serviceAccountName", "default")];
    run(&cluster, APPLY, &before).succeeds();
    for after in [service("web", json!({})), job("once")].map(|object| [object]) {
        let refused = run(&cluster, APPLY, &after).says("immutable").says("--recreate");
        assert_ne!(refused.code, Some(0));
        run(&cluster, "apply --recreate --yes", &after).succeeds();
    }
    assert_ne!(live(&cluster, "Service", "web", "/spec/clusterIP"), "None");
    assert_eq!(live(&cluster, "Job", "once", "/spec/template/spec/serviceAccountName"), Value::Null);

    let renewed = [with_main(job("once"), "image", "other:2")];
    run(&cluster, APPLY, &renewed).exits(2).says("immutable").never_says("Required value");
}

#[test]
fn defaults_follow_the_new_manifest_and_allocations_stay() {
    let cluster = Cluster::shared();
    let policy = |spec| object("networking.k8s.io/v1", "NetworkPolicy", "web", json!({"spec": spec}));
    let before = [
        with_main(deployment("web"), "image", "app:latest"),
        policy(json!({"podSelector": {}})),
        service("web", json!({"type": "NodePort", "ipFamilyPolicy": "PreferDualStack"})),
    ];
    run(&cluster, APPLY, &before).succeeds();
    let addresses = || ["/spec/clusterIP", "/spec/ports/0/nodePort"].map(|it| live(&cluster, "Service", "web", it));
    let (first_addresses, uid) = (addresses(), web(&cluster, "/metadata/uid"));

    let after = [
        with(deployment("web"), &["spec", "strategy"], json!({"type": "Recreate"})),
        policy(json!({"podSelector": {}, "egress": [{}]})),
        service("web", json!({"type": "NodePort"})),
    ];
    run(&cluster, "diff", &after).exits(1).says("IfNotPresent").says("Egress").says("SingleStack");
    run(&cluster, APPLY, &after).succeeds();
    assert_eq!(web(&cluster, "/spec/strategy"), json!({"type": "Recreate"}));
    assert_eq!(web(&cluster, &format!("{MAIN}/imagePullPolicy")), "IfNotPresent");
    assert_eq!(live(&cluster, "NetworkPolicy", "web", "/spec/policyTypes"), json!(["Ingress", "Egress"]));
    assert_eq!(live(&cluster, "Service", "web", "/spec/ipFamilyPolicy"), "SingleStack");
    assert_eq!((addresses(), web(&cluster, "/metadata/uid")), (first_addresses, uid));
    assert_settled(&cluster, &after);
}

#[test]
fn a_null_is_left_out_unless_it_is_a_value_and_a_mapping_can_be_emptied() {
    let cluster = Cluster::shared();
    let group = cluster.unique("nulls") + ".test";
    let properties = json!({
        "extras": {"type": "array", "items": {"type": "string"}},
        "note": {"type": "string", "nullable": true},
        "tuning": {"type": "object", "properties": {"level": {"type": "integer"}}},
    });
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    let kind = with(definition(&group, "Namespaced"), &["spec", "versions", "0", "schema", "openAPIV3Schema"], schema);
    for (spec, stored) in [
        (json!({"extras": null, "note": null, "tuning": null}), json!({"note": null})),
        (json!({"tuning": {"level": 3}}), json!({"tuning": {"level": 3}})),
        (json!({"tuning": {}, "extras": null}), json!({"tuning": {}})),
    ] {
        let widget = object(&format!("{group}/v1"), "Widget", "a", json!({"spec": spec}));
        let objects = [kind.clone(), widget, config_map("a", json!({"a": "1", "b": null}))];
        run(&cluster, APPLY, &objects).succeeds();
        assert_eq!(live(&cluster, &format!("Widget.{group}"), "a", "/spec"), stored);
        assert_settled(&cluster, &objects);
    }
    assert_eq!(live(&cluster, "ConfigMap", "a", "/data"), json!({"a": "1"}));
}

#[test]
fn a_repeated_key_is_stored_as_it_was_written() {
    let cluster = Cluster::shared();
    let objects = |names: &[&str]| [with_main(deployment("web"), "env", env(names))];
    for names in [&["A", "B", "A"][..], &["A", "A"], &["B"], &["B", "C", "C"]] {
        run(&cluster, APPLY, &objects(names)).succeeds();
        assert_eq!(web(&cluster, &format!("{MAIN}/env")), env(names));
        cluster.forget_requests();
        run(&cluster, APPLY, &objects(names)).succeeds().says("unchanged");
        assert_eq!(writes(&cluster), NONE);
    }
    cluster.patch("Deployment", "web", json!({"spec": {"replicas": 2}}));
    let refused = run(&cluster, APPLY, &objects(&["B", "C", "C"])).says(".spec.replicas by someone-else");
    assert!(refused.code != Some(0) && web(&cluster, "/spec/replicas") == 2);
}

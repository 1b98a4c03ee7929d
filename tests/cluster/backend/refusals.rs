//! What can never work is said at once, and what is only early is tried again.

use super::*;

#[test]
fn what_the_cluster_lacks_is_named_before_any_write() {
    let cluster = Cluster::shared();
    let objects = [
        config_map("fine", json!({})),
        with(deployment("old"), &["apiVersion"], "apps/v1beta2"),
        object("nowhere.test/v1", "Gadget", "a", json!({})),
        inside("no-such-namespace", config_map("lost", json!({}))),
    ];
    run(&cluster, "apply", &objects)
        .exits(2)
        .says("does not serve apps/v1beta2 Deployment")
        .says("it serves apps/v1 Deployment")
        .says("does not serve nowhere.test/v1 Gadget")
        .says("namespace no-such-namespace does not exist");
    assert_eq!(writes(&cluster), NONE);
    run(&cluster, "delete --yes", &objects).succeeds();
}

#[test]
fn a_bad_object_is_sent_once() {
    let cluster = Cluster::shared();
    let pod = json!({"spec": {"serviceAccountName": "nobody", "containers": [{"name": "a", "image": "a"}]}});
    let limits = ["spec", "template", "spec", "containers", "0", "resources", "limits", "cpu"];
    let objects = [
        with(deployment("unknown-field"), &["spec", "replica"], 2),
        with(deployment("wrong-type"), &["spec", "replicas"], "two"),
        with(deployment("bad-quantity"), &limits, "lots"),
        with(deployment("invalid"), &["spec", "replicas"], -1),
        object("v1", "Pod", "no-account", pod),
    ];
    let events = run(&cluster, "apply -o json --timeout 10s", &objects).exits(1).events();
    assert_eq!(events.iter().filter(|event| event["event"] == "failed").count(), objects.len());
    assert_eq!(writes(&cluster).len(), objects.len(), "{events:#?}");
}

#[test]
fn without_rules_what_comes_too_early_is_retried() {
    let cluster = Cluster::shared();
    let (home, group) = (cluster.unique("early"), cluster.unique("early") + ".test");
    let objects = [
        inside(&home, object(&format!("{group}/v1"), "Widget", "a", json!({}))),
        inside(&home, config_map("a", json!({}))),
        definition(&group, "Namespaced"),
        namespace(&home),
    ];
    run(&cluster, "apply --no-bundled-plugins --concurrency 1", &objects).succeeds().says("retrying");
    assert!(cluster.get(&format!("Widget.{group}"), &format!("{home}/a")).is_some());
}

#[test]
fn the_server_decides_the_scope_of_a_kind() {
    let cluster = Cluster::shared();
    let group = cluster.unique("scope") + ".test";
    run(&cluster, "apply", &[definition(&group, "Cluster")]).succeeds();
    let widget = [object(&format!("{group}/v1"), "Widget", "wide", json!({}))];
    let events = run(&cluster, "apply -o json --no-wait", &widget).succeeds().events();
    assert_eq!(events[0]["id"], "Widget/wide");
    assert_eq!(cluster.request("GET", &format!("/apis/{group}/v1/widgets/wide"), None).0, 200);
}

#[test]
fn an_object_that_is_being_deleted_is_not_taken_for_applied() {
    let cluster = Cluster::shared();
    let wanted = config_map("held", json!({"a": "1"}));
    cluster.apply(&with(wanted.clone(), &["metadata", "finalizers"], json!(["example.test/hold"])).to_string());
    cluster.delete("ConfigMap", "held");
    run(&cluster, "apply --timeout 1s", &[wanted]).exits(1).says("still being deleted");
    cluster.patch("ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn a_deleted_object_is_gone_even_if_a_controller_makes_another() {
    let cluster = Cluster::shared();
    let uid = || cluster.get("ServiceAccount", "default").map(|account| account["metadata"]["uid"].clone());
    let before = uid();
    run(&cluster, "delete --yes --no-bundled-plugins", &[object("v1", "ServiceAccount", "default", json!({}))])
        .succeeds();
    assert_ne!(uid(), before);
}

#[test]
fn a_binding_waits_only_for_a_role_that_the_input_has() {
    let cluster = Cluster::shared();
    let (user, rbac) = (cluster.namespace_admin().orchestrate(), "rbac.authorization.k8s.io/v1");
    let binding = object(rbac, "RoleBinding", "binding", json!({"roleRef": {"kind": "Role", "name": "reader"}}));
    let objects = [binding, object(rbac, "Role", "reader", json!({}))];
    run_as(&user, "apply", &objects[..1]).exits(1).says("Role reader does not exist").never_says("retrying");
    run_as(&user, "diff", &objects).exits(1);
    run_as(&user, "apply --no-bundled-plugins --concurrency 1", &objects).succeeds().says("retrying");
}

#[test]
fn what_goes_with_a_terminating_namespace_is_made_again() {
    let cluster = Cluster::shared();
    let home = cluster.unique("going");
    let objects = [namespace(&home), inside(&home, config_map("a", json!({"a": "1"})))];
    run(&cluster, "apply", &objects).succeeds();
    cluster.delete("Namespace", &home);
    run(&cluster, "apply", &objects).succeeds();
    assert!(cluster.get("ConfigMap", &format!("{home}/a")).is_some());
}

#[test]
fn an_unknown_field_is_left_out_when_it_is_null_or_on_request() {
    let cluster = Cluster::shared();
    let spec = json!({"portalIP": null, "ports": [{"port": 80}]});
    let service = [object("v1", "Service", "web", json!({"spec": spec}))];
    run(&cluster, "apply", &service).succeeds();
    cluster.forget_requests();
    run(&cluster, "apply", &service).succeeds();
    assert!(cluster.requests().iter().all(|request| !request.is_write() || request.is_refused()));

    let web = with(deployment("web"), &["spec", "triggers"], json!([]));
    let web = [with(web, &["spec", "template", "spec", "containers", "0", "imag"], "a")];
    run(&cluster, "apply", &web).exits(1).says("Deployment has no field .spec.").says("--validate=warn");
    run(&cluster, "apply --validate=warn", &web).succeeds().says("left out .spec.triggers").says(".imag");
}

#[test]
fn an_object_whose_api_is_down_does_not_pass_for_deleted() {
    let cluster = Cluster::exclusive();
    let service = json!({"namespace": "default", "name": "nowhere"});
    let spec = json!({"group": "down.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": service});
    cluster
        .apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.down.test", json!({"spec": spec})).to_string());
    let delete = || run(&cluster, "delete --yes", &[object("down.test/v1", "Gauge", "a", json!({}))]);
    cluster.wait_until("discovery has the group", || cluster.request("GET", "/apis/down.test", None).0 == 200);
    cluster.wait_until("the delete is refused", || delete().stderr.contains("the API of down.test is down"));
}

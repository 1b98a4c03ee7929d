//! Operators that come with the input, and those that OLM installs.

use orchestrate_harness::cluster::Cluster;
use serde_json::json;

use super::manifests::*;
use super::trial::{Trial, assert_events};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn subscription(package: &str, fields: &str) -> String {
    let spec =
        format!("spec: {{name: {package}, channel: stable, source: catalog, sourceNamespace: marketplace, {fields}}}");
    object("operators.coreos.com/v1alpha1", "Subscription", package, "stand-in/start-after: 500ms", &spec)
}

fn operator_group() -> String {
    object("operators.coreos.com/v1", "OperatorGroup", "group", "", "spec: {targetNamespaces: [$NS]}")
}

fn with_olm() -> Cluster {
    let cluster = Cluster::exclusive();
    cluster.install_olm();
    cluster.publish_operator("gadgets", &["gadgets.test/v1/Gadget"]);
    cluster
}

#[test]
fn custom_resources_are_gone_before_their_operator_its_rights_and_their_definition() {
    let cluster = Cluster::shared();
    let group = format!("{}.test", cluster.namespace());
    let trial = Trial::of(
        &cluster,
        &[
            deployment("operator", "", "serviceAccountName: operator"),
            account("operator"),
            object(
                RBAC,
                "Role",
                "operator",
                "",
                &format!("rules: [{{apiGroups: [{group}], resources: ['*'], verbs: ['*']}}]"),
            ),
            object(
                RBAC,
                "RoleBinding",
                "operator",
                "",
                "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}\nsubjects: [{kind: ServiceAccount, name: operator, namespace: $NS}]",
            ),
            object(&format!("{group}/v1"), "Widget", "one", "stand-in/stop-after: 1s", ""),
            widget_definition(&group, "stand-in/operator: $NS/operator"),
        ],
    );
    trial.apply();
    let made = trial.written();
    cluster.wait_until("the operator holds the widget", || {
        cluster.get(&format!("Widget.{group}"), "one").unwrap()["metadata"]["finalizers"].is_array()
    });

    let deleted = trial.first_try("delete --yes -o json");
    let definition = format!("CustomResourceDefinition/widgets.{group}");
    for later in
        ["Deployment/operator", "Role/operator", "RoleBinding/operator", "ServiceAccount/operator", &definition]
    {
        assert_events(&deleted, cluster.namespace(), &["Widget/one gone", &format!("{later} started")]);
    }
    trial.assert_gone(&made);
}

#[test]
fn a_kind_that_a_subscription_brings_waits_for_it_and_the_operator_goes_with_it() {
    let cluster = with_olm();
    let gadget = object("gadgets.test/v1", "Gadget", "one", "stand-in/stop-after: 500ms", "");
    let trial = Trial::of(&cluster, &[gadget, subscription("gadgets", ""), operator_group()]);
    trial.run("diff").exits(1).says("Gadget");
    let expected = [
        "OperatorGroup/group accepted",
        "Subscription/gadgets started",
        "Subscription/gadgets ready",
        "Gadget/one started",
    ];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    assert_eq!(cluster.get("ClusterServiceVersion", "gadgets.v1.0.0").unwrap()["status"]["phase"], "Succeeded");
    cluster.wait_until("the operator holds the gadget", || cluster.get("Gadget", "one").unwrap()["status"].is_object());

    trial.delete();
    trial.assert_order(&[
        "gadgets/one",
        "subscriptions/gadgets",
        "clusterserviceversions/gadgets.v1.0.0",
        "operatorgroups/group",
    ]);
    cluster.wait_until("the operator's pod is gone", || cluster.list("Pod").is_empty());
}

#[test]
fn a_pending_approval_is_pointed_out_and_the_run_goes_on_once_it_is_given() {
    let cluster = with_olm();
    let trial = Trial::of(&cluster, &[subscription("gadgets", "installPlanApproval: Manual"), operator_group()]);
    trial.run("apply --timeout 5s").exits(1).says("approv").says("install-gadgets");
    cluster.patch("InstallPlan", "install-gadgets", json!({"spec": {"approved": true}}));
    trial.first_try("wait");
}

#[test]
fn a_package_that_no_catalog_has_is_named() {
    let cluster = with_olm();
    let trial = Trial::of(&cluster, &[subscription("gadgtes", ""), operator_group()]);
    trial.run("apply --timeout 5s").exits(1).says("no operators found in package gadgtes");
}

#[test]
fn a_kind_that_nothing_brings_is_refused_before_any_write() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[config_map("settings", ""), object("nowhere.test/v1", "Gizmo", "one", "", "")]);
    trial.run("apply").exits(2).says("Gizmo");
    trial.assert_wrote_nothing();
}

#[test]
fn the_status_from_before_an_update_does_not_pass_in_a_later_run() {
    let cluster = Cluster::shared();
    let group = format!("{}.test", cluster.namespace());
    let (api_version, kind) = (format!("{group}/v1"), format!("Queue.{group}"));
    cluster.define(&api_version, "Queue");
    let sized = |size: u32| {
        let queue = object(&api_version, "Queue", "a", "", &format!("spec: {{size: {size}}}"));
        Trial::of(&cluster, &[queue]).with("--set operators.grace=10m")
    };
    sized(1).run("apply --no-wait").succeeds();
    sized(1).run("wait --timeout 1s").exits(1).says("only after 600 s");
    cluster.patch_status(&kind, "a", json!({"phase": "Running"}));
    sized(1).run("wait").succeeds();

    sized(2).run("apply --no-wait").succeeds();
    for command in ["wait --timeout 1s", "apply --timeout 1s"] {
        sized(2).run(command).exits(1).says("its status is from before this change");
    }
    cluster.patch_status(&kind, "a", json!({"phase": "Running", "size": 2}));
    sized(2).run("wait").succeeds();
}

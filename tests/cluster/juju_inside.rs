//! A Juju controller inside Kubernetes: the API server is real, and the kubelet's end of the forward is a stand-in.

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::conformance::{Site, text};
use orchestrate_harness::juju::Version;
use serde_json::{Value, json};

/// With the rights that `juju bootstrap` gives the account, and a first pod that is not ready.
const CONTROLLER: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: proxy}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: proxy}, rules: [
  {apiGroups: [''], resources: [pods], verbs: [list, get, watch]},
  {apiGroups: [''], resources: [services], verbs: [get]},
  {apiGroups: [''], resources: [pods/portforward], verbs: [create, get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: proxy},
 roleRef: {kind: Role, name: proxy}, subjects: [{kind: ServiceAccount, name: proxy}]}
---
{apiVersion: v1, kind: Service, metadata: {name: controller-service},
 spec: {selector: {app: controller}, ports: [{port: 17070}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: another}, spec: {serviceAccountName: proxy, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod,
 metadata: {name: controller-0, labels: {app: controller}, annotations: {stand-in/fail: crash}},
 spec: {serviceAccountName: proxy, containers: [{name: api, image: jujud}]}}
---
{apiVersion: v1, kind: Pod,
 metadata: {name: controller-1, labels: {app: controller}, annotations: {stand-in/forward-to: 'ADDRESS'}},
 spec: {serviceAccountName: proxy, containers: [{name: api, image: jujud, ports: [{containerPort: 17070}]}]}}
";

#[test]
fn client_files_with_a_proxy_config_lead_through_a_port_forward() {
    let cluster = Cluster::shared();
    let site = Site::open(Version::V3);
    cluster.apply(&CONTROLLER.replace("ADDRESS", text(&site.admin.controller["api-endpoints"][0])));
    cluster.wait_until("the controller runs", || {
        cluster.get("Pod", "controller-1").unwrap()["status"]["containerStatuses"][0]["ready"] == true
    });
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/proxy/token", cluster.namespace());
    let token = cluster.request("POST", &path, Some(json!({"spec": {}}))).1["status"]["token"].take();
    let (server, authority) = cluster.server();

    let model = site.model();
    model.pack("plain").input("applications: {app: {charm: ./plain.charm, num_units: 1}}");
    let apply_with = |field: &str, value: &Value| {
        let mut account = site.admin.clone();
        let mut config = json!({
            "api-host": server, "ca-cert": authority, "namespace": cluster.namespace(),
            "service": "controller-service", "remote-port": "17070", "service-account-token": token,
        });
        config[field] = value.clone();
        account.controller["proxy-config"] = json!({"type": "kubernetes-port-forward", "config": config});
        model.run_as(&account, "apply -vvv .").never_says(text(&token))
    };
    // The controller's own address answers, so these also show that it is not tried.
    for (field, value, cause) in [
        ("service-account-token", json!("mistyped"), "Unauthorized"),
        ("service", json!("gone"), "\"gone\" not found"),
        ("ca-cert", site.admin.controller["ca-cert"].clone(), "certificate"),
        ("remote-port", json!("api"), "no valid remote-port"),
    ] {
        apply_with(field, &value).exits(2).says(cause);
    }
    apply_with("service-account-token", &token).succeeds();
    let status = model.call("Client.FullStatus", json!({"patterns": []}));
    assert_eq!(status["applications"]["app"]["units"]["app/0"]["workload-status"]["status"], "active");
}

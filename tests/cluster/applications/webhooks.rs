//! Admission and conversion webhooks and aggregated APIs, which the API server really calls.

use orchestrate_harness::cluster::Cluster;

use super::manifests::*;
use super::trial::{Trial, assert_events};

const SLOW: &str = "stand-in/start-after: 1s";
const CLIENT: &str = "{service: {namespace: $NS, name: guard}}";

/// Intercepts the test's namespace alone.
fn configuration(resources: &str) -> String {
    let webhooks = format!(
        "webhooks:
  - name: guard.example.test
    clientConfig: {CLIENT}
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}
    rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE, DELETE], resources: [{resources}]}}]"
    );
    let inject = "service.beta.openshift.io/inject-cabundle: 'true'";
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", inject, &webhooks)
}

fn backend(pod_annotations: &str) -> [String; 2] {
    [deployment("guard", pod_annotations, ""), service("guard", "")]
}

#[test]
fn intercepted_objects_wait_for_the_backend_and_leave_before_it() {
    let cluster = Cluster::exclusive();
    let [deployment, service] = backend(SLOW);
    let trial = Trial::of(&cluster, &[config_map("guarded", ""), configuration("configmaps"), deployment, service]);
    let expected = ["Deployment/guard ready", "ConfigMap/guarded started"];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    let guarded = trial.writes().into_iter().find(|write| write.name == "guarded").unwrap();
    assert_eq!(guarded.admitted_by, ["guard.example.test"]);
    let made = trial.written();
    trial.assert_no_effect("apply", &made);

    trial.delete();
    trial.assert_order(&["configmaps/guarded", "validatingwebhookconfigurations/guard", "deployments/guard"]);
    trial.assert_gone(&made);
}

#[test]
fn without_the_rules_the_server_refuses_the_same_input() {
    let cluster = Cluster::exclusive();
    let [deployment, service] = backend("stand-in/start-after: 3s");
    let trial = Trial::of(&cluster, &[configuration("configmaps"), deployment, service]).with("--no-bundled-plugins");
    trial.apply();
    trial.edit(&[config_map("guarded", "")]);
    cluster.delete("Deployment", "guard");
    cluster.wait_until("the backend is gone", || cluster.list("Pod").is_empty());
    trial.run("apply --timeout 2s").exits(1).says("failed calling webhook");
}

#[test]
fn a_webhook_that_intercepts_its_own_pods_comes_after_them() {
    let cluster = Cluster::exclusive();
    let [guard, service] = backend(SLOW);
    let trial = Trial::of(&cluster, &[configuration("pods"), deployment("web", "", ""), guard, service]);
    let expected = ["Deployment/guard ready", "ValidatingWebhookConfiguration/guard started", "Deployment/web started"];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    trial.delete();
    assert!(cluster.list("Pod").is_empty());
}

#[test]
fn a_backend_may_need_its_configuration_before_it_is_ready() {
    let cluster = Cluster::exclusive();
    let guard = deployment("guard", "", "volumes: [{name: tls, secret: {secretName: guard-tls}}]");
    let trial =
        Trial::of(&cluster, &[configuration("configmaps"), config_map("guarded", ""), guard, service("guard", "")]);
    std::thread::scope(|scope| {
        // Plays a certificate manager that acts once it sees the configuration.
        scope.spawn(|| {
            cluster.wait_until("the configuration exists", || {
                cluster.get("ValidatingWebhookConfiguration", "guard").is_some()
            });
            cluster.apply(&object("v1", "Secret", "guard-tls", "", ""));
        });
        trial.apply();
    });
    trial.delete();
}

#[test]
fn a_denial_fails_at_once_in_the_webhooks_words() {
    let cluster = Cluster::exclusive();
    let [deployment, service] = backend(SLOW);
    let denied = config_map("guarded", "stand-in/deny: green is not allowed");
    let trial = Trial::of(&cluster, &[denied, configuration("configmaps"), deployment, service]);
    trial.run("apply").exits(1).says("green is not allowed");
    assert_eq!(trial.writes().iter().filter(|write| write.name == "guarded").count(), 1);
}

#[test]
fn objects_that_need_conversion_wait_for_the_converter() {
    let cluster = Cluster::exclusive();
    let definition = format!(
        "{}
    - {{name: v2, served: true, storage: false, schema: {ANY_FIELDS}}}
  conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {CLIENT}}}}}",
        widget_definition("converted.test", "")
    );
    let [deployment, service] = backend(SLOW);
    let trial =
        Trial::of(&cluster, &[object("converted.test/v2", "Widget", "one", "", ""), definition, deployment, service]);
    let expected = ["Deployment/guard ready", "Widget/one started"];
    assert_events(&trial.first_try("apply -o json"), cluster.namespace(), &expected);
    trial.delete();
    trial.assert_order(&["widgets/one", "customresourcedefinitions/widgets.converted.test", "deployments/guard"]);
}

#[test]
fn an_aggregated_api_is_available_at_the_end_and_goes_before_its_backend() {
    let cluster = Cluster::exclusive();
    let spec = "spec: {group: readings.test, version: v1, groupPriorityMinimum: 100, versionPriority: 100, \
                service: {namespace: $NS, name: guard}}";
    let [deployment, service] = backend(SLOW);
    let api = object("apiregistration.k8s.io/v1", "APIService", "v1.readings.test", "", spec);
    let trial = Trial::of(&cluster, &[api, deployment, service]);
    trial.apply();
    assert_eq!(cluster.request("GET", "/apis/readings.test/v1", None).0, 200);
    trial.delete();
    trial.assert_order(&["apiservices/v1.readings.test", "deployments/guard"]);
    trial.assert_order(&["apiservices/v1.readings.test", "services/guard"]);
}

#[test]
fn a_broken_aggregated_api_does_not_stop_other_applications() {
    let cluster = Cluster::exclusive();
    let spec = "spec: {group: broken.test, version: v1, groupPriorityMinimum: 100, versionPriority: 100, \
                service: {namespace: default, name: nowhere}}";
    cluster.apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.broken.test", "", spec));
    cluster.wait_until("the API is unavailable", || cluster.request("GET", "/apis/broken.test/v1", None).0 == 503);
    Trial::of(&cluster, &[deployment("web", "", ""), config_map("settings", "")]).round_trip("apply");
}

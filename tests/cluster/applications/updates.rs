//! The second deployment, and what only OpenShift does on the first.

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::repository;
use serde_json::json;

use super::manifests::*;
use super::trial::{Trial, assert_events};

fn template(objects: &str) -> String {
    let fields = format!(
        "parameters: [{{name: PASSWORD, generate: expression, from: '[a-z]{{16}}'}}]
objects:
  - {{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: '${{PASSWORD}}'}}}}
{objects}"
    );
    object("template.openshift.io/v1", "Template", "shop", "", &fields)
}

#[test]
fn a_rollout_is_awaited_and_not_mistaken_for_the_old_one() {
    let cluster = Cluster::shared();
    let web = deployment("web", "stand-in/start-after: 1s", "");
    let trial = Trial::of(&cluster, &[&web]);
    trial.apply();
    trial.edit(&[web.replace("app:1", "app:2")]);
    trial.run("diff").exits(1).says("app:2");
    trial.assert_wrote_nothing();
    trial.apply();
    let pods = cluster.list("Pod");
    let new = pods.iter().find(|pod| pod["spec"]["containers"][0]["image"] == "example.test/app:2").unwrap();
    assert_eq!(new["status"]["phase"], "Running");
}

#[test]
fn an_edited_deployment_config_keeps_the_image_that_its_trigger_set() {
    let cluster = Cluster::shared();
    let read = |file| std::fs::read_to_string(repository().join("examples/parks").join(file)).unwrap();
    let mut manifests = ["2-deployments.yaml", "3-build.yaml", "4-image-stream.yaml"].map(read);
    let trial = Trial::of(&cluster, &manifests);
    trial.apply();
    let before = cluster.get("DeploymentConfig", "web").unwrap();

    manifests[0] = manifests[0].replace("replicas: 2", "replicas: 3");
    trial.edit(&manifests);
    trial.apply();
    let after = cluster.get("DeploymentConfig", "web").unwrap();
    assert_eq!(after["spec"]["template"], before["spec"]["template"]);
    assert_eq!((&after["status"]["latestVersion"], &after["status"]["availableReplicas"]), (&json!(1), &json!(3)));
}

#[test]
fn replicas_are_left_to_an_autoscaler() {
    let cluster = Cluster::shared();
    let web = deployment("web", "", "").replace("spec: {selector", "spec: {replicas: 1, selector");
    let spec = "spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}";
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "", spec);
    let trial = Trial::of(&cluster, &[&web, &autoscaler]);
    trial.apply();
    cluster.patch("Deployment", "web", json!({"spec": {"replicas": 3}}));
    trial.edit(&[web.replace("app:1", "app:2"), autoscaler]);
    trial.apply();
    assert_eq!(cluster.get("Deployment", "web").unwrap()["spec"]["replicas"], 3);
}

#[test]
fn a_serving_certificate_and_an_injected_bundle_arrive_and_stay() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[
            deployment(
                "web",
                "",
                "volumes: [{name: tls, secret: {secretName: web-tls}}, {name: ca, configMap: {name: ca}}]",
            ),
            object(
                "v1",
                "ConfigMap",
                "ca",
                "service.beta.openshift.io/inject-cabundle: 'true'",
                "data: {service-ca.crt: ''}",
            ),
            service("web", "service.beta.openshift.io/serving-cert-secret-name: web-tls"),
        ],
    );
    trial.round_trip("apply");
}

#[test]
fn a_job_with_a_new_template_is_replaced_only_on_request() {
    let cluster = Cluster::shared();
    let seed = job("seed", "", "");
    let trial = Trial::of(&cluster, &[&seed]);
    trial.apply();
    trial.edit(&[seed.replace("app:1", "app:2")]);
    trial.run("apply").exits(2).says("spec.template").says("--recreate");
    trial.run("apply --recreate --yes").succeeds();
    let images: Vec<_> = cluster.list("Pod").iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect();
    assert_eq!(images, ["example.test/app:2"]);
}

#[test]
fn a_generated_password_is_made_once_and_never_printed() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[template("")]).by(&cluster.namespace_admin());
    let first = trial.first_try("apply -vv");
    let password = cluster.get("Secret", "login").unwrap()["data"]["password"].clone();
    first.never_says(password.as_str().unwrap());
    cluster.delete("Secret", "login");
    trial.apply();
    assert_eq!(cluster.get("Secret", "login").unwrap()["data"]["password"], password);
    trial.delete();
    assert!(cluster.list("Secret").is_empty());
}

#[test]
fn a_generated_password_outlives_a_delete_that_keeps_the_data() {
    let cluster = Cluster::shared();
    let data = "  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {orchestrate/keep: 'true'}}, \
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let trial = Trial::of(&cluster, &[template(data)]);
    trial.apply();
    let password = cluster.get("Secret", "login").unwrap()["data"]["password"].clone();
    trial.delete();
    trial.apply();
    assert_eq!(cluster.get("Secret", "login").unwrap()["data"]["password"], password);
}

#[test]
fn a_developer_who_may_not_make_namespaces_gets_a_project() {
    let cluster = Cluster::shared();
    for (api_version, kind) in
        [("v1", "Namespace"), ("project.openshift.io/v1", "Project"), ("project.openshift.io/v1", "ProjectRequest")]
    {
        let name = cluster.unique(&kind.to_lowercase());
        let manifests = [deployment(&format!("{name}/web"), "", ""), object(api_version, kind, &name, "", "")];
        let trial = Trial::of(&cluster, &manifests).by(&cluster.developer());
        let applied = trial.run("apply -o json").succeeds();
        assert_events(&applied, &name, &["Deployment/web ready"]);
        assert!(trial.writes().iter().any(|write| write.resource == "projectrequests" && write.code == 201), "{kind}");
        trial.run("apply").succeeds();
        trial.run("delete --yes").succeeds();
        // The developer's rights go with the project's contents, a moment before the project does.
        assert!(cluster.get("Namespace", &name).is_none_or(|it| it["status"]["phase"] == "Terminating"), "{kind}");
    }
}

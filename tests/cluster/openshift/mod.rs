//! The conformance suite for OpenShift. It runs on the stand-ins, or on a real cluster as docs/testing.md says.
//!
//! Each test judges by what the cluster holds at the moment when a run ends.

mod access;
mod builds;
mod imports;
mod rollouts;
mod routes;
mod stand_ins;
mod templates;

use orchestrate_harness::Outcome;
use orchestrate_harness::cluster::Project;
use serde_json::{Value, json};

/// A real build or rollout takes minutes.
fn limit() -> &'static str {
    if std::env::var_os("ORCHESTRATE_OPENSHIFT_KUBECONFIG").is_some() { "--timeout 15m" } else { "--timeout 2m" }
}

fn apply_with(project: &Project, objects: &[Value], flags: &str) -> Outcome {
    let documents: Vec<_> = objects.iter().map(|object| format!("{object}\n")).collect();
    let limit = if flags.contains("--timeout") { "" } else { limit() };
    project.write(&documents.join("---\n")).run(&format!("apply app.yaml {limit} {flags}"))
}

fn apply(project: &Project, objects: &[Value]) -> Outcome {
    apply_with(project, objects, "")
}

/// The last input again: it is no change, and nothing is written or started.
#[track_caller]
fn assert_settled(project: &Project, flags: &str) -> Outcome {
    project.run(&format!("diff app.yaml {flags}")).succeeds();
    let outcome = project.run(&format!("apply app.yaml {} {flags}", limit())).succeeds();
    assert_eq!(project.writes(), [""; 0], "{}", outcome.stderr);
    outcome
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) = (api_version.into(), kind.into(), name.into());
    fields
}

/// Each tag is imported, or else copied from the tag of that name.
fn stream(name: &str, tags: &[(&str, &str)]) -> Value {
    let tag = |(name, from): &(&str, &str)| {
        let is_import = from.starts_with("IMAGE_") || from.contains(['/', '$']);
        json!({"name": name, "from": {"kind": if is_import { "DockerImage" } else { "ImageStreamTag" }, "name": from}})
    };
    let fields =
        if tags.is_empty() { json!({}) } else { json!({"spec": {"tags": Vec::from_iter(tags.iter().map(tag))}}) };
    object("image.openshift.io/v1", "ImageStream", name, fields)
}

fn base() -> Value {
    stream("base", &[("next", "IMAGE_2"), ("stable", "IMAGE_1")])
}

fn template(image: &str, version: &str) -> Value {
    let container =
        json!({"name": "app", "image": image, "command": ["sleep", "86400"], "env": [{"name": "V", "value": version}]});
    json!({"metadata": {"labels": {"app": "app"}}, "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}})
}

fn on_change() -> Value {
    json!({"type": "ConfigChange"})
}

fn on_image(tag: &str, automatic: bool) -> Value {
    let from = json!({"kind": "ImageStreamTag", "name": tag});
    json!({"type": "ImageChange", "imageChangeParams": {"automatic": automatic, "containerNames": ["app"], "from": from}})
}

fn deployment_config(triggers: &[Value], image: &str, version: &str) -> Value {
    let spec =
        json!({"replicas": 1, "selector": {"app": "app"}, "triggers": triggers, "template": template(image, version)});
    object("apps.openshift.io/v1", "DeploymentConfig", "app", json!({"spec": spec}))
}

fn following(tag: &str) -> Value {
    deployment_config(&[on_change(), on_image(tag, true)], " ", "1")
}

fn deployment(tag: Option<&str>, image: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "app"}}, "template": template(image, "1")});
    let mut deployment = object("apps/v1", "Deployment", "app", json!({"spec": spec}));
    if let Some(tag) = tag {
        let path = r#"spec.template.spec.containers[?(@.name=="app")].image"#;
        let triggers = json!([{"from": {"kind": "ImageStreamTag", "name": tag}, "fieldPath": path}]);
        deployment["metadata"]["annotations"]["image.openshift.io/triggers"] = triggers.to_string().into();
    }
    deployment
}

/// The digest of a tag's present image.
#[track_caller]
fn digest(project: &Project, tag: &str) -> String {
    let view = project.get("ImageStreamTag", tag).unwrap_or_else(|| panic!("{tag} has no image"));
    view["image"]["metadata"]["name"].as_str().unwrap().into()
}

/// The one container of the one pod that is there to stay, which must be ready.
#[track_caller]
fn running(project: &Project) -> Value {
    let mut pods = project.list("Pod");
    pods.retain(|pod| pod["metadata"]["labels"]["app"] == "app" && pod["spec"]["restartPolicy"] == "Always");
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(pods.len(), 1, "{pods:#?}");
    assert_eq!(pods[0]["status"]["containerStatuses"][0]["ready"], true, "{:#}", pods[0]);
    pods[0]["spec"]["containers"][0].take()
}

#[track_caller]
fn assert_runs(project: &Project, tag: &str) {
    let (container, digest) = (running(project), digest(project, tag));
    assert!(container["image"].as_str().unwrap().ends_with(&digest), "{} is not {tag}, {digest}", container["image"]);
}

fn rollouts(project: &Project) -> u64 {
    project.get("DeploymentConfig", "app").unwrap()["status"]["latestVersion"].as_u64().unwrap_or(0)
}

//! The rules that depend on a live cluster. Order that a plan shows is tested in `tests/offline/openshift`.

mod deletion;
mod diagnosis;
mod handling;
mod order;
mod readiness;

use orchestrate_rules_openshift::OpenShift;
use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

type Test = testing::Test<OpenShift>;

/// An object from its id and the rest of its body. Its uid is its name.
fn body(id: &str, mut rest: Value) -> Value {
    let parts: Vec<_> = id.split('/').collect();
    rest["apiVersion"] = json!(match parts[0] {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "DeploymentConfig" => "apps.openshift.io/v1",
        "Build" | "BuildConfig" => "build.openshift.io/v1",
        "ImageStream" => "image.openshift.io/v1",
        "Route" => "route.openshift.io/v1",
        "Subscription" | "ClusterServiceVersion" => "operators.coreos.com/v1alpha1",
        "StorageClass" => "storage.k8s.io/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        "RoleBinding" | "ClusterRole" => "rbac.authorization.k8s.io/v1",
        "Widget" => "acme.example/v1",
        _ => "v1",
    });
    rest["kind"] = json!(parts[0]);
    rest["metadata"]["name"] = json!(parts[parts.len() - 1]);
    rest["metadata"]["uid"] = json!(parts[parts.len() - 1]);
    if let [_, namespace, _] = parts[..] {
        rest["metadata"]["namespace"] = json!(namespace);
    }
    rest
}

fn wanted(id: &str, rest: Value) -> Resource {
    testing::object(body(id, rest))
}

fn live(id: &str, rest: Value) -> Resource {
    testing::live(body(id, rest))
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn condition(kind: &str, status: &str, reason: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason})
}

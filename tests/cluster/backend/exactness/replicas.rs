//! Replicas on the way to and from an autoscaler.

use super::*;

fn scaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web", json!({"spec": spec}))
}

fn counted(replicas: impl Into<Value>) -> Value {
    with(deployment("web"), &["spec", "replicas"], replicas)
}

/// No autoscaler runs on the control plane.
fn scale_as(cluster: &Cluster, manager: &str, replicas: u32) {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/web/scale?fieldManager={manager}", cluster.namespace());
    assert_eq!(cluster.request("PATCH", &path, Some(json!({"spec": {"replicas": replicas}}))).0, 200);
}

#[test]
fn the_count_stays_as_an_autoscaler_comes_and_is_the_files_once_it_goes() {
    let cluster = Cluster::shared();
    let prune = "apply --no-wait --name app --prune --yes";
    run(&cluster, prune, &[counted(3)]).succeeds();
    run(&cluster, prune, &[counted(Value::Null), scaler()]).succeeds();
    assert_eq!(web(&cluster, "/spec/replicas"), 3);
    scale_as(&cluster, "kube-controller-manager", 4);
    assert_settled(&cluster, &[counted(Value::Null), scaler()]);

    cluster.forget_requests();
    run(&cluster, prune, &[counted(1)]).succeeds();
    assert_eq!(web(&cluster, "/spec/replicas"), 1);
    let position = |write: &str| writes(&cluster).iter().position(|it| it == write).unwrap();
    assert!(position("delete horizontalpodautoscalers/web") < position("patch deployments/web"));
}

#[test]
fn the_count_stays_for_an_autoscaler_outside_the_input() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[counted(3)]).succeeds();
    cluster.apply(&scaler().to_string());
    run(&cluster, APPLY, &[with_main(counted(Value::Null), "image", "app:2")]).succeeds();
    assert_eq!(web(&cluster, "/spec/replicas"), 3);
}

#[test]
fn zero_is_left_only_to_what_can_scale_up_from_it() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[counted(2), scaler()]).succeeds();
    kubectl(&cluster, "scale deployment web --replicas=0");
    run(&cluster, APPLY, &[counted(2), scaler()]).succeeds();
    assert_eq!(web(&cluster, "/spec/replicas"), 2);

    kubectl(&cluster, "label hpa web scaledobject.keda.sh/name=web");
    scale_as(&cluster, "keda", 0);
    for replicas in [json!(2), Value::Null] {
        run(&cluster, APPLY, &[with_main(counted(replicas.clone()), "args", json!([replicas.to_string()]))]).succeeds();
        assert_eq!(web(&cluster, "/spec/replicas"), 0);
    }
}

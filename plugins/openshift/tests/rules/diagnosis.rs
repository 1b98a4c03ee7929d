use super::*;

fn deployment(status: Value) -> Resource {
    live("Deployment/shop/web", json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}, "status": status}))
}

/// Two revisions, and one pod of the given one.
fn cluster(hash: &str, container: Value) -> Vec<Resource> {
    let set = |hash: &str, revision| {
        let set = live(&format!("ReplicaSet/shop/{hash}"), json!({"metadata": {"ownerReferences": [{"uid": "web"}]}}));
        set.with_label("pod-template-hash", hash).with_annotation("deployment.kubernetes.io/revision", revision)
    };
    let pod = live("Pod/shop/web-x", json!({"status": {"containerStatuses": [container]}}));
    vec![set("old", "9"), set("new", "10"), pod.with_label("app", "web").with_label("pod-template-hash", hash)]
}

fn waiting(reason: &str, message: &str, restarts: i64) -> Value {
    json!({"name": "main", "restartCount": restarts, "state": {"waiting": {"reason": reason, "message": message}}})
}

#[test]
fn a_crash_loop_shows_its_last_log_and_is_hopeless_at_the_limit() {
    let crashing = |hash, restarts| Test::new().related(cluster(hash, waiting("CrashLoopBackOff", "", restarts)));
    let cause = crashing("new", 4).diagnose(deployment(json!({}))).unwrap();
    assert_eq!(
        (cause.hopeless, cause.logs),
        (false, vec![LogSource::new("Pod", Some("shop"), "web-x").container("main").previous()])
    );
    assert!(crashing("new", 5).diagnose(deployment(json!({}))).unwrap().hopeless);
    assert!(
        !crashing("new", 5).later_run().diagnose(deployment(json!({}))).unwrap().hopeless,
        "its ConfigMap may be mended"
    );
    assert_eq!(crashing("old", 5).diagnose(deployment(json!({}))), None, "this version may be the cure");
}

#[test]
fn a_pull_is_hopeless_only_when_the_registry_has_said_no_for_a_while() {
    let is_hopeless = |answer: &str, seconds| {
        let event = json!({"involvedObject": {"uid": "web-x"}, "message": format!("Failed to pull image: {answer}")});
        let test = Test::new()
            .related(cluster("new", waiting("ImagePullBackOff", "Back-off", 0)))
            .related([live("Event/shop/e", event)]);
        let cause = test.after(seconds).diagnose(deployment(json!({}))).unwrap();
        assert!(cause.message.contains(answer), "{cause:?}");
        cause.hopeless
    };
    assert_eq!(
        [is_hopeless("manifest unknown", 60.0), is_hopeless("manifest unknown", 10.0), is_hopeless("timeout", 60.0)],
        [true, false, false]
    );
}

#[test]
fn a_security_constraint_is_hopeless_and_a_full_quota_is_not() {
    for (message, hopeless) in
        [("unable to validate against any security context constraint", true), ("exceeded quota", false)]
    {
        let status = json!({"conditions": [{"type": "ReplicaFailure", "status": "True", "message": message}]});
        let cause = Test::new().after(60.0).diagnose(deployment(status)).unwrap();
        assert_eq!((&*cause.message, cause.hopeless), (message, hopeless));
    }
}

#[test]
fn a_failed_build_shows_its_log() {
    let build = live("Build/shop/web-1", json!({"status": {"phase": "Failed", "reason": "FetchSourceFailed"}}));
    let cause = Test::new()
        .related([build])
        .diagnose(live("BuildConfig/shop/web", json!({"status": {"lastVersion": 1}})))
        .unwrap();
    assert_eq!((&*cause.message, &*cause.logs[0].name), ("FetchSourceFailed in pod web-1-build", "web-1-build"));
}

#[test]
fn an_image_that_nothing_builds_is_pointed_out() {
    let image = json!({"kind": "ImageStreamTag", "name": "web:latest"});
    let config =
        live("DeploymentConfig/shop/web", json!({"spec": {"triggers": [{"imageChangeParams": {"from": image}}]}}));
    let related = [
        live("ImageStream/shop/web", json!({})),
        live("BuildConfig/shop/bake", json!({"spec": {"output": {"to": image}}})),
    ];
    assert!(Test::new().diagnose(config.clone()).unwrap().message.contains("there is no ImageStream/shop/web"));
    assert!(Test::new().related(related).diagnose(config).unwrap().message.contains("oc start-build bake"));
}

#[test]
fn a_stuck_deletion_names_its_finalizers_and_users() {
    let claim = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["kubernetes.io/pvc-protection"]}});
    let pod = live("Pod/shop/db-0", json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}));
    let cause = Test::new().related([pod]).diagnose(live("PersistentVolumeClaim/shop/data", claim)).unwrap();
    assert_eq!(
        cause.message,
        "its deletion waits for the finalizers kubernetes.io/pvc-protection; pod db-0 still uses it"
    );
}

#[test]
fn a_broken_pod_of_the_old_revision_is_named_where_its_controller_waits_for_it() {
    let pod = live("Pod/shop/web-0", json!({"status": {"containerStatuses": [waiting("CrashLoopBackOff", "", 2)]}}));
    let test = Test::new().related([pod.with_label("app", "web")]);
    for (kind, mut spec, is_in_the_way) in [
        ("StatefulSet", json!({}), true),
        ("StatefulSet", json!({"podManagementPolicy": "Parallel"}), false),
        ("DaemonSet", json!({"updateStrategy": {"type": "OnDelete"}}), true),
        ("DaemonSet", json!({}), false),
    ] {
        spec["selector"] = json!({"matchLabels": {"app": "web"}});
        let mut body = annotated("deprecated.daemonset.template.generation", "2");
        (body["spec"], body["status"]) = (spec, json!({"updateRevision": "new"}));
        let cause = test.diagnose(live(&format!("{kind}/shop/web"), body));
        let names_it = cause.is_some_and(|it| it.message.contains("kubectl delete pod -n shop web-0"));
        assert_eq!(names_it, is_in_the_way, "{kind}");
    }
}

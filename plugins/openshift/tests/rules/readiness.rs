use orchestrate_sdk::Clock;
use orchestrate_sdk::Health::{Failed, Progressing, Ready};

use super::*;

#[track_caller]
fn expect(test: &Test, subject: Resource, health: Health, words: &str) {
    let verdict = test.assess(subject).expect("a verdict");
    assert!(verdict.health == health && verdict.reason.contains(words), "{verdict:?}");
}

fn workload(kind: &str, spec: Value, mut status: Value) -> Resource {
    status["observedGeneration"] = json!(2);
    live(&format!("{kind}/shop/web"), json!({"metadata": {"generation": 2}, "spec": spec, "status": status}))
}

#[test]
fn a_deployment_is_ready_only_with_all_new_replicas_and_no_old() {
    let check = |[replicas, updated, available]: [i64; 3], health, words| {
        let status = json!({"replicas": replicas, "updatedReplicas": updated, "availableReplicas": available});
        expect(&Test::new(), workload("Deployment", json!({"replicas": 3}), status), health, words);
    };
    check([3, 3, 3], Ready, "3 of 3");
    check([3, 3, 1], Progressing, "1 of 3 replicas available");
    check([4, 1, 3], Progressing, "1 of 3 replicas updated");
    check([4, 3, 4], Progressing, "1 old");
    check([0, 0, 0], Progressing, "0 of 3");
}

#[test]
fn the_status_of_an_earlier_version_neither_passes_nor_fails() {
    let done = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    let failed = json!({"conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]});
    for (status, health) in [(done, Ready), (failed, Failed)] {
        let deployment = workload("Deployment", json!({}), status);
        expect(&Test::new().written_generation(2).after(600.0), deployment.clone(), health, "");
        expect(&Test::new().written_generation(3), deployment, Progressing, "not seen");
    }
    expect(&Test::new(), live("DaemonSet/shop/web", json!({})), Progressing, "not seen");
}

#[test]
fn what_is_paused_does_not_hang_a_run() {
    expect(&Test::new(), workload("Deployment", json!({"paused": true}), json!({})), Ready, "paused");
    expect(&Test::new(), workload("Job", json!({"suspend": true}), json!({})), Ready, "suspended");
    expect(&Test::new(), workload("DeploymentConfig", json!({"triggers": []}), json!({})), Ready, "no trigger");
}

#[test]
fn a_stateful_set_honours_its_partition() {
    let status =
        json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"});
    for (partition, health) in [(2, Ready), (1, Progressing)] {
        let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
        expect(&Test::new(), workload("StatefulSet", spec, status.clone()), health, "");
    }
}

#[test]
fn a_workload_without_its_image_is_neither_ready_nor_failed() {
    let trigger =
        json!({"imageChangeParams": {"automatic": true, "from": {"kind": "ImageStreamTag", "name": "web:latest"}}});
    let config = workload("DeploymentConfig", json!({"triggers": [trigger]}), json!({"replicas": 0}));
    expect(&Test::new(), config, Progressing, "web:latest");

    let triggers = r#"[{"from": {"name": "web:latest"}, "fieldPath": "spec.template.spec.containers[0].image"}]"#;
    let mut deployment = annotated("image.openshift.io/triggers", triggers);
    deployment["spec"] = json!({"template": {"spec": {"containers": [{"image": " "}]}}});
    deployment["status"] =
        json!({"observedGeneration": 1, "conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]});
    expect(&Test::new(), live("Deployment/shop/web", deployment), Progressing, "web:latest");
}

#[test]
fn a_deployment_config_is_judged_by_its_latest_rollout() {
    let check = |status, reason, controller: &str, health| {
        let mut progress = condition("Progressing", status, reason);
        progress["message"] = json!(format!("replication controller \"{controller}\" has ended"));
        let status = json!({"latestVersion": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1, "conditions": [progress]});
        expect(&Test::new(), workload("DeploymentConfig", json!({}), status), health, "");
    };
    check("True", "NewReplicationControllerAvailable", "web-2", Ready);
    check("True", "NewReplicationControllerAvailable", "web-1", Progressing);
    check("False", "ProgressDeadlineExceeded", "web-2", Failed);
    check("False", "ProgressDeadlineExceeded", "web-1", Progressing);
}

#[test]
fn a_job_counts_by_its_end_even_once_it_has_vanished() {
    expect(&Test::new(), workload("Job", json!({}), json!({"active": 1})), Progressing, "1 running");
    for (end, health) in [("Complete", Ready), ("Failed", Failed), ("Suspended", Failed)] {
        let last = json!({"status": {"conditions": [condition(end, "True", "")]}});
        expect(&Test::new().last_seen(last), wanted("Job/shop/once", json!({})), health, "");
    }
    expect(&Test::new(), live("Pod/shop/once", json!({"status": {"phase": "Failed"}})), Failed, "");
}

#[test]
fn a_pending_claim_is_ready_only_if_it_binds_on_first_use() {
    let class = |mode| {
        let mut class = annotated("storageclass.kubernetes.io/is-default-class", "true");
        class["volumeBindingMode"] = json!(mode);
        [live("StorageClass/disk", class)]
    };
    let claim = |spec| live("PersistentVolumeClaim/shop/data", json!({"spec": spec, "status": {"phase": "Pending"}}));
    let late = Test::new().related(class("WaitForFirstConsumer"));
    expect(&late, claim(json!({"storageClassName": "disk"})), Ready, "first uses");
    expect(&late, claim(json!({})), Ready, "first uses");
    expect(&late, claim(json!({"storageClassName": ""})), Progressing, "not bound");
    expect(&Test::new().related(class("Immediate")), claim(json!({})), Progressing, "not bound");

    let event = live("Event/shop/e", json!({"involvedObject": {"uid": "data"}, "reason": "WaitForFirstConsumer"}));
    expect(&Test::new().forbid("StorageClass"), claim(json!({})), Progressing, "not bound");
    expect(&Test::new().forbid("StorageClass").related([event]), claim(json!({})), Ready, "first uses");
}

#[test]
fn a_build_config_is_judged_by_its_latest_build() {
    let config = |version| {
        workload("BuildConfig", json!({"triggers": [{"type": "ConfigChange"}]}), json!({"lastVersion": version}))
    };
    let builds = [("web-1", "Failed"), ("web-2", "Running"), ("web-3", "Complete")];
    let test = Test::new()
        .related(builds.map(|(name, phase)| live(&format!("Build/shop/{name}"), json!({"status": {"phase": phase}}))));
    for (version, health) in [(0, Progressing), (1, Failed), (2, Progressing), (3, Ready)] {
        expect(&test, config(version), health, "");
    }
    assert!(test.assess(config(4)).unwrap().hold.is_some(), "a Build appears a moment after it is counted");
}

#[test]
fn a_stream_waits_for_its_imports_only() {
    let spec = json!({"tags": [{"name": "1", "from": {"kind": "DockerImage"}}, {"name": "built"}]});
    let stream = |tag| workload("ImageStream", spec.clone(), json!({"tags": [tag]}));
    expect(&Test::new(), stream(json!({"tag": "1"})), Progressing, "tag 1");
    expect(&Test::new(), stream(json!({"tag": "1", "items": [{}]})), Ready, "");
    expect(
        &Test::new(),
        stream(json!({"tag": "1", "conditions": [condition("ImportSuccess", "False", "NotFound")]})),
        Failed,
        "NotFound",
    );
}

#[test]
fn a_subscription_is_ready_when_its_operator_is() {
    let installed = workload("Subscription", json!({}), json!({"state": "AtLatestKnown", "installedCSV": "op.v1"}));
    expect(&Test::new(), installed.clone(), Progressing, "op.v1");
    for (phase, health) in [("Installing", Progressing), ("Succeeded", Ready), ("Failed", Failed)] {
        let version = live("ClusterServiceVersion/shop/op.v1", json!({"status": {"phase": phase}}));
        expect(&Test::new().related([version]), installed.clone(), health, "op.v1");
    }
    let parked = json!({"installPlanRef": {"name": "install-x"}, "conditions": [condition("InstallPlanPending", "True", "RequiresApproval")]});
    expect(
        &Test::new(),
        workload("Subscription", json!({}), parked),
        Progressing,
        "oc patch installplan install-x -n shop",
    );
}

#[test]
fn a_route_needs_every_router() {
    let router =
        |status| json!({"host": "a.example", "conditions": [condition("Admitted", status, "HostAlreadyClaimed")]});
    let route = |routers| workload("Route", json!({"host": "a.example"}), json!({"ingress": routers}));
    expect(&Test::new(), route(json!([])), Progressing, "no router");
    expect(&Test::new(), route(json!([router("True")])), Ready, "a.example");
    expect(&Test::new(), route(json!([router("Unknown"), router("True")])), Progressing, "");
    expect(&Test::new(), route(json!([router("True"), router("False")])), Failed, "HostAlreadyClaimed");
}

#[test]
fn an_autoscaler_without_metrics_is_reported_and_not_awaited() {
    let scaler = workload(
        "HorizontalPodAutoscaler",
        json!({}),
        json!({"conditions": [condition("ScalingActive", "False", "FailedGetResourceMetric")]}),
    );
    expect(&Test::new(), scaler.clone(), Ready, "FailedGetResourceMetric");
    expect(
        &Test::new().clock(Clock { elapsed: 0.0, left: None, unchanged: 0.0 }),
        scaler,
        Progressing,
        "FailedGetResourceMetric",
    );
}

#[test]
fn what_is_being_deleted_is_not_ready() {
    expect(&Test::new(), live("ConfigMap/shop/rates", json!({})), Ready, "exists");
    let leaving = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    expect(&Test::new(), live("ConfigMap/shop/rates", leaving), Progressing, "being deleted");
    assert_eq!(Test::new().assess(live("Widget/shop/one", json!({}))), None);
}

/// As the cluster has it, with the `spec` that the input has.
fn applied(subject: Resource, spec: Value) -> Resource {
    subject.with_desired(json!({"spec": spec}))
}

#[test]
fn a_rollback_is_judged_by_the_pods_from_the_partition_on() {
    let status = json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 2, "currentReplicas": 2,
        "currentRevision": "a", "updateRevision": "a"});
    expect(&Test::new(), workload("StatefulSet", json!({"replicas": 3}), status.clone()), Progressing, "2 of 3");
    let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
    let pod = |ordinal| {
        let status = json!({"conditions": [condition("Ready", "True", "")]});
        live(
            &format!("Pod/shop/web-{ordinal}"),
            json!({"metadata": {"labels": {"controller-revision-hash": "a"}}, "status": status}),
        )
    };
    for (current, health) in [([0, 2], Progressing), ([1, 2], Ready)] {
        expect(
            &Test::new().related(current.map(pod)),
            workload("StatefulSet", spec.clone(), status.clone()),
            health,
            "",
        );
    }
}

#[test]
fn a_progress_deadline_fails_a_step_only_once_it_has_waited_that_long() {
    let status = json!({"conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]});
    let stalled = workload("Deployment", json!({"progressDeadlineSeconds": 15}), status);
    assert_eq!(Test::new().after(5.0).assess(stalled.clone()).unwrap().recheck, Some(10.0));
    expect(&Test::new().after(15.0), stalled, Failed, "ProgressDeadlineExceeded");
}

#[test]
fn what_holds_a_version_back_passes_only_if_the_input_asks_for_it() {
    let half = json!({"replicas": 2, "readyReplicas": 2, "updatedReplicas": 1, "desiredNumberScheduled": 2,
        "numberAvailable": 2, "updatedNumberScheduled": 1});
    let on_delete = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
    for (kind, spec, status) in [
        ("StatefulSet", json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}), &half),
        ("StatefulSet", on_delete.clone(), &half),
        ("DaemonSet", on_delete, &half),
        ("DaemonSet", json!({"template": {"spec": {"nodeSelector": {"off": "true"}}}}), &json!({})),
        ("Deployment", json!({"paused": true}), &half),
        ("DeploymentConfig", json!({"paused": true}), &half),
        ("Job", json!({"suspend": true}), &json!({})),
    ] {
        let subject = workload(kind, spec.clone(), status.clone());
        expect(&Test::new(), applied(subject.clone(), spec), Ready, "");
        expect(&Test::new(), applied(subject.clone(), json!({})), Failed, "the input does not ask for");
        expect(&Test::new().left_fields(&["/spec"]), applied(subject, json!({})), Ready, "");
    }
}

#[test]
fn what_the_input_holds_back_releases_no_step_that_needs_it() {
    let (required, declared) = (Test::new().awaited(Strength::Required), Test::new().awaited(Strength::Declared));
    let paused = |updated| {
        let status = json!({"replicas": 1, "updatedReplicas": updated, "availableReplicas": 1});
        workload("Deployment", json!({"paused": true}), status)
    };
    expect(&required, paused(0), Failed, "other steps wait");
    expect(&required, paused(1), Ready, "1 of 1");
    expect(&declared, paused(0), Ready, "paused");
    expect(&required, workload("DeploymentConfig", json!({"triggers": []}), json!({})), Failed, "no trigger");
    let queued = json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}, "spec": {"suspend": true}});
    expect(&declared, live("Job/shop/once", queued), Progressing, "its queue");
}

#[test]
fn a_deployment_config_says_when_its_rollout_is_from_before_the_run() {
    let config = |image: &str, progress: &Value| {
        let status = json!({"observedGeneration": 2, "latestVersion": 1, "replicas": 1, "updatedReplicas": 1,
            "availableReplicas": 1, "conditions": [progress]});
        json!({"metadata": {"generation": 1}, "spec": {"triggers": [], "template": {"image": image}}, "status": status})
    };
    for (progress, health) in [
        (condition("Progressing", "True", "NewReplicationControllerAvailable"), Ready),
        (condition("Progressing", "False", "ProgressDeadlineExceeded"), Failed),
    ] {
        let test = Test::new().written_generation(2).before(config("a", &progress));
        expect(&test, live("DeploymentConfig/shop/web", config("b", &progress)), health, "oc rollout latest");
    }
}

#[test]
fn a_status_that_names_no_version_is_given_time_to_change() {
    let route = |path: &str, admitted| json!({"spec": {"path": path}, "status": {"ingress": [{"conditions": [condition("Admitted", admitted, "")]}]}});
    let is_held = |before, now| Test::new().before(before).assess(live("Route/shop/web", now)).unwrap().hold.is_some();
    assert!(is_held(route("/a", "False"), route("/b", "False")) && is_held(route("/a", "True"), route("/b", "True")));
    assert!(!is_held(route("/a", "True"), route("/b", "False")) && !is_held(route("/a", "True"), route("/a", "True")));
    assert!(!is_held(Value::Null, route("/a", "False")));
}

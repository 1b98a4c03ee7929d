use orchestrate_sdk::prelude::*;
use orchestrate_sdk::testing::Test;
use orchestrate_sdk::{Clock, Value};

use crate::Operators;

const WIDGET: &str = "Widget.acme.example";

/// `fields` are added to an object of `Kind.group` at generation 2.
fn live(kind: &str, fields: Value) -> Resource {
    let (kind, group) = kind.split_once('.').unwrap();
    let mut body =
        json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "x", "generation": 2}});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    testing::live(body)
}

/// Each condition is `Type=Status` or `Type=Status:Reason`.
fn conditions(text: &str) -> Value {
    let condition = |one: &str| {
        let parts: Vec<_> = one.split(['=', ':']).collect();
        json!({"type": parts[0], "status": parts[1], "reason": parts.get(2)})
    };
    json!({"conditions": text.split(' ').map(condition).collect::<Vec<_>>()})
}

fn health(kind: &str, status: Value) -> Option<Health> {
    Test::<Operators>::new().assess(live(kind, json!({"status": status}))).map(|verdict| verdict.health)
}

#[test]
fn conditions_of_an_unknown_kind_are_read_by_their_words() {
    let cases = [
        ("Ready=True Active=False Warning=True", Health::Ready),
        ("Available=True Progressing=True:NewReplicaSetAvailable Degraded=False", Health::Ready),
        ("ProvisioningSucceeded=True NoErrors=True", Health::Ready),
        ("Ready=False Ready=True", Health::Ready),
        ("Ready=False:InstallFailed", Health::Progressing),
        ("Ready=True Synced=False", Health::Progressing),
        ("Ready=True Reconciling=True", Health::Progressing),
        ("Available=True Progressing=False:ProgressDeadlineExceeded", Health::Progressing),
        ("DatabaseReady=True CacheReady=Unknown", Health::Progressing),
        ("NotReady=True", Health::Progressing),
        ("Ready=False Stalled=True", Health::Failed),
        ("Complete=True:JobFailed", Health::Failed),
    ];
    for (text, expected) in cases {
        assert_eq!(health(WIDGET, conditions(text)), Some(expected), "{text}");
    }
}

#[test]
fn phases_flags_and_counts_are_read_too() {
    let cases = [
        (json!({"phase": "Running"}), Health::Ready),
        (json!({"syncStatus": "UP_TO_DATE"}), Health::Ready),
        (json!({"job": {"state": "succeeded"}}), Health::Ready),
        (json!({"phase": "Running", "replicas": 3, "readyReplicas": 2}), Health::Progressing),
        (json!({"replicas": 3, "updatedReplicas": 3}), Health::Progressing),
        (json!({"state": "WaitingForPodsReady"}), Health::Progressing),
        (json!({"health": "yellow"}), Health::Progressing),
        (json!({"ready": false}), Health::Progressing),
        (json!({"phase": "CreateFailed"}), Health::Failed),
    ];
    for (status, expected) in cases {
        assert_eq!(health(WIDGET, status.clone()), Some(expected), "{status}");
    }
    assert_eq!(health("WidgetBackup.acme.example", json!({"phase": "Running"})), Some(Health::Progressing));
}

#[test]
fn a_status_of_an_older_generation_is_not_believed() {
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
    for status in [json!({"observedGeneration": 1, "phase": "Failed"}), json!({"conditions": [ready]})] {
        assert_eq!(health(WIDGET, status), Some(Health::Progressing));
    }
}

#[test]
fn what_is_paused_passes_and_says_so() {
    let stale = json!({"spec": {"suspend": true}, "status": {"observedGeneration": 1}});
    let status = conditions("Ready=False Paused=True");
    assert_eq!(health(WIDGET, status.clone()), Some(Health::Progressing), "nobody has asked for the pause");
    for fields in [stale, json!({"spec": {"desiredState": "Paused"}, "status": status})] {
        let verdict = Test::<Operators>::new().assess(live(WIDGET, fields)).unwrap();
        assert!(verdict.health == Health::Ready && verdict.reason.contains("paused"), "{verdict:?}");
    }
}

#[test]
fn a_silent_unknown_kind_is_passed_over_after_its_grace() {
    for fields in [json!({}), json!({"status": {"address": "10.0.0.1"}})] {
        let at = |test: Test<Operators>| test.assess(live(WIDGET, fields.clone())).unwrap();
        let early = at(Test::new().after(4.0));
        assert_eq!((early.health, early.recheck), (Health::Progressing, Some(6.0)));
        assert!(at(Test::new().after(10.0)).reason.contains("no rule judges it"));
        let hurried = at(Test::new().clock(Clock { elapsed: 2.9, left: Some(0.1), unchanged: 2.9 }));
        assert!(hurried.health == Health::Progressing && hurried.reason.contains("only after 10 s"));
    }
}

#[test]
fn a_word_that_is_not_understood_never_passes() {
    let verdict = Test::<Operators>::new().after(500.0).assess(live(WIDGET, json!({"status": {"stage": "Purple"}})));
    assert_eq!(verdict.unwrap().health, Health::Progressing);
}

#[test]
fn all_that_an_unknown_operator_says_must_agree() {
    let beside_ready = |fields: Value| {
        let mut status = conditions("Ready=True");
        status.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        health(WIDGET, status)
    };
    for fields in [
        conditions("Ready=True DatabaseReady=False"),
        conditions("Ready=True:Upgrading"),
        json!({"replicas": 3, "readyReplicas": 2}),
        json!({"currentRevision": "a", "updateRevision": "b"}),
        json!({"failedNodes": ["a"]}),
        json!({"shards": [conditions("Ready=False")]}),
        json!({"message": "waiting for a volume"}),
    ] {
        assert_eq!(beside_ready(fields.clone()), Some(Health::Progressing), "{fields}");
    }
    for fields in [json!({"currentRevision": "a", "updateRevision": "a"}), json!({"failed": 0, "lastFailures": 3})] {
        assert_eq!(beside_ready(fields.clone()), Some(Health::Ready), "{fields}");
    }
}

#[test]
fn a_kind_defined_without_a_status_is_not_waited_for() {
    let definition = testing::live(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.acme.example"}, "spec": {"versions": [{"name": "v1"}]}}));
    assert!(Test::<Operators>::new().related([definition]).assess(live(WIDGET, json!({}))).is_none());
}

#[test]
fn a_known_kind_is_waited_for_until_it_reports() {
    let late = |kind| Test::<Operators>::new().after(500.0).assess(live(kind, json!({}))).map(|verdict| verdict.health);
    assert_eq!(late("Certificate.cert-manager.io"), Some(Health::Progressing));
    assert_eq!(late("ServiceMonitor.monitoring.coreos.com"), Some(Health::Ready));
    assert_eq!(late("Unheard.s3.aws.upbound.io"), Some(Health::Ready));
    assert_eq!(late("Deployment.apps"), None);
}

#[test]
fn every_parent_must_accept_a_route() {
    let route = |second| {
        health(
            "HTTPRoute.gateway.networking.k8s.io",
            json!({"parents": [conditions("Accepted=True"), conditions(second)]}),
        )
    };
    assert_eq!(route("Accepted=True ResolvedRefs=True"), Some(Health::Ready));
    assert_eq!(route("Accepted=True ResolvedRefs=False"), Some(Health::Progressing));
}

#[test]
fn stated_readiness_replaces_the_conventions() {
    let stated = json!({WIDGET: {"field": "status.phase", "ready": ["Purple"], "failed": "Running"}});
    let of = |phase| {
        let test = Test::<Operators>::new().setting("readiness", stated.clone());
        test.assess(live(WIDGET, json!({"status": {"phase": phase}}))).unwrap().health
    };
    assert_eq!([of("Purple"), of("Ready"), of("Running")], [Health::Ready, Health::Progressing, Health::Failed]);
}

/// The words of each case are those of the named operator's API, and the kind is unknown.
#[test]
fn the_conventions_read_the_conditions_of_real_operators() {
    use Health::{Failed, Progressing, Ready};
    let cases = [
        ("K8up", "Backup", "Ready=True Completed=True:Failed Progressing=False:Finished", Failed),
        ("K8up", "Backup", "Ready=True Completed=True:Succeeded Progressing=False:Finished", Ready),
        ("Kubeflow", "Job", "Created=True Running=True", Progressing),
        ("Kubeflow", "Job", "Created=True Running=False Succeeded=True", Ready),
        ("Cluster API", "", "Available=True UpToDate=False", Progressing),
        ("Cluster API", "", "Available=True Remediating=True", Progressing),
        ("Cluster API", "", "Available=True RollingOut=False ScalingDown=False Paused=False:NotPaused", Ready),
        ("cass-operator", "", "Ready=True ResizingVolumes=True", Progressing),
        ("cass-operator", "", "Ready=True Valid=False", Progressing),
        ("RabbitMQ", "", "AllReplicasReady=True NoWarnings=False ReconcileSuccess=True", Ready),
        ("Hive", "", "Ready=True NotEnoughReplicas=True", Progressing),
        ("Hive", "", "Provisioned=True RequirementsMet=False", Progressing),
        ("Hive", "", "Ready=True DNSNotReady=False Unreachable=False", Ready),
        ("Hive", "", "Ready=True Unreachable=True", Progressing),
        ("ACK", "", "ACK.ReferencesResolved=True ACK.Recoverable=True", Progressing),
        ("Open Cluster Management", "", "HubAcceptedManagedCluster=True ManagedClusterJoined=False", Progressing),
        ("CloudNativePG", "", "Ready=True ContinuousArchiving=True LastBackupSucceeded=False", Ready),
        ("OLM", "", "Installed=True Progressing=True:Succeeded Deprecated=False", Ready),
    ];
    for (operator, ending, text, expected) in cases {
        assert_eq!(
            health(&format!("Widget{ending}.acme.example"), conditions(text)),
            Some(expected),
            "{operator}: {text}"
        );
    }
}

#[test]
fn a_word_is_read_with_its_neighbours() {
    let cases = [
        ("Available=True NotDegraded=True FailureDomainsReady=True", Health::Ready),
        ("Deployed=True NoErrors=False", Health::Progressing),
        ("Reconciled=True DatabaseReady=False", Health::Progressing),
        ("ApiReady=True DashboardReady=False:Disabled", Health::Ready),
    ];
    for (text, expected) in cases {
        assert_eq!(health(WIDGET, conditions(text)), Some(expected), "{text}");
    }
}

#[test]
fn the_conventions_read_the_fields_of_real_operators() {
    use Health::{Failed, Progressing, Ready};
    let cases = [
        ("Longhorn", json!({"state": "attaching"}), Progressing),
        ("Longhorn", json!({"state": "faulted"}), Progressing),
        ("Metal3", json!({"state": "deprovisioning"}), Progressing),
        ("Velero", json!({"phase": "Enabled"}), Ready),
        ("Velero", json!({"phase": "Enabled", "validationErrors": ["no schedule"]}), Progressing),
        ("Flink", json!({"lifecycleState": "ROLLED_BACK"}), Progressing),
        ("NVIDIA", json!({"state": "disabled"}), Progressing),
        ("Volcano", json!({"state": {"phase": "Aborted"}}), Failed),
        ("Vault", json!({"valid": false}), Progressing),
        ("Vault", json!({"valid": true}), Ready),
        ("Fleet", json!({"readyClusters": 1, "desiredReadyClusters": 2}), Progressing),
        ("KubeRay", json!({"state": "ready", "readyWorkerReplicas": 1, "desiredWorkerReplicas": 2}), Progressing),
        ("Crunchy", json!({"instances": [{"replicas": 2, "updatedReplicas": 2}]}), Progressing),
        ("Crunchy", json!({"instances": [{"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2}]}), Ready),
        ("Cluster API", json!({"phase": "Provisioned", "controlPlaneReady": false}), Progressing),
        ("Cluster API", json!({"phase": "Provisioned", "failureReason": "CreateError"}), Progressing),
    ];
    for (operator, status, expected) in cases {
        let verdict = Test::<Operators>::new().after(500.0).assess(live(WIDGET, json!({"status": status})));
        assert_eq!(verdict.map(|verdict| verdict.health), Some(expected), "{operator}: {status}");
    }
}

#[test]
fn conditions_are_found_in_other_shapes() {
    let cases = [
        (json!({"conditions": {"Ready": {"status": "False"}}, "phase": "Running"}), Health::Progressing),
        (json!({"cluster": conditions("Ready=True")}), Health::Ready),
        (json!({"conditions": [{"type": "Pending"}, {"type": "Ready"}]}), Health::Ready),
    ];
    for (status, expected) in cases {
        assert_eq!(health(WIDGET, status.clone()), Some(expected), "{status}");
    }
}

#[test]
fn a_count_of_ready_replicas_may_be_left_out_or_divided() {
    let of =
        |kind, status| Test::<Operators>::new().assess(live(kind, json!({"spec": {"replicas": 3}, "status": status})));
    assert_eq!(of("MachineSet.machine.openshift.io", json!({"replicas": 3})).unwrap().reason, "0 of 3 replicas ready");
    let in_use = json!({"replicas": 3, "readyReplicas": 1, "allocatedReplicas": 2});
    assert_eq!(of("Fleet.agones.dev", in_use).unwrap().health, Health::Ready);
}

#[test]
fn a_pipeline_that_did_not_succeed_has_failed() {
    assert_eq!(health("PipelineRun.tekton.dev", conditions("Succeeded=False:CouldntGetTask")), Some(Health::Failed));
}

fn defined_as(version: Value, seconds: f64, fields: Value) -> Health {
    let definition = testing::live(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.acme.example"}, "spec": {"versions": [version]}}));
    Test::<Operators>::new().related([definition]).after(seconds).assess(live(WIDGET, fields)).unwrap().health
}

fn printing(name: &str, path: &str) -> Value {
    json!({"subresources": {"status": {}}, "additionalPrinterColumns": [{"name": name, "jsonPath": path}]})
}

#[test]
fn a_silent_kind_gets_as_long_as_its_definition_suggests() {
    let declaring = json!({"schema": {"openAPIV3Schema": {"properties": {"status": {"properties": {"phase": {}}}}}}});
    for (version, seconds, expected) in [
        (printing("Phase", ".status.phase"), 500.0, Health::Progressing),
        (printing("State", ".spec.state"), 10.0, Health::Ready),
        (declaring.clone(), 60.0, Health::Progressing),
        (declaring, 120.0, Health::Ready),
    ] {
        assert_eq!(defined_as(version.clone(), seconds, json!({})), expected, "{version} after {seconds}");
    }
}

#[test]
fn what_a_definition_prints_as_the_state_is_read_whatever_its_name() {
    let by_flag = |lit| defined_as(printing("Ready", ".status.lit"), 0.0, json!({"status": {"lit": lit}}));
    assert_eq!([by_flag(true), by_flag(false)], [Health::Ready, Health::Progressing]);
    let column = printing("Ready", r#".status.conditions[?(@.type=="Spun")].status"#);
    let by_conditions = |text| defined_as(column.clone(), 0.0, json!({"status": conditions(text)}));
    assert_eq!(
        ["Spun=True", "Spun=False Synced=True", "Synced=True"].map(by_conditions),
        [Health::Ready, Health::Progressing, Health::Progressing]
    );
}

#[test]
fn a_printed_word_that_means_nothing_known_is_shown_and_its_field_suggested() {
    let definition = testing::live(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.acme.example"}, "spec": {"versions": [printing("Status", ".status.mood")]}}));
    let widget = live(WIDGET, json!({"status": {"mood": "Borked"}}));
    let verdict = Test::<Operators>::new().related([definition]).assess(widget).unwrap();
    assert!(verdict.health == Health::Progressing && verdict.reason.contains("Borked"), "{}", verdict.reason);
    assert!(verdict.extensions.iter().any(|it| it.value.contains("self.status.mood == 'Ready'")));
}

#[test]
fn a_part_in_trouble_holds_up_the_whole() {
    let tasks = |state| json!({"tasks": [{"state": "RUNNING"}, {"state": state}]});
    let cases = [
        (json!({"phase": "Running", "connector": tasks("FAILED")}), Health::Progressing),
        (json!({"phase": "Running", "history": tasks("FAILED")}), Health::Ready),
        (
            json!({"conditions": [{"type": "Ready", "status": "True"}], "connector": tasks("FAILED")}),
            Health::Progressing,
        ),
        (json!({"connector": tasks("RUNNING")}), Health::Ready),
        (json!({"racks": {"east": {"members": 3, "readyMembers": 2}}}), Health::Progressing),
        (json!({"compliant": "NonCompliant"}), Health::Progressing),
        (json!({"valid": true, "lastGeneration": 1}), Health::Progressing),
    ];
    for (status, expected) in cases {
        let verdict = Test::<Operators>::new().after(500.0).assess(live(WIDGET, json!({"status": status})));
        assert_eq!(verdict.map(|verdict| verdict.health), Some(expected), "{status}");
    }
}

fn updated(before: &Value) -> Test<Operators> {
    Test::new().written_generation(2).before(json!({"metadata": {"generation": 1}, "status": before}))
}

#[test]
fn after_an_update_a_status_counts_once_it_is_new_or_has_had_its_time() {
    let running = |seen: &str, version: u32| json!({"phase": "Running", "lastSeen": seen, "version": version});
    let health = |test: Test<Operators>, status| test.assess(live(WIDGET, json!({"status": status}))).unwrap().health;
    let before = running("1", 1);
    assert_eq!(health(updated(&before), running("1", 1)), Health::Progressing);
    assert_eq!(health(updated(&before), running("2", 1)), Health::Progressing, "a heartbeat is no answer");
    assert_eq!(health(updated(&before), running("2", 2)), Health::Ready);
    assert_eq!(health(updated(&before).after(10.0), running("1", 1)), Health::Ready);
    let hurried = Clock { elapsed: 5.0, left: Some(1.0), unchanged: 5.0 };
    assert_eq!(health(updated(&before).clock(hurried), running("1", 1)), Health::Progressing);

    let noted = |generation: u32| json!({"observedGeneration": 2, "conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]});
    assert_eq!(health(updated(&noted(1)), noted(1)), Health::Progressing);
    assert_eq!(health(updated(&noted(2)), noted(2)), Health::Ready);
}

#[test]
fn an_update_from_an_earlier_run_gets_the_rest_of_its_time() {
    let written = |manager: &str, part: &str, second: u32| json!({"manager": manager, "fieldsV1": {part: {}}, "time": format!("1970-01-01T00:00:{second}Z")});
    let widget = |reported: u32, status: &Value| {
        let managers = [written("orchestrate", "f:spec", 20), written("operator", "f:status", reported)];
        live(WIDGET, json!({"metadata": {"name": "x", "generation": 2, "managedFields": managers}, "status": status}))
    };
    let (plain, beating) = (json!({"phase": "Running"}), json!({"phase": "Running", "lastSeen": "now"}));
    let wait = |now, subject| Test::<Operators>::new().now(now).assess(subject).unwrap().recheck;
    assert_eq!(wait(23, widget(10, &plain)), Some(7.0));
    assert_eq!(wait(23, widget(20, &plain)), Some(7.0), "within one second either may have come first");
    assert_eq!(wait(23, widget(21, &beating)), Some(7.0));
    assert_eq!(wait(23, widget(21, &plain)), None);
    assert_eq!(wait(30, widget(10, &plain)), None);
    assert_eq!(wait(1, widget(10, &plain)), Some(10.0), "a slow clock costs no more than the grace");

    let look = Test::<Operators>::new().now(23).clock(Clock { elapsed: 0.0, left: None, unchanged: 0.0 });
    assert_eq!(look.assess(widget(10, &plain)).unwrap().health, Health::Progressing);
    assert_eq!(look.assess(widget(20, &plain)).unwrap().health, Health::Ready);
    let answered = Test::<Operators>::new().now(23).before(widget(10, &plain).live().to_value());
    assert_eq!(answered.assess(widget(22, &json!({"phase": "Running", "size": 2}))).unwrap().health, Health::Ready);
}

#[test]
fn a_stated_failure_is_final_unless_it_is_from_before_the_run() {
    let stated = json!({WIDGET: {"field": "status.stage", "ready": "Serving", "failed": "Corrupt"}});
    let hold = |before: &str| {
        let test = updated(&json!({"stage": before})).setting("readiness", stated.clone());
        test.assess(live(WIDGET, json!({"status": {"stage": "Corrupt"}}))).unwrap().hold
    };
    assert!(hold("Corrupt").is_some() && hold("Serving").is_none());
}

#[test]
fn a_pause_fails_where_the_input_lacks_it_or_a_step_needs_the_resource() {
    let health = |test: Test<Operators>, kind, is_wanted: bool, status: &Value| {
        let subject = live(kind, json!({"spec": {"suspend": true}, "status": status}));
        test.assess(subject.with_desired(json!({"spec": {"suspend": is_wanted}}))).unwrap().health
    };
    let [stale, current] = [1, 2].map(|generation| json!({"observedGeneration": generation, "phase": "Ready"}));
    assert_eq!(health(Test::new(), WIDGET, false, &stale), Health::Failed);
    assert_eq!(health(Test::new(), WIDGET, false, &current), Health::Ready);
    let awaited = |strength| Test::new().awaited(strength);
    assert_eq!(health(awaited(Strength::Required), WIDGET, true, &Value::Null), Health::Failed);
    assert_eq!(health(awaited(Strength::Declared), WIDGET, true, &Value::Null), Health::Ready);
    assert_eq!(health(awaited(Strength::Declared), "TrainingJob.acme.example", true, &Value::Null), Health::Failed);
}

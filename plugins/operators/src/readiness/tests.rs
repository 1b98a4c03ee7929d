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
    for fields in [stale, json!({"status": conditions("Ready=False Paused=True")})] {
        let verdict = Test::<Operators>::new().assess(live(WIDGET, fields)).unwrap();
        assert!(verdict.health == Health::Ready && verdict.reason.contains("paused"), "{verdict:?}");
    }
}

#[test]
fn a_silent_unknown_kind_is_passed_over_after_its_grace() {
    for fields in [json!({}), json!({"status": {"phase": "Purple"}})] {
        let at = |test: Test<Operators>| test.assess(live(WIDGET, fields.clone()));
        let early = at(Test::new().after(4.0)).unwrap();
        assert_eq!((early.health, early.recheck), (Health::Progressing, Some(6.0)));
        assert!(at(Test::new().after(10.0)).is_none());
        assert!(at(Test::new().clock(Clock { elapsed: 1.0, left: Some(2.0), unchanged: 1.0 })).is_none());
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
    assert_eq!(late("Unheard.s3.aws.upbound.io"), None);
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

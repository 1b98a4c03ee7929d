use orchestrate_sdk::Treatment::*;

use super::*;

fn treatments(test: &Test, resources: impl IntoIterator<Item = Resource>) -> Vec<Treatment> {
    let all = test.handle(resources).into_iter().map(|instruction| instruction.treatment);
    all.filter(|treatment| *treatment != Treatment::hook()).collect()
}

fn hook(events: &str) -> Resource {
    wanted("Job/shop/hook", annotated("helm.sh/hook", events))
}

fn leaves(pointer: &str) -> [Treatment; 1] {
    [LeaveFields(vec![pointer.into()])]
}

#[test]
fn a_hook_runs_on_its_own_occasions() {
    let (first, later) = (Test::new(), Test::new().later_run());
    let done = json!({"status": {"conditions": [condition("Complete", "True", "")]}});
    assert_eq!(treatments(&first, [hook("pre-install")]), [Recreate]);
    assert_eq!(treatments(&later, [hook("pre-install").with_live(done.clone())]), [Skip]);
    assert_eq!(treatments(&first, [hook("post-upgrade")]), [Skip]);
    assert_eq!(treatments(&later, [hook("post-upgrade").with_live(done)]), [Recreate]);
    assert_eq!(treatments(&later, [hook("test")]), [Skip]);
    assert_eq!(treatments(&later, [hook("pre-delete")]), [Skip]);
}

#[test]
fn with_no_record_an_install_hook_that_has_not_succeeded_runs_again() {
    let later = Test::new().later_run();
    assert_eq!(treatments(&later, [hook("post-install")]), [Treatment::warn(), Recreate]);
    assert_eq!(treatments(&later, [hook("post-install").with_live(json!({"status": {"failed": 1}}))]), [Recreate]);
}

#[test]
fn a_delete_hook_runs_only_where_something_is_deployed_and_leaves_nothing() {
    let deleting = || Test::new().operation(Operation::Delete);
    let deployed = [hook("pre-delete"), wanted("ConfigMap/shop/a", json!({})).with_live(json!({}))];
    assert_eq!(treatments(&deleting().later_run(), deployed), [OnDelete, Recreate, RemoveOnSuccess]);
    // A delete that was cut short has only its last hooks left to run.
    assert!(!treatments(&deleting().later_run(), [hook("pre-delete")]).contains(&OnDelete));
    assert!(treatments(&deleting().later_run(), [hook("post-delete")]).contains(&OnDelete));
    assert!(!treatments(&deleting(), [hook("pre-delete")]).contains(&OnDelete));
    assert_eq!(treatments(&deleting().later_run(), [hook("pre-install")]), []);
}

#[test]
fn with_no_record_a_pre_delete_hook_is_not_repeated_once_something_has_gone_after_it() {
    let made = |day: u8| json!({"creationTimestamp": format!("2027-01-0{day}T00:00:00Z")});
    let runs = |outcome: &str, left_since: u8, has_gone: bool| {
        let status = json!({"conditions": [{"type": outcome, "status": "True"}]});
        let job = hook("pre-delete").with_live(json!({"metadata": made(2), "status": status}));
        let left = wanted("ConfigMap/shop/a", json!({})).with_live(json!({"metadata": made(left_since)}));
        let gone = has_gone.then(|| wanted("ServiceAccount/shop/a", json!({})));
        let deleting = Test::new().operation(Operation::Delete).later_run();
        treatments(&deleting, [job, left].into_iter().chain(gone)).contains(&OnDelete)
    };
    assert!(!runs("Complete", 1, true));
    assert!(runs("Failed", 1, true) && runs("Complete", 3, true) && runs("Complete", 1, false));
}

#[test]
fn what_serves_both_delete_hooks_is_there_for_the_last() {
    let annotations = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-delete,post-delete"}}});
    let account = wanted("ServiceAccount/shop/cleaner", annotations);
    assert!(treatments(&Test::new().operation(Operation::Delete).later_run(), [account]).contains(&OnDelete));
}

#[test]
fn a_delete_policy_never_destroys_data_or_what_is_kept() {
    let with_policy = |id| {
        let hook = wanted(id, annotated("argocd.argoproj.io/hook", "PreSync"));
        hook.with_annotation("argocd.argoproj.io/hook-delete-policy", "HookSucceeded,HookFailed")
    };
    assert_eq!(treatments(&Test::new(), [with_policy("Job/shop/hook")]), [Recreate, RemoveOnSuccess, RemoveOnFailure]);
    assert_eq!(treatments(&Test::new(), [with_policy("PersistentVolumeClaim/shop/data")]), []);
    assert_eq!(
        treatments(&Test::new(), [with_policy("Job/shop/hook").with_annotation("helm.sh/resource-policy", "keep")]),
        []
    );
}

#[test]
fn other_tools_options_are_honoured() {
    for (key, value, treatment) in [
        ("kapp.k14s.io/exists", "", AwaitOnly),
        ("kapp.k14s.io/disable-wait", "", NoWait),
        ("kapp.k14s.io/update-strategy", "skip", CreateOnly),
        ("werf.io/track-termination-mode", "NonBlocking", NoWait),
        ("argocd.argoproj.io/hook", "Skip", Skip),
        ("kapp.k14s.io/update-strategy", "fallback-on-replace", Treatment::replaceable()),
    ] {
        assert_eq!(treatments(&Test::new(), [wanted("Job/shop/once", annotated(key, value))]), [treatment], "{key}");
    }
    let forced = wanted("Job/shop/once", annotated("argocd.argoproj.io/sync-options", "Force=true,Replace=true"));
    assert!(treatments(&Test::new(), [forced]).contains(&Recreate));
}

#[test]
fn an_update_leaves_only_the_triggered_image() {
    let triggers =
        r#"[{"from": {"name": "web:1"}, "fieldPath": "spec.template.spec.containers[?(@.name==\"web\")].image"}]"#;
    let mut deployment = annotated("image.openshift.io/triggers", triggers);
    deployment["spec"] =
        json!({"template": {"spec": {"containers": [{"name": "proxy", "image": "a"}, {"name": "web", "image": " "}]}}});
    assert_eq!(
        treatments(&Test::new(), [wanted("Deployment/shop/web", deployment)]),
        leaves("/spec/template/spec/containers/1/image")
    );
}

#[test]
fn an_update_leaves_replicas_while_an_autoscaler_is_there() {
    let web =
        || wanted("Deployment/shop/web", json!({"spec": {"replicas": 1}})).with_live(json!({"spec": {"replicas": 7}}));
    let (id, target) = (
        "HorizontalPodAutoscaler/shop/web",
        json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}}),
    );
    let outside = Test::new().related([live(id, target.clone())]);
    let is_left = |test: &Test, scaler: Option<Resource>| {
        treatments(test, scaler.into_iter().chain([web()])).contains(&leaves("/spec/replicas")[0])
    };
    assert!(!is_left(&Test::new(), None));
    assert!(is_left(&Test::new(), Some(wanted(id, target.clone()))));
    assert!(is_left(&outside, None));
    assert!(!is_left(&outside, Some(live(id, target).with_intent(Intent::Pruned))));
}

#[test]
fn an_update_leaves_a_placeholder_bundle_and_aggregated_rules() {
    let webhooks =
        json!({"webhooks": [{"clientConfig": {"caBundle": "cmVhbA=="}}, {"clientConfig": {"caBundle": "Cg=="}}]});
    assert_eq!(
        treatments(&Test::new(), [wanted("ValidatingWebhookConfiguration/check", webhooks)]),
        leaves("/webhooks/1/clientConfig/caBundle")
    );
    assert_eq!(
        treatments(&Test::new(), [wanted("ClusterRole/sum", json!({"aggregationRule": {}, "rules": []}))]),
        leaves("/rules")
    );
}

#[test]
fn an_update_leaves_what_a_trigger_remembers_and_its_defaulted_namespace() {
    let triggers =
        |from| json!({"spec": {"triggers": [{"type": "ConfigChange"}, {"imageChangeParams": {"from": from}}]}});
    let left = |namespace| {
        let config = wanted("DeploymentConfig/shop/web", triggers(json!({"name": "web:1"})));
        let config = config.with_live(triggers(json!({"name": "web:1", "namespace": namespace})));
        Vec::from_iter(treatments(&Test::new(), [config]).into_iter().filter(|it| matches!(it, LeaveFields(_))))
    };
    let [record, namespace] =
        ["lastTriggeredImage", "from/namespace"].map(|it| format!("/spec/triggers/1/imageChangeParams/{it}"));
    assert_eq!(left("openshift"), leaves(&record));
    assert_eq!(left("shop"), [LeaveFields(vec![record, namespace])]);
}

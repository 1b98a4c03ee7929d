use super::*;

fn member(set: &str) -> Value {
    json!({"metadata": {"labels": {"applyset.kubernetes.io/part-of": set}}})
}

fn decision(test: &Test, subject: Resource) -> Decision {
    test.review(subject).map_or(Decision::Delete(None), |ruling| ruling.decision)
}

#[test]
fn every_keep_marker_holds_in_the_file_and_on_the_live_object() {
    for (key, value) in [
        ("helm.sh/resource-policy", "keep"),
        ("werf.io/resource-policy", "skip-delete"),
        ("werf.io/ownership", "anyone"),
        ("argocd.argoproj.io/sync-options", "Validate=false,Prune=false"),
        ("argocd.argoproj.io/sync-options", "Delete=false"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ] {
        let id = "Widget/shop/one";
        assert_eq!(decision(&Test::new(), wanted(id, annotated(key, value))), Decision::Keep, "{key}");
        assert_eq!(
            decision(&Test::new(), wanted(id, json!({})).with_live(annotated(key, value))),
            Decision::Keep,
            "{key}"
        );
        assert_eq!(decision(&Test::new(), wanted(id, annotated(key, "other"))), Decision::Delete(None), "{key}");
    }
}

#[test]
fn a_namespace_stays_while_it_holds_something_kept_or_foreign() {
    let holding = |rest| Test::new().fact("applySet", "ours").related([live("PersistentVolumeClaim/shop/data", rest)]);
    let shop = || live("Namespace/shop", json!({})).with_intent(Intent::Absent);
    assert_eq!(decision(&holding(annotated("orchestrate/keep", "true")), shop()), Decision::Keep);
    assert_eq!(decision(&holding(member("theirs")), shop()), Decision::Keep);
    assert_eq!(decision(&holding(member("ours")).forbid("*"), shop()), Decision::Refuse);
    assert_eq!(decision(&holding(member("ours")), shop().with_intent(Intent::Pruned)), Decision::Keep);
    assert_eq!(
        holding(member("ours")).review(shop()).unwrap().losses,
        ["PersistentVolumeClaim/shop/data and its data"]
    );
    assert_eq!(decision(&Test::new(), live("Namespace/kube-system", json!({}))), Decision::Keep);
}

#[test]
fn a_definition_names_the_objects_that_go_with_it() {
    let definition = || {
        live(
            "CustomResourceDefinition/widgets",
            json!({"spec": {"group": "acme.example", "names": {"kind": "Widget"}}}),
        )
        .with_intent(Intent::Absent)
    };
    let test = |rest| Test::new().fact("applySet", "ours").related([live("Widget/yard/one", rest)]);
    assert_eq!(test(json!({})).review(definition()).unwrap().losses, ["Widget/yard/one"]);
    assert_eq!(decision(&test(member("theirs")), definition()), Decision::Keep);
}

#[test]
fn with_one_protection_off_the_others_still_speak() {
    let subject = live("Namespace/kube-system", annotated("helm.sh/resource-policy", "keep"));
    assert_eq!(Test::new().disable("keep").review(subject).unwrap().rule, "system-namespace");
}

#[test]
fn a_workload_takes_its_pods_and_a_subscription_its_operator() {
    assert_eq!(decision(&Test::new(), live("Job/shop/once", json!({}))), Decision::Delete(Some(Cascade::Foreground)));
    let subscription = live("Subscription/ops/op", json!({"status": {"installedCSV": "op.v1", "currentCSV": "op.v1"}}));
    let [companion] = &Test::new().review(subscription).unwrap().companions[..] else { panic!("one companion") };
    assert_eq!(
        (&*companion.kind, companion.namespace.as_deref(), &*companion.name),
        ("ClusterServiceVersion", Some("ops"), "op.v1")
    );
}

#[test]
fn generated_values_stay_with_the_claims_that_a_stateful_set_leaves() {
    let secret =
        || live("Secret/shop/db-generated", annotated("orchestrate-template/claims", "StatefulSet.apps/shop/db"));
    let beside = |claim| Test::new().related([live(claim, json!({}))]);
    assert_eq!(decision(&beside("PersistentVolumeClaim/shop/data-db-0"), secret()), Decision::Keep);
    assert_eq!(decision(&beside("PersistentVolumeClaim/shop/data-cache-0"), secret()), Decision::Delete(None));
}

#[test]
fn only_its_admins_delete_takes_a_requested_project_that_is_seen_in_part() {
    let project = |intent| live("Namespace/shop", annotated("openshift.io/requester", "dev")).with_intent(intent);
    let partly = || Test::new().forbid("*");
    assert_eq!(
        partly().review(project(Intent::Absent)).unwrap().losses,
        ["whatever it holds of kinds that you may not list"]
    );
    assert_eq!(decision(&partly(), project(Intent::Pruned)), Decision::Refuse);
    assert_eq!(decision(&partly().forbid("Secret"), project(Intent::Absent)), Decision::Refuse);
}

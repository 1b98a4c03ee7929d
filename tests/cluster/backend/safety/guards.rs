//! The user's guards hold for what would go along with a deletion or an update.

use super::*;

const DELETE: &str = "delete --name shop --yes";

/// Gives the user a guard, `project/gold`, for what is labelled `tier=gold`.
fn guarding(user: Orchestrate, kind: &str, role: &str) -> Orchestrate {
    let rule = format!("id = 'gold'\nkind = '{kind}'\n{role} = \"self.metadata.?labels.?tier.orValue('') == 'gold'\"");
    user.write("orchestrate.toml", format!("[[rule]]\n{rule}\n"));
    user
}

fn gold(object: Value) -> Value {
    with(object, &["metadata", "labels", "tier"], "gold")
}

fn secret(name: &str) -> Value {
    object("v1", "Secret", name, json!({}))
}

fn account(name: &str) -> Value {
    object("v1", "ServiceAccount", name, json!({}))
}

/// Creates `object` as a controller would, for the live `kind` of that `name`.
fn create_for(cluster: &Cluster, kind: &str, name: &str, object: Value) {
    let owner = cluster.get(kind, name).unwrap();
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": owner["metadata"]["uid"]});
    cluster.apply(&with(object, &["metadata", "ownerReferences"], json!([reference])).to_string());
}

fn label(cluster: &Cluster, claim: &str, label: &str) {
    cluster.admin().kubectl(&["label", "pvc", claim, label]).succeeds();
}

/// The group of a test's own kinds.
fn group(cluster: &Cluster) -> String {
    format!("{}.example.test", cluster.namespace())
}

fn widget(cluster: &Cluster, name: &str) -> Value {
    object(&format!("{}/v1", group(cluster)), "Widget", name, json!({}))
}

/// Returns the kind, as `Kind.group`.
fn define_widget(cluster: &Cluster) -> String {
    cluster.define(&format!("{}/v1", group(cluster)), "Widget");
    format!("Widget.{}", group(cluster))
}

/// Its claims `data-db-N` go when it is scaled down.
fn shrinking(replicas: Option<u32>) -> [Value; 1] {
    let set = with(database("1Gi"), &["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"], "Delete");
    let mut set = with(set, &["spec", "replicas"], replicas);
    set["spec"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    [set]
}

fn replicas(cluster: &Cluster) -> Value {
    cluster.get("StatefulSet.apps", "db").unwrap()["spec"]["replicas"].clone()
}

#[test]
fn fewer_replicas_take_no_claim_that_a_guard_holds() {
    let cluster = Cluster::shared();
    let user = |role| guarding(cluster.orchestrate(), "PersistentVolumeClaim", role);
    run_as(&user("keep"), APPLY, &shrinking(Some(1))).succeeds();
    run_as(&user("keep"), APPLY, &shrinking(Some(3))).succeeds();
    label(&cluster, "data-db-1", "tier=gold");

    cluster.forget_requests();
    // A count that leaves the file goes back to one.
    for (role, count) in [("keep", Some(1)), ("refuse", Some(0)), ("keep", None)] {
        run_as(&user(role), APPLY, &[&shrinking(count)[..], &[own()]].concat())
            .exits(2)
            .says("is not updated")
            .says("/data-db-1: ")
            .says("--disable-rule project/gold");
    }
    let rollback = ["rollback", "--name", "shop", "--yes", "--destroy-storage"];
    user("keep").run(&rollback).exits(2).says("/data-db-1: ").says("[project/gold]");
    run(&cluster, APPLY, &shrinking(Some(1))).exits(2).says("guarded by project/gold, which this run lacks");
    assert_eq!(writes(&cluster).into_iter().filter(|it| !it.contains("leases/")).collect::<Vec<_>>(), NONE);
    run_as(&user("wait"), &format!("{APPLY} --timeout 3s"), &shrinking(Some(1))).exits(1).says("/data-db-1: ");
    assert_eq!(replicas(&cluster), 3);

    run_as(&user("keep"), APPLY, &shrinking(Some(2))).succeeds().says("data-db-2 and its data");
    cluster.wait_until("the claim has gone", || !exists(&cluster, "PersistentVolumeClaim", "data-db-2"));
    assert!(exists(&cluster, "PersistentVolumeClaim", "data-db-1"));
}

#[test]
fn a_claim_that_is_marked_during_the_run_stops_the_scaling() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &shrinking(Some(2))).succeeds();
    let mark = || label(&cluster, "data-db-1", "orchestrate/keep=true");
    overlapped(&cluster, APPLY, &shrinking(Some(1)), mark).exits(1).says("data-db-1, which is marked");
    assert_eq!(replicas(&cluster), 2);
}

#[test]
fn a_count_that_is_left_to_another_owner_takes_no_claim() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &shrinking(Some(2))).succeeds();
    label(&cluster, "data-db-1", "orchestrate/keep=true");
    let input = shrinking(Some(1)).map(|set| annotated(set, "orchestrate/leave-fields", "/spec/replicas"));
    run(&cluster, APPLY, &input).succeeds().never_says("destroy");
    assert_eq!(replicas(&cluster), 2);
}

#[test]
fn a_stateful_set_stays_with_a_guarded_claim() {
    let cluster = Cluster::shared();
    let user = |role| guarding(cluster.orchestrate(), "PersistentVolumeClaim", role);
    run_as(&user("keep"), APPLY, &[database("1Gi")]).succeeds();
    label(&cluster, "data-db-0", "tier=gold");
    run_as(&user("refuse"), DELETE, &[database("1Gi")]).exits(2).says("/data-db-0: ");
    run_as(&user("keep"), DELETE, &[database("1Gi")]).succeeds().says("/data-db-0: ");
    assert!(exists(&cluster, "StatefulSet.apps", "db") && exists(&cluster, "PersistentVolumeClaim", "data-db-0"));
}

#[test]
fn a_claim_stays_with_a_guarded_volume_that_would_go_with_it() {
    let cluster = Cluster::shared();
    let user = guarding(cluster.orchestrate(), "PersistentVolume", "refuse");
    run_as(&user, APPLY, &[database("1Gi")]).succeeds();
    let claim = cluster.get("PersistentVolumeClaim", "data-db-0").unwrap();
    let volume = claim["spec"]["volumeName"].as_str().unwrap();
    cluster.patch("PersistentVolume", volume, json!({"metadata": {"labels": {"tier": "gold"}}}));
    run_as(&user, DELETE, &[database("1Gi")]).exits(2).says(&format!("take along PersistentVolume/{volume}"));
    let narrow = guarding(cluster.namespace_admin().orchestrate(), "PersistentVolume", "refuse");
    run_as(&narrow, "apply", &[empty("other")]).succeeds();
    run_as(&narrow, "delete --yes", &[empty("other")]).succeeds();
    run_as(&narrow, DELETE, &[database("1Gi")]).exits(2).says("you may not list persistentvolumes");
    cluster.patch("PersistentVolume", volume, json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}));
    run_as(&user, DELETE, &[database("1Gi")]).succeeds();
}

#[test]
fn a_custom_resource_stays_with_a_guarded_secret_that_it_owns() {
    let cluster = Cluster::shared();
    let (kind, user) = (define_widget(&cluster), guarding(cluster.orchestrate(), "Secret", "keep"));
    run_as(&user, APPLY, &[own(), widget(&cluster, "a"), widget(&cluster, "b")]).succeeds();
    create_for(&cluster, &kind, "a", gold(secret("of-a")));
    create_for(&cluster, &kind, "b", secret("of-b"));
    run_as(&user, PRUNE, &[own()]).succeeds().says("/of-a: ");
    assert_eq!(names(&cluster, &kind), ["a"]);
    assert!(is_member(&cluster, &kind, "a"));
}

#[test]
fn a_guard_holds_for_any_kind_through_any_owners() {
    let cluster = Cluster::shared();
    let kind = define_widget(&cluster);
    let root = |year: &str| [own(), with(config_map("root", json!({"year": year})), &["immutable"], true)];
    run(&cluster, APPLY, &root("1")).succeeds();
    create_for(&cluster, "ConfigMap", "root", account("middle"));
    create_for(&cluster, "ServiceAccount", "middle", gold(widget(&cluster, "leaf")));
    let before = uid(&cluster, "ConfigMap", "root");

    let (user, taken) = (|kind, role| guarding(cluster.orchestrate(), kind, role), "/leaf: ");
    run_as(&user(&kind, "refuse"), DELETE, &root("1")).exits(2).says(taken);
    run_as(&user("*", "refuse"), DELETE, &root("1")).exits(2).says(taken);
    run_as(&user(&kind, "keep"), &format!("{APPLY} --recreate --yes"), &root("2")).exits(2).says(taken);
    run_as(&user(&kind, "wait"), &format!("{PRUNE} --timeout 3s"), &[own()]).exits(1).says(taken);
    run_as(&user(&kind, "keep"), PRUNE, &[own()]).succeeds().says(taken);
    assert_eq!(uid(&cluster, "ConfigMap", "root"), before);

    cluster.patch(&kind, "leaf", json!({"metadata": {"labels": null}}));
    run_as(&user(&kind, "keep"), PRUNE, &[own()]).succeeds();
    assert!(!exists(&cluster, "ConfigMap", "root"));
}

#[test]
fn a_cluster_scoped_owner_stays_with_what_it_owns_in_a_namespace() {
    let cluster = Cluster::shared();
    let name = cluster.unique("owner");
    let role = [object("rbac.authorization.k8s.io/v1", "ClusterRole", &name, json!({}))];
    run(&cluster, "apply", &role).succeeds();
    create_for(&cluster, "ClusterRole.rbac.authorization.k8s.io", &name, gold(account("robot")));
    let user = guarding(cluster.orchestrate(), "ServiceAccount", "keep");
    run_as(&user, "delete --yes", &role).succeeds().says("/robot: ");
    assert!(exists(&cluster, "ClusterRole.rbac.authorization.k8s.io", &name));
    run(&cluster, "delete --yes", &role).succeeds().says("1 gone");
}

#[test]
fn a_definition_stays_with_a_guarded_object_and_with_what_its_objects_own() {
    let cluster = Cluster::shared();
    let (input, kind) = ([definition(&group(&cluster), "Namespaced")], format!("Widget.{}", group(&cluster)));
    run(&cluster, "apply", &input).succeeds();
    cluster.apply(&gold(widget(&cluster, "a")).to_string());
    create_for(&cluster, &kind, "a", gold(account("of-a")));
    for (guarded, taken) in [(&*kind, "/a: "), ("ServiceAccount", "/of-a: ")] {
        run_as(&guarding(cluster.orchestrate(), guarded, "refuse"), "delete --yes", &input).exits(2).says(taken);
        run_as(&guarding(cluster.orchestrate(), guarded, "keep"), "delete --yes", &input).succeeds().says(taken);
    }
    assert_eq!(names(&cluster, &kind), ["a"]);
    run(&cluster, "delete --yes", &input).succeeds().says("1 gone");
}

#[test]
fn a_hook_is_neither_cleaned_up_nor_run_anew_past_a_guard() {
    let cluster = Cluster::shared();
    let hook = annotated(gold(job("check")), "helm.sh/hook", "pre-install,pre-upgrade");
    let hook = annotated(hook, "helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded");
    let user = guarding(cluster.orchestrate(), "Job", "keep");
    run_as(&user, APPLY, &[own(), hook.clone()]).succeeds();
    let before = uid(&cluster, "Job.batch", "check").unwrap();
    run_as(&user, APPLY, &[own(), empty("new"), hook]).exits(2).says("is not replaced").says("[project/gold]");
    assert_eq!((uid(&cluster, "Job.batch", "check"), uid(&cluster, "ConfigMap", "new")), (Some(before), None));
}

#[test]
fn a_guarded_kind_that_cannot_be_listed_refuses_the_deletion() {
    let cluster = Cluster::shared();
    cluster.apply(&list(&[empty("root"), empty("other")]));
    create_for(&cluster, "ConfigMap", "root", gold(secret("login")));
    let narrow = user_with(&cluster, json!([rule("", &["configmaps"], &["*"]), rule("", &["secrets"], &["get"])]));
    let user = guarding(narrow.orchestrate(), "Secret", "keep");
    run_as(&user, "delete --yes", &[empty("other"), empty("root")])
        .exits(2)
        .says(&format!("you may not list secrets in namespace {}", cluster.namespace()))
        .says("--drop-guard project/gold");
    assert_eq!(names(&cluster, "ConfigMap"), ["other", "root"]);
    run_as(&user, "delete --yes --drop-guard project/gold", &[empty("other")]).succeeds().says("1 gone");
}

#[test]
fn an_owner_that_cannot_be_listed_matters_only_where_a_guard_holds_what_it_owns() {
    let cluster = Cluster::shared();
    cluster.apply(&list(&[empty("root"), empty("other")]));
    create_for(&cluster, "ConfigMap", "root", account("middle"));
    create_for(&cluster, "ServiceAccount", "middle", secret("login"));
    let narrow = user_with(&cluster, json!([rule("", &["configmaps", "secrets"], &["*"])]));
    let user = guarding(narrow.orchestrate(), "Secret", "keep");
    run_as(&user, "delete --yes", &[empty("other")]).succeeds().says("1 gone");
    create_for(&cluster, "ServiceAccount", "middle", gold(secret("login")));
    run_as(&user, "delete --yes", &[empty("root")]).exits(2).says("you may not list serviceaccounts").says("/login");
}

#[test]
fn only_a_loaded_guard_costs_requests_and_only_for_its_kinds() {
    const COUNT: usize = 40;
    let cluster = Cluster::shared();
    let input: Vec<_> = (0..COUNT).map(|number| empty(&format!("c{number}"))).collect();
    let lists = |user: &Orchestrate| {
        run_as(user, "apply", &input).succeeds();
        cluster.forget_requests();
        run_as(user, "delete --yes", &input).succeeds();
        let lists = cluster.requests().into_iter().filter(|it| it.verb == "list" && it.resource != "configmaps");
        lists.map(|it| it.resource).collect::<Vec<_>>()
    };
    let plain = lists(&cluster.orchestrate());
    let (extra, usual): (Vec<_>, Vec<_>) =
        lists(&guarding(cluster.orchestrate(), "Service", "keep")).into_iter().partition(|it| it == "services");
    assert_eq!(usual, plain);
    assert!((1..=2 * COUNT).contains(&extra.len()), "{}", extra.len());
}

#[test]
fn the_owner_of_a_shared_stateful_set_needs_the_others_guards_to_scale_it_down() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &shrinking(Some(2))).succeeds();
    let user = guarding(cluster.orchestrate(), "PersistentVolumeClaim", "keep");
    run_as(&user, "apply --name books", &shrinking(Some(2))).succeeds();
    run(&cluster, APPLY, &shrinking(Some(1))).exits(2).says("of books, which shared it, is guarded by project/gold");
    assert_eq!(replicas(&cluster), 2);
}

#[test]
fn the_last_of_two_applications_to_leave_needs_the_guards_of_both() {
    for (guarded, leaving) in [("one", "delete --yes"), ("two", "delete --yes"), ("one", "forget")] {
        let cluster = Cluster::shared();
        let (books, user) = ([gold(empty("books"))], guarding(cluster.orchestrate(), "ConfigMap", "keep"));
        let last = if guarded == "one" { "two" } else { "one" };
        for name in ["one", "two"] {
            run(&cluster, &format!("apply --name {name}"), &books).succeeds();
        }
        run_as(&user, &format!("apply --name {guarded}"), &books).succeeds();
        user.run(&Vec::from_iter(leaving.split(' ').chain(["--name", guarded]))).succeeds();

        let changed = [gold(config_map("books", json!({"year": "2"})))];
        run(&cluster, &format!("apply --name {last}"), &changed).succeeds().never_says("guarded");
        delete(&cluster.orchestrate(), last).exits(2).says(&format!("of {guarded}, which shared it, is guarded by"));
        assert!(exists(&cluster, "ConfigMap", "books"));
        run(&cluster, &format!("delete --yes --name {last} --drop-guard project/gold"), &changed).succeeds();
        assert!(!exists(&cluster, "ConfigMap", "books"));
    }
}

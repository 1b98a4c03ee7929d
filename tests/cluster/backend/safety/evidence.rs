//! Unknown is not absent, and a prune needs an input that is this application's.

use super::*;

#[test]
fn a_namespace_that_can_be_listed_only_in_part_is_not_deleted() {
    let cluster = Cluster::shared();
    let team = cluster.unique("team");
    let user = user_with(&cluster, json!([rule("", &["namespaces", "configmaps"], &["*"])])).orchestrate();
    cluster.create_namespace(&team);
    cluster.apply(&inside(&team, annotated(claim("data"), "orchestrate/keep", "true")).to_string());
    run_as(&user, "delete --yes", &[namespace(&team)]).exits(2).says("cannot be listed");

    // With the rule off, what can be seen still counts.
    cluster.apply(&inside(&team, annotated(empty("notes"), "orchestrate/keep", "true")).to_string());
    run_as(&user, "delete --yes --disable-rule openshift/unlisted-contents", &[namespace(&team)])
        .succeeds()
        .says("notes");
    assert!(exists(&cluster, "Namespace", &team));
}

#[test]
fn a_namespace_is_not_deleted_while_an_api_is_down() {
    let cluster = Cluster::exclusive();
    let (team, group) = (cluster.unique("team"), "vaults.example.test");
    cluster.create_namespace(&team);
    let spec = json!({
        "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": cluster.namespace(), "name": "missing"}, "insecureSkipTLSVerify": true,
    });
    cluster.apply(
        &object("apiregistration.k8s.io/v1", "APIService", &format!("v1.{group}"), json!({"spec": spec})).to_string(),
    );
    let is_refused = || run(&cluster, "delete --dry-run", &[namespace(&team)]).code == Some(2);
    cluster.wait_until("discovery knows that it is down", is_refused);
    run(&cluster, "delete --yes", &[namespace(&team)]).exits(2).says("whose API is down");
    assert!(exists(&cluster, "Namespace", &team));
}

#[test]
fn members_that_cannot_be_listed_stay_in_the_record() {
    let cluster = Cluster::shared();
    let rules = json!([
        rule("", &["secrets", "configmaps"], &["*"]),
        rule("coordination.k8s.io", &["leases"], &["*"]),
        rule("apps", &["deployments"], &["get", "create", "patch", "delete"]),
    ]);
    let user = user_with(&cluster, rules).orchestrate();
    run_as(&user, APPLY, &[own(), empty("conf"), reading(deployment("web"), "conf")]).succeeds();
    run_as(&user, PRUNE, &[own(), empty("new")]).exits(1).says("cannot be listed");
    delete(&user, "shop").exits(1).says("cannot be listed");
    user.run(&["forget", "--name", "shop"]).exits(1).says("cannot be listed");
    assert_eq!(names(&cluster, "ConfigMap"), ["conf", "new", "own"]);

    delete(&cluster.orchestrate(), "shop").succeeds();
    assert_eq!(["ConfigMap", "Deployment.apps", "Secret"].map(|kind| names(&cluster, kind)).concat(), NONE);
}

#[test]
fn a_prune_lists_each_kind_only_where_the_application_has_had_it() {
    let cluster = Cluster::shared();
    let other = cluster.unique("other");
    cluster.create_namespace(&other);
    // It may do anything in its own namespace, and elsewhere only with ConfigMaps.
    let user = user_with(&cluster, json!([rule("", &["configmaps"], &["*"])]));
    cluster.admin().kubectl(&["create", "rolebinding", "own", "--clusterrole=admin", "--user", &user.name]).succeeds();
    cluster.wait_until("it is bound", || user.kubectl(&["auth", "can-i", "get", "secrets"]).code == Some(0));
    run_as(&user.orchestrate(), APPLY, &[own(), deployment("web"), inside(&other, empty("far"))]).succeeds();
    run_as(&user.orchestrate(), PRUNE, &[own()]).succeeds();
    assert!(!exists(&cluster, "Deployment.apps", "web") && !exists(&cluster, "ConfigMap", &format!("{other}/far")));
}

#[test]
fn one_name_for_two_environments_prunes_neither() {
    let cluster = Cluster::shared();
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &cluster.unique("reader"), json!({}));
    let [production, staging] = ["production", "staging"].map(|name| cluster.unique(name));
    let environment = |name: &str| [namespace(name), inside(name, empty("a")), role.clone()];
    run(&cluster, PRUNE, &environment(&production)).succeeds();
    run(&cluster, PRUNE, &environment(&staging)).exits(2).says("--prune is refused");
    assert!(exists(&cluster, "ConfigMap", &format!("{production}/a")) && !exists(&cluster, "Namespace", &staging));
    run(&cluster, APPLY, &environment(&staging)).succeeds().says("so it is now in both");
}

#[test]
fn an_unrelated_input_prunes_nothing_but_an_only_object_can_be_renamed() {
    let cluster = Cluster::shared();
    run(&cluster, PRUNE, &[empty("a")]).succeeds();
    run(&cluster, PRUNE, &[empty("b"), empty("c")]).succeeds();
    run(&cluster, PRUNE, &[empty("x"), empty("y")]).exits(2).says("nothing in common");
    assert_eq!(names(&cluster, "ConfigMap"), ["b", "c"]);
    run(&cluster, APPLY, &[empty("x"), empty("y")]).succeeds();
    run(&cluster, PRUNE, &[empty("x"), empty("y")]).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["x", "y"]);
}

#[test]
fn a_kind_that_the_run_itself_defines_stays_in_the_record() {
    let cluster = Cluster::shared();
    let group = format!("{}.example.test", cluster.namespace());
    let widget = object(&format!("{group}/v1"), "Widget", "one", json!({}));
    run(&cluster, &format!("{PRUNE} --no-wait"), &[definition(&group, "Namespaced"), widget]).succeeds();
    run(&cluster, PRUNE, &[definition(&group, "Namespaced")]).succeeds();
    assert_eq!(names(&cluster, &format!("Widget.{group}")), NONE);
    delete(&cluster.orchestrate(), "shop").succeeds();
}

#[test]
fn a_user_who_may_not_list_namespaces_finds_those_that_are_members() {
    let cluster = Cluster::shared();
    let team = cluster.unique("team");
    let rules = json!([
        rule("*", &["secrets", "configmaps", "leases"], &["*"]),
        rule("", &["namespaces"], &["get", "create", "patch", "delete"]),
    ]);
    run(&cluster, APPLY, &[own(), empty("old"), namespace(&team)]).succeeds();
    let user = user_with(&cluster, rules).orchestrate();
    run_as(&user, PRUNE, &[own(), namespace(&team)]).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["own"]);
    run_as(&user, &format!("{PRUNE} --disable-rule openshift/unlisted-contents"), &[own()]).succeeds();
    assert_eq!(cluster.get("Namespace", &team), None);
}

#[test]
fn one_shared_object_does_not_make_two_environments_one() {
    let cluster = Cluster::shared();
    let [production, staging] = ["production", "staging"].map(|name| cluster.unique(name));
    [&production, &staging].into_iter().for_each(|name| cluster.create_namespace(name));
    let input = |place: &str, names: [&str; 2]| [own(), inside(place, empty(names[0])), inside(place, empty(names[1]))];
    run(&cluster, APPLY, &input(&production, ["a", "b"])).succeeds();
    for names in [["a", "b"], ["staging-a", "staging-b"]] {
        run(&cluster, PRUNE, &input(&staging, names)).exits(2).says("would lose all that it has");
    }
    assert!(exists(&cluster, "ConfigMap", &format!("{production}/a")));
    run(&cluster, APPLY, &input(&staging, ["a", "b"])).succeeds();
    run(&cluster, PRUNE, &input(&staging, ["a", "b"])).succeeds();
    assert!(!exists(&cluster, "ConfigMap", &format!("{production}/a")));
}

#[test]
fn a_keep_mark_in_the_project_file_holds_from_a_folder_below() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("orchestrate.toml", format!("[resource.'ConfigMap/{}/ledger']\nkeep = true\n", cluster.namespace()));
    run_as(&user, APPLY, &[own(), empty("ledger"), empty("other")]).succeeds();
    user.write("team/app.json", list(&[own()]));
    let mut below = user.command(&["apply", "--name", "shop", "--prune", "--yes", "."]);
    Outcome::from(below.current_dir(user.folder().join("team")).output().unwrap())
        .succeeds()
        .never_says("matches nothing");
    assert_eq!(names(&cluster, "ConfigMap"), ["ledger", "own"]);
}

#[test]
fn the_binding_that_a_delete_works_with_goes_last() {
    let cluster = Cluster::shared();
    let user = cluster.user_without_rights();
    let grant =
        json!({"roleRef": {"kind": "ClusterRole", "name": "admin"}, "subjects": [{"kind": "User", "name": user.name}]});
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "deployer-rights", grant);
    run(&cluster, APPLY, &[binding, own(), reading(deployment("web"), "own")]).succeeds();
    cluster
        .wait_until("the role is in force", || user.kubectl(&["auth", "can-i", "get", "configmaps"]).code == Some(0));
    delete(&user.orchestrate(), "shop");
    assert_eq!(["ConfigMap", "Deployment.apps", "RoleBinding"].map(|kind| names(&cluster, kind)).concat(), NONE);
}

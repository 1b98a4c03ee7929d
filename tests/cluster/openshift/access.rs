//! Accounts, bindings and projects.

use super::*;

fn account(name: &str, secrets: &[&str]) -> Value {
    let secrets: Vec<_> = secrets.iter().map(|name| json!({"name": name})).collect();
    object("v1", "ServiceAccount", name, json!({"imagePullSecrets": secrets}))
}

#[test]
fn an_account_has_the_files_pull_secrets_and_openshifts_own() {
    let project = Project::request();
    let long = "a".repeat(60);
    let names = ["app", "builder", &long];
    for secrets in [&["mine"][..], &["mine", "my-dockercfg-secret"], &["other"], &[]] {
        apply(&project, &names.map(|name| account(name, secrets))).succeeds();
        for name in names {
            let own = |all: &Value| {
                all.as_array().into_iter().flatten().any(|it| !secrets.contains(&it["name"].as_str().unwrap()))
            };
            let live = || project.get("ServiceAccount", name).unwrap();
            project.wait_until("OpenShift has added its Secret", || own(&live()["imagePullSecrets"]));
            let live = live();
            let own =
                live["metadata"]["annotations"]["openshift.io/internal-registry-pull-secret-ref"].as_str().unwrap();
            assert_eq!(live["imagePullSecrets"], account(name, &[secrets, &[own]].concat())["imagePullSecrets"]);
        }
        assert_settled(&project, "");
    }
}

fn legacy_binding(users: &[&str]) -> Value {
    let users = users.iter().map(|name| json!({"kind": "User", "name": name}));
    let subjects: Vec<_> = [json!({"kind": "ServiceAccount", "name": "default"})].into_iter().chain(users).collect();
    object("v1", "RoleBinding", "viewers", json!({"roleRef": {"name": "view"}, "subjects": subjects}))
}

#[test]
fn a_legacy_binding_has_the_files_subjects_and_no_others() {
    let project = Project::request();
    let stored = || project.get("RoleBinding.rbac.authorization.k8s.io", "viewers");
    let settings = object("v1", "ConfigMap", "settings", json!({}));
    for users in [&["bob"][..], &[], &["carol"]] {
        apply_with(&project, &[legacy_binding(users), settings.clone()], "--name app").succeeds();
        let names: Vec<_> =
            stored().unwrap()["subjects"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect();
        assert_eq!(names, [&["default"], users].concat());
        assert_settled(&project, "--name app");
    }
    apply_with(&project, &[settings], "--name app --prune --yes").succeeds();
    assert_eq!(stored(), None);
}

#[test]
fn a_project_that_is_still_being_deleted_is_waited_for() {
    let project = Project::named();
    let objects = [
        object("project.openshift.io/v1", "Project", &project.name, json!({})),
        object("v1", "ConfigMap", "settings", json!({})),
        stream("app", &[]),
        deployment(None, "IMAGE_1"),
    ];
    apply(&project, &objects).succeeds();
    let first = project.get("ConfigMap", "settings").unwrap();
    project.run(&format!("delete app.yaml --yes {}", limit())).succeeds();
    assert!(!project.is_visible());

    // How long a namespace outlasts its admin's rights is up to the cluster.
    project.wait_until("the project has been made again", || {
        let outcome = apply(&project, &objects);
        outcome.code == Some(0) || outcome.says("it is still being deleted").code.is_none()
    });
    assert_ne!(project.get("ConfigMap", "settings").unwrap()["metadata"]["uid"], first["metadata"]["uid"]);
}

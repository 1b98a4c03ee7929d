//! Credentials, and users with few rights.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn settings() -> [Value; 1] {
    [config_map("settings", json!({"a": "1"}))]
}

#[test]
fn with_nothing_configured_it_points_to_the_simulator() {
    let user = Orchestrate::new();
    run_as(&user, "apply", &settings()).exits(2).says("no Kubernetes cluster is configured").says("--simulate");
}

#[test]
fn a_broken_kubeconfig_is_named_and_not_quoted() {
    let user = Orchestrate::new();
    user.write(".kube/config", "users:\n- name: a\n  user: {token: planted-token, [\n");
    run_as(&user, "apply", &settings()).exits(2).says("cannot read the kubeconfig").never_says("planted-token");
}

#[test]
fn a_server_that_drops_connections_is_tried_for_longer_than_one_that_is_not_there() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let clusters = json!([{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}]);
    let contexts = json!([{"name": "a", "context": {"cluster": "a"}}]);
    let user = Orchestrate::new();
    user.write(".kube/config", json!({"current-context": "a", "clusters": clusters, "contexts": contexts}).to_string());
    // Each attempt asks for two paths. One of them is dropped six times over, and then nothing listens.
    let server = std::thread::spawn(move || {
        let (mut dropped, mut unanswered) = (0, Vec::new());
        while dropped < 6 {
            let (mut connection, mut request) = (listener.accept().unwrap().0, [0; 4096]);
            let length = connection.read(&mut request).unwrap_or(0);
            if request[..length].starts_with(b"GET /apis ") { dropped += 1 } else { unanswered.push(connection) }
        }
    });
    run_as(&user, "apply", &settings()).exits(2).says("cannot reach").says("refused");
    server.join().unwrap();
}

#[test]
fn a_token_works_and_is_never_shown() {
    let cluster = Cluster::shared();
    let token = cluster.token();
    let user = Orchestrate::new().env("KUBECONFIG", cluster.kubeconfig_with(json!({"token": token})));
    run_as(&user, "apply -vvv", &settings()).succeeds().says("PATCH /api/v1/").never_says(&token);
    run_as(&user, "apply --context other", &settings()).exits(2).says("no context other");

    let user = Orchestrate::new().env("KUBECONFIG", cluster.kubeconfig_with(json!({"token": "not-a-token"})));
    run_as(&user, "apply", &settings()).exits(2).says("log in again");
}

#[test]
fn a_token_file_works_and_its_token_is_never_shown() {
    let cluster = Cluster::shared();
    let (holder, token) = (Orchestrate::new(), cluster.token());
    holder.write("token", format!("{token}\n"));
    let kubeconfig = cluster.kubeconfig_with(json!({"tokenFile": holder.folder().join("token")}));
    let user = Orchestrate::new().env("KUBECONFIG", kubeconfig);
    run_as(&user, "apply -vvv", &settings()).succeeds().says("PATCH /api/v1/").never_says(&token);
    std::fs::remove_file(holder.folder().join("token")).unwrap();
    run_as(&user, "apply", &settings()).exits(2).says("cannot read the token file");
}

#[test]
fn a_credential_plugin_is_run_again_when_its_token_is_rejected() {
    let cluster = Cluster::shared();
    let (user, token) = (Orchestrate::new(), cluster.token());
    let plugin = user.folder().join("login");
    let script = r#"#!/bin/sh
        if [ -e "$0.ran" ]; then token=$1; else token=expired; touch "$0.ran"; fi
        echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$token'"}}'
        exit $2"#;
    user.write("login", script);
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o755)).unwrap();
    let apply = |status: &str| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": plugin, "args": [token, status], "interactiveMode": "Never"});
        let kubeconfig = cluster.kubeconfig_with(json!({"exec": exec}));
        run_as(&Orchestrate::new().env("KUBECONFIG", kubeconfig), "apply -vvv", &settings())
    };
    apply("0").succeeds().says("401").never_says(&token);
    apply("3").exits(2).says("the credential plugin failed").never_says(&token);
}

#[test]
fn a_namespace_admin_runs_a_named_application_that_declares_its_namespace() {
    let cluster = Cluster::shared();
    let user = cluster.namespace_admin().orchestrate();
    let objects = [namespace(cluster.namespace()), deployment("web"), config_map("old", json!({}))];
    run_as(&user, "apply --name shop", &objects).succeeds();
    run_as(&user, "apply --name shop --prune --yes", &objects[..2]).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), NONE);
    user.run(&["list"]).succeeds().says("shop");
    user.run(&["delete", "--name", "shop", "--yes"]).succeeds();
    for kind in ["Deployment", "Secret", "Lease"] {
        assert_eq!(names(&cluster, kind), NONE, "{kind}");
    }
}

#[test]
fn a_user_who_may_not_watch_or_list_is_served_by_polling() {
    let cluster = Cluster::shared();
    let user = cluster.user_without_rights();
    let rules =
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "create", "patch", "delete"]}]);
    let binding =
        json!({"roleRef": {"kind": "Role", "name": "narrow"}, "subjects": [{"kind": "User", "name": user.name}]});
    let rbac = "rbac.authorization.k8s.io/v1";
    cluster.apply(&list(&[
        object(rbac, "Role", "narrow", json!({"rules": rules})),
        object(rbac, "RoleBinding", "narrow", binding),
    ]));

    let objects = [deployment("a"), deployment("b")];
    run_as(&user.orchestrate(), "apply", &objects).succeeds();
    assert_eq!(cluster.get("Deployment", "b").unwrap()["status"]["availableReplicas"], 1);
    run_as(&user.orchestrate(), "delete --yes", &objects).succeeds();
    assert_eq!(names(&cluster, "Deployment"), NONE);
    run_as(&user.orchestrate(), "apply", &settings()).exits(2).says("cannot read ConfigMap");
}

#[test]
fn a_developer_gets_a_project_by_request_however_it_is_declared() {
    let cluster = Cluster::shared();
    let user = cluster.developer().orchestrate();
    let projects = "project.openshift.io/v1";
    let kinds = [("v1", "Namespace"), (projects, "Project"), (projects, "ProjectRequest")];
    let names = kinds.map(|(_, kind)| cluster.unique(&kind.to_lowercase()));
    let declare = |((api, kind), name): (&(&str, &str), &String)| {
        [object(api, kind, name, json!({})), inside(name, settings()[0].clone())]
    };
    let objects: Vec<_> = kinds.iter().zip(&names).flat_map(declare).collect();

    let apply = format!("apply --name shop -n {}", names[0]);
    run_as(&user, &apply, &objects).succeeds();
    run_as(&user, &apply, &objects).succeeds();
    assert!(names.iter().all(|name| cluster.get("ConfigMap", &format!("{name}/settings")).is_some()));
    user.run(&["delete", "--name", "shop", "-n", &names[0], "--yes", "--timeout", "60s"]).succeeds();
    assert!(names.iter().all(|name| cluster.get("Namespace", name).is_none()));
}

#[test]
fn a_project_gets_its_labels_only_from_a_user_who_may_set_them() {
    let cluster = Cluster::shared();
    let name = cluster.unique("labelled");
    let project = [object("project.openshift.io/v1", "Project", &name, json!({"metadata": {"labels": {"team": "a"}}}))];
    run_as(&cluster.developer().orchestrate(), "apply", &project).succeeds().says("labels and annotations are not set");
    run(&cluster, "diff", &project).exits(1).says("team");
    run(&cluster, "apply", &project).succeeds();
    assert_eq!(cluster.get("Namespace", &name).unwrap()["metadata"]["labels"]["team"], "a");
    run(&cluster, "diff", &project).succeeds();
}

#[test]
fn an_old_server_is_discovered_group_by_group() {
    let cluster = Cluster::shared();
    let (proxy, user) = (super::proxy::Proxy::old_server(&cluster), Orchestrate::new());
    user.write(".kube/config", proxy.kubeconfig(cluster.namespace()));
    run_as(&user, "apply -vv", &[deployment("web"), config_map("a", json!({}))])
        .succeeds()
        .says("GET /apis/apps/v1: 200");
}

//! What a run costs the server.

use super::*;

fn config_maps(prefix: &str, count: usize) -> Vec<Value> {
    (0..count).map(|index| config_map(&format!("{prefix}-{index}"), json!({"index": index.to_string()}))).collect()
}

fn count(cluster: &Cluster, verb: &str, resource: &str) -> usize {
    cluster.requests().iter().filter(|request| request.verb == verb && request.resource == resource).count()
}

#[test]
fn an_unchanged_apply_writes_nothing_and_reads_a_kind_with_one_list() {
    let cluster = Cluster::shared();
    let rbac = "rbac.authorization.k8s.io/v1";
    let subjects = json!([{"kind": "ServiceAccount", "name": "a", "apiGroup": ""}, {"kind": "User", "name": "u"}]);
    let env =
        json!([{"name": "A", "value": ""}, {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    let mut objects = vec![
        object("v1", "ServiceAccount", "a", json!({})),
        object("v1", "Secret", "a", json!({"stringData": {"a": "b"}})),
        object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}})),
        object(rbac, "Role", "a", json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]})),
        object(rbac, "RoleBinding", "a", json!({"roleRef": {"kind": "Role", "name": "a"}, "subjects": subjects})),
        with(deployment("web"), &["spec", "template", "spec", "containers", "0", "env"], env),
    ];
    let limits = json!({"limits": {"cpu": 0.5, "memory": "1024Mi"}});
    let untidy = with(deployment("untidy"), &["spec", "template", "spec", "containers", "0", "resources"], limits);
    let untidy = with(with(untidy, &["metadata", "annotations"], json!({})), &["spec", "strategy"], json!({}));
    objects.push(with(untidy, &["spec", "template", "spec", "hostNetwork"], false));
    objects.extend(config_maps("many", 40));
    run(&cluster, "apply", &objects).succeeds();
    cluster.forget_requests();
    run(&cluster, "apply", &objects).succeeds();
    assert_eq!(writes(&cluster), NONE);
    assert_eq!((count(&cluster, "list", "configmaps"), count(&cluster, "get", "configmaps")), (1, 0));
}

#[test]
fn what_the_server_fills_in_or_leaves_out_of_a_whole_list_is_no_change() {
    let cluster = Cluster::shared();
    let objects = |seconds: Value| {
        let mut set = deployment("db");
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
        set["kind"] = "StatefulSet".into();
        set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data", "labels": {}}, "spec": claim}]);
        let pod = &mut set["spec"]["template"]["spec"];
        pod["nodeSelector"] = json!({});
        pod["tolerations"] = json!([{"key": "a", "operator": "Exists", "value": "", "effect": ""}]);
        pod["volumes"] = json!([
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": seconds}]}},
            {"name": "scratch", "emptyDir": {"sizeLimit": "1024Mi"}},
        ]);
        let from = json!([{"namespaceSelector": {"matchLabels": {}}}]);
        let policy = json!({"spec": {"podSelector": {}, "ingress": [{"from": from, "ports": []}]}});
        [set, config_map("empty", json!({})), object("networking.k8s.io/v1", "NetworkPolicy", "open", policy)]
    };
    let writes_of = |token: Value| {
        cluster.forget_requests();
        run(&cluster, "apply --no-wait", &objects(token)).succeeds();
        writes(&cluster)
    };
    assert_eq!(writes_of(json!({"path": "t"})).len(), 3);
    assert_eq!(writes_of(json!({"path": "t"})), NONE);
    assert_eq!(writes_of(json!({"path": "t", "expirationSeconds": 900})), ["patch statefulsets/db"]);
    assert_eq!(writes_of(json!({"path": "t"})), ["patch statefulsets/db"]);
}

#[test]
fn a_new_object_takes_one_request_and_an_unchanged_one_none() {
    for command in ["apply --no-wait", "apply --no-wait --name app"] {
        let cluster = Cluster::shared();
        let objects = |first: &str| {
            let spelt = |index: usize| {
                let (name, subjects) = (format!("member-{index}"), json!([{"kind": "User", "name": "u"}]));
                let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": subjects});
                let secret = json!({"stringData": {"a": if index == 0 { first } else { "b" }}});
                let quota = json!({"spec": {"hard": {"requests.cpu": "1000000m"}}});
                [
                    object("rbac.authorization.k8s.io/v1", "RoleBinding", &name, binding),
                    object("v1", "Secret", &name, secret),
                    object("v1", "ResourceQuota", &name, quota),
                ]
            };
            Vec::from_iter((0..12).flat_map(spelt))
        };
        let requests = |first| {
            cluster.forget_requests();
            run(&cluster, command, &objects(first)).succeeds();
            cluster.requests().into_iter().filter(|request| request.name.starts_with("member-")).collect::<Vec<_>>()
        };
        assert_eq!(requests("a").len(), 36, "{command}");
        assert_eq!(requests("a").len(), 0, "{command}");
        let sent = requests("c").into_iter().filter(|request| request.verb != "get");
        let sent = Vec::from_iter(sent.map(|request| (request.is_write(), request.name)));
        assert!(sent.iter().all(|(_, name)| name == "member-0") && sent.len() <= 3, "{sent:?}");
        assert_eq!(sent.iter().filter(|(is_write, _)| *is_write).count(), 1);
    }
}

#[test]
fn objects_among_many_others_are_all_found() {
    let cluster = Cluster::shared();
    cluster.apply(&list(&config_maps("a-neighbour", 340)));
    let objects = config_maps("ours", 33);
    run(&cluster, "apply", &objects).succeeds();
    cluster.forget_requests();
    run(&cluster, "apply", &objects).succeeds();
    assert_eq!(writes(&cluster), NONE);
    run(&cluster, "delete --yes", &objects).succeeds();
    assert_eq!(names(&cluster, "ConfigMap").len(), 340);
    assert!(cluster.requests().iter().all(|request| !request.uri.contains("continue=")));
}

#[test]
fn workloads_share_one_watch_and_nothing_is_listed_across_the_cluster() {
    let cluster = Cluster::shared();
    run(&cluster, "apply", &["a", "b", "c", "d"].map(deployment)).succeeds();
    assert_eq!((count(&cluster, "list", "deployments"), count(&cluster, "watch", "deployments")), (1, 1));
    let is_wide = |request: &&orchestrate_harness::cluster::Request| {
        matches!(request.verb.as_str(), "list" | "watch") && request.namespace.is_empty()
    };
    assert_eq!(cluster.requests().iter().filter(is_wide).count(), 0);
}

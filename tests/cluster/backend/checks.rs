//! What the server would refuse stops an update before its first write, unless an earlier step puts it right.

use super::*;

const IMAGE: [&str; 6] = ["spec", "template", "spec", "containers", "0", "image"];
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn settings(version: &str) -> Value {
    config_map("settings", json!({"version": version}))
}

fn version(cluster: &Cluster) -> Value {
    cluster.get("ConfigMap", "settings").unwrap()["data"]["version"].clone()
}

fn after(object: Value, id: &str) -> Value {
    with(object, &["metadata", "annotations", "orchestrate/after"], id)
}

fn dry_runs(cluster: &Cluster) -> Vec<String> {
    let requests = cluster.requests().into_iter().filter(|request| request.uri.contains("dryRun="));
    let mut names: Vec<_> = requests.map(|request| request.name).collect();
    names.sort();
    names
}

/// `diff`, `--dry-run` and `apply` all refuse the input in these words, and nothing is written.
#[track_caller]
fn assert_refused(cluster: &Cluster, user: &Orchestrate, objects: &[Value], words: &str) {
    cluster.forget_requests();
    for command in ["diff", "apply --dry-run", "apply"] {
        run_as(user, command, objects).exits(2).says(words);
    }
    assert_eq!(writes(cluster), NONE);
}

/// All three accept it.
#[track_caller]
fn assert_accepted(cluster: &Cluster, flags: &str, objects: &[Value]) {
    run(cluster, format!("diff {flags}").trim(), objects).exits(1);
    run(cluster, format!("apply --dry-run {flags}").trim(), objects).succeeds();
    run(cluster, format!("apply --yes {flags}").trim(), objects).succeeds();
}

const APP: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: 'V'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers:
      - name: main
        image: worker:V
        resources: {}
---
apiVersion: v1
kind: Service
metadata: {name: worker-V}
spec:
  ports:
  - port: 80
";

#[test]
fn every_refusal_is_named_with_its_line_and_no_version_is_mixed() {
    let cluster = Cluster::shared();
    let (user, text) =
        (cluster.orchestrate(), |version| APP.replace("V'", version).replace("V\n", "2\n").replace("-V", "-a"));
    user.write("app.yaml", text("1'")).run(&["apply", "app.yaml"]).succeeds();
    user.write("app.yaml", text("2'").replace("resources", "resource").replace("-a", "-b").replace("80", "80000"));
    cluster.forget_requests();
    for command in [&["diff"][..], &["apply", "--dry-run"], &["apply"]] {
        let outcome = user.run(&[command, &["app.yaml"]].concat()).exits(2);
        outcome.says("has no field").says("app.yaml:17:").says("must be between 1 and 65535").says("app.yaml:24:");
    }
    assert_eq!((writes(&cluster), version(&cluster)), (vec![], json!("1")));
}

#[test]
fn only_what_an_update_would_write_costs_a_dry_run() {
    let cluster = Cluster::shared();
    let mut objects: Vec<_> = (0..40).map(|index| config_map(&format!("c{index}"), json!({"a": "1"}))).collect();
    for command in ["apply", "apply", "apply --recreate"] {
        run(&cluster, command, &objects).succeeds();
    }
    assert_eq!(dry_runs(&cluster), NONE);
    objects[7]["data"]["a"] = "2".into();
    objects.push(settings("1"));
    run(&cluster, "apply", &objects).succeeds();
    assert_eq!(dry_runs(&cluster), ["c7", "settings"]);
}

#[test]
fn a_preview_checks_a_first_installation_too() {
    let cluster = Cluster::shared();
    let hook = with(job("migrate"), &["metadata", "annotations", "helm.sh/hook"], "pre-install");
    let objects = [settings("1"), with(hook, &["spec", "backoffLimit"], -1)];
    for command in ["diff", "apply --dry-run"] {
        run(&cluster, command, &objects).exits(2).says("spec.backoffLimit");
    }
}

#[test]
fn diff_dry_run_and_apply_tell_the_same_changes_apart() {
    let cluster = Cluster::shared();
    run(&cluster, "apply", &[settings("1"), config_map("same", json!({"a": "1"})), job("seed")]).succeeds();
    let objects = [
        settings("2"),
        config_map("same", json!({"a": "1"})),
        with(job("seed"), &IMAGE, "app:2"),
        config_map("new", json!({})),
    ];
    let by_name = |entries: &Value| {
        let name = |entry: &Value| entry["id"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
        entries.as_array().unwrap().iter().map(|entry| (name(entry), entry["change"].clone())).collect::<Value>()
    };
    let plan = run(&cluster, "apply --dry-run --recreate -o json", &objects).succeeds().json();
    assert_eq!(
        by_name(&plan["steps"]),
        json!({"settings": "update", "same": "unchanged", "seed": "replace", "new": "create"})
    );
    let diff = run(&cluster, "diff --recreate -o json", &objects).exits(1).json();
    assert_eq!(by_name(&diff["changes"]), json!({"settings": "update", "seed": "replace", "new": "create"}));
    let replaced = diff["changes"].as_array().unwrap().iter().find(|it| it["change"] == "replace").unwrap();
    assert_eq!(replaced["fields"].as_array().unwrap().len(), 1, "{replaced}");
    assert_eq!(diff["unchanged"], json!([format!("ConfigMap/{}/same", cluster.namespace())]));
    let text = run(&cluster, "apply --dry-run --recreate", &objects).succeeds();
    text.says("update    ConfigMap/").says("unchanged ConfigMap/").says("REPLACE   Job/").says("create    ConfigMap/");

    cluster.forget_requests();
    run(&cluster, "apply --recreate --yes", &objects).succeeds();
    let mut written = writes(&cluster);
    written.sort();
    written.dedup();
    assert_eq!(written, ["delete jobs/seed", "patch configmaps/new", "patch configmaps/settings", "patch jobs/seed"]);
}

#[test]
fn a_lack_of_rights_is_found_first() {
    let cluster = Cluster::shared();
    let quota = |pods: &str| object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"pods": pods}}}));
    let binding = |account: &str| {
        let fields = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "ServiceAccount", "name": account}]});
        object(RBAC, "RoleBinding", "app", fields)
    };
    cluster.apply(&quota("5").to_string());
    let user = cluster.namespace_admin().orchestrate();
    run_as(&user, "apply", &[settings("1"), binding("a"), quota("5")]).succeeds();
    assert_refused(&cluster, &user, &[settings("2"), binding("b"), quota("6")], "cannot patch");
    run_as(&user, "apply", &[settings("2"), binding("b"), quota("5")]).succeeds();
    assert_eq!(version(&cluster), "2");
}

#[test]
fn a_policy_counts_unless_the_run_changes_it_or_its_parameters() {
    let cluster = Cluster::shared();
    let name = cluster.unique("images");
    let rules = json!([{"apiGroups": ["apps"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]}]);
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace()}});
    let check = json!({"expression": "object.spec.template.spec.containers[0].image == params.template.spec.containers[0].image"});
    let spec = json!({"matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "paramKind": {"apiVersion": "v1", "kind": "PodTemplate"}, "validations": [check]});
    let policy = object(ADMISSION, "ValidatingAdmissionPolicy", &name, json!({"spec": spec}));
    let objects = |version, allowed: &str, image: &str, action: &str| {
        let reference = json!({"name": "allowed", "parameterNotFoundAction": "Allow"});
        let spec = json!({"policyName": name, "validationActions": [action], "paramRef": reference});
        let binding = object(ADMISSION, "ValidatingAdmissionPolicyBinding", &name, json!({"spec": spec}));
        let web = with(deployment("web"), &IMAGE, image);
        let template = with(deployment("web"), &IMAGE, allowed)["spec"]["template"].clone();
        [
            settings(version),
            object("v1", "PodTemplate", "allowed", json!({"template": template})),
            policy.clone(),
            binding,
            web,
        ]
    };
    run(&cluster, "apply", &objects("1", "app:1", "app:1", "Deny")).succeeds();
    let denied = objects("2", "app:1", "app:2", "Deny");
    cluster.wait_until("the policy is in force", || run(&cluster, "diff", &denied).code == Some(2));
    assert_refused(&cluster, &cluster.orchestrate(), &denied, "denied request");
    for lifted in [objects("2", "app:2", "app:2", "Deny"), objects("2", "app:2", "app:3", "Warn")] {
        assert_accepted(&cluster, "", &lifted);
    }
    assert_eq!(
        cluster.get("Deployment", "web").unwrap()["spec"]["template"]["spec"]["containers"][0]["image"],
        "app:3"
    );
    // The policy stays: once the last one with such parameters has gone, the server never watches their kind again.
}

#[test]
fn a_webhook_counts_unless_it_is_down_or_the_run_changes_it() {
    let cluster = Cluster::exclusive();
    let service =
        object("v1", "Service", "guard", json!({"spec": {"selector": {"app": "guard"}, "ports": [{"port": 443}]}}));
    let webhook = json!({"name": "guard.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": cluster.namespace(), "name": "guard"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["configmaps"]}]});
    let configuration = object(ADMISSION, "ValidatingWebhookConfiguration", "guard", json!({"webhooks": [webhook]}));
    let inject = ["metadata", "annotations", "service.beta.openshift.io/inject-cabundle"];
    let objects = |guarded: Value, guard: &str, web: &str| {
        let [guard, web] = [("guard", guard), ("web", web)].map(|(name, image)| with(deployment(name), &IMAGE, image));
        [guarded, with(configuration.clone(), &inject, "true"), service.clone(), guard, web]
    };
    run(&cluster, "apply", &objects(settings("1"), "app:1", "app:1")).succeeds();
    let denied = with(settings("2"), &["metadata", "annotations", "stand-in/deny"], "not today");
    assert_refused(&cluster, &cluster.orchestrate(), &objects(denied.clone(), "app:1", "app:2"), "not today");
    run(&cluster, "apply --dry-run", &objects(denied, "app:2", "app:1")).succeeds().says("cannot be checked");

    cluster.delete("Deployment", "guard");
    cluster.wait_until("the backend is gone", || cluster.list("Pod").len() == 1);
    assert_accepted(&cluster, "", &objects(settings("2"), "app:1", "app:1"));
    assert_eq!(version(&cluster), "2");
}

#[test]
fn what_needs_an_earlier_step_is_not_held_against_an_update() {
    let cluster = Cluster::shared();
    let (home, group) = (cluster.unique("next"), cluster.unique("fields") + ".test");
    let schema =
        |fields: Value| json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let defined = |fields| {
        with(definition(&group, "Namespaced"), &["spec", "versions", "0", "schema", "openAPIV3Schema"], schema(fields))
    };
    let widget =
        |name, version: &str, spec: Value| object(&format!("{group}/{version}"), "Widget", name, json!({"spec": spec}));
    let (text, narrow) = (json!({"type": "string"}), defined(json!({"a": {"type": "string"}})));
    run(&cluster, "apply", &[settings("1"), narrow.clone(), widget("old", "v1", json!({"a": "1"}))]).succeeds();

    let relabelled = with(narrow, &["metadata", "labels", "chart"], "2");
    let wider = widget("old", "v1", json!({"b": "1"}));
    assert_refused(&cluster, &cluster.orchestrate(), &[settings("2"), relabelled, wider.clone()], ".spec.b");

    let mut wide = defined(json!({"a": text, "b": text}));
    let second = with(with(wide["spec"]["versions"][0].clone(), &["name"], "v2"), &["storage"], false);
    wide["spec"]["versions"].as_array_mut().unwrap().push(second);
    let pod = json!({"spec": {"serviceAccountName": "runner", "containers": [{"name": "a", "image": "a"}]}});
    let objects = [
        settings("2"),
        wide,
        wider,
        widget("new", "v2", json!({"b": "1"})),
        namespace(&home),
        inside(&home, deployment("web")),
        object("v1", "ServiceAccount", "runner", json!({})),
        object("v1", "Pod", "task", pod),
        object(RBAC, "Role", "reader", json!({})),
        object(RBAC, "RoleBinding", "reader", json!({"roleRef": {"kind": "Role", "name": "reader"}})),
    ];
    assert_accepted(&cluster, "", &objects);
    assert_eq!(cluster.get(&format!("Widget.{group}"), "old").unwrap()["spec"], json!({"b": "1"}));
}

#[test]
fn a_quota_counts_unless_the_run_raises_it_or_makes_room_first() {
    let cluster = Cluster::shared();
    let quota =
        |most: &str| object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"count/deployments.apps": most}}}));
    let spare = config_map("spare", json!({}));
    run(&cluster, "apply --name shop", &[settings("1"), spare, quota("1"), deployment("a")]).succeeds();
    // The ConfigMap is pruned last, and so frees nothing in time.
    let objects = [settings("2"), quota("1"), deployment("a"), deployment("b")];
    run(&cluster, "apply --name shop --prune --yes", &objects).exits(2).says("exceeded quota");
    assert_eq!(version(&cluster), "1");
    assert_accepted(&cluster, "--name shop --prune", &[settings("2"), quota("1"), deployment("b")]);
    assert_accepted(&cluster, "--name shop --prune", &[settings("3"), quota("2"), deployment("b"), deployment("c")]);
    assert_eq!(names(&cluster, "Deployment.apps"), ["b", "c"]);
}

#[test]
fn a_node_port_counts_as_taken_unless_the_run_frees_it() {
    let cluster = Cluster::shared();
    let service =
        |name, port: Value| object("v1", "Service", name, json!({"spec": {"type": "NodePort", "ports": [port]}}));
    run(&cluster, "apply --name shop", &[settings("1"), service("old", json!({"port": 80}))]).succeeds();
    let port = cluster.get("Service", "old").unwrap()["spec"]["ports"][0].clone();
    let objects = [settings("2"), service("new", port.clone())];
    run(&cluster, "apply --name shop", &objects).exits(2).says("already allocated");
    assert_eq!(version(&cluster), "1");
    assert_accepted(&cluster, "--name shop --prune", &objects);
    assert_eq!(cluster.get("Service", "new").unwrap()["spec"]["ports"][0], port);

    // A replacement frees it as well.
    let headless = object("v1", "Service", "new", json!({"spec": {"clusterIP": "None", "ports": [{"port": 80}]}}));
    assert_accepted(&cluster, "--recreate", &[service("third", port.clone()), headless]);
    assert_eq!(cluster.get("Service", "third").unwrap()["spec"]["ports"][0], port);
}

#[test]
fn a_pod_is_judged_by_the_labels_that_its_namespace_will_have() {
    let cluster = Cluster::shared();
    let home = cluster.unique("strict");
    let level =
        |level: &str| with(namespace(&home), &["metadata", "labels", "pod-security.kubernetes.io/enforce"], level);
    let pod =
        inside(&home, object("v1", "Pod", "plain", json!({"spec": {"containers": [{"name": "a", "image": "a"}]}})));
    run(&cluster, "apply", &[settings("1"), level("restricted")]).succeeds();
    cluster.wait_until("it has its account", || cluster.get("ServiceAccount", &format!("{home}/default")).is_some());
    assert_refused(
        &cluster,
        &cluster.orchestrate(),
        &[settings("2"), level("restricted"), pod.clone()],
        "violates PodSecurity",
    );
    assert_accepted(&cluster, "", &[settings("2"), level("baseline"), pod]);
}

#[test]
fn an_immutable_field_does_not_count_where_an_earlier_hook_deletes_the_object() {
    let cluster = Cluster::shared();
    let sealed = |value: &str| with(config_map("sealed", json!({"a": value})), &["immutable"], true);
    run(&cluster, "apply", &[sealed("1")]).succeeds();
    let objects = |verb: &str| {
        let command = ["spec", "template", "spec", "containers", "0", "command"];
        let task = with(job("prepare"), &command, json!(["kubectl", verb, "configmap", "sealed"]));
        [task, after(sealed("2"), &format!("Job/{}/prepare", cluster.namespace()))]
    };
    assert_refused(&cluster, &cluster.orchestrate(), &objects("get"), "immutable");
    run(&cluster, "apply --dry-run", &objects("delete")).succeeds().says("cannot be checked");
}

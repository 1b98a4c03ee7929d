//! What people, controllers and webhooks set.

use super::*;

fn webhooks(cluster: &Cluster, kind: &str, fields: Value) -> Value {
    let mut webhook = json!({"name": "check.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None"});
    webhook["clientConfig"]["service"] = json!({"namespace": cluster.namespace(), "name": "hook", "path": "/inject"});
    webhook.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object("admissionregistration.k8s.io/v1", kind, &cluster.unique("hook"), json!({"webhooks": [webhook]}))
}

#[test]
fn hand_edits_are_undone_in_one_step_and_operations_are_not() {
    let cluster = Cluster::shared();
    let ports = json!([{"name": "stats", "containerPort": 7000}]);
    let workload =
        with_main(with_main(deployment("web"), "ports", ports), "livenessProbe", json!({"tcpSocket": {"port": 1}}));
    let objects = [with(workload, &["spec", "replicas"], Value::Null), service("web", json!({}))];
    run(&cluster, APPLY, &objects).succeeds();
    let first = web(&cluster, MAIN);
    let edit = |object: &str, path: &str, value: &str| {
        kubectl(
            &cluster,
            &format!(r#"patch {object} --type=json -p [{{"op":"add","path":"{path}","value":{value}}}]"#),
        );
    };
    edit("deployment web", &format!("{MAIN}/ports/0/containerPort"), "7001");
    edit("deployment web", &format!("{MAIN}/livenessProbe"), r#"{"httpGet":{"port":1}}"#);
    edit("service web", "/spec/ports/0/port", "81");
    for command in
        ["set env % DEBUG=1", "rollout restart %", "scale % --replicas=2", "rollout pause %", "label % team=a"]
    {
        kubectl(&cluster, &command.replace('%', "deployment/web"));
    }
    let generation = web(&cluster, "/metadata/generation").as_i64().unwrap();

    run(&cluster, "diff", &objects).exits(1).says("DEBUG").never_says("restartedAt");
    run(&cluster, APPLY, &objects).succeeds().says("removed what kubectl-set had set");
    assert_eq!((web(&cluster, MAIN), web(&cluster, "/metadata/generation")), (first, json!(generation + 1)));
    assert_eq!(live(&cluster, "Service", "web", "/spec/ports").as_array().unwrap().len(), 1);
    let stayed = ["/spec/replicas", "/spec/paused", "/metadata/labels/team"].map(|pointer| web(&cluster, pointer));
    assert_eq!(stayed, [json!(2), json!(true), json!("a")]);
    assert!(web(&cluster, "/spec/template/metadata/annotations").to_string().contains("restartedAt"));
    assert_settled(&cluster, &objects);
}

#[test]
fn a_start_value_is_left_to_the_controller_that_replaces_it() {
    let cluster = Cluster::shared();
    let kind = "ValidatingWebhookConfiguration";
    let objects = |seconds: u32| {
        let check = webhooks(&cluster, kind, json!({"failurePolicy": "Ignore", "timeoutSeconds": seconds}));
        [check, object("v1", "Secret", "tls", json!({"data": {"tls.crt": ""}}))]
    };
    run(&cluster, APPLY, &objects(5)).succeeds();
    let (name, patch) = (cluster.unique("hook"), r#"[{"op":"add","path":"/webhooks/0/failurePolicy","value":"Fail"}]"#);
    kubectl(&cluster, &format!("patch {kind} {name} --field-manager=pilot-discovery --type=json -p {patch}"));
    cluster.patch("Secret", "tls", json!({"data": {"tls.crt": "Y2VydA=="}}));
    assert_settled(&cluster, &objects(5));
    run(&cluster, APPLY, &objects(6)).succeeds().says("failurePolicy to pilot-discovery");
    let webhook = live(&cluster, kind, &name, "/webhooks/0");
    assert_eq!((&webhook["failurePolicy"], &webhook["timeoutSeconds"]), (&json!("Fail"), &json!(6)));
    assert_eq!(live(&cluster, "Secret", "tls", "/data/tls.crt"), "Y2VydA==");
    cluster.delete(kind, &name);
}

#[test]
fn a_controllers_setting_goes_with_the_choice_that_it_belongs_to() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[with_main(deployment("web"), "livenessProbe", json!({"tcpSocket": {"port": 1}}))])
        .succeeds();
    cluster.patch("Deployment", "web", json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}));
    let patch = format!(r#"[{{"op":"add","path":"{MAIN}/livenessProbe/timeoutSeconds","value":9}}]"#);
    kubectl(&cluster, &format!("patch deployment web --field-manager=tuner --type=json -p {patch}"));
    let objects = [with(deployment("web"), &["spec", "strategy", "type"], "Recreate")];
    run(&cluster, APPLY, &objects).succeeds();
    assert_eq!(web(&cluster, "/spec/strategy"), json!({"type": "Recreate"}));
    assert_eq!(web(&cluster, &format!("{MAIN}/livenessProbe")), Value::Null);
}

#[test]
fn a_value_that_the_objects_own_controller_replaces_is_left_while_the_file_is_the_same() {
    let cluster = Cluster::shared();
    let objects = |seconds: u32| [with(deployment("web"), &["spec", "minReadySeconds"], seconds)];
    run(&cluster, APPLY, &objects(1)).succeeds();
    kubectl(&cluster, r#"patch deployment web --field-manager=tuner -p {"spec":{"minReadySeconds":7}}"#);
    run(&cluster, APPLY, &objects(1)).exits(2).says(".spec.minReadySeconds by tuner").says("leave-fields");
    let report = r#"{"status":{"conditions":[{"type":"Tuned","status":"True"}]}}"#;
    kubectl(&cluster, &format!("patch deployment web --field-manager=tuner --subresource=status -p {report}"));
    run(&cluster, APPLY, &objects(1)).succeeds().says("left .spec.minReadySeconds to tuner");
    run(&cluster, APPLY, &objects(2)).exits(2).says(".spec.minReadySeconds by tuner");
    assert_eq!(web(&cluster, "/spec/minReadySeconds"), 7);
}

#[test]
fn the_project_file_and_an_annotation_name_fields_to_leave_alone() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    let fields = "['spec.template.spec.containers[name=main].image', 'spec.template.spec.containers[*].env[DEBUG]']";
    user.write(
        "orchestrate.toml",
        format!("[resource.'Deployment/{}/web']\nleave-fields = {fields}", cluster.namespace()),
    );
    let objects = |variable: &str| {
        let map = config_map("a", json!({"a.b": "first", "c": variable}));
        let map = with(map, &["metadata", "annotations", "orchestrate/leave-fields"], r#"data["a.b"]"#);
        [with_main(deployment("web"), "env", env(&[variable])), map]
    };
    run_as(&user, APPLY, &objects("A")).succeeds();
    kubectl(&cluster, "set image deployment/web main=app:9");
    kubectl(&cluster, "set env deployment/web DEBUG=1 OTHER=1");
    cluster.patch("ConfigMap", "a", json!({"data": {"a.b": "theirs"}}));
    run_as(&user, APPLY, &objects("B")).succeeds();
    assert_eq!(web(&cluster, &format!("{MAIN}/image")), "app:9");
    assert_eq!(web(&cluster, &format!("{MAIN}/env")), env(&["DEBUG", "B"]));
    assert_eq!(live(&cluster, "ConfigMap", "a", "/data"), json!({"a.b": "theirs", "c": "B"}));
    run_as(&user, "diff", &objects("B")).succeeds();
}

#[test]
fn what_admission_adds_to_a_pod_stays() {
    let cluster = Cluster::shared();
    let pod = object("v1", "Pod", "one", json!({"spec": {"containers": [{"name": "main", "image": "app:1"}]}}));
    kubectl_with(&cluster, "create", &pod);
    let volumes = live(&cluster, "Pod", "one", "/spec/volumes");
    for image in ["app:2", "app:3"] {
        run(&cluster, APPLY, &[with(pod.clone(), &["spec", "containers", "0", "image"], image)]).succeeds();
        let spec = live(&cluster, "Pod", "one", "/spec");
        assert!(spec["containers"][0]["image"] == image && spec["volumes"] == volumes && volumes.is_array(), "{spec}");
    }
}

#[test]
fn what_a_webhook_sets_stays_even_if_it_sees_only_creations() {
    let cluster = Cluster::shared();
    for operations in [json!(["CREATE"]), json!(["CREATE", "UPDATE"])] {
        let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": operations});
        let fields = json!({"rules": [rule], "objectSelector": {"matchLabels": {"inject": cluster.namespace()}}});
        let injector = webhooks(&cluster, "MutatingWebhookConfiguration", fields);
        let injector =
            with(injector, &["metadata", "annotations", "service.beta.openshift.io/inject-cabundle"], "true");
        let front =
            object("v1", "Service", "hook", json!({"spec": {"selector": {"app": "hook"}, "ports": [{"port": 443}]}}));
        run(&cluster, "apply", &[injector, front, deployment("hook")]).succeeds();

        let first = with(deployment("web"), &["metadata", "labels", "inject"], cluster.namespace());
        let path = format!("/apis/apps/v1/namespaces/{}/deployments?dryRun=All", cluster.namespace());
        let is_injected = || cluster.request("POST", &path, Some(first.clone())).1.to_string().contains("sidecar");
        cluster.wait_until("the webhook is in force", is_injected);
        for objects in [first.clone(), with(first, &["spec", "strategy", "type"], "Recreate")].map(|it| [it]) {
            run(&cluster, APPLY, &objects).succeeds();
            assert_eq!(web(&cluster, "/spec/template/spec/containers/1/name"), "sidecar");
            assert_eq!(web(&cluster, &format!("{MAIN}/imagePullPolicy")), "Always");
            assert_settled(&cluster, &objects);
        }
        cluster.delete("Deployment", "web");
    }
    cluster.delete("MutatingWebhookConfiguration", &cluster.unique("hook"));
}

//! The second deployment.

use super::*;

fn data(cluster: &Cluster, name: &str) -> Value {
    cluster.get("ConfigMap", name).unwrap()["data"].clone()
}

#[test]
fn what_was_edited_by_hand_or_deleted_is_repaired() {
    let cluster = Cluster::shared();
    let wanted = json!({"a": "1", "b": "2"});
    let objects = ["changed", "trimmed", "deleted", "untouched"].map(|name| config_map(name, wanted.clone()));
    run(&cluster, "apply", &objects).succeeds();
    cluster.admin().kubectl(&["patch", "configmap", "changed", "-p", r#"{"data": {"a": "9"}}"#]).succeeds();
    cluster.patch("ConfigMap", "trimmed", json!({"data": {"b": null}}));
    cluster.delete("ConfigMap", "deleted");

    cluster.forget_requests();
    run(&cluster, "apply", &objects).succeeds().says("took .data.a from kubectl-patch");
    for name in ["changed", "trimmed", "deleted"] {
        assert_eq!(data(&cluster, name), wanted, "{name}");
    }
    assert!(!writes(&cluster).contains(&"patch configmaps/untouched".into()));
}

#[test]
fn a_field_that_leaves_the_file_leaves_the_object() {
    let cluster = Cluster::shared();
    let objects =
        |data: Value| [config_map("a", data.clone()), object("v1", "Secret", "a", json!({"stringData": data}))];
    run(&cluster, "apply", &objects(json!({"a": "1", "b": "2"}))).succeeds();
    run(&cluster, "apply", &objects(json!({"a": "1"}))).succeeds();
    assert_eq!(data(&cluster, "a"), json!({"a": "1"}));
    assert_eq!(cluster.get("Secret", "a").unwrap()["data"], json!({"a": "MQ=="}));
}

#[test]
fn text_arrives_as_it_was_written() {
    let cluster = Cluster::shared();
    let text = json!({"a": "next\u{85}line \u{2028} \u{7f} \u{feff} \u{1f680} \u{1b}[0m \t</>"});
    let input = config_map("a", text.clone()).to_string();
    cluster.orchestrate().write("a.json", input).run(&["apply", "a.json"]).succeeds();
    assert_eq!(data(&cluster, "a"), text);
}

#[test]
fn a_field_of_another_tool_is_taken_only_by_force() {
    let cluster = Cluster::shared();
    cluster.apply(&config_map("a", json!({"a": "theirs"})).to_string());
    let ours = [config_map("a", json!({"a": "ours"}))];
    run(&cluster, "apply", &ours).exits(2).says(".data.a by fixture").says("--force-conflicts");
    assert_eq!(data(&cluster, "a")["a"], "theirs");
    run(&cluster, "apply --force-conflicts", &ours).succeeds();
    assert_eq!(data(&cluster, "a")["a"], "ours");
}

#[test]
fn a_client_side_apply_is_taken_over_with_its_dropped_fields() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("old.json", config_map("a", json!({"changed": "1", "dropped": "2"})).to_string());
    cluster.admin().kubectl(&["apply", "-f", user.folder().join("old.json").to_str().unwrap()]).succeeds();
    cluster.patch("ConfigMap", "a", json!({"data": {"foreign": "3"}}));

    let new = [config_map("a", json!({"changed": "9"}))];
    run(&cluster, "diff", &new).exits(1).says("dropped").never_says("last-applied");
    run(&cluster, "apply", &new).succeeds();
    assert_eq!(data(&cluster, "a"), json!({"changed": "9", "foreign": "3"}));
    run(&cluster, "diff", &new).succeeds();
}

#[test]
fn an_autoscalers_replicas_are_left_alone() {
    let cluster = Cluster::shared();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        json!({"spec": {"scaleTargetRef": target, "maxReplicas": 5}}),
    );
    run(&cluster, "apply --no-wait", &[deployment("web"), scaler.clone()]).succeeds();
    cluster.patch("Deployment", "web", json!({"spec": {"replicas": 3}}));

    cluster.forget_requests();
    run(&cluster, "apply --no-wait", &[deployment("web"), scaler.clone()]).succeeds();
    assert_eq!(writes(&cluster), NONE);

    let newer = with(deployment("web"), &["spec", "template", "spec", "containers", "0", "image"], "app:2");
    run(&cluster, "apply --no-wait", &[newer, scaler]).succeeds();
    let spec = &cluster.get("Deployment", "web").unwrap()["spec"];
    assert_eq!((&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]), (&json!(3), &json!("app:2")));
}

#[test]
fn an_immutable_field_is_named_and_replaced_only_on_request() {
    let cluster = Cluster::shared();
    let image = ["spec", "template", "spec", "containers", "0", "image"];
    let secret = |kind: &str| object("v1", "Secret", "typed", json!({"type": kind}));
    run(&cluster, "apply", &[job("once"), secret("example.test/a")]).succeeds();

    let newer = [with(job("once"), &image, "app:2"), secret("example.test/b")];
    run(&cluster, "apply", &newer).exits(2).says("spec.template: field is immutable").says("--recreate");
    run(&cluster, "apply --recreate --yes", &newer).succeeds();
    assert_eq!(cluster.get("Job", "once").unwrap()["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");
    assert_eq!(cluster.get("Secret", "typed").unwrap()["type"], "example.test/b");
}

#[test]
fn each_apply_makes_one_instance_of_a_generated_name_and_delete_removes_them_all() {
    let cluster = Cluster::shared();
    let objects = [with(job(""), &["metadata"], json!({"generateName": "migrate-"}))];
    for count in 1..=2 {
        run(&cluster, "apply", &objects).succeeds().says("named migrate-");
        assert_eq!(names(&cluster, "Job").len(), count);
    }
    run(&cluster, "status", &objects).succeeds();
    run(&cluster, "delete --yes", &objects).succeeds();
    assert_eq!(names(&cluster, "Job"), NONE);
}

#[test]
fn a_job_that_deletes_itself_is_judged_by_its_last_state() {
    let cluster = Cluster::shared();
    let vanishing = |name| with(with(job(name), &["spec", "ttlSecondsAfterFinished"], 0), &["spec", "backoffLimit"], 0);
    let failing = with(vanishing("bad"), &["spec", "template", "metadata", "annotations", "stand-in/fail"], "crash");
    let events = run(&cluster, "apply -o json", &[vanishing("good"), failing]).exits(1).events();
    let end = |name| &events.iter().rfind(|event| event["id"].as_str().unwrap().ends_with(name)).unwrap()["event"];
    assert_eq!((end("good"), end("bad")), (&json!("ready"), &json!("failed")));
}

#[test]
fn a_deleted_converter_is_repaired_although_its_objects_cannot_be_read() {
    let cluster = Cluster::exclusive();
    let mut widgets = definition("repaired.test", "Namespaced");
    let second = with(with(widgets["spec"]["versions"][0].clone(), &["name"], "v2"), &["storage"], false);
    widgets["spec"]["versions"].as_array_mut().unwrap().push(second);
    let client = json!({"service": {"namespace": cluster.namespace(), "name": "converter"}});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    widgets["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    let spec = json!({"selector": {"app": "converter"}, "ports": [{"port": 443}]});
    let service = object("v1", "Service", "converter", json!({"spec": spec}));
    let objects = [widgets, service, deployment("converter"), object("repaired.test/v2", "Widget", "a", json!({}))];
    run(&cluster, "apply", &objects).succeeds();

    cluster.delete("Deployment", "converter");
    let path = format!("/apis/repaired.test/v2/namespaces/{}/widgets/a", cluster.namespace());
    cluster.wait_until("conversion fails", || cluster.request("GET", &path, None).0 == 500);
    run(&cluster, "apply", &objects).succeeds().says("cannot be read");
    run(&cluster, "delete --yes", &objects).succeeds();
}

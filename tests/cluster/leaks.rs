use orchestrate_harness::Orchestrate;
use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::leaks::{self, COMMANDS};
use serde_json::json;

/// The pod's log and the server's refusal of the Service both quote secrets.
const APP: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {word: swordfish, key: Planted_Key_7}
data: {other: cGxhbnRlZC1pbi1kYXRh}
---
apiVersion: v1
kind: Service
metadata: {name: refused}
spec: {type: ExternalName, externalName: Planted_Key_7}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    stand-in/fail: crash
    stand-in/log: "cannot log in with swordfish, planted-in-data or planted-password COMMANDS"
spec:
  containers:
  - {name: web, image: "web:1", args: [-pswordfish], env: [{name: DB_PASSWORD, value: planted-password}]}
"#;

#[test]
fn no_secret_or_command_gets_out() {
    let cluster = Cluster::shared();
    let token = cluster.token();
    let user = Orchestrate::new().env("KUBECONFIG", cluster.kubeconfig_with(json!({"token": token})));
    user.write("app.yaml", APP.replace("COMMANDS", COMMANDS));

    let secrets = ["swordfish", "Planted_Key_7", "planted-in-data", "planted-password", &token];
    let arguments = ["app.yaml", "-n", cluster.namespace(), "--set", "openshift.grace=1s"];
    let written = leaks::assert_none(&user, &arguments, &secrets);
    for text in ["debug: PATCH /api/v1/", "cannot log in with <sensitive>, <sensitive>", r#"value: "<sensitive>""#] {
        assert!(written.contains(text), "{text} is not there");
    }
}

fn credentials(group: &str, version: &str, level: &str) -> String {
    include_str!("credentials.yaml").replace("$GROUP", group).replace("$V", version).replace("$LEVEL", level)
}

#[track_caller]
fn assert_clean(text: &str) {
    // An ApplySet's id is a digest of the random namespace in 43 signs, which may spell the mark by chance.
    let parts = text.split_inclusive("applyset-");
    let text: String =
        parts.map(|part| part.get(43..).filter(|rest| rest.starts_with("-v1")).unwrap_or(part)).collect();
    assert_eq!(text.lines().find(|line| line.contains("zq") || line.contains("8812345")), None);
}

#[test]
fn credentials_in_their_ordinary_forms_show_nowhere_and_the_rest_of_a_change_does() {
    let cluster = Cluster::shared();
    let (user, group) = (cluster.orchestrate(), format!("{}.example.test", cluster.unique("leaks")));
    cluster.define(&format!("{group}/v1"), "Wrapper");
    let run = |command: &str| user.run(&Vec::from_iter(command.split(' ').chain(["-vv", "--name", "app", "app.yaml"])));
    let recorded = || std::fs::read_to_string(user.folder().join("calls.jsonl")).unwrap();
    // kubectl leaves the old values in an annotation too.
    user.write("app.yaml", credentials(&group, "1", "info"));
    cluster
        .admin()
        .kubectl(&["apply", "-n", cluster.namespace(), "-f", user.folder().join("app.yaml").to_str().unwrap()])
        .succeeds();

    user.write("app.yaml", credentials(&group, "2", "debug"));
    let diff = run("diff").exits(1).says("+ level=debug").says(r#"args[3]: "--level=info" -> "--level=debug""#);
    let diff = diff.says("+ spring.datasource.password=<sensitive>").says(r#""host=db password=<sensitive>" -> "#);
    assert_eq!(diff.stdout.matches("\n  ~ ").count(), 32, "{}", diff.stdout);
    for outcome in [diff, run("diff -o json").exits(1), run("apply --record calls.jsonl --report run.html").succeeds()]
    {
        assert_clean(&(outcome.stdout + &outcome.stderr));
    }
    assert_clean(&std::fs::read_to_string(user.folder().join("run.html")).unwrap());
    assert_clean(&recorded());
    assert!(recorded().contains("postgres://app:<sensitive>@db/app"));
    assert_eq!(cluster.get("ConfigMap", "c").unwrap()["data"]["DB_PASSWORD"], "zqkey2");

    // What is pruned is known only from the server.
    user.write("app.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}}");
    let pruned = run("apply --prune --yes --record calls.jsonl").succeeds();
    assert_clean(&(pruned.stdout + &pruned.stderr + &recorded()));
    assert!(cluster.get("Deployment", "web").is_none() && recorded().contains("level=debug"));
}

#[test]
fn a_short_password_that_the_server_repeats_is_masked() {
    let cluster = Cluster::shared();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i, env: ENV}]}}";
    let outcome =
        cluster.orchestrate().run_with_input(&["apply", "-"], pod.replace("ENV", "{DB_PASSWORD: zq4p, X: z}"));
    outcome.says("DB_PASSWORD:<sensitive> X:z").never_says("zq4p");
}

#[test]
fn so_are_the_old_and_the_new_one_where_it_refuses_a_change() {
    let cluster = Cluster::shared();
    let apply = |password: &str| {
        let env = format!("[{{name: DB_PASSWORD, value: {password}}}, {{name: DB, value: 'a://b:{password}url@c'}}]");
        let spec = format!("{{containers: [{{name: c, image: i, env: {env}}}]}}");
        let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {spec}}}");
        cluster.orchestrate().run_with_input(&["apply", "-vv", "--no-wait", "-"], pod)
    };
    apply("zqold").succeeds();
    apply("zqn").says("pod updates may not change").never_says("zq");
}

#[test]
fn a_secret_that_holds_a_label_silences_no_diagnosis() {
    let cluster = Cluster::shared();
    let app = "
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {tenant: north-2, password: Team_7f3a9c}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: &labels {tenant: north-2, team: Team_7f3a9c}}
  template:
    metadata: {labels: *labels, annotations: {stand-in/fail: image-pull}}
    spec: {containers: [{name: main, image: 'example.test/shop:1'}]}
";
    let outcome =
        cluster.orchestrate().run_with_input(&["apply", "--timeout", "60s", "--set", "openshift.grace=1s", "-"], app);
    outcome.exits(1).says("example.test/shop:1").never_says("timed out");
}

#[test]
fn a_secret_that_holds_a_storage_class_hides_it_from_no_rule() {
    let cluster = Cluster::shared();
    // In no input, so that its name is in no id.
    let class = cluster.unique("fast-ssd-2");
    cluster.apply(&format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {class}}}, \
         provisioner: example.test/none, volumeBindingMode: WaitForFirstConsumer}}"
    ));
    let app = "
{apiVersion: v1, kind: Secret, metadata: {name: backup}, stringData: {class: CLASS, mode: WaitForFirstConsumer}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: CLASS, resources: {requests: {storage: 1Gi}}}
";
    cluster
        .orchestrate()
        .run_with_input(&["apply", "--timeout", "30s", "-"], app.replace("CLASS", &class))
        .succeeds()
        .says("2 ready");
}

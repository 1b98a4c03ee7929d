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
    let Some(cluster) = Cluster::shared() else { return };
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

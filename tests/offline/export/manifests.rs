//! What else is written, and what is refused.

use super::*;

#[test]
fn every_value_comes_back_as_it_was() {
    let texts = [
        "",
        " ",
        "on",
        "No",
        "y",
        "~",
        "null",
        "0755",
        "1_000",
        "1e3",
        "12:30",
        "2001-01-01",
        "<<",
        "=",
        "a: b",
        "a:",
        "a #b",
        "- a",
        "*a",
        "é",
        "\u{85}",
        "\u{2028}",
        "\u{7f}",
        "a\n",
        "a\n\n",
        "\n",
        "a\n\n  b \nc",
        " a\nb",
        "a\n---\nb\n",
        "a\r\nb",
        "a\n\tb",
        "\"\\",
        "open-sesame-42",
    ];
    let mut data: serde_json::Map<_, _> = texts.iter().map(|text| (text.to_string(), json!(text))).collect();
    data.insert("k".repeat(2000), json!({"a": [[1, [], {}], {"b": ["x\ny"], "c": null}, 1.5, 1e300, true]}));
    let secret = object("v1", "Secret", "login", json!({"stringData": {"password": "open-sesame-42"}}));
    let objects = [object("acme.example/v1", "Thing", "all", json!({"spec": data})), secret];
    assert_eq!(export(&objects), objects);
    let outcome = run(&objects, &[]).says("password: open-sesame-42").says("1.0e+300");
    for text in ["on", "No", "y", "0755", "1_000", "12:30", "2001-01-01", "<<", "="] {
        assert!(outcome.stdout.contains(&format!("\"{text}\": \"{text}\"")), "{text}");
    }
}

#[test]
fn a_namespace_is_written_only_where_somebody_named_it() {
    let mut own = plain("ConfigMap", "own");
    own["metadata"]["namespace"] = "default".into();
    let namespaces = |flags| {
        let exported = documents(&run(&[own.clone(), plain("ConfigMap", "open")], flags).succeeds().stdout);
        Value::from_iter(exported.iter().map(|object| object["metadata"]["namespace"].clone()))
    };
    assert_eq!(namespaces(&[]), json!(["default", null]));
    assert_eq!(namespaces(&["-n", "shop"]), json!(["default", "shop"]));
}

#[test]
fn options_are_added_to_the_users_own() {
    let spec = json!({"spec": {"name": "queues", "source": "catalog", "sourceNamespace": "olm"}});
    let queue = annotated(object("acme.example/v1", "Queue", "jobs", json!({})), OPTIONS, "Validate=false");
    let exported = export(&[
        object("operators.coreos.com/v1alpha1", "Subscription", "queues", spec),
        queue.clone(),
        annotated(annotated(plain("Secret", "kept"), "orchestrate/keep", "true"), OPTIONS, "Prune=confirm"),
        object("v1", "ConfigMap", "large", json!({"data": {"a": "a ".repeat(150_000)}})),
    ]);
    assert_eq!(
        Vec::from_iter(exported.iter().map(|object| annotation(object, OPTIONS).unwrap_or_default())),
        ["", "Validate=false,SkipDryRunOnMissingResource=true", "Prune=confirm,Delete=false", "ServerSideApply=true"]
    );
    assert!(wave(&exported[0]) < wave(&exported[1]));
    assert_eq!(export(std::slice::from_ref(&queue)), [queue]);
}

#[test]
fn what_is_marked_absent_is_left_out() {
    let objects = [plain("ConfigMap", "a"), annotated(plain("ConfigMap", "b"), "orchestrate/ensure", "absent")];
    assert_eq!(documents(&run(&objects, &[]).succeeds().says("so it is left out").stdout), objects[..1]);
}

#[test]
fn an_export_draws_no_password_unasked() {
    let secret = object("v1", "Secret", "login", json!({"stringData": {"password": "${PASSWORD}"}}));
    let parameters = json!([{"name": "PASSWORD", "generate": "expression", "from": "[a-z]{12}"}]);
    let template =
        object("template.openshift.io/v1", "Template", "t", json!({"parameters": parameters, "objects": [secret]}));
    let template = [template];
    assert_eq!(run(&template, &[]).exits(2).says("draws new values for PASSWORD").stdout, "");
    run(&template, &["--overwrite-secrets"]).succeeds().says("password").never_says("<generated");
    run(&template, &["-p", "PASSWORD=given-by-hand"]).succeeds().says("given-by-hand");
}

#[test]
fn nor_does_it_for_a_chart() {
    let helm = orchestrate_harness::cluster::tool("helm");
    let user = Orchestrate::new().env("PATH", helm.parent().unwrap());
    user.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}").write(
        "chart/templates/login.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  user: admin\n  \
         password: {{ .Values.password | default (randAlpha 16) }}",
    );
    let export = ["export", "--to", "argocd", "chart"];
    assert_eq!(user.run(&export).exits(2).says("draws new values for password of Secret/default/login").stdout, "");
    user.run(&[&export[..], &["--value", "password=given-by-hand"]].concat()).succeeds().never_says("warning");
    let pod = "{metadata: {annotations: {roll: {{ randAlpha 5 }} }}, spec: {containers: [{name: c, env: [{name: KEY, value: {{ .Values.key | default (randAlpha 16) }} }]}]}}";
    let head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n";
    user.write("chart/templates/login.yaml", format!("{head}spec:\n  template: {pod}"));
    user.run(&export).exits(2).says("draws new values for KEY of Deployment/default/web");
    let clock = "apiVersion: v1\nkind: Secret\nmetadata: {name: t}\ndata: {at: {{ now | date \"2006-01-02T15:04:05.000000\" | b64enc }} }";
    user.write("chart/templates/time.yaml", clock);
    user.run(&[&export[..], &["--value", "key=given"]].concat()).succeeds();
}

#[test]
fn what_one_application_cannot_hold_is_refused() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", "applications: {db: {charm: db}}").write("a.json", plain("Secret", "a").to_string());
    user.run(&["export", "--to", "argocd", "bundle.yaml"]).exits(2).says("is no Kubernetes object");
    user.run(&["export", "--to", "flux", "a.json"]).exits(2).says("argocd");
    user.write(
        "orchestrate.toml",
        "[[input]]\npath = 'a.json'\ncontext = 'east'\n[[input]]\npath = 'a.json'\ncontext = 'west'",
    );
    user.run(&["export", "--to", "argocd"]).exits(2).says("east and west");
}

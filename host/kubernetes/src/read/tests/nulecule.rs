use orchestrate_core::{Reading, Secrets};
use proptest::prelude::*;
use serde_json::json;

use super::{body, ids, messages, read_source, seeded};

const NULECULE: &str = "
specversion: 0.0.2
graph:
- {name: db, source: 'docker://example/database:1'}
- name: web
  params:
  - {name: port, default: 80, constraints: [{allowed_pattern: '[0-9]+'}]}
  - {name: tag, default: 1.10}
  - {name: word, hidden: true, default: hidden-word}
  artifacts:
    kubernetes: ['file://pod.json']
    openshift: ['file://routes', {inherit: [kubernetes]}]
";

const FILES: [(&str, &str); 7] = [
    ("app/Nulecule", NULECULE),
    (
        "app/pod.json",
        r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"},
            "spec": {"port":$port, "image": "web:${tag}", "quoted": "$port", "env": [{"value": $word}], "rest": "$$port $other"}}"#,
    ),
    ("app/routes/a.yaml", "{apiVersion: v1, kind: Route, metadata: {name: a}}"),
    ("app/routes/below/b.yaml", "not read"),
    (
        "database/Nulecule",
        "specversion: 0.0.2\ngraph:\n- name: server\n  params: [{name: size, default: 1}]\n  artifacts:\n    \
         kubernetes: [{resource: 'file://db.yaml', params: {size: [/spec/replicas]}}]",
    ),
    ("database/db.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {replicas: 0}}"),
    ("app/answers.conf", ""),
];

fn read(changed: &[(&str, &str)], given: &[(&str, &str)], secrets: &Secrets) -> Reading {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES.iter().chain(changed) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    read_source(&orchestrate_input::load(&folder.path().join("app/Nulecule")).unwrap(), given, secrets)
}

#[test]
fn artifacts_are_filled_and_come_in_the_listed_order() {
    let secrets = Secrets::default();
    let reading = read(&[], &[("provider", "openshift")], &secrets);
    assert_eq!(ids(&reading), ["Deployment/default/db", "Route/default/a", "Pod/default/web"]);
    let spec = json!({"port": 80, "image": "web:1.10", "quoted": "80", "env": [{"value": "hidden-word"}], "rest": "$port $other"});
    assert_eq!(body(&reading, 2)["spec"], spec);
    assert!(secrets.occur_in("hidden-word"));
}

#[test]
fn flags_beat_answers_and_an_item_s_section_beats_the_general_one() {
    let answers = [(
        "app/answers.conf",
        "[general]\nnamespace = shop\nport = 1\ntag = 1\n[web]\nport = 2\ntag = 2\n[db:server]\nsize = 3",
    )];
    let reading = read(&answers, &[("tag", "9")], &Secrets::default());
    assert_eq!(ids(&reading), ["Deployment/shop/db", "Pod/shop/web"]);
    let (db, web) = (&body(&reading, 0)["spec"], &body(&reading, 1)["spec"]);
    assert_eq!(json!([db["replicas"], web["port"], web["image"]]), json!([3, 2, "web:9"]));
}

#[test]
fn a_comment_after_an_answer_is_no_part_of_it() {
    for (written, word) in [("a#b # c", "a#b"), ("'a # b' # 'c'", "a # b"), ("\"it's\"", "it's")] {
        let reading =
            read(&[("app/answers.conf", &format!("namespace =\nword = {written}"))], &[], &Secrets::default());
        assert_eq!(ids(&reading)[1], "Pod/default/web");
        assert_eq!(body(&reading, 1)["spec"]["env"][0]["value"], word);
    }
    let reading = read(&[("app/answers.conf", "namespace = a/b")], &[], &Secrets::default());
    assert_eq!(messages(&reading), ["the answers give the namespace \"a/b\", which cannot be one"]);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("default: 80", "default: eighty", "the value of port does not match [0-9]+"),
        (", default: 1.10", "", "the parameter tag of web has no value"),
        ("example/database:1", "example/other", "the application docker://example/other is not on this machine"),
        ("docker://example/database:1", "file://.", "the application db contains itself"),
        ("['file://pod.json']", "[{inherit: [openshift]}]", "the artifacts of kubernetes are inherited in a circle"),
        ("file://pod.json", "file://gone.json", "cannot read"),
    ];
    for (from, to, expected) in cases {
        let reading = read(&[("app/Nulecule", &NULECULE.replace(from, to))], &[], &Secrets::default());
        assert!(matches!(messages(&reading)[..], [only] if only.starts_with(expected)), "{:?}", reading.problems);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_password_stays_text_whatever_it_holds(word in r#"[0-9]{1,8}|[ -~é\n]{1,12}"#) {
        let reading = read(&[], &[("word", &word)], &Secrets::default());
        prop_assert_eq!(&body(&reading, 1)["spec"]["env"][0]["value"], &word);
    }
}

//! Known values, where they turn up again.

use orchestrate_core::{Body, MASK, Secrets};
use serde_json::{Value, json};

use super::assert_masked;

fn stored(entries: Value) -> Secrets {
    let secrets = Secrets::default();
    secrets.learn(&json!({"kind": "Secret", "stringData": entries}));
    secrets
}

fn for_plugins(secrets: &Secrets) -> impl Fn(&str) -> String {
    |json| Body::new(serde_json::from_str(json).unwrap()).masked_json(secrets).to_string()
}

#[test]
fn values_that_overlap_are_masked_whole() {
    let secrets = stored(json!({"a": "hunter2", "b": "hunter2-and-more\n", "c": "more-to-come"}));
    assert_masked(&["a «hunter2-and-more» b «hunter2», «hunter2-and-more-to-come»"], |text| {
        secrets.mask(text).into()
    });
}

#[test]
fn so_is_a_long_one_as_it_is_and_as_json() {
    let long: String = (0..2000).map(|line| format!("é \"{line}\" <\n")).collect::<String>() + "end";
    let secrets = stored(json!({"a": long}));
    assert_eq!(secrets.mask(&format!("a {long} b")), "a <sensitive> b");
    assert_eq!(secrets.mask(&json!(long).to_string().replace('<', "\\u003c")), "\"<sensitive>\"");
}

#[test]
fn a_short_password_is_masked_where_a_message_has_it_as_a_word() {
    let secrets = stored(json!({"password": "tiny", "code": "a7q", "port": "5432", "file": "a=1\ntoken=from-a-line"}));
    assert_masked(&["got {«tiny»} and «a7q», in mutiny on 5432 with «from-a-line»"], |text| {
        secrets.mask(text).into()
    });
}

#[test]
fn names_stay_readable_whenever_they_are_added() {
    let secrets = stored(json!({"a": "postgres", "b": "s3cr3t-word"}));
    secrets.disclose(["Service/shop-prod/postgres-main"]);
    secrets.add("postgres");
    secrets.add("shop-prod");
    assert_eq!(secrets.mask("postgres shop-prod s3cr3t-word"), "postgres shop-prod <sensitive>");
}

#[test]
fn identity_is_never_masked_for_plugins_and_what_an_application_gets_is() {
    for value in ["Running", "north-2", "3f9a2c1e-77b0-4c1d", "Team_A1x"] {
        let bodies = [
            r#"{"metadata":{"annotations":{"meta.helm.sh/release-name":"V"},"labels":{"a":"V"},"namespace":"V"}}"#,
            r#"{"metadata":{"managedFields":[{"manager":"V"}],"ownerReferences":[{"kind":"V","uid":"V"}]}}"#,
            r#"{"spec":{"selector":{"a":"V"},"storageClassName":"V"},"status":{"phase":"V","reason":"V"}}"#,
            r#"{"args":["-x«V»"],"data":{"name":"«V»"},"env":[{"name":"A","value":"«V»"}],"message":"bad «V»"}"#,
        ];
        let bodies = bodies.map(|body| body.replace('V', value));
        assert_masked(&bodies.each_ref().map(String::as_str), for_plugins(&stored(json!({"password": value}))));
    }
}

#[test]
fn elsewhere_only_what_cannot_be_chance_is() {
    let secrets = stored(json!({"a": "unauthorized", "b": "gold-2", "c": "Xk29fLq0", "password": "long-enough-one"}));
    let bodies = [
        r#"{"data":{"a":"unauthorized","b":"«gold-2»"},"status":{"message":"pull: unauthorized","tier":"gold-2"}}"#,
        r#"{"spec":{"a":"unauthorized","b":"gold-2","c":"«Xk29fLq0»","d":"«long-enough-one»"}}"#,
    ];
    assert_masked(&bodies, for_plugins(&secrets));
    let body = Body::new(json!({"data": {"a": "unauthorized"}, "labels": {"b": "gold-2", "c": "Xk29fLq0"}}));
    assert_eq!(body.masked_value(&secrets), json!({"data": {"a": MASK}, "labels": {"b": "gold-2", "c": MASK}}));
}

#[test]
fn a_declared_secret_is_masked_in_any_field_that_it_was_put_in() {
    let secrets = Secrets::default();
    secrets.add("swordfish");
    secrets.add("tiny");
    let bodies = [r#"{"spec":{"login":"«swordfish»","type":"swordfish"}}"#, r#"{"args":["«tiny» mutiny"]}"#];
    assert_masked(&bodies, for_plugins(&secrets));
}

#[test]
fn our_own_text_keeps_its_words_and_names() {
    let secrets = stored(json!({"a": "replicas", "b": "fast-ssd-2", "c": "xKqPzRtw"}));
    let text = "replicas fast-ssd-2 xKqPzRtw";
    assert_eq!(secrets.sparing_words().mask(text), "replicas fast-ssd-2 <sensitive>");
    assert_eq!(secrets.mask(text), "<sensitive> <sensitive> <sensitive>");
}

//! The expected values are what kubectl 1.34 prints for the same text.

use orchestrate_core::{Problem, Source};
use orchestrate_input::{Document, Scalars, documents, in_written_order, locate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn read(text: &str) -> (Vec<Document>, Vec<Problem>) {
    documents(&Source::from_text("f", text), Scalars::Typed)
}

#[track_caller]
fn values(text: &str) -> Value {
    let (documents, problems) = read(text);
    assert!(problems.is_empty(), "{text}: {problems:?}");
    documents.into_iter().map(|document| document.value).collect()
}

#[track_caller]
fn error(text: &str) -> Problem {
    read(text).1.pop().expect("an error")
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let numbers = "[0644, 0o17, 0x1F, -0b11, 1_000, 1e3, 1.0, .5, +1, 08, 09.5, 1., -0.0, 1_]";
    assert_eq!(values(numbers)[0], json!([420, 15, 31, -3, 1000, 1000, 1, 0.5, 1, 8, 9.5, 1, 0, 1]));
    assert_eq!(values("[y, No, ON, off, ~, Null]")[0], json!([true, false, true, false, null, null]));
    for text in ["1:30", "2001-01-01", "yEs", "1e400", "._5", "_1", "0x", "=", "-inf", "+nan", "1.2.3", "0x+1"] {
        assert_eq!(values(&format!("v: {text}"))[0]["v"], text);
    }
    let tagged = r#"[!!str 1, !!int "1", !!float 1, !!binary aGk=, !foo 1, !!null "", !!bool yes, '1']"#;
    assert_eq!(values(tagged)[0], json!(["1", 1, 1, "hi", "1", null, true, "1"]));
    assert_eq!(values("v: |\n  a")[0]["v"], "a\n");
    assert_eq!(values("v: |\r\n  a\r\n  b\r\nw:\r\n")[0], json!({"v": "a\nb\n", "w": null}));
}

#[test]
fn keys_become_text() {
    let expected = json!({"1": 0, "true": 0, "1.5": 0, "16": 0, "3.1415927": 0, "1e+10": 0});
    assert_eq!(values("{1: 0, on: 0, 1.50: 0, 0x10: 0, 3.14159265358979: 0, 1e10: 0}")[0], expected);
}

#[test]
fn scalars_can_stay_as_written() {
    let (documents, _) = documents(&Source::from_text("f", "on: [2.10, no, ~]"), Scalars::AsWritten);
    assert_eq!(documents[0].value, json!({"on": ["2.10", "no", null]}));
}

#[test]
fn merges_replace_what_is_above_them() {
    let merged = &values("b: &b {a: 1, c: 1}\nv: {a: 2, <<: *b, c: 3}\nw: {<<: [{a: 1}, {a: 2, d: 2}]}")[0];
    assert_eq!((&merged["v"], &merged["w"]), (&json!({"a": 1, "c": 3}), &json!({"a": 1, "d": 2})));
}

#[test]
fn the_last_of_two_keys_counts_and_is_reported() {
    let (documents, _) = read("a: 1\nb: {c: 1, c: 1}\na: 2\n");
    assert_eq!(documents[0].value["a"], 2);
    assert!(matches!(&documents[0].repeated[..], [a] if a.key == "a" && a.origin.line == 3 && a.is_top_level));
}

#[test]
fn layout_that_only_go_yaml_allows_is_read() {
    let text = "v:\n  a: [\n  1,\n2\n]\n  b: \"x\ny\"\n  c: 'a'#c\n  d:\t1\n  e: {\n  f: 'it''s\n\nso'\n  }\n";
    assert_eq!(values(text)[0]["v"], json!({"a": [1, 2], "b": "x y", "c": "a", "d": 1, "e": {"f": "it's\nso"}}));
}

#[test]
fn tabs_may_indent_inside_brackets_and_quotes() {
    let text = "v:\n  a: {\n\t\"b\": [\n\t\tcat,\n\t\t-]\n  }\n  c: \"x\n\ty\"\n";
    assert_eq!(values(text)[0]["v"], json!({"a": {"b": ["cat", "-"]}, "c": "x y"}));
}

#[test]
fn no_document_is_lost_between_markers() {
    let text = "# c\n---\n--- # c\na: 1\n...\na: 2\n\u{feff}---\na: 3\n...\n%YAML 1.1\n---\na: 4\n--- {a: 5}\n---";
    assert_eq!(values(text), json!([{"a": 1}, {"a": 2}, {"a": 3}, {"a": 4}, {"a": 5}]));
    assert_eq!(values("{\"a\": 1.0}{\"a\": \"\\ud83d\\ude00\"}\n[]"), json!([{"a": 1}, {"a": "😀"}, []]));
    assert_eq!(values("{\"a\": 1}\n---\n{a: 2,}"), json!([{"a": 1}, {"a": 2}]));
}

#[test]
fn each_broken_document_has_its_own_error() {
    let (documents, problems) = read("a:\n\tb: 1\n---\nok: 1\n---\nname: {{ .Values.name }}\n---\na: 'open\n");
    assert_eq!(documents.len(), 1);
    let shown: Vec<_> = problems.iter().map(ToString::to_string).collect();
    assert!(shown[0].starts_with("f:2:") && shown[0].contains("tab"), "{shown:?}");
    assert!(shown[1].starts_with("f:6:") && shown[1].contains("not been rendered"), "{shown:?}");
    assert!(shown[2].starts_with("f:8:"), "{shown:?}");
}

#[test]
fn a_broken_secret_is_not_quoted() {
    assert!(error("data:\n  a: b: c\n\n\n\n\nkind: Secret\n").sensitive);
    assert!(error("env:\n- name: DB_PASSWORD\n  value: a: b\n").sensitive);
    assert!(!error("kind: ConfigMap\ndata:\n  a: b: c\n").sensitive);
}

#[test]
fn nesting_and_aliases_are_limited() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert_eq!(read(&nested(100)).0.len(), 1);
    let through_alias = format!("a: &a {}\nb: [[*a]]", nested(98));
    for text in [nested(101), nested(100_000), "- ".repeat(100_000), through_alias] {
        assert!(error(&text).message.contains("100 levels"));
    }
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let text = format!("a0: &a0 {}\n{}", "x".repeat(10_000), levels.collect::<String>());
    assert!(error(&text).message.contains("aliases expand"));
    assert!(error(&"---\n1\n".repeat(300_001)).message.contains("300000 documents"));
    assert!(error("&a [*a]").message.contains("alias"));
}

#[test]
fn fields_are_found_again() {
    let (documents, _) = read("a: 1\n---\nitems:\n- &é x: 1\n- é: {a/b: 1}\n  y: &m\n    z: 1\n  w:\n    <<: *m\n");
    let place = |origin: &orchestrate_core::Origin, pointer| {
        let found = locate(origin, pointer);
        (found.line, found.column)
    };
    let item = locate(&documents[1].origin, "/items/1");
    assert_eq!(place(&item, "/é/a~1b"), (5, 7));
    assert_eq!(place(&item, "/true/missing"), (6, 3));
    assert_eq!(place(&item, "/w/z"), (7, 5));
    assert_eq!(place(&locate(&documents[1].origin, "/items"), "/1"), (5, 3));

    let (documents, _) = read("{\"a\": 1} {\"b\": 2,\n\t\"c\": [0, {\"d\": 1}]}");
    assert_eq!(place(&documents[1].origin, "/b"), (1, 11));
    assert_eq!(place(&documents[1].origin, "/c/1/d"), (2, 12));
}

#[test]
fn a_mapping_can_be_walked_in_written_order() {
    let (documents, _) = read("m:\n  z: 1\n  10: 1\n  a: 1\n  2: 1\n");
    let entries = in_written_order(&documents[0].origin, "/m", documents[0].value["m"].as_object().unwrap());
    assert_eq!(entries.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>(), ["z", "10", "a", "2"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_documents_or_errors_within_it(
        text in r#"(a|é|: |:|- |\n|\r|\r\n|  |\t|\[|\]|\{|\}|,|"|'|\\|&a |\*a|<<|---|\.\.\.|#|\||>|!!int |0x1|\? |\u{feff}){0,24}"#
    ) {
        let (documents, problems) = read(&text);
        let last_line = 1 + text.matches(['\n', '\r']).count() as u32;
        let found = documents.iter().map(|document| locate(&document.origin, "/a/0"));
        for origin in found.chain(problems.into_iter().filter_map(|problem| problem.origin)) {
            prop_assert!((1..=last_line).contains(&origin.line) && origin.column >= 1);
        }
    }
}

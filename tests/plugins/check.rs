//! Policy: `check` and its formats, waivers, settings, and what a denial stops.

use serde_json::json;

use crate::support::{config_map, told, with_fixture, words};

#[test]
fn a_finding_has_its_file_and_line_in_every_format() {
    let project = with_fixture();
    project.write("a b,c.yaml", config_map("bad", "policy", "deny").replace("fast", r#""100% \"off\"""#));
    let check = |format| {
        project.run(&["check", "-o", format, "./a b,c.yaml"]).exits(2).says("1 error, 0 warnings in 1 resource")
    };

    let text = check("text").stdout;
    assert!(text.contains("a b,c.yaml:7:") && text.contains("fixture/all"), "{text}");
    assert_eq!(
        check("json").json()["findings"],
        json!([{
            "id": "ConfigMap/default/bad", "level": "deny", "rule": "fixture/all", "message": "100% \"off\"",
            "file": "a b,c.yaml", "line": 7, "column": 3, "field": "/data/mode",
        }])
    );
    assert_eq!(
        check("github").stdout,
        "::error file=a b%2Cc.yaml,line=7,col=3,title=fixture/all::ConfigMap/default/bad: 100%25 \"off\"\n"
    );
    let run = &check("sarif").json()["runs"][0];
    assert_eq!(
        run["tool"]["driver"]["rules"],
        json!([{"id": "fixture/all", "shortDescription": {"text": "Says everything"}}])
    );
    assert_eq!((&run["results"][0]["ruleId"], &run["results"][0]["level"]), (&json!("fixture/all"), &json!("error")));
    assert_eq!(
        run["results"][0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "a%20b%2Cc.yaml"}, "region": {"startLine": 7, "startColumn": 3}})
    );
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let project = told("policy", "warn");
    project.run(&words("check input.yaml")).succeeds().says("0 errors, 1 warning");
    project.run(&words("check --strict input.yaml")).exits(2);
    told("policy", "").run(&words("check --strict input.yaml")).succeeds();
}

#[test]
fn bad_input_and_broken_plugins_are_reported_in_the_chosen_format() {
    let project = told("policy", "panic");
    project.write("bad.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {}\n");
    let finding = &project.run(&words("check -o json bad.yaml")).exits(2).json()["findings"][0];
    assert_eq!((&finding["rule"], &finding["file"]), (&json!("orchestrate/input"), &json!("bad.yaml")));
    let annotations = project.run(&words("check -o github bad.yaml")).exits(2).stdout;
    assert!(
        annotations.starts_with("::error file=bad.yaml,line=") && annotations.lines().count() == 1,
        "{annotations}"
    );

    let run =
        &project.run(&words("check -o sarif input.yaml")).exits(2).says("plugin fixture failed").json()["runs"][0];
    assert_eq!((&run["invocations"][0]["executionSuccessful"], &run["results"]), (&json!(false), &json!([])));
}

#[test]
fn a_denial_stops_an_apply_before_any_change() {
    let project = told("policy", "deny");
    project.write("fine.yaml", config_map("fine", "policy", ""));
    let outcome = project.run(&words("apply --simulate -o json fine.yaml input.yaml")).exits(2).says("fixture/all");
    assert_eq!(outcome.stdout, "");
    project.run(&words("apply --simulate --disable-rule fixture/all fine.yaml input.yaml")).succeeds();
}

#[test]
fn a_waiver_covers_one_resource_and_its_reason_is_reported() {
    let project = told("policy", "deny");
    let waiver =
        "plugins = ['fixture.wasm']\n[resource.'ConfigMap/default/subject']\nwaive = {'fixture/all' = 'until May'}";
    project.write("orchestrate.toml", waiver).write("other.yaml", config_map("other", "policy", "deny"));
    project
        .run(&words("check input.yaml"))
        .succeeds()
        .says("waived: fixture/all for ConfigMap/default/subject: until May");
    assert_eq!(project.run(&words("check -o github input.yaml")).succeeds().stdout, "");
    let sarif = project.run(&words("check -o sarif input.yaml")).succeeds().json();
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["justification"], "until May");
    let report = project.run(&words("check -o json input.yaml other.yaml")).exits(2).json();
    assert_eq!(report["findings"][0]["id"], "ConfigMap/default/other");
    assert_eq!(report["waived"][0]["reason"], "until May");
}

#[test]
fn settings_are_checked_against_what_the_plugin_declares() {
    let project = told("policy", "");
    project.run(&words("check input.yaml --set fixture.patience=soon")).exits(2).says("takes a duration");
    project.run(&words("check input.yaml --set fixture.patiense=1s")).exits(2).says("did you mean patience");
    let given =
        project.run(&words("plugin inspect fixture -o json --input input.yaml --set fixture.patience=2m")).json();
    assert_eq!(given["input"][0]["context"]["settings"], json!({"patience": 120.0}));
}

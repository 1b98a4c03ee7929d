//! `apply --record`, and replaying the file.

use orchestrate_harness::Orchestrate;

use crate::support::{told, words};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2-hunter2}\n";

fn recording(project: &Orchestrate) -> String {
    std::fs::read_to_string(project.folder().join("run.jsonl")).unwrap()
}

#[test]
fn a_recording_is_private_and_masked_and_replays() {
    let project = told("readiness", "hold 2");
    project.write("secret.yaml", SECRET).write("run.jsonl", "");
    project.run(&words("apply --simulate --record run.jsonl input.yaml secret.yaml")).succeeds();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&project.folder().join("run.jsonl").metadata().unwrap()) & 0o777,
        0o600
    );
    let text = recording(&project);
    assert!(text.contains("Secret/default/db") && text.contains(r#""plugin":"openshift""#), "{text}");
    assert!(!text.contains("hunter2") && !text.contains("aHVudGVyMi1odW50ZXIy"), "{text}");
    project.run(&words("plugin test run.jsonl")).succeeds();

    project.write("run.jsonl", text.replace(r#""hold":2.0"#, r#""hold":9"#));
    let line = 1 + text.lines().position(|line| line.contains(r#""hold":2.0"#)).unwrap();
    let outcome = project.run(&words("plugin test run.jsonl")).exits(1);
    outcome
        .says(&format!("run.jsonl:{line}: fixture readiness of ConfigMap/default/subject"))
        .says("answer.hold is 2.0, and 9");
}

#[test]
fn a_call_that_failed_is_a_failing_test() {
    let project = told("ordering", "panic");
    project.run(&words("apply --simulate --record run.jsonl input.yaml")).exits(2);
    project.run(&words("plugin test run.jsonl")).exits(1).says("the fixture was told to");
    project.write("run.jsonl", recording(&project).replace(r#""panic""#, r#""""#));
    project.run(&words("plugin test run.jsonl")).succeeds();
}

#[test]
fn a_recording_replaces_no_other_file() {
    let project = told("policy", "");
    project.write("secret.yaml", SECRET);
    project.run(&words("apply --simulate --record secret.yaml input.yaml")).exits(2).says("is not a recording");
    assert_eq!(std::fs::read_to_string(project.folder().join("secret.yaml")).unwrap(), SECRET);
    project.run(&words("apply --simulate --record no/such/run.jsonl input.yaml")).exits(2).says("cannot write");
}

#[test]
fn a_replay_says_what_it_lacks() {
    let calls = include_str!("fixture/everything.jsonl");
    Orchestrate::new().write("run.jsonl", calls).run(&words("plugin test run.jsonl")).exits(1).says("is not loaded");
    let project = told("policy", "");
    project.write("run.jsonl", calls.replace("app=web", "app=db"));
    project.run(&words("plugin test run.jsonl")).exits(1).says("it looks up what `related` lacks");
    project.write("run.jsonl", &calls[..100]).run(&words("plugin test run.jsonl")).exits(2).says("at line 1");
}

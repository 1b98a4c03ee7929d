//! Which files load, what is said of those that do not, and which plugins a run gets.

use orchestrate_harness::Orchestrate;
use orchestrate_sandbox::digest;

use crate::support::{FIXTURE, Tiny, inspect, with_fixture, words};

fn changed(old: &str, new: &str) -> Vec<u8> {
    Tiny { change: Some((old, new)), ..Tiny::default() }.component()
}

/// A tiny plugin under another name.
fn named(name: &str) -> Vec<u8> {
    let describe = &format!("(i32.store (i32.const 4) (i32.const {}))", name.len());
    Tiny { items: &format!(r#"(data (i32.const 128) "{name}")"#), describe, ..Tiny::default() }.component()
}

#[test]
fn what_is_no_plugin_gets_a_message_that_says_what_to_do() {
    let empty_component = wat::parse_str("(component)").unwrap();
    let mut damaged = Tiny::default().component();
    damaged[20..40].fill(0xff);
    for (bytes, reason, hint) in [
        (&Tiny::default().module()[..], "is a core WebAssembly module", "orchestrate plugin build"),
        (&FIXTURE[..FIXTURE.len() / 2], "is truncated", "download or build it again"),
        (b"", "is truncated", "download or build it again"),
        (&damaged, "is not a valid component", "download or build it again"),
        (b"<html>Not Found</html>", "is not WebAssembly", "orchestrate plugin build"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer", "git lfs pull"),
        (&empty_component, "does not export orchestrate:rules/describe", "orchestrate plugin new"),
        (&changed("@1.0.0", "@2.0.0"), "was built for orchestrate:rules@2.0.0", "upgrade orchestrate"),
        (&changed("@1.0.0", "@0.9.0"), "was built for orchestrate:rules@0.9.0", "build it again"),
        (&changed("protective: bool,", ""), "exports describe with types", "build it again"),
    ] {
        inspect(bytes).exits(2).says(&format!("plugin tiny.wasm {reason}")).says(hint);
    }
}

#[test]
fn a_plugin_for_a_later_minor_version_loads() {
    inspect(&changed("@1.0.0", "@1.7.0")).succeeds().says("orchestrate:rules/log@1.7.0");
}

#[test]
fn any_other_import_is_refused_by_name() {
    let world = "import fetch: func(); import mail: interface { send: func(); }";
    let imports = r#"(import "$root" "fetch" (func)) (import "mail" "send" (func))"#;
    inspect(&Tiny { world, imports, ..Tiny::default() }.component())
        .exits(2)
        .says("imports")
        .says("fetch")
        .says("mail");
}

#[test]
fn a_descriptor_is_checked() {
    for name in ["Upper", "a/b", "", "-a", &"a".repeat(65), "orchestrate"] {
        inspect(&named(name)).exits(2).says("plugin tiny.wasm describes itself wrongly");
    }
    inspect(&named(&"a".repeat(64))).succeeds();
    for (capability, error) in
        [("policy", "does not export orchestrate:rules/policy"), ("wishes", "upgrade orchestrate")]
    {
        // A list at address 144, of one string at address 160.
        let items = &format!(
            r#"(data (i32.const 24) "\90\00\00\00\01") (data (i32.const 144) "\a0\00\00\00\06") (data (i32.const 160) "{capability}")"#
        );
        inspect(&Tiny { items, ..Tiny::default() }.component()).exits(2).says(error);
    }
}

#[test]
fn a_stamp_that_hides_what_the_plugin_asks_for_is_refused() {
    let (mut bytes, asked) = (FIXTURE.to_vec(), br#""kind":"Secret""#);
    let at = bytes.windows(asked.len()).rposition(|window| window == asked).unwrap();
    bytes[at..at + asked.len()].copy_from_slice(br#""kind":"Widget""#);
    inspect(&bytes).exits(2).says("describes itself differently from the descriptor stamped on it");
}

#[test]
fn a_plugin_replaces_the_bundled_one_of_its_name_and_that_is_announced() {
    let (project, component) = (Orchestrate::new(), named("juju"));
    let outcome = project.write("mine.wasm", &component).run(&words("plugin list -o json --plugin mine.wasm"));
    let listed = outcome.says(&format!("mine.wasm ({}) replaces the bundled plugin juju", digest(&component))).json();
    let sources: Vec<_> = listed["plugins"].as_array().unwrap().iter().map(|it| &it["source"]).collect();
    assert_eq!(sources, ["bundled", "mine.wasm", "bundled", "bundled"]);
}

#[test]
fn a_bundled_name_means_a_file_only_with_the_extension_and_where_there_is_one() {
    let project = Orchestrate::new();
    let list =
        |plugin| project.run(&["plugin", "list", "-o", "json", "--no-bundled-plugins", "--plugin", plugin]).json();
    assert_eq!(list("gcp.wasm")["plugins"][0]["source"], "bundled");
    project.write("gcp.wasm", Tiny::default().component()).write("gcp/input.yaml", "");
    assert_eq!(list("gcp.wasm")["plugins"][0]["name"], "tiny");
    assert_eq!(list("gcp")["plugins"][0]["source"], "bundled");
}

#[test]
fn all_that_cannot_be_loaded_is_reported_in_one_run() {
    let project = Orchestrate::new();
    project.write("a.wasm", Tiny::default().component()).write("b.wasm", named("tiny"));
    let outcome = project.run(&words("plugin list --plugin a.wasm --plugin b.wasm --plugin opneshift --plugin ."));
    let outcome = outcome.exits(2).says("two plugins are named tiny: a.wasm and b.wasm");
    outcome.says("cannot read plugin opneshift").says("one of gcp, juju, openshift").says("give the .wasm file");
    project.run(&words("plugin list --plugin a.wasm --plugin ./a.wasm")).succeeds();
}

#[test]
fn inspecting_shows_all_that_a_plugin_declares() {
    let expected = format!(
        "fixture 1.0.0: Has every capability
  source        fixture.wasm
  digest        {}
  size          {} bytes
  capabilities  ordering, handling, policy, readiness, deletion, diagnosis

kinds that it is asked about:
  kubernetes ConfigMap
  kubernetes Secret     for policy

kinds that it may look up:
  kubernetes Pod
  kubernetes Deployment in apps

rules:
  fixture/all    Says everything
  fixture/guard  Keeps things (protective)

settings:
  fixture.patience  How long to hold (duration, default 5)

imports:
  orchestrate:rules/log@1.0.0
  orchestrate:rules/types@1.0.0
",
        digest(FIXTURE),
        FIXTURE.len()
    );
    assert_eq!(with_fixture().run(&words("plugin inspect fixture.wasm")).stdout, expected);
    assert_eq!(Orchestrate::new().write("fixture.wasm", FIXTURE).run(&words("--plugin fixture.wasm")).stdout, expected);
}

#[test]
fn the_reference_of_the_bundled_rules_is_current() {
    let page = std::fs::read_to_string(orchestrate_harness::repository().join("docs/rules.md")).unwrap();
    let current = Orchestrate::new().run(&words("plugin list -o markdown")).succeeds().stdout;
    assert!(page == current, "run `cargo run -p orchestrate -- plugin list -o markdown > docs/rules.md`");
}

//! A rule that is wrong does not look like one that has nothing to say.

use orchestrate_harness::Orchestrate;

use crate::languages::{author, built};
use crate::support::words;

const SLIPS: &str = include_str!("fixture/slips.js");

/// The same without the slip that stops its build.
fn mended() -> String {
    SLIPS.lines().filter(|line| !line.contains("asses()")).collect::<Vec<_>>().join("\n")
}

#[test]
fn slips_in_answers_are_refused_or_shown_with_what_was_meant() {
    let more = r#"case "read": s.lables; break;
      case "far": yield { ...e, needs: key("Store", s.namespace, "mian") }; break;
      case "busy": for (let i = 0; i < b.settings.turns; i++); break;
      case "throw""#;
    let source = mended().replace(r#"case "throw""#, more);
    let source = source.replace("settings: { ", r#"settings: { turns: { accepts: "integer", summary: "how many" }, "#);
    let user = Orchestrate::new();
    user.write("slips.wasm", built(&source)).write("app.yaml", include_str!("stores/app.yaml"));
    let run = |slip: &str, rest: &str| {
        user.run(&words(&format!("--plugin slips.wasm --set slips.slip={slip} {rest} -f app.yaml")))
    };
    for (slip, exit, meant) in [
        ("gate", 2, "ready"),
        ("exist", 2, "exists"),
        ("strength", 2, "required"),
        ("use", 2, "uses"),
        ("dependant", 2, "dependent"),
        ("field", 2, "/spec/store"),
        ("read", 2, "labels"),
        ("nons", 0, "Store/shop/main"),
        ("lower", 0, "Store/shop/main"),
    ] {
        run(slip, "plan").exits(exit).says(&format!("did you mean {meant}?"));
    }
    run("far", "plan").succeeds().never_says("mian");
    run("far", "-v plan").succeeds().says("needs Store/shop/mian").says("did you mean Store/shop/main?");
    run("far", "explain Schema/shop/orders").succeeds().says("Store/shop/mian; did you mean Store/shop/main?");
    run("loop", "plan").exits(2).says("used up its fuel").says("--plugin-fuel 4").never_says("endless");
    user.write("orchestrate.toml", "plugin-fuel = 2");
    run("loop", "plan").exits(2).says("--plugin-fuel 8");
    run("loop", "plan --plugin-fuel 3").exits(2).says("--plugin-fuel 12");

    // The work grows by less than the span between the warning and the limit.
    let mut outcomes =
        (0..).map(|step| run("busy", &format!("plan --set slips.turns={:.0}", 2e6 * 1.25_f64.powi(step))));
    let first = outcomes.find(|outcome| outcome.stderr.contains("fuel")).unwrap();
    first.succeeds().says("% of its fuel in ordering; `--plugin-fuel 8`");
}

#[test]
fn slips_in_a_declaration_stop_the_build_or_the_load() {
    let author = author("node");
    let build = |source: &str| author.write("rules.js", source).run(&words("plugin build"));
    build(SLIPS).exits(2).says("did you mean assess?");
    build(&mended().replace(r#"group: G, kind: "Store""#, r#"group: "", kind: "application""#))
        .exits(2)
        .says(r#"add provider: "juju""#);
    build(&mended().replace(r#"group: G, kind: "Store""#, r#"group: "acid.zalan.do", kind: "postgresql""#)).succeeds();
    build(&mended().replace("group: G, kind", r#"provider: "Juju", group: G, kind"#)).succeeds();
    author.write("app.yaml", include_str!("stores/app.yaml"));
    author.run(&words("--plugin slips.wasm check app.yaml")).exits(2).says("did you mean juju?");
}

#[test]
fn a_package_in_commonjs_is_built_in_and_rules_in_it_are_told_what_to_write() {
    let author = author("node");
    let build = |source: &str| author.write("rules.js", source).run(&words("plugin build"));
    build(&mended().replace("export default", "module.exports =")).exits(2).says("write `export default` for");

    author.write("package.json", r#"{"type": "module", "dependencies": {"old": "1"}}"#);
    author.write("node_modules/old/package.json", "{}").write("node_modules/old/word.js", "exports.word = 'aged';");
    author.write("node_modules/old/index.js", "module.exports = require('./word').word;");
    build(&format!("import old from 'old';\n{}", mended().replace(r#"name: "slips""#, "name: old"))).succeeds();
    author.run(&words("plugin inspect aged.wasm")).succeeds().says("Common slips");
}

#[test]
fn an_endless_loop_does_not_get_the_fuel_of_a_large_input() {
    let schema = |at| format!("{{apiVersion: data.plat.example/v1, kind: Schema, metadata: {{name: s{at}}}}}\n---\n");
    let user = Orchestrate::new();
    user.write("slips.wasm", built(&mended())).write("app.yaml", (0..3000).map(schema).collect::<String>());
    let outcome = user.run(&words("--plugin slips.wasm --set slips.slip=loop plan app.yaml"));
    outcome.exits(2).says("even with only 100 of the 3000 resources").says("used up its fuel");
}

#[test]
fn a_state_that_juju_does_not_have_fails_a_check() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", "applications: {vault: {charm: vault, num_units: 1}, web: {charm: web, num_units: 1}}");
    let check = |after: &str| {
        user.write("orchestrate.toml", format!("[resource.'application/web']\nafter = 'application/{after}'"));
        user.run(&words("check bundle.yaml"))
    };
    check("vault is blocked").succeeds();
    check("vault is bloked").exits(2).says("did you mean blocked?");
    check("vault is sealed").exits(2).says("the states are active, blocked");
    check("elsewhere is bloked").exits(2).says("did you mean blocked?");
}

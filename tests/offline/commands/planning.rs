use orchestrate_harness::Orchestrate;
use serde_json::json;

use super::{SHOP, config_map, shop, steps};

#[test]
fn the_verbose_plan_groups_steps_and_leaves_implied_edges_out() {
    insta::assert_snapshot!(shop().run(&["plan", "-v", "shop.yaml"]).succeeds().stdout, @r#"
    At once
      apply  Namespace/shop

    Once Namespace/shop exists: it is in namespace shop [openshift/namespace]
      apply  Secret/shop/login

    Once Secret/shop/login exists: spec.template.spec.containers[0].envFrom[0].secretRef.name names Secret login [openshift/pod-config]
      apply  Deployment/shop/till

    3 to apply.
    "#);
    insta::assert_snapshot!(shop().run(&["plan", "-v", "--delete", "shop.yaml"]).succeeds().stdout, @r#"
    At once
      DELETE Deployment/shop/till

    Once Deployment/shop/till is gone: spec.template.spec.containers[0].envFrom[0].secretRef.name names Secret login [openshift/pod-config]
      DELETE Secret/shop/login

    Once Secret/shop/login is gone: it is in namespace shop [openshift/namespace]
      DELETE Namespace/shop

    3 to DELETE.
    "#);
}

#[test]
fn every_spelling_of_the_command_gives_the_same_bytes() {
    let shop = shop();
    let expected = shop.run(&["plan", "-o", "json", "shop.yaml"]).succeeds().stdout;
    for arguments in [
        &["--plugin", "openshift.wasm", "-o", "json", "shop.yaml"][..],
        &["-o", "json", "plan", "-f", "shop.yaml", "--plugin", "openshift"],
        &["plan", "-o", "json", "."],
        &["plan", "-o", "json", "shop.yaml", "shop.yaml"],
    ] {
        assert_eq!(shop.run(arguments).succeeds().stdout, expected, "{arguments:?}");
    }
    assert_eq!(shop.run_with_input(&["-o", "json", "-"], SHOP).succeeds().stdout, expected);
}

#[test]
fn without_plugins_only_the_hosts_own_annotations_order_anything() {
    let shop = shop();
    shop.write("more.yaml", config_map("a", "orchestrate/after: Namespace/shop"));
    let plan = shop.run(&["--no-bundled-plugins", "plan", "-o", "json", "."]).succeeds().json();
    let edges: Vec<_> =
        plan["steps"].as_array().unwrap().iter().flat_map(|step| step["after"].as_array().unwrap()).collect();
    let reason = "orchestrate/after names Namespace/shop";
    assert_eq!(
        edges,
        [&json!({"id": "Namespace/shop", "gate": "ready", "rule": "orchestrate/after", "reason": reason})]
    );
}

#[test]
fn only_and_keep_order_shape_the_plan() {
    let shop = shop();
    shop.write("more.yaml", config_map("a", "") + &config_map("b", ""));
    let only = shop.run(&["plan", "-o", "json", "--only", "Secret/shop/login", "."]).succeeds().json();
    assert_eq!(steps(&only), ["apply Namespace/shop", "apply Secret/shop/login"]);
    shop.run(&["plan", "--only", "Secret/login", "."]).exits(2).says("did you mean Secret/shop/login?");
    let chained = shop.run(&["plan", "-o", "json", "--keep-order", "more.yaml"]).succeeds().json();
    assert_eq!(chained["steps"][1]["after"][0]["id"], "ConfigMap/default/a");
}

#[test]
fn a_cycle_is_printed_with_each_edges_rule_and_line() {
    let orchestrate = Orchestrate::new();
    let after = |other| format!("orchestrate/after: ConfigMap/default/{other}");
    orchestrate.write("loop.yaml", config_map("a", &after("b")) + &config_map("b", &after("a")));
    insta::assert_snapshot!(orchestrate.run(&["plan", "loop.yaml"]).exits(2).stderr, @r#"
    error: a cycle of required edges: ConfigMap/default/a -> ConfigMap/default/b -> ConfigMap/default/a
      - loop.yaml:6: ConfigMap/default/a needs ConfigMap/default/b (ready): orchestrate/after names ConfigMap/default/b [orchestrate/after]
      - loop.yaml:12: ConfigMap/default/b needs ConfigMap/default/a (ready): orchestrate/after names ConfigMap/default/a [orchestrate/after]
      hint: take one of these references out
    "#);
}

#[test]
fn all_errors_of_an_input_come_in_one_run() {
    let orchestrate = Orchestrate::new();
    orchestrate
        .write("bad.yaml", config_map("a", "orchestrate/timeout: soon") + "---\napiVersion: v1\nmetadata: {name: b}\n");
    insta::assert_snapshot!(orchestrate.run(&["plan", "bad.yaml"]).exits(2).stderr, @r#"
    error: this object has no kind
     --> bad.yaml:8:1
      |
    8 | apiVersion: v1
      | ^^^^^^^^^^^^^^
    error: ConfigMap/default/a: orchestrate/timeout: "soon" is not a duration such as 90s or 20m, of a year at most
     --> bad.yaml:6:17
      |
    6 |   annotations: {orchestrate/timeout: soon}
      |                 ^^^^^^^^^^^^^^^^^^^^^^^^^^
    "#);
}

#[test]
fn an_id_outside_the_input_is_a_warning_offline() {
    let shop = shop();
    shop.write("more.yaml", config_map("a", "orchestrate/after: Deployment/shop/til"));
    shop.run(&["plan", "."]).succeeds().says("which is not in the input").says("did you mean Deployment/shop/till?");
}

#[test]
fn bad_usage_exits_with_2_and_says_what_to_do() {
    let shop = shop();
    shop.run(&["aply", "shop.yaml"]).exits(2).says("apply");
    shop.run(&["deploy", "shop.yaml"]).exits(2).says("unrecognized subcommand 'deploy'");
    shop.run(&["plan", "-n", "", "."]).exits(2).says(r#""" cannot name a namespace"#);
    shop.run(&["plan", "-n", "Shop", "."]).exits(2).says("lower-case");
    shop.run(&["apply", "--simulate", "--timeout", "0s", "."]).exits(2).says("a step needs some time");
    shop.run(&["explain", "Namespace/shop"]).exits(2).says("-f PATH");
    shop.run(&["plan"]).exits(2).says("there is no input");
    shop.run(&["plan", "nowhere.yaml"]).exits(2).says("nowhere.yaml");
    shop.run_with_input(&["plan", "-"], "# nothing\n").exits(2).says("the input is empty");
    shop.run(&["plan", "--disable-rule", "openshift/namespac", "."]).exits(2).says("did you mean openshift/namespace?");
    shop.run(&["plan", "--set", "juju.quiet-period=long", "."]).exits(2).says("takes a duration");
    shop.run(&["apply", "--simulate", "--prune", "."]).exits(2).says("--prune needs --name");
}

#[test]
fn with_a_plugin_and_no_input_it_describes_the_plugin() {
    Orchestrate::new().run(&["--plugin", "openshift.wasm"]).succeeds().says("services-first");
    let described = Orchestrate::new().run(&["--plugin", "juju", "-o", "json"]).succeeds().json();
    assert_eq!(described["plugins"][0]["name"], "juju");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let shop = shop();
    let outcome = orchestrate_harness::Outcome::from(shop.command(&["plan", "."]).stdout(writer).output().unwrap());
    assert_eq!(outcome.succeeds().stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_a_failure() {
    let shop = shop();
    for (arguments, code) in [(&["plan", "."][..], 1), (&["plan", "-ojson", "."], 1), (&["diff", "--simulate", "."], 2)]
    {
        let output = shop.command(arguments).stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        orchestrate_harness::Outcome::from(output).exits(code).says("cannot write to standard output");
    }
}

#[test]
fn text_from_a_file_reaches_neither_the_terminal_nor_the_ci_runner() {
    let orchestrate = Orchestrate::new();
    orchestrate.write("a.yaml", config_map("a", r#"orchestrate/after: "X/\e[2J##[error]""#));
    orchestrate.run(&["plan", "a.yaml"]).succeeds().says(r"X/\u{1b}[2J# #[error]").never_says("\u{1b}");
    orchestrate.run(&["plan", "--a\n::error::##[error].yaml"]).exits(2).says("\n: :error::# #[error].yaml");
}

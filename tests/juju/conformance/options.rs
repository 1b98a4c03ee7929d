//! An application's options, constraints, bindings and annotations.

use orchestrate_harness::conformance::{Model, both_ways, case, entries};
use serde_json::json;

use super::{IMPATIENT, bundle, pods};

#[test]
fn float_option_4() {
    both_ways(&[], |model| {
        model.pack("plain").apply(
            "applications:
  half: {charm: plain, options: {ratio: 0.5, motd: '0.5', count: 2, debug: true}}
  whole: {charm: plain, options: {ratio: 2}}
  local: {charm: ./plain.charm, options: {ratio: 0.5}}",
        );
        let ratios = ["half", "whole", "local"].map(|name| model.options(name)["ratio"].as_f64());
        assert_eq!(ratios, [0.5, 2.0, 0.5].map(Some));
        let half = model.options("half");
        assert_eq!(json!([half["motd"], half["count"], half["debug"]]), json!(["0.5", 2, true]));
        model.assert_converged();
    });
}

#[test]
fn option_equal_to_old_default() {
    both_ways(&[], |model| {
        model.apply(&bundle("late: {charm: web}, early: {charm: web, options: {count: 1}}, free: {charm: web}"));
        model.apply(
            "applications:
  late: {charm: web, channel: edge, options: {count: 1}}
  early: {charm: web, channel: edge, options: {count: 1}}
  free: {charm: web, channel: edge}",
        );
        assert_eq!(["late", "early", "free"].map(|name| model.options(name)["count"].clone()), [1, 1, 5]);
        if let Some(shown) = model.juju("config", &["late", "count"]) {
            assert_eq!(shown.succeeds().stdout.trim(), "1");
        }
    });
}

#[test]
fn application_config() {
    both_ways(&[], |model| {
        for _ in 0..2 {
            model.apply(&bundle("app: {charm: plain, options: {trust: true}}"));
            assert_eq!(model.options("app")["trust"], true);
        }
        model.apply(&bundle("app: {charm: plain}"));
        assert_eq!(model.options("app")["trust"], false);
    });
}

#[test]
fn application_config_on_kubernetes() {
    both_ways(&["2.9", "3.6", "kubernetes"], |model| {
        let options = "{juju-external-hostname: web.example, kubernetes-service-type: cluster}";
        model.apply(&pods(&format!("app: {{charm: kplain, scale: 0, options: {options}}}")));
        assert_eq!(model.options("app")["juju-external-hostname"], "web.example");
        model.assert_converged();
        model.apply(&pods("app: {charm: kplain, scale: 0}"));
        assert!(model.options("app")["juju-external-hostname"].is_null());
    });
}

#[test]
fn model_constraints_4() {
    both_ways(&[], |model| {
        model.call("ModelConfig.SetModelConstraints", json!({"application": "", "constraints": {"root-disk": 20480}}));
        model.apply(&bundle("app: {charm: plain, constraints: mem=4G}"));
        assert_eq!(model.constraints("app")["mem"], 4096);
        model.assert_converged();
    });
}

#[test]
fn misleading_words_for_new_constraints() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.apply(&bundle("app: {charm: plain, constraints: mem=1G}"));
        model.input(&bundle("app: {charm: plain, constraints: mem=2G}")).run("diff .").exits(1).never_says("arch");
        model.run("apply .").succeeds();
        assert_eq!(model.constraints("app"), json!({"arch": "amd64", "mem": 2048}));
    });
}

#[test]
fn default_binding_not_moved() {
    both_ways(&[], |model| {
        model.add_space("inner");
        model.apply(&bundle("app: {charm: web, bindings: {'': inner, site: inner}}"));
        model.apply(&bundle("app: {charm: web, bindings: {'': alpha, site: inner}}"));
        let application = model.application("app");
        let inner = entries(&application["endpoint-bindings"]).filter(|(_, space)| *space != "alpha");
        assert_eq!(Vec::from_iter(inner.map(|(endpoint, _)| endpoint)), ["site"]);
        model.assert_converged();
    });
}

#[test]
fn small_mismatches_annotations_merge() {
    case(&[], |site| {
        let (model, tag) = (site.model().with_writer(), "application-app");
        model.apply(&bundle("app: {charm: plain, annotations: {ours: a}}"));
        model.call("Annotations.Set", json!({"annotations": [{"entity": tag, "annotations": {"theirs": "b"}}]}));
        model.assert_converged();
        model.apply(&bundle("app: {charm: plain, annotations: {ours: c}}"));
        let read = model.call("Annotations.Get", json!({"entities": [{"tag": tag}]}));
        assert_eq!(read["results"][0]["annotations"], json!({"ours": "c", "theirs": "b", "orchestrate/seen": "true"}));
    });
}

/// `input` takes the number of units and the options.
fn roll_back_with_fewer_units(model: &Model, input: impl Fn(u32, &str) -> String) {
    model.input(&input(2, "{fail: config-changed}")).run(&format!("apply {IMPATIENT} .")).exits(1);
    let statuses =
        || Vec::from_iter(model.units("bad").into_values().map(|it| it["workload-status"]["status"].clone()));
    model.eventually("two failed units", || statuses() == ["error"; 2]);
    model.apply(&input(1, "{}"));
    assert_eq!(statuses(), ["active"]);
}

#[test]
fn update_waits_for_removal() {
    both_ways(&[], |model| {
        roll_back_with_fewer_units(model, |units, options| {
            bundle(&format!("bad: {{charm: cache, num_units: {units}, options: {options}}}"))
        });
    });
}

#[test]
fn update_waits_for_removal_on_kubernetes() {
    case(&["kubernetes"], |site| {
        roll_back_with_fewer_units(&site.kubernetes_model().with_writer(), |scale, options| {
            pods(&format!("bad: {{charm: kplain, scale: {scale}, options: {options}}}"))
        });
    });
}

#[test]
fn a_dropped_option_reaches_the_units() {
    case(&[], |site| {
        let model = site.model();
        model.apply(&bundle(
            "web: {charm: web, num_units: 1, options: {needs: db}, annotations: {orchestrate/expect-status: blocked}}",
        ));
        model.apply(&bundle("web: {charm: web, num_units: 1}"));
        assert_eq!(model.units("web")["web/0"]["workload-status"]["status"], "active");
        model.assert_converged();
    });
}

//! Removals that meet failed hooks, lost agents and what has gone already.

use std::time::Duration;

use orchestrate_harness::conformance::{Site, both_ways, case};
use orchestrate_harness::juju::Fault;

use super::{IMPATIENT, bundle};

const FORCE: &str = "delete --yes --name test --force-removal --max-wait 1s";

fn related(options: &str, relations: &str) -> String {
    let applications = bundle(&format!("web: {{charm: web, num_units: 1, options: {options}}}, db: {{charm: db}}"));
    format!("{applications}\nrelations: [{relations}]")
}

#[test]
fn stop_hooks_skipped() {
    both_ways(&["races"], |model| {
        model.apply(
            "applications: {web: {charm: web, num_units: 2}, db: {charm: db, num_units: 1}}
relations: [['web:db', 'db:db']]",
        );
        model.run("delete --yes .").succeeds();
        model.assert_empty();
        // A real Juju 4 loses this race for about one unit in ten, also under `juju remove-application`.
        let least = if Site::is_real() && model.site.version.number().starts_with('4') { 2 } else { 3 };
        assert!(model.ran("stop").len() >= least, "only {:?} stopped", model.ran("stop"));
    });
}

#[test]
fn stuck_deletion_unexplained() {
    both_ways(&[], |model| {
        let options = "{fail: db-relation-broken}";
        model.apply_and_prune(&related(options, "['web:db', 'db:db']"));
        model.input(&related(options, ""));
        for line in ["apply --yes --name test --prune .", "delete --yes --name test"] {
            let outcome = model.run(&format!("{line} {IMPATIENT}")).exits(1).never_says("timed out");
            outcome.says("web/0: hook failed: \"db-relation-broken\"").says("--force-removal");
            assert_eq!(model.relations(), ["web:db db:db"]);
        }
        model.run(FORCE).succeeds();
        model.assert_empty();
    });
}

/// Juju 4 does not wait for this hook.
#[test]
fn stuck_deletion_unexplained_for_a_stop_hook() {
    case(&["2.9", "3.6"], |site| {
        let model = site.model();
        model.apply(&bundle("app: {charm: plain, num_units: 1, options: {fail: stop}}"));
        let outcome = model.run(&format!("delete --yes {IMPATIENT} .")).exits(1).never_says("timed out");
        outcome.says("app/0: hook failed: \"stop\"").says("--force-removal");
        assert_eq!(model.names("applications"), ["app"]);
    });
}

#[test]
fn stuck_deletion_unexplained_for_a_lost_agent() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.apply_and_prune(&related("{}", "['web:db', 'db:db']"));
        site.simulator().unwrap().lose_agent(&model.name, "0");
        let outcome = model.run(&format!("delete --yes --name test {IMPATIENT} .")).exits(1).never_says("timed out");
        outcome.says("web/0: its agent is lost").says("--force-removal");
        model.run(FORCE).succeeds();
        model.assert_empty();
    });
}

#[test]
fn errors_without_codes_4() {
    both_ways(&["4.0"], |model| {
        model.apply_and_prune(
            "machines: {'0': {}, '1': {}}
applications: {a: {charm: plain, num_units: 1, to: ['0']}, b: {charm: plain, num_units: 1, to: ['lxd:1']}}",
        );
        let distant = model.operator.with_latency(Duration::from_millis(if Site::is_real() { 250 } else { 100 }));
        model.run_as(&distant, "delete --yes --name test --force-removal").succeeds();
        model.assert_empty();
    });
}

#[test]
fn errors_without_codes_4_when_another_client_was_first() {
    case(&["4.0", "simulator"], |site| {
        let model = site.future_model();
        let plan = r#"resource "juju_model" "it" { name = "$MODEL" }"#;
        model.apply(plan);
        let is_overtaken = |call: &str| call.contains(".Destroy") || call.ends_with(".AddRelation");
        let controller = site.simulated.as_ref().unwrap();
        controller.set_faults(move |call| if is_overtaken(call) { Fault::Overtaken } else { Fault::None });
        model.apply(
            "machines: {'0': {}}
applications: {web: {charm: web, num_units: 1, to: ['lxd:0']}, db: {charm: db, offers: {sql: {endpoints: [db]}}}}
relations: [[web, db]]",
        );
        assert_eq!(model.relations(), ["web:db db:db"]);
        model.run("delete --yes .").succeeds();
        model.assert_empty();
        model.input(plan).run("delete --yes .").succeeds();
        assert_eq!(model.uuid(), None);
    });
}

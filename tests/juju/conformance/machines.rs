//! Machines, and which units fit on them.

use orchestrate_harness::conformance::{both_ways, case, text};
use orchestrate_harness::juju::Fault;
use serde_json::json;

use super::bundle;

const LAST_UNIT: &str = "which Juju removes with its last unit";

#[test]
fn existing_machine_lost_silently() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.add_machine("22.04");
        model.apply(&format!(
            r#"resource "juju_application" "it" {{
  for_each = toset(["a", "b"])
  name     = each.key
  model    = "{}"
  machines = ["0"]
  charm {{ name = "plain" }}
}}"#,
            model.path()
        ));
        model.run("delete --dry-run .").succeeds().says(&format!("machine 0, {LAST_UNIT}")).says("not ours");
        model.run("delete --yes .").succeeds().says("not ours");
        model.assert_empty();
    });
}

#[test]
fn add_unit_inconsistent_state_for_machines() {
    both_ways(&["3.6", "races"], |model| {
        let applications = Vec::from_iter((0..3).map(|number| format!("app{number}: {{charm: plain}}"))).join(", ");
        let placed = "placed: {charm: plain, num_units: 1, to: ['0']}";
        model.apply(&format!("machines: {{'0': {{}}}}\n{}", bundle(&format!("{applications}, {placed}"))));
        assert_eq!((model.names("applications").len(), model.names("machines").len()), (4, 1));
    });
}

#[test]
fn arch_of_machine() {
    both_ways(&["arm64"], |model| {
        model.apply(
            "machines: {'0': {base: ubuntu@22.04, constraints: arch=arm64}}
applications: {app: {charm: plain, num_units: 1, to: ['0']}}",
        );
        let charm = &model.application("app")["charm"];
        assert!(text(charm).starts_with("ch:arm64/") && text(charm).ends_with("plain-11"), "{charm}");
        model.assert_converged();
    });
}

#[test]
fn base_of_machine_4() {
    both_ways(&[], |model| {
        model.input(
            "machines: {'0': {base: ubuntu@22.04}}
applications: {app: {charm: plain, base: ubuntu@24.04, num_units: 1, to: ['0']}}",
        );
        let refused = model.run("apply .");
        model.assert_untouched();
        refused.exits(2).says("base does not match");
    });
}

#[test]
fn small_mismatches_machines_that_4_cannot_make() {
    case(&["4.0"], |site| {
        let model = site.model();
        for (argument, words) in [
            (r#"placement = "zone=a""#, "no cloud directive"),
            (r#"placement = "kvm""#, "no kvm containers"),
            (r#"disks = "1G""#, "without its disks"),
        ] {
            model.input(&format!("resource \"juju_machine\" \"it\" {{\nmodel = \"$MODEL\"\n{argument}\n}}"));
            model.run("apply .").exits(2).says(words);
            model.assert_untouched();
        }
    });
}

#[test]
fn misleading_words_for_machines_that_stay() {
    case(&[], |site| {
        let (model, machines) = (site.model().with_writer(), "machines: {'0': {}, '1': {}}\n");
        let input = |name: &str, to: &str| {
            let first = format!("{name}: {{charm: plain, num_units: 1, to: ['0']}}");
            machines.to_owned() + &bundle(&format!("{first}, mover: {{charm: db, num_units: 1, to: ['{to}']}}"))
        };
        model.apply_and_prune(&input("old", "1"));
        let before = model.names("machines");
        model.input(&input("new", "lxd:1")).run("diff --name test --prune .").exits(1).never_says(LAST_UNIT);
        model.run("apply --yes --name test --prune .").succeeds().never_says(LAST_UNIT);
        assert_eq!(model.names("machines"), before);
    });
}

#[test]
fn misleading_words_for_machines_that_juju_made() {
    case(&[], |site| {
        let model = site.model();
        model.apply(&bundle("app: {charm: plain, base: ubuntu@22.04}"));
        let placement = json!([{"scope": "lxd", "directive": ""}]);
        model.call("Application.AddUnits", json!({"application": "app", "num-units": 1, "placement": placement}));
        model.input("{machines: {'0': {}}, applications: {app: {charm: plain, num_units: 1, to: ['lxd:0']}}}");
        model.run("wait .").succeeds();

        let outcome = model.run("delete --yes .").succeeds().never_says("Juju removes machine 0 ");
        let kept = outcome.stdout.lines().chain(outcome.stderr.lines()).filter(|line| line.contains("kept"));
        assert_eq!(kept.filter(|line| line.contains("lxd") || line.contains("machine/app")).count(), 0, "{outcome:?}");
        model.eventually("no container", || model.status()["machines"]["0"]["containers"]["0/lxd/0"].is_null());
    });
}

#[test]
fn a_machine_that_terraform_has_moved_keeps_its_unit() {
    case(&[], |site| {
        let model = site.model();
        let plan = |name: &str, repeat: &str, instance: &str, moves: &[[&str; 2]]| {
            let moved =
                |[from, to]: &[&str; 2]| format!("moved {{\nfrom = juju_machine.{from}\nto = juju_machine.{to}\n}}\n");
            format!(
                "resource \"juju_machine\" \"{name}\" {{\nmodel = \"$MODEL\"\n{repeat}\n}}\n\
                 resource \"juju_application\" \"db\" {{\nmodel = \"$MODEL\"\ncharm {{ name = \"db\" }}\n\
                 machines = [juju_machine.{name}{instance}.machine_id]\n}}\n{}",
                String::from_iter(moves.iter().map(moved))
            )
        };
        model.apply_and_prune(&plan("a", "", "", &[]));
        for input in [
            plan("a", "count = 1", "[0]", &[]),
            plan("c", "count = 1", "[0]", &[["b", "c"], ["a", "b"]]),
            plan("c", "for_each = {x = 1}", "[\"x\"]", &[["c[0]", "c[\"x\"]"]]),
        ] {
            model.apply_and_prune(&input);
            assert_eq!(Vec::from_iter(model.units("db").into_keys()), ["db/0"], "{input}");
            assert_eq!(model.names("machines"), ["0"]);
        }
        model.run("delete --yes --name test").succeeds();
        model.assert_empty();
    });
}

#[test]
fn a_call_for_machines_that_juju_4_abandoned_halfway_is_finished() {
    case(&["simulator", "4.0"], |site| {
        let model = site.model();
        let machines = "machines: {'0': {base: ubuntu@24.04}, '1': {base: ubuntu@24.04}}";
        model.input(&format!("{machines}\n{}", bundle("db: {charm: db, num_units: 2, to: ['0', '1']}")));
        super::signs::kill_run_within(&model, "apply .", |call| call.ends_with("AddMachines"), Fault::Ignored);
        // This stands for the one machine that the call got to.
        model.add_machine("24.04");
        model.run("apply .").succeeds();
        assert_eq!((model.names("machines"), model.units("db").len()), (vec!["0".into(), "1".into()], 2));
    });
}

#[test]
fn a_new_unit_does_not_land_on_an_empty_machine_that_is_pruned() {
    for storage in ["", "storage_directives = {data = \"rootfs\"}"] {
        case(&["simulator"], |site| {
            let model = site.model();
            let db = |units: u32| {
                format!(
                    "resource \"juju_application\" \"db\" {{\nmodel = \"$MODEL\"\nname = \"db\"\n\
                     charm {{ name = \"disks\" }}\nunits = {units}\n{storage}\n}}\n"
                )
            };
            model.apply_and_prune(&format!("resource \"juju_machine\" \"m\" {{\nmodel = \"$MODEL\"\n}}\n{}", db(0)));
            assert_eq!(model.names("machines"), ["0"]);
            // The removal is held up, so that a unit which does not wait gets there first.
            let mut refusals = 0..2;
            let mut is_held = move |call: &str| call.contains("DestroyMachine") && refusals.next().is_some();
            let controller = site.simulated.as_ref().unwrap();
            controller.set_faults(move |call| if is_held(call) { Fault::Busy } else { Fault::None });
            model.apply_and_prune(&db(1));
            assert_eq!((model.names("machines"), model.units("db").len()), (vec!["1".into()], 1));
        });
    }
}

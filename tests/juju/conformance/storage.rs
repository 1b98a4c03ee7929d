//! Storage: what goes with a unit, and what stays.

use orchestrate_harness::conformance::{Model, both_ways, case};
use serde_json::json;

use super::{IMPATIENT, briefly, bundle, pods};

#[track_caller]
fn await_storage(model: &Model, statuses: &[&str]) {
    model.eventually(&format!("storage that is {statuses:?}"), || model.storage().values().eq(statuses));
}

#[test]
fn filesystem_not_persistent() {
    both_ways(&["detachable"], |model| {
        let pool = model.add_pool("detachable");
        let input = |units| bundle(&format!("app: {{charm: disks, num_units: {units}, storage: {{data: '{pool}'}}}}"));
        model.apply(&input(2));
        model.apply(&input(1));
        model.run("delete --yes .").succeeds().says("is detached and stays");
        model.assert_empty();
        await_storage(model, &["detached"; 2]);
    });
}

#[test]
fn detached_storage_left_by_a_removal_that_is_under_way() {
    case(&["simulator"], |site| {
        let (model, controller) = (site.model(), site.simulated.as_ref().unwrap());
        let storage = format!("storage: {{data: '{}'}}", model.add_pool("detachable"));
        model.apply(&bundle(&format!("app: {{charm: disks, num_units: 1, {storage}, options: {{fail: stop}}}}")));
        model.run(&format!("delete --yes {IMPATIENT} .")).exits(1);
        // The operator lets the unit go once the second run has found it dying.
        std::thread::scope(|scope| {
            controller.calls();
            let mut second = model.command(&site.admin, "delete --yes --destroy-storage .");
            let second = scope.spawn(move || second.output().unwrap());
            model.eventually("a look at storage", || controller.calls().iter().any(|it| it.0 == "Storage.ListPools"));
            model.call("Application.ResolveUnitErrors", json!({"all": true}));
            assert!(second.join().unwrap().status.success());
        });
        await_storage(&model, &[]);
    });
}

#[test]
fn filesystem_not_persistent_on_kubernetes() {
    both_ways(&["kubernetes"], |model| {
        model.apply_and_prune(&pods("db: {charm: kdb, scale: 1}"));
        model.apply_and_prune(&pods("app: {charm: kplain, scale: 0}"));
        assert_eq!(model.names("applications"), ["app"]);
        await_storage(model, &["detached"]);
    });
}

#[test]
fn filesystem_not_persistent_where_it_is_bound_to_its_machine() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.apply(&bundle("app: {charm: disks, num_units: 1}"));
        model.run("delete --yes .").exits(2).says("--destroy-storage");
        assert_eq!(model.units("app").len(), 1);
        model.run("delete --yes --destroy-storage .").succeeds();
        await_storage(&model, &[]);
    });
}

#[test]
fn detached_storage_left() {
    both_ways(&["kubernetes"], |model| {
        let input = |scale| pods(&format!("db: {{charm: kdb, scale: {scale}}}"));
        model.apply(&input(2));
        model.input(&input(1)).run("apply --yes --destroy-storage .").succeeds();
        await_storage(model, &["attached"]);

        let id = model.storage().into_keys().next().unwrap();
        model.apply(&input(0)).says(&format!("{id} is detached"));
        await_storage(model, &["detached"]);
        model.run("delete --yes --destroy-storage .").succeeds().says(&format!("{id} is detached"));
        await_storage(model, &["detached"]);
    });
}

#[test]
fn stranded_unit_stays_dying() {
    both_ways(&[], |model| {
        model.pack("disks").input(
            "machines: {'0': {base: ubuntu@24.04}}
applications: {app: {charm: ./disks.charm, base: ubuntu@22.04, num_units: 1, to: ['0']}}",
        );
        let refused = model.run("apply .");
        model.assert_untouched();
        refused.exits(2).says("base does not match");
    });
}

#[test]
fn stranded_unit_stays_dying_where_only_juju_can_tell() {
    case(&["2.9", "3.6", "static"], |site| {
        let model = site.model().with_writer();
        let pool = model.add_pool("static");
        let application = format!("app: {{charm: blocks, num_units: 1, to: ['0'], storage: {{devices: '{pool}'}}}}");
        model.input(&format!("machines: {{'0': {{}}}}\n{}", bundle(&application)));
        model.run("apply .").exits(1).says("does not support dynamic storage");
        model.eventually("no unit", || model.application("app")["units"]["app/0"].is_null());
        model.run("delete --yes .").succeeds();
        model.assert_empty();
    });
}

#[test]
fn storage_list_fails() {
    case(&["2.9", "3.6"], |site| {
        let model = site.model().with_writer();
        model.apply(&bundle("app: {charm: disks, base: ubuntu@22.04}"));
        model.add_machine("24.04");
        let misplaced = json!({"application": "app", "num-units": 1, "placement": [{"scope": "#", "directive": "0"}]});
        model.try_call("Application.AddUnits", misplaced).unwrap_err();
        model.try_call("Storage.ListStorageDetails", json!({"filters": [{}]})).unwrap_err();

        model.run("status").exits(1).says("app/0");
        model.run(&briefly("wait")).exits(1).says("app/0");
        model.run("delete --yes --destroy-storage --force-removal --max-wait 1s .").succeeds();
        assert_eq!(model.names("applications"), super::NONE);
    });
}

/// Juju 4.0.10 asks the cloud for no such disks, wherever the unit goes.
#[test]
fn spare_machine_static_storage() {
    both_ways(&["2.9", "3.6", "static"], |model| {
        model.apply(&format!(
            "machines: {{'0': {{}}}}
applications:
  mon: {{charm: plain, num_units: 1, to: ['0']}}
  osd: {{charm: blocks, num_units: 1, storage: {{devices: '{}'}}}}",
            model.add_pool("static")
        ));
        let hosts = [("mon", "mon/0"), ("osd", "osd/0")].map(|(name, unit)| model.units(name)[unit]["machine"].clone());
        assert_eq!(json!(model.names("machines")), json!(hosts));
        await_storage(model, &["attached"]);
    });
}

#[test]
fn stranded_unit_stays_dying_on_kubernetes() {
    case(&["kubernetes"], |site| {
        let model = site.kubernetes_model().with_writer();
        model.input(&pods("db: {charm: kdb, scale: 1, constraints: mem=500T}")).run("apply --no-wait .").succeeds();
        model.run("delete --yes --destroy-storage .").succeeds();
        model.assert_empty();
    });
}

#[test]
fn storage_that_is_yet_to_be_provisioned_needs_no_leave_to_be_destroyed() {
    case(&["kubernetes"], |site| {
        let model = site.kubernetes_model();
        model.input(&pods("db: {charm: kdb, scale: 1, constraints: mem=500T}")).run("apply --no-wait .").succeeds();
        await_storage(&model, &["pending"]);
        model.run("delete --yes .").succeeds();
        model.assert_empty();
    });
}

/// Juju 4.0.10 gives a subordinate no storage.
#[test]
fn a_subordinates_storage_does_not_go_unasked_with_its_relation_or_its_principal() {
    case(&["2.9", "3.6"], |site| {
        let model = site.model();
        let both = bundle("app: {charm: plain, num_units: 1}, sub: {charm: recorder}");
        model.apply_and_prune(&format!("{both}\nrelations: [[app, sub]]"));
        await_storage(&model, &["attached"]);
        let scaled = format!("{}\nrelations: [[app, sub]]", both.replace("num_units: 1", "num_units: 0"));
        for input in [&both, &scaled, &bundle("sub: {charm: recorder}")] {
            let refused = super::apply_as(&model, "test", input);
            assert_eq!((model.units("sub").len(), model.storage().len()), (1, 1));
            refused.exits(2).says("--destroy-storage");
        }
        model.input(&both).run("apply --yes --name test --prune --destroy-storage .").succeeds();
        await_storage(&model, &[]);
    });
}

/// Juju 4 destroys such storage with its unit.
#[test]
fn storage_that_a_unit_left_behind_does_not_go_unasked_with_its_machine() {
    case(&["2.9", "3.6"], |site| {
        let model = site.model();
        let input = |more: &str| {
            format!(
                "machines: {{'0': {{}}}}\n{}",
                bundle(&format!("app: {{charm: plain, num_units: 1, to: ['0']}}, {more}"))
            )
        };
        model.apply_and_prune(&input("db: {charm: disks, num_units: 1, to: ['0']}"));
        model.call("Application.DestroyApplication", json!({"applications": [{"application-tag": "application-db"}]}));
        model.eventually("no db", || model.names("applications") == ["app"]);
        let refused = super::apply_as(&model, "test", &bundle("app: {charm: plain, num_units: 0}"));
        assert_eq!((model.names("machines").len(), model.storage().len()), (1, 1));
        refused.exits(2).says("data/0").says("--destroy-storage");
        model.run("apply --yes --name test --prune --destroy-storage .").succeeds();
        await_storage(&model, &[]);
    });
}

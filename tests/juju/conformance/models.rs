//! Models that a plan makes, changes and deletes.

use orchestrate_harness::conformance::{Model, case, items, text};
use serde_json::json;

use super::{briefly, bundle};

fn plan(config: &str) -> String {
    let config =
        format!("charmhub-url = \"$STORE\"\nenable-os-refresh-update = false\nenable-os-upgrade = false\n{config}");
    format!("resource \"juju_model\" \"it\" {{\nname = \"$MODEL\"\nconfig = {{\n{config}\n}}\n}}")
}

#[test]
fn authorized_keys() {
    let key = |filler: &str, comment| format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{} {comment}", filler.repeat(43));
    case(&[], |site| {
        let (model, user, keys) = (site.future_model(), &site.admin.user, [key("B", "ours"), key("C", "theirs")]);
        model.apply(&plan(&format!("authorized-keys = \"{}\"", keys[0])));
        model.call("KeyManager.AddKeys", json!({"user": user, "ssh-keys": [keys[1]]}));
        model.run("apply .").succeeds();
        let listed =
            model.call("KeyManager.ListKeys", json!({"entities": {"entities": [{"tag": user}]}, "mode": true}));
        let held = Vec::from_iter(items(&listed["results"][0]["result"]).map(|key| text(key).trim()));
        assert!(keys.iter().all(|key| held.contains(&key.as_str())), "{listed}");
        model.assert_converged();
    });
}

#[test]
fn model_config_drift() {
    case(&[], |site| {
        let model = site.future_model();
        model.apply(&plan("resource-tags = \"a=b c=d\"\nupdate-status-hook-interval = \"3m\""));
        assert_eq!(model.setting("update-status-hook-interval"), "3m");
        model.assert_converged();

        model.input(&plan("")).run("diff .").exits(1);
        model.run("apply .").succeeds();
        assert_eq!(model.setting("update-status-hook-interval"), "5m");
        assert!(model.setting("resource-tags")["a"].is_null());
        model.assert_converged();
    });
}

/// A model of the plan that holds nothing but detached storage.
fn with_detached_storage(model: &Model) {
    model.apply(&plan(""));
    let pool = model.add_pool("detachable");
    model.apply(&bundle(&format!("app: {{charm: disks, num_units: 1, storage: {{data: '{pool}'}}}}")));
    model.call("Application.DestroyApplication", json!({"applications": [{"application-tag": "application-app"}]}));
    model.eventually("detached storage", || model.storage().values().eq(["detached"]));
    model.eventually("no application", || model.names("applications").is_empty());
    model.input(&plan(""));
}

#[test]
fn detached_storage_holds_model_4() {
    case(&["detachable"], |site| {
        let model = site.future_model();
        with_detached_storage(&model);
        // This refusal is the only guard, since Juju 4 destroys a model's storage unasked.
        model.run("delete --yes .").exits(2).says("--destroy-storage");
        assert_eq!(model.storage().len(), 1);
        model.run("delete --yes --destroy-storage .").succeeds();
        assert_eq!(model.uuid(), None);
    });
}

#[test]
fn detached_storage_holds_model_4_names_what_holds_a_model() {
    case(&["simulator"], |site| {
        let model = site.future_model();
        model.apply(&plan(""));
        model.apply(&bundle("app: {charm: cache, num_units: 1}"));
        site.simulator().unwrap().lose_agent(&model.name, "0");
        model.run(&briefly("delete --yes .")).exits(1);
        model.input(&plan("")).run(&briefly("delete --yes .")).exits(1).says("still holds application app");
        assert!(model.uuid().is_some());
    });
}

#[test]
fn misleading_words_for_a_model_that_goes() {
    case(&["races"], |site| {
        let model = site.future_model();
        model.apply(&plan(""));
        model.add_machine("22.04");
        model.call("MachineManager.DestroyMachineWithParams", json!({"machine-tags": ["machine-0"]}));
        model.run("delete --yes .").succeeds().never_says("retrying");
        assert_eq!(model.uuid(), None);
    });
}

#[test]
fn a_model_is_not_deleted_with_anything_foreign_or_kept_in_it() {
    case(&[], |site| {
        let model = site.future_model();
        model.apply_and_prune(&plan(""));
        let delete = || model.run("delete --yes --name test");
        model.apply(&bundle("theirs: {charm: plain}"));
        delete().exits(2).says("application/theirs");
        model.run("apply --name other .").succeeds();
        delete().exits(2).says("belongs to other");
        model.run("delete --yes --name other").succeeds();
        model.add_machine("22.04");
        delete().exits(2).says("machine/0");
        super::annotate(&model, "machine-0", json!({"orchestrate/keep": "Yes"}));
        delete().succeeds().says("which is kept");
        assert_eq!(model.names("machines"), ["0"]);
    });
}

#[test]
fn a_model_goes_with_the_pool_that_its_plan_made() {
    case(&[], |site| {
        let model = site.future_model();
        let pool = "resource \"juju_storage_pool\" \"it\" {\nmodel_uuid = juju_model.it.uuid\nname = \"fast\"\nstorage_provider = \"tmpfs\"\n}";
        model.apply(&format!("{}\n{pool}", plan("")));
        model.run("delete --yes .").succeeds();
        assert_eq!(model.uuid(), None);
    });
}

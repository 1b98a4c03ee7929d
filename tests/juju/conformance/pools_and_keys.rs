//! Storage pools and SSH keys.

use orchestrate_harness::conformance::{Model, case, items};
use orchestrate_harness::juju::Version;
use serde_json::{Value, json};

use super::{apply_as, resource};

fn pool(model: &Model, name: &str) -> Option<Value> {
    let listed = model.call("Storage.ListPools", json!({"filters": [{}]}));
    items(&listed["results"][0]["storage-pools"]).find(|it| it["name"] == name).cloned()
}

fn with_pool(model: &Model, name: &str, tier: &str, units: u32) -> String {
    let provider = model.site.has("detachable").unwrap();
    let pool = format!("name = \"{name}\"\nstorage_provider = \"{provider}\"\nattributes = {{ tier = \"{tier}\" }}");
    let application =
        format!("charm {{ name = \"disks\" }}\nunits = {units}\nstorage_directives = {{ data = \"{name},1G\" }}");
    resource("application", "app", &application) + &resource("storage_pool", "it", &pool)
}

#[test]
fn a_pool_comes_before_its_storage_and_goes_after() {
    case(&["detachable"], |site| {
        let (model, is_four) = (site.model().with_writer(), site.version == Version::V4);
        model.apply_and_prune(&with_pool(&model, "fast", "gold", 1)).never_says("retrying");
        assert_eq!((&pool(&model, "fast").unwrap()["attrs"]["tier"], model.storage().len()), (&json!("gold"), 1));
        model.assert_converged();

        let changed = apply_as(&model, "test", &with_pool(&model, "fast", "silver", 1));
        _ = if is_four { changed.exits(2).says("cannot change a storage pool") } else { changed.succeeds() };
        assert_eq!(pool(&model, "fast").unwrap()["attrs"]["tier"], if is_four { "gold" } else { "silver" });
        model.run("delete --yes --destroy-storage --name test").succeeds();
        assert_eq!(pool(&model, "fast").is_some(), is_four);
    });
}

#[test]
fn a_pool_stays_with_its_detached_storage_and_a_foreign_one_as_it_is() {
    case(&["detachable"], |site| {
        let model = site.model();
        model.add_pool("detachable");
        model.input(&with_pool(&model, "test", "gold", 0)).run("apply .").exits(2).says("--adopt");
        model.assert_untouched();
        model.apply(&with_pool(&model, "fast", "gold", 1));
        model.run("delete --yes .").succeeds().says("kept");
        assert!(pool(&model, "fast").is_some() && model.storage().len() == 1);
    });
}

#[test]
fn only_the_keys_that_a_run_added_are_removed() {
    let key = |filler: &str| format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{} key-{filler}", filler.repeat(43));
    let plan = |fillers: &[&str]| {
        String::from_iter(fillers.iter().map(|it| resource("ssh_key", it, &format!("payload = \"{}\\n\"", key(it)))))
    };
    case(&[], |site| {
        let (model, user) = (site.model().with_writer(), &site.admin.user);
        let held = || {
            let listed =
                model.call("KeyManager.ListKeys", json!({"entities": {"entities": [{"tag": user}]}, "mode": true}));
            // Juju 4 keeps the comment that a user first gave a key, on any model.
            Vec::from_iter(["B", "C", "D"].into_iter().filter(|it| listed.to_string().contains(&it.repeat(43))))
        };
        model.call("KeyManager.AddKeys", json!({"user": user, "ssh-keys": [key("B")]}));
        model.input(&plan(&["B", "C", "D"])).run("apply .").exits(2).says("only an admin");
        let run = |line| model.run_as(&site.admin, line).succeeds();
        run("apply --name test .");
        assert_eq!(held(), ["B", "C", "D"]);
        run("diff .");
        model.input(&plan(&["B", "C"]));
        run("apply --yes --name test --prune .");
        assert_eq!(held(), ["B", "C"]);
        run("delete --yes --name test");
        assert_eq!(held(), ["B"]);
    });
}

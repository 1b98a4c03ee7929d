//! `diff` and `--dry-run` say what an apply then does.

use serde_json::{Value, json};

use super::{SHOP, Site};

#[test]
fn a_dry_run_tells_new_changed_and_unchanged_apart() {
    let site = Site::new(&SHOP.replace(", [agent, web]", ""));
    site.apply();
    site.bundle(&SHOP.replace("size: 5", "size: 6")).controller.calls();
    let changes = |entries: &Value| {
        let changed =
            entries.as_array().unwrap().iter().filter(|it| it["change"].is_string() && it["change"] != "unchanged");
        changed.map(|it| (it["id"].as_str().unwrap().to_owned(), it["change"].clone())).collect::<Value>()
    };
    let expected = json!({"application/db": "update", "relation/agent+web": "create"});
    assert_eq!(changes(&site.run("apply bundle.yaml --dry-run -o json").succeeds().json()["steps"]), expected);
    assert_eq!(changes(&site.run("diff bundle.yaml -o json").exits(1).json()["changes"]), expected);
    site.run("apply bundle.yaml --dry-run").succeeds().says("unchanged application/web");
    assert_eq!(site.controller.writes(), [""; 0]);
    site.apply().says("1 created, 1 updated");
}

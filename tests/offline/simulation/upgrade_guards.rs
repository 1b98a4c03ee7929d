//! What a rehearsed upgrade makes of guards and losses.

use orchestrate_harness::{Orchestrate, Outcome};
use serde_json::json;

const WEB: &str = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}\n";
const BOOKS: &str = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: books, uid: books-1}}\n";
const UNKNOWN: &str = "not known: which guards the deployed revision has";

fn run(user: &Orchestrate, line: &str) -> Outcome {
    user.run(&line.split(' ').collect::<Vec<_>>())
}

fn guard(kind: &str, condition: &str) -> String {
    format!("[[rule]]\nid = 'stays'\nkind = '{kind}'\n{condition}\n")
}

#[test]
fn an_upgrade_needs_the_guards_of_the_earlier_project_file() {
    let bundle = |more| format!("applications: {{blog: {{charm: blog, num_units: 1}}{more}}}");
    let on_juju = ("application", bundle(", db: {charm: db, num_units: 1}"), bundle(""));
    for (kind, old, new) in [("ConfigMap", [WEB, BOOKS].concat(), WEB.into()), on_juju] {
        let user = Orchestrate::new();
        user.write("base/app/a.yaml", old).write("app/a.yaml", new);
        let rehearse = "rehearse --runs 2 --from base/app/a.yaml app/a.yaml";
        run(&user, rehearse).succeeds().says(UNKNOWN).says("has no orchestrate.toml of its own");

        user.write("base/orchestrate.toml", guard(kind, "keep = 'false'"));
        run(&user, rehearse).exits(2).says("is guarded by project/stays, which this run lacks");
        run(&user, &format!("{rehearse} --drop-guard project/stays")).succeeds().never_says(UNKNOWN);
        user.write("orchestrate.toml", guard(kind, "keep = 'false'"));
        run(&user, rehearse).succeeds().never_says(UNKNOWN);

        user.write("base/orchestrate.toml", "plugins = ['unbuilt.wasm']");
        let report = run(&user, &format!("{rehearse} -o json")).succeeds().json();
        assert!(report["unknown_guards"].as_str().unwrap().contains("unbuilt.wasm, which cannot be loaded"));
        run(&user, "rehearse --runs 2 --from base/app/a.yaml base/app/a.yaml").succeeds().never_says(UNKNOWN);
    }
}

#[test]
fn an_upgrade_that_scales_claims_away_fails_on_the_loss_or_on_their_guard() {
    let set = |replicas: u32| {
        let pod =
            json!({"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "c", "image": "db"}]}});
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": {
            "replicas": replicas, "selector": {"matchLabels": {"app": "db"}}, "template": pod,
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}],
        }})
    };
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-db-1"}});
    let user = Orchestrate::new();
    user.write("saved.yaml", format!("{}\n---\n{claim}", set(2))).write("app.json", set(1).to_string());
    user.write("old.json", set(2).to_string());
    for start in ["--observed saved.yaml", "--from old.json"] {
        let rehearse = format!("rehearse --runs 2 --apply-only {start} app.json");
        user.write("orchestrate.toml", "");
        run(&user, &rehearse).exits(1).says("loss in apply: StatefulSet/default/db").says("data-db-1 and its data");
        run(&user, &format!("{rehearse} --allow-losses")).succeeds().says("the upgrade updates StatefulSet/default/db");
        user.write("orchestrate.toml", guard("PersistentVolumeClaim", "keep = 'true'"));
        run(&user, &format!("{rehearse} --allow-losses")).exits(1).says("guard in apply").says("cannot be updated");
    }
    run(&user, "check --observed saved.yaml app.json").exits(2).says("data-db-1").says("[project/stays]");
}

#[test]
fn saved_objects_show_guards_what_an_owner_would_take_along() {
    let owned = |kind: &str, name: &str, owner: [&str; 2]| {
        let owners =
            json!([{"apiVersion": "v1", "kind": owner[0], "name": owner[1], "uid": format!("{}-1", owner[1])}]);
        let metadata = json!({"name": name, "uid": format!("{name}-1"), "ownerReferences": owners});
        format!("---\n{}\n", json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
    };
    let chain =
        owned("ServiceAccount", "clerk", ["ConfigMap", "books"]) + &owned("Secret", "key", ["ServiceAccount", "clerk"]);
    let user = Orchestrate::new();
    user.write("saved.yaml", [BOOKS, &chain].concat()).write("app.yaml", WEB.replace("web", "books"));
    user.write("orchestrate.toml", guard("Secret", "refuse = 'true'"));
    for command in ["plan --delete", "delete --yes --simulate"] {
        run(&user, &format!("{command} --observed saved.yaml app.yaml")).exits(2).says("take along Secret/default/key");
    }
}

#[test]
fn an_upgrade_starts_from_the_inputs_of_the_earlier_project_file() {
    let (user, project) =
        (Orchestrate::new(), "name = 'shop'\n[[input]]\npath = 'web.yaml'\n[[input]]\npath = 'books.yaml'\n");
    for folder in ["base/", ""] {
        user.write(&format!("{folder}web.yaml"), WEB)
            .write(&format!("{folder}books.yaml"), WEB.replace("web", "books"));
    }
    user.write("base/orchestrate.toml", project).write("orchestrate.toml", format!("{project}enabled = false"));
    for from in ["base", "base/orchestrate.toml"] {
        run(&user, &format!("rehearse --runs 2 --from {from}"))
            .succeeds()
            .says("the upgrade deletes ConfigMap/default/books");
    }
}

#[test]
fn a_renamed_project_meets_the_objects_of_its_former_name() {
    let (user, project) = (Orchestrate::new(), |name: &str| format!("name = '{name}'\n[[input]]\npath = 'web.yaml'"));
    user.write("base/orchestrate.toml", project("old")).write("base/web.yaml", WEB);
    user.write("orchestrate.toml", project("new")).write("web.yaml", WEB.replace("}}", "}, data: {a: b}}"));
    run(&user, "rehearse --runs 2 --from base").exits(2).says("belongs to application old");
}

//! A relation that moves to another provider, where something goes wrong on the way.

use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, Site, both_ways, case, items};
use serde_json::{Value, json};

use super::{Background, IMPATIENT, NONE, apply_as, bundle, pods};

fn related(applications: &str, [near, far]: [&str; 2]) -> String {
    format!("{}\nrelations: [['{near}', '{far}']]", bundle(applications))
}

/// They change when a relation is removed and made again.
fn relation_ids(model: &Model) -> Vec<Value> {
    items(&model.status()["relations"]).filter(|it| it["endpoints"][1].is_object()).map(|it| it["id"].clone()).collect()
}

fn on_kubernetes(name: &str, settings: &str) -> String {
    let applications = pods(&format!("web: {{charm: kplain, scale: 0}}, {name}: {{charm: kdb, {settings}}}"));
    format!("{}, relations: [['web:db', '{name}:db']]}}", applications.strip_suffix('}').unwrap())
}

/// Long enough for a relation's first hook to start, which takes a busy controller seconds.
fn quiet_period() -> &'static str {
    if Site::is_real() { "juju.quiet-period=15s" } else { "juju.quiet-period=3s" }
}

#[test]
fn the_new_provider_is_judged_with_its_relation_on_kubernetes() {
    case(&["kubernetes", "races"], |site| {
        let model = site.kubernetes_model();
        model.apply_and_prune(&on_kubernetes("old", "scale: 0"));
        model.input(&on_kubernetes("new", "scale: 1, options: {fail: db-relation-created}"));
        let mut command = model.command(&site.admin, &format!("apply --yes --name test --prune {IMPATIENT} ."));
        // Juju's late report of a running pod hides a failed hook until its retry, 5 s later.
        let outcome = Outcome::from(command.args(["--set", quiet_period()]).output().unwrap());
        outcome.exits(1).says("new/0: hook failed: \"db-relation-created\"");
        assert_eq!(model.relations(), ["web:db new:db"]);
    });
}

#[test]
fn a_provider_with_no_pods_takes_over_and_one_whose_pod_never_starts_does_not() {
    case(&["kubernetes"], |site| {
        let (model, limit) = (site.kubernetes_model(), if Site::is_real() { "30s" } else { "4s" });
        model.apply_and_prune(&on_kubernetes("first", "scale: 0"));
        model.apply_and_prune(&on_kubernetes("old", "scale: 0"));
        model.input(&on_kubernetes("new", "scale: 1, constraints: mem=500T"));
        model.run(&format!("apply --yes --name test --prune --timeout {limit} .")).exits(1).says("timed out");
        assert_eq!(model.relations(), ["web:db old:db"]);
    });
}

#[test]
fn endpoints_that_are_known_are_checked_before_any_change() {
    both_ways(&[], |model| {
        let applications = "web: {charm: web}, old: {charm: db}, new: {charm: db}";
        model.pack("cache").apply_and_prune(&related(applications, ["web:db", "old:db"]));
        let before = (model.state(), relation_ids(model));
        for (ends, cause) in [
            (["web:db", "new:bd"], "new has no endpoint bd"),
            (["web:db", "new:logs"], "no interface"),
            (["web:db", "local:cache"], "no interface"),
            (["web:bd", "more:db"], "web has no endpoint bd"),
        ] {
            let applications = format!("{applications}, more: {{charm: db}}, local: {{charm: ./cache.charm}}");
            let refused = apply_as(model, "test", &related(&applications, ends));
            assert_eq!((model.state(), relation_ids(model)), before);
            refused.exits(2).says(cause);
        }
    });
}

#[test]
fn endpoints_from_a_private_store_are_checked_before_the_old_relation_goes() {
    case(&[], |site| {
        let model = &site.model_with_private_store();
        model.apply_and_prune(&related("web: {charm: web}, old: {charm: db}", ["web:db", "old:db"]));
        let before = relation_ids(model);
        let failed = apply_as(model, "test", &related("web: {charm: web}, new: {charm: db}", ["web:db", "new:bd"]));
        assert_eq!((model.relations(), relation_ids(model)), (vec!["web:db old:db".into()], before));
        failed.exits(1).says("new has no endpoint bd");
    });
}

#[test]
fn the_old_relation_outlasts_a_refresh_that_fails() {
    case(&[], |site| {
        let model = site.model_with_private_store();
        let input = |web: &str, app: &str, db: &str, endpoint: &str| {
            format!(
                "applications: {{web: {{charm: web, {web}}}, app: {{charm: renames, {app}}}, {db}: {{charm: db}}, \
                 kv: {{charm: cache}}}}\nrelations: [['web:db', '{db}:db'], ['app:{endpoint}', 'kv:cache']]"
            )
        };
        model.apply_and_prune(&input("channel: stable", "channel: stable", "old", "cache"));
        let before = (model.relations(), Vec::from_iter(relation_ids(&model).iter().map(Value::as_u64)));
        for refresh in ["channel: 9/stable", "channel: edge, options: {misspelt: 1}"] {
            apply_as(&model, "test", &input(refresh, refresh, "new", "memo")).exits(1);
            let ids = Vec::from_iter(relation_ids(&model).iter().map(Value::as_u64));
            assert_eq!(model.relations(), before.0);
            assert!(before.1.iter().all(|id| ids.contains(id)), "{before:?} became {ids:?}");
        }
    });
}

#[test]
fn the_old_relation_is_put_back_when_juju_refuses_the_refresh() {
    case(&[], |site| {
        let model = site.model();
        let input = |channel| format!("app: {{charm: breaks, channel: {channel}}}, kv: {{charm: cache}}");
        model.apply_and_prune(&related(&input("stable"), ["app:cache", "kv:cache"]));
        let failed = apply_as(&model, "test", &related(&input("edge"), ["app:memo", "kv:cache"]));
        assert_eq!(model.relations(), ["app:cache kv:cache"]);
        failed.exits(1).says("was put back");
    });
}

#[test]
fn the_old_relation_is_put_back_when_juju_refuses_the_new_one() {
    case(&[], |site| {
        let model = site.model();
        model.apply(&related("full: {charm: single}, other: {charm: web}", ["other:db", "full:db"]));
        model.apply_and_prune(&related("web: {charm: web}, old: {charm: db}", ["web:db", "old:db"]));
        let failed =
            apply_as(&model, "test", &related("web: {charm: web}, full: {charm: single}", ["web:db", "full:db"]));
        assert_eq!(model.relations(), ["other:db full:db", "web:db old:db"]);
        failed.exits(1).says("was put back");

        // It is still a member.
        model.apply_and_prune(&bundle("web: {charm: web}, old: {charm: db}, full: {charm: single}"));
        assert_eq!(model.relations(), ["other:db full:db"]);
    });
}

#[test]
fn a_relation_that_another_tool_is_removing_is_no_success() {
    case(&[], |site| {
        let model = site.model();
        let input = |needs| {
            related(
                &format!("web: {{charm: web, num_units: 1, options: {needs}}}, db: {{charm: db}}"),
                ["web:db", "db:db"],
            )
        };
        model.apply(&input("{}"));
        let run = model.input(&input("{needs: cache}")).command(&site.admin, "apply .");
        let run = Background::until(run, &["application/web", "is blocked"]);
        model.call("Application.DestroyRelation", json!({"endpoints": ["web:db", "db:db"]}));
        run.finish().exits(1).says("something else has removed its relation");
        assert_eq!(model.relations(), NONE);
    });
}

#[test]
fn the_hooks_of_a_relation_that_was_held_back_are_seen_through() {
    case(&["races"], |site| {
        let model = site.model();
        model.write("orchestrate.toml", "[resource.\"relation/db+web\"]\nafter = \"application/db\"");
        let db = "db: {charm: db, num_units: 1, options: {fail: db-relation-created}}";
        model.input(&related(&format!("web: {{charm: web}}, {db}"), ["web:db", "db:db"]));
        let mut command = model.command(&site.admin, &format!("apply {IMPATIENT} ."));
        let outcome = Outcome::from(command.args(["--set", quiet_period()]).output().unwrap());
        assert_eq!(model.relations(), ["web:db db:db"]);
        outcome.exits(1).says("db/0: hook failed: \"db-relation-created\"");
    });
}

#[test]
fn the_old_provider_stays_until_its_successor_works() {
    case(&["races"], |site| {
        let model = site.model();
        let run = |input: &str, flags: &str| {
            let line = format!("apply --yes --name test --prune {IMPATIENT}{flags} .");
            let mut command = model.input(input).command(&site.admin, &line);
            Outcome::from(command.args(["--set", quiet_period()]).output().unwrap())
        };
        // The relation to the cache has no successor, and goes with that.
        let old = bundle("web: {charm: web}, old: {charm: db}, kv: {charm: cache}");
        model.apply_and_prune(&format!("{old}\nrelations: [['web:db', 'old:db'], ['web:cache', 'kv:cache']]"));
        let new = |fail| {
            let applications =
                format!("web: {{charm: web}}, new: {{charm: db, num_units: 1, options: {{fail: {fail}}}}}");
            related(&applications, ["web:db", "new:db"])
        };
        for _attempt in 0..2 {
            let failed = run(&new("db-relation-created"), "");
            assert_eq!(model.names("applications"), ["new", "old", "web"]);
            failed.exits(1).says("new/0: hook failed");
        }
        super::set_option(&model, "new", "fail", "nothing");
        model.call("Application.ResolveUnitErrors", json!({"all": true}));
        run(&new("nothing"), " --set juju.error-grace=1m").succeeds();
        assert_eq!(model.names("applications"), ["new", "web"]);
    });
}

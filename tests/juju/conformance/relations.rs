//! Relations that are made or removed beside other writes.

use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, both_ways, case};
use serde_json::json;

use super::IMPATIENT;

#[test]
fn prune_races_replacement() {
    both_ways(&["races"], |model| {
        let applications =
            "{web: {charm: web, num_units: 1, options: {needs: db}}, old: {charm: db}, new: {charm: db}}";
        for db in ["old", "new"] {
            model.apply_and_prune(&format!("{{applications: {applications}, relations: [['web:db', '{db}:db']]}}"));
            assert_eq!(model.relations(), [format!("web:db {db}:db")]);
        }
        assert_eq!(model.units("web")["web/0"]["workload-status"]["status"], "active");
    });
}

#[test]
fn prune_races_replacement_of_an_endpoint() {
    both_ways(&["races"], |model| {
        for (channel, endpoint) in [("stable", "cache"), ("edge", "memo")] {
            model.apply_and_prune(&format!(
                "applications: {{app: {{charm: renames, channel: {channel}, num_units: 1}}, cache: {{charm: cache}}}}
relations: [['app:{endpoint}', 'cache:cache']]"
            ));
            assert_eq!(model.relations(), [format!("app:{endpoint} cache:cache")]);
        }
    });
}

#[test]
fn add_unit_inconsistent_state() {
    both_ways(&["3.6", "races"], |model| {
        model.apply(
            "applications: {db: {charm: db, num_units: 2}, a: {charm: web}, b: {charm: web}, c: {charm: web}}
relations: [['a:db', 'db:db'], ['b:db', 'db:db'], ['c:db', 'db:db']]",
        );
        assert_eq!((model.units("db").len(), model.names("machines").len(), model.relations().len()), (2, 2, 3));
    });
}

/// The second run finds the new database there already, and still in error.
fn move_to_a_database_that_fails(model: &Model, head: &str, [web, db, size]: [&str; 3]) {
    let input = |name: &str, options: &str| {
        format!(
            "{head}applications:
  web: {{charm: {web}, {size}: 0}}
  {name}: {{charm: {db}, {size}: 1, options: {options}}}
relations: [['web:db', '{name}:db']]"
        )
    };
    model.apply_and_prune(&input("old", "{}"));
    for _ in 0..2 {
        model.input(&input("new", "{fail: install}"));
        model.run(&format!("apply --yes --name test --prune {IMPATIENT} .")).exits(1);
        assert_eq!((model.relations(), model.units("old").len()), (vec!["web:db old:db".into()], 1));
    }
    model.apply_and_prune(&input("new", "{}"));
    assert_eq!(model.relations(), ["web:db new:db"]);
    assert_eq!(model.names("applications"), ["new", "web"]);
}

#[test]
fn prune_races_replacement_that_fails() {
    case(&[], |site| move_to_a_database_that_fails(&site.model(), "", ["web", "db", "num_units"]));
}

#[test]
fn prune_races_replacement_that_fails_on_kubernetes() {
    case(&["kubernetes"], |site| {
        move_to_a_database_that_fails(&site.kubernetes_model(), "bundle: kubernetes\n", ["kplain", "kdb", "scale"]);
    });
}

#[test]
fn add_unit_inconsistent_state_beside_another_client() {
    case(&["3.6", "simulator"], |site| {
        let model = site.model();
        model.apply("applications: {db: {charm: db}}");
        let mut command = model.input("applications: {db: {charm: db, num_units: 8}}").command(&site.admin, "apply .");
        let run = std::thread::spawn(move || command.output().unwrap());
        while site.simulator().unwrap().collisions() == 0 && !run.is_finished() {
            model.call("Application.Unexpose", json!({"application": "db"}));
        }
        Outcome::from(run.join().unwrap()).succeeds();
        assert_eq!(model.units("db").len(), 8);
    });
}

#[test]
fn prune_races_replacement_that_juju_refuses() {
    case(&[], |site| {
        let model = site.model_with_private_store();
        let input = |options: &str, more: &str, end: &str| {
            format!(
                "{{applications: {{web: {{charm: web, options: {options}}}, {more}}}, relations: [[web, '{end}']]}}"
            )
        };
        let (new, prune) = ("new: {charm: db}", "apply --yes --name test --prune .");
        model.apply_and_prune(&input("{}", "old: {charm: db}", "old:db"));
        model.input(&input("{count: many}", new, "new:db")).run(prune).exits(1);
        assert_eq!(model.relations(), ["web:db old:db"]);

        let retired = "new: {charm: db}, old: {charm: db, annotations: {orchestrate/ensure: absent}}";
        model
            .input(&input("{}", &retired.replace("new:", "next:"), "next:misspelt"))
            .run("apply --yes --name test .")
            .exits(1);
        assert_eq!(model.names("applications"), ["new", "next", "old", "web"]);
        assert_eq!(model.relations(), ["web:db old:db"]);
    });
}

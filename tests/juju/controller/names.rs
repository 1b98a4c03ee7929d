//! What the ids of relations mean, and the names of endpoints against a saved status.

use orchestrate_harness::Orchestrate;
use orchestrate_harness::juju::MODEL;
use serde_json::Value;

use super::Site;

const CERTIFICATES: &str = "[app:certificates, vault:certificates]";
const BOTH: &str = "[app:secrets, vault:secrets], [app:certificates, vault:certificates]";

fn user(relations: &str, project: &str) -> Orchestrate {
    let user = Orchestrate::new();
    let applications =
        "{db: {charm: db}, vault: {charm: vault, num_units: 1}, app: {charm: app, num_units: 1}, web: {charm: web}}";
    user.write("bundle.yaml", format!("{{applications: {applications}, relations: [[web, db], {relations}]}}"));
    user.write("orchestrate.toml", project);
    user
}

/// The ids of the relations among the steps that fit.
fn relations(user: &Orchestrate, more: &[&str], fits: impl Fn(&Value) -> bool) -> Vec<String> {
    let plan =
        user.run(&[&["plan", "-o", "json", "bundle.yaml"], more].concat()).succeeds().never_says("warning").json();
    let ids = plan["steps"].as_array().unwrap().iter().filter(|it| fits(it)).map(|it| it["id"].as_str().unwrap());
    let mut ids: Vec<_> = ids.filter_map(|id| id.strip_prefix("relation/")).map(String::from).collect();
    ids.sort();
    ids
}

#[test]
fn an_id_keeps_its_meaning_when_a_second_relation_joins_the_pair_or_leaves_it() {
    let (short, long, other) = ("app+vault", "app:certificates+vault:certificates", "app:secrets+vault:secrets");
    for (input, id, meant) in [
        ("[app, vault]", short, vec![short]),
        (CERTIFICATES, short, vec![short]),
        (BOTH, short, vec![long, other]),
        (BOTH, "vault+app", vec![long, other]),
        (BOTH, long, vec![long]),
        (BOTH, "app+vault:secrets", vec![other]),
        (CERTIFICATES, long, vec![short]),
    ] {
        let user = user(input, &format!("resource.'relation/{id}'.after = 'application/vault is blocked'"));
        assert_eq!(relations(&user, &[], |step| step["after"].to_string().contains(r#""blocked""#)), meant, "{id}");
        user.write("orchestrate.toml", "");
        assert_eq!(relations(&user, &["--only", &format!("relation/{id}")], |_| true), meant, "{id}");
    }
}

#[test]
fn a_wait_for_a_pair_is_one_for_each_of_its_relations() {
    let user = user(BOTH, "resource.'application/web'.after = 'relation/app+vault'");
    let needed = relations(&user, &["--only", "application/web"], |step| step["id"] != "relation/db+web");
    assert_eq!(needed, ["app:certificates+vault:certificates", "app:secrets+vault:secrets"]);
}

#[test]
fn a_saved_status_shows_a_misspelt_endpoint_unless_the_charm_changes() {
    let site = Site::new("applications: {db: {charm: db}, web: {charm: web}}");
    site.apply();
    site.user.write("status.json", site.controller.status(MODEL).to_string());
    let run = |command: &str, db: &str, endpoint: &str| {
        site.bundle(&format!(
            "{{applications: {{db: {db}, web: {{charm: web}}}}, relations: [[web, 'db:{endpoint}']]}}"
        ));
        site.run(&format!("{command} bundle.yaml --observed status.json"))
    };
    for command in ["check", "plan"] {
        run(command, "{charm: db}", "database").succeeds();
        run(command, "{charm: db}", "juju-info").succeeds();
        run(command, "{charm: db}", "datbase")
            .exits(2)
            .says("db has no endpoint datbase")
            .says("did you mean database?");
        run(command, "{charm: db, bindings: {clutser: alpha}}", "database").exits(2).says("did you mean cluster?");
        run(command, "{charm: db, channel: 9/edge}", "datbase").succeeds();
    }
    site.run("check bundle.yaml --observed bundle.yaml").exits(2).says("holds no status");
}

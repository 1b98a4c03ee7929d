//! Reading and planning bundles.

use orchestrate_harness::{Orchestrate, Outcome, corpus, repository};

const BUNDLE: &str = "machines: {0: }\napplications:\n  db: {charm: db, num_units: 1, to: [0]}\n";

pub fn ids(plan: Outcome) -> Vec<String> {
    let plan = plan.succeeds().json();
    plan["steps"].as_array().unwrap().iter().map(|step| step["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_example_deploys_and_deletes_with_its_overlay() {
    let path = |name| repository().join("examples/bundle").join(name).display().to_string();
    for (command, ending) in [("apply", "ready"), ("delete", "gone")] {
        let arguments =
            [command, "--simulate", "-o", "json", &path("bundle.yaml"), "--overlay", &path("replicated.yaml")];
        let events = Orchestrate::new().run(&arguments).succeeds().events();
        assert!(!events.iter().any(|event| event["event"] == "retrying"), "{events:#?}");
        for id in ["unit/postgresql/2", "offer/database", "machine/certificates-0"] {
            assert!(events.iter().any(|event| event["id"] == id && event["event"] == ending), "{command} {id}");
        }
    }
}

#[test]
fn a_folder_gives_its_bundle_without_the_overlays_beside_it() {
    let user = Orchestrate::new();
    user.write("app/bundle.yaml", BUNDLE).write("app/overlays/more.yaml", "applications: {db: {num_units: 2}}");
    assert!(
        !ids(user.run(&["plan", "-o", "json", "app"]).says("without app/overlays/more.yaml"))
            .contains(&"unit/db/1".into())
    );
    let with = user.run(&["plan", "-o", "json", "app", "--overlay", "app/overlays/more.yaml"]).never_says("without");
    assert!(ids(with).contains(&"unit/db/1".into()));
    user.run(&["plan", "app/overlays/more.yaml"]).exits(2).says("--overlay");
}

#[test]
fn an_overlay_finds_the_bundle_among_the_inputs_of_a_project() {
    let user = Orchestrate::new();
    let project = repository().join("examples/database-and-web/orchestrate.toml");
    user.write("more.yaml", "applications: {postgresql: {num_units: 3}}");
    let plan = user.run(&["plan", "-o", "json", "--config", project.to_str().unwrap(), "--overlay", "more.yaml"]);
    assert!(ids(plan).contains(&"unit/postgresql/2".into()));
}

#[test]
fn two_bundles_do_not_share_their_machine_zero() {
    let user = Orchestrate::new();
    user.write("a.yaml", BUNDLE).write("b.yaml", BUNDLE.replace("db", "web"));
    let ids = ids(user.run(&["plan", "-o", "json", "a.yaml", "b.yaml", "a.yaml"]));
    assert_eq!(ids.iter().filter(|id| id.starts_with("machine/")).collect::<Vec<_>>(), ["machine/0", "machine/2.0"]);
}

#[test]
fn a_relation_held_until_its_own_application_is_ready_is_no_cycle() {
    let user = Orchestrate::new();
    let applications = "applications:\n  db: {charm: db, num_units: 1}\n  web: {charm: web, num_units: 1}\n";
    user.write("bundle.yaml", format!("{applications}relations: [[db:x, web:x]]\n"));
    user.write(
        "orchestrate.toml",
        "[[input]]\npath = 'bundle.yaml'\n[resource.'relation/db+web']\nafter = 'application/db'\n",
    );
    let events = user.run(&["apply", "--simulate", "-o", "json"]).succeeds().never_says("warning").events();
    let at =
        |id: &str, kind: &str| events.iter().position(|event| event["id"] == id && event["event"] == kind).unwrap();
    assert!(at("application/db", "ready") < at("relation/db+web", "started"));
    assert!(at("relation/db+web", "accepted") < at("application/web", "ready"));
    user.run(&["delete", "--simulate"]).succeeds();
}

#[test]
fn a_kept_application_keeps_its_units_and_their_machines() {
    let user = Orchestrate::new();
    let web = "  web: {charm: web, num_units: 1, to: ['lxd:0']}\n";
    user.write("b.yaml", BUNDLE.replace("to:", "annotations: {orchestrate/keep: true}, to:") + web);
    let plan = user.run(&["plan", "--delete", "-o", "json", "b.yaml"]).succeeds().json();
    let kept = plan["steps"].as_array().unwrap().iter().filter(|step| step["action"] == "keep");
    let mut kept: Vec<_> = kept.map(|step| step["id"].as_str().unwrap()).collect();
    kept.sort();
    assert_eq!(kept, ["application/db", "machine/0", "unit/db/0"]);
    user.write("b.yaml", BUNDLE.replace("0: }", "0: {annotations: {orchestrate/keep: true}}}"));
    user.run(&["plan", "--delete", "b.yaml"]).exits(2).says("juju/kept-machine");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn every_overlay_in_the_corpus_goes_over_its_bundle() {
    let bundles = corpus("juju/bundles");
    let mut count = 0;
    for name in ["cos-lite", "charmed-kubernetes-1.35"] {
        let bundle = bundles.join(name).join("bundle.yaml");
        for overlay in std::fs::read_dir(bundles.join(name).join("overlays")).unwrap() {
            let overlay = overlay.unwrap().path();
            Orchestrate::new()
                .run(&["plan", bundle.to_str().unwrap(), "--overlay", overlay.to_str().unwrap()])
                .succeeds();
            count += 1;
        }
    }
    assert!(count > 10);
}

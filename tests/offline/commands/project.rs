//! `orchestrate.toml`.

use orchestrate_harness::Orchestrate;

use super::{config_map, shop, steps};

fn project() -> Orchestrate {
    let orchestrate = Orchestrate::new();
    orchestrate.write("site/a.yaml", config_map("a", "")).write("site/b.yaml", config_map("b", "")).write(
        "site/orchestrate.toml",
        r#"
        name = "site"
        [[input]]
        path = "a.yaml"
        context = "east"
        namespace = "one"
        [[input]]
        path = ["a.yaml", "b.yaml"]
        context = "west"
        namespace = "one"
        [resource."east:ConfigMap/one/a"]
        after = ["ConfigMap/one/b"]
        keep = true
        "#,
    );
    orchestrate
}

#[test]
fn it_names_the_inputs_and_links_them_across_clusters() {
    let project = project();
    let expected = ["apply west:ConfigMap/one/a", "apply ConfigMap/one/b", "apply east:ConfigMap/one/a"];
    for given in [&["site"][..], &["site/orchestrate.toml"], &["--config", "site/orchestrate.toml"]] {
        assert_eq!(steps(&project.run(&[&["plan", "-o", "json"], given].concat()).succeeds().json()), expected);
    }
    let bare = project.command(&[]).current_dir(project.folder().join("site")).output().unwrap();
    orchestrate_harness::Outcome::from(bare).succeeds().says("3 to apply");
    project.run(&["plan", "--delete", "site"]).succeeds().says("keep   east:ConfigMap/one/a");
    project.run(&["apply", "--simulate", "site"]).succeeds().says("3 ready");
}

#[test]
fn a_flag_replaces_one_value_but_not_several() {
    let project = project();
    project.run(&["plan", "-n", "two", "site"]).succeeds().says("ConfigMap/two/b").says("matches nothing in the input");
    project.run(&["plan", "--context", "north", "site"]).exits(2).says("cannot stand for the project's east and west");
}

#[test]
fn its_name_never_prunes_for_other_files_than_its_own() {
    let project = project();
    let apply = |path: &[&str]| {
        project.run(&[&["apply", "--simulate", "--prune", "--config", "site/orchestrate.toml"], path].concat())
    };
    apply(&[]).succeeds();
    apply(&["site/b.yaml"]).exits(2).says("--prune needs --name");
}

#[test]
fn it_switches_rules_off() {
    let shop = shop();
    shop.write("orchestrate.toml", "disable-rules = ['openshift/namespace']");
    shop.run(&["plan", "shop.yaml"]).succeeds().never_says("Namespace/shop exists");
}

#[test]
fn a_slip_in_it_is_refused_with_its_line() {
    let shop = shop();
    for (text, words) in [
        ("\nplugin = []", "orchestrate.toml:2"),
        ("[resource.'Secret/shop/login']\nkept = true", "unknown field `kept`"),
        ("[resource.'Secret/shop/login']\nwaive = {'openshift/namespace' = ''}", "needs a reason"),
        ("[[input]]\npath = 'shop.yaml'\ncontex = 'a'", "contex"),
        ("[settings.openshif]\ngrace = '1s'\n[[input]]\npath = 'shop.yaml'", "did you mean openshift?"),
    ] {
        shop.write("orchestrate.toml", text).run(&["plan"]).exits(2).says(words);
    }
}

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
    shop.run(&["plan", "-v", "shop.yaml"]).succeeds().never_says("Namespace/shop exists");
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

#[test]
fn a_nested_one_cannot_switch_off_the_guards_of_the_top_one() {
    let project = Orchestrate::new();
    project.write("manifests/web/a.yaml", config_map("a", "")).write("manifests/web/orchestrate.toml", "");
    let run = |folder: &str, line: &str| {
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        orchestrate_harness::Outcome::from(command.current_dir(project.folder().join(folder)).output().unwrap())
    };
    let ways = [("", "manifests/web"), ("manifests", "web"), ("manifests/web", "."), ("manifests/web", "a.yaml")];
    for guard in ["plugins = ['policy.wasm']", "[resource.'ConfigMap/default/a']\nkeep = true"] {
        project.write("orchestrate.toml", guard);
        for (folder, path) in ways {
            for command in ["check", "delete --simulate"] {
                run(folder, &format!("{command} {path}")).exits(2).says("a run has one project file");
            }
        }
    }
    run("", "check --config manifests/web/orchestrate.toml manifests/web").succeeds().says("(plugins: ");

    // Neither a file that guards nothing nor one outside the repository is in the way.
    project.write("orchestrate.toml", "name = 'top'");
    run("", "check manifests/web").succeeds();
    project.write("orchestrate.toml", "plugins = ['policy.wasm']").write("manifests/.git/HEAD", "");
    run("manifests", "check web").succeeds();
}

#[test]
fn a_waiver_holds_under_every_form_of_its_id() {
    let user = super::Orchestrate::new();
    user.write(
        "app.yaml",
        super::SHOP.replacen(
            "namespace: shop",
            "namespace: shop, annotations: {argocd.argoproj.io/sync-wave: soon}",
            1,
        ),
    );
    user.run(&["check", "--strict", "app.yaml"]).exits(2);
    for id in ["Deployment/shop/till", "Deployment.apps/shop/till"] {
        user.write("orchestrate.toml", format!("[resource.{id:?}]\nwaive = {{ 'openshift/waves' = 'known' }}\n"));
        user.run(&["check", "--strict", "app.yaml"])
            .succeeds()
            .says("waived: openshift/waves for Deployment/shop/till");
    }
}

//! A third provider, added from outside with no change to any crate.

mod folders;

use std::process::{Command, ExitCode};

use orchestrate::PROVIDERS;
use orchestrate_harness::{Orchestrate, Outcome};
use orchestrate_provider::Providers;

const WITH_FOLDERS: Providers = &[PROVIDERS[0], PROVIDERS[1], &folders::Folders];

/// This test's program is also the `orchestrate` that it runs, so it has no test harness.
fn main() -> ExitCode {
    if std::env::var_os("AS_ORCHESTRATE").is_some() {
        return orchestrate::run_with(WITH_FOLDERS, std::env::args_os());
    }
    it_plans_applies_and_deletes();
    its_simulator_finds_a_missing_edge_and_touches_nothing();
    it_shares_a_project_and_a_plan_with_the_others();
    println!("a third provider: 3 passed");
    ExitCode::SUCCESS
}

fn run(user: &Orchestrate, line: &str) -> Outcome {
    let usual = user.command(&[]);
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(line.split(' ')).current_dir(user.folder()).env_clear().env("AS_ORCHESTRATE", "1");
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap().into()
}

fn user_with(folders: &str) -> Orchestrate {
    let user = Orchestrate::new();
    user.write("input/site.folders", folders).write("disk/.keep", "");
    user
}

fn it_plans_applies_and_deletes() {
    let user = user_with("www/img after folder/www\nwww\n");
    let plan = run(&user, "plan -o json input").succeeds().json();
    assert_eq!([&plan["steps"][0]["id"], &plan["steps"][1]["id"]], ["folder/www", "folder/www/img"]);
    run(&user, "diff --root disk input").exits(1).says("2 resources would change");
    run(&user, "apply --root disk input").succeeds().says("Applying 2 resources to the folder disk");
    assert!(user.folder().join("disk/www/img").is_dir());
    run(&user, "status --root disk input").succeeds().says("2 of 2 ready");
    run(&user, "delete --yes --root disk input").succeeds();
    assert!(!user.folder().join("disk/www").exists());
    run(&user, "apply --help").succeeds().says("Where to make the folders");
}

fn its_simulator_finds_a_missing_edge_and_touches_nothing() {
    let user = user_with("www/img\nwww\n");
    run(&user, "rehearse --runs 2 --root disk input").exits(1).says("folder/www/img waits until folder/www exists");
    user.write("input/site.folders", "www/img after folder/www\nwww\n");
    for command in ["rehearse --runs 2", "apply --simulate", "delete --simulate"] {
        run(&user, &format!("{command} --root disk input")).succeeds();
    }
    assert!(!user.folder().join("disk/www").exists());
}

fn it_shares_a_project_and_a_plan_with_the_others() {
    let user = user_with("www after ConfigMap/default/site\n");
    user.write("input/site.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}");
    user.write("orchestrate.toml", "[[input]]\npath = 'input'\nroot = 'disk'\n");
    let events = run(&user, "apply --simulate -o json").succeeds().events();
    let ready = events.iter().filter(|event| event["event"] == "ready").map(|event| &event["id"]);
    assert_eq!(ready.collect::<Vec<_>>(), ["ConfigMap/default/site", "folder/www"]);
    user.run(&["plan"]).exits(2).says("unknown key `root`").says("orchestrate.toml:3");
}

//! A plugin with lookups, a policy on live state and two guards, tested and rehearsed with no cluster.

use std::sync::LazyLock;

use orchestrate_harness::{Orchestrate, Outcome, repository};

use crate::languages::built;
use crate::support::words;

const APP: &str = include_str!("stores/app.yaml");
const SNAPSHOT: &str = "---\n{apiVersion: data.plat.example/v1, kind: Snapshot,
  metadata: {name: last, namespace: shop, labels: {store: main}}, status: {phase: Done}}\n";

struct User(Orchestrate);

impl User {
    /// With `app.yaml`, the same without its Store in `less.yaml`, and a finished Snapshot beside all in `saved.yaml`.
    fn new() -> Self {
        static PLUGIN: LazyLock<Vec<u8>> = LazyLock::new(|| built(include_str!("stores/rules.js")));
        let user = Orchestrate::new();
        user.write("stores.wasm", &*PLUGIN).write("orchestrate.toml", "plugins = ['stores.wasm']");
        user.write("app.yaml", APP).write("saved.yaml", [APP, SNAPSHOT].concat());
        user.write("less.yaml", APP.split("---").next().unwrap().replace("main-conn", "other"));
        Self(user)
    }

    fn run(&self, line: &str) -> Outcome {
        self.0.run(&words(line))
    }
}

#[test]
fn observed_files_answer_lookups_by_labels_are_the_live_side_and_reach_guards() {
    let cases = repository().join("tests/plugins/stores/tests");
    User::new().0.run(&["plugin", "test", cases.to_str().unwrap()]).succeeds().says("3 passed, 0 failed");
}

#[test]
fn what_a_lookup_finds_is_absent_only_if_this_run_deletes_it() {
    let user = User::new();
    for command in ["delete --simulate", "plan --delete"] {
        let run = |rest: &str| user.run(&format!("-v {command} --observed saved.yaml {rest}"));
        run("app.yaml").succeeds().says(r#"[["Schema/shop/orders","absent"]]"#).never_says(r#""present""#);
        user.0.write("store.yaml", APP.rsplit("---").next().unwrap());
        run("store.yaml").exits(2).says("the Schema orders still lives in it");
        // Nothing but the guard's lookup ties this Schema to the Store, and `--only` leaves it out of the plan.
        run("--disable-rule stores/store --only Store/shop/main app.yaml")
            .exits(2)
            .says("the Schema orders still lives");
    }
}

#[test]
fn a_policy_compares_the_input_with_an_export() {
    let user = User::new();
    user.0.write("export/all.yaml", APP.replace("shards: 2", "shards: 3"));
    user.run("check app.yaml").succeeds();
    for command in ["check", "plan", "rehearse", "apply --simulate", "diff --simulate"] {
        user.run(&format!("{command} --observed export app.yaml")).exits(2).says("a Store cannot lose shards");
    }
    user.run("explain Store/shop/main --observed export -f app.yaml").succeeds().says("a Store cannot lose shards");
    user.run("rehearse --from export app.yaml").exits(2).says("a Store cannot lose shards");
}

#[test]
fn a_guard_is_no_fault_of_a_rehearsal_unless_it_stops_the_upgrade() {
    let user = User::new();
    let guarded = "guarded in delete: Store/shop/main is taken as kept, since it has no finished Snapshot";
    user.run("rehearse --runs 3 app.yaml").succeeds().says(guarded);
    user.run("rehearse --runs 3 --apply-only app.yaml").succeeds().says("3 runs of apply passed").never_says("guarded");
    user.run("rehearse --runs 3 --observed saved.yaml app.yaml").succeeds().never_says("guarded");

    let upgrade = "rehearse --runs 3 --from app.yaml less.yaml";
    user.run(upgrade).exits(1).says("guard in apply: Store/shop/main (3 of 3 runs)").says("[stores/snapshot]");
    // A real prune would keep a Store whose Secret is still in use, and so never meet the refusal.
    user.0.write("using.yaml", APP.split("---").next().unwrap());
    user.run("rehearse --runs 3 --from app.yaml using.yaml").succeeds().says("the upgrade keeps Store/shop/main");
    user.0.write("snapshot.yaml", SNAPSHOT);
    user.run(&format!("{upgrade} --observed snapshot.yaml")).exits(1).says("loss in apply: Store/shop/main");
    user.run(&format!("{upgrade} --observed snapshot.yaml --allow-losses"))
        .succeeds()
        .says("the upgrade deletes Store/shop/main\n  lost with it: all writes since the last Snapshot");
}

#[test]
fn a_policy_over_pairs_has_fuel_for_2000_deployments() {
    let pair = |number| {
        let (head, selector) = (format!("metadata: {{name: a{number}}}"), format!("{{app: a{number}}}"));
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, {head}, spec: {{replicas: 2, selector: {{matchLabels: {selector}}},
              template: {{metadata: {{labels: {selector}}}, spec: {{containers: [{{name: c, image: a}}]}}}}}}}}
---\n{{apiVersion: policy/v1, kind: PodDisruptionBudget, {head}, spec: {{selector: {{matchLabels: {selector}}}}}}}\n"
        )
    };
    let user = User::new();
    user.0.write("many.yaml", (0..2000).map(pair).collect::<String>());
    user.run("--no-bundled-plugins check many.yaml").succeeds().says("0 warnings in 4000 resources").never_says("fuel");
}

//! Secrets that are plain words, and credentials in what is quoted. The suites `cluster` and `juju` look for leaks.

use orchestrate_harness::Orchestrate;

use super::{SHOP, config_map};

const WORDS: [&str; 12] = [
    "replicas",
    "available",
    "Available",
    "Complete",
    "Running",
    "resources",
    "simulated",
    "template",
    "disabled",
    "create",
    "warning",
    "openshift",
];
const JOB: &str = "---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: 'migrate:1'}]}}}
";

fn shop_with(values: &[&str]) -> Orchestrate {
    let entries: Vec<_> = values.iter().enumerate().map(|(key, value)| format!("key{key}: {value}")).collect();
    let kept = config_map("kept", "kustomize.toolkit.fluxcd.io/prune: disabled");
    let shop = Orchestrate::new();
    shop.write("shop.yaml", SHOP.replace("password: open-sesame-42", &entries.join(", ")) + JOB + &kept);
    shop
}

#[test]
fn they_change_neither_a_run_nor_its_output() {
    let (wordy, plain) = (shop_with(&WORDS), shop_with(&WORDS.map(|_| "open-sesame-42")));
    for command in ["plan", "plan -o json", "plan --delete", "apply --simulate", "status --simulate -o json"] {
        let run = |shop: &Orchestrate| shop.run(&Vec::from_iter(command.split(' ').chain(["shop.yaml"]))).succeeds();
        let (outcome, expected) = (run(&wordy), run(&plain));
        assert_eq!((outcome.stdout, outcome.stderr), (expected.stdout, expected.stderr), "{command}");
    }
    wordy.run(&["plan", "--delete", "shop.yaml"]).says("keep   ConfigMap/default/kept");
    let diff = wordy.run(&["diff", "--simulate", "-o", "json", "shop.yaml"]).exits(1).json();
    assert_eq!(diff["changes"][0]["change"], "create");
}

#[test]
fn they_are_masked_in_what_quotes_the_input() {
    let shop = shop_with(&["swordfish"]);
    let notes = "{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: t}, message: Use swordfish, \
                 objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: t}, data: {login: swordfish}}]}";
    shop.write("more.yaml", notes);
    shop.run(&["apply", "--simulate", "."]).succeeds().says("Use <sensitive>");
    shop.run(&["diff", "--simulate", "."]).says(r#"data.login: "<sensitive>""#).never_says("swordfish");
    shop.write("more.yaml", config_map("a", "orchestrate/timeout: swordfish"));
    for format in ["text", "json", "sarif", "github"] {
        shop.run(&["check", "-o", format, "."]).exits(2).says("<sensitive>").never_says("swordfish");
    }
}

#[test]
fn a_line_that_cannot_be_read_is_not_quoted_if_it_holds_a_credential() {
    let user = Orchestrate::new();
    for line in ["[mysql, -pplanted, a: b: c]", "['app:planted@tcp(db)/x' x]", "{STRIPE_KEY: Xplanted1 a: b: c}"] {
        user.write("a.yaml", format!("apiVersion: v1\nkind: Pod\nspec: {line}\n"));
        user.run(&["plan", "a.yaml"]).exits(2).says("a.yaml:3").never_says("planted");
    }
    user.write("a.yaml", "apiVersion: v1\nkind: Pod\nspec: [harmless, a: b: c]\n");
    user.run(&["plan", "a.yaml"]).exits(2).says("harmless");
}

#[test]
fn a_terraform_plans_credentials_show_in_no_diff_output_or_migration() {
    let user = Orchestrate::new();
    let plan = r#"
variable "db_password" { default = "planted" }
resource "juju_model" "m" { name = "m" }
resource "juju_machine" "n" { model_uuid = juju_model.m.uuid }
resource "juju_application" "a" {
  name = "a"
  model_uuid = juju_model.m.uuid
  charm { name = "a" }
  config = { uri = "mysql://a:planted-too@${juju_machine.n.machine_id}/x", login = var.db_password }
  placement = juju_machine.n.machine_id
}
output "login" { value = var.db_password }
"#;
    user.write("main.tf", plan);
    user.run(&["migrate", "."]).succeeds().says("mysql://a:<sensitive>@").never_says("planted");
    user.run(&["diff", "--simulate", "."]).exits(1).says(r#"login: "<sensitive>""#).never_says("planted");
    user.run(&["apply", "--simulate", "--record", "calls.jsonl", "."])
        .succeeds()
        .says("login = ")
        .never_says("planted");
    assert!(!std::fs::read_to_string(user.folder().join("calls.jsonl")).unwrap().contains("planted"));
}

//! Reading, planning and migrating Terraform files.

use orchestrate_harness::{Orchestrate, corpus};

use crate::bundles::ids;

const PLACED: &str = r#"variable "size" {
  type = number
}

resource "juju_machine" "node" {
  count = var.size
  model = "m"
}

resource "juju_application" "db" {
  model = "m"
  # One on each node.
  units     = length(juju_machine.node)
  placement = join(",", juju_machine.node[*].machine_id)
  charm {
    name = "db"
  }
}
"#;

#[test]
fn variables_come_from_the_environment_the_project_file_and_flags() {
    let user = Orchestrate::new().env("TF_VAR_size", "1");
    let units = |arguments: &[&str]| {
        let ids = ids(user.run(&[&["plan", "-o", "json"], arguments].concat()));
        ids.iter().filter(|id| id.starts_with("unit/")).count()
    };
    user.write("plan/main.tf", PLACED).write("three.tfvars", "size = 3\n");
    assert_eq!(units(&["plan"]), 1);
    assert_eq!(units(&["plan", "--var-file", "three.tfvars"]), 3);
    user.write("orchestrate.toml", "[[input]]\npath = 'plan'\nvars = { size = 2 }\n");
    assert_eq!(units(&[]), 2);
    assert_eq!(units(&["--var", "size=4"]), 4);
    user.run(&["plan", "--var", "sise=4"]).exits(2).says("`sise`");
}

#[test]
fn migrate_prints_a_diff_then_writes_the_same_plan_once() {
    let user = Orchestrate::new().env("TF_VAR_size", "2");
    let original = format!("\u{feff}{}", PLACED.replace('\n', "\r\n"));
    let on_disk = || std::fs::read_to_string(user.folder().join("plan/main.tf")).unwrap();
    user.write("plan/main.tf", &original);
    let before = user.run(&["plan", "-o", "json", "plan"]).succeeds().says("placement is deprecated").json();
    user.run(&["migrate", "plan"]).succeeds().says("+  machines = juju_machine.node[*].machine_id");
    assert_eq!(on_disk(), original);

    user.run(&["migrate", "--write", "plan"]).succeeds();
    let arguments =
        "units     = length(juju_machine.node)\r\n  placement = join(\",\", juju_machine.node[*].machine_id)";
    assert_eq!(on_disk(), original.replace(arguments, "machines = juju_machine.node[*].machine_id"));
    let after = user.run(&["plan", "-o", "json", "plan"]).succeeds().never_says("deprecated");
    assert_eq!(after.says("needs the live model").json()["steps"], before["steps"]);
    user.run(&["migrate", "--write", "plan"]).succeeds().says("nothing to rewrite");
    assert_eq!(std::fs::read_dir(user.folder().join("plan")).unwrap().count(), 1);
}

#[test]
fn a_sensitive_value_is_in_no_message() {
    let user = Orchestrate::new();
    let variable = "variable \"word\" {\n  sensitive = true\n}\n";
    user.write(
        "main.tf",
        format!("{variable}{}", PLACED.replace("  charm {", "  constraints = \"mem=${var.word}\"\n  charm {")),
    );
    user.write("terraform.tfvars", "size = 1\nword = \"open-sesame\"\n");
    user.run(&["plan", "."]).exits(2).says("`constraints` of juju_application.db").never_says("open-sesame");
    user.write("terraform.tfvars", "size = 1\nword = \"open-sesame\" oops\n");
    user.run(&["plan", "."]).exits(2).says("terraform.tfvars:2").never_says("open-sesame");
}

const MODEL_UUID: &str = "machine_model_uuid=0a1b2c3d-0000-4000-8000-000000000001";

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn these_corpus_plans_deploy_and_delete() {
    let plans = corpus("juju/terraform");
    let offers =
        ["keystone-offer-url=admin/o.keystone", "rabbitmq-offer-url=admin/o.rabbit", "nova-offer-url=admin/o.nova"];
    let s3 = ["machine_model=m", "s3_enabled=true", "access_key=some-key", "secret_key=some-secret"];
    let sets: [(&str, &[&str]); 14] = [
        ("anvil-maas-region-placement", &s3),
        ("anvil-postgresql-placement", &s3),
        ("anvil-maas-region-placement", &["machine_model=m", r#"machine_ids=["0","1"]"#]),
        ("anvil-postgresql-placement", &["machine_model=m", r#"machine_ids=["0"]"#]),
        ("canonical-k8s-module", &["model=m", "channel=1.32/stable"]),
        ("github-runner-modules/charm", &[]),
        ("github-runner-modules/charm/tests", &[]),
        ("sdcore-modules/external/cos-configuration-k8s", &[]),
        ("sdcore-modules/external/loki-k8s", &[]),
        ("sdcore-modules/external/mongodb-k8s", &[]),
        ("sdcore-modules/external/prometheus-k8s", &[]),
        ("sunbeam-control-plane-modules", &["external-ovsdb-cms-offer-url=admin/machines.ovsdb"]),
        ("sunbeam-hypervisor-machines", &[MODEL_UUID, r#"machine_ids=["0","2"]"#, offers[0], offers[1], offers[2]]),
        ("sunbeam-microovn-machines", &[MODEL_UUID, r#"microovn_machine_ids=["0","1"]"#]),
    ];
    for (name, variables) in sets {
        let path = plans.join(name);
        let run = |command: &[&str]| {
            let mut arguments = [command, &["-o", "json", "-m", "m", path.to_str().unwrap()]].concat();
            arguments.extend(variables.iter().flat_map(|variable| ["--var", variable]));
            Orchestrate::new().run(&arguments).succeeds()
        };
        run(&["rehearse", "--runs", "1"]);
        for (command, ending) in [("apply", "ready"), ("delete", "gone")] {
            let events = run(&[command, "--simulate", "--destroy-storage"]).events();
            let ended = events.iter().filter(|event| event["event"] == ending);
            assert!(ended.filter_map(|event| event["id"].as_str()).any(|id| id.contains("application/")), "{name}");
            assert!(!events.iter().any(|event| event["event"] == "retrying"), "{name}: {events:#?}");
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn the_other_corpus_plans_are_refused_by_name() {
    let plans = corpus("juju/terraform");
    let runners = ["model=m", r#"github_runners=[{app_name="r"}]"#, "github_runner_image_builder={}"];
    let sets: [(&str, &[&str], &str); 9] = [
        ("github-runner-modules/product", &runners, "module.github_runner_image_builder has not been downloaded"),
        ("provider-examples-0.18-placement", &[], "juju_model.development is not declared"),
        ("provider-examples-2.x-machines", &[], "juju_model.development is not declared"),
        ("provider-upgrade-before-after/in", &[], "no argument `series`"),
        ("provider-upgrade-before-after/out", &[], "no argument `base`"),
        ("sdcore-modules/external/cos-lite", &[], "module.alertmanager has not been downloaded"),
        ("sdcore-modules/sdcore-control-plane-k8s", &["model=m"], "module.amf has not been downloaded"),
        ("sdcore-modules/sdcore-k8s", &["model=m"], "module.amf has not been downloaded"),
        ("sdcore-modules/sdcore-user-plane-k8s", &["model=m"], "module.upf has not been downloaded"),
    ];
    for (name, variables, cause) in sets {
        let path = plans.join(name);
        let mut arguments = vec!["plan", path.to_str().unwrap()];
        arguments.extend(variables.iter().flat_map(|variable| ["--var", variable]));
        Orchestrate::new().run(&arguments).exits(2).says(cause);
    }
}

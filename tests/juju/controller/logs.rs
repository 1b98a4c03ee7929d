//! The log lines of a hook that has failed.

use orchestrate_harness::juju::{Behaviour, Controller, MODEL, Version};

use super::Site;

#[test]
fn a_failed_hook_shows_its_own_last_lines_with_secrets_masked() {
    for version in Version::ALL {
        let mut settings = Controller::settings(version);
        settings.model_config.push(("automatically-retry-hooks".into(), "false".into()));
        let key = Vec::from_iter((0..30).map(|line| format!("planted-line-{line}")));
        let options = serde_json::json!({"private-key": key.join("\n")});
        let bundle = format!("applications: {{app: {{charm: app, num_units: 1, options: {options}}}}}");
        let site = Site::on(Controller::with(settings), &bundle);
        site.controller.publish("name: app\nconfig: {options: {private-key: {}}}", Behaviour::FailsInstall(9));
        let write = |unit, line: &str| site.controller.simulator.write_log(MODEL, unit, line);
        (0..40).for_each(|line| write("app/0", &format!("step {line};")));
        key.iter().for_each(|line| write("app/0", line));
        write("app/0", "cannot reach postgres://app:planted-password@db/app");
        write("other/0", "another unit's");

        let outcome = site.run("apply bundle.yaml --set juju.error-grace=1s").exits(1);
        let outcome = outcome.says("last log lines of unit app/0:").says("install was told to fail").says("step 39;");
        outcome.never_says("step 0;").never_says("planted").never_says("another unit's").never_says("awaiting error");
    }
}

#[test]
fn a_granted_secret_is_masked_in_a_run_with_no_files_or_the_lines_are_left_out() {
    let mut settings = Controller::settings(Version::V3);
    settings.model_config.push(("automatically-retry-hooks".into(), "false".into()));
    let site = Site::on(Controller::with(settings), "");
    site.controller.publish("name: app", Behaviour::FailsInstall(99));
    let plan = r#"
        resource "juju_secret" "it" { value = { word = "WORD" } }
        resource "juju_application" "app" {
          charm { name = "app" }
        }
        resource "juju_access_secret" "it" {
          secret_id    = juju_secret.it.secret_id
          applications = [juju_application.app.name]
        }"#;
    for word in ["planted one", "planted two"] {
        site.user.write("plan/main.tf", plan.replace("WORD", word));
        site.run("apply plan --name app --no-wait").succeeds();
        site.controller.simulator.write_log(MODEL, "app/0", &format!("cannot log in with {word}"));
    }
    let wait = "wait --name app -m admin/default --set juju.error-grace=0s";
    site.run(wait).exits(1).says("cannot log in with <sensitive>").never_says("planted");
    site.controller.add_user("bob");
    site.controller.log_in("bob");
    site.run(wait).exits(1).says("left out, since they may quote a secret").never_says("planted");
}

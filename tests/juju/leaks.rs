use orchestrate_harness::juju::{Behaviour, Controller, PASSWORD, QUICK, Version};
use orchestrate_harness::leaks::{self, COMMANDS};

const BUNDLE: &str = "
applications:
  db:
    charm: db
    num_units: 1
    options:
      admin-password: swordfish
      api-token: planted-token-7
      motd: 'include-file://motd'
      pass: blocked
      uri: postgres://app:planted-in-a-url@db/app
      flags: debug=true,password=planted-in-flags
";
const CHARM: &str = "
name: db
config:
  options:
    admin-password: {type: string}
    api-token: {type: string}
    motd: {type: string}
    pass: {type: string}
    uri: {type: string}
    flags: {type: string}
";

#[test]
fn no_secret_or_command_gets_out_and_a_secret_that_is_a_status_hides_none() {
    let controller = Controller::start(Version::V3);
    let secrets =
        ["swordfish", "planted-token-7", "planted-in-a-file", "planted-in-a-url", "planted-in-flags", PASSWORD];
    let message = serde_json::from_str(&format!(r#""refused {} {COMMANDS}""#, secrets.join(" "))).unwrap();
    controller.publish(CHARM, Behaviour::Blocked(message));
    let user = controller.user();
    user.write("bundle.yaml", BUNDLE).write("motd", "planted-in-a-file");
    user.write("orchestrate.toml", "resource.'application/db'.expect-status = 'blocked'");

    let written = leaks::assert_none(&user, &[&["bundle.yaml"][..], &QUICK].concat(), &secrets);
    for text in ["debug: Client.FullStatus", "refused <sensitive> <sensitive>", "2 ready", " gone in "] {
        assert!(written.contains(text), "{text} is not there");
    }
}

#[test]
fn a_diff_shows_an_options_change_without_its_old_or_new_password() {
    let controller = Controller::start(Version::V3);
    controller.publish(CHARM, Behaviour::default());
    let user = controller.user();
    let bundle = |flags| format!("applications: {{db: {{charm: db, num_units: 1, options: {{flags: '{flags}'}}}}}}");
    user.write("bundle.yaml", bundle("password=former,debug=false"));
    user.run(&[&["apply", "bundle.yaml"][..], &QUICK].concat()).succeeds();

    user.write("bundle.yaml", bundle("password=present,debug=true"));
    let change = r#"options.flags: "password=<sensitive>,debug=false" -> "password=<sensitive>,debug=true""#;
    user.run(&["diff", "bundle.yaml"]).exits(1).says(change).never_says("former").never_says("present");
}

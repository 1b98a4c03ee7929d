//! Finding the controller, trusting it and logging in.

use orchestrate_harness::Orchestrate;
use orchestrate_harness::juju::{Controller, Fault, MODEL, PASSWORD, Version};

use super::Site;

const BUNDLE: &str = "applications: {db: {charm: db, options: {admin-password: planted-in-option}}}";

fn by_variables(controller: &Controller) -> Orchestrate {
    let user = Orchestrate::new()
        .env("JUJU_CONTROLLER_ADDRESSES", &controller.address)
        .env("JUJU_USERNAME", "admin")
        .env("JUJU_PASSWORD", PASSWORD)
        .env("JUJU_CA_CERT", &controller.authority)
        .env("JUJU_MODEL", MODEL);
    user.write("bundle.yaml", BUNDLE);
    user
}

#[test]
fn with_nothing_configured_it_mentions_simulate() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", BUNDLE).run(&["apply", "bundle.yaml"]).exits(2).says("--simulate");
}

#[test]
fn the_providers_variables_are_enough_and_no_secret_is_shown() {
    let controller = Controller::start(Version::V4);
    let user = by_variables(&controller).env("RUST_LOG", "trace");
    controller
        .run(&user, &["apply", "bundle.yaml", "-vv"])
        .succeeds()
        .says("FullStatus")
        .never_says(PASSWORD)
        .never_says("planted");
    user.write("bundle.yaml", BUNDLE.replace("planted-in-option", "another-secret"));
    controller.run(&user, &["diff", "bundle.yaml"]).exits(1).never_says("planted").never_says("another-secret");
}

#[test]
fn an_address_that_does_not_answer_is_passed_over() {
    let (controller, silent) = (Controller::start(Version::V3), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = format!("{}, {}", silent.local_addr().unwrap(), controller.address);
    controller
        .run(&by_variables(&controller).env("JUJU_CONTROLLER_ADDRESSES", addresses), &["apply", "bundle.yaml"])
        .succeeds();
}

#[test]
fn the_password_never_goes_to_a_controller_with_another_certificate() {
    let (controller, other) = (Controller::start(Version::V3), Controller::start(Version::V3));
    let user = by_variables(&controller).env("JUJU_CA_CERT", &other.authority);
    controller.run(&user, &["apply", "bundle.yaml"]).exits(2).says("certificate");
    assert_eq!(controller.calls(), []);
}

#[test]
fn a_wrong_password_model_or_controller_is_named() {
    let controller = Controller::start(Version::V2);
    let user = by_variables(&controller).env("JUJU_PASSWORD", "wrong-password");
    controller.run(&user, &["apply", "bundle.yaml"]).exits(2).says("invalid entity name or password");
    let site = Site::on(controller, BUNDLE);
    site.run("apply bundle.yaml -m nowhere").exits(2).says("no model admin/nowhere");
    site.run("apply bundle.yaml -m other:default").exits(2).says("no controller other");
    site.bundle("{saas: {far: {url: 'other:admin/lma.logs'}}, applications: {db: {charm: db}}}");
    site.run("apply bundle.yaml").exits(2).says("no controller other");
    assert_eq!(site.controller.writes(), [""; 0]);
}

#[test]
fn a_model_that_has_migrated_is_not_taken_for_one_that_has_gone() {
    let site = Site::new(BUNDLE);
    let models = "controllers: {test: {models: {admin/old: {uuid: 0000dead-0000-4000-8000-000000000000}}}}";
    std::fs::write(site.controller.client_files().join("models.yaml"), models).unwrap();
    site.run("delete bundle.yaml -m old --yes").succeeds().says("there is no model admin/old");

    let mut logins = 0;
    site.controller.set_faults(move |name| {
        logins += usize::from(name == "Admin.Login");
        if logins == 2 { Fault::Moved } else { Fault::None }
    });
    site.run("delete bundle.yaml -m old --yes")
        .exits(2)
        .says("migrated to the controller elsewhere at 127.0.0.1:17070");
}

#[test]
fn an_account_with_only_macaroons_is_told_how_to_give_a_password() {
    let site = Site::new("applications: {db: {charm: db}}");
    std::fs::write(site.controller.client_files().join("accounts.yaml"), "controllers: {test: {user: admin}}").unwrap();
    site.run("apply bundle.yaml").exits(2).says("JUJU_PASSWORD");
    site.controller.run(&site.user.env("JUJU_PASSWORD", PASSWORD), &["apply", "bundle.yaml"]).succeeds();
}

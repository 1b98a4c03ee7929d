//! The real python-libjuju against the simulator, as a check on the simulator by a client that we did not write.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use orchestrate_harness::juju::{Controller, MODEL, PASSWORD, Settings, Version};
use orchestrate_harness::{Outcome, repository};
use serde_json::{Value, json};

use super::{SHOP, Site};

const VERSION: &str = "3.6.1.3";

/// Installs it on first use.
fn python() -> &'static PathBuf {
    static PYTHON: OnceLock<Option<PathBuf>> = OnceLock::new();
    let install = || {
        let home = || std::env::home_dir().unwrap_or_default().join(".cache");
        let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
        let folder = cache.join(format!("orchestrate-dev/libjuju-{VERSION}"));
        let python = folder.join("bin/python");
        let passes = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
        let ready = passes(Command::new(&python).args(["-c", "import juju.model"]))
            || (passes(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))
                && passes(Command::new(&python).args(["-m", "pip", "install", &format!("juju=={VERSION}")])));
        ready.then_some(python)
    };
    PYTHON.get_or_init(install).as_ref().expect("python3 with venv is there to install python-libjuju")
}

/// The model as python-libjuju sees it once it is idle, after deploying if `action` says so.
fn seen_by_libjuju(site: &Site, action: &str) -> Value {
    let controller = &site.controller;
    controller.set_foreign_client(true);
    let output = Command::new(python())
        .arg(repository().join("tests/juju/controller/libjuju_client.py"))
        .args([action, &controller.address, &controller.model_uuid, PASSWORD, &controller.authority])
        .env_clear()
        .env("HOME", site.user.folder())
        .output();
    controller.set_foreign_client(false);
    Outcome::from(output.unwrap()).succeeds().json()
}

#[test]
fn libjuju_deploys_relates_and_waits_and_orchestrate_adopts_the_result() {
    let bundle = r#"
machines: {"7": {}}
applications: {db: {charm: db, num_units: 1, to: ["7"], options: {size: 5}}, web: {charm: web, num_units: 2}, agent: {charm: agent}}
relations: [[web, db], [agent, web]]"#;
    let model_config = vec![("default-base".into(), "ubuntu@22.04".into())];
    let site = Site::on(Controller::with(Settings { model_config, ..Controller::settings(Version::V3) }), bundle);
    let seen = seen_by_libjuju(&site, "deploy");
    assert_eq!(seen["units"]["db/0"], json!({"machine": "0", "workload": "active"}));
    assert_eq!(seen["units"].as_object().unwrap().len(), 5);
    site.assert_nothing_refused();
    site.controller.calls();
    site.apply();
    assert!(site.controller.writes().iter().all(|name| name == "Annotations.Set"));
}

#[test]
fn libjuju_sees_what_orchestrate_deployed() {
    let site = Site::new(SHOP);
    site.apply();
    let seen = seen_by_libjuju(&site, "look");
    assert_eq!(seen["machines"], json!(site.controller.machines(MODEL)));
    assert_eq!(seen["relations"], json!(["agent:host web:juju-info", "db:cluster", "web:database db:database"]));
    assert_eq!([&seen["exposed"], &seen["size"]], [&json!(["web"]), &json!(5)]);
    assert_eq!(seen["units"].as_object().unwrap().len(), 8);
    for (name, machine) in ["db", "web"].into_iter().flat_map(|name| site.controller.units(MODEL, name)) {
        assert_eq!(seen["units"][&name], json!({"machine": machine, "workload": "active"}));
    }
}

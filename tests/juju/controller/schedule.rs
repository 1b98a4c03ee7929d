//! How near a run comes to the critical path, in virtual time.

use std::time::Duration;

use orchestrate_harness::Orchestrate;
use orchestrate_harness::juju::Timing;

const QUIET_PERIOD: Duration = Duration::from_secs(15);

/// A subordinate of a unit in a container, with every call answered at once.
fn critical_path() -> f64 {
    let Timing { machine, container, agent, install, attach, hook, .. } = Timing::TYPICAL;
    (machine + agent + container + agent + install + attach + install + hook + QUIET_PERIOD).as_secs_f64()
}

fn seconds(user: &Orchestrate, arguments: &[&str]) -> f64 {
    let events = user.run(&[&["apply", "--simulate", "-o", "json"], arguments].concat()).succeeds().events();
    events.last().unwrap()["t"].as_f64().unwrap()
}

#[test]
fn a_run_takes_hardly_longer_than_its_critical_path() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", super::SHOP);
    let ratio = seconds(&user, &["bundle.yaml"]) / critical_path();
    assert!((1.0..1.05).contains(&ratio), "{ratio}");
}

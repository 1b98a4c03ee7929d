//! How near a run comes to the critical path in virtual time, and how its work grows with the input.

use std::time::Duration;

use orchestrate_harness::Orchestrate;
use orchestrate_harness::juju::{Timing, large_bundle, large_plan};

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

/// Each status costs as much as the model is large. So a larger model must hardly be polled more often.
fn assert_linear(command: &str, file: &str, inputs: [String; 2]) {
    let [(polls, calls), (more_polls, more_calls)] = inputs.map(|input| {
        let words: Vec<_> = command.split(' ').chain(["-vv", "."]).collect();
        let log = Orchestrate::new().write(file, input).run(&words).succeeds().stderr;
        (log.matches("debug: Client.FullStatus").count(), log.matches("debug: ").count())
    });
    assert!(polls >= 10 && more_polls * 2 <= polls * 3, "{command}: {polls} polls, and then {more_polls}");
    assert!(more_calls <= calls * 12, "{command}: {calls} calls, and then {more_calls}");
}

#[test]
fn ten_times_the_bundle_takes_few_more_polls() {
    assert_linear("apply --simulate", "bundle.yaml", [30, 300].map(large_bundle));
    assert_linear("rehearse --runs 1", "bundle.yaml", [30, 300].map(large_bundle));
}

#[test]
fn ten_times_the_machines_take_few_more_polls() {
    assert_linear("apply --simulate", "main.tf", [100, 1000].map(large_plan));
}

//! How near a run comes to the critical path, in virtual time.

use std::time::Duration;

use orchestrate_harness::juju::Timing;
use orchestrate_harness::{Orchestrate, corpus};
use serde_json::json;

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

#[test]
#[ignore = "a benchmark, whose figures are in docs/juju.md"]
fn the_largest_bundle_beside_slower_schedules() {
    let Some(path) = corpus("juju/bundles/openstack-ha-lxd-yoga-jammy/bundle.yaml") else { return };
    let (user, path) = (Orchestrate::new(), path.to_str().unwrap());
    let (ours, one_at_a_time) = (seconds(&user, &[path]), seconds(&user, &[path, "--concurrency", "1"]));

    let plan = user.run(&["plan", "-o", "json", path]).succeeds().json();
    let ids = plan["steps"].as_array().unwrap().iter().map(|step| step["id"].as_str().unwrap());
    let of_kind = |kind: &str| ids.clone().filter(|id| id.starts_with(kind)).collect::<Vec<_>>();
    let stage = |kind, before| {
        let after = json!(of_kind(before).join(", "));
        of_kind(kind).iter().map(|id| format!("[resource.{}]\nafter = {after}\n", json!(id))).collect::<String>()
    };
    user.write("orchestrate.toml", stage("unit/", "machine/") + &stage("relation/", "unit/"));
    let staged = seconds(&user, &[path]);

    println!("{} steps; critical path: {:.1} s", ids.count(), critical_path());
    for (schedule, time) in [("orchestrate", ours), ("one call at a time", one_at_a_time), ("in stages", staged)] {
        println!("{schedule}: {time:.1} s, {:.3} times the critical path", time / critical_path());
    }
    assert!(ours / critical_path() <= 1.05);
}

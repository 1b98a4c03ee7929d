//! Lost replies, dropped sockets and killed runs: nothing is added twice, and nothing is left behind.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use orchestrate_harness::juju::{Controller, Fault, MODEL, QUICK, Version};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{SHOP, Site};

const SMALLER: &str =
    r#"{default-base: ubuntu@22.04, machines: {"1": {}}, applications: {db: {charm: db, num_units: 1, to: ["1"]}}}"#;

impl Site {
    /// Kills the run once the request that `is_last` picks has taken effect. It says whether there was one.
    fn kill_at(&self, command: &str, mut is_last: impl FnMut(&str) -> bool + Send + 'static) -> bool {
        let (reached, signal) = mpsc::channel();
        self.controller.set_faults(move |name| match is_last(name) {
            true => reached.send(()).map_or(Fault::None, |()| Fault::Silence),
            false => Fault::None,
        });
        let arguments: Vec<&str> = command.split(' ').chain(QUICK).collect();
        let mut child = self.user.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let killed = loop {
            if signal.recv_timeout(Duration::from_millis(20)).is_ok() {
                child.kill().unwrap();
                break true;
            } else if child.try_wait().unwrap().is_some() {
                break false;
            }
        };
        child.wait().unwrap();
        self.controller.set_faults(|_| Fault::None);
        killed
    }

    /// What two runs of one input must agree on, whichever numbers Juju gave out.
    fn shape(&self) -> Value {
        let status = self.controller.status(MODEL);
        let depths = |application: &String| {
            let units = self.controller.units(MODEL, application);
            let mut depths: Vec<_> = units.values().map(|machine| machine.split('/').count()).collect();
            depths.sort();
            (application.clone(), depths)
        };
        let units: BTreeMap<_, _> = status["applications"].as_object().unwrap().keys().map(depths).collect();
        let tag = format!("model-{}", self.controller.model_uuid);
        let records = self.call("Annotations.Get", json!({"entities": [{"tag": tag}]}));
        let records = records["response"]["results"][0]["annotations"].as_object().map_or(0, |all| all.len());
        let (machines, relations) =
            (self.controller.machines(MODEL).len(), status["relations"].as_array().unwrap().len());
        json!({"units": units, "machines": machines, "relations": relations, "records": records})
    }
}

/// Apply, prune and delete, each with the shape that it must leave.
fn stages() -> [(&'static str, &'static str, Value); 3] {
    let whole =
        json!({"units": {"agent": [], "db": [1, 1], "web": [1, 3, 3]}, "machines": 6, "relations": 3, "records": 1});
    [
        (SHOP, "apply bundle.yaml --name shop", whole),
        (
            SMALLER,
            "apply bundle.yaml --name shop --prune --yes",
            json!({"units": {"db": [1]}, "machines": 1, "relations": 1, "records": 1}),
        ),
        (
            SMALLER,
            "delete bundle.yaml --name shop --yes",
            json!({"units": {}, "machines": 0, "relations": 0, "records": 0}),
        ),
    ]
}

/// Each seed is three runs. `ORCHESTRATE_FAULT_SEEDS` asks for more than the quick share.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ORCHESTRATE_FAULT_SEEDS").map_or(3, |count| count.parse().unwrap())
}

#[test]
fn a_run_killed_anywhere_is_finished_by_the_next() {
    let mut kills = 0;
    for seed in seeds() {
        let mut random = StdRng::seed_from_u64(seed);
        let site = Site::on(Controller::start(Version::ALL[seed as usize % 3]), "");
        for ((bundle, command, shape), writes) in stages().into_iter().zip([24, 10, 3]) {
            let mut left = random.random_range(1..=writes);
            let is_last = move |name: &str| {
                left -= i32::from(["Add", "Set", "Deploy", "Destroy", "Expose"].iter().any(|word| name.contains(word)));
                left == 0
            };
            kills += usize::from(site.bundle(bundle).kill_at(command, is_last));
            site.run(command).succeeds();
            assert_eq!(site.shape(), shape, "seed {seed}: {command}");
        }
        site.assert_nothing_refused();
    }
    eprintln!("{kills} runs were killed");
    assert!(kills as u64 >= 2 * seeds().end);
}

#[test]
fn a_run_outlasts_a_faulty_connection() {
    for seed in seeds() {
        let mut random = StdRng::seed_from_u64(seed);
        let site = Site::on(Controller::start(Version::ALL[seed as usize % 3]), "");
        site.controller.set_faults(move |_| {
            let faults = [Fault::DropBefore, Fault::DropAfter, Fault::DropAfter, Fault::Busy, Fault::Restart];
            faults.get(random.random_range(0..60)).copied().unwrap_or(Fault::None)
        });
        for (bundle, command, shape) in stages() {
            site.bundle(bundle).run(command).succeeds();
            assert_eq!(site.shape(), shape, "seed {seed}: {command}");
        }
    }
}

#[test]
fn a_lost_reply_adds_no_second_machine_or_unit() {
    let unplaced = json!({"units": {"db": [1, 1]}, "machines": 2, "relations": 1, "records": 1});
    let [(_, command, whole), ..] = stages();
    for (bundle, shape) in [(SHOP, whole), ("applications: {db: {charm: db, num_units: 2}}", unplaced)] {
        let site = Site::new(bundle);
        site.controller.set_faults(|name| match name {
            "MachineManager.AddMachines" | "Application.AddUnits" => Fault::DropAfter,
            _ => Fault::None,
        });
        site.run(command).succeeds();
        assert_eq!(site.shape(), shape);
    }
}

#[test]
fn when_it_cannot_tell_whose_machine_is_new_it_stops_and_asks() {
    let site = Site::new(SMALLER);
    assert!(site.kill_at("apply bundle.yaml", |name| name == "MachineManager.AddMachines"));
    site.call("MachineManager.AddMachines", json!({"params": [{"base": {"name": "ubuntu", "channel": "22.04"}}]}));
    site.controller.calls();
    site.run("apply bundle.yaml").exits(2).says("--map-machines 1=ID");
    assert_eq!(site.controller.writes(), [""; 0]);
    site.run("apply bundle.yaml --map-machines 1=0").succeeds();
    assert_eq!(site.controller.units(MODEL, "db")["db/0"], "0");
    assert_eq!(site.controller.machines(MODEL), ["0", "1"]);
    site.assert_converged();
}

#[test]
fn delete_finds_the_machines_of_an_apply_that_was_killed() {
    let site = Site::new(SHOP);
    assert!(site.kill_at("apply bundle.yaml --name shop", |name| name == "MachineManager.AddMachines"));
    site.run("delete --name shop --yes").succeeds();
    assert_eq!(site.shape(), stages()[2].2);
}

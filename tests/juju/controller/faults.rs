//! Lost replies, dropped sockets and killed runs: nothing is added twice, and nothing is left behind.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use orchestrate_harness::juju::{Controller, Fault, MODEL, QUICK, Version, Write, is_write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{SHOP, Site};

const SMALLER: &str =
    r#"{default-base: ubuntu@22.04, machines: {"1": {}}, applications: {db: {charm: db, num_units: 1, to: ["1"]}}}"#;
/// Another application in the same model, which no run may touch.
const STRANGER: &str =
    r#"{machines: {"0": {}}, applications: {stranger: {charm: web, num_units: 1, to: ["0"], annotations: {a: b}}}}"#;

/// The bundle, the command, and about how many writes it makes.
const STAGES: [(&str, &str, i32); 3] = [
    (SHOP, "apply bundle.yaml --name shop", 30),
    (SMALLER, "apply bundle.yaml --name shop --prune --yes", 12),
    (SMALLER, "delete bundle.yaml --name shop --yes", 6),
];

/// Those that a run must outlast.
const PASSING: [Fault; 6] =
    [Fault::DropBefore, Fault::DropAfter, Fault::DropAfter, Fault::Busy, Fault::Expired, Fault::Restart];

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Containers too, by id.
fn machines(status: &Value) -> BTreeMap<&String, &Value> {
    let hosts = || entries(&status["machines"]);
    hosts().chain(hosts().flat_map(|(_, host)| entries(&host["containers"]))).collect()
}

impl Site {
    /// Kills the run at the first request that `choose` leaves unanswered. It says whether there was one.
    fn kill_at(&self, command: &str, mut choose: impl FnMut(&str) -> Fault + Send + 'static) -> bool {
        let (reached, signal) = mpsc::channel();
        self.controller.set_faults(move |name| {
            let fault = choose(name);
            if matches!(fault, Fault::Silence | Fault::Ignored) {
                reached.send(()).ok();
            }
            fault
        });
        let arguments: Vec<&str> = command.split(' ').chain(QUICK).chain(["--timeout", "90s"]).collect();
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

    fn kill_after(&self, command: &str, last: &'static str) -> bool {
        self.kill_at(command, move |name| if name == last { Fault::Silence } else { Fault::None })
    }

    /// All that two runs of one input must agree on, whichever numbers Juju gave out.
    fn state(&self) -> Value {
        let status = self.controller.status(MODEL);
        let notes = |tag: String| {
            let reply = self.call("Annotations.Get", json!({"entities": [{"tag": tag}]}));
            let mut notes = reply["response"]["results"][0]["annotations"].as_object().cloned().unwrap_or_default();
            // These differ from run to run.
            notes.retain(|key, _| !key.starts_with("orchestrate/last-run/"));
            for (_, text) in notes.iter_mut().filter(|(key, _)| key.starts_with("orchestrate/revisions/")) {
                let history: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
                let newest = history["revisions"].as_array().unwrap().last().unwrap();
                *text = json!([newest["digest"], newest["outcome"], history["expected"]]);
            }
            Value::from(notes)
        };
        let machine = |(id, machine): (&String, &Value)| {
            let holds = |name: &&String| self.controller.units(MODEL, name).values().any(|it| it == id);
            let tenants: Vec<_> = entries(&status["applications"]).map(|(name, _)| name).filter(holds).collect();
            let notes = notes(format!("machine-{}", id.replace('/', "-")));
            json!([notes, tenants, machine["constraints"], entries(&machine["containers"]).count()]).to_string()
        };
        let application = |(name, application): (&String, &Value)| {
            let settings = self.call("Application.Get", json!({"application": name}))["response"].take();
            let (units, notes) = (entries(&application["units"]).count(), notes(format!("application-{name}")));
            (name.clone(), json!([units, application["exposed"], settings, notes]))
        };
        let sorted = |mut texts: Vec<String>| {
            texts.sort();
            texts
        };
        json!({
            "machines": sorted(machines(&status).into_iter().map(machine).collect()),
            "applications": entries(&status["applications"]).map(application).collect::<Value>(),
            "relations": sorted(status["relations"].as_array().unwrap().iter().map(|it| it["key"].to_string()).collect()),
            "records": notes(format!("model-{}", self.controller.model_uuid)),
        })
    }
}

/// Checks a write against the model as the controller had it then.
fn is_in_order(Write { name, params, before }: &Write) -> bool {
    let (machines, applications) = (machines(before), &before["applications"]);
    let each = |list: &str| params[list].as_array().unwrap().iter();
    let untagged = |tag: &Value| tag.as_str().unwrap().split_once('-').unwrap().1.to_owned();
    match name.as_str() {
        "Application.AddUnits" => each("placement").all(|place| {
            let machine = machines[&place["directive"].as_str().unwrap().to_owned()];
            // The machine of a unit that the bundle does not place is no step of its own.
            let is_spare = params["application"] == "web" && !machine["id"].as_str().unwrap().contains('/');
            machine["agent-status"]["status"] == "started" || is_spare
        }),
        "MachineManager.DestroyMachineWithParams" => each("machine-tags").all(|tag| {
            let id = untagged(tag).replace('-', "/");
            let mut units = entries(applications).flat_map(|(_, application)| entries(&application["units"]));
            let is_host = machines.get(&id).is_some_and(|machine| entries(&machine["containers"]).count() > 0);
            !is_host && !units.any(|(_, unit)| unit["machine"] == id)
        }),
        _ => true,
    }
}

/// What a command left, and how many machines and units the controller made for it.
fn outcome(site: &Site, label: &str) -> Value {
    let history = site.controller.history();
    if let Some(write) = history.iter().find(|write| !is_in_order(write)) {
        panic!("{label}: {} {} came too early, at {:#}", write.name, write.params, write.before);
    }
    let named = |name: &'static str| history.iter().filter(move |write| write.name == name);
    let machines: usize =
        named("MachineManager.AddMachines").map(|it| it.params["params"].as_array().unwrap().len()).sum();
    json!({"state": site.state(), "added": [machines, named("Application.AddUnits").count()]})
}

/// Takes each seed through [`STAGES`] by `disturbed`, and compares what that leaves with a clean run on the same
/// version of Juju. `ORCHESTRATE_FAULT_SEEDS=0..72` asks for more than the quick share. `disturbed` says
/// whether the command was finished.
fn compare_with_clean_runs(disturbed: impl Fn(&Site, StdRng, &str, i32) -> bool + Sync) -> usize {
    let seeds = std::env::var("ORCHESTRATE_FAULT_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").expect("seeds such as 0..72");
    let seeds: Range<usize> = first.parse().unwrap()..end.parse().unwrap();
    let occupied = |version| {
        let site = Site::on(Controller::start(version), STRANGER);
        site.run("apply bundle.yaml --name other").succeeds();
        site.controller.set_faults(|_| Fault::None);
        site
    };
    let on_version = |index: usize| {
        let site = occupied(Version::ALL[index]);
        let alone = site.state();
        let clean = STAGES.map(|(bundle, command, _)| {
            site.bundle(bundle).run(command).succeeds();
            outcome(&site, command)
        });
        assert_eq!([&clean[0]["added"], &clean[2]["state"]], [&json!([6, 5]), &alone]);
        for seed in seeds.clone().filter(|seed| seed % 3 == index) {
            let (site, mut random) = (occupied(Version::ALL[index]), StdRng::seed_from_u64(seed as u64));
            for ((bundle, command, writes), clean) in STAGES.into_iter().zip(&clean) {
                let label = format!("seed {seed}: {command}");
                let collisions = site.controller.simulator.collisions();
                if !disturbed(site.bundle(bundle), StdRng::seed_from_u64(random.random()), command, writes) {
                    eprintln!("{label}: stopped to ask which machine is which");
                    break;
                }
                site.controller.set_faults(|_| Fault::None);
                let (outcome, collisions) =
                    (outcome(&site, &label), site.controller.simulator.collisions() - collisions);
                assert_eq!(outcome["state"], clean["state"], "{label}");
                // A write that lost to another made nothing, and is rightly sent again.
                let asked = |it: &Value| it["added"].as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>();
                assert!(asked(&outcome) <= asked(clean) + collisions as u64, "{label}: {}", outcome["added"]);
            }
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|index| drop(scope.spawn(move || on_version(index)))));
    STAGES.len() * seeds.len()
}

/// Hits one request in ten, and counts them.
fn unreliable(mut random: StdRng, faults: Vec<Fault>, count: Arc<AtomicUsize>) -> impl FnMut(&str) -> Fault {
    move |_| {
        let fault = faults.get(random.random_range(0..10 * faults.len())).copied();
        count.fetch_add(fault.is_some().into(), Ordering::Relaxed);
        fault.unwrap_or(Fault::None)
    }
}

#[test]
fn a_run_killed_anywhere_or_failed_by_the_controller_is_finished_by_the_next() {
    let (kills, faults) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let runs = compare_with_clean_runs(|site, mut random, command, writes| {
        let mut left = random.random_range(1..=writes);
        // At the write, before or after it takes effect, or at whichever request comes next.
        let (last, mut later) =
            [(Fault::Ignored, 0), (Fault::Silence, 0), (Fault::Ignored, 1)][random.random_range(0..3)];
        let kinds = [&PASSING[..], &[Fault::ErrorBefore, Fault::ErrorAfter]].concat();
        let mut otherwise = unreliable(random, kinds, faults.clone());
        let choose = move |name: &str| {
            left -= i32::from(is_write(name));
            later -= i32::from(left <= 0);
            if later < 0 { last } else { otherwise(name) }
        };
        let collisions = site.controller.simulator.collisions();
        kills.fetch_add(site.kill_at(command, choose).into(), Ordering::Relaxed);
        let has_collided = site.controller.simulator.collisions() > collisions;
        let rerun = site.run(command);
        // If one machine of a call lost a race and the reply never came, nothing tells which of them that was.
        let asks = has_collided && rerun.stderr.contains("--map-machines");
        rerun.exits(if asks { 2 } else { 0 });
        !asks
    });
    eprintln!("{runs} runs met {faults:?} faults, and {kills:?} were killed");
    assert!(kills.into_inner() > 0);
}

#[test]
fn a_run_outlasts_a_faulty_connection() {
    let faults = Arc::new(AtomicUsize::new(0));
    let runs = compare_with_clean_runs(|site, random, command, _| {
        // A controller that cannot be reached at all is reported within a second, before anything changes.
        let (mut fault, mut is_connected) = (unreliable(random, PASSING.into(), faults.clone()), false);
        site.controller.set_faults(move |name| {
            let fault = if is_connected { fault(name) } else { Fault::None };
            is_connected |= name == "ModelManager.ListModels";
            fault
        });
        site.run(command).succeeds();
        true
    });
    eprintln!("{runs} runs outlasted {faults:?} faults");
}

#[test]
fn the_check_of_order_fails_a_run_without_the_rules() {
    let site = Site::new(SHOP);
    site.apply();
    site.controller.set_faults(|_| Fault::None);
    site.user.run(&["delete", "bundle.yaml", "--no-bundled-plugins", "--yes"]).succeeds();
    assert!(!site.controller.history().iter().all(is_in_order));
}

#[test]
fn a_lost_reply_adds_no_second_machine_or_unit() {
    for (bundle, added) in [(SHOP, [6, 5]), ("applications: {db: {charm: db, num_units: 2}}", [0, 2])] {
        let site = Site::new(bundle);
        site.controller.set_faults(|name| match name {
            "MachineManager.AddMachines" | "Application.AddUnits" => Fault::DropAfter,
            _ => Fault::None,
        });
        site.apply();
        assert_eq!(outcome(&site, bundle)["added"], json!(added));
        site.assert_converged();
    }
}

#[test]
fn a_status_that_fails_now_and_then_fails_no_step() {
    let (site, mut count) = (Site::new(SMALLER), 0);
    site.controller.set_faults(move |name| {
        count += usize::from(name == "Client.FullStatus");
        if name == "Client.FullStatus" && count % 3 == 0 { Fault::ErrorBefore } else { Fault::None }
    });
    site.apply();
}

#[test]
fn a_refused_call_to_add_machines_lays_no_claim_to_later_ones() {
    let site = Site::new(SMALLER);
    site.controller.set_faults(|name| if name.ends_with("AddMachines") { Fault::ErrorBefore } else { Fault::None });
    site.run("apply bundle.yaml").exits(1).says("no reachable servers");
    site.controller.set_faults(|_| Fault::None);
    site.call("MachineManager.AddMachines", json!({"params": [{"base": {"name": "ubuntu", "channel": "22.04"}}]}));
    site.apply();
    assert_eq!(site.controller.units(MODEL, "db")["db/0"], "1");
}

#[test]
fn when_it_cannot_tell_whose_machine_is_new_it_stops_and_asks() {
    let site = Site::new(SMALLER);
    assert!(site.kill_after("apply bundle.yaml", "MachineManager.AddMachines"));
    site.call("MachineManager.AddMachines", json!({"params": [{"base": {"name": "ubuntu", "channel": "22.04"}}]}));
    // The killed run's call may still be under way.
    for _ in (0..500).take_while(|_| site.controller.machines(MODEL).len() < 2) {
        std::thread::sleep(Duration::from_millis(20));
    }
    let before = site.state();
    site.run("apply bundle.yaml").exits(2).says("--map-machines 1=ID");
    assert_eq!(
        [&site.state()["machines"], &site.state()["applications"]],
        [&before["machines"], &before["applications"]]
    );
    site.run("apply bundle.yaml --map-machines 1=0").succeeds();
    assert_eq!(site.controller.units(MODEL, "db")["db/0"], "0");
    assert_eq!(site.controller.machines(MODEL), ["0", "1"]);
    site.assert_converged();
}

#[test]
fn delete_finds_the_machines_of_an_apply_that_was_killed() {
    let site = Site::new(SHOP);
    assert!(site.kill_after("apply bundle.yaml --name shop", "MachineManager.AddMachines"));
    site.run("delete --name shop --yes").succeeds();
    assert_eq!(site.state(), json!({"machines": [], "applications": {}, "relations": [], "records": {}}));
}

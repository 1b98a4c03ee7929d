//! Juju on the simulator: how near a run comes to the critical path, and what simulating it costs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use orchestrate_core::backend::Request;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Resource, Secrets};
use orchestrate_harness::juju::{MODEL, Settings, Simulator, large_bundle, large_plan};
use orchestrate_juju::bundle;
use serde_json::{Value, json};

use crate::table::{Sample, Table, time};
use crate::{Bench, Outcome};

pub(crate) const QUIET_PERIOD: f64 = 15.0;
/// Each kind of step, and the kind that a staged run has ready before it.
const STAGES: [(&str, &str); 2] = [("unit/", "machine/"), ("relation/", "unit/")];

/// The time is virtual, so one run of each kind says all.
pub(crate) fn bundle(bench: &Bench, path: &Path) -> Outcome {
    let path = bundle_file(path)?;
    let simulate = |flags: &[&str]| {
        let mut command = bench.isolate(Command::new(&bench.orchestrate));
        command.args(["apply", "--simulate", "-o", "json", "--timeout", "24h", "--set"]);
        let output = command.arg(format!("juju.quiet-period={QUIET_PERIOD}s")).args(flags).arg(&path).output()?;
        match output.status.success() {
            true => Timeline::of(&String::from_utf8(output.stdout)?),
            false => Err(format!("{flags:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into()),
        }
    };
    let free = simulate(&[])?;
    bench.write("stages.toml", &free.stages())?;
    let staged = simulate(&["--config", "stages.toml"])?;
    if !staged.is_staged() {
        return Err("the staged run did not keep to its stages".into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let critical_path = runtime.block_on(shortest_deployment(&path))? + QUIET_PERIOD;

    let mut table = Table::new(format!("Juju, {} steps, in virtual time", free.ids("").count()));
    let mut add = |row, seconds| table.add(row, Sample { seconds, ..Sample::default() });
    add("the critical path", critical_path);
    add("orchestrate", free.last("", "ready"));
    add("the same calls one at a time", simulate(&["--concurrency", "1"])?.last("", "ready"));
    add("machines, then units, then relations", staged.last("", "ready"));
    table.print();
    for (later, _) in STAGES {
        let [free, staged] = [&free, &staged].map(|timeline| timeline.first(later, "started"));
        println!("The first {later}* starts at {free:.1} s, and in stages at {staged:.1} s.");
    }
    Ok(())
}

/// What the simulation itself costs, in real time, at two sizes.
pub(crate) fn growth(bench: &Bench) -> Outcome {
    let shapes = [("bundle.yaml", 300, large_bundle as fn(usize) -> String), ("main.tf", 1000, large_plan)];
    for (file, largest, input) in shapes {
        let counts = [largest / 10, largest].map(|count: usize| (count / bench.shrink).max(3));
        for words in [&["apply", "--simulate"][..], &["delete", "--simulate"], &["rehearse", "--runs", "4"]] {
            let mut table = Table::new(format!("{} {file}", words.join(" ")));
            for count in counts.repeat(bench.runs) {
                let path = bench.write(&format!("juju-{count}-{file}/{file}"), &input(count))?;
                let mut command = bench.isolate(Command::new(&bench.orchestrate));
                command.args(words).args(path.parent());
                table.add(&format!("{count} machines"), time(command, Stdio::null())?);
            }
            table.print();
        }
    }
    Ok(())
}

pub(crate) fn rehearse(bench: &Bench, path: &Path) -> Outcome {
    let runs = 200 / bench.shrink;
    let mut table = Table::new(format!("rehearse, {runs} runs of a bundle"));
    for _ in 0..bench.runs {
        let mut command = bench.isolate(Command::new(&bench.orchestrate));
        command.args(["rehearse", "--runs", &runs.to_string()]).arg(bundle_file(path)?);
        table.add("orchestrate", time(command, Stdio::null())?);
    }
    table.print();
    Ok(())
}

fn bundle_file(path: &Path) -> Outcome<PathBuf> {
    Ok(std::path::absolute(if path.is_dir() { path.join("bundle.yaml") } else { path.into() })?)
}

/// A run's events.
struct Timeline(Vec<Value>);

impl Timeline {
    fn of(events: &str) -> Outcome<Self> {
        Ok(Self(events.lines().map(str::parse).collect::<Result<_, _>>()?))
    }

    fn events(&self, prefix: &str, event: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.0.iter().filter(move |it| it["event"] == event && text(&it["id"]).starts_with(prefix))
    }

    fn ids(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.events(prefix, "ready").map(|event| text(&event["id"]))
    }

    fn first(&self, prefix: &str, event: &str) -> f64 {
        self.events(prefix, event).next().and_then(|event| event["t"].as_f64()).unwrap_or(f64::INFINITY)
    }

    fn last(&self, prefix: &str, event: &str) -> f64 {
        self.events(prefix, event).next_back().and_then(|event| event["t"].as_f64()).unwrap_or_default()
    }

    /// A project file that makes each step wait for the whole stage before its own.
    fn stages(&self) -> String {
        let stage = |(later, earlier)| {
            let after = json!(self.ids(earlier).collect::<Vec<_>>());
            self.ids(later).map(move |id| format!("[resource.{}]\nafter = {after}\n", json!(id)))
        };
        STAGES.into_iter().flat_map(stage).collect()
    }

    fn is_staged(&self) -> bool {
        STAGES.iter().all(|(later, earlier)| self.first(later, "started") >= self.last(earlier, "ready"))
    }
}

/// The seconds until the last hook ends when the simulator gets every call at the first instant, which Juju allows.
/// No rule, scheduler or status poll has a part in it, and no client can do better.
async fn shortest_deployment(path: &Path) -> Outcome<f64> {
    let source = orchestrate_input::load(path).map_err(|problem| problem.message)?;
    let secrets = &Secrets::default();
    let settings = bundle::Settings { model: "", include_folders: &[], machine_prefix: "", secrets };
    let resources = bundle::read(&source, &[], settings).resources;
    let simulator = Simulator::new(Settings::default());
    let is_kubernetes = bodies(&resources, "application").any(|(_, body)| body["kubernetes"] == true);
    let socket = simulator.converse(Some(&simulator.add_model(MODEL, is_kubernetes)));
    // A survey makes the simulator take the same charms for subordinates as it does under `--simulate`.
    let backend = simulator.connector(Default::default()).connect("").await.map_err(|problem| problem.message)?;
    backend.survey(resources.clone(), &Request::new(Operation::Apply)).await?;

    let call = async |facade: &str, version: u64, method: &str, params: Value| {
        socket.answer(&json!({"type": facade, "version": version, "request": method, "params": params})).await
    };
    call("Admin", 3, "Login", json!({"auth-tag": "user-admin", "credentials": Settings::default().password})).await;
    let base = json!({"name": "ubuntu", "channel": "22.04"});
    let (mut machines, mut ids) = (Vec::from_iter(bodies(&resources, "machine")), HashMap::<&str, Value>::new());
    machines.sort_by_key(|(_, machine)| machine["host"].is_string());
    for (key, machine) in machines {
        let host = ids.get(text(&machine["host"]));
        let params = json!({"params": [{"base": base, "container-type": machine["container"], "parent-id": host}]});
        let mut reply = call("MachineManager", 10, "AddMachines", params).await;
        ids.insert(key, reply["response"]["machines"][0]["machine"].take());
    }
    for (name, application) in bodies(&resources, "application") {
        let (charm, units) =
            (&application["charm"]["name"], if is_kubernetes { &application["units"] } else { &json!(0) });
        let params = json!({"CharmName": charm, "ApplicationName": name, "base": base, "num-units": units});
        call("Application", 20, "DeployFromRepository", json!({"Args": [params]})).await;
    }
    for (name, _) in bodies(&resources, "saas") {
        // An endpoint with no interface fits any relation.
        let params = json!({"args": [{"offer-name": name, "endpoints": [{"name": name}]}]});
        call("Application", 20, "Consume", params).await;
    }
    for (_, unit) in bodies(&resources, "unit") {
        // Any other scope asks for a new machine.
        let id = ids.get(text(&unit["machine"]));
        let placement = json!([{"scope": if id.is_some() { "#" } else { "new" }, "directive": id}]);
        let params = json!({"application": unit["application"], "num-units": 1, "placement": placement});
        call("Application", 20, "AddUnits", params).await;
    }
    for (_, relation) in bodies(&resources, "relation") {
        let end =
            |end: &Value| [&end["application"], &end["endpoint"]].map(text).join(":").trim_matches(':').to_owned();
        let endpoints = [&relation["ends"][0], &relation["ends"][1]].map(end);
        call("Application", 20, "AddRelation", json!({"endpoints": endpoints})).await;
    }
    if let Some(refusal) = simulator.refusals().first() {
        return Err(format!("the simulator refused {refusal}").into());
    }

    let status = || simulator.status(MODEL).unwrap_or_default();
    let start: jiff::Timestamp = text(&status()["controller-timestamp"]).parse()?;
    tokio::time::sleep(Duration::from_secs(24 * 3600)).await;
    let status = status();
    let principals = values(&status["applications"]).flat_map(|application| values(&application["units"]));
    let units = principals.flat_map(|unit| values(&unit["subordinates"]).chain([unit]));
    let idle_since = units.filter_map(|unit| text(&unit["agent-status"]["since"]).parse::<jiff::Timestamp>().ok());
    Ok(idle_since.max().ok_or("the bundle has no units")?.duration_since(start).as_secs_f64())
}

fn bodies<'a>(resources: &'a [Resource], kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let of_kind = resources.iter().filter(move |resource| resource.name.kind == kind);
    of_kind.filter_map(|resource| Some((resource.name.name.as_str(), resource.desired.as_ref()?.value())))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|object| object.values())
}

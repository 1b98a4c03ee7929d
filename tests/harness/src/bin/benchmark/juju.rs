//! A Juju bundle on the simulator. Its time is virtual, so one run of each kind says all.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::table::{Sample, Table};
use crate::{Bench, Outcome};

/// When each step was accepted and when it was ready, in seconds.
struct Timeline(HashMap<String, [f64; 2]>);

const EXISTS: usize = 0;
const READY: usize = 1;

pub(crate) fn bundle(bench: &Bench, bundle: &Path) -> Outcome {
    let bundle = std::path::absolute(bundle)?;
    let run = |arguments: &str| -> Outcome<String> {
        let output =
            bench.isolate(Command::new(&bench.orchestrate)).args(arguments.split(' ')).arg(&bundle).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout)?),
            false => Err(format!("`{arguments}` failed:\n{}", String::from_utf8_lossy(&output.stderr)).into()),
        }
    };
    let simulate = |flags: &str| Timeline::of(&run(&format!("apply --simulate -o json --timeout 24h{flags}"))?);
    let plan: Value = run("plan -o json")?.parse()?;
    let steps: HashMap<_, _> = list(&plan["steps"]).map(|step| (id(step), step)).collect();
    let free = simulate("")?;
    bench.write("stages.toml", &stages(&free))?;

    let mut table = Table::new(format!("Juju, {} steps, in virtual time", steps.len()));
    let mut add = |row, seconds| table.add(row, Sample { seconds, ..Sample::default() });
    let mut ideal = Ideal { steps: &steps, observed: &free, known: HashMap::new() };
    add("the critical path", steps.keys().map(|id| ideal.time(id, READY)).fold(0.0, f64::max));
    add("orchestrate", free.end());
    add("the same calls one at a time", simulate(" --keep-order")?.end());
    add("machines, then units, then relations", simulate(" --config stages.toml")?.end());
    table.print();
    Ok(())
}

impl Timeline {
    fn of(events: &str) -> Outcome<Self> {
        let mut times = HashMap::<_, [f64; 2]>::new();
        for line in events.lines() {
            let event: Value = line.parse()?;
            if let Some(moment) = ["accepted", "ready"].iter().position(|name| event["event"] == *name) {
                times.entry(id(&event).to_owned()).or_default()[moment] = event["t"].as_f64().unwrap_or_default();
            }
        }
        Ok(Self(times))
    }

    fn at(&self, id: &str, moment: usize) -> f64 {
        self.0.get(id).map_or(0.0, |times| times[moment])
    }

    fn end(&self) -> f64 {
        self.0.values().map(|times| times[READY]).fold(0.0, f64::max)
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &String> {
        self.0.keys().filter(move |id| id.split('/').next() == Some(kind))
    }
}

/// A project file that makes each stage wait for the slowest step of the stage before it.
fn stages(free: &Timeline) -> String {
    let mut file = String::new();
    for (earlier, later) in [("machine", "unit"), ("unit", "relation")] {
        let slowest =
            free.of_kind(earlier).max_by(|a, b| free.at(a, READY).total_cmp(&free.at(b, READY)).then(a.cmp(b)));
        let Some(slowest) = slowest else { continue };
        file.extend(free.of_kind(later).map(|id| format!("[resource.{id:?}]\nafter = [{slowest:?}]\n")));
    }
    file
}

/// The plan with every call made the instant that it may be, and answered at once.
struct Ideal<'a> {
    steps: &'a HashMap<&'a str, &'a Value>,
    observed: &'a Timeline,
    known: HashMap<(&'a str, usize), f64>,
}

impl<'a> Ideal<'a> {
    fn time(&mut self, step: &'a str, moment: usize) -> f64 {
        if let Some(&time) = self.known.get(&(step, moment)) {
            return time;
        }
        let edges = self.steps.get(step).map_or(&Value::Null, |step| &step[["after", "ready_after"][moment]]);
        let mut gates: Vec<_> = list(edges).map(|edge| (id(edge), usize::from(edge["gate"] != "exists"))).collect();
        let mut own_time = 0.0;
        if moment == READY {
            gates.push((step, EXISTS));
            let free_from = gates.iter().map(|&(id, moment)| self.observed.at(id, moment)).fold(0.0, f64::max);
            own_time = (self.observed.at(step, READY) - free_from).max(0.0);
        }
        let time = gates.into_iter().map(|(id, moment)| self.time(id, moment)).fold(0.0, f64::max) + own_time;
        self.known.insert((step, moment), time);
        time
    }
}

fn id(value: &Value) -> &str {
    value["id"].as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

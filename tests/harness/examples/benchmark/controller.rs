//! A small model on a real Juju controller, beside the `juju` client. Both have their default settings.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use orchestrate_harness::conformance::{Model, Site, entries, text};
use orchestrate_harness::juju::{Version, is_write};
use serde_json::Value;

use crate::juju::QUIET_PERIOD;
use crate::table::{Sample, Table};
use crate::{Bench, Outcome};

const BUNDLE: &str = r#"
default-base: ubuntu@24.04
machines: {"0": {}, "1": {}}
applications:
  db: {charm: db, num_units: 2, to: ["0", "1"]}
  cache: {charm: cache, num_units: 1, to: ["0"]}
  web: {charm: web, num_units: 2, options: {motd: hello}, expose: true}
  blog: {charm: web, num_units: 1, to: ["1"]}
  plain: {charm: plain, num_units: 1}
  agent: {charm: agent}
relations: [[web:db, db:db], [blog:db, db:db], [web:cache, cache:cache], [agent:host, web:juju-info]]
"#;
const APPLICATIONS: &str = "db cache web blog plain agent";
/// Subordinates included.
const UNITS: usize = 9;
/// Between the starts of two runs of `juju status`.
const POLL: Duration = Duration::from_secs(1);
/// Between the benchmark's own looks at a model that is being emptied.
const LOOK: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(900);

struct Results {
    deployed: Table,
    settled: Table,
    just_settled: Table,
    emptied: Table,
    /// The highest of any run of `orchestrate`.
    statuses_a_second: f64,
}

pub(crate) fn beside_the_client(bench: &Bench) -> Outcome {
    let bundle = bench.write("small.yaml", BUNDLE)?;
    let mut results = Results {
        deployed: Table::new(format!("deploy 6 applications with {UNITS} units")),
        settled: Table::new("on a settled model"),
        just_settled: Table::new(format!("on a model that has just settled, with a quiet period of {QUIET_PERIOD} s")),
        emptied: Table::new("delete"),
        statuses_a_second: 0.0,
    };
    for _ in 0..bench.runs {
        for work in [Turn::with_juju, Turn::with_orchestrate] {
            // Its end destroys the model, and waits until that has gone.
            let site = Site::open(Version::V3);
            work(&Turn { bench, site, bundle: &bundle }, &mut results)?;
        }
    }
    [results.deployed, results.settled, results.just_settled, results.emptied].iter().for_each(Table::print);
    println!(
        "\nNo run of orchestrate asked for full status more than {:.2} times a second.",
        results.statuses_a_second
    );
    Ok(())
}

struct Turn<'a> {
    bench: &'a Bench,
    site: Site,
    bundle: &'a Path,
}

impl Turn<'_> {
    fn with_juju(&self, results: &mut Results) -> Outcome {
        let (model, start) = (self.site.model(), Instant::now());
        let mut run = Run::of(self.juju(&model, "deploy", &[&self.bundle.to_string_lossy()]))?;
        loop {
            let (asked, poll) = (Instant::now(), Run::of(self.juju(&model, "status", &["--format=json"]))?);
            run.end = poll.end;
            run.calls.extend(poll.calls);
            if shows_settled(&serde_json::from_str(&poll.output)?) {
                break;
            } else if start.elapsed() > PATIENCE {
                return Err(format!("the model of `juju deploy` does not settle:\n{}", poll.output).into());
            }
            thread::sleep(POLL.saturating_sub(asked.elapsed()));
        }
        // This is the one moment at which a model has just settled.
        let wait = Run::of(self.orchestrate(&model, "wait"))?;
        let settled = settled_at(&model)?;
        results.deployed.add("juju deploy, until the last unit is idle", span(run.start, settled));
        results.deployed.add("juju deploy and status, until that shows", run.sample());
        results.just_settled.add("orchestrate wait, from the last unit's going idle", span(settled, wait.end));
        results.statuses_a_second = wait.statuses_a_second().max(results.statuses_a_second);
        // The clocks are compared through a call, which takes time.
        if span(settled, wait.end).seconds < QUIET_PERIOD - 0.5 {
            return Err("`wait` did not hold for the quiet period".into());
        }
        results.settled.add("juju status", Run::of(self.juju(&model, "status", &["--format=json"]))?.sample());
        let again = Run::of(self.juju(&model, "deploy", &[&self.bundle.to_string_lossy()]))?;
        results.settled.add("juju deploy, unchanged", again.sample());

        let mut arguments = Vec::from_iter(APPLICATIONS.split(' '));
        arguments.extend((self.site.version > Version::V2).then_some("--no-prompt"));
        let (run, empty) = empty(&model, self.juju(&model, "remove-application", &arguments))?;
        results
            .emptied
            .add("juju remove-application, until the model is empty", Sample { seconds: empty, ..run.sample() });
        Ok(())
    }

    fn with_orchestrate(&self, results: &mut Results) -> Outcome {
        let model = self.site.model();
        let on_bundle = |line| {
            let mut command = self.orchestrate(&model, line);
            command.arg(self.bundle);
            command
        };
        let run = Run::of(on_bundle("apply --name small"))?;
        results.deployed.add("orchestrate apply, until the last unit is idle", span(run.start, settled_at(&model)?));
        results.deployed.add("orchestrate apply, with the quiet period", run.sample());
        let (again, wait) = (Run::of(on_bundle("apply --name small"))?, Run::of(self.orchestrate(&model, "wait"))?);
        results.settled.add("orchestrate apply, unchanged", again.sample());
        results.settled.add("orchestrate wait", wait.sample());

        let (delete, empty) = empty(&model, on_bundle("delete --name small --yes"))?;
        results
            .emptied
            .add("orchestrate delete, until the model is empty", Sample { seconds: empty, ..delete.sample() });
        results.emptied.add("orchestrate delete, until it ends", span(delete.start, delete.end));
        let rates = [run, again, wait, delete].map(|run| run.statuses_a_second());
        results.statuses_a_second = rates.into_iter().fold(results.statuses_a_second, f64::max);
        Ok(())
    }

    fn juju(&self, model: &Model, verb: &str, arguments: &[&str]) -> Command {
        let mut command = model.program("juju", &self.site.admin);
        command
            .args([verb, "-m", &model.path(), "--show-log", "--logging-config=juju.rpc.jsoncodec=TRACE"])
            .args(arguments);
        command
    }

    fn orchestrate(&self, model: &Model, line: &str) -> Command {
        let mut command = self.bench.isolate(model.program(&self.bench.orchestrate, &self.site.admin));
        command.args(line.split(' ')).args(["-m", &model.path()]).env("RUST_LOG", "orchestrate_juju::client=debug");
        command
    }
}

/// A command that has succeeded.
struct Run {
    start: Instant,
    end: Instant,
    output: String,
    /// Each as `Facade.Method`, from the client's own log.
    calls: Vec<(Instant, String)>,
}

impl Run {
    fn of(mut command: Command) -> Result<Self, String> {
        let (output, start) = (tempfile::NamedTempFile::new().map_err(|it| it.to_string())?, Instant::now());
        let mut run = || {
            let mut child = command.stdout(output.reopen()?).stderr(Stdio::piped()).spawn()?;
            let (mut calls, mut errors) = (Vec::new(), String::new());
            for line in BufReader::new(child.stderr.take().expect("it is piped")).lines().map_while(Result::ok) {
                match call_in(&line) {
                    Some(call) => calls.push((Instant::now(), call)),
                    // Whole frames hold credentials.
                    None if line.contains("jsoncodec") => {}
                    None => errors += &format!("{line}\n"),
                }
            }
            let (status, end) = (child.wait()?, Instant::now());
            let output = std::fs::read_to_string(&output)?;
            match status.success() && !calls.is_empty() {
                true => Ok(Self { start, end, output, calls }),
                false => Err(std::io::Error::other(format!("{status} after {} calls:\n{output}{errors}", calls.len()))),
            }
        };
        run().map_err(|error| {
            format!("{:?} {:?}: {error}", command.get_program(), command.get_args().next().unwrap_or_default())
        })
    }

    fn sample(&self) -> Sample {
        let writes = self.calls.iter().filter(|(_, name)| is_write(name)).count();
        Sample { requests: Some(self.calls.len()), writes: Some(writes), ..span(self.start, self.end) }
    }

    /// From its first such call to its last.
    fn statuses_a_second(&self) -> f64 {
        match &Vec::from_iter(self.calls.iter().filter(|(_, name)| name == "Client.FullStatus"))[..] {
            [first, between @ .., last] => (between.len() + 1) as f64 / span(first.0, last.0).seconds,
            _ => 0.0,
        }
    }
}

/// `juju` logs each frame that it sends, and `orchestrate` the name of each call.
fn call_in(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("debug: ") {
        return (name.contains('.') && !name.contains(' ')).then(|| name.into());
    }
    let frame: Value = serde_json::from_str(line.split_once(" -> ")?.1).ok()?;
    Some(format!("{}.{}", text(&frame["type"]), text(&frame["request"])))
}

fn span(from: Instant, to: Instant) -> Sample {
    Sample { seconds: to.saturating_duration_since(from).as_secs_f64(), ..Sample::default() }
}

/// In `FullStatus` and in the output of `juju status` alike.
fn units(status: &Value) -> impl Iterator<Item = &Value> {
    let principals = entries(&status["applications"]).flat_map(|(_, it)| entries(&it["units"]));
    principals.flat_map(|unit| entries(&unit.1["subordinates"]).chain([unit])).map(|(_, unit)| unit)
}

fn shows_settled(shown: &Value) -> bool {
    let is_settled =
        |it: &&Value| it["juju-status"]["current"] == "idle" && it["workload-status"]["current"] == "active";
    units(shown).filter(is_settled).count() == UNITS
}

/// When the last unit went idle, by the controller's own timestamps.
fn settled_at(model: &Model) -> Outcome<Instant> {
    let (status, now) = (model.status(), Instant::now());
    let agents = units(&status).map(|unit| &unit["agent-status"]).filter(|agent| agent["status"] == "idle");
    let times: Vec<Timestamp> = agents.map(|agent| text(&agent["since"]).parse()).collect::<Result<_, _>>()?;
    let last = times.iter().max().filter(|_| times.len() == UNITS).ok_or("not every unit is idle")?;
    Ok(now - text(&status["controller-timestamp"]).parse::<Timestamp>()?.duration_since(*last).unsigned_abs())
}

/// Runs `command`, and counts the seconds until the model has no application and no machine that is not dead.
fn empty(model: &Model, command: Command) -> Outcome<(Run, f64)> {
    let is_empty = |status: Value| {
        let is_dead = |(_, machine): (_, &Value)| machine["agent-status"]["life"] == "dead";
        entries(&status["applications"]).next().is_none() && entries(&status["machines"]).all(is_dead)
    };
    let (start, running) = (Instant::now(), thread::spawn(|| Run::of(command)));
    while start.elapsed() < PATIENCE && !model.try_call("Client.FullStatus", serde_json::json!({})).is_ok_and(is_empty)
    {
        thread::sleep(LOOK);
    }
    let elapsed = start.elapsed();
    let run = running.join().expect("it does not panic")?;
    if elapsed < PATIENCE { Ok((run, elapsed.as_secs_f64())) } else { Err("the model does not empty".into()) }
}

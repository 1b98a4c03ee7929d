//! Deploying to the real control plane. Every run has a new user and new namespaces, and the tools take turns.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use orchestrate_harness::cluster::{Cluster, ControlPlane, tool};
use serde_json::{Value, json};

use crate::manifests::{self, Manifest, join};
use crate::table::{Sample, Table, percentile, time};
use crate::{Bench, Outcome};

const CONNECTIONS: usize = 32;

/// One tool's turn.
pub(crate) struct Turn<'a> {
    bench: &'a Bench,
    pub cluster: Cluster,
}

impl<'a> Turn<'a> {
    pub fn new(bench: &'a Bench, control_plane: &ControlPlane) -> Self {
        // Lets the controllers finish with what the last turn made.
        std::thread::sleep(Duration::from_millis(500));
        Self { bench, cluster: Cluster::on(control_plane) }
    }

    fn counted(&self, work: impl FnOnce() -> Outcome<Sample>) -> Outcome<Sample> {
        self.cluster.forget_requests();
        let sample = work()?;
        let requests = self.cluster.requests();
        let writes = requests.iter().filter(|request| request.is_write()).count();
        Ok(Sample { requests: Some(requests.len()), writes: Some(writes), ..sample })
    }

    pub fn command(&self, program: &Path) -> Command {
        self.bench.isolate(self.cluster.admin().command(program))
    }

    pub fn measure_command(&self, command: Command) -> Outcome<Sample> {
        self.counted(|| time(command, Stdio::null()))
    }

    fn run(&self, program: &Path, arguments: &str, input: &Path, output: Stdio) -> Outcome<Sample> {
        let mut command = self.command(program);
        command.args(arguments.split(' ')).arg(input);
        time(command, output)
    }

    fn measure(&self, program: &Path, arguments: &str, input: &Path) -> Outcome<Sample> {
        self.counted(|| self.run(program, arguments, input, Stdio::null()))
    }

    /// Server-side applies and nothing else, one group after the other.
    fn bare_applies(&self, groups: &[Vec<Manifest>]) -> Sample {
        let bodies = |group: &Vec<Manifest>| group.iter().map(|it| (it.path.clone(), it.yaml.clone())).collect();
        let seconds =
            self.cluster.admin().apply_at_once(groups.iter().map(bodies).collect(), CONNECTIONS).as_secs_f64();
        Sample { seconds, ..Sample::default() }
    }
}

pub(crate) fn bulk(bench: &Bench, control_plane: &ControlPlane) -> Outcome {
    let count = 1000 / bench.shrink;
    let mut new = Table::new(format!("bulk, {count} new objects"));
    let mut unchanged = Table::new("unchanged");
    let prepare = |file: &str| -> Outcome<(Turn, PathBuf)> {
        let turn = Turn::new(bench, control_plane);
        let objects = manifests::bulk(turn.cluster.namespace(), count, 10);
        Ok((turn, bench.write(file, &join(objects.iter().flatten()))?))
    };
    for _ in 0..bench.runs {
        let (turn, _) = prepare("bulk.yaml")?;
        new.add(
            "bare applies",
            turn.counted(|| Ok(turn.bare_applies(&manifests::bulk(turn.cluster.namespace(), count, 10))))?,
        );

        let (turn, input) = prepare("bulk.yaml")?;
        for table in [&mut new, &mut unchanged] {
            table.add("orchestrate", turn.measure(&bench.orchestrate, "apply", &input)?);
        }
        check_repair(&turn, &input)?;

        let (turn, input) = prepare("bulk.yaml")?;
        for table in [&mut new, &mut unchanged] {
            table.add("orchestrate --name", turn.measure(&bench.orchestrate, "apply --name bulk", &input)?);
        }

        let (turn, input) = prepare("bulk.yaml")?;
        for table in [&mut new, &mut unchanged] {
            table.add("kubectl", turn.measure(&bench.kubectl, "apply --server-side -f", &input)?);
        }
        {
            let helm = tool("helm");
            let (turn, _) = prepare("chart/templates/bulk.yaml")?;
            bench.write("chart/Chart.yaml", "apiVersion: v2\nname: bulk\nversion: 1.0.0\n")?;
            new.add("helm", turn.measure(&helm, "install --wait bulk", &bench.folder.join("chart"))?);
        }
        if let Ok(kapp) = which::which("kapp") {
            let (turn, input) = prepare("bulk.yaml")?;
            new.add("kapp", turn.measure(&kapp, "deploy --yes --app bulk --file", &input)?);
        }
    }
    new.print();
    unchanged.print();
    Ok(())
}

/// Speed on unchanged input counts only if a run still notices what others did.
fn check_repair(turn: &Turn, input: &Path) -> Outcome {
    let (cluster, name) = (&turn.cluster, format!("{}-0/app-0", turn.cluster.namespace()));
    let edit = format!("patch configmap app-0 --namespace {}-0 --patch", cluster.namespace());
    turn.run(&turn.bench.kubectl, &edit, Path::new(&json!({"data": {"level": "edited"}}).to_string()), Stdio::null())?;
    cluster.delete("Secret", &name);
    turn.run(&turn.bench.orchestrate, "apply", input, Stdio::null())?;
    let is_restored = cluster.get("ConfigMap", &name).is_some_and(|map| map["data"]["level"] == "info");
    if is_restored && cluster.get("Secret", &name).is_some() {
        Ok(())
    } else {
        Err("an edited or deleted object was not repaired".into())
    }
}

/// Two revisions that differ in every ConfigMap, and the way back.
pub(crate) fn revisions(bench: &Bench, control_plane: &ControlPlane) -> Outcome {
    let count = 10_000 / bench.shrink;
    let (mut table, turn) = (Table::new(format!("{count} objects, one run")), Turn::new(bench, control_plane));
    let first = join(manifests::bulk(turn.cluster.namespace(), count, 10).iter().flatten());
    for (row, text) in
        [("install", &first), ("unchanged", &first), ("update", &first.replace("level: info", "level: debug"))]
    {
        table.add(row, turn.measure(&bench.orchestrate, "apply --name bulk", &bench.write("bulk.yaml", text)?)?);
    }
    let count_at =
        |level: &str| turn.cluster.list_in("ConfigMap", "").iter().filter(|it| it["data"]["level"] == level).count();
    let updated = count_at("debug");
    table.add("rollback", turn.measure(&bench.orchestrate, "rollback --name", Path::new("bulk"))?);
    if updated == 0 || count_at("info") != updated {
        return Err("the rollback did not restore every ConfigMap".into());
    }
    table.print();
    Ok(())
}

pub(crate) fn chains(bench: &Bench, control_plane: &ControlPlane) -> Outcome {
    let mut table = Table::new("chains");
    table.add(
        "the critical path",
        Sample { seconds: manifests::critical_path(bench.shrink).as_secs_f64(), ..Sample::default() },
    );
    let prepare = || -> Outcome<(Turn, PathBuf)> {
        let turn = Turn::new(bench, control_plane);
        let tiers = manifests::chains(turn.cluster.namespace(), bench.shrink);
        Ok((turn, bench.write("chains.yaml", &join(tiers.iter().flatten()))?))
    };
    let (mut by_server, mut by_events) = (Vec::new(), Vec::new());
    for _ in 0..bench.runs {
        let (turn, input) = prepare()?;
        let events = bench.folder.join("events.json");
        let apply = || turn.run(&bench.orchestrate, "apply -o json", &input, File::create(&events)?.into());
        table.add("orchestrate", turn.counted(apply)?);
        by_server.extend(delays_by_server(&turn.cluster));
        by_events.extend(delays_by_events(&std::fs::read_to_string(&events)?)?);

        let turn = Turn::new(bench, control_plane);
        table.add("kubectl, tier by tier", turn.counted(|| tier_by_tier(&turn))?);
        if let Ok(kapp) = which::which("kapp") {
            let (turn, input) = prepare()?;
            table.add("kapp", turn.measure(&kapp, "deploy --yes --app chains --file", &input)?);
        }
    }
    table.print();
    println!("\n| from a gate to the next request | gates | median | 99th percentile |\n|{}", " --- |".repeat(4));
    for (row, delays) in [("from its `ready` event", by_events), ("from its last status write", by_server)] {
        let delay = |share| percentile(delays.iter().copied(), share).unwrap_or(f64::NAN);
        println!("| {row} | {} | {:.2} ms | {:.2} ms |", delays.len(), delay(0.5), delay(0.99));
    }
    Ok(())
}

fn tier_by_tier(turn: &Turn) -> Outcome<Sample> {
    let start = Instant::now();
    for tier in manifests::chains(turn.cluster.namespace(), turn.bench.shrink) {
        let input = turn.bench.write("tier.yaml", &join(&tier))?;
        let condition = if tier[0].path.contains("/jobs/") { "Complete" } else { "Available" };
        turn.run(&turn.bench.kubectl, "apply --server-side -f", &input, Stdio::null())?;
        turn.run(
            &turn.bench.kubectl,
            &format!("wait --timeout 5m --for condition={condition} -f"),
            &input,
            Stdio::null(),
        )?;
    }
    Ok(Sample { seconds: start.elapsed().as_secs_f64(), ..Sample::default() })
}

/// In milliseconds by the server's clock, so the watch's delivery and the request's way back are included.
fn delays_by_server(cluster: &Cluster) -> Vec<f64> {
    let (requests, statuses) = (cluster.requests(), cluster.status_writes());
    let delay = |(step, gate): (String, String)| {
        let next = requests.iter().find(|request| request.is_write() && request.name == step)?.received;
        let opened = statuses.iter().rfind(|write| write.name == gate && write.code == 200 && write.received < next)?;
        Some(next.duration_since(opened.answered).as_secs_f64() * 1000.0)
    };
    manifests::gates().filter_map(delay).collect()
}

/// In milliseconds by the run's own clock. A step says `started` as it sends its request.
fn delays_by_events(lines: &str) -> Outcome<Vec<f64>> {
    let events = lines.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let time = |name: &str, kind: &str| {
        let is_it =
            |event: &&Value| event["event"] == kind && event["id"].as_str().is_some_and(|id| id.ends_with(name));
        events.iter().find(is_it)?["t"].as_f64()
    };
    let delay = |(step, gate): (String, String)| Some((time(&step, "started")? - time(&gate, "ready")?) * 1000.0);
    Ok(manifests::gates().map(delay).collect::<Option<_>>().ok_or("a step's events are missing")?)
}

pub(crate) fn crowd(bench: &Bench, control_plane: &ControlPlane) -> Outcome {
    let others = 10_000 / bench.shrink;
    let mut table = Table::new("20 objects");
    let mut measure = |row: &str, neighbours: Option<&str>| -> Outcome {
        for run in 0..bench.runs {
            let turn = Turn::new(bench, control_plane);
            let prefix = neighbours.unwrap_or(turn.cluster.namespace());
            let [namespaces, objects] = manifests::bulk(prefix, 20, 1);
            turn.bare_applies(&[namespaces]);
            let input = bench.write("few.yaml", &join(&objects).replace("app-", &format!("few-{run}-")))?;
            table.add(row, turn.measure(&bench.orchestrate, "apply", &input)?);
        }
        Ok(())
    };
    measure("in an empty cluster", None)?;
    Turn::new(bench, control_plane).bare_applies(&manifests::bulk("crowd", others, 2));
    measure(&format!("with {others} others in other namespaces"), None)?;
    measure(&format!("with {} of those in its own", others / 2), Some("crowd"))?;
    table.print();
    Ok(())
}

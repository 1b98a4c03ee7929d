//! Planning and rehearsing, with no server.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::manifests::{Shape, applications, tls_secrets};
use crate::table::{Sample, Table, time};
use crate::{Bench, Outcome};

const KUBECTL: &str = "kubectl annotate --local";

/// Fills the compile cache.
pub(crate) fn warm_up(bench: &Bench) -> Outcome {
    time(planning(bench, &bench.write("warm-up.yaml", &applications(5, Shape::Spread))?), Stdio::null()).map(drop)
}

pub(crate) fn plan(bench: &Bench) -> Outcome {
    for count in [100, 10_000 / bench.shrink] {
        let input = bench.write(&format!("plan-{count}.yaml"), &applications(count, Shape::Spread))?;
        let mut table = Table::new(format!("plan, {count} objects"));
        for _ in 0..bench.runs {
            table.add(KUBECTL, reading(bench, &input)?);
            table.add("orchestrate", time(planning(bench, &input), Stdio::null())?);
            if count == 100 {
                let empty = tempfile::TempDir::new()?;
                let mut first = planning(bench, &input);
                first.env("XDG_CACHE_HOME", empty.path());
                table.add("orchestrate, very first run", time(first, Stdio::null())?);
            }
        }
        table.print();
    }
    Ok(())
}

pub(crate) fn scale(bench: &Bench) -> Outcome {
    let shapes = [
        ("spread", Shape::Spread),
        ("one-namespace", Shape::OneNamespace),
        ("chain", Shape::Chain),
        ("waves", Shape::Waves),
    ];
    for (name, shape) in shapes {
        let mut table = Table::new(format!("plan, {name}"));
        let counts = [10_000 / bench.shrink, 100_000 / bench.shrink];
        let [small, large] =
            counts.map(|count| bench.write(&format!("{name}-{count}.yaml"), &applications(count, shape)));
        let inputs = [small?, large?];
        for _ in 0..bench.runs {
            for (count, input) in counts.iter().zip(&inputs) {
                table.add(&format!("orchestrate, {count} objects"), time(planning(bench, input), Stdio::null())?);
            }
        }
        table.print();
    }
    Ok(())
}

pub(crate) fn secrets(bench: &Bench) -> Outcome {
    for count in [300 / bench.shrink, 3_000 / bench.shrink] {
        let input = bench.write(&format!("secrets-{count}.yaml"), &tls_secrets(count))?;
        let mut table = Table::new(format!("plan, {count} Secrets"));
        for _ in 0..bench.runs {
            table.add(KUBECTL, reading(bench, &input)?);
            table.add("orchestrate", time(planning(bench, &input), Stdio::null())?);
        }
        table.print();
    }
    Ok(())
}

pub(crate) fn rehearse(bench: &Bench) -> Outcome {
    let (input, runs) = (bench.write("rehearse.yaml", &applications(100, Shape::OneNamespace))?, 1000 / bench.shrink);
    let mut table = Table::new(format!("rehearse, {runs} runs of 100 objects"));
    for _ in 0..bench.runs {
        let mut command = bench.isolate(Command::new(&bench.orchestrate));
        command.args(["rehearse", "--runs", &runs.to_string()]).arg(&input);
        table.add("orchestrate", time(command, Stdio::null())?);
    }
    table.print();
    Ok(())
}

fn planning(bench: &Bench, input: &Path) -> Command {
    let mut command = bench.isolate(Command::new(&bench.orchestrate));
    command.args(["plan", "-o", "json"]).arg(input);
    command
}

fn reading(bench: &Bench, input: &Path) -> Outcome<Sample> {
    let mut command = bench.isolate(Command::new(&bench.kubectl));
    command.env("KUBECONFIG", "/dev/null").args(["annotate", "--local", "-o", "name", "read=yes", "-f"]).arg(input);
    time(command, Stdio::null())
}

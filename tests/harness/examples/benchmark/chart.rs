//! A chart of the user's choice, beside `helm upgrade --install --wait`.

use std::path::PathBuf;
use std::time::Duration;

use orchestrate_harness::cluster::{ControlPlane, Flavour, path_with_tools, tool};
use serde_json::Value;

use crate::live::Turn;
use crate::table::Table;
use crate::{Bench, Outcome, distance};

#[derive(clap::Args)]
pub(crate) struct ChartOptions {
    /// The chart for `chart`, with its dependencies in place
    #[arg(long, value_name = "PATH", requires = "change")]
    pub chart: Option<PathBuf>,
    /// A value that the chart always gets
    #[arg(long = "value", value_name = "KEY=VALUE")]
    values: Vec<String>,
    /// The value that its upgrade adds
    #[arg(long, value_name = "KEY=VALUE")]
    change: Option<String>,
}

pub(crate) fn beside_helm(bench: &Bench, options: &ChartOptions) -> Outcome {
    let chart = options.chart.as_ref().ok_or("`chart` needs --chart and --change")?.canonicalize()?;
    let tools = [
        ("orchestrate", bench.orchestrate.clone(), "apply --prune --yes --name bench", "--value"),
        ("helm", tool("helm"), "upgrade --install --wait bench", "--set"),
    ];
    for round_trip in [Duration::ZERO, Duration::from_millis(100)] {
        let mut tables = ["install", "unchanged", "one value changed"]
            .map(|step| Table::new(format!("chart, {step}, {round_trip:?} of round trip")));
        for (name, program, command, flag) in tools.iter().cycle().take(bench.runs * tools.len()) {
            // A chart's cluster-wide objects would be in the next one's way.
            let control_plane = ControlPlane::start(Flavour::Kubernetes)?;
            let turn = Turn::new(bench, &control_plane);
            if !round_trip.is_zero() {
                move_away(&turn, round_trip)?;
            }
            for (table, change) in tables.iter_mut().zip([None, None, options.change.as_ref()]) {
                let mut command_line = turn.command(program);
                command_line.env("PATH", path_with_tools()).args(command.split(' ')).arg(&chart);
                command_line.args(options.values.iter().chain(change).map(|value| format!("{flag}={value}")));
                table.add(name, turn.measure_command(command_line)?);
            }
        }
        tables.iter().for_each(Table::print);
    }
    Ok(())
}

fn move_away(turn: &Turn, round_trip: Duration) -> Outcome {
    let path = &turn.cluster.admin().kubeconfig;
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
    let address = server.as_str().unwrap_or_default().trim_start_matches("https://").parse()?;
    *server = format!("https://{}", distance::relay(address, round_trip)?).into();
    Ok(std::fs::write(path, kubeconfig.to_string())?)
}

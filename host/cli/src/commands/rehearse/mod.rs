//! `orchestrate rehearse`: many simulated runs of apply and delete, each under its own random timing.

mod incident;
mod memo;
mod report;
mod script;

use std::sync::Arc;

use orchestrate_core::rules::Operation;
use orchestrate_core::{Problem, Resource};
use orchestrate_engine::{DEFAULT_TIMEOUT, RunOptions, Scope};
use rayon::prelude::*;

use self::incident::Tally;
use self::memo::Memo;
use self::script::{Act, Script, Stage};
use crate::app::App;
use crate::args::{BackendArgs, Format, InputArgs, PathArgs, time_limit};
use crate::failure::{Exit, Outcome};
use crate::{connect, live, plugins};

/// Runs are tallied a batch at a time, in the order of their seeds.
const BATCH: usize = 1_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate rehearse manifests/
  orchestrate rehearse --runs 1000 bundle.yaml
  orchestrate rehearse --seed 17 --runs 1 manifests/")]
pub(crate) struct RehearseArgs {
    /// How many times to apply and delete
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The seed of the first run; each later run takes the next number
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// The virtual time after which a step counts as stuck
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT.into(), value_parser = time_limit)]
    timeout: humantime::Duration,
    /// Rehearse the order that `apply --keep-order` takes
    #[arg(long)]
    keep_order: bool,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(app: &App, args: &RehearseArgs) -> Outcome {
    let mut scope = Scope { keep_order: args.keep_order, ..app.scope(Operation::Apply) };
    let resources = live::checked(app.accept(app.read(&args.paths.paths, &args.input)?, &scope)?, &scope)?;
    scope.targets = live::awaited_targets(&resources, &scope, &args.input);
    let plugins = plugins::load(&app.console, &plugins::Request { reuse_instances: true, ..app.plugin_request() })?;
    let (namespace, secrets) = (args.input.target.namespace.as_deref(), &app.secrets);
    let stage = Stage {
        rules: Arc::new(app.rules_of(plugins)?.wrapped(Memo::around)),
        secrets: secrets.clone(),
        options: RunOptions { timeout: args.timeout.into(), diagnose: false, ..Default::default() },
        simulators: &|simulation| connect::connectors(&BackendArgs::default(), namespace, Some(simulation), secrets),
    };
    let mut said = Vec::new();
    let (script, typical) = Script::plan(stage, acts(scope, resources), |plan, mut problems| {
        problems.extend(plan.findings.iter().map(Problem::from));
        problems.retain(|problem| !said.contains(&problem.to_string()));
        said.extend(problems.iter().map(Problem::to_string));
        app.report(problems).map_err(|failure| failure.problems)
    })?;

    let mut tally = Tally::default();
    tally.add(None, typical);
    for first in (0..args.runs).step_by(BATCH) {
        let seeds = (first..args.runs).into_par_iter().take(BATCH).map(|run| args.seed.wrapping_add(run.into()));
        for (seed, incidents) in seeds.map(|seed| (seed, script.run(seed))).collect::<Vec<_>>() {
            tally.add(Some(seed), incidents?);
        }
    }
    match args.output {
        Format::Text => app.console.print(&report::text(&tally, &script)),
        Format::Json => app.console.print_json(report::json(&tally, &script)),
    }
    Ok(if tally.faults().is_empty() { Exit::Done } else { Exit::Failed })
}

/// What is marked absent is deployed first, so that the apply has something to delete.
fn acts(apply: Scope, resources: Vec<Resource>) -> Vec<Act> {
    let setup = live::staging(&apply, &resources).map(|(scope, resources)| Act { scope, resources, is_setup: true });
    let delete = Scope { operation: Operation::Delete, targets: Vec::new(), ..apply.clone() };
    let own = [apply, delete].map(|scope| Act { scope, resources: resources.clone(), is_setup: false });
    setup.into_iter().chain(own).collect()
}

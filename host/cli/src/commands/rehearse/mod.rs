//! `orchestrate rehearse`: many simulated runs of apply and delete, each under its own random timing.

mod report;

use std::sync::Arc;

use orchestrate_core::Problem;
use orchestrate_core::rules::Operation;
use orchestrate_engine::simulation::{Rehearsal, Stage};
use orchestrate_engine::{DEFAULT_TIMEOUT, Scope, Session};
use orchestrate_plugins::Loader;

use crate::app::App;
use crate::args::{BackendArgs, Format, InputArgs, PathArgs, time_limit};
use crate::failure::{Exit, Outcome};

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
    // Every run ends by deleting all that it made.
    let backend = BackendArgs { simulate: true, destroy_storage: true };
    let inputs = app.inputs(&args.paths.paths, &args.input, Some(&backend))?;
    let resources = Session::checked(app.accept(app.read_offline(&inputs)?, &scope)?, &scope)?;
    scope.targets = inputs.awaited_targets(&resources);
    let plugins = Loader { reuse_instances: true, ..app.loader() }.for_run()?;
    let stage = Stage {
        rules: Arc::new(app.rules_of(plugins)?),
        secrets: app.secrets.clone(),
        timeout: args.timeout.into(),
        simulators: &|simulation| inputs.simulators(simulation),
    };
    let mut said = Vec::new();
    let rehearsal = Rehearsal::plan(stage, scope, resources, |plan, mut problems| {
        problems.extend(plan.findings.iter().map(Problem::from));
        problems.retain(|problem| !said.contains(&problem.to_string()));
        said.extend(problems.iter().map(Problem::to_string));
        app.report(problems).map_err(|failure| failure.problems)
    })?;
    let tally = rehearsal.run(args.seed, args.runs)?;
    match args.output {
        Format::Text => app.console.print(&report::text(&tally, &rehearsal)),
        Format::Json => app.console.print_json(report::json(&tally, &rehearsal)),
    }
    Ok(if tally.defects().is_empty() { Exit::Done } else { Exit::Failed })
}

//! `orchestrate rehearse`: many simulated runs of apply and delete, each under its own random timing.

mod guards;
mod report;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::rules::Operation;
use orchestrate_core::{Problem, Resource};
use orchestrate_engine::simulation::{Rehearsal, Script, Stage};
use orchestrate_engine::{DEFAULT_TIMEOUT, Scope, Session};
use orchestrate_plugins::Loader;
use orchestrate_provider::{Gaps, Input};

use self::guards::EarlierRules;
use super::run::{GuardArgs, MembershipArgs};
use crate::app::{App, ObservedArgs};
use crate::args::{BackendArgs, Format, InputArgs, PathArgs, time_limit};
use crate::config::Config;
use crate::failure::{Exit, Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate rehearse manifests/
  orchestrate rehearse --runs 1000 bundle.yaml
  orchestrate rehearse --from released/manifests/ manifests/
  orchestrate rehearse --observed production/ --apply-only manifests/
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
    /// Deploy this earlier input first, and rehearse the upgrade from it, with its prune
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Leave out the deletion with which each run ends
    #[arg(long)]
    apply_only: bool,
    /// Rehearse the upgrade as `apply --destroy-storage` makes it
    #[arg(long)]
    destroy_storage: bool,
    /// Pass an upgrade that destroys data, as --destroy-storage does too
    #[arg(long)]
    allow_losses: bool,
    #[command(flatten)]
    membership: MembershipArgs,
    #[command(flatten)]
    guards: GuardArgs,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    _saved: ObservedArgs,
}

pub(crate) fn run(app: &App, args: &RehearseArgs) -> Outcome {
    let (observed, has_earlier) = (app.observed()?, !args.from.is_empty());
    let scope = Scope { keep_order: args.keep_order, observed: observed.cloned(), ..app.scope(Operation::Apply) };
    let mut scope = args.guards.onto(args.membership.onto(scope));
    // From nothing, every run ends by deleting all that it made. An upgrade keeps what a real one would.
    let is_upgrade = has_earlier || observed.is_some();
    let backend = BackendArgs { simulate: true, destroy_storage: args.destroy_storage || !is_upgrade };
    let inputs = app.inputs(&args.paths.paths, &args.input, Some(&backend))?;
    let mut reading = app.read_offline(&inputs)?;
    let gaps = Gaps::take_from(&mut reading);
    let resources = Session::checked(app.accept(reading, &scope)?, &scope)?;
    scope.targets = inputs.awaited_targets(&resources);
    scope.prune |= has_earlier;
    if is_upgrade {
        let made_up = has_earlier.then(|| "rehearsal".into());
        let given = scope.application.is_some().then(|| app.application(&scope.application)).transpose()?;
        scope.application = given.or(app.project_name(&inputs)).or(made_up);
        scope.locks = scope.application.is_some();
    }
    if scope.prune && scope.application.is_none() {
        return Err(Problem::error("--prune needs --name, to know what belongs to this application").into());
    }
    if !has_earlier {
        app.report(app.check_saved_record(&inputs, &scope, &resources)?)?;
    }
    let mut earlier =
        has_earlier.then(|| read_earlier(app, args, &backend, &scope, inputs.are_the_projects())).transpose()?;
    let EarlierRules { rules, mut doubt } = EarlierRules::of(app, &args.from);
    if let Some((scope, _)) = &mut earlier {
        scope.recorded_rules = rules;
    }
    let plugins = Loader { reuse_instances: true, ..app.loader() }.for_run()?;
    let stage = Stage {
        rules: Arc::new(app.rules_of(plugins)?),
        secrets: app.secrets.clone(),
        timeout: args.timeout.into(),
        allows_losses: args.allow_losses || args.destroy_storage,
        simulators: &|simulation| inputs.simulators(simulation).starting_from(observed),
    };
    let (mut said, prunes) = (Vec::new(), scope.prune);
    let script = Script { apply: scope.clone(), resources, earlier, deletes: !args.apply_only };
    let rehearsal = Rehearsal::plan(stage, script, |operation, plan, mut problems| {
        if is_upgrade && operation == Operation::Apply {
            gaps.check(&inputs, plan, prunes).map_err(|it| Failure::from(it).problems)?;
        }
        problems.extend(plan.findings.iter().map(Problem::from));
        problems.retain(|problem| !said.contains(&problem.to_string()));
        said.extend(problems.iter().map(Problem::to_string));
        app.report(problems).map_err(|failure| failure.problems)
    })?;
    let tally = rehearsal.run(args.seed, args.runs)?;
    // A guard matters only where the upgrade removes something.
    let removals =
        rehearsal.upgrade().into_iter().flat_map(|plan| &plan.steps).filter(|it| it.destroys() && !it.is_hook);
    let removed = removals.filter_map(|step| step.resource.as_deref()).filter(|it| it.live.is_some());
    let targets = Vec::from_iter(BTreeSet::from_iter(removed.map(|it| it.target.clone())));
    if doubt.is_some() && (targets.is_empty() || guards::are_recorded(app, &inputs, &scope, &targets)?) {
        doubt = None;
    }
    let doubt = doubt.map(|it| format!("{it}, and the saved objects do not hold the application's record"));
    match args.output {
        Format::Text => app.console.print(&report::text(&tally, &rehearsal, doubt.as_deref())),
        Format::Json => app.console.print_json(report::json(&tally, &rehearsal, doubt.as_deref())),
    }
    Ok(if tally.defects().is_empty() { Exit::Done } else { Exit::Failed })
}

/// Its warnings are of no more use to anybody.
fn read_earlier(
    app: &App,
    args: &RehearseArgs,
    backend: &BackendArgs,
    scope: &Scope,
    is_project: bool,
) -> Result<(Scope, Vec<Resource>), Failure> {
    // The change may be in the project file itself, such as a value or an input that has gone.
    let file = guards::project_file(app, &args.from[0]).filter(|_| is_project);
    let config = file.map(|file| Config::find(Some(&file), &[])).transpose()?;
    // An environment may be new.
    let config = config.and_then(|it| it.in_environment(app.global.environment.as_deref()).ok());
    let is_whole = |config: &Config| config.is_meant_by(&args.from[0]) && !config.inputs.is_empty();
    let (mut is_placed, mut scope) = (true, scope.clone());
    let inputs = match config.filter(|it| args.from.len() == 1 && is_whole(it)) {
        Some(config) => {
            if scope.application == app.config.own_record() {
                scope.application = config.own_record().or(scope.application);
            }
            let input = InputArgs { files: Vec::new(), ..args.input.clone() };
            app.inputs_in(&config, &[], &input, Some(backend), |_| {})?
        }
        None => app.inputs_with(&args.paths.paths, &args.input, Some(backend), |each| {
            is_placed = move_inputs(each, &args.from, app.config.folder());
        })?,
    };
    if !is_placed {
        let problem = Problem::error("the project has several inputs, and --from is not a folder that has them");
        return Err(problem.hint("give an earlier checkout of the project's folder").into());
    }
    let mut reading = app.read_inputs(&inputs)?;
    reading.problems.retain(Problem::is_error);
    let resources = Session::checked(app.accept(reading, &scope)?, &scope)?;
    Ok((Scope { prune: false, targets: inputs.awaited_targets(&resources), ..scope }, resources))
}

/// Points the inputs at their earlier versions. False if it is unclear which is which.
fn move_inputs(inputs: &mut [Input], from: &[PathBuf], project: &Path) -> bool {
    let within = |checkout: &Path, input: &Input| -> Vec<PathBuf> {
        let relative =
            input.paths.iter().filter_map(|path| path.strip_prefix(project).ok()).filter(|it| it.is_relative());
        relative.map(|path| checkout.join(path)).filter(|path| path.exists()).collect()
    };
    let is_checkout = |folder: &Path| {
        inputs.iter().all(Input::is_from_project) && inputs.iter().any(|input| !within(folder, input).is_empty())
    };
    match from {
        [checkout] if is_checkout(checkout) => {
            for input in inputs {
                (input.paths, input.folder) = (within(checkout, input), checkout.clone());
            }
        }
        _ if inputs.len() == 1 => inputs[0].paths = from.to_vec(),
        _ => return false,
    }
    true
}

//! `orchestrate export`.

use std::sync::Arc;

use orchestrate_core::rules::Operation;
use orchestrate_core::{Level, Problem};
use orchestrate_engine::Session;
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_provider::{Plans, Printout};

use crate::app::App;
use crate::args::{InputArgs, PathArgs};
use crate::failure::{Exit, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate export --to argocd manifests/
  orchestrate export --to argocd --env prod > rendered/prod.yaml")]
pub(crate) struct ExportArgs {
    #[command(flatten)]
    paths: PathArgs,
    /// The tool that will deploy them. The output holds the real values of secrets
    #[arg(long, value_name = "TOOL")]
    to: String,
    /// Go on although passwords are drawn at random, which will take the place of any that are in use
    #[arg(long)]
    overwrite_secrets: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(app: &App, args: &ExportArgs) -> Outcome {
    let mut exporters = app.providers.iter().flat_map(|provider| provider.exporters());
    let exporter = exporters.find(|it| it.name() == args.to).expect("the parser takes only their names");
    let inputs = app.inputs(&args.paths.paths, &args.input, None)?;
    if app.is_about_project(&inputs) {
        app.config.require_environment()?;
    }
    let mut reading = app.read_offline(&inputs)?;
    // The other tool may prune what these would have held.
    let gaps = std::mem::take(&mut reading.gaps).into_iter();
    reading.problems.extend(gaps.map(|gap| Problem { level: Level::Warning, ..gap.problem }));
    let scope = app.scope(Operation::Apply);
    let mut resources = Session::checked(app.accept(reading, &scope)?, &scope)?;
    let read_again =
        || app.inputs(&args.paths.paths, &args.input, None).map(|it| it.read().resources).unwrap_or_default();
    app.report(exporter.prepare(&mut resources, &app.secrets, (!args.overwrite_secrets).then_some(&read_again)))?;

    let (rules, runtime) = (Arc::new(app.rules()?), virtual_runtime()?);
    let (_, apply) = runtime.block_on(app.plan(rules.clone(), scope, resources.clone(), None))?;
    app.report_findings(&apply)?;
    let delete = runtime.block_on(async {
        let scope = app.scope(Operation::Delete);
        Session::open(rules, app.secrets.clone(), scope, resources.clone(), None).await?.plan().await
    });

    let plans = Plans { apply: &apply, delete: delete.as_ref().ok() };
    let Printout { results, notes, problems } = exporter.write(&resources, plans);
    app.report(problems)?;
    notes.iter().for_each(|note| app.console.note(note));
    results.iter().for_each(|result| app.console.print_verbatim(result));
    Ok(Exit::Done)
}

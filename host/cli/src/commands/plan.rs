//! `orchestrate plan`.

use orchestrate_core::Plan;
use orchestrate_core::rules::Operation;

use super::plugin;
use crate::app::{App, ObservedArgs};
use crate::args::{Format, InputArgs, PathArgs, SelectionArgs};
use crate::failure::{Exit, Outcome};
use crate::output::plan_json;
use crate::output::plan_text::PlanText;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate plan manifests/
  orchestrate plan -v manifests/
  orchestrate plan --delete -o json bundle.yaml
  orchestrate plan -o html manifests/ > plan.html")]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    paths: PathArgs,
    /// Plan the deletion
    #[arg(long)]
    delete: bool,
    /// The format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlanFormat,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    _saved: ObservedArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum PlanFormat {
    #[default]
    Text,
    Json,
    Dot,
    Mermaid,
    Html,
}

pub(crate) fn run(app: &App, args: &PlanArgs) -> Outcome {
    let has_input = !(args.paths.paths.is_empty() && args.input.files.is_empty() && app.config.inputs.is_empty());
    if !has_input && !app.global.plugins.plugins.is_empty() {
        let format = if matches!(args.output, PlanFormat::Json) { Format::Json } else { Format::Text };
        plugin::describe_named(app, format)?;
        return Ok(Exit::Done);
    }
    let scope = app.scope_of(&args.selection, if args.delete { Operation::Delete } else { Operation::Apply });
    let plan = app.plan_offline(&args.paths.paths, &args.input, scope)?;
    let verdict = app.report_findings(&plan);
    // A script reads the denying findings from the JSON. For a person the errors say it all.
    if verdict.is_ok() || matches!(args.output, PlanFormat::Json) {
        print(app, &plan, args.output);
    }
    // Freeing a large plan piece by piece takes longer than printing it.
    rayon::spawn(move || drop(plan));
    verdict.map(|()| Exit::Done)
}

fn print(app: &App, plan: &Plan, format: PlanFormat) {
    let App { console, secrets, .. } = app;
    match format {
        PlanFormat::Text => {
            console.print_raw(&PlanText { console, plan, is_live: false }.render(app.global.verbose > 0))
        }
        PlanFormat::Json => console.print_json_text(&plan_json::render(plan, &secrets.sparing_words())),
        PlanFormat::Dot => console.print_verbatim(&orchestrate_report::dot(plan, secrets)),
        PlanFormat::Mermaid => console.print_verbatim(&orchestrate_report::mermaid(plan, secrets)),
        PlanFormat::Html => console.print_verbatim(&orchestrate_report::html(plan, None, secrets)),
    }
}

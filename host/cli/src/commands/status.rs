//! `orchestrate status`.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::rules::{Health, Operation};
use orchestrate_core::{Problem, state_name};
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_engine::{Scope, Session, Status};
use serde_json::json;

use crate::app::{App, no_input};
use crate::args::{BackendArgs, Format, InputArgs, PathArgs};
use crate::failure::{Exit, Failure, Outcome};
use crate::live::Live;
use crate::output::style;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate status -n shop manifests/
  orchestrate status -n shop --name shop
  orchestrate status -m prod
  juju status --format json | orchestrate status --observed -")]
pub(crate) struct StatusArgs {
    #[command(flatten)]
    paths: PathArgs,
    /// The application whose newest revision is looked at; it needs no PATH
    #[arg(long, value_name = "APP", conflicts_with = "observed")]
    name: Option<String>,
    /// Judge saved objects or a saved `juju status`, with no backend
    #[arg(long, conflicts_with = "simulate")]
    observed: bool,
    /// The format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    backend: BackendArgs,
}

struct Look {
    statuses: Vec<Status>,
    doubts: Vec<Problem>,
    /// The rules to paste, by kind.
    suggested: BTreeMap<String, String>,
}

pub(crate) fn run(app: &App, args: &StatusArgs) -> Outcome {
    let Look { statuses, doubts, suggested } = if args.observed { of_saved(app, args)? } else { of_live(app, args)? };
    match args.output {
        Format::Text => print_table(app, &statuses),
        Format::Json => {
            let entry = |each: &Status| json!({"id": each.id, "state": state_name(each.health), "rule": each.rule, "reason": each.reason});
            app.console.print_json(json!({"version": 1, "resources": statuses.iter().map(entry).collect::<Vec<_>>()}));
        }
    }
    app.console.problems(&doubts);
    app.suggest_rules(suggested);
    Ok(if statuses.iter().all(is_ready) && !doubts.iter().any(Problem::is_error) { Exit::Done } else { Exit::Failed })
}

fn of_live(app: &App, args: &StatusArgs) -> Result<Look, Failure> {
    let scope = Scope { application: args.name.clone(), ..app.scope(Operation::Observe) };
    let mut live = Live::new(app, &args.paths.paths, &args.input, &args.backend, scope)?;
    let mut session = live.open()?;
    let statuses = live.runtime.block_on(session.statuses())?;
    let doubts = session.unlisted().into_iter().chain(live.half_written()?).collect();
    Ok(Look { statuses, doubts, suggested: session.suggested_rules() })
}

fn of_saved(app: &App, args: &StatusArgs) -> Result<Look, Failure> {
    if args.paths.paths.is_empty() && args.input.files.is_empty() {
        return Err(no_input().hint("give the saved objects, or a saved status").into());
    }
    let reading = app.inputs(&args.paths.paths, &args.input, None)?.read_observed();
    app.report(reading.problems)?;
    if reading.resources.is_empty() {
        app.report(vec![Problem::warning("the input holds nothing to judge")])?;
    }
    let (rules, scope) = (Arc::new(app.rules()?), app.scope(Operation::Observe));
    let mut session = Session::of_saved(rules, app.secrets.clone(), scope, reading.resources);
    let statuses = virtual_runtime()?.block_on(session.statuses())?;
    Ok(Look { statuses, doubts: Vec::new(), suggested: session.suggested_rules() })
}

fn is_ready(status: &Status) -> bool {
    status.health == Some(Health::Ready)
}

fn print_table(app: &App, statuses: &[Status]) {
    let console = &app.console;
    // What needs a look comes last, where a long list leaves it on the screen.
    let (ready, others): (Vec<_>, Vec<_>) = statuses.iter().partition(|status| is_ready(status));
    for status in ready.iter().chain(&others) {
        let colour = match status.health {
            Some(Health::Ready) => style::GOOD,
            Some(Health::Progressing) => style::BUSY,
            Some(Health::Failed) | None => style::BAD,
        };
        let state = console.paint(colour, &format!("{:11}", state_name(status.health)));
        let rule = console.paint(style::FAINT, &format!("[{}]", status.rule));
        console.print_raw(&format!("{state}  {} {rule}", console.clean(&format!("{}: {}", status.id, status.reason))));
    }
    console.print(&format!("{} of {} ready", ready.len(), statuses.len()));
}

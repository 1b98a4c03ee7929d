//! `orchestrate diff`.

use orchestrate_core::rules::Operation;
use orchestrate_core::{Action, Step, count};
use orchestrate_engine::{Difference, Scope};
use serde_json::{Value, json};

use super::run::{GuardArgs, MembershipArgs};
use crate::app::{App, SimulatedStateArgs};
use crate::args::{BackendArgs, Format, InputArgs, PathArgs, SelectionArgs};
use crate::failure::{Exit, Outcome};
use crate::live::Live;
use crate::output::fields::{FieldChange, changed_fields};
use crate::output::style;

/// A new resource's fields are in the input already, and some have thousands.
const MOST_NEW_FIELDS: usize = 30;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate diff -n shop manifests/
  orchestrate diff -m prod --name shop --prune bundle.yaml

The exit status is 0 for no change, 1 for changes and 2 for an error.")]
pub(crate) struct DiffArgs {
    #[command(flatten)]
    paths: PathArgs,
    /// The format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    membership: MembershipArgs,
    #[command(flatten)]
    guards: GuardArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    backend: BackendArgs,
    #[command(flatten)]
    _saved: SimulatedStateArgs,
}

struct Change<'a> {
    id: &'a str,
    verb: &'static str,
    fields: Vec<FieldChange>,
    losses: &'a [String],
}

pub(crate) fn run(app: &App, args: &DiffArgs) -> Outcome {
    let scope = args.membership.onto(app.scope_of(&args.selection, Operation::Apply));
    let scope = Scope { previews: true, ..args.guards.onto(scope) };
    let mut live = Live::new(app, &args.paths.paths, &args.input, &args.backend, scope)?;
    let (session, plan) = live.plan()?;
    let mut problems = session.refusals();
    problems.extend(session.unlisted());
    let change = |Difference { step, before, after }: Difference| {
        let verb = plan.steps[step].change_name().unwrap_or("delete");
        let fields = after.map(|after| changed_fields(before.as_ref(), &after, &app.secrets)).unwrap_or_default();
        Change { id: &plan.steps[step].id, verb, fields, losses: &plan.steps[step].losses }
    };
    let changes: Vec<_> = session.differences(&plan).into_iter().map(change).collect();
    let (hooks, others): (Vec<_>, Vec<_>) = plan.steps.iter().partition(|step| step.runs_every_time());
    let unchanged: Vec<_> =
        others.iter().filter(|step| step.change_name() == Some("unchanged")).map(|step| &step.id).collect();
    match args.output {
        Format::Json => {
            let changes: Vec<_> = changes.iter().map(as_json).collect();
            let hook = |step: &&Step| json!({"id": step.id, "change": step.change_name()});
            let hooks: Vec<_> = hooks.iter().map(hook).collect();
            app.console.print_json(json!({"version": 1, "changes": changes, "unchanged": unchanged, "hooks": hooks}))
        }
        Format::Text => {
            changes.iter().for_each(|change| print(app, change));
            for step in plan.steps.iter().filter(|step| step.action == Action::Keep) {
                step.note.iter().for_each(|note| app.console.note(&format!("keep {}: {}", step.id, note.reason)));
            }
            for step in hooks {
                let reason = if step.is_delete_hook { "it is a delete hook" } else { "it runs on every apply" };
                app.console.note(&format!("run {}: {reason}", step.id));
            }
            if problems.is_empty() {
                let rest =
                    if unchanged.is_empty() { String::new() } else { format!(" {} unchanged.", unchanged.len()) };
                app.console.note(&format!("{} would change.{rest}", count(changes.len(), "resource")));
            }
        }
    }
    app.report(problems)?;
    Ok(if changes.is_empty() { Exit::Done } else { Exit::Failed })
}

fn as_json(change: &Change<'_>) -> Value {
    let field = |field: &FieldChange| json!({"path": field.path, "before": field.before, "after": field.after});
    let fields: Vec<_> = change.fields.iter().map(field).collect();
    let mut entry = json!({"id": change.id, "change": change.verb, "fields": fields});
    if !change.losses.is_empty() {
        entry["losses"] = change.losses.into();
    }
    entry
}

fn print(app: &App, change: &Change<'_>) {
    let console = &app.console;
    let (colour, most) = match change.verb {
        "create" => (style::GOOD, MOST_NEW_FIELDS),
        "delete" => (style::BAD, 0),
        "replace" => (style::BAD, usize::MAX),
        _ => (style::BUSY, usize::MAX),
    };
    console.print_raw(&console.paint(colour, &format!("{} {}", change.verb, change.id)));
    change.losses.iter().for_each(|loss| console.print(&format!("    with it: {loss}")));
    change.fields.iter().take(most).for_each(|field| console.print_raw(&field.render(console)));
    if change.fields.len() > most {
        console.print(&format!("    and {}", count(change.fields.len() - most, "more field")));
    }
}

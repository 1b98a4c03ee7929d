//! `orchestrate history`.

use std::time::SystemTime;

use orchestrate_core::revision::Revision;
use orchestrate_report::text::table;
use serde_json::{Value, json};

use crate::app::{App, SimulatedStateArgs, real_runtime};
use crate::args::{BackendArgs, Format};
use crate::by_name::Places;
use crate::failure::{Exit, Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate history -n shop --name shop
  orchestrate history -m prod --name shop -o json")]
pub(crate) struct HistoryArgs {
    /// The application [default: the name in orchestrate.toml]
    #[arg(long, value_name = "APP")]
    name: Option<String>,
    /// The format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    backend: BackendArgs,
    #[command(flatten)]
    _saved: SimulatedStateArgs,
}

pub(crate) fn run(app: &App, args: &HistoryArgs) -> Outcome {
    let name = app.application(&args.name)?;
    let revisions = real_runtime()?.block_on(async {
        let places = Places::of_flags(app, &args.backend).await?;
        Ok::<_, Failure>(places.history(&name).await?.revisions())
    })?;
    match args.output {
        Format::Json => app
            .console
            .print_json(json!({"version": 1, "revisions": revisions.iter().map(as_json).collect::<Vec<_>>()})),
        Format::Text if revisions.is_empty() => {
            app.console.note(&format!("Application {name} has no revision yet; its next apply stores one."))
        }
        Format::Text => {
            let heading = ["REVISION", "OUTCOME", "TIME", "BY", "NOTE"].map(String::from);
            app.console.print(&table([heading].into_iter().chain(revisions.into_iter().map(row))));
        }
    }
    Ok(Exit::Done)
}

fn row(Revision { number, outcome, time, user, restores, .. }: Revision) -> [String; 5] {
    let note = restores.map(|number| format!("rollback to {number}")).unwrap_or_default();
    [number.to_string(), outcome.name().into(), time, if user.is_empty() { "-".into() } else { user }, note]
}

fn as_json(Revision { number, outcome, time, user, restores, .. }: &Revision) -> Value {
    json!({"revision": number, "outcome": outcome.name(), "time": time, "by": user, "rollback_to": restores})
}

/// In its largest unit, as `3h`.
pub(super) fn age(revision: &Revision) -> String {
    let since =
        humantime::parse_rfc3339(&revision.time).ok().and_then(|time| SystemTime::now().duration_since(time).ok());
    let seconds = since.unwrap_or_default().as_secs();
    let (size, unit) =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

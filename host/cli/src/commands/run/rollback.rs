//! `orchestrate rollback`, and `apply --rollback-on-failure`.

use orchestrate_core::Problem;
use orchestrate_core::revision::{self, Revision};
use orchestrate_core::rules::Operation;
use orchestrate_engine::Scope;

use super::drive::{ChangeArgs, RunArgs, execute, plan_and_drive};
use crate::app::App;
use crate::failure::{Exit, Outcome};
use crate::live::Live;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate rollback -n shop --name shop --dry-run
  orchestrate rollback -n shop --name shop --to 4 --yes")]
pub(crate) struct RollbackArgs {
    /// The application [default: the name in orchestrate.toml]
    #[arg(long, value_name = "APP")]
    name: Option<String>,
    /// The revision [default: the last ready one before the newest]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Delete and create again what cannot be updated in place
    #[arg(long)]
    recreate: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn rollback(app: &App, args: &RollbackArgs) -> Outcome {
    let application = Some(app.application(&args.name)?);
    let scope = args.change.onto(Scope { application, recreate: args.recreate, ..app.scope(Operation::Apply) });
    let live = Live::of_rollback(app, &args.run.backend, scope, args.to)?;
    execute(app, live, &args.run, |live| Ok(plan_and_drive(app, live, &args.run, &args.change)?.0))
}

/// Names the way back from a failed update, if there is one.
pub(super) fn offer(app: &App, live: &Live<'_>, failed: &Revision) {
    let revisions = live.history_on(&live.homes).map(|history| history.revisions()).unwrap_or_default();
    if let Some(Revision { number, .. }) = revision::previous(&revisions).filter(|it| it.digest != failed.digest) {
        app.console.note(&format!(
            "Mend the cause and apply again, or go back to revision {number} with `orchestrate rollback`."
        ));
    }
}

/// Says how it went. The update has failed in any case.
pub(super) fn after_failure(
    app: &App,
    live: &mut Live<'_>,
    run: &RunArgs,
    change: &ChangeArgs,
    failed: &Revision,
) -> Exit {
    let number = failed.number;
    match go_back(app, live, run, change, failed) {
        Ok(Exit::Done) => app.console.note(&format!("Revision {number} failed, and is rolled back.")),
        Ok(Exit::Interrupted) => return Exit::Interrupted,
        Ok(_) => app.console.problems(&[Problem::error(format!("revision {number} failed, and so did its rollback"))]),
        Err(mut failure) => {
            failure.problems.push(Problem::error(format!("revision {number} failed, and is not rolled back")));
            app.console.problems(&failure.problems);
        }
    }
    Exit::Failed
}

fn go_back(app: &App, live: &mut Live<'_>, run: &RunArgs, change: &ChangeArgs, failed: &Revision) -> Outcome {
    let history = live.history_on(&live.homes)?;
    let revisions = history.revisions();
    if let Some(newer) = revisions.last().filter(|newest| newest.number != failed.number) {
        return Err(Problem::error(format!("another run has stored revision {} meanwhile", newer.number)).into());
    }
    if let Some(same) = revision::previous(&revisions).filter(|previous| previous.digest == failed.digest) {
        let problem = Problem::error(format!("revision {}, the last that was ready, has the same input", same.number));
        return Err(problem.hint("`orchestrate rollback --to` goes further back").into());
    }
    live.turn_to_rollback(history, None)?;
    // The flag is the answer to the question. It prunes only what failed revisions created, and data keeps its guard.
    let change = ChangeArgs { yes: true, ..change.clone() };
    Ok(plan_and_drive(app, live, run, &change)?.0)
}

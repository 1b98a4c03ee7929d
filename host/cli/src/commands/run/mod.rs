//! `orchestrate apply`, `rollback`, `delete` and `wait`: the commands that drive a plan.

mod confirm;
mod drive;
mod report;
mod rollback;

use orchestrate_core::rules::Operation;
use orchestrate_core::{Problem, revision};
use orchestrate_engine::Scope;

pub(crate) use self::drive::GuardArgs;
use self::drive::{ChangeArgs, RunArgs, execute, plan_and_drive};
pub(crate) use self::rollback::{RollbackArgs, rollback};
use crate::app::App;
use crate::args::{InputArgs, PathArgs, SelectionArgs};
use crate::failure::{Exit, Failure, Outcome};
use crate::live::Live;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate apply --simulate manifests/
  orchestrate apply -n shop --name shop --prune --yes manifests/
  kustomize build overlays/prod | orchestrate apply -
  orchestrate apply -m prod bundle.yaml --overlay ha.yaml")]
pub(crate) struct ApplyArgs {
    #[command(flatten)]
    membership: MembershipArgs,
    /// If the update fails, go back to the last revision that was ready. The exit status is still 1
    #[arg(long, alias = "atomic")]
    rollback_on_failure: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate delete -n shop manifests/
  orchestrate delete -n shop --name shop --yes")]
pub(crate) struct DeleteArgs {
    /// The application whose recorded members go; it needs no PATH
    #[arg(long, value_name = "APP")]
    name: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
pub(crate) struct WaitArgs {
    /// The application whose newest revision is awaited; it needs no PATH
    #[arg(long, value_name = "APP")]
    name: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
pub(crate) struct MembershipArgs {
    /// Record on the backend that these resources make up the application APP
    #[arg(long, value_name = "APP")]
    name: Option<String>,
    /// Delete the application's members that the input no longer has
    #[arg(long)]
    prune: bool,
    /// Take resources over from Helm, Argo CD, Flux, kapp or another application
    #[arg(long)]
    adopt: bool,
    /// Delete and create again what cannot be updated in place
    #[arg(long)]
    recreate: bool,
}

#[derive(clap::Args)]
struct FileArgs {
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl MembershipArgs {
    pub fn onto(&self, scope: Scope) -> Scope {
        Scope { application: self.name.clone(), prune: self.prune, adopt: self.adopt, recreate: self.recreate, ..scope }
    }
}

impl FileArgs {
    fn read<'a>(&self, app: &'a App, run: &RunArgs, scope: Scope) -> Result<Live<'a>, Failure> {
        Live::new(app, &self.paths.paths, &self.input, &run.backend, scope)
    }
}

pub(crate) fn apply(app: &App, args: &ApplyArgs) -> Outcome {
    let scope = args.membership.onto(app.scope_of(&args.files.selection, Operation::Apply));
    let live = args.files.read(app, &args.run, args.change.onto(scope))?;
    if args.rollback_on_failure && live.scope.application.is_none() {
        return Err(Problem::error("--rollback-on-failure needs --name, to know the revision to go back to").into());
    }
    execute(app, live, &args.run, |live| {
        let (exit, revision) = plan_and_drive(app, live, &args.run, &args.change)?;
        match revision.filter(|it| it.outcome == revision::Outcome::Failed) {
            Some(failed) if args.rollback_on_failure => {
                return Ok(exit.max(rollback::after_failure(app, live, &args.run, &args.change, &failed)));
            }
            Some(failed) => rollback::offer(app, live, &failed),
            None => {}
        }
        Ok(exit)
    })
}

pub(crate) fn delete(app: &App, args: &DeleteArgs) -> Outcome {
    let scope = Scope { application: args.name.clone(), ..app.scope_of(&args.files.selection, Operation::Delete) };
    let live = args.files.read(app, &args.run, args.change.onto(scope))?;
    execute(app, live, &args.run, |live| Ok(plan_and_drive(app, live, &args.run, &args.change)?.0))
}

pub(crate) fn wait(app: &App, args: &WaitArgs) -> Outcome {
    let scope = Scope { application: args.name.clone(), ..app.scope_of(&args.files.selection, Operation::Observe) };
    execute(app, args.files.read(app, &args.run, scope)?, &args.run, |live| {
        let (exit, _) = plan_and_drive(app, live, &args.run, &ChangeArgs::default())?;
        match live.half_written()? {
            Some(problem) if exit == Exit::Done => Err(Failure { problems: vec![problem], exit: Exit::Failed }),
            _ => Ok(exit),
        }
    })
}

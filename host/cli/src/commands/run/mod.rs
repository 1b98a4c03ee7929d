//! `orchestrate apply`, `rollback`, `delete` and `wait`: the commands that drive a plan.

mod confirm;
mod interrupt;
mod report;
mod rollback;

use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use orchestrate_core::revision::{self, Revision};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Plan, Problem};
use orchestrate_engine::{DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, Ruleset, RunOptions, Scope, Session};

use self::report::Report;
pub(crate) use self::rollback::{RollbackArgs, rollback};
use crate::app::App;
use crate::args::{BackendArgs, Format, InputArgs, PathArgs, SelectionArgs, time_limit};
use crate::failure::{Exit, Failure, Outcome};
use crate::live::Live;
use crate::output::progress::Progress;
use crate::output::summary::Account;
use crate::output::{count, plan_json, plan_text};
use crate::plugins::Recorder;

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
    #[arg(long)]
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

#[derive(clap::Args, Default)]
struct ChangeArgs {
    /// Delete without asking
    #[arg(short, long)]
    yes: bool,
    /// Print the plan for the live state, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Wait only where another step needs it
    #[arg(long)]
    no_wait: bool,
    /// The most writes in flight
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = at_least_one)]
    concurrency: usize,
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

/// What every command takes that drives a plan.
#[derive(clap::Args)]
struct RunArgs {
    /// The time limit of each step
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT.into(), value_parser = time_limit)]
    timeout: humantime::Duration,
    /// Stop at the first failure, instead of going on with what does not depend on it
    #[arg(long)]
    fail_fast: bool,
    /// The format; json is one event a line
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    /// Write a web page with the run's timeline, critical path and failures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Keep what the plugins were asked, for `plugin test` to replay
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    backend: BackendArgs,
}

impl MembershipArgs {
    pub fn onto(&self, scope: Scope) -> Scope {
        Scope { application: self.name.clone(), prune: self.prune, adopt: self.adopt, recreate: self.recreate, ..scope }
    }
}

impl ChangeArgs {
    fn onto(&self, scope: Scope) -> Scope {
        Scope { locks: !self.dry_run, previews: self.dry_run, ..scope }
    }
}

impl FileArgs {
    fn read<'a>(&self, app: &'a App, run: &RunArgs, scope: Scope) -> Result<Live<'a>, Failure> {
        Live::new(app, &self.paths.paths, &self.input, &run.backend, scope)
    }
}

type Ending = Result<(Exit, Option<Revision>), Failure>;

fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|number| *number > 0).ok_or("expected a whole number above zero")
}

pub(crate) fn apply(app: &App, args: &ApplyArgs) -> Outcome {
    let scope = args.membership.onto(app.scope_of(&args.files.selection, Operation::Apply));
    let live = args.files.read(app, &args.run, args.change.onto(scope))?;
    if args.rollback_on_failure && live.scope.application.is_none() {
        return Err(Problem::error("--rollback-on-failure needs --name, to know the revision to go back to").into());
    }
    execute(app, live, &args.run, |live| {
        let (exit, revision) = plan_and_drive(app, live, &args.run, &args.change)?;
        if let Some(failed) = revision.filter(|it| args.rollback_on_failure && it.outcome == revision::Outcome::Failed)
        {
            return Ok(exit.max(rollback::after_failure(app, live, args, &failed)));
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

/// Does `work` with the plugins' questions recorded, if the user wants that.
fn execute(app: &App, mut live: Live<'_>, args: &RunArgs, work: impl FnOnce(&mut Live<'_>) -> Outcome) -> Outcome {
    let recorder = args.record.as_deref().map(Recorder::create).transpose()?;
    if let Some(recorder) = &recorder {
        live.rules = Arc::new(Ruleset::clone(&live.rules).wrapped(|plugin| recorder.wrap(plugin)));
    }
    let outcome = work(&mut live);
    // A request that hangs in a thread of its own must not hold up the exit.
    live.runtime.shutdown_background();
    if let Some(Err(problem)) = recorder.map(Recorder::finish) {
        app.console.problems(&[problem]);
        return outcome.map(|exit| if exit == Exit::Done { Exit::Failed } else { exit });
    }
    outcome
}

/// Also returns the revision that the run stored.
fn plan_and_drive(app: &App, live: &mut Live<'_>, args: &RunArgs, change: &ChangeArgs) -> Ending {
    let options = RunOptions {
        timeout: args.timeout.into(),
        no_wait: change.no_wait,
        concurrency: change.concurrency,
        fail_fast: args.fail_fast,
        is_agreed: change.yes || args.backend.simulate,
        diagnose: true,
        user: ["USER", "USERNAME"].iter().find_map(|key| std::env::var(key).ok()).unwrap_or_default(),
    };
    let (session, plan) = live.plan()?;
    let ending = match change.dry_run {
        true => show(app, args, &session, &plan).map(|exit| (exit, None)),
        false => drive(app, live, args, &options, &session, &plan),
    };
    live.unlock(&session);
    ending
}

fn show(app: &App, args: &RunArgs, session: &Session, plan: &Plan) -> Outcome {
    match args.output {
        Format::Text => app.console.print_raw(&plan_text::render(&app.console, plan, true)),
        Format::Json => app.console.print_json_text(&plan_json::render(plan, &app.secrets.sparing_words())),
    }
    app.report(session.refusals())?;
    app.report(session.unlisted()).map_err(|failure| Failure { exit: Exit::Failed, ..failure })?;
    Ok(Exit::Done)
}

fn drive(
    app: &App,
    live: &mut Live<'_>,
    args: &RunArgs,
    options: &RunOptions,
    session: &Session,
    plan: &Plan,
) -> Ending {
    let (operation, is_simulated) = (live.scope.operation, args.backend.simulate);
    let title = title(operation, plan, &session.destinations());
    // The report of a failed update is worth more than that of its rollback.
    let mut report = args.report.as_deref().filter(|_| !live.has_driven).map(Report::create).transpose()?;
    if !plan.steps.is_empty() {
        app.console.note(&title);
    }
    confirm::removals(app, &live.rules, plan, options.is_agreed)?;

    let mut progress = Progress::new(&app.console, plan, args.output, app.global.verbose > 0, !is_simulated);
    let summary = live.runtime.block_on(async {
        let interrupt =
            if is_simulated { std::future::pending().boxed() } else { interrupt::listen(progress.notifier()) };
        let on_event = |event| {
            report.iter_mut().for_each(|report| report.add(&event));
            progress.show(event);
        };
        session.run(plan, options, on_event, interrupt).await
    });
    live.has_driven = true;
    let history = progress.finish();
    let mut summary = summary.map_err(|problem| Failure { problems: vec![problem], exit: Exit::Failed })?;
    summary.problems.extend(report.and_then(|report| report.write(app, &title, plan, &summary).err()));

    let assumed =
        live.connectors.values().filter_map(|connector| connector.simulation()).map(|seen| seen.assumed).sum();
    let account = Account { plan, summary: &summary, history: &history, assumed: is_simulated.then_some(assumed) };
    let notes = if operation == Operation::Apply && summary.succeeded() { &live.notes[..] } else { &[] };
    account.print(&app.console, args.output, notes);
    let exit = match () {
        () if summary.was_interrupted => Exit::Interrupted,
        () if summary.plugin_failed => Exit::Refused,
        () if summary.succeeded() => Exit::Done,
        () => Exit::Failed,
    };
    Ok((exit, summary.revision))
}

fn title(operation: Operation, plan: &Plan, destinations: &[String]) -> String {
    let resources = count(plan.steps.iter().filter(|step| step.resource.is_some()).count(), "resource");
    let destinations = destinations.join(" and ");
    match operation {
        Operation::Apply => format!("Applying {resources} to {destinations}"),
        Operation::Delete => format!("Deleting {resources} from {destinations}"),
        Operation::Observe => format!("Waiting for {resources} on {destinations}"),
    }
}

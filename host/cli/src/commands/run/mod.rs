//! `orchestrate apply`, `delete` and `wait`: the commands that drive a plan.

mod confirm;
mod interrupt;
mod report;

use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use orchestrate_core::Plan;
use orchestrate_core::rules::Operation;
use orchestrate_engine::{DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, Ruleset, RunOptions, Scope, Session};

use self::report::Report;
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
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    run: WaitArgs,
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
    run: WaitArgs,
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

/// All that `wait` takes, which the other two take as well.
#[derive(clap::Args)]
pub(crate) struct WaitArgs {
    #[command(flatten)]
    paths: PathArgs,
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
    selection: SelectionArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    backend: BackendArgs,
}

impl MembershipArgs {
    pub fn onto(&self, scope: Scope) -> Scope {
        Scope { application: self.name.clone(), prune: self.prune, adopt: self.adopt, recreate: self.recreate, ..scope }
    }
}

fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|number| *number > 0).ok_or("expected a whole number above zero")
}

pub(crate) fn apply(app: &App, args: &ApplyArgs) -> Outcome {
    let scope = args.membership.onto(app.scope_of(&args.run.selection, Operation::Apply));
    execute(app, &args.run, &args.change, scope)
}

pub(crate) fn delete(app: &App, args: &DeleteArgs) -> Outcome {
    let scope = Scope { application: args.name.clone(), ..app.scope_of(&args.run.selection, Operation::Delete) };
    execute(app, &args.run, &args.change, scope)
}

pub(crate) fn wait(app: &App, args: &WaitArgs) -> Outcome {
    execute(app, args, &ChangeArgs::default(), app.scope_of(&args.selection, Operation::Observe))
}

fn execute(app: &App, args: &WaitArgs, change: &ChangeArgs, scope: Scope) -> Outcome {
    let scope = Scope { locks: scope.operation != Operation::Observe && !change.dry_run, ..scope };
    let mut live = Live::new(app, &args.paths.paths, &args.input, &args.backend, scope)?;
    let recorder = args.record.as_deref().map(Recorder::create).transpose()?;
    if let Some(recorder) = &recorder {
        live.rules = Arc::new(Ruleset::clone(&live.rules).wrapped(|plugin| recorder.wrap(plugin)));
    }
    let options = RunOptions {
        timeout: args.timeout.into(),
        no_wait: change.no_wait,
        concurrency: change.concurrency,
        fail_fast: args.fail_fast,
        is_agreed: change.yes || args.backend.simulate,
        diagnose: true,
    };
    let outcome = live.plan().and_then(|(session, plan)| {
        let outcome = if change.dry_run {
            show(app, args, &session, &plan)
        } else {
            drive(app, &live, args, &options, &session, &plan)
        };
        live.unlock(&session);
        outcome
    });
    // A request that hangs in a thread of its own must not hold up the exit.
    live.runtime.shutdown_background();
    if let Some(Err(problem)) = recorder.map(Recorder::finish) {
        app.console.problems(&[problem]);
        return outcome.map(|exit| if exit == Exit::Done { Exit::Failed } else { exit });
    }
    outcome
}

fn show(app: &App, args: &WaitArgs, session: &Session, plan: &Plan) -> Outcome {
    match args.output {
        Format::Text => app.console.print_raw(&plan_text::render(&app.console, plan, true)),
        Format::Json => app.console.print_json_text(&plan_json::render(plan, &app.secrets.sparing_words())),
    }
    app.report(session.unlisted()).map_err(|failure| Failure { exit: Exit::Failed, ..failure })?;
    Ok(Exit::Done)
}

fn drive(app: &App, live: &Live<'_>, args: &WaitArgs, options: &RunOptions, session: &Session, plan: &Plan) -> Outcome {
    let (operation, is_simulated) = (live.scope.operation, args.backend.simulate);
    let title = title(operation, plan, &session.destinations());
    let mut report = args.report.as_deref().map(Report::create).transpose()?;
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
    let history = progress.finish();
    let mut summary = summary.map_err(|problem| Failure { problems: vec![problem], exit: Exit::Failed })?;
    summary.problems.extend(report.and_then(|report| report.write(app, &title, plan, &summary).err()));

    let assumed =
        live.connectors.values().filter_map(|connector| connector.simulation()).map(|seen| seen.assumed).sum();
    let account = Account { plan, summary: &summary, history: &history, assumed: is_simulated.then_some(assumed) };
    let notes = if operation == Operation::Apply && summary.succeeded() { &live.notes[..] } else { &[] };
    account.print(&app.console, args.output, notes);
    Ok(match () {
        () if summary.was_interrupted => Exit::Interrupted,
        () if summary.plugin_failed => Exit::Refused,
        () if summary.succeeded() => Exit::Done,
        () => Exit::Failed,
    })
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

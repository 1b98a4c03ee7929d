//! Plans and drives a run, with the flags that all such commands take.

use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::revision::Revision;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Level, Plan, Problem, count};
use orchestrate_engine::{DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, Ruleset, RunOptions, Scope, Session};
use orchestrate_plugins::recording::Recorder;

use super::confirm;
use super::report::Report;
use crate::app::{App, SimulatedStateArgs};
use crate::args::{BackendArgs, Format, time_limit};
use crate::failure::{Exit, Failure, Outcome};
use crate::live::Live;
use crate::output::plan_json;
use crate::output::plan_text::PlanText;
use crate::output::progress::Progress;
use crate::output::summary::Account;

#[derive(clap::Args, Clone, Default)]
pub(crate) struct GuardArgs {
    /// Do without a PLUGIN or PLUGIN/RULE that has guarded the application's deletion so far
    #[arg(long = "drop-guard", value_name = "ID", value_delimiter = ',')]
    dropped: Vec<String>,
}

impl GuardArgs {
    pub fn onto(&self, scope: Scope) -> Scope {
        Scope { dropped_guards: self.dropped.clone(), ..scope }
    }
}

#[derive(clap::Args, Clone, Default)]
pub(super) struct ChangeArgs {
    /// Delete without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Print the plan for the live state, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Wait only where another step needs it
    #[arg(long)]
    pub no_wait: bool,
    /// The most writes in flight
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = at_least_one)]
    pub concurrency: usize,
    #[command(flatten)]
    pub guards: GuardArgs,
}

/// What every command takes that drives a plan.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// The time limit of each step
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT.into(), value_parser = time_limit)]
    pub timeout: humantime::Duration,
    /// Stop at the first failure, instead of going on with what does not depend on it
    #[arg(long)]
    pub fail_fast: bool,
    /// The format; json is one event a line
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub output: Format,
    /// Write a web page with the run's timeline, critical path and failures
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Keep what the plugins were asked, for `plugin test` to replay
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    pub backend: BackendArgs,
    #[command(flatten)]
    _saved: SimulatedStateArgs,
}

impl ChangeArgs {
    pub fn onto(&self, scope: Scope) -> Scope {
        Scope { locks: !self.dry_run, previews: self.dry_run, ..self.guards.onto(scope) }
    }
}

type Ending = Result<(Exit, Option<Revision>), Failure>;

fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|number| *number > 0).ok_or("expected a whole number above zero")
}

/// Does `work` with the plugins' questions recorded, if the user wants that.
pub(super) fn execute(
    app: &App,
    mut live: Live<'_>,
    args: &RunArgs,
    work: impl FnOnce(&mut Live<'_>) -> Outcome,
) -> Outcome {
    let recorder = args.record.as_deref().map(Recorder::create).transpose()?;
    if let Some(recorder) = &recorder {
        live.rules = Arc::new(Ruleset::clone(&live.rules).wrapped(|plugin| recorder.wrap(plugin)));
    }
    live.take_over_signals();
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
pub(super) fn plan_and_drive(app: &App, live: &mut Live<'_>, args: &RunArgs, change: &ChangeArgs) -> Ending {
    let options = RunOptions {
        timeout: args.timeout.into(),
        no_wait: change.no_wait,
        concurrency: change.concurrency,
        fail_fast: args.fail_fast,
        is_agreed: change.yes || args.backend.simulate,
        is_simulated: args.backend.simulate,
        diagnose: true,
        user: ["USER", "USERNAME"].iter().find_map(|key| std::env::var(key).ok()).unwrap_or_default(),
    };
    let (session, plan) = live.plan()?;
    let ending = match change.dry_run {
        true => show(app, args, &session, &plan).map(|exit| (exit, None)),
        false => drive(app, live, args, &options, &session, &plan),
    };
    live.unlock(&session);
    app.suggest_rules(session.suggested_rules());
    ending
}

fn show(app: &App, args: &RunArgs, session: &Session, plan: &Plan) -> Outcome {
    match args.output {
        Format::Text => {
            let text = PlanText { console: &app.console, plan, is_live: true };
            app.console.print_raw(&text.render(app.global.verbose > 0));
        }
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
        let interrupt = live.interrupts.begin_run(progress.notifier()).await;
        let on_event = |event| {
            report.iter_mut().for_each(|report| report.add(&event));
            progress.show(event);
        };
        let summary = session.run(plan, options, on_event, interrupt).await;
        live.interrupts.end_run().await;
        summary
    });
    let follows_failure = std::mem::replace(&mut live.has_driven, true);
    let history = progress.finish();
    let mut summary = summary.map_err(|problem| Failure { problems: vec![problem], exit: Exit::Failed })?;
    summary.problems.extend(report.and_then(|report| report.write(app, &title, plan, &summary).err()));

    let mut notes = Vec::new();
    if operation == Operation::Apply && summary.succeeded() {
        let unread = live.runtime.block_on(session.resolve_outputs(&mut live.outputs)).err();
        app.console.problems(&Vec::from_iter(unread.map(|problem| Problem { level: Level::Warning, ..problem })));
        notes.extend(live.notes.iter().cloned());
        notes.extend(live.outputs.iter().map(|(name, output)| format!("{name} = {output}")));
    }
    let assumed = live.simulators.as_ref().map(|simulators| simulators.report().assumed);
    let account = Account { plan, summary: &summary, history: &history, assumed };
    account.print(&app.console, args.output, &notes);
    if summary.was_interrupted && operation != Operation::Observe {
        let command = if follows_failure { "`orchestrate rollback`" } else { "the same command again" };
        app.console.note(&format!("Run {command} to finish."));
    }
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

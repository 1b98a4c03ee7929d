//! Deploys to OpenShift, Kubernetes and Juju in the order that sandboxed plugins work out.
//!
//! A program embeds it by handing [`run`] a command line. The output goes to the process's own streams.
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! let status = orchestrate::run(["orchestrate", "apply", "--simulate", "-o", "json", "manifests"]);
//! assert_eq!(status, ExitCode::SUCCESS);
//! ```

mod app;
mod args;
mod by_name;
mod commands;
mod config;
mod connect;
mod destination;
mod failure;
mod inputs;
mod live;
mod output;
mod pictures;
mod plugins;
mod read;
mod versions;

use std::ffi::OsString;
use std::process::ExitCode;

use orchestrate_core::Secrets;

use crate::app::App;
use crate::args::Command;
use crate::config::Config;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::Console;

/// Runs a command line, whose first word is the program's name, and returns its exit status.
///
/// It blocks and starts a runtime of its own, so an async program calls it on a thread. While a real run is
/// driven, it takes over Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let secrets = Secrets::default();
    let console = Console::new(secrets.clone());
    let (cli, paths) = match args::parse(arguments.into_iter().map(Into::into).collect()) {
        Ok(parsed) => parsed,
        Err(error) => return explain_usage(&console, &error).into(),
    };
    output::log::install(&console, cli.global.verbose);
    connect::install_tls();

    let config = Config::find(cli.global.config.as_deref(), &paths).map_err(Failure::from);
    let app = config.map(|config| App { console: console.clone(), secrets, global: cli.global, config });
    let exit = app.and_then(|app| dispatch(&app, &cli.command)).unwrap_or_else(|failure| {
        console.problems(&failure.problems);
        failure.exit
    });
    let Some(problem) = console.lost_output() else { return exit.into() };
    console.problems(&[problem]);
    // From `diff`, 1 means that it found changes.
    exit.max(if matches!(cli.command, Command::Diff(_)) { Exit::Refused } else { Exit::Failed }).into()
}

/// Prints the help, the version or a usage error.
fn explain_usage(console: &Console, error: &clap::Error) -> Exit {
    // An error quotes arguments, which a shell may have made from the names of files.
    let text = error.to_string();
    if console.clean(&text) == text {
        let _ = error.print();
    } else {
        console.note(text.trim_end());
    }
    if error.use_stderr() { Exit::Refused } else { Exit::Done }
}

fn dispatch(app: &App, command: &Command) -> Outcome {
    match command {
        Command::Plan(args) => commands::plan::run(app, args),
        Command::Apply(args) => commands::run::apply(app, args),
        Command::Delete(args) => commands::run::delete(app, args),
        Command::Diff(args) => commands::diff::run(app, args),
        Command::Status(args) => commands::status::run(app, args),
        Command::Wait(args) => commands::run::wait(app, args),
        Command::List(args) => commands::list::run(app, args),
        Command::History(args) => commands::history::run(app, args),
        Command::Rollback(args) => commands::run::rollback(app, args),
        Command::Forget(args) => commands::forget::run(app, args),
        Command::Check(args) => commands::check::run(app, args),
        Command::Explain(args) => commands::explain::run(app, args),
        Command::Rehearse(args) => commands::rehearse::run(app, args),
        Command::Migrate(args) => commands::migrate::run(app, args),
        Command::Plugin(args) => commands::plugin::run(app, args),
        Command::Completions(args) => commands::manual::completions(app, args),
        Command::Man(args) => commands::manual::man(app, args),
    }
}

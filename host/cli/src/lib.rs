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
mod cli;
mod commands;
mod config;
mod failure;
mod interrupt;
mod live;
mod output;
mod providers;

use std::ffi::OsString;
use std::process::ExitCode;

use orchestrate_core::Secrets;
use orchestrate_provider::{Printout, Providers};

use crate::app::App;
use crate::cli::{Chosen, Command, CommandLine};
use crate::config::Config;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::Console;
pub use crate::providers::PROVIDERS;

/// Runs a command line, whose first word is the program's name, and returns its exit status.
///
/// It blocks and starts a runtime of its own, so an async program calls it on a thread. A command that drives
/// a real run takes over Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    run_with(PROVIDERS, arguments)
}

/// The same with other providers than [`PROVIDERS`].
pub fn run_with(providers: Providers, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let secrets = Secrets::default();
    let console = Console::new(secrets.clone());
    let CommandLine { command, global, flags, paths } =
        match cli::parse(providers, arguments.into_iter().map(Into::into).collect()) {
            Ok(parsed) => parsed,
            Err(error) => return explain_usage(&console, &error).into(),
        };
    output::log::install(&console, global.verbose);
    install_tls();

    let config = Config::find(global.config.as_deref(), &paths);
    let config = config.and_then(|config| config.in_environment(global.environment.as_deref())).map_err(Failure::from);
    let app = config.map(|config| App::new(console.clone(), secrets, providers, global, flags, config));
    let exit = app.and_then(|app| dispatch(&app, &command)).unwrap_or_else(|failure| {
        console.problems(&failure.problems);
        failure.exit
    });
    let Some(problem) = console.lost_output() else { return exit.into() };
    console.problems(&[problem]);
    // From `diff`, 1 means that it found changes.
    let is_diff = matches!(&command, Chosen::Common(command) if matches!(**command, Command::Diff(_)));
    exit.max(if is_diff { Exit::Refused } else { Exit::Failed }).into()
}

/// Offers P-256 first, which every server has. The default, P-384, took an eighth of an unchanged apply.
fn install_tls() {
    #[allow(deprecated, reason = "the provider that kube uses too")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::secp256r1);
    // A program that embeds this one may have chosen its own.
    provider.install_default().ok();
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

fn dispatch(app: &App, chosen: &Chosen) -> Outcome {
    let command = match chosen {
        Chosen::Common(command) => &**command,
        Chosen::OfProvider(provider, name) => {
            let Printout { results, notes, problems } = provider.run(name, &app.flags.matches, &app.secrets);
            results.iter().for_each(|result| app.console.quoting().print(result));
            notes.iter().for_each(|note| app.console.note(note));
            return app.report(problems).map(|()| Exit::Done);
        }
    };
    match command {
        Command::Plan(args) => commands::plan::run(app, args),
        Command::Apply(args) => commands::run::apply(app, args),
        Command::Delete(args) => commands::run::delete(app, args),
        Command::Diff(args) => commands::diff::run(app, args),
        Command::Status(args) => commands::status::run(app, args),
        Command::Wait(args) => commands::run::wait(app, args),
        Command::Output(args) => commands::output::run(app, args),
        Command::List(args) => commands::list::run(app, args),
        Command::History(args) => commands::history::run(app, args),
        Command::Rollback(args) => commands::run::rollback(app, args),
        Command::Forget(args) => commands::forget::run(app, args),
        Command::Check(args) => commands::check::run(app, args),
        Command::Explain(args) => commands::explain::run(app, args),
        Command::Rehearse(args) => commands::rehearse::run(app, args),
        Command::Export(args) => commands::export::run(app, args),
        Command::Plugin(args) => commands::plugin::run(app, args),
        Command::Completions(args) => commands::manual::completions(app, cli::definition(app.providers), args),
        Command::Man(args) => commands::manual::man(app, cli::definition(app.providers), args),
    }
}

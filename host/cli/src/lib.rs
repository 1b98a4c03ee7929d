//! Deploys to OpenShift, Kubernetes and Juju in the order that sandboxed plugins work out.
#![allow(dead_code)]

mod app;
mod args;
mod commands;
mod connect;
mod failure;
mod output;
mod pictures;
mod plugins;
mod read;

use std::process::ExitCode;

use clap::Parser;

use crate::app::App;
use crate::args::{Cli, Command};

/// Runs the command line.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let app = App::new(cli.global);
    let outcome = match &cli.command {
        Command::Check(args) => commands::check::run(&app, args),
        Command::Explain(args) => commands::explain::run(&app, args),
        Command::Migrate(args) => commands::migrate::run(&app, args),
        Command::Plugin(args) => commands::plugin::run(&app, args),
        Command::Rehearse(args) => commands::rehearse::run(&app, args),
    };
    outcome
        .unwrap_or_else(|failure| {
            app.console.problems(&failure.problems);
            failure.exit
        })
        .into()
}

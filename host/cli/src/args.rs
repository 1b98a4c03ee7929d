//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::commands::{check, explain, migrate, plugin, rehearse};
use crate::plugins::PluginArgs;
use crate::read::ReadArgs;

#[derive(Parser)]
#[command(name = "orchestrate", version, about)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub global: GlobalArgs,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
pub(crate) struct GlobalArgs {
    #[command(flatten)]
    pub plugins: PluginArgs,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Validate the input and report policy findings
    Check(check::CheckArgs),
    /// Say what a step waits for and why, or show the path between two steps
    Explain(explain::ExplainArgs),
    /// Apply and delete many times on the simulators, under random timing
    Rehearse(rehearse::RehearseArgs),
    /// Rewrite Terraform's `placement` and `units` to `machines`
    Migrate(migrate::MigrateArgs),
    /// Write, test and publish rule plugins
    Plugin(plugin::PluginCommandArgs),
}

/// Paths given without a flag. `explain` takes ids there, so this is apart from [`InputArgs`].
#[derive(Args, Default)]
pub(crate) struct PathArgs {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

/// What to read, and for which cluster and model.
#[derive(Args, Default)]
pub(crate) struct InputArgs {
    /// The same as PATH
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub read: ReadArgs,
}

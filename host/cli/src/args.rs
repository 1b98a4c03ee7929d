//! The flags that several commands share. Providers add their own.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use orchestrate_core::directives::parse_duration;
use orchestrate_plugins::PluginArgs;

#[derive(Args)]
pub(crate) struct GlobalArgs {
    /// The project file [default: orchestrate.toml, where there is one]
    #[arg(long, value_name = "FILE", global = true, help_heading = "General")]
    pub config: Option<PathBuf>,
    /// The environment: the table [env.NAME] of the project file
    #[arg(long = "env", value_name = "NAME", global = true, help_heading = "General")]
    pub environment: Option<String>,
    /// Say more; twice for each request and plugin message. RUST_LOG is honoured too
    #[arg(short, long, action = clap::ArgAction::Count, global = true, help_heading = "General")]
    pub verbose: u8,
    #[command(flatten)]
    pub plugins: PluginArgs,
    /// Let each call to a plugin compute this many times as long [default: 1]
    #[arg(long, value_name = "FACTOR", global = true, help_heading = "Plugins")]
    pub plugin_fuel: Option<std::num::NonZeroU32>,
    /// Switch a rule off, such as openshift/services-first
    #[arg(long = "disable-rule", value_name = "ID", global = true, value_delimiter = ',', help_heading = "Plugins")]
    pub disabled_rules: Vec<String>,
    /// Give a plugin a setting
    #[arg(long = "set", value_name = "PLUGIN.KEY=VALUE", global = true, value_parser = setting, help_heading = "Plugins")]
    pub settings: Vec<(String, String, String)>,
}

/// Paths given without a flag. `explain` takes ids there, so this is apart from [`InputArgs`].
#[derive(Args, Default)]
pub(crate) struct PathArgs {
    /// Files, folders, or - for standard input [default: the inputs of orchestrate.toml]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

/// What to read.
#[derive(Args, Clone, Default)]
pub(crate) struct InputArgs {
    /// The same as PATH
    #[arg(short = 'f', long = "filename", value_name = "PATH", help_heading = "Input")]
    pub files: Vec<PathBuf>,
    /// Let the input's files read others in this folder too
    #[arg(long = "allow-include", value_name = "FOLDER", help_heading = "Input")]
    pub include_folders: Vec<PathBuf>,
}

/// How to reach the backends.
#[derive(Args, Default)]
pub(crate) struct BackendArgs {
    /// Use the built-in simulators, in virtual time, and touch nothing real
    #[arg(long, help_heading = "Target")]
    pub simulate: bool,
    /// Let a prune, a rollback or a replacement destroy claims and volumes, and let a unit's storage go with it
    #[arg(long, help_heading = "Target")]
    pub destroy_storage: bool,
}

/// Which steps take part, and in what order.
#[derive(Args, Default)]
pub(crate) struct SelectionArgs {
    /// Only this step, and what it needs
    #[arg(long, value_name = "ID", help_heading = "Steps")]
    pub only: Vec<String>,
    /// Send steps one by one, in the order in which the plan lists them
    #[arg(long, help_heading = "Steps")]
    pub keep_order: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

fn setting(text: &str) -> Result<(String, String, String), &'static str> {
    let split = || {
        let (name, value) = text.split_once('=')?;
        let (plugin, key) = name.split_once('.')?;
        Some((plugin.to_owned(), key.to_owned(), value.to_owned()))
    };
    split().ok_or("expected PLUGIN.KEY=VALUE; a chart's value is given with --value")
}

/// The value of `--timeout`.
pub(crate) fn time_limit(text: &str) -> Result<humantime::Duration, String> {
    // Other tools take zero for no limit. Here it would fail every step with its write in flight.
    let limit = Some(parse_duration(text)?).filter(|limit| !limit.is_zero());
    limit.map(Into::into).ok_or_else(|| "a step needs some time; for no limit, give a long one such as 24h".into())
}

//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use orchestrate_core::directives::parse_duration;

use crate::commands::{
    check, diff, explain, forget, history, list, manual, migrate, plan, plugin, rehearse, run, status,
};
use crate::connect::juju::JujuArgs;
use crate::connect::kubernetes::KubernetesArgs;
use crate::plugins::PluginArgs;
use crate::read::ReadArgs;

const EXAMPLES: &str = "\
Examples:
  orchestrate plan manifests/                  Show the order, with no cluster
  orchestrate apply --simulate manifests/      Try it on the built-in simulator
  orchestrate apply -n shop manifests/         Deploy, and wait until all is ready
  helm template app . | orchestrate apply -    Deploy a chart's output
  orchestrate apply -m prod bundle.yaml        Deploy a Juju bundle
  orchestrate delete --yes manifests/          Delete in reverse, and wait until gone

With no command, `plan` is meant.";

#[derive(Parser)]
#[command(name = "orchestrate", version, about, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(Args)]
pub(crate) struct GlobalArgs {
    /// The project file [default: orchestrate.toml, where there is one]
    #[arg(long, value_name = "FILE", global = true, help_heading = "General")]
    pub config: Option<PathBuf>,
    /// Say more; twice for each request and plugin message. RUST_LOG is honoured too
    #[arg(short, long, action = clap::ArgAction::Count, global = true, help_heading = "General")]
    pub verbose: u8,
    #[command(flatten)]
    pub plugins: PluginArgs,
    /// Switch a rule off, such as openshift/services-first
    #[arg(long = "disable-rule", value_name = "ID", global = true, value_delimiter = ',', help_heading = "Plugins")]
    pub disabled_rules: Vec<String>,
    /// Give a plugin a setting
    #[arg(long = "set", value_name = "PLUGIN.KEY=VALUE", global = true, value_parser = setting, help_heading = "Plugins")]
    pub settings: Vec<(String, String, String)>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the schedule, with no cluster or controller
    Plan(plan::PlanArgs),
    /// Create and update in order, delete what is marked absent, and wait until all is ready
    Apply(run::ApplyArgs),
    /// Delete in reverse order, and wait until all is gone
    Delete(run::DeleteArgs),
    /// Show what apply would change, field by field
    Diff(diff::DiffArgs),
    /// Say what is ready now
    Status(status::StatusArgs),
    /// Wait until all is ready, and change nothing
    #[command(after_help = "Examples:
  orchestrate wait -n shop --timeout 5m manifests/
  orchestrate wait -n shop --name shop
  orchestrate wait -m prod")]
    Wait(run::WaitArgs),
    /// List the applications that --name has recorded
    List(list::ListArgs),
    /// Show an application's revisions
    History(history::HistoryArgs),
    /// Apply an earlier revision, and prune what later ones created
    Rollback(run::RollbackArgs),
    /// Drop an application's record, and leave its resources as they are
    Forget(forget::ForgetArgs),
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
    /// Print a script that completes commands and flags in a shell
    Completions(manual::CompletionsArgs),
    /// Print the manual page, or write one for each command
    Man(manual::ManArgs),
}

/// Paths given without a flag. `explain` takes ids there, so this is apart from [`InputArgs`].
#[derive(Args, Default)]
pub(crate) struct PathArgs {
    /// Files, folders, or - for standard input [default: the inputs of orchestrate.toml]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

/// What to read, and for which cluster and model.
#[derive(Args, Default)]
pub(crate) struct InputArgs {
    /// The same as PATH
    #[arg(short = 'f', long = "filename", value_name = "PATH", help_heading = "Input")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten, next_help_heading = "Input")]
    pub read: ReadArgs,
}

#[derive(Args, Clone, Default)]
pub(crate) struct TargetArgs {
    /// The namespace for objects that name none [default: the context's; offline, default]
    #[arg(short, long, help_heading = "Target")]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, help_heading = "Target")]
    pub context: Option<String>,
    /// The Juju model, as [CONTROLLER:][OWNER/]NAME [default: the current one]
    #[arg(short, long, help_heading = "Target")]
    pub model: Option<String>,
}

/// How to reach the backends.
#[derive(Args, Default)]
pub(crate) struct BackendArgs {
    /// Use the built-in simulators, in virtual time, and touch nothing real
    #[arg(long, help_heading = "Target")]
    pub simulate: bool,
    /// Let a prune, a rollback or a replacement destroy claims and volumes, and any removal Juju's storage
    #[arg(long, help_heading = "Target")]
    pub destroy_storage: bool,
    #[command(flatten, next_help_heading = "Kubernetes and OpenShift")]
    pub kubernetes: KubernetesArgs,
    #[command(flatten, next_help_heading = "Juju")]
    pub juju: JujuArgs,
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
    split().ok_or("expected PLUGIN.KEY=VALUE")
}

/// The value of `--timeout`.
pub(crate) fn time_limit(text: &str) -> Result<humantime::Duration, String> {
    // Other tools take zero for no limit. Here it would fail every step with its write in flight.
    let limit = Some(parse_duration(text)?).filter(|limit| !limit.is_zero());
    limit.map(Into::into).ok_or_else(|| "a step needs some time; for no limit, give a long one such as 24h".into())
}

/// The command line, and the input paths of whichever command it gives.
pub(crate) fn parse(arguments: Vec<OsString>) -> Result<(Cli, Vec<PathBuf>), clap::Error> {
    let matches = Cli::command().try_get_matches_from(with_command_first(arguments))?;
    Ok((Cli::from_arg_matches(&matches)?, paths_in(&matches)))
}

fn paths_in(matches: &ArgMatches) -> Vec<PathBuf> {
    let Some((_, matches)) = matches.subcommand() else { return Vec::new() };
    let of = |id| matches.try_get_many::<PathBuf>(id).ok().flatten().into_iter().flatten().cloned();
    of("paths").chain(of("files")).collect()
}

/// Moves the command to the front, or puts `plan` there.
///
/// Any flag may then stand before the command, and a flag that is given on both sides of it keeps all its values.
fn with_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let cli = Cli::command();
    let is_command = |word: &OsString| word == "help" || cli.find_subcommand(word).is_some();
    let is_about_itself = |word: &OsString| ["-h", "--help", "-V", "--version"].iter().any(|flag| word == flag);
    match first_positional(&cli, &arguments) {
        Some(at) if is_command(&arguments[at]) || is_unknown_command(&arguments[at]) => {
            arguments[1..=at].rotate_right(1)
        }
        None if arguments.iter().any(is_about_itself) => {}
        None if arguments.len() <= 1 && !Path::new(crate::config::FILE_NAME).exists() => {}
        _ => arguments.insert(1, "plan".into()),
    }
    arguments
}

fn first_positional(cli: &clap::Command, arguments: &[OsString]) -> Option<usize> {
    let flags = || cli.get_arguments().chain(cli.get_subcommands().flat_map(clap::Command::get_arguments));
    let is_named = |flag: &clap::Arg, word: &str| match word.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag.get_short().is_some_and(|short| word.trim_start_matches(['-', 'v']).chars().eq([short])),
    };
    let mut words = arguments.iter().map(|word| word.to_string_lossy()).enumerate().skip(1);
    while let Some((at, word)) = words.next() {
        if word == "-" || word == "--" || !word.starts_with('-') {
            return Some(at);
        }
        if flags().any(|flag| is_named(flag, &word) && flag.get_action().takes_values()) {
            words.next();
        }
    }
    None
}

/// Left for the parser to refuse, since "no such file" would not help with `aply` or `deploy`.
fn is_unknown_command(word: &OsString) -> bool {
    word.to_str().is_some_and(|word| word.chars().all(|each| each.is_ascii_lowercase())) && !Path::new(word).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_sound() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let cli = Cli::command();
        for command in cli.get_subcommands().chain([&cli]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter_map(|line| Some(&line[line.find("orchestrate ")?..])).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = example.split(' ').take_while(|word| !matches!(*word, "" | ">"));
                assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{example}");
            }
        }
    }

    #[test]
    fn the_command_is_found_behind_flags_and_their_values() {
        for (given, expected) in [
            ("--plugin a apply --plugin b x", "apply --plugin a --plugin b x"),
            ("-n delete x/", "plan -n delete x/"),
            ("-n shop deploy x/", "deploy -n shop x/"),
            ("-vn status --simulate apply", "apply -vn status --simulate"),
            ("--plugin=a -", "plan --plugin=a -"),
            ("--plugin a", "plan --plugin a"),
            ("--help", "--help"),
        ] {
            let words = |line: &str| format!("orchestrate {line}").split(' ').map(OsString::from).collect::<Vec<_>>();
            assert_eq!(with_command_first(words(given)), words(expected));
        }
    }
}

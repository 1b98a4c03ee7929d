//! `orchestrate plugin`.

mod author;
mod description;
mod inspect;
mod registry;

pub(crate) use self::inspect::describe_named;
use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate plugin list
  orchestrate plugin new --lang python my-rules
  orchestrate plugin test my-rules
  orchestrate plugin push my-rules.wasm oci://registry.example/team/rules:1.0.0")]
pub(crate) struct PluginCommandArgs {
    #[command(subcommand)]
    command: PluginCommand,
}

#[derive(clap::Subcommand)]
enum PluginCommand {
    /// List the plugins that a run would load
    List(inspect::ListArgs),
    /// Show a plugin's rules, settings and imports, and what it would be given
    Inspect(Box<inspect::InspectArgs>),
    /// Start a plugin in Rust, Python or JavaScript
    New(author::NewArgs),
    /// Build a plugin's project into NAME.wasm
    Build(author::BuildArgs),
    /// Run folders with an expect.txt, and replay recordings
    Test(author::TestArgs),
    /// Publish a plugin to an OCI registry
    Push(registry::PushArgs),
    /// Fetch plugins from OCI registries, and pin them in orchestrate.lock
    Pull(registry::PullArgs),
}

pub(crate) fn run(app: &App, args: &PluginCommandArgs) -> Outcome {
    match &args.command {
        PluginCommand::List(args) => inspect::list(app, args),
        PluginCommand::Inspect(args) => inspect::inspect(app, args),
        PluginCommand::New(args) => author::new(app, args),
        PluginCommand::Build(args) => author::build(app, args),
        PluginCommand::Test(args) => author::test(app, args),
        PluginCommand::Push(args) => registry::push(app, args),
        PluginCommand::Pull(args) => registry::pull(app, args),
    }
}

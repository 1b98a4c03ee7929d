//! What every command shares: the console, the secrets and the project.

mod inputs;
mod observed;
mod planning;
mod rules;

use std::sync::OnceLock;

use orchestrate_core::{Problem, Secrets};
use orchestrate_plugins::ProjectRules;
use orchestrate_provider::{Flags, PROJECT_FILE, Providers};
use orchestrate_sandbox::Sandbox;
use tokio::runtime::{Builder, Runtime};

pub(crate) use self::observed::{ObservedArgs, SimulatedStateArgs, read_saved};
use self::rules::report_compiling;
use crate::args::GlobalArgs;
use crate::config::Config;
use crate::failure::Failure;
use crate::output::Console;

pub(crate) struct App {
    pub console: Console,
    pub secrets: Secrets,
    pub providers: Providers,
    pub global: GlobalArgs,
    pub flags: Flags,
    pub config: Config,
    sandbox: Sandbox,
    saved: OnceLock<observed::Saved>,
    written_rules: OnceLock<Option<Result<ProjectRules, Vec<Problem>>>>,
}

impl App {
    pub fn new(
        console: Console,
        secrets: Secrets,
        providers: Providers,
        global: GlobalArgs,
        flags: Flags,
        config: Config,
    ) -> Self {
        let sandbox =
            global.plugins.sandbox(report_compiling).with_fuel_factor(global.plugin_fuel.or(config.plugin_fuel));
        Self {
            console,
            secrets,
            providers,
            sandbox,
            saved: OnceLock::new(),
            written_rules: OnceLock::new(),
            global,
            flags,
            config,
        }
    }

    /// Prints the warnings among `problems`, or fails with all of them if any is an error.
    pub fn report(&self, problems: Vec<Problem>) -> Result<(), Failure> {
        if problems.iter().any(Problem::is_error) {
            return Err(problems.into());
        }
        self.console.problems(&problems);
        Ok(())
    }
}

pub(crate) fn no_input() -> Problem {
    Problem::error("there is no input")
        .hint(format!("give a file, a folder or -, or name the inputs in {PROJECT_FILE}"))
}

pub(crate) fn real_runtime() -> Result<Runtime, Problem> {
    let runtime = Builder::new_multi_thread().enable_all().build();
    runtime.map_err(|error| Problem::error(format!("cannot start the runtime: {error}")))
}

//! Finds and loads the plugins of a run.

use std::path::Path;
use std::sync::Arc;

use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;

use crate::output::Console;

/// Every flag here is global, so it may come before or after the command.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct PluginArgs {
    /// Load a plugin: a file, an oci:// reference or the name of a bundled one
    #[arg(long = "plugin", value_name = "PLUGIN", global = true)]
    pub plugins: Vec<String>,
    /// Load only the plugins that are named
    #[arg(long, global = true)]
    pub no_bundled_plugins: bool,
}

pub(crate) struct Request<'a> {
    pub args: &'a PluginArgs,
    /// The plugins that `orchestrate.toml` names, as it writes them.
    pub configured: &'a [String],
    /// The folder of `orchestrate.toml`, or else the working one. `orchestrate.lock` lives there.
    pub folder: &'a Path,
    /// Trades a fresh instance for each call against speed.
    pub reuse_instances: bool,
}

pub(crate) fn load(_console: &Console, _request: &Request<'_>) -> Result<Vec<Arc<dyn Plugin>>, Vec<Problem>> {
    Err(vec![Problem::error("NOT BUILT YET")])
}

/// What `orchestrate --plugin PLUGIN` prints when there is nothing to plan.
pub(crate) fn describe(_console: &Console, _request: &Request<'_>) -> Result<(), Vec<Problem>> {
    Err(vec![Problem::error("NOT BUILT YET")])
}

/// Keeps what plugins are asked, for `apply --record FILE`.
pub(crate) struct Recorder;

impl Recorder {
    /// Fails before the run if the file cannot be written.
    pub fn create(_file: &Path) -> Result<Self, Problem> {
        Err(Problem::error("NOT BUILT YET"))
    }

    pub fn wrap(&self, plugin: Arc<dyn Plugin>) -> Arc<dyn Plugin> {
        plugin
    }

    /// Called however the run ended.
    pub fn finish(self) -> Result<(), Problem> {
        Ok(())
    }
}

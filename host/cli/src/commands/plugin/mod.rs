//! `orchestrate plugin`.

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct PluginCommandArgs {}

pub(crate) fn run(_app: &App, _args: &PluginCommandArgs) -> Outcome {
    Err(orchestrate_core::Problem::error("NOT BUILT YET").into())
}

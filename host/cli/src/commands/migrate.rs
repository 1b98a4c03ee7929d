//! `orchestrate migrate`.

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct MigrateArgs {}

pub(crate) fn run(_app: &App, _args: &MigrateArgs) -> Outcome {
    Err(orchestrate_core::Problem::error("NOT BUILT YET").into())
}

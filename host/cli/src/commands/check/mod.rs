//! `orchestrate check`.

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct CheckArgs {}

pub(crate) fn run(_app: &App, _args: &CheckArgs) -> Outcome {
    Err(orchestrate_core::Problem::error("NOT BUILT YET").into())
}

//! `orchestrate explain`.

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct ExplainArgs {}

pub(crate) fn run(_app: &App, _args: &ExplainArgs) -> Outcome {
    Err(orchestrate_core::Problem::error("NOT BUILT YET").into())
}

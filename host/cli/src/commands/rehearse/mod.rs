//! `orchestrate rehearse`.

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct RehearseArgs {}

pub(crate) fn run(_app: &App, _args: &RehearseArgs) -> Outcome {
    Err(orchestrate_core::Problem::error("NOT BUILT YET").into())
}

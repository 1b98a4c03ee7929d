//! What every command shares: the console, the secrets, the input and the plugins.

use std::path::PathBuf;

use orchestrate_core::rules::Operation;
use orchestrate_core::{Plan, Problem, Reading, Secrets};

use crate::args::{GlobalArgs, InputArgs};
use crate::failure::Failure;
use crate::output::Console;

pub(crate) struct App {
    pub console: Console,
    pub secrets: Secrets,
    pub global: GlobalArgs,
}

impl App {
    pub fn new(global: GlobalArgs) -> Self {
        let secrets = Secrets::default();
        Self { console: Console::new(secrets.clone()), secrets, global }
    }

    /// Reads `paths` and `-f`, or else the inputs of `orchestrate.toml`. Nothing is printed.
    pub fn read(&self, _paths: &[PathBuf], _input: &InputArgs) -> Result<Reading, Failure> {
        Err(Problem::error("NOT BUILT YET").into())
    }

    /// Reads and plans with no backend. Warnings are printed; findings, denying ones too, are left in the plan.
    pub fn plan_offline(&self, _paths: &[PathBuf], _input: &InputArgs, _operation: Operation) -> Result<Plan, Failure> {
        Err(Problem::error("NOT BUILT YET").into())
    }
}

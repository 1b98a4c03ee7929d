//! How a command ends.

use std::process::ExitCode;

use orchestrate_core::Problem;
use orchestrate_core::rules::PluginError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Done = 0,
    /// A run failed, or the command found what it looks for: changes, something not ready, a failing rehearsal.
    Failed = 1,
    /// Bad usage, bad input, a denying finding or a broken plugin.
    Refused = 2,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Problems that end a command, and have not been printed yet.
#[derive(Debug)]
pub(crate) struct Failure {
    pub problems: Vec<Problem>,
    pub exit: Exit,
}

pub(crate) type Outcome = Result<Exit, Failure>;

impl From<Vec<Problem>> for Failure {
    fn from(problems: Vec<Problem>) -> Self {
        let exit = if problems.iter().any(|problem| problem.is_locked_out) { Exit::Failed } else { Exit::Refused };
        Self { problems, exit }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl From<PluginError> for Failure {
    fn from(error: PluginError) -> Self {
        Problem::error(error.to_string()).into()
    }
}

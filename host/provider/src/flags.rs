//! The providers' part of a command line.

use clap::{ArgMatches, FromArgMatches};
use orchestrate_core::Problem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlagGroup {
    /// Where a run acts. Every command with an input or a backend has these.
    Target,
    /// How an input is read.
    Input,
    /// How a backend is reached and written to.
    Backend,
}

/// What a command was given. The default has no flags.
#[derive(Default)]
pub struct Flags {
    pub matches: ArgMatches,
    /// Those that the command takes.
    pub groups: Vec<FlagGroup>,
}

impl Flags {
    /// The flags that a provider added to `group`, or their defaults in a command that lacks it.
    pub fn get<T: FromArgMatches + Default>(&self, group: FlagGroup) -> Result<T, Problem> {
        if !self.groups.contains(&group) {
            return Ok(T::default());
        }
        T::from_arg_matches(&self.matches).map_err(|error| Problem::error(error.to_string()))
    }
}

/// What a provider's own command has to say. An error among the problems fails it.
#[derive(Default)]
pub struct Printout {
    /// For standard output. They may quote the input.
    pub results: Vec<String>,
    pub notes: Vec<String>,
    pub problems: Vec<Problem>,
}

//! What a provider tells the command line, and the reading of an input through all providers.
//!
//! A [`Provider`] says which flags, files and documents are its own. For one command it makes a [`Setup`], which
//! reads them, and opens its targets or a simulation of them. [`Inputs`] puts all providers' answers together.

mod export;
mod files;
mod flags;
mod formats;
mod gaps;
mod input;
mod inputs;
mod needs;
mod read;
mod shape;

use std::path::Path;
use std::sync::Arc;

pub use export::{Exporter, Plans};
pub use files::{File, has_extension, name_of, outermost};
pub use flags::{FlagGroup, Flags, Printout};
pub use formats::{Claim, FileRole, Likeness, Own, Reader, Syntax, has_key};
pub use gaps::{Gaps, is_from_helm, of_whole_file};
pub use input::{Choice, Input, Layer, PROJECT_FILE};
pub use inputs::Inputs;
use orchestrate_core::backend::Connector;
use orchestrate_core::rules::Operation;
use orchestrate_core::simulation::{Simulation, Simulator};
use orchestrate_core::{Plan, Problem, Reading, Resource, Secrets, Target};
use serde_json::Value;
pub use shape::{Shape, schema_of};

/// A document or an id that no provider claims is given to the first.
pub type Providers = &'static [&'static dyn Provider];

/// One kind of backend, with its formats. It holds no rule of order, readiness or deletion.
pub trait Provider: Send + Sync {
    /// Its name in targets, and to plugins.
    fn name(&self) -> &'static str;

    /// What its files look like.
    fn syntax(&self) -> Syntax;

    fn traits(&self) -> Traits {
        Traits::default()
    }

    /// The fields of a kind that it knows with no backend, against which a project's rules are checked. The group is
    /// `*` where a rule gives none.
    fn shape(&self, _group: &str, _kind: &str) -> Option<Shape> {
        None
    }

    /// Adds its flags of that group to a command that takes them.
    fn add_flags(&self, _group: FlagGroup, command: clap::Command) -> clap::Command {
        command
    }

    /// The commands that only this provider has.
    fn commands(&self) -> Vec<clap::Command> {
        Vec::new()
    }

    /// Runs one of [`Self::commands`].
    fn run(&self, _command: &str, _flags: &clap::ArgMatches, _secrets: &Secrets) -> Printout {
        Printout::default()
    }

    /// The other tools for which `export` can write its resources.
    fn exporters(&self) -> &'static [&'static dyn Exporter] {
        &[]
    }

    /// What a file is to it, going by the name. All other YAML and JSON files are told apart by [`Self::claim`].
    fn file_role(&self, _path: &Path) -> Option<FileRole> {
        None
    }

    /// Whether a document is meant for it, however wrong the document is.
    fn claim(&self, _document: &Value) -> Option<Claim> {
        None
    }

    /// The same for a document that was saved from a backend.
    fn claims_saved(&self, _document: &Value) -> bool {
        false
    }

    /// What a saved document shows to be wrong with `resources`. None where it is not one that could.
    fn compare(&self, _saved: &Value, _resources: &[Resource]) -> Option<Vec<Problem>> {
        None
    }

    /// Whether the text of a file that is not read looks like its input. A prune then stops.
    fn likeness(&self, _text: &str) -> Option<Likeness> {
        None
    }

    /// Reads its flags, and takes its keys out of `inputs`. Every command with an input or a backend calls this on
    /// every provider, so it must not fail for want of a backend.
    fn set_up(&self, invocation: &Invocation<'_>, inputs: &mut [Input]) -> Result<Box<dyn Setup>, Problem>;
}

/// Where commands have to treat providers differently.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Why its resources are not rolled back.
    pub no_rollback: Option<&'static str>,
    /// An application's members carry its name, so they can be found when its record is lost.
    pub labels_members: bool,
    /// A revision may hold resources that only a deletion runs.
    pub has_delete_hooks: bool,
    /// An apply removes what the input counts too few of, with or without `--prune`.
    pub scales_down: bool,
    /// A named target can be looked at as a whole, with no input.
    pub shows_whole_target: bool,
}

/// The command, as far as it concerns providers.
pub struct Invocation<'a> {
    /// From `--name` or the project.
    pub application: Option<&'a str>,
    /// The name under which that is recorded, which an environment changes.
    pub record: Option<&'a str>,
    pub flags: &'a Flags,
    pub secrets: &'a Secrets,
    /// False for an offline command and for a simulation, which must not depend on the user's client files.
    pub has_real_backend: bool,
    /// Those files give the defaults, such as the namespace. They may do so for a reading that reaches no backend.
    pub has_users_defaults: bool,
    pub destroy_storage: bool,
}

impl<'a> Invocation<'a> {
    /// For reading files, with no application and no backend.
    pub fn bare(flags: &'a Flags, secrets: &'a Secrets) -> Self {
        let (application, record, has_real_backend, has_users_defaults, destroy_storage) = Default::default();
        Self { application, record, flags, secrets, has_real_backend, has_users_defaults, destroy_storage }
    }
}

/// What the resources of an input are wanted for.
#[derive(Clone, Copy)]
pub struct Purpose {
    /// None for an offline command.
    pub operation: Option<Operation>,
    pub has_application: bool,
}

/// The target of a resource that the input only waits for.
pub struct Awaited {
    pub target: Target,
    /// The id names it. Otherwise any target of the provider's that the input has will do.
    pub is_named: bool,
}

/// A provider with the flags and project keys of one command.
pub trait Setup: Send + Sync {
    /// The reader for the input at that index. What is wrong with its settings goes into `reading`.
    fn reader<'a>(&'a self, index: usize, input: &'a Input, reading: &mut Reading) -> Box<dyn Reader + 'a>;

    /// Called once all inputs have been read.
    fn finish_reading(&self, _all: &mut Reading) {}

    /// The target that flags name.
    fn flagged_target(&self) -> Option<Target> {
        None
    }

    /// Where the input at that index goes. None for the default target.
    fn target_name(&self, _index: usize) -> Option<&str> {
        None
    }

    /// None where the id is of no kind of this provider's.
    fn awaited(&self, _id: &str) -> Option<Awaited> {
        None
    }

    /// What is wrong where flags and input disagree about where a run acts. It makes no request.
    fn check_destination(&self, _resources: &[Resource], _purpose: Purpose) -> Option<Problem> {
        None
    }

    /// The same, for what only the live state tells.
    fn check_plan(&self, _plan: &Plan) -> Option<Problem> {
        None
    }

    /// It must read nothing before [`Connector::connect`].
    fn connector(&self) -> Arc<dyn Connector>;

    /// The same backend with the same options, over servers in memory.
    fn simulator(&self, simulation: Simulation) -> Arc<dyn Simulator>;
}

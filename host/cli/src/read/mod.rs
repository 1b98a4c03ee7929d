//! Tells the formats apart, and hands each to its provider's reader.

mod juju;

use std::path::{Path, PathBuf};

use orchestrate_core::{Problem, Reading, Secrets};

/// The readers' flags.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct ReadArgs {
    #[command(flatten)]
    pub juju: juju::JujuReadArgs,
}

impl ReadArgs {
    /// Adds the readers' keys of one `[[input]]` in `orchestrate.toml`, whose paths start at `folder`.
    /// Flags win over them, and an unknown key is an error.
    pub fn with_config(&self, _keys: toml::Table, _folder: &Path) -> Result<Self, String> {
        Ok(self.clone())
    }
}

/// Files that go to one cluster and one model.
pub(crate) struct Input {
    pub paths: Vec<PathBuf>,
    /// The Kubernetes target; empty for the current context.
    pub context: String,
    /// For objects that name none: `-n`, else the context's when there is a backend, else `default`.
    pub namespace: String,
    /// The Juju target for what names none; empty for the current model.
    pub model: String,
    pub args: ReadArgs,
}

pub(crate) fn read(_inputs: &[Input], _secrets: &Secrets) -> Reading {
    Reading { problems: vec![Problem::error("NOT BUILT YET")], ..Reading::default() }
}

/// Reads saved objects or a saved `juju status`, as resources that have a live body.
pub(crate) fn read_observed(_inputs: &[Input], _secrets: &Secrets) -> Reading {
    Reading { problems: vec![Problem::error("NOT BUILT YET")], ..Reading::default() }
}

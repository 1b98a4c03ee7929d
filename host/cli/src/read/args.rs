//! The readers' flags, and the same settings in `orchestrate.toml`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use orchestrate_core::{Gap, Problem, Reading, Target};
use orchestrate_kubernetes::PROVIDER;
use orchestrate_kubernetes::read::{Options, Parameters};
use toml::Value;

use super::Input;
use super::juju::JujuReadArgs;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Templates and Nulecule")]
pub(crate) struct ReadArgs {
    /// Set a parameter
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Read parameters from this file of NAME=VALUE lines
    #[arg(long = "param-file", value_name = "FILE")]
    parameter_files: Vec<PathBuf>,
    /// Allow parameters that nothing declares
    #[arg(long)]
    pub(super) ignore_unknown_parameters: bool,
    /// Read a Nulecule's answers from this file instead of the answers.conf beside it
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    /// Store Templates on the cluster instead of processing them
    #[arg(long)]
    store_templates: bool,
    /// Whether `Input::namespace` is from `-n` or the project file.
    #[arg(skip)]
    pub namespace_is_given: bool,
    /// From `orchestrate.toml`, where they rank below the files that flags name.
    #[arg(skip)]
    configured: Vec<Setting>,
    #[command(flatten)]
    pub juju: JujuReadArgs,
}

#[derive(Clone)]
enum Setting {
    File(PathBuf),
    Assignment(String),
}

impl ReadArgs {
    /// Adds the readers' keys of one `[[input]]` in `orchestrate.toml`, whose paths start at `folder`.
    /// Flags win over them, and an unknown key is an error.
    pub fn with_config(&self, mut keys: toml::Table, folder: &Path) -> Result<Self, String> {
        let mut args = self.clone();
        args.juju.take_config(&mut keys, folder)?;
        let mut assignments = Vec::new();
        for (key, value) in keys {
            let path =
                |value: &Value| value.as_str().map(|path| folder.join(path)).ok_or(format!("`{key}` must hold paths"));
            match (key.as_str(), &value) {
                ("params", Value::Table(values)) => assignments.extend(values.iter().map(assignment)),
                ("param-files", Value::Array(files)) => {
                    for file in files {
                        args.configured.push(Setting::File(path(file)?));
                    }
                }
                ("param-files", file) => args.configured.push(Setting::File(path(file)?)),
                ("answers", file) => args.answers = args.answers.or(Some(path(file)?)),
                ("ignore-unknown-parameters", Value::Boolean(is_on)) => args.ignore_unknown_parameters |= is_on,
                ("store-templates", Value::Boolean(is_on)) => args.store_templates |= is_on,
                ("params", _) => return Err("`params` must be a table".into()),
                ("ignore-unknown-parameters" | "store-templates", _) => {
                    return Err(format!("`{key}` must be true or false"));
                }
                _ => return Err(format!("unknown key `{key}`")),
            }
        }
        args.configured.extend(assignments.into_iter().map(Setting::Assignment));
        Ok(args)
    }
}

/// An entry of a table in `orchestrate.toml`, as its flag would have it.
pub(super) fn assignment((name, value): (&String, &Value)) -> String {
    match value {
        Value::String(text) => format!("{name}={text}"),
        other => format!("{name}={}", serde_json::json!(other)),
    }
}

pub(super) fn options(input: &Input, reading: &mut Reading) -> Options {
    let Reading { problems, gaps, .. } = reading;
    let args = &input.args;
    let files = args.parameter_files.iter().cloned().map(Setting::File);
    let assignments = args.parameters.iter().cloned().map(Setting::Assignment);
    let mut parameters = Parameters::default();
    for setting in args.configured.iter().cloned().chain(files).chain(assignments) {
        match setting {
            Setting::File(path) => match orchestrate_input::load(&path) {
                Ok(source) => {
                    gaps.extend(Gap::if_blank(&source));
                    problems.extend(parameters.add_file(&source));
                }
                Err(problem) => problems.push(problem),
            },
            Setting::Assignment(text) => match text.split_once('=').filter(|(name, _)| !name.is_empty()) {
                Some((name, value)) => parameters.set(name, value),
                // It is not quoted, since it may be a password whose name was forgotten.
                None => problems.push(Problem::error("-p needs NAME=VALUE")),
            },
        }
    }
    Options {
        target: Target::new(PROVIDER, &input.context),
        namespace: input.namespace.clone(),
        namespace_is_given: args.namespace_is_given,
        parameters,
        answers: args.answers.clone(),
        include_folders: args.juju.terraform.include_folders.clone(),
        store_templates: args.store_templates,
    }
}

pub(super) fn unknown_parameter(name: &str, declared: &BTreeSet<String>) -> Problem {
    let likeness = |other: &String| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest =
        declared.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|other| likeness(other) > 0.85);
    let hint = match nearest {
        Some(other) => format!("did you mean {other}?"),
        None => "--ignore-unknown-parameters allows it".into(),
    };
    Problem::error(format!("no Template or Nulecule file declares the parameter {name}")).hint(hint)
}

//! Hands bundles and Terraform files to their readers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Gap, Problem, Reading, Secrets, Source};
pub(crate) use orchestrate_juju::bundle::is_bundle;
use orchestrate_juju::{bundle, terraform};

use super::Input;
use super::args::assignment;
use super::gaps::content;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Bundles and Terraform")]
pub(crate) struct JujuReadArgs {
    /// Lay this overlay over the bundle
    #[arg(long = "overlay", value_name = "FILE")]
    overlays: Vec<PathBuf>,
    /// Learn which machines are which from this Terraform state, which is never written
    #[arg(long = "state", value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    pub(super) terraform: TerraformArgs,
    /// The overlays come from flags, which reach every input of a project, also one with no bundle.
    #[arg(skip)]
    overlays_are_shared: bool,
}

/// What evaluating a Terraform plan takes, for `migrate` too.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct TerraformArgs {
    /// Set a Terraform variable
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<String>,
    /// Read Terraform variables from this file
    #[arg(long = "var-file", value_name = "FILE")]
    variable_files: Vec<PathBuf>,
    /// Let bundles, Terraform files and Nulecule applications read files in this folder too
    #[arg(long = "allow-include", value_name = "FOLDER")]
    pub(super) include_folders: Vec<PathBuf>,
}

impl TerraformArgs {
    pub fn with_settings<T>(&self, model: &str, secrets: &Secrets, work: impl FnOnce(terraform::Settings) -> T) -> T {
        let variable = |(name, value): (OsString, OsString)| {
            Some((name.to_str()?.strip_prefix("TF_VAR_")?.to_owned(), value.into_string().ok()?))
        };
        let environment = &std::env::vars_os().filter_map(variable).collect();
        let Self { variables, variable_files, include_folders } = self;
        work(terraform::Settings {
            model,
            variables,
            variable_files,
            environment,
            state: None,
            include_folders,
            secrets,
        })
    }
}

impl JujuReadArgs {
    /// Removes the keys of an `[[input]]` that are for these readers. What the flags give comes after, and so wins.
    pub fn take_config(&mut self, keys: &mut toml::Table, folder: &Path) -> Result<(), String> {
        let mut paths = |key: &str| -> Result<Vec<PathBuf>, String> {
            let invalid = || format!("`{key}` must be a path or a list of paths");
            let items = match keys.remove(key) {
                Some(toml::Value::Array(items)) => items,
                other => other.into_iter().collect(),
            };
            items.iter().map(|item| item.as_str().map(|path| folder.join(path)).ok_or_else(invalid)).collect()
        };
        let overlays = paths("overlays")?;
        self.overlays_are_shared = overlays.is_empty();
        self.overlays.splice(..0, overlays);
        self.terraform.variable_files.splice(..0, paths("var-files")?);
        self.terraform.include_folders.splice(..0, paths("allow-include")?);
        self.state = self.state.take().or(paths("state")?.pop());
        if let Some(variables) = keys.remove("vars") {
            let toml::Value::Table(variables) = variables else { return Err("`vars` must be a table".into()) };
            self.terraform.variables.splice(..0, variables.iter().map(assignment));
        }
        Ok(())
    }
}

/// `sources` are all the bundles and overlays that were found among one input's paths.
pub(crate) fn read_bundles(sources: &[Arc<Source>], input: &Input, secrets: &Secrets) -> Reading {
    let args = &input.args.juju;
    let mut reading = Reading::default();
    if sources.is_empty() && args.overlays_are_shared {
        return reading;
    }
    let mut overlays = Vec::new();
    for path in &args.overlays {
        match orchestrate_input::load(path) {
            Ok(source) => overlays.push(source),
            Err(problem) => reading.problems.push(problem),
        }
    }
    let bundles = bundles_among(sources, &overlays, input, &mut reading);
    if !args.overlays.is_empty() && bundles.len() != 1 {
        let message = format!("an overlay needs exactly one bundle to go over, and the input has {}", bundles.len());
        reading.problems.push(Problem::error(message));
    }
    if reading.problems.iter().any(Problem::is_error) {
        return reading;
    }
    reading.gaps.extend(bundles.iter().copied().chain(&overlays).filter_map(content::of_bundle));
    let settings = bundle::Settings {
        model: &input.model,
        include_folders: &args.terraform.include_folders,
        machine_prefix: "",
        secrets,
    };
    let mut machines = BTreeSet::new();
    for (index, source) in bundles.into_iter().enumerate() {
        let mut next = bundle::read(source, &overlays, settings);
        // Machine 0 of one bundle is not machine 0 of the next.
        if machine_keys(&next).any(|key| machines.contains(&key)) {
            let machine_prefix = &format!("{}.", index + 1);
            next = bundle::read(source, &overlays, bundle::Settings { machine_prefix, ..settings });
        }
        machines.extend(machine_keys(&next));
        reading.extend(next);
    }
    reading
}

fn machine_keys(reading: &Reading) -> impl Iterator<Item = String> {
    let machines = reading.resources.iter().filter(|resource| resource.name.kind == "machine");
    machines.map(|machine| machine.name.name.clone())
}

/// Repositories keep optional overlays and variants beside or below `bundle.yaml`, so of a folder that has
/// one, only that is read.
fn bundles_among<'a>(
    sources: &'a [Arc<Source>],
    overlays: &[Arc<Source>],
    input: &Input,
    reading: &mut Reading,
) -> Vec<&'a Arc<Source>> {
    let paths = || sources.iter().filter_map(|source| source.path.as_deref());
    let is_main = |path: &Path| {
        path.file_name()
            .is_some_and(|name| ["bundle.yaml", "bundle.yml"].iter().any(|main| name.eq_ignore_ascii_case(main)))
    };
    let mains: Vec<&Path> = paths().filter(|path| is_main(path)).filter_map(Path::parent).collect();
    let is_aside = |path: &Path| {
        !is_main(path)
            && !input.paths.iter().any(|given| given == path)
            && mains.iter().any(|main| path.starts_with(main))
    };
    let mut seen: BTreeSet<&str> = overlays.iter().map(|overlay| overlay.text.as_str()).collect();
    let distinct = sources.iter().filter(|source| seen.insert(&source.text));
    let (aside, bundles): (Vec<_>, Vec<_>) = distinct.partition(|source| source.path.as_deref().is_some_and(is_aside));
    if !aside.is_empty() {
        let names: Vec<_> = aside.iter().map(|source| source.name.as_str()).collect();
        let problem = Problem::warning(format!("bundle.yaml is read without {}", names.join(", ")));
        reading.problems.push(problem.hint("give an overlay with --overlay, or another bundle by its own path"));
        reading.gaps.extend(aside.into_iter().map(|source| {
            let gap = Gap::new(format!("{} is not read with bundle.yaml", source.name)).holding(source.clone());
            gap.hint("give it with --overlay; to go without it, give the path of bundle.yaml in place of its folder")
        }));
    }
    bundles
}

/// Each of `paths` is a Terraform file, or a folder that holds some.
pub(crate) fn read_terraform(paths: &[PathBuf], input: &Input, secrets: &Secrets) -> Reading {
    if paths.is_empty() {
        return Reading::default();
    }
    let JujuReadArgs { state, terraform, .. } = &input.args.juju;
    terraform.with_settings(&input.model, secrets, |settings| {
        terraform::read(paths, terraform::Settings { state: state.as_deref(), ..settings })
    })
}

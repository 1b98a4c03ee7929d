//! Reads the plans that are written for terraform-provider-juju, before and after its 1.0.
//!
//! `orchestrate_hcl` evaluates expressions, `modules` gives their names a meaning, and `lower` turns the provider's
//! resources into the same ones that a bundle gives.

pub mod controller;
mod late;
mod lower;
mod migrate;
mod modules;
mod random;
mod schema;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use orchestrate_core::{Problem, Reading, Resource, Secrets};
use orchestrate_hcl::Budget;
use orchestrate_input::included::folder_of;

use crate::limits::prepare_for_showing;
pub use migrate::{Migration, Rewrite, migrate};
use modules::{Config, Plan};
use state::State;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// The target of a resource that names no model.
    pub model: &'a str,
    /// `NAME=VALUE`. Later ones win.
    pub variables: &'a [String],
    pub variable_files: &'a [PathBuf],
    /// The `TF_VAR_` variables, without that prefix.
    pub environment: &'a BTreeMap<String, String>,
    pub state: Option<&'a Path>,
    /// Where files may be read, besides the folders of the plan and its modules.
    pub include_folders: &'a [PathBuf],
    pub secrets: &'a Secrets,
}

/// A root module: a whole folder, or only some of its files.
struct Root {
    folder: PathBuf,
    files: Option<Vec<PathBuf>>,
}

/// Each of `paths` is a folder of Terraform files, or one such file.
pub fn read(paths: &[PathBuf], settings: Settings) -> (Reading, controller::Wanted) {
    let mut controllers = controller::Wanted::new();
    let mut reading = on_large_stack(|| {
        let mut reading = Reading::default();
        let problems =
            for_each_plan(paths, settings, false, |plan| reading.extend(lower::lower(plan, &mut controllers)));
        reading.problems.extend(problems);
        reading
    });
    drop_declared_elsewhere(&mut reading.resources);
    prepare_for_showing(&mut reading.problems);
    (reading, controllers)
}

/// Evaluation recurses as deep as references are chained, up to the budget's limit.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(Budget::STACK).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Returns what is wrong before any evaluation. With `lenient`, a variable with no value is merely unknown.
fn for_each_plan(paths: &[PathBuf], settings: Settings, lenient: bool, mut work: impl FnMut(&Plan)) -> Vec<Problem> {
    let mut problems = Vec::new();
    let (roots, budget) = (roots(paths), &Budget::default());
    let mut configs: Vec<_> =
        roots.iter().map(|root| Config::load(&root.folder, root.files.as_deref(), budget)).collect();
    // A folder of folders often holds both plans and the modules that they call.
    let called: BTreeSet<PathBuf> = configs.iter().flat_map(Config::local_modules).collect();
    let is_called = |config: &Config| called.contains(&config.real_folder);
    if !configs.iter().all(is_called) {
        configs.retain(|config| !is_called(config));
    }
    problems.extend(modules::unused_assignments(&configs, settings));
    if settings.state.is_some() && configs.len() > 1 {
        problems.push(Problem::error("a Terraform state belongs to one plan, and the input has several"));
    }
    let state = settings.state.map_or(Ok(State::default()), State::load).map_err(|problem| problems.push(problem));
    for config in configs {
        let new_plan = || Plan::new(config.clone(), settings, budget, state.clone().unwrap_or_default(), lenient);
        let plan = new_plan().and_then(|probe| match random::in_names(&probe) {
            Some(draws) => new_plan().map(|plan| plan.with_draws(draws)),
            None => Ok(probe),
        });
        match plan {
            Ok(plan) => work(&plan),
            Err(found) => problems.extend(found),
        }
    }
    problems
}

fn roots(paths: &[PathBuf]) -> Vec<Root> {
    let mut roots = Vec::<Root>::new();
    for path in paths {
        let (folder, file) = if path.is_dir() { (path.clone(), None) } else { (folder_of(Some(path)), Some(path)) };
        let real = folder.canonicalize().ok();
        match (roots.iter_mut().find(|root| root.folder.canonicalize().ok() == real), file) {
            (Some(Root { files: Some(files), .. }), Some(file)) => files.push(file.clone()),
            (Some(root), _) => root.files = None,
            (None, _) => roots.push(Root { folder, files: file.map(|file| vec![file.clone()]) }),
        }
    }
    roots
}

/// A data source adds nothing where a resource declares the same thing.
fn drop_declared_elsewhere(resources: &mut Vec<Resource>) {
    let is_existing =
        |resource: &Resource| resource.desired.as_ref().is_some_and(|body| body.value()["existing"] == true);
    let identity = |resource: &Resource| (resource.target.clone(), resource.name.clone());
    let mut seen: BTreeSet<_> = resources.iter().filter(|resource| !is_existing(resource)).map(identity).collect();
    resources.retain(|resource| !is_existing(resource) || seen.insert(identity(resource)));
}

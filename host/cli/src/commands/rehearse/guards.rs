//! What a rehearsal can know of the guards that the deployed revision names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::simulation::Simulation;
use orchestrate_core::{Problem, Target};
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_engine::{History, RuleOptions, Ruleset, Scope};
use orchestrate_plugins::{Loader, PluginArgs};
use orchestrate_provider::{Inputs, PROJECT_FILE};

use crate::app::App;
use crate::config::Config;
use crate::failure::Failure;

/// The rules of the earlier input's own project file, as far as they can be loaded.
#[derive(Default)]
pub(super) struct EarlierRules {
    pub rules: Option<Arc<Ruleset>>,
    /// Why the deployed revision may have other guards.
    pub doubt: Option<String>,
}

impl EarlierRules {
    pub fn of(app: &App, from: &[PathBuf]) -> Self {
        let unknown = |doubt| Self { rules: None, doubt: Some(doubt) };
        match from.iter().find_map(|path| project_file(app, path)) {
            Some(file) => Self::load(app, &file).unwrap_or_else(|problems| {
                let first = problems.first().map_or("", |it| &it.message);
                unknown(format!("{} cannot be used ({first})", file.display()))
            }),
            None if from.is_empty() => unknown("there is no --from".into()),
            None => unknown(format!("the earlier input has no {PROJECT_FILE} of its own")),
        }
    }

    fn load(app: &App, file: &Path) -> Result<Self, Vec<Problem>> {
        let config = Config::find(Some(file), &[])?.in_environment(app.global.environment.as_deref())?;
        // The earlier checkout's lock file is not ours to write.
        let args =
            &PluginArgs { plugins: Vec::new(), no_bundled_plugins: true, locked: true, ..app.global.plugins.clone() };
        let project = app.read_rules(&config);
        let loader = Loader { args, project: project.as_ref(), folder: config.folder(), ..app.loader() };
        let (found, missing): (Vec<_>, Vec<_>) =
            config.plugins.iter().cloned().partition(|spec| loader.one(spec, config.folder()).is_ok());
        let plugins = Loader { configured: &found, ..loader }.for_run()?;
        let is_loaded = |rule: &&String| plugins.iter().any(|it| rule.split('/').next() == Some(&it.descriptor().name));
        let disabled = config.disable_rules.iter().filter(is_loaded).cloned().collect();
        let rules = Ruleset::new(plugins, &RuleOptions { disabled, ..RuleOptions::default() })?;
        let doubt = (!missing.is_empty())
            .then(|| format!("{} names {}, which cannot be loaded", file.display(), missing.join(" and ")));
        Ok(Self { rules: Some(Arc::new(rules)), doubt })
    }
}

/// The nearest project file in or above `path`, within its checkout. The present one says nothing of the past.
pub(super) fn project_file(app: &App, path: &Path) -> Option<PathBuf> {
    let present = app.config.file.as_deref();
    let names: Vec<_> = present.and_then(Path::file_name).into_iter().chain([PROJECT_FILE.as_ref()]).collect();
    for folder in path.canonicalize().ok()?.ancestors() {
        if let Some(file) = names.iter().map(|name| folder.join(name)).find(|file| file.is_file()) {
            return (present.and_then(|it| it.canonicalize().ok()) != file.canonicalize().ok()).then_some(file);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    None
}

/// Whether the saved objects hold the application's record on each of `targets`.
pub(super) fn are_recorded(app: &App, inputs: &Inputs, scope: &Scope, targets: &[Target]) -> Result<bool, Failure> {
    let (Some(name), Some(observed)) = (&scope.application, app.observed()?) else { return Ok(false) };
    let connectors = inputs.simulators(Simulation::default()).starting_from(Some(observed)).connectors();
    let history = virtual_runtime()?.block_on(History::read(&connectors, targets, name));
    Ok(history.is_ok_and(|history| history.targets().len() == targets.len()))
}

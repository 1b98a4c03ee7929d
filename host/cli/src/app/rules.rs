//! The plugins of a run, and their settings.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::Arc;

use orchestrate_core::rules::{KindPattern, Plugin};
use orchestrate_core::{Problem, Resource, Secrets};
use orchestrate_engine::{RuleOptions, Ruleset, Waivers};
use orchestrate_plugins::{Loader, ProjectFile, ProjectRules};
use orchestrate_provider::PROJECT_FILE;
use orchestrate_sandbox::Compiling;

use super::App;
use crate::config::Config;
use crate::failure::Failure;
use crate::output::Console;
use crate::providers::{BUNDLED, PROJECT_EVALUATOR};

impl App {
    pub fn loader(&self) -> Loader<'_> {
        let (args, configured, folder) = (&self.global.plugins, &self.config.plugins[..], self.config.folder());
        let (project, sandbox) = (self.own_rules(), &self.sandbox);
        Loader { args, configured, folder, bundled: BUNDLED, project, sandbox, reuse_instances: false, note }
    }

    /// The `[[rule]]` tables of a project file. None where it has none.
    pub fn read_rules(&self, config: &Config) -> Option<Result<ProjectRules, Vec<Problem>>> {
        let source = config.source.clone().filter(|_| !config.rules.is_empty())?;
        let starts = config.rules.iter().map(|table| table.span().start).collect();
        let shape = &|pattern: &KindPattern| {
            let mut providers = self.providers.iter().filter(|it| ["*", it.name()].contains(&&*pattern.provider));
            serde_json::to_value(providers.find_map(|it| it.shape(&pattern.group, &pattern.kind))?).ok()
        };
        let providers = self.provider_names();
        Some(ProjectRules::read(&ProjectFile { source, starts, providers, shape, evaluator: PROJECT_EVALUATOR }))
    }

    fn own_rules(&self) -> Option<&Result<ProjectRules, Vec<Problem>>> {
        self.written_rules.get_or_init(|| self.read_rules(&self.config)).as_ref()
    }

    /// None if they cannot be read, which loading them reports.
    fn project_rules(&self) -> Option<&ProjectRules> {
        self.own_rules()?.as_ref().ok()
    }

    fn provider_names(&self) -> Vec<&'static str> {
        self.providers.iter().map(|provider| provider.name()).collect()
    }

    /// The project's rules whose kind just misses one of `resources`.
    pub fn misspelt_kinds(&self, resources: &[Resource]) -> Vec<Problem> {
        self.project_rules().map(|rules| rules.misspelt_kinds(resources)).unwrap_or_default()
    }

    /// Says which kinds only a convention has judged, with the rule that is suggested for each.
    pub fn suggest_rules(&self, suggested: BTreeMap<String, String>) {
        let (kinds, rules): (Vec<_>, Vec<_>) = suggested.into_iter().unzip();
        if !kinds.is_empty() {
            let (kinds, rules) = (kinds.join(", "), rules.join("\n\n"));
            self.console.note(&format!(
                "\nOnly a convention judged {kinds}. To be sure, check this and add it to {PROJECT_FILE}:\n\n{rules}"
            ));
        }
    }

    /// The settings, disabled rules and waivers of the project and the command line.
    pub fn rule_options(&self) -> RuleOptions {
        let mut settings = self.config.settings.clone();
        for (plugin, key, value) in &self.global.settings {
            settings.entry(plugin.clone()).or_default().insert(key.clone(), value.as_str().into());
        }
        let waived = self.config.resources.iter().filter(|(_, resource)| !resource.waive.is_empty());
        RuleOptions {
            settings,
            disabled: self.config.disable_rules.iter().chain(&self.global.disabled_rules).cloned().collect(),
            waivers: Waivers(waived.map(|(id, resource)| (id.clone(), resource.waive.clone())).collect()),
            origins: self.project_rules().map(|rules| rules.origins()).unwrap_or_default(),
        }
    }

    /// Loads the run's plugins.
    pub fn rules(&self) -> Result<Ruleset, Failure> {
        self.rules_of(self.loader().for_run()?)
    }

    pub fn rules_of(&self, plugins: Vec<Arc<dyn Plugin>>) -> Result<Ruleset, Failure> {
        let rules = Ruleset::new(plugins, &self.rule_options())?;
        rules.check_providers(&self.provider_names())?;
        Ok(rules)
    }
}

/// Plugins are loaded before any secret is known.
fn note(text: &str) {
    Console::new(Secrets::default()).note(text);
}

pub(super) fn report_compiling(compiling: &Compiling<'_>) {
    // A component with an interpreter in it takes long enough to look like a hang in a log too.
    const SLOW_BYTES: usize = 4 << 20;
    if compiling.bytes > SLOW_BYTES || std::io::stderr().is_terminal() {
        let (label, seconds) = (compiling.label, compiling.elapsed.as_secs());
        note(&format!("compiling plugin {label}, which later runs take from the cache ({seconds}s)"));
    }
}

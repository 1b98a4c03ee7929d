//! The `[env.NAME]` tables, and the record that each environment has to itself.

use std::collections::BTreeMap;

use orchestrate_core::{Origin, Positions, Problem, nearest_hint};
use orchestrate_provider::{Input, Layer, PROJECT_FILE};
use serde::Deserialize;
use toml::Spanned;
use toml::de::DeValue;

use super::inputs::InputConfig;
use super::resource::ResourceConfig;
use super::{Config, Settings, Texts, child, key_origins};

/// The environment of a run that names none. Its record has the plain name, as in a project without environments.
const DEFAULT: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", expecting = "a table such as [env.prod]")]
pub(super) struct Environment {
    name: Option<String>,
    #[serde(alias = "paths")]
    pub path: Option<Texts>,
    disable_rules: Vec<String>,
    settings: Settings,
    #[serde(rename = "input")]
    pub inputs: BTreeMap<String, InputConfig>,
    #[serde(rename = "resource")]
    pub resources: BTreeMap<String, ResourceConfig>,
    #[serde(rename = "rule")]
    rules: Vec<Spanned<toml::Table>>,
    /// For every input. The providers check these.
    #[serde(flatten)]
    keys: toml::Table,
    #[serde(skip)]
    origins: BTreeMap<String, Origin>,
    #[serde(skip)]
    origin: Option<Origin>,
}

impl Environment {
    pub fn locate(&mut self, origin: Origin, table: Option<&DeValue<'_>>, positions: &Positions) {
        self.origin = Some(origin);
        let Some(table) = table else { return };
        self.origins = key_origins(positions, table);
        let Some(tables) = child(table, "input") else { return };
        let headers = key_origins(positions, tables);
        for (name, input) in &mut self.inputs {
            input.origins = child(tables, name).map(|table| key_origins(positions, table)).unwrap_or_default();
            input.origins.extend(headers.get(name).map(|header| (String::new(), header.clone())));
        }
    }

    pub fn layer(&self, is_shared: bool) -> Layer {
        let other_keys = &["name", "path", "input", "disable-rules", "settings", "resource", "rule"];
        Layer { keys: self.keys.clone(), origins: self.origins.clone(), other_keys, is_shared }
    }

    pub fn has_guards(&self) -> bool {
        !(self.settings.is_empty() && self.resources.is_empty() && self.rules.is_empty())
    }

    /// Drops what only a run of the whole project may have.
    pub fn keep_guards_and_keys(&mut self) {
        (self.name, self.path, self.inputs) = Default::default();
        self.resources.values_mut().for_each(|resource| resource.ensure = None);
    }

    fn error(&self, key: &str, message: String) -> Problem {
        Problem::error(message).at(self.origins.get(key).or(self.origin.as_ref()).cloned())
    }
}

impl Config {
    /// Lays an environment over the rest of the file.
    pub fn in_environment(mut self, name: Option<&str>) -> Result<Self, Problem> {
        let Some(environment) = self.environments.get_mut(name.unwrap_or(DEFAULT)).map(Spanned::get_mut) else {
            return match name {
                Some(name) => Err(self.no_such_environment(name)),
                None => Ok(self),
            };
        };
        self.disable_rules.append(&mut environment.disable_rules);
        self.rules.append(&mut environment.rules);
        for (plugin, settings) in std::mem::take(&mut environment.settings) {
            self.settings.entry(plugin).or_default().extend(settings);
        }
        for (id, resource) in std::mem::take(&mut environment.resources) {
            self.resources.entry(id).or_default().overlay(resource);
        }
        Ok(Self { chosen: Some(name.unwrap_or(DEFAULT).into()), ..self })
    }

    fn no_such_environment(&self, name: &str) -> Problem {
        let Some(file) = &self.file else {
            return Problem::error(format!("--env {name} needs a project file, and there is no {PROJECT_FILE} here"))
                .hint("--config names one elsewhere");
        };
        let hint = nearest_hint(name, self.environments.keys().map(String::as_str));
        Problem::error(format!("{} has no environment {name}", file.display())).hint(match hint {
            Some(hint) => hint,
            None if self.environments.is_empty() => format!("add a table [env.{name}]"),
            None => format!("it has {}", self.environment_names()),
        })
    }

    fn environment_names(&self) -> String {
        Vec::from_iter(self.environments.keys().map(String::as_str)).join(", ")
    }

    pub(super) fn environment(&self) -> Option<&Environment> {
        Some(self.environments.get(self.chosen.as_ref()?)?.get_ref())
    }

    /// The inputs of every environment but the chosen one, after its name.
    pub fn other_environments(&self) -> impl Iterator<Item = (&str, Result<Vec<Input>, Problem>)> {
        let others = self.environments.iter().filter(|(name, _)| self.chosen.as_ref().is_some_and(|it| it != *name));
        others.map(|(name, environment)| (name.as_str(), self.enabled_inputs(Some(environment.get_ref()))))
    }

    pub fn has_chosen_environment(&self) -> bool {
        self.chosen.is_some()
    }

    /// A forgotten `--env` would send what all environments have in common to whichever cluster is current.
    pub fn require_environment(&self) -> Result<(), Problem> {
        if self.environments.is_empty() || self.chosen.is_some() {
            return Ok(());
        }
        let problem = Problem::error(format!("choose an environment with --env: {}", self.environment_names()));
        Err(problem.hint(format!("a table [env.{DEFAULT}], even an empty one, is the choice of a run without --env")))
    }

    /// The project's name, or the one that the environment gives it.
    pub fn own_name(&self) -> Option<&str> {
        self.environment().and_then(|environment| environment.name.as_deref()).or(self.name.as_deref())
    }

    pub fn own_record(&self) -> Option<String> {
        self.own_name().map(|name| self.record_of(name))
    }

    /// The application that the user means by `given`, which may be its record's name as `list` shows it.
    pub fn plain_name<'a>(&'a self, given: &'a str) -> &'a str {
        let named = self.chosen.as_deref().filter(|&name| name != DEFAULT && self.own_name() != Some(given));
        let plain = named.and_then(|name| given.strip_suffix(name)?.strip_suffix('.')).unwrap_or(given);
        self.own_name().filter(|_| self.name.as_deref() == Some(plain)).unwrap_or(plain)
    }

    /// The name under which that application is recorded in the environment of this run.
    pub fn record_of(&self, given: &str) -> String {
        let plain = self.plain_name(given);
        match self.chosen.as_deref().zip(self.environment()) {
            Some((name, environment)) if environment.name.as_deref() != Some(plain) => recorded_as(plain, name),
            _ => plain.into(),
        }
    }

    pub(super) fn check_environments(&mut self) -> Result<(), Problem> {
        let mut records = BTreeMap::new();
        for (name, environment) in self.environments.iter().map(|(name, it)| (name, it.get_ref())) {
            let is_word = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            if !is_word || name.is_empty() || name.trim_matches('-') != name {
                let problem = environment.error("", format!("{name:?} cannot name an environment"));
                return Err(problem.hint("use lower-case letters, digits and `-`, as in prod-eu"));
            }
            if environment.path.is_some() && self.inputs.len() > 1 {
                let problem = environment.error("path", "this `path` cannot stand for several inputs at once".into());
                return Err(problem.hint(format!("put it under [env.{name}.input.INPUT]")));
            }
            let record = environment.name.clone().or_else(|| Some(recorded_as(self.name.as_ref()?, name)));
            let Some(record) = record else { continue };
            // `--name` could lead another environment to a record that ends in its name.
            let suffix = record.rsplit_once('.').and_then(|(_, last)| self.environments.get_key_value(last));
            let rival = suffix.map(|(other, _)| other).filter(|other| *other != name && environment.name.is_some());
            if let Some(other) = rival.or(records.insert(record.clone(), name)) {
                let message = format!("the environments {other} and {name} would share the record {record}");
                let named = if environment.name.is_some() { environment } else { self.environments[other].get_ref() };
                return Err(named.error("name", message).hint("leave `name` out, or give each its own"));
            }
        }
        // A project may consist of its environments' overlays alone.
        if self.inputs.is_empty() && self.environments.values().any(|it| it.get_ref().path.is_some()) {
            self.inputs.push(InputConfig::default());
        }
        Ok(())
    }
}

/// Inputs are a list at the top of the file, so people write one here too.
pub(super) fn check_shape(file: &DeValue<'_>, positions: &Positions) -> Result<(), Problem> {
    for (name, table) in child(file, "env").and_then(DeValue::as_table).into_iter().flatten() {
        if let Some(list) = table.get_ref().get("input").filter(|input| input.get_ref().as_array().is_some()) {
            let problem = Problem::error("an environment changes inputs by their names, and has no list of its own");
            let hint = format!("give the [[input]] a `name`, and write [env.{}.input.NAME]", name.get_ref());
            return Err(problem.at(positions.at(list.span().start)).hint(hint));
        }
    }
    Ok(())
}

/// An environment's name has no dot, so no two of them come to the same.
fn recorded_as(application: &str, environment: &str) -> String {
    if environment == DEFAULT { application.into() } else { format!("{application}.{environment}") }
}

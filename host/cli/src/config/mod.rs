//! The project file, `orchestrate.toml`.

mod environment;
mod find;
mod inputs;
mod resource;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Origin, Positions, Problem, Source, nearest_hint};
use orchestrate_plugins::Versioned;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::environment::Environment;
use self::inputs::InputConfig;
use self::resource::ResourceConfig;

/// By plugin and key.
type Settings = BTreeMap<String, BTreeMap<String, Value>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    /// None where the project has no file.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The file's text, for the positions of what is read later.
    #[serde(skip)]
    pub source: Option<Arc<Source>>,
    #[serde(rename = "version")]
    _version: Option<u64>,
    name: Option<String>,
    pub plugins: Vec<String>,
    pub plugin_fuel: Option<NonZeroU32>,
    pub disable_rules: Vec<String>,
    pub settings: Settings,
    #[serde(rename = "input")]
    pub inputs: Vec<InputConfig>,
    #[serde(rename = "resource")]
    pub resources: BTreeMap<String, ResourceConfig>,
    #[serde(rename = "rule")]
    pub rules: Vec<Spanned<toml::Table>>,
    #[serde(rename = "env")]
    environments: BTreeMap<String, Spanned<Environment>>,
    /// The environment of this run.
    #[serde(skip)]
    chosen: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(crate) enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    pub fn items(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

impl Config {
    fn load(file: PathBuf) -> Result<Self, Problem> {
        let source = orchestrate_input::load(&file)?;
        let config = Self::parse(&source)?;
        Ok(Self { file: Some(file), source: Some(source), ..config })
    }

    fn parse(source: &Arc<Source>) -> Result<Self, Problem> {
        let positions = Positions::of(source);
        let located = |error: toml::de::Error| {
            let problem = Problem { hint: nearest_field(error.message()), ..Problem::error(error.message()) };
            problem.at(positions.at(error.span().map_or(0, |span| span.start)))
        };
        toml::from_str::<Versioned>(&source.text).map_err(located)?.check(&source.name)?;
        let tree = DeValue::Table(DeTable::parse(&source.text).map_err(located)?.into_inner());
        environment::check_shape(&tree, &positions)?;
        let mut config: Self = toml::from_str(&source.text).map_err(located)?;

        // Flattened tables have lost the positions of their keys.
        let tables = child(&tree, "input").and_then(DeValue::as_array).into_iter().flatten();
        for (input, table) in config.inputs.iter_mut().zip(tables) {
            input.origins = key_origins(&positions, table.get_ref());
        }
        for (name, environment) in &mut config.environments {
            let (origin, table) = (positions.at(environment.span().start), child(&tree, "env"));
            environment.get_mut().locate(origin, table.and_then(|all| child(all, name)), &positions);
        }

        let of_environments = config.environments.values().flat_map(|environment| &environment.get_ref().resources);
        for (id, resource) in config.resources.iter().chain(of_environments) {
            if let Some((rule, _)) = resource.waive.iter().find(|(_, reason)| reason.trim().is_empty()) {
                return Err(Problem::error(format!("{}: the waiver of {rule} for {id} needs a reason", source.name)));
            }
        }
        config.check_environments()?;
        Ok(config)
    }

    /// Where the file's paths start.
    pub fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }
}

/// serde quotes the unknown field, and then those that it knows.
fn nearest_field(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    nearest_hint(quoted.next()?, quoted)
}

fn child<'a, 'i>(table: &'a DeValue<'i>, key: &str) -> Option<&'a DeValue<'i>> {
    Some(table.get(key)?.get_ref())
}

fn key_origins(positions: &Positions, table: &DeValue<'_>) -> BTreeMap<String, Origin> {
    let keys = table.as_table().into_iter().flat_map(|table| table.keys());
    keys.map(|key| (key.get_ref().to_string(), positions.at(key.span().start))).collect()
}

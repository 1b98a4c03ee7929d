//! One set of paths, with its keys from the project file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use orchestrate_core::rules::Gate;
use orchestrate_core::{Origin, Problem, nearest_hint};
use serde::de::DeserializeOwned;
use toml::Value;

pub const PROJECT_FILE: &str = "orchestrate.toml";

/// Files that go to one target of each provider.
#[derive(Default)]
pub struct Input {
    /// The `name` of its `[[input]]`.
    pub name: Option<String>,
    pub paths: Vec<PathBuf>,
    /// Where its files may include others from, besides their own folders.
    pub include_folders: Vec<PathBuf>,
    /// The inputs that it waits for, by name. They come to no loop.
    pub needs: Vec<(String, Gate)>,
    /// False for paths on the command line.
    pub is_declared: bool,
    /// Its own keys, and then those of the environment.
    pub layers: Vec<Layer>,
    /// The keys that were asked for, whether it has them or not.
    pub known_keys: BTreeSet<String>,
    /// Where the paths among the keys start.
    pub folder: PathBuf,
}

/// One table of the project file.
#[derive(Clone, Default)]
pub struct Layer {
    /// The keys that no provider has taken yet.
    pub keys: toml::Table,
    /// Where each key stands.
    pub origins: BTreeMap<String, Origin>,
    /// The keys that the command line reads from such a table.
    pub other_keys: &'static [&'static str],
    /// It speaks for several inputs, so a key may mean nothing to this one.
    pub is_shared: bool,
}

impl Layer {
    /// The line is not quoted, since it may hold a variable's value.
    pub fn error(&self, key: &str, message: String) -> Problem {
        Problem::error(message).at(self.origins.get(key).cloned()).without_snippet()
    }
}

impl Input {
    /// The last layer's value, but tables are merged. `expected` completes "`key` must be".
    pub fn take<T: DeserializeOwned>(&mut self, key: &str, expected: &str) -> Result<Option<T>, Problem> {
        let mut merged = None;
        let values = self.take_each(key, expected, |value| {
            let value = overlaid(merged.take(), value);
            merged = Some(value.clone());
            value.try_into().ok()
        });
        Ok(values?.pop())
    }

    pub fn take_flag(&mut self, key: &str) -> Result<bool, Problem> {
        Ok(self.take(key, "true or false")?.unwrap_or_default())
    }

    /// Those of all layers, in order.
    pub fn take_paths(&mut self, key: &str) -> Result<Vec<PathBuf>, Problem> {
        let lists: Vec<Vec<PathBuf>> = self.take_each(key, "a path or a list of paths", |value| match value {
            Value::String(path) => Some(vec![path.into()]),
            other => other.try_into().ok(),
        })?;
        Ok(lists.iter().flatten().map(|path| self.folder.join(path)).collect())
    }

    /// Each layer's value, in order.
    pub fn take_all<T: DeserializeOwned>(&mut self, key: &str, expected: &str) -> Result<Vec<T>, Problem> {
        self.take_each(key, expected, |value| value.try_into().ok())
    }

    /// The entries of each layer's table as `NAME=VALUE`, as a flag would have them.
    pub fn take_assignments(&mut self, key: &str) -> Result<Vec<String>, Problem> {
        let assignment = |(name, value): (String, Value)| match value {
            Value::String(text) => format!("{name}={text}"),
            other => format!("{name}={}", serde_json::json!(other)),
        };
        let as_table = |value| if let Value::Table(table) = value { Some(table) } else { None };
        Ok(self.take_each(key, "a table", as_table)?.into_iter().flatten().map(assignment).collect())
    }

    fn take_each<T>(
        &mut self,
        key: &str,
        expected: &str,
        mut read: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>, Problem> {
        self.known_keys.insert(key.into());
        let take = |layer: &mut Layer| {
            let value = read(layer.keys.remove(key)?);
            Some(value.ok_or_else(|| layer.error(key, format!("`{key}` must be {expected}"))))
        };
        self.layers.iter_mut().filter_map(take).collect()
    }

    /// Whether the key is given for this input in particular.
    pub fn has_own(&self, key: &str) -> bool {
        self.layers.iter().any(|layer| !layer.is_shared && layer.origins.contains_key(key))
    }

    pub fn is_from_project(&self) -> bool {
        self.is_declared
    }

    /// An error at the last place that gives the key.
    pub fn error(&self, key: &str, message: String) -> Problem {
        match self.layers.iter().rfind(|layer| layer.origins.contains_key(key)) {
            Some(layer) => layer.error(key, message),
            None => Problem::error(message),
        }
    }

    pub(crate) fn check_all_taken(&self) -> Result<(), Problem> {
        let mut left = self.layers.iter().filter_map(|layer| Some((layer, layer.keys.keys().next()?)));
        let Some((layer, key)) = left.next() else { return Ok(()) };
        let known = self.known_keys.iter().map(String::as_str).chain(layer.other_keys.iter().copied());
        let known = Vec::from_iter(known.collect::<BTreeSet<_>>());
        let hint = nearest_hint(key, known.iter().copied());
        let hint = hint.unwrap_or_else(|| format!("the keys here are {}", known.join(", ")));
        Err(layer.error(key, format!("unknown key `{key}`")).hint(hint))
    }
}

fn overlaid(below: Option<Value>, above: Value) -> Value {
    match (below, above) {
        (Some(Value::Table(mut table)), Value::Table(above)) => {
            for (key, value) in above {
                let value = overlaid(table.remove(&key), value);
                table.insert(key, value);
            }
            table.into()
        }
        (_, above) => above,
    }
}

/// Where each input goes. A flag replaces the project's value, so that one project can serve several stages.
pub struct Choice {
    pub each: Vec<Option<String>>,
    /// The value that the user gave, if there is only one.
    pub common: Option<String>,
}

impl Choice {
    /// `flag` is the value of `--KEY`.
    pub fn take(key: &str, flag: &Option<String>, inputs: &mut [Input]) -> Result<Self, Problem> {
        Self::check_shared(key, inputs)?;
        let each: Vec<Option<String>> = inputs.iter_mut().map(|it| it.take(key, "text")).collect::<Result<_, _>>()?;
        let values: BTreeSet<_> = each.iter().flatten().map(String::as_str).collect();
        if flag.is_some() && values.len() > 1 {
            let values = Vec::from_iter(values).join(" and ");
            return Err(Problem::error(format!("--{key} cannot stand for the project's {values} at once")));
        }
        let common = flag.clone().or_else(|| values.first().filter(|_| values.len() == 1).map(|&value| value.into()));
        Ok(Self { each: each.iter().map(|own| flag.clone().or(own.clone())).collect(), common })
    }

    /// One value for all would put together what the project keeps apart.
    fn check_shared(key: &str, inputs: &[Input]) -> Result<(), Problem> {
        let mut replaced = BTreeSet::new();
        for input in inputs {
            let Some(last) = input.layers.iter().rfind(|layer| layer.keys.contains_key(key)) else { continue };
            let own = input.layers.iter().filter(|layer| last.is_shared && !layer.is_shared);
            replaced.extend(own.filter_map(|layer| layer.keys.get(key)?.as_str()));
            if replaced.len() > 1 {
                let values = Vec::from_iter(replaced).join(" and ");
                let problem = last.error(key, format!("this `{key}` cannot stand for the project's {values} at once"));
                return Err(problem.hint("give each input its own, under [env.NAME.input.INPUT]"));
            }
        }
        Ok(())
    }
}

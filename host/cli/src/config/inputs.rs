//! The `[[input]]` tables, as an environment changes them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use orchestrate_core::directives::parse_need;
use orchestrate_core::{Origin, Problem, nearest_hint};
use orchestrate_provider::{Input, Layer};
use serde::Deserialize;

use super::environment::Environment;
use super::{Config, Texts};

#[derive(Default, Deserialize)]
#[serde(expecting = "a table of an input's keys")]
pub(crate) struct InputConfig {
    name: Option<String>,
    #[serde(alias = "paths")]
    pub(super) path: Option<Texts>,
    #[serde(alias = "after", alias = "depends-on")]
    needs: Option<Texts>,
    enabled: Option<bool>,
    /// The providers check these.
    #[serde(flatten)]
    keys: toml::Table,
    #[serde(skip)]
    pub(super) origins: BTreeMap<String, Origin>,
}

impl InputConfig {
    fn layer(&self) -> Layer {
        let other_keys = &["name", "path", "needs", "enabled"];
        Layer { keys: self.keys.clone(), origins: self.origins.clone(), other_keys, is_shared: false }
    }

    /// An error at the first of `keys` that it has, or else at its first line.
    fn error(&self, keys: &[&str], message: String) -> Problem {
        let first = || self.origins.values().min_by_key(|origin| origin.line);
        Problem::error(message).at(keys.iter().find_map(|key| self.origins.get(*key)).or_else(first).cloned())
    }

    fn needs_error(&self, message: String) -> Problem {
        self.error(&["needs", "after", "depends-on"], message)
    }
}

impl Config {
    /// The project's inputs in the environment of this run.
    pub fn chosen_inputs(&self) -> Result<Vec<Input>, Problem> {
        self.enabled_inputs(self.environment())
    }

    pub(super) fn enabled_inputs(&self, environment: Option<&Environment>) -> Result<Vec<Input>, Problem> {
        let (mut inputs, disabled): (Vec<_>, Vec<_>) =
            self.inputs_in(environment)?.into_iter().partition(|input| input.is_declared);
        // What waited for a disabled input still waits for what that one would have.
        let handed_on: HashMap<_, _> = disabled.iter().filter_map(|it| Some((it.name.as_ref()?, &it.needs))).collect();
        for input in &mut inputs {
            let (mut open, mut seen) = (std::mem::take(&mut input.needs), HashSet::new());
            while let Some(need) = open.pop() {
                match handed_on.get_key_value(&need.0) {
                    Some((name, needs)) if seen.insert(name) => open.extend(needs.iter().cloned()),
                    Some(_) => {}
                    None => input.needs.push(need),
                }
            }
        }
        Ok(inputs)
    }

    /// Paths that the command line gives. They go where the environment says.
    pub fn input_of(&self, paths: Vec<PathBuf>) -> Result<Input, Problem> {
        Ok(Input { paths, ..self.input_in(self.environment())? })
    }

    /// For each environment, inputs that hold all its keys.
    pub fn inputs_of_environments(&self) -> impl Iterator<Item = Result<Vec<Input>, Problem>> {
        self.environments.values().map(|environment| match Some(environment.get_ref()) {
            environment if self.inputs.is_empty() => Ok(vec![self.input_in(environment)?]),
            environment => self.inputs_in(environment),
        })
    }

    fn input_in(&self, environment: Option<&Environment>) -> Result<Input, Problem> {
        let layers = environment.iter().map(|environment| environment.layer(self.inputs.len() > 1)).collect();
        let mut input = Input { layers, folder: self.folder().into(), ..Input::default() };
        input.include_folders = input.take_paths("allow-include")?;
        Ok(input)
    }

    fn inputs_in(&self, environment: Option<&Environment>) -> Result<Vec<Input>, Problem> {
        let positions = self.positions_by_name()?;
        for (name, change) in environment.iter().flat_map(|environment| &environment.inputs) {
            if !positions.contains_key(name.as_str()) {
                return Err(self.no_such_input(name, change.error(&[], format!("no input is named {name}"))));
            }
            if change.name.is_some() {
                return Err(change.error(&["name"], "an environment cannot rename an input".into()));
            }
        }
        let (mut inputs, mut waits) = (Vec::new(), Vec::new());
        for own in &self.inputs {
            let change = environment.and_then(|environment| environment.inputs.get(own.name.as_ref()?));
            let paths = change.and_then(|it| it.path.as_ref()).or(environment.and_then(|it| it.path.as_ref()));
            let Some(paths) = paths.or(own.path.as_ref()) else {
                return Err(own
                    .error(&[], "this input has no `path`".into())
                    .hint(self.hint_for_missing_path(environment)));
            };
            let common = environment.map(|environment| environment.layer(self.inputs.len() > 1));
            let mut input = Input {
                name: own.name.clone(),
                paths: paths.items().iter().map(|path| self.folder().join(path)).collect(),
                is_declared: change.and_then(|it| it.enabled).or(own.enabled).unwrap_or(true),
                layers: [own.layer()].into_iter().chain(common).chain(change.map(InputConfig::layer)).collect(),
                folder: self.folder().into(),
                ..Input::default()
            };
            input.include_folders = input.take_paths("allow-include")?;
            let table = change.filter(|change| change.needs.is_some()).unwrap_or(own);
            let mut needed = Vec::new();
            for item in table.needs.iter().flat_map(Texts::items) {
                let (name, gate) = parse_need(item).map_err(|message| table.needs_error(message))?;
                let unknown = || self.no_such_input(&name, table.needs_error(format!("no input is named {name}")));
                needed.push(*positions.get(name.as_str()).ok_or_else(unknown)?);
                input.needs.push((name, gate));
            }
            inputs.push(input);
            waits.push((table, needed));
        }
        self.check_loops(&waits).map(|()| inputs)
    }

    fn hint_for_missing_path(&self, environment: Option<&Environment>) -> &'static str {
        match environment.is_none() && !self.environments.is_empty() {
            true => "give it one, or choose an environment that does with --env",
            false => "give it a file or a folder, as in `path = \"manifests\"`",
        }
    }

    fn positions_by_name(&self) -> Result<HashMap<&str, usize>, Problem> {
        let mut positions = HashMap::new();
        for (at, input) in self.inputs.iter().enumerate() {
            let Some(name) = &input.name else { continue };
            if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
                let problem = input.error(&["name"], format!("{name:?} cannot name an input"));
                return Err(problem.hint("use letters, digits, `-`, `_` and `.`"));
            }
            if positions.insert(name.as_str(), at).is_some() {
                return Err(input.error(&["name"], format!("two inputs are named {name}")));
            }
        }
        Ok(positions)
    }

    fn no_such_input(&self, name: &str, problem: Problem) -> Problem {
        let names: Vec<_> = self.inputs.iter().filter_map(|input| input.name.as_deref()).collect();
        problem.hint(nearest_hint(name, names.iter().copied()).unwrap_or_else(|| match names[..] {
            [] => "give that [[input]] a `name`".into(),
            _ => format!("the inputs are {}", names.join(", ")),
        }))
    }

    /// `waits` has, for each input, the table that gives its needs and the positions of those.
    fn check_loops(&self, waits: &[(&InputConfig, Vec<usize>)]) -> Result<(), Problem> {
        let mut unvisited: Vec<_> = waits.iter().map(|(_, needed)| needed.iter()).collect();
        let mut is_on_path = vec![false; waits.len()];
        for first in 0..waits.len() {
            let mut path = vec![first];
            while let Some(&last) = path.last() {
                let next = unvisited[last].next();
                is_on_path[last] = next.is_some();
                match next {
                    None => drop(path.pop()),
                    Some(&next) if !is_on_path[next] => path.push(next),
                    Some(&next) => {
                        let members = path.iter().skip_while(|&&at| at != next).chain([&next]);
                        let names: Vec<_> = members.filter_map(|&at| self.inputs[at].name.as_deref()).collect();
                        let message = format!("inputs wait for each other in a loop: {}", names.join(" -> "));
                        return Err(waits[last].0.needs_error(message));
                    }
                }
            }
        }
        Ok(())
    }
}

//! The values that the user gives a chart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use orchestrate_core::{Gap, Problem, Reading, Source};
use orchestrate_input::{Scalars, documents, load, load_stdin};
use serde_json::{Value, json};

use crate::release::merge_values;
use crate::render::sops::Sops;

/// Later ones win, and assignments win over all the others, as with Helm.
#[derive(Clone)]
pub(crate) enum ValueSource {
    File(PathBuf),
    /// A key with dots in it is a path.
    Table(serde_json::Map<String, Value>),
    Assignment(String),
}

pub(in crate::render) struct Values {
    /// The files and tables as one, so that Helm can read them from a pipe, and no decrypted value is on a disk.
    pub merged: Value,
    pub assignments: Vec<String>,
}

impl Values {
    pub fn read(sources: &[ValueSource], sops: Sops, reading: &mut Reading) -> Self {
        let (mut merged, mut assignments, mut integers) = (json!({}), Vec::new(), BTreeMap::new());
        for source in sources {
            match source {
                ValueSource::File(path) => match load_values(path).and_then(|source| sops.decrypt_file(&source)) {
                    Ok(source) => {
                        let (documents, problems) = documents(&source, Scalars::Typed);
                        reading.problems.extend(problems);
                        reading.gaps.extend(Gap::if_blank(&source));
                        for document in documents {
                            let problem = Problem::error("values must be a mapping of keys").at(document.origin);
                            match document.value {
                                values @ Value::Object(_) => merge_values(&mut merged, values),
                                _ => reading.problems.push(problem.without_snippet()),
                            }
                        }
                    }
                    Err(problem) => reading.problems.push(problem),
                },
                ValueSource::Table(table) => {
                    for (path, value) in table {
                        if path.contains('[') {
                            let problem =
                                Problem::error(format!("the key {path:?} of `value` names an item of a list"));
                            reading.problems.push(problem.hint("give the whole list, or use --value"));
                        }
                        let nested = path.rsplit('.').fold(value.clone(), |inner, key| json!({key: inner}));
                        find_integers("", &nested, &mut integers);
                        merge_values(&mut merged, nested);
                    }
                }
                ValueSource::Assignment(text) => match text.split_once('=') {
                    Some((key, value)) => {
                        sops.secrets.learn_option(key, &value.into());
                        assignments.push(text.clone());
                    }
                    // It is not quoted, since it may be a password whose key was forgotten.
                    None => reading.problems.push(Problem::error("--value needs KEY=VALUE")),
                },
            }
        }
        // Helm's errors may quote them.
        sops.secrets.learn(&merged);
        let mut values = Self { merged, assignments };
        let winning = values.integers().into_iter().filter(|(key, number)| integers.get(key) == Some(number));
        values.assignments.splice(..0, winning.map(|(key, number)| format!("{key}={number}")));
        values
    }

    /// Those of the files and tables, by their keys as `--set` takes them. From a file Helm reads every number as a
    /// float, and prints ten million as 1e+07.
    pub fn integers(&self) -> BTreeMap<String, i64> {
        let mut found = BTreeMap::new();
        find_integers("", &self.merged, &mut found);
        found
    }

    /// Whether no file, key or flag has given any.
    pub fn is_empty(&self) -> bool {
        self.merged == json!({}) && self.assignments.is_empty()
    }

    pub fn meaning(&self) -> String {
        json!([self.merged, self.assignments]).to_string()
    }
}

/// Standard input can be read once, and is for every chart.
fn load_values(path: &Path) -> Result<Arc<Source>, Problem> {
    static PIPED: OnceLock<Result<Arc<Source>, Problem>> = OnceLock::new();
    if path == Path::new("-") { PIPED.get_or_init(load_stdin).clone() } else { load(path) }
}

/// An integer of `exact` that is only nearly the same in `values`, after its key.
pub(super) fn rounded(exact: &Value, values: &Value) -> Option<(String, i64)> {
    let (mut theirs, mut ours) = Default::default();
    find_integers("", exact, &mut theirs);
    find_integers("", values, &mut ours);
    theirs
        .into_iter()
        .find(|(key, number)| ours.get(key).is_some_and(|it| it != number && *it as f64 == *number as f64))
}

fn find_integers(path: &str, value: &Value, found: &mut BTreeMap<String, i64>) {
    for (key, field) in value.as_object().into_iter().flatten().filter(|(key, _)| !key.is_empty()) {
        let escaped = key.chars().flat_map(|it| r".,=[\".contains(it).then_some('\\').into_iter().chain([it]));
        let dot = if path.is_empty() { "" } else { "." };
        find_integers(&format!("{path}{dot}{}", String::from_iter(escaped)), field, found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        find_integers(&format!("{path}[{index}]"), item, found);
    }
    found.extend(value.as_i64().map(|number| (path.into(), number)));
}

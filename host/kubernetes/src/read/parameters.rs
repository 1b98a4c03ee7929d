//! The values that the user gives for parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::{Origin, Problem, Source};

/// Values by name. A later one replaces an earlier one.
#[derive(Clone, Default)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Adds the `NAME=VALUE` lines of a file for `oc process --param-file`.
    pub fn add_file(&mut self, source: &Arc<Source>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (text, line) in source.text.lines().map(str::trim).zip(1..) {
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            match assignment(text) {
                Ok((name, value)) => self.set(name, &value),
                Err(message) => {
                    let origin = Origin { source: source.clone(), line, column: 1 };
                    problems.push(Problem::error(message).at(origin).without_snippet());
                }
            }
        }
        problems
    }
}

fn assignment(line: &str) -> Result<(&str, String), &'static str> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line.split_once(['=', ':']).ok_or("expected NAME=VALUE")?;
    let (name, value) = (name.trim(), value.trim_start());
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err("expected NAME=VALUE");
    }
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => Ok((name, unquote(&value[1..], quote)?)),
        _ => Ok((name, value.split(" #").next().unwrap_or_default().trim_end().into())),
    }
}

/// `text` starts after the opening quote.
fn unquote(text: &str, quote: char) -> Result<String, &'static str> {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote == '"' => value.extend(chars.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                other => other,
            })),
            _ if c != quote => value.push(c),
            _ if chars.as_str().trim_start().chars().next().is_none_or(|next| next == '#') => return Ok(value),
            _ => return Err("there is more after the closing quote"),
        }
    }
    Err("this quote is never closed")
}

//! A value in one of a bundle's documents, which remembers where it was written.

use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::{Origin, Problem, Source, pointer_to};
use orchestrate_input::included::folder_of;
use orchestrate_input::{Allowance, Document, Scalars, documents, in_written_order, locate, map_documents};
use serde_json::Value;

/// One document, read twice: Juju takes most scalars as written (`channel: 1.10`), but options by their type.
pub(super) struct Layer {
    written: Value,
    typed: Value,
    origin: Origin,
    /// Shared by all the documents of a bundle and its overlays.
    memory: Arc<Allowance>,
}

/// Roughly what both readings of a value take in memory, with the pointers of its nodes.
fn weight(value: &Value, pointer: usize) -> usize {
    const SCALAR: usize = 100;
    const MAPPING: usize = 1_200;
    let inside = match value {
        Value::Object(entries) => {
            MAPPING + entries.iter().map(|(key, it)| weight(it, pointer + key.len())).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(|item| weight(item, pointer)).sum(),
        other => 2 * other.as_str().map_or(0, str::len),
    };
    SCALAR + pointer + inside
}

impl Layer {
    pub fn all_in(source: &Arc<Source>, memory: &Arc<Allowance>, problems: &mut Vec<Problem>) -> Vec<Self> {
        let afford = |document: Document| memory.spend(weight(&document.value, 0)).is_ok().then_some(document);
        let written = map_documents(source, Scalars::AsWritten, afford).into_iter();
        let written: Vec<_> = written.filter_map(|document| document.or_report(problems).flatten()).collect();
        if memory.is_spent() {
            return Vec::new();
        }
        let (typed, _) = documents(source, Scalars::Typed);
        let mut typed = typed.into_iter().peekable();
        let mut layers = Vec::new();
        for document in written {
            problems.extend(document.repeated.iter().map(|key| key.warning()));
            let twin = typed.next_if(|twin| twin.origin.line == document.origin.line);
            let typed = twin.map(|twin| twin.value).unwrap_or_default();
            layers.push(Self { written: document.value, typed, origin: document.origin, memory: memory.clone() });
        }
        layers
    }

    pub fn root(&self) -> Node<'_> {
        Node { layer: self, pointer: String::new(), value: &self.written }
    }
}

#[derive(Clone)]
pub(super) struct Node<'a> {
    layer: &'a Layer,
    pointer: String,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn origin(&self) -> Origin {
        locate(&self.layer.origin, &self.pointer)
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> PathBuf {
        folder_of(self.layer.origin.source.path.as_deref())
    }

    /// Counts memory that is about to be taken on its account.
    pub fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.layer.memory.spend(bytes).map_err(|message| self.error(message))
    }

    pub fn error(&self, message: impl Into<String>) -> Problem {
        Problem::error(message).at(self.origin())
    }

    pub fn warning(&self, message: impl Into<String>) -> Problem {
        Problem::warning(message).at(self.origin())
    }

    fn expected(&self, what: &str) -> Problem {
        match self.pointer.strip_prefix('/') {
            Some(path) => self.error(format!("{} must be {what}", path.replace('/', "."))),
            None => self.error(format!("each document of a bundle must be {what}")),
        }
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        Self { layer: self.layer, pointer: pointer_to(&self.pointer, key), value }
    }

    /// None where it is missing or null.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.value.get(key).filter(|value| !value.is_null()).map(|value| self.child(key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.value.is_null() || self.value.as_object().is_some_and(|entries| entries.is_empty())
    }

    /// In written order. Null has none.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, Problem> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Object(entries) => Ok(in_written_order(&self.layer.origin, &self.pointer, entries)
                .into_iter()
                .map(|(key, value)| (key.as_str(), self.child(key, value)))
                .collect()),
            _ => Err(self.expected("a mapping")),
        }
    }

    /// Null has none.
    pub fn items(&self) -> Result<Vec<Self>, Problem> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => {
                Ok(items.iter().enumerate().map(|(index, item)| self.child(&index.to_string(), item)).collect())
            }
            _ => Err(self.expected("a list")),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>, Problem> {
        self.items()?.iter().map(Self::text).collect()
    }

    /// Null is empty text.
    pub fn text(&self) -> Result<String, Problem> {
        match self.value {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Number(_) => Ok(self.value.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Problem> {
        parse(&self.text()?).map_err(|message| self.error(message))
    }

    pub fn count(&self) -> Result<u64, Problem> {
        let number = self.typed().as_u64().or_else(|| self.value.as_str()?.parse().ok());
        number.ok_or_else(|| self.expected("a whole number that is not negative"))
    }

    pub fn switch(&self) -> Result<bool, Problem> {
        self.typed().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// An option's value. A decimal that would lose digits, such as the version `1.10`, stays text.
    pub fn scalar(&self) -> Result<Value, Problem> {
        match self.typed() {
            Value::Array(_) | Value::Object(_) => Err(self.expected("text, a number, true or false")),
            Value::Number(number) if number.is_f64() && self.text()? != number.to_string() => Ok(self.value.clone()),
            other => Ok(other.clone()),
        }
    }

    fn typed(&self) -> &'a Value {
        self.layer.typed.pointer(&self.pointer).unwrap_or(self.value)
    }
}

/// Keeps a fault for the report and goes on, so that one run shows all that is wrong.
pub(super) trait Report<T> {
    fn or_report(self, problems: &mut Vec<Problem>) -> Option<T>;
}

impl<T> Report<T> for Result<T, Problem> {
    fn or_report(self, problems: &mut Vec<Problem>) -> Option<T> {
        self.map_err(|problem| problems.push(problem)).ok()
    }
}

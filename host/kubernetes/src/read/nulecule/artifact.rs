//! Fills the `$name` parameters of one artifact.
//!
//! An artifact need not be JSON until it is filled (`"port": $port`), so Atomic App replaced text. Here each
//! parameter becomes a mark, the text is parsed, and the values go into the tree. The result is the same, except
//! that a password with a quote in it, or of digits only, stays the text that it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::{Origin, Problem, Source};
use orchestrate_input::{Allowance, Document, Scalars, documents};
use serde_json::Value;

use crate::read::TREE_FACTOR;
use crate::read::validate::items;

// Characters for private use, around a parameter's name.
const OPEN: char = '\u{f8f0}';
const OPEN_IN_QUOTES: char = '\u{f8f1}';
const CLOSE: char = '\u{f8f2}';

/// Everything below these keys is text to the server.
const TEXT_FIELDS: [&str; 8] = ["annotations", "args", "command", "data", "env", "metadata", "selector", "stringData"];

pub(super) type Values = BTreeMap<String, String>;

pub(super) struct Filler<'a> {
    pub values: &'a Values,
    pub expansion: &'a Allowance,
}

impl Filler<'_> {
    pub(super) fn documents(&self, source: &Arc<Source>, problems: &mut Vec<Problem>) -> Result<Vec<Document>, String> {
        self.expansion.spend(source.text.len())?;
        let marked = Source::from_text(&source.name, mark(&source.text, self.values));
        let (mut documents, found) = documents(&marked, Scalars::Typed);
        // Marks keep every line in its place, so messages can show the file as it was written.
        let in_file = |origin: &Origin| Origin { source: source.clone(), ..*origin };
        problems.extend(
            found.into_iter().map(|problem| Problem { origin: problem.origin.as_ref().map(in_file), ..problem }),
        );
        for document in &mut documents {
            document.origin = in_file(&document.origin);
            document.repeated.iter_mut().for_each(|key| key.origin = in_file(&key.origin));
            self.fill(&mut document.value, false)?;
        }
        Ok(documents)
    }

    /// An artifact may say by JSON pointer where a parameter goes, and so stay a valid manifest.
    pub(super) fn set_pointers(&self, object: &mut Value, params: &Value) -> Result<(), String> {
        for (name, pointers) in params.as_object().into_iter().flatten() {
            let value = self.values.get(name).ok_or_else(|| format!("{name} is not a parameter of this item"))?;
            for pointer in items(pointers).filter_map(|(_, pointer)| pointer.as_str()) {
                let missing = || format!("the artifact has no field {pointer} for {name}");
                let field = object.pointer_mut(pointer).ok_or_else(missing)?;
                *field = self.whole(value, field.is_string())?;
            }
        }
        Ok(())
    }

    fn fill(&self, value: &mut Value, is_text: bool) -> Result<(), String> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item, is_text))?,
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.fill(&mut field, is_text || TEXT_FIELDS.contains(&key.as_str()))?;
                    fields.insert(self.text(&key)?, field);
                }
            }
            Value::String(text) if text.contains(CLOSE) => {
                *value = match text.strip_prefix(OPEN).and_then(|rest| self.values.get(rest.strip_suffix(CLOSE)?)) {
                    Some(whole) => self.whole(whole, is_text)?,
                    None => self.text(text)?.into(),
                };
            }
            _ => {}
        }
        Ok(())
    }

    /// What a value means where it stands alone and unquoted: a number, a boolean, or a flat list or mapping.
    fn whole(&self, text: &str, is_text: bool) -> Result<Value, String> {
        self.expansion.spend(text.len() * if text.contains(['[', '{']) { TREE_FACTOR } else { 1 })?;
        let is_flat = |value: &Value| !value.is_array() && !value.is_object();
        let json = if matches!(text, "True" | "False") { &text.to_lowercase() } else { text };
        Ok(match serde_json::from_str(json) {
            Ok(scalar @ (Value::Bool(_) | Value::Number(_))) if !is_text => scalar,
            Ok(Value::Array(items)) if items.iter().all(is_flat) => items.into(),
            Ok(Value::Object(fields)) if !is_text && fields.values().all(is_flat) => fields.into(),
            _ => text.into(),
        })
    }

    fn text(&self, text: &str) -> Result<String, String> {
        let mut parts = text.split([OPEN, OPEN_IN_QUOTES]);
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part.split_once(CLOSE).and_then(|(name, rest)| Some((self.values.get(name)?, rest))) {
                Some((value, rest)) => {
                    self.expansion.spend(value.len())?;
                    filled.extend([value, rest]);
                }
                None => filled.push_str(part),
            }
        }
        Ok(filled)
    }
}

/// `$$` is `$`, and unknown names stay.
fn mark(text: &str, values: &Values) -> String {
    let mut marked = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        marked.push_str(before);
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let word = |text: &'_ str| text.find(|c| !is_name(c)).unwrap_or(text.len());
        let (name, tail) = match after.strip_prefix('{').map(|inner| inner.split_at(word(inner))) {
            Some((name, tail)) => tail.strip_prefix('}').map_or(("", after), |tail| (name, tail)),
            None => after.split_at(word(after)),
        };
        if !name.is_empty() && values.contains_key(name) {
            marked.push(if marked.ends_with(['"', '\'']) { OPEN_IN_QUOTES } else { OPEN });
            marked.extend(name.chars().chain([CLOSE]));
            rest = tail;
        } else {
            marked.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    marked + rest
}

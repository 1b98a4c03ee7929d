//! Fills the `$name` parameters of one artifact.
//!
//! An artifact need not be JSON until it is filled (`"port": $port`), so Atomic App replaced text. Here each
//! parameter becomes a mark, the text is parsed, and the values go into the tree. The result is the same, except
//! that a password with a quote in it, or of digits only, stays the text that it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::{Origin, Problem, Source};
use orchestrate_input::limits::FILE_BYTES;
use orchestrate_input::{Document, Scalars, documents};
use serde_json::Value;

// Characters for private use, around a parameter's name.
const OPEN: char = '\u{f8f0}';
const OPEN_IN_QUOTES: char = '\u{f8f1}';
const CLOSE: char = '\u{f8f2}';

/// Everything below these keys is text to the server.
const TEXT_FIELDS: [&str; 8] = ["annotations", "args", "command", "data", "env", "metadata", "selector", "stringData"];

pub(super) type Values = BTreeMap<String, String>;

pub(super) fn fill(source: &Arc<Source>, values: &Values, problems: &mut Vec<Problem>) -> Vec<Document> {
    let (text, inserted) = mark(&source.text, values);
    if inserted > FILE_BYTES {
        problems.push(Problem::error(format!("parameters expand {} beyond {} MiB", source.name, FILE_BYTES >> 20)));
        return Vec::new();
    }
    let (mut documents, found) = documents(&Source::from_text(&source.name, text), Scalars::Typed);
    // Marks keep every line in its place, so messages can show the file as it was written.
    let in_file = |origin: &Origin| Origin { source: source.clone(), ..*origin };
    problems
        .extend(found.into_iter().map(|problem| Problem { origin: problem.origin.as_ref().map(in_file), ..problem }));
    for document in &mut documents {
        document.origin = in_file(&document.origin);
        document.repeated.iter_mut().for_each(|key| key.origin = in_file(&key.origin));
        fill_value(&mut document.value, values, false);
    }
    documents
}

/// Also returns the length of the values that the marks stand for. `$$` is `$`, and unknown names stay.
fn mark(text: &str, values: &Values) -> (String, usize) {
    let (mut marked, mut inserted) = (String::new(), 0);
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        marked.push_str(before);
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let word = |text: &'_ str| text.find(|c| !is_name(c)).unwrap_or(text.len());
        let (name, tail) = match after.strip_prefix('{').map(|inner| inner.split_at(word(inner))) {
            Some((name, tail)) => tail.strip_prefix('}').map_or(("", after), |tail| (name, tail)),
            None => after.split_at(word(after)),
        };
        if let Some(value) = values.get(name).filter(|_| !name.is_empty()) {
            marked.push(if marked.ends_with(['"', '\'']) { OPEN_IN_QUOTES } else { OPEN });
            marked.extend(name.chars().chain([CLOSE]));
            inserted += value.len();
            rest = tail;
        } else {
            marked.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    (marked + rest, inserted)
}

fn fill_value(value: &mut Value, values: &Values, is_text: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_value(item, values, is_text)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                fill_value(&mut field, values, is_text || TEXT_FIELDS.contains(&key.as_str()));
                fields.insert(fill_text(&key, values), field);
            }
        }
        Value::String(text) if text.contains(CLOSE) => {
            let whole = text.strip_prefix(OPEN).and_then(|rest| values.get(rest.strip_suffix(CLOSE)?));
            *value = whole.and_then(|whole| typed(whole, is_text)).unwrap_or_else(|| fill_text(text, values).into());
        }
        _ => {}
    }
}

/// What a value means where it stands alone and unquoted: a number, a boolean, or a flat list or mapping.
pub(super) fn typed(text: &str, is_text: bool) -> Option<Value> {
    let is_flat = |value: &Value| !value.is_array() && !value.is_object();
    match serde_json::from_str(
        if matches!(text, "True" | "False") { text.to_lowercase() } else { text.into() }.as_str(),
    )
    .ok()?
    {
        scalar @ (Value::Bool(_) | Value::Number(_)) if !is_text => Some(scalar),
        Value::Array(items) if items.iter().all(is_flat) => Some(items.into()),
        Value::Object(fields) if !is_text && fields.values().all(is_flat) => Some(fields.into()),
        _ => None,
    }
}

fn fill_text(text: &str, values: &Values) -> String {
    let mut parts = text.split([OPEN, OPEN_IN_QUOTES]);
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(CLOSE).and_then(|(name, rest)| Some((values.get(name)?, rest))) {
            Some((value, rest)) => filled.extend([value, rest]),
            None => filled.push_str(part),
        }
    }
    filled
}

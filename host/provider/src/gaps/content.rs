//! Tells a file that has lost its resources from one that never had any.

use std::sync::Arc;

use orchestrate_core::{Gap, Source};
use orchestrate_input::{Document, Scalars, documents, map_documents};
use serde_json::{Map, Value};

use super::names::{is_tools_file, is_values};
use crate::{Provider, Providers};

pub(super) const RESTORE: &str = "restore it; if it is not meant to be deployed, move it out of the input";

/// Helm puts this before each document, also before one that renders to nothing.
pub fn is_from_helm(source: &Source) -> bool {
    source.text.contains("# Source: ")
}

/// What the providers call their YAML and JSON files.
pub(crate) fn nouns(providers: Providers) -> Vec<&'static str> {
    providers.iter().map(|provider| provider.syntax().noun).filter(|noun| !noun.is_empty()).collect()
}

/// For a file in a folder that has no resource in it.
pub(crate) fn of_stray(providers: Providers, source: &Source) -> Option<Gap> {
    if source.path.as_deref().is_some_and(is_tools_file) {
        return None;
    }
    // Tools such as Renovate and TypeScript allow comments in their JSON.
    let lines = source.text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
    let (documents, problems) = documents(&Source::from_text(&source.name, lines.collect::<String>()), Scalars::Typed);
    let values = || documents.iter().map(|document| &document.value);
    let has_error = values().filter_map(Value::as_object).flatten().any(|(key, it)| is_error(key) && it.is_string());
    let is_neighbour =
        source.path.as_deref().is_some_and(is_values) || (problems.is_empty() && values().all(is_settings));
    let message = format!("{} is neither {} nor a file of settings", source.name, nouns(providers).join(", "));
    (has_error || !is_neighbour).then(|| Gap::if_blank(source).unwrap_or_else(|| Gap::new(message).hint(RESTORE)))
}

/// For a file that is read, or has no document.
pub(crate) fn of_file(source: &Source, is_named: bool) -> Option<Gap> {
    if !is_named && source.path.as_deref().is_some_and(is_values) {
        return None;
    }
    // People leave out the last line break, but programs do not.
    let last = source.text.rsplit('\n').next().unwrap_or_default().trim_end();
    let is_generated = source.path.is_none() || (is_from_helm(source) && source.text.contains("apiVersion"));
    let is_open = !last.is_empty() && !last.ends_with(['}', ']', '"', '\'']);
    let is_cut = is_open && (is_generated || (last.ends_with(':') && !last.contains('#')));
    Gap::if_blank(source).or_else(|| {
        let gap = Gap::new(format!("{} ends in the middle of a line", source.name));
        is_cut.then(|| gap.hint("if it is not cut short, end it with a line break"))
    })
}

/// For a file that `provider` reads whole, ignoring the keys that it does not know.
pub fn of_whole_file(provider: &dyn Provider, source: &Arc<Source>) -> Option<Gap> {
    let of_layer = |document: Document| {
        let gap = Gap::new(format!("{} has a document that is no part of {}", source.name, provider.syntax().noun));
        let is_lost = provider.claim(&document.value).is_none() && !is_settings(&document.value);
        of_document(&[provider], &document, false).or_else(|| is_lost.then(|| gap.at(document.origin).hint(RESTORE)))
    };
    of_file(source, true)
        .or_else(|| map_documents(source, Scalars::AsWritten, of_layer).into_iter().flatten().flatten().next())
}

/// For a document that is read. A message that a failing program has added parses as one more key.
pub(crate) fn of_document(providers: &[&dyn Provider], document: &Document, is_claimed: bool) -> Option<Gap> {
    let name = &document.origin.source.name;
    let is_collection = |key: &str| providers.iter().any(|provider| provider.syntax().collections.contains(&key));
    if let Some(twice) = document.repeated.iter().find(|it| it.is_top_level && is_collection(&it.key)) {
        let gap = Gap::new(format!("the first `{}` in {name} is hidden by a second", twice.key));
        return Some(gap.at(twice.origin.clone()).hint("join the two"));
    }
    let prose = ["description", "message", "note", "reason", "displayName", "fullName", "summary", "comment"];
    let is_message = |(key, value): (&String, &Value)| {
        (is_error(key) && !value.is_object()) || (is_sentence(value) && !prose.contains(&key.as_str()) && is_claimed)
    };
    document.value.as_object()?.iter().any(is_message).then(|| {
        let gap = Gap::new(format!("{name} has a program's message among its keys")).at(document.origin.clone());
        gap.hint("see why the program that wrote it failed, and write it again")
    })
}

/// Whether a document that is no object could be anybody's configuration, as opposed to a server's or a program's
/// complaint, an encrypted file, or the start of an object.
fn is_settings(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(|item| !is_sentence(item)),
        Value::Object(fields) => {
            let is_start = fields.keys().all(|key| ["apiVersion", "kind", "metadata", "items"].contains(&key.as_str()));
            let is_encrypted_whole = fields.contains_key("sops") && fields.get("data").is_some_and(Value::is_string);
            !is_start && !is_encrypted_whole && !is_complaint(fields)
        }
        _ => false,
    }
}

fn is_complaint(fields: &Map<String, Value>) -> bool {
    let telling = ["message", "msg", "detail", "errormessage", "errorcode", "statuscode"];
    let vague = ["code", "status", "success", "ok", "title", "reason", "type", "data", "result"];
    let is_among = |key: &String, words: &[&str]| words.iter().any(|word| key.eq_ignore_ascii_case(word));
    let is_flat = fields.values().all(|value| !value.is_object());
    fields.keys().any(|key| is_error(key) || (is_flat && is_among(key, &telling)))
        || fields.iter().all(|(key, value)| is_among(key, &vague) || key.contains(' ') || is_sentence(value))
}

fn is_error(key: &str) -> bool {
    let first = key.split(' ').next().unwrap_or_default();
    ["error", "errors", "fatal", "panic", "failed", "exception", "traceback"]
        .iter()
        .any(|it| first.eq_ignore_ascii_case(it))
}

fn is_sentence(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().contains(' '))
}

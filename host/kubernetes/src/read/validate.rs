//! The mistakes in an object that show without a server. No message quotes a value that could be a secret.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use orchestrate_core::{Problem, Secrets, pointer_to};
use orchestrate_input::limits::DOCUMENTS;
use orchestrate_input::may_show_secret;
use serde_json::Value;

use super::template::holds_placeholder;
use crate::object::{group_of, is_cluster_scoped, sensitive_fields};

/// The problems have a field, and no origin yet.
pub(super) fn problems(object: &Value) -> Vec<Problem> {
    if object.is_array() {
        return vec![
            Problem::error(format!("this list has more than the limit of {DOCUMENTS} items")).without_snippet(),
        ];
    }
    if !object.is_object() {
        let message = format!("expected an object with apiVersion and kind, but this is {}", describe(object));
        return vec![Problem::error(message).without_snippet()];
    }
    if ["apiVersion", "kind", "metadata"].iter().all(|key| object.get(key).is_none()) && !super::is_meant(object) {
        let problem = Problem::error("this is no Kubernetes object: it has no apiVersion, kind or metadata");
        return vec![problem.hint("a chart's values are given with --values").without_snippet()];
    }
    let mut found = Vec::new();
    let api_version = required(object, "", "apiVersion", &mut found);
    let kind = required(object, "", "kind", &mut found);
    if group_of(api_version) == "kustomize.config.k8s.io" {
        let problem = Problem::error("this is a kustomization, which is built only under its usual name");
        return vec![problem.hint("name it kustomization.yaml, and give its folder")];
    }
    if api_version.matches('/').count() > 1 || api_version.starts_with('/') || api_version.ends_with('/') {
        found.push(Problem::error("apiVersion must be VERSION or GROUP/VERSION").in_field("/apiVersion"));
    }
    if !kind.is_empty() && !is_kind(api_version, kind) {
        let problem = Problem::error(format!("{kind:?} cannot be a kind")).in_field("/kind");
        found.push(problem.hint("a kind is one word, in which case matters, such as ConfigMap"));
    }
    metadata(&object["metadata"], &mut found);
    match (api_version, kind) {
        ("v1", "ConfigMap") => texts(&object["data"], "/data", &mut found),
        ("v1", "Secret") => secret(object, &mut found),
        _ if is_cluster_scoped(group_of(api_version), kind).is_some() => variables(object, &mut found),
        _ => {}
    }
    found
}

/// A custom kind may have any case, such as `postgresql`.
fn is_kind(api_version: &str, kind: &str) -> bool {
    let is_camel_case = kind.starts_with(char::is_uppercase) && kind.contains(char::is_lowercase);
    kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && (is_camel_case || !matches!(api_version, "v1" | "apps/v1" | "batch/v1"))
}

/// Whether a snippet of a faulty object must be left out.
pub(super) fn may_hold_secret(object: &Value, secrets: &Secrets) -> bool {
    // Without a right kind nothing tells a Secret from a ConfigMap.
    let has_unknown_data = object.get("data").is_some() && object["kind"] != "ConfigMap";
    has_unknown_data || !sensitive_fields(object, secrets).is_empty() || may_show_secret(&object.to_string(), 1)
}

pub(super) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

pub(super) fn not_text(what: &str, value: &Value, pointer: String) -> Problem {
    let problem = Problem::error(format!("{what} must be text, but is {}", describe(value))).in_field(pointer);
    match value {
        Value::Bool(_) => problem.hint("put it in quotes: YAML reads yes, no, on, off, y and n as booleans too"),
        Value::Number(_) => problem.hint("put it in quotes"),
        _ => problem,
    }
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

/// The text of a field; empty after a problem.
fn required<'a>(parent: &'a Value, at: &str, key: &str, found: &mut Vec<Problem>) -> &'a str {
    let problem = match &parent[key] {
        Value::String(text) if !text.is_empty() => return text,
        Value::Null | Value::String(_) => {
            let missing = Problem::error(format!("this object has no {}", dotted(&pointer_to(at, key)))).in_field(at);
            let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
            let mut keys = parent.as_object().into_iter().flat_map(|fields| fields.keys());
            match keys.find(|other| *other != key && letters(other) == letters(key)) {
                Some(other) => missing.in_field(pointer_to(at, other)).hint(format!("write {key}, not {other}")),
                None => missing,
            }
        }
        other => not_text(&dotted(&pointer_to(at, key)), other, pointer_to(at, key)),
    };
    found.push(problem);
    ""
}

fn metadata(metadata: &Value, found: &mut Vec<Problem>) {
    let is_absent = |key: &str| metadata[key].is_null() || metadata[key] == "";
    let name = if is_absent("name") && !is_absent("generateName") { "generateName" } else { "name" };
    for key in [name, "namespace"] {
        if key == name || !is_absent(key) {
            let text = required(metadata, "/metadata", key, found);
            found.extend(path_segment(key, text).map(|problem| problem.in_field(pointer_to("/metadata", key))));
        }
    }
    texts(&metadata["labels"], "/metadata/labels", found);
    texts(&metadata["annotations"], "/metadata/annotations", found);
}

/// Kinds differ in the names that they allow, but every name becomes part of a URL.
fn path_segment(key: &str, text: &str) -> Option<Problem> {
    if text.contains("{{") && !text.contains("${{") {
        let problem = Problem::error(format!("the {key} {text:?} comes from a template that has not been rendered"));
        Some(problem.hint("give the folder of its chart, which has a Chart.yaml"))
    } else if matches!(text, "." | "..") || text.contains(|c: char| matches!(c, '/' | '%') || c.is_control()) {
        Some(Problem::error(format!("{text:?} cannot be a {key}")).hint("it must not hold /, % or control characters"))
    } else if text.contains("${") {
        Some(Problem::warning(format!("the {key} {text:?} holds a placeholder that nothing fills")))
    } else {
        None
    }
}

fn texts(mapping: &Value, at: &str, found: &mut Vec<Problem>) {
    match mapping {
        Value::Null => {}
        Value::Object(entries) => {
            for (key, value) in entries.iter().filter(|(_, value)| !value.is_string() && !value.is_null()) {
                found.push(not_text(&format!("{key:?} in {}", dotted(at)), value, pointer_to(at, key)));
            }
        }
        other => {
            let message = format!("{} must be a mapping, but is {}", dotted(at), describe(other));
            found.push(Problem::error(message).in_field(at));
        }
    }
}

fn secret(object: &Value, found: &mut Vec<Problem>) {
    texts(&object["data"], "/data", found);
    texts(&object["stringData"], "/stringData", found);
    for (key, value) in object["data"].as_object().into_iter().flatten() {
        let text = value.as_str().unwrap_or_default().replace(['\n', '\r'], "");
        if (!text.len().is_multiple_of(4) || BASE64.decode(&text).is_err_and(is_fatal)) && !holds_placeholder(&text) {
            let problem = Problem::error(format!("{key:?} in data is not base64")).in_field(pointer_to("/data", key));
            found.push(problem.hint("put plain text under stringData"));
        }
    }
}

/// Go's decoder ignores the spare bits of the last character.
fn is_fatal(error: base64::DecodeError) -> bool {
    !matches!(error, base64::DecodeError::InvalidLastSymbol { .. })
}

/// `value: 8080` is the commonest mistake in a pod, and the server's answer names no line.
fn variables(object: &Value, found: &mut Vec<Problem>) {
    let spec = &object["spec"];
    let pods = [
        ("/spec", spec),
        ("/spec/template/spec", &spec["template"]["spec"]),
        ("/spec/jobTemplate/spec/template/spec", &spec["jobTemplate"]["spec"]["template"]["spec"]),
    ];
    for ((at, pod), list) in pods.into_iter().flat_map(|pod| [(pod, "containers"), (pod, "initContainers")]) {
        for (container, variables) in items(&pod[list]).map(|(index, container)| (index, &container["env"])) {
            for (index, variable) in items(variables).filter(|(_, v)| !v["value"].is_string() && !v["value"].is_null())
            {
                let what = format!("the value of {}", variable["name"].as_str().unwrap_or("a variable"));
                found.push(not_text(&what, &variable["value"], format!("{at}/{list}/{container}/env/{index}/value")));
            }
        }
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

//! The field of a manifest that a refusal is about.

use orchestrate_core::pointer_to;
use serde_json::Value;

use super::api::Status;
use super::undeclared::is_selected;

/// A JSON pointer to the first field that `status` names, or to the nearest one above it that `manifest` has.
pub(super) fn of(status: &Status, manifest: &Value) -> Option<String> {
    let in_causes = status.causes.iter().map(|cause| cause.field.as_str());
    // A body that does not fit its schema is refused without causes, as in `.spec.replicas: expected numeric`.
    let in_words = status.message.split_whitespace().filter(|word| word.starts_with('.'));
    let paths = in_causes.chain(in_words.map(|word| word.trim_end_matches(':')));
    paths.map(|path| pointer(manifest, path)).find(|pointer| !pointer.is_empty())
}

fn pointer(mut value: &Value, mut path: &str) -> String {
    let mut pointer = String::new();
    while let Some((key, child, rest)) = descend(value, path) {
        (pointer, value, path) = (pointer_to(&pointer, &key), child, rest);
    }
    pointer
}

/// Follows the first part of a path such as `spec.ports[0].port`, `data[a.b]` or `.env[name="A"].value`.
fn descend<'v, 'p>(value: &'v Value, path: &'p str) -> Option<(String, &'v Value, &'p str)> {
    match (path.strip_prefix('[').and_then(|rest| rest.split_once(']')), value) {
        (Some((selector, rest)), Value::Array(items)) => {
            let index = selector.parse().ok().or_else(|| items.iter().position(|item| is_selected(item, selector)))?;
            Some((index.to_string(), items.get(index)?, rest))
        }
        (Some((key, rest)), _) => Some((key.into(), value.get(key)?, rest)),
        (None, _) => {
            // A key may hold dots itself.
            let path = path.strip_prefix('.').unwrap_or(path);
            let fields = value.as_object()?.iter().filter_map(|(key, field)| {
                let rest =
                    path.strip_prefix(key.as_str()).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
                Some((key.clone(), field, rest?))
            });
            fields.min_by_key(|(_, _, rest)| rest.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_way_to_write_a_path_finds_its_field() {
        let manifest = json!({"data": {"a": 1, "a.b": 2}, "spec": {"env": [{"name": "A"}, {"name": "B", "valu": 1}]}});
        for (path, expected) in [
            (".spec.env[name=\"B\"].valu", "/spec/env/1/valu"),
            ("spec.env[1].name", "/spec/env/1/name"),
            ("spec.env[0].value", "/spec/env/0"),
            ("data[a.b]", "/data/a.b"),
            (".data.a.b", "/data/a.b"),
            ("specification", ""),
        ] {
            assert_eq!(pointer(&manifest, path), expected, "{path}");
        }
    }
}

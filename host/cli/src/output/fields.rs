//! The fields in which two bodies differ. The real values are compared, and only masked ones come out.

use std::collections::BTreeSet;

use orchestrate_core::{Body, MASK, Secrets};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Console, style};

#[derive(Debug, PartialEq)]
pub(crate) struct FieldChange {
    /// Such as `spec.containers[name=web].image`.
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// A value beside its masked twin, which has the same shape.
#[derive(Clone, Copy)]
struct Twin<'a> {
    real: &'a Value,
    masked: &'a Value,
}

pub(crate) fn changed_fields(before: Option<&Body>, after: &Body, secrets: &Secrets) -> Vec<FieldChange> {
    let (masked_before, masked_after) = (before.map(|body| body.masked_value(secrets)), after.masked_value(secrets));
    let before = before.zip(masked_before.as_ref()).map(|(body, masked)| Twin { real: body.value(), masked });
    let mut changes = Vec::new();
    compare(String::new(), before, Some(Twin { real: after.value(), masked: &masked_after }), &mut changes);
    changes
}

fn compare(path: String, before: Option<Twin<'_>>, after: Option<Twin<'_>>, changes: &mut Vec<FieldChange>) {
    if before.map(|twin| twin.real) == after.map(|twin| twin.real) {
        return;
    }
    let sides = || before.into_iter().chain(after);
    let by_name = sides().all(|side| names_of(side.masked).is_some());
    let is_container = sides().all(|side| side.real.is_object()) || sides().all(|side| side.real.is_array());
    let [old, new] = [before, after].map(|side| side.map(|side| children(side, by_name)).unwrap_or_default());
    if !is_container || (old.is_empty() && new.is_empty()) {
        // The old value of a field that is sensitive now was a secret too, though nobody told us it.
        let is_sensitive = sides().any(|side| side.real != side.masked);
        let shown =
            |side: Twin<'_>| if is_sensitive && side.real == side.masked { MASK.into() } else { side.masked.clone() };
        return changes.push(FieldChange { path, before: before.map(shown), after: after.map(shown) });
    }
    let first_change = changes.len();
    let mut seen = BTreeSet::new();
    for (key, _) in new.iter().chain(&old).filter(|(key, _)| seen.insert(key)) {
        let [old, new] = [&old, &new].map(|side| side.iter().find(|(other, _)| other == key).map(|(_, twin)| *twin));
        compare(format!("{path}{key}").trim_start_matches('.').into(), old, new, changes);
    }
    if changes.len() == first_change {
        let order = |side: Twin<'_>| names_of(side.masked).into_iter().flatten().collect();
        changes.push(FieldChange {
            path: format!("{path} (order)"),
            before: before.map(order),
            after: after.map(order),
        });
    }
}

/// The names of a list's items, if each has one of its own.
fn names_of(list: &Value) -> Option<Vec<&str>> {
    let names: Vec<_> = list.as_array()?.iter().map(|item| item.get("name")?.as_str()).collect::<Option<_>>()?;
    (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
}

fn children(parent: Twin<'_>, by_name: bool) -> Vec<(String, Twin<'_>)> {
    match (parent.real, parent.masked) {
        (Value::Object(fields), masked) => {
            let is_plain = |key: &str| key.chars().all(|each| each.is_alphanumeric() || matches!(each, '-' | '_'));
            let step = |key: &String| if is_plain(key) { format!(".{key}") } else { format!("[{key:?}]") };
            fields.iter().map(|(key, real)| (step(key), Twin { real, masked: &masked[key] })).collect()
        }
        (Value::Array(items), masked) => {
            let name = |index: usize| masked[index]["name"].as_str().filter(|_| by_name);
            let step = |index| name(index).map_or(format!("[{index}]"), |name| format!("[name={name}]"));
            items.iter().enumerate().map(|(index, real)| (step(index), Twin { real, masked: &masked[index] })).collect()
        }
        _ => Vec::new(),
    }
}

impl FieldChange {
    pub fn render(&self, console: &Console) -> String {
        let path = &self.path;
        match (&self.before, &self.after) {
            (Some(Value::String(before)), Some(Value::String(after))) if before != after && after.contains('\n') => {
                let lines = TextDiff::from_lines(before, after);
                let changed = lines.iter_all_changes().filter_map(|line| match line.tag() {
                    ChangeTag::Equal => None,
                    ChangeTag::Delete => {
                        Some(console.paint(style::BAD, &format!("\n      - {}", line.value().trim_end())))
                    }
                    ChangeTag::Insert => {
                        Some(console.paint(style::GOOD, &format!("\n      + {}", line.value().trim_end())))
                    }
                });
                console.paint(style::BUSY, &format!("  ~ {path}:")) + &changed.collect::<String>()
            }
            (Some(before), Some(after)) => console.paint(style::BUSY, &format!("  ~ {path}: {before} -> {after}")),
            (Some(before), None) => console.paint(style::BAD, &format!("  - {path}: {before}")),
            (None, after) => {
                console.paint(style::GOOD, &format!("  + {path}: {}", after.as_ref().unwrap_or(&Value::Null)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: Body, after: Body, secrets: &Secrets) -> Vec<String> {
        let line = |change: FieldChange| {
            anstream::adapter::strip_str(&change.render(&Console::new(secrets.clone()))).to_string()
        };
        changed_fields(Some(&before), &after, secrets).into_iter().map(line).collect()
    }

    #[test]
    fn named_items_are_matched_by_name() {
        let before = json!({"env": [{"name": "A", "value": "1"}], "a.b": 1, "list": [{"name": "x"}, {"name": "y"}]});
        let after =
            json!({"env": [{"name": "B"}, {"name": "A", "value": "2"}], "list": [{"name": "y"}, {"name": "x"}]});
        let expected = [
            r#"  + env[name=B].name: "B""#,
            r#"  ~ env[name=A].value: "1" -> "2""#,
            r#"  ~ list (order): ["x","y"] -> ["y","x"]"#,
            r#"  - ["a.b"]: 1"#,
        ];
        assert_eq!(lines(Body::new(before), Body::new(after), &Secrets::default()), expected);
    }

    #[test]
    fn a_changed_secret_shows_as_a_change_and_neither_value_does() {
        let secrets = Secrets::default();
        secrets.add("new-password");
        let body = |pin: &str, url: &str| {
            Body::with_sensitive(json!({"data": {"pin": pin}, "url": url}), vec!["/data".into()])
        };
        let expected =
            [r#"  ~ data.pin: "<sensitive>" -> "<sensitive>""#, r#"  ~ url: "<sensitive>" -> "u:<sensitive>""#];
        assert_eq!(lines(body("1", "u:old-password"), body("2", "u:new-password"), &secrets), expected);
    }
}

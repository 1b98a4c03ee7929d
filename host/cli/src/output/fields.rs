//! The fields in which two bodies differ. The real values are compared, and only masked ones come out.

use std::collections::{BTreeSet, HashMap};

use orchestrate_core::{Body, MASK, Secrets};
use serde_json::Value;
use similar::{Algorithm, capture_diff_slices};

use super::lines::{self, Line};
use super::style;
use crate::output::console::Console;

#[derive(Debug, PartialEq)]
pub(crate) struct FieldChange {
    /// Such as `spec.containers[name=web].image`.
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Those that differ, where it is a text of several.
    lines: Vec<Line>,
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
        return changes.push(FieldChange::of(path, before, after));
    }
    let first_change = changes.len();
    let is_masked_list = sides().all(|side| side.real.is_array()) && sides().any(|side| side.real != side.masked);
    let pairs = if is_masked_list && !by_name { by_content(&old, &new) } else { by_key(&old, &new) };
    for (key, old, new) in pairs {
        compare(format!("{path}{key}").trim_start_matches('.').into(), old, new, changes);
    }
    if changes.len() == first_change {
        let order = |side: Twin<'_>| names_of(side.masked).into_iter().flatten().collect();
        changes.push(FieldChange {
            path: format!("{path} (order)"),
            before: before.map(order),
            after: after.map(order),
            lines: Vec::new(),
        });
    }
}

type Child<'a> = (String, Twin<'a>);
type Pair<'k, 'a> = (&'k str, Option<Twin<'a>>, Option<Twin<'a>>);

fn by_key<'k, 'a>(old: &'k [Child<'a>], new: &'k [Child<'a>]) -> Vec<Pair<'k, 'a>> {
    let mut left: HashMap<_, _> = old.iter().map(|(key, twin)| (key, *twin)).collect();
    let mut pairs: Vec<_> = new.iter().map(|(key, twin)| (&**key, left.remove(key), Some(*twin))).collect();
    pairs.extend(old.iter().filter(|(key, _)| left.contains_key(key)).map(|(key, twin)| (&**key, Some(*twin), None)));
    pairs
}

/// An argument that is put in before a password must not be taken for that password's new value.
fn by_content<'k, 'a>(old: &'k [Child<'a>], new: &'k [Child<'a>]) -> Vec<Pair<'k, 'a>> {
    let [before, after] = [old, new].map(|side| Vec::from_iter(side.iter().map(|(_, twin)| twin.masked.to_string())));
    let mut pairs = Vec::new();
    for (_, left, right) in capture_diff_slices(Algorithm::Myers, &before, &after).iter().map(|op| op.as_tag_tuple()) {
        for index in 0..left.len().max(right.len()) {
            let (old, new) = (old[left.clone()].get(index), new[right.clone()].get(index));
            pairs.extend(new.or(old).map(|(key, _)| (&**key, old.map(|child| child.1), new.map(|child| child.1))));
        }
    }
    pairs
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
    /// The old value of a field that is sensitive now was a secret too, though nobody told us it.
    fn of(path: String, before: Option<Twin<'_>>, after: Option<Twin<'_>>) -> Self {
        fn text(twin: Option<Twin<'_>>) -> Option<lines::Text<'_>> {
            Some(lines::Text { real: twin?.real.as_str()?, masked: twin?.masked.as_str()? })
        }
        let is_hidden = before.iter().chain(&after).any(|side| side.masked == MASK && side.real != MASK);
        if let (Some(old), Some(new), false) = (text(before), text(after), is_hidden) {
            let lines::Comparison { before, after, changed } = lines::compare(old, new);
            let lines = if after.contains('\n') { changed } else { Vec::new() };
            return Self { path, before: Some(before.into()), after: Some(after.into()), lines };
        }
        let shown =
            |side: Twin<'_>| if is_hidden && side.real == side.masked { MASK.into() } else { side.masked.clone() };
        Self { path, before: before.map(shown), after: after.map(shown), lines: Vec::new() }
    }

    pub fn render(&self, console: &Console) -> String {
        let path = &self.path;
        match (&self.before, &self.after) {
            _ if !self.lines.is_empty() => {
                let changed = self.lines.iter().map(|line| match line {
                    Line::Removed(text) => console.paint(style::BAD, &format!("\n      - {text}")),
                    Line::Added(text) => console.paint(style::GOOD, &format!("\n      + {text}")),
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
            [r#"  ~ data.pin: "<sensitive>" -> "<sensitive>""#, r#"  ~ url: "u:<sensitive>" -> "u:<sensitive>""#];
        assert_eq!(lines(body("1", "u:old-password"), body("2", "u:new-password"), &secrets), expected);
    }

    #[test]
    fn a_changed_password_and_a_changed_level_in_one_file_both_show() {
        let body =
            |password, level| Body::new(json!({"file": format!("a=1\npassword={password}\nb=2\nlevel={level}\n")}));
        let expected = "  ~ file:\n      - password=<sensitive>\n      + password=<sensitive>\n      - level=info\n      + level=debug";
        assert_eq!(lines(body("old", "info"), body("new", "debug"), &Secrets::default()), [expected]);
    }

    #[test]
    fn an_argument_before_a_token_is_readable() {
        let [before, after] = [json!(["--token", "old"]), json!(["--quiet", "-v", "--token", "new"])];
        let expected =
            [r#"  + args[0]: "--quiet""#, r#"  + args[1]: "-v""#, r#"  ~ args[3]: "<sensitive>" -> "<sensitive>""#];
        let body = |args| Body::new(json!({"args": args}));
        assert_eq!(lines(body(before), body(after), &Secrets::default()), expected);
    }
}

//! The sets in `managedFields`, which say who wrote which field.
//!
//! A set is a tree of parts: `f:NAME` for a field, `k:KEY` for a list's item by its key, and `v:VALUE` for one by its
//! value. `.` marks a member that has others below it. What is written only as a whole has nothing below it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::metadata::{items, mapping_at};

/// The parts that lead to one field.
pub(super) type Path = Vec<String>;
pub(super) type Paths = BTreeSet<Path>;

pub(super) fn parts(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flatten().filter(|(part, _)| *part != ".")
}

pub(super) fn has_parts(set: &Value) -> bool {
    parts(set).next().is_some()
}

pub(super) fn is_member(set: &Value) -> bool {
    set.as_object().is_some_and(|set| set.is_empty() || set.contains_key("."))
}

/// The fields of one entry of `managedFields`.
pub(super) fn held_by(entry: &Value) -> Paths {
    fn gather(set: &Value, path: &mut Path, found: &mut Paths) {
        for (part, below) in parts(set) {
            path.push(part.clone());
            found.extend(is_member(below).then(|| path.clone()));
            gather(below, path, found);
            path.pop();
        }
    }
    let mut found = Paths::new();
    gather(&entry["fieldsV1"], &mut Path::new(), &mut found);
    found
}

pub(super) fn set_of<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Value {
    let mut set = json!({});
    for path in paths {
        let parts: Vec<_> = path.iter().map(String::as_str).collect();
        mapping_at(&mut set, &parts).insert(".".into(), json!({}));
    }
    set
}

pub(super) fn path_of(keys: &[impl AsRef<str>]) -> Path {
    keys.iter().map(|key| format!("f:{}", key.as_ref())).collect()
}

/// Whether `paths` has one that is longer than `path`, and begins with it.
pub(super) fn has_below(paths: &Paths, path: &Path) -> bool {
    paths.range(path.clone()..).find(|other| *other != path).is_some_and(|other| other.starts_with(path))
}

/// How a part names an item of a list.
pub(super) enum Key {
    Fields(Map<String, Value>),
    Whole(Value),
}

impl Key {
    pub(super) fn of(part: &str) -> Option<Self> {
        match part.split_once(':')? {
            ("k", fields) => serde_json::from_str(fields).ok().map(Self::Fields),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Whole),
            _ => None,
        }
    }

    pub(super) fn is_of(&self, item: &Value) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().all(|(name, value)| item[name] == *value),
            Self::Whole(value) => item == value,
        }
    }

    /// A manifest may leave a part of the key to its default.
    pub(super) fn may_be_of(&self, item: &Value) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().all(|(name, value)| item.get(name).is_none_or(|it| it == value)),
            Self::Whole(value) => item == value,
        }
    }

    pub(super) fn position(&self, list: &[Value]) -> Option<usize> {
        list.iter().position(|item| self.is_of(item)).or_else(|| list.iter().position(|item| self.may_be_of(item)))
    }

    /// The part that names another item of the same list.
    pub(super) fn part_for(&self, item: &Value) -> String {
        match self {
            Self::Fields(fields) => {
                format!("k:{}", Value::from_iter(fields.keys().map(|name| (name.clone(), item[name].clone()))))
            }
            Self::Whole(_) => format!("v:{item}"),
        }
    }
}

pub(super) fn child<'a>(value: &'a Value, part: &str) -> Option<&'a Value> {
    match part.strip_prefix("f:") {
        Some(name) => value.as_object()?.get(name),
        None => value.get(Key::of(part)?.position(items(value))?),
    }
}

pub(super) fn find<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, part| child(value, part))
}

/// The topmost field on the way to `path` that `manifest` lacks. The maps at the top, such as `data` and `labels`, are
/// shared by all, so only their keys count.
pub(super) fn first_missing<'a>(manifest: &Value, path: &'a [String]) -> Option<&'a [String]> {
    let shortest = if path[0] == "f:metadata" { 3 } else { 2 };
    (shortest.min(path.len())..=path.len()).map(|end| &path[..end]).find(|part| find(manifest, part).is_none())
}

/// Whether it is a part of its item's key, which all who write to that item hold.
pub(super) fn is_key_field(path: &[String]) -> bool {
    let [.., item, field] = path else { return false };
    matches!(Key::of(item), Some(Key::Fields(key)) if key.contains_key(&field[2..]))
}

/// Takes a field out of the mapping that it is in.
pub(super) fn remove(value: &mut Value, path: &[String]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(value, |value, part| match part.strip_prefix("f:") {
        Some(name) => value.get_mut(name),
        None => {
            let index = Key::of(part)?.position(items(value))?;
            value.get_mut(index)
        }
    })?;
    parent.as_object_mut()?.remove(last.strip_prefix("f:")?)
}

/// Whether `path` is at or below the field that the keys of a pointer name. In a list, a key is an item's name or its
/// index in `manifest`. `*` stands for any key.
pub(super) fn is_within(path: &[String], keys: &[String], manifest: &Value, live: &Value) -> bool {
    let names = |(depth, (key, part)): (usize, (&String, &String))| match (part.strip_prefix("f:"), key.parse()) {
        _ if key == "*" => true,
        (Some(name), _) => name == key,
        (None, Ok(index)) => {
            let list = find(manifest, &path[..depth]).map_or(&[][..], items);
            Key::of(part).and_then(|key| key.position(list)) == Some(index)
        }
        (None, Err(_)) => find(live, &path[..=depth]).is_some_and(|item| item["name"] == **key),
    };
    path.len() >= keys.len() && keys.iter().zip(path).enumerate().all(names)
}

/// As the server writes it: `.spec.ports[port=80,protocol="TCP"].name`.
pub(super) fn spell(path: &[String]) -> String {
    let spelt = path.iter().map(|part| match Key::of(part) {
        Some(Key::Fields(fields)) => {
            format!("[{}]", Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={value}"))).join(","))
        }
        Some(Key::Whole(value)) => format!("[={value}]"),
        None => format!(".{}", part.strip_prefix("f:").unwrap_or(part)),
    });
    spelt.collect()
}

#[cfg(test)]
mod tests {
    use orchestrate_core::pointer_keys;

    use super::*;

    #[test]
    fn an_item_is_found_by_its_key_its_name_or_its_place_in_the_manifest() {
        let set = json!({"f:ports": {r#"k:{"port":53,"protocol":"TCP"}"#: {".": {}, "f:name": {}}}});
        let paths = held_by(&json!({"fieldsV1": set}));
        assert_eq!(held_by(&json!({"fieldsV1": set_of(&paths)})), paths);
        let path = paths.last().unwrap();
        assert_eq!(spell(path), r#".ports[port=53,protocol="TCP"].name"#);

        let manifest = json!({"ports": [{"port": 53, "protocol": "UDP", "name": "udp"}, {"port": 53, "name": "tcp"}]});
        assert_eq!(find(&manifest, path), Some(&json!("tcp")));
        let is_named = |pointer| is_within(path, &pointer_keys(pointer), &manifest, &manifest);
        assert!(["/ports", "/ports/1/name", "/ports/tcp", "/*/*/name"].into_iter().all(is_named));
        assert!(!["/ports/0", "/ports/udp", "/ports/1/name/x", "/port"].into_iter().any(is_named));
    }
}

//! The whole object that an update is to leave: the manifest, and those live fields that are to stay.

use serde_json::{Map, Value, json};

use super::field_set::{Key, Path, Paths, child, find, has_below, has_parts, is_member, parts, set_of};
use super::managers::Claims;
use super::metadata::items;

/// The fields of `metadata` that a manifest can set on an object that exists.
pub(super) const METADATA: [&str; 5] = ["annotations", "finalizers", "generateName", "labels", "ownerReferences"];

pub(super) struct Rewritten<'a> {
    manifest: &'a Value,
    live: &'a Value,
    taken: Paths,
    staying: Paths,
    /// The set of all fields that have a manager.
    managed: Value,
    /// The values that have none: defaults, allocations, and what admission added.
    pub(super) unmanaged: Paths,
}

impl<'a> Rewritten<'a> {
    /// `is_left` names the fields that stay whoever set them, and `is_spared` those that stay if nobody is known to have.
    pub(super) fn new(
        manifest: &'a Value,
        live: &'a Value,
        claims: &Claims,
        is_left: impl Fn(&Path) -> bool,
        is_spared: impl Fn(&Path) -> bool,
    ) -> Self {
        let (taken, mut staying) = (claims.taken(), claims.staying.clone());
        let (managed, mut unmanaged) = (set_of(taken.iter().chain(&staying)), Paths::new());
        gather_unmanaged(live, &managed, &mut Path::new(), &mut unmanaged);
        unmanaged.retain(|path| match path[0].as_str() {
            "f:apiVersion" | "f:kind" | "f:status" => false,
            "f:metadata" => path.get(1).is_some_and(|part| METADATA.contains(&&part[2..])),
            _ => find(manifest, path).is_none(),
        });
        staying.extend(unmanaged.extract_if(.., |path| path[0] == "f:metadata" || is_left(path) || is_spared(path)));
        staying.extend(taken.iter().filter(|path| is_left(path)).cloned());
        Self { manifest, live, taken, staying, managed, unmanaged }
    }

    /// The values that go since the manifest lacks them.
    pub(super) fn dropped(&self) -> impl Iterator<Item = &Path> {
        let is_dropped = |path: &&Path| find(self.manifest, path).is_none() && !self.staying.contains(*path);
        self.taken.iter().filter(is_dropped).filter(|path| !has_below(&self.taken, path))
    }

    /// The manifest with what others hold, and with the live values at `also`.
    pub(super) fn with<'p>(&'p self, also: impl IntoIterator<Item = &'p Path>) -> Value {
        let (mut object, wanted) = (self.manifest.clone(), set_of(self.staying.iter().chain(also)));
        Sets { wanted: &wanted, managed: &self.managed, taken: &set_of(&self.taken) }.carry(&mut object, self.live);
        object
    }

    /// The live object as its managers wrote it.
    pub(super) fn without_unmanaged(&self) -> Value {
        let (mut object, wanted) = (json!({}), set_of(self.staying.iter().chain(&self.taken)));
        Sets { wanted: &wanted, managed: &self.managed, taken: &Value::Null }.carry(&mut object, self.live);
        object
    }
}

fn gather_unmanaged(live: &Value, managed: &Value, path: &mut Path, found: &mut Paths) {
    let mut visit = |part: String, live: &Value, managed: &Value| {
        path.push(part);
        gather_unmanaged(live, managed, path, found);
        path.pop();
    };
    match live {
        _ if is_member(managed) && !has_parts(managed) => {}
        Value::Object(fields) if !fields.is_empty() => {
            for (key, field) in fields {
                let part = format!("f:{key}");
                visit(part.clone(), field, &managed[part]);
            }
        }
        Value::Array(list) if has_parts(managed) => {
            let keys: Vec<_> = parts(managed).filter_map(|(part, below)| Some((Key::of(part)?, part, below))).collect();
            let mut whole = Vec::new();
            for item in list {
                match keys.iter().find(|(key, ..)| key.is_of(item)) {
                    Some((_, part, below)) => visit(part.to_string(), item, below),
                    None => whole.extend(keys.first().map(|(key, ..)| key.part_for(item))),
                }
            }
            found.extend(whole.into_iter().map(|part| [&path[..], &[part]].concat()));
        }
        _ if managed.is_null() => drop(found.insert(path.clone())),
        _ => {}
    }
}

/// The parts of three sets for one field.
struct Sets<'a> {
    /// What is to be carried over.
    wanted: &'a Value,
    managed: &'a Value,
    taken: &'a Value,
}

impl Sets<'_> {
    fn below(&self, part: &str) -> Self {
        Self { wanted: &self.wanted[part], managed: &self.managed[part], taken: &self.taken[part] }
    }

    /// Adds the wanted fields of `live` to `object`, whose own values prevail.
    fn carry(&self, object: &mut Value, live: &Value) {
        match object {
            Value::Object(fields) => self.carry_fields(fields, live),
            Value::Array(list) => self.carry_items(list, items(live)),
            _ => {}
        }
    }

    fn carry_fields(&self, fields: &mut Map<String, Value>, live: &Value) {
        for (part, _) in parts(self.wanted) {
            let (Some(name), Some(live), sets) = (part.strip_prefix("f:"), child(live, part), self.below(part)) else {
                continue;
            };
            match fields.get_mut(name) {
                Some(field) => sets.carry(field, live),
                None => fields.extend(sets.copy(live, Map::new()).map(|field| (name.to_owned(), field))),
            }
        }
    }

    fn carry_items(&self, list: &mut Vec<Value>, live: &[Value]) {
        let keys = |set| Vec::from_iter(parts(set).filter_map(|(part, _)| Some((Key::of(part)?, part))));
        let (wanted, managed, taken) = (keys(self.wanted), keys(self.managed), keys(self.taken));
        // Each new item goes behind the one that it follows in the live list.
        let mut place = 0;
        for item in live {
            let Some((key, part)) = wanted.iter().chain(&managed).find(|(key, _)| key.is_of(item)) else { continue };
            // An item with no protocol is the one that we applied, and not somebody's port for another protocol.
            let is_another = |ours: &Value| {
                let is_ours = |(other, other_part): &(Key, &String)| other_part != part && other.may_be_of(ours);
                !key.is_of(ours) && self.taken[part].is_null() && taken.iter().any(is_ours)
            };
            let sets = self.below(part);
            match key.position(list).filter(|&index| !is_another(&list[index])) {
                Some(index) => {
                    sets.carry(&mut list[index], item);
                    place = index + 1;
                }
                // An item goes with its own manager, whatever others have set inside it.
                None if is_member(sets.wanted) => {
                    let key = if let Key::Fields(fields) = key { fields.clone() } else { Map::new() };
                    list.splice(place..place, sets.copy(item, key));
                    place += 1;
                }
                None => {}
            }
        }
    }

    /// The wanted part of a value that the object lacks, added to `fields` if it is a mapping.
    fn copy(&self, live: &Value, fields: Map<String, Value>) -> Option<Value> {
        let empty = match live {
            _ if !has_parts(self.wanted) && !has_parts(self.managed) => return Some(live.clone()),
            Value::Object(_) => Value::Object(fields),
            Value::Array(_) => json!([]),
            _ => return Some(live.clone()),
        };
        let mut copy = empty.clone();
        self.carry(&mut copy, live);
        (copy != empty || is_member(self.wanted)).then_some(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::super::field_set::{held_by, spell};
    use super::*;

    #[test]
    fn the_manifest_gains_what_others_hold_and_nothing_else() {
        let held = |set: Value| held_by(&json!({"fieldsV1": {"f:spec": set}}));
        let port = |protocol: &str| format!(r#"k:{{"port":53,"protocol":"{protocol}"}}"#);
        let item = json!({".": {}, "f:port": {}});
        let claims = Claims {
            applied: held(json!({"f:ports": {port("TCP"): item}, "f:boxes": {r#"k:{"name":"old"}"#: {".": {}}}})),
            ending: vec![("kubectl-edit".into(), held(json!({"f:debug": {}})))],
            staying: held(json!({
                "f:size": {},
                "f:ports": {port("UDP"): item},
                "f:boxes": {r#"k:{"name":"old"}"#: {"f:image": {}}},
            })),
            remaining: Vec::new(),
        };
        let live = json!({"spec": {
            "debug": true, "size": 3, "mode": {"kind": "Default"},
            "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}],
            "boxes": [{"name": "injected", "image": "a"}, {"name": "old", "image": "b"}],
        }});
        let manifest = json!({"spec": {"ports": [{"port": 53}], "boxes": [{"name": "new"}]}});
        let draft = Rewritten::new(&manifest, &live, &claims, |_| false, |_| false);
        let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53}]);
        assert_eq!(draft.with([]), json!({"spec": {"size": 3, "ports": ports, "boxes": [{"name": "new"}]}}));

        let injected = draft.unmanaged.iter().filter(|path| spell(path) == r#".spec.boxes[name="injected"]"#);
        assert_eq!(draft.with(injected)["spec"]["boxes"], json!([{"name": "injected", "image": "a"}, {"name": "new"}]));
        assert!(draft.unmanaged.iter().any(|path| spell(path) == ".spec.mode.kind"));
    }
}

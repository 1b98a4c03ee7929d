//! Checks frames against the schemas that Juju generates from its own source.

use std::sync::OnceLock;

use orchestrate_juju::simulator::Version;
use serde_json::Value;

const REQUEST_KEYS: [&str; 7] = ["request-id", "type", "version", "request", "params", "id", "Id"];
const REPLY_KEYS: [&str; 5] = ["request-id", "response", "error", "error-code", "error-info"];
/// The corpus has no schemas of these.
const UNCHECKED_FACADES: [&str; 5] = ["Action", "Cloud", "KeyManager", "Secrets", "UserManager"];

pub struct Schemas {
    /// Those of the version itself first. A file holds only the newest version of each facade.
    facades: Vec<Value>,
}

impl Schemas {
    /// None without the corpus.
    pub fn of(version: Version) -> Option<&'static Self> {
        static LOADED: [OnceLock<Option<Schemas>>; 3] = [const { OnceLock::new() }; 3];
        let load = || {
            let folder = crate::corpus_folder()?.join("juju/schemas");
            let older: &[&str] = if version == Version::V3 { &["3.6.0", "3.1.10"] } else { &[] };
            let read = |number: &&str| {
                let text = std::fs::read(folder.join(format!("facades-{number}.json"))).expect("a schema file");
                serde_json::from_slice::<Vec<Value>>(&text).expect("a list of facades")
            };
            Some(Self { facades: [version.number()].iter().chain(older).flat_map(read).collect() })
        };
        LOADED[version as usize].get_or_init(load).as_ref()
    }

    /// What is wrong with a request frame. Unlike Go, this takes no unknown key and no other case.
    pub fn check_request(&self, request: &Value) -> Vec<String> {
        self.check(request, request, &REQUEST_KEYS, "params", "Params")
    }

    pub fn check_reply(&self, request: &Value, reply: &Value) -> Vec<String> {
        self.check(request, reply, &REPLY_KEYS, "response", "Result")
    }

    fn check(&self, request: &Value, frame: &Value, keys: &[&str], body: &str, part: &str) -> Vec<String> {
        let (name, version, method) =
            (&request["type"], &request["version"], request["request"].as_str().unwrap_or(""));
        // Admin v4 is JAAS's, which has no schemas.
        if UNCHECKED_FACADES.iter().any(|facade| name == facade) || (name == "Admin" && version == 4) {
            return Vec::new();
        }
        let path = format!("{}.{method} v{version} {body}", name.as_str().unwrap_or_default());
        let facade = self.facades.iter().find(|facade| facade["Name"] == *name && facade["Version"] == *version);
        let Some((facade, schema)) =
            facade.and_then(|it| Some((&it["Schema"], it["Schema"]["properties"].get(method)?)))
        else {
            return vec![format!("{path}: no schema has this method")];
        };
        let mut checker = Checker { definitions: &facade["definitions"], faults: Vec::new() };
        let unknown = entries(frame).filter(|(key, _)| !keys.contains(&key.as_str()));
        checker.faults.extend(unknown.map(|(key, _)| format!("{path}: the frame has the unknown key {key}")));
        checker.value(&frame[body], &schema["properties"][part], &path);
        checker.faults
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

struct Checker<'a> {
    definitions: &'a Value,
    faults: Vec<String>,
}

impl Checker<'_> {
    fn value(&mut self, value: &Value, schema: &Value, path: &str) {
        let fits = match (referred(schema), schema["type"].as_str()) {
            // Go reads null as any type's zero, and writes it for an empty list or map.
            _ if value.is_null() => true,
            // These have encodings of their own, which the schemas do not show.
            (Some("Macaroon"), _) => value.is_object(),
            (Some("Delta"), _) => value.as_array().is_some_and(|delta| delta.len() == 3),
            (Some("Number"), _) => value.is_string(),
            (Some(name), _) => return self.value(value, &self.definitions[name], path),
            (None, Some("object")) if schema["additionalProperties"] == true => true,
            (None, Some("object") | None) => {
                entries(value).for_each(|(key, field)| self.field(key, field, schema, path));
                value.is_object()
            }
            // Go writes bytes in base64, which its schemas do not know.
            (None, Some("array")) if path.ends_with(".fingerprint") => value.is_string(),
            (None, Some("array")) => {
                let items = value.as_array().into_iter().flatten();
                items.for_each(|item| self.value(item, &schema["items"], &format!("{path}[]")));
                value.is_array()
            }
            (None, Some("string")) => value.is_string(),
            (None, Some("boolean")) => value.is_boolean(),
            (None, Some("integer")) => value.is_i64() || value.is_u64(),
            (None, Some(_)) => value.is_number(),
        };
        if !fits {
            self.faults.push(format!("{path}: {value} does not fit {schema}"));
        }
    }

    fn field(&mut self, key: &str, value: &Value, parent: &Value, path: &str) {
        let path = format!("{path}.{key}");
        // An embedded struct also shows as a property named after its type, which is not on the wire.
        let named = parent["properties"].get(key).filter(|schema| referred(schema) != Some(key));
        match named.or_else(|| entries(&parent["patternProperties"]).map(|(_, schema)| schema).next()) {
            // Two Go types are called Constraints, and before 4.0 the one for storage hides the one for devices.
            Some(_) if key.eq_ignore_ascii_case("devices") && self.definitions.get("Directive").is_none() => {}
            Some(schema) => self.value(value, schema, &path),
            None => self.faults.push(format!("{path}: unknown key")),
        }
    }
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

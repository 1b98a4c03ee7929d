//! Fields that a kind does not have. An apply refuses them, where the older ways to write dropped them.

use serde_json::Value;

use super::api::Status;

const PHRASE: &str = ": field not declared in schema";

/// The paths that a refusal names, such as `.spec.containers[name="web"].imag`.
pub(super) fn paths(status: &Status) -> Vec<String> {
    let lines = status.message.lines().filter_map(|line| line.strip_suffix(PHRASE));
    lines.map(|line| line.split_once("): ").map_or(line, |(_, path)| path).trim().to_owned()).collect()
}

/// Takes the field at such a path out of `object`.
pub(super) fn remove(object: &mut Value, path: &str) -> Option<Value> {
    match object {
        Value::Object(fields) => {
            let path = path.strip_prefix('.')?;
            // A key may hold dots itself.
            fields
                .remove(path)
                .or_else(|| fields.iter_mut().find_map(|(key, field)| remove(field, path.strip_prefix(key.as_str())?)))
        }
        Value::Array(list) => {
            let (selector, rest) = path.strip_prefix('[')?.split_once(']')?;
            if let Ok(index) = selector.parse::<usize>() {
                return remove(list.get_mut(index)?, rest);
            }
            list.iter_mut().filter(|item| is_selected(item, selector)).find_map(|item| remove(item, rest))
        }
        _ => None,
    }
}

/// A key that the item leaves to its default is still named.
pub(super) fn is_selected(item: &Value, selector: &str) -> bool {
    let mut keys = selector.split(',').filter_map(|term| term.split_once('='));
    keys.all(|(key, value)| {
        item[key].is_null() || serde_json::from_str(value).is_ok_and(|value: Value| item[key] == value)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fields_that_a_refusal_names_are_found() {
        let message = "failed to create typed patch object (a/b; /v1, Kind=Service): errors:\n  \
            .spec.ports[port=81,protocol=\"TCP\"].x: field not declared in schema\n  \
            .spec.a.b: field not declared in schema\n  .spec.rules[1].y: field not declared in schema";
        let mut object =
            json!({"spec": {"ports": [{"port": 80, "x": 0}, {"port": 81, "x": 1}], "a.b": 2, "rules": [{}, {"y": 3}]}});
        let removed: Vec<_> =
            paths(&Status::new(500, "", message)).iter().filter_map(|path| remove(&mut object, path)).collect();
        assert_eq!(removed, [1, 2, 3]);
    }
}

//! The fast path for documents that are strict JSON. All others, broken ones included, are read as YAML.

use serde_json::Value;

use crate::limits::{self, DOCUMENT_MEMORY, MAPPING_WEIGHT, NESTING, VALUE_WEIGHT};
use crate::split::looks_like_json;
use crate::yaml::float;

pub(crate) fn parse(text: &str) -> Option<Result<Value, String>> {
    if !looks_like_json(text) {
        return None;
    }
    let weight = |byte| match byte {
        b'{' => MAPPING_WEIGHT,
        b'[' => 4 * VALUE_WEIGHT,
        b',' => VALUE_WEIGHT,
        _ => 1,
    };
    if text.len() > DOCUMENT_MEMORY / MAPPING_WEIGHT && text.bytes().map(weight).sum::<usize>() > DOCUMENT_MEMORY {
        return Some(Err(limits::too_large()));
    }
    let mut value = serde_json::from_str(text).ok()?;
    Some(settle(&mut value, NESTING).map(|()| value))
}

/// Checks the nesting, and writes whole numbers without a fraction as kubectl does.
fn settle(value: &mut Value, levels_left: usize) -> Result<(), String> {
    match value {
        Value::Object(_) | Value::Array(_) if levels_left == 0 => Err(limits::too_deep()),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| settle(field, levels_left - 1)),
        Value::Array(items) => items.iter_mut().try_for_each(|item| settle(item, levels_left - 1)),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().map_or(Value::Null, float);
            Ok(())
        }
        _ => Ok(()),
    }
}

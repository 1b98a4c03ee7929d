//! What an unquoted scalar means in YAML 1.1: `yes` is true, `0644` is 420, and a date stays text.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use saphyr_parser::{ScalarStyle, Tag};
use serde_json::Value;

use crate::Scalars;

pub(crate) fn value(text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>, scalars: Scalars) -> Result<Value, String> {
    match tag {
        Some(tag) if tag.is_yaml_core_schema() => tagged(&text, &tag.suffix),
        None if style == ScalarStyle::Plain => match (resolve(&text), scalars) {
            (Some(Value::Null), _) => Ok(Value::Null),
            (_, Scalars::AsWritten) => Ok(owned(text)),
            (Some(value), _) => Ok(value),
            (None, _) if is_not_finite(&text) => Err(format!("JSON has no number {text}; quote it if it is text")),
            (None, _) => Ok(owned(text)),
        },
        _ => Ok(owned(text)),
    }
}

/// The parser's buffers have spare room, which a large tree should not keep.
fn owned(text: Cow<str>) -> Value {
    Value::String(text.as_ref().to_owned())
}

/// JSON keys are text, so a key that is a number or a boolean is written out again.
pub(crate) fn key(text: &str, style: ScalarStyle, tag: Option<&Tag>, scalars: Scalars) -> Result<String, String> {
    match value(text.into(), style, tag, scalars)? {
        Value::String(key) => Ok(key),
        Value::Null => Err("a key must not be empty or null; quote it if it is text".into()),
        Value::Number(number) if integer(&text.replace('_', "")).is_none() => {
            Ok(float_key(number.as_f64().unwrap_or_default() as f32))
        }
        other => Ok(other.to_string()),
    }
}

/// Go's `%g` for the shortest digits.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

fn tagged(text: &str, tag: &str) -> Result<Value, String> {
    let fits: fn(&Value) -> bool = match tag {
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        "bool" => Value::is_boolean,
        "null" => Value::is_null,
        "binary" => {
            let bytes = STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| "this !!binary is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    resolve(text).filter(fits).ok_or_else(|| format!("this value is not a !!{tag}"))
}

/// None for text.
fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with("._") || !text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => None,
        _ if text.contains('_') => number(&text.replace('_', "")),
        _ => number(text),
    }
}

fn number(text: &str) -> Option<Value> {
    integer(text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(float))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

/// Go writes a whole number without a fraction, so `replicas: 1.0` is an integer to the server.
pub(crate) fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 { (number as i64).into() } else { number.into() }
}

fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
}

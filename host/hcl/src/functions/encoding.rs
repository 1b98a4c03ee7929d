//! Encodings and digests.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::Source;
use orchestrate_input::{Scalars, documents};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256, Sha512};

use super::{Function, yaml};
use crate::syntax::tree_weight;
use crate::value::{HEAVIEST, too_large};
use crate::{Data, Result, TextBuilder, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("base64decode", 1..=1, base64decode),
    ("base64encode", 1..=1, |args| Ok(STANDARD.encode(&*args[0].text()?).into())),
    ("base64sha256", 1..=1, |args| text_digest("base64sha256", args)),
    ("base64sha512", 1..=1, |args| text_digest("base64sha512", args)),
    ("csvdecode", 1..=1, csvdecode),
    ("jsondecode", 1..=1, jsondecode),
    ("jsonencode", 1..=1, |args| json(&args[0])),
    ("md5", 1..=1, |args| text_digest("md5", args)),
    ("sha1", 1..=1, |args| text_digest("sha1", args)),
    ("sha256", 1..=1, |args| text_digest("sha256", args)),
    ("sha512", 1..=1, |args| text_digest("sha512", args)),
    ("urlencode", 1..=1, urlencode),
    ("yamldecode", 1..=1, yamldecode),
    ("yamlencode", 1..=1, |args| yaml::encode(&args[0])),
];

/// The digest function that `name` stands for, with or without `file` before it.
pub(super) fn digest(name: &str) -> Option<fn(&[u8]) -> String> {
    Some(match name {
        "md5" => |bytes| hex::encode(<md5::Md5 as md5::Digest>::digest(bytes)),
        "sha1" => |bytes| hex::encode(<sha1::Sha1 as sha1::Digest>::digest(bytes)),
        "sha256" => |bytes| hex::encode(Sha256::digest(bytes)),
        "sha512" => |bytes| hex::encode(Sha512::digest(bytes)),
        "base64sha256" => |bytes| STANDARD.encode(Sha256::digest(bytes)),
        "base64sha512" => |bytes| STANDARD.encode(Sha512::digest(bytes)),
        _ => return None,
    })
}

fn text_digest(name: &str, args: &[Value]) -> Result<Value> {
    Ok(digest(name).ok_or("no such digest")?(args[0].text()?.as_bytes()).into())
}

fn base64decode(args: &[Value]) -> Result<Value> {
    let bytes = STANDARD.decode(args[0].text()?.replace(['\r', '\n'], "")).map_err(|_| "this is not base64")?;
    Ok(String::from_utf8(bytes).map_err(|_| "the decoded bytes are not text")?.into())
}

fn urlencode(args: &[Value]) -> Result<Value> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
    Ok(utf8_percent_encode(&args[0].text()?, RESERVED).to_string().replace(' ', "+").into())
}

fn decodable(value: &Value) -> Result<Rc<str>> {
    Some(value.text()?).filter(|text| tree_weight(text) <= HEAVIEST).ok_or_else(too_large)
}

fn jsondecode(args: &[Value]) -> Result<Value> {
    let parsed = serde_json::from_str::<serde_json::Value>(&decodable(&args[0])?);
    Ok((&parsed.map_err(|error| format!("this is not JSON: {error}"))?).into())
}

fn yamldecode(args: &[Value]) -> Result<Value> {
    let (documents, problems) = documents(&Source::from_text("", &*decodable(&args[0])?), Scalars::Typed);
    match (&documents[..], problems.first()) {
        (_, Some(problem)) => Err(format!("this is not YAML: {}", problem.message).into()),
        ([], _) => Ok(Value::null()),
        ([only], _) => Ok((&only.value).into()),
        _ => Err("it takes only one document".into()),
    }
}

fn csvdecode(args: &[Value]) -> Result<Value> {
    // As in Go, CRLF is a line feed inside quotation marks too, and a lone CR is text.
    let text = decodable(&args[0])?.replace("\r\n", "\n");
    let invalid = |error: csv::Error| format!("this is not CSV: {error}");
    let mut reader = csv::ReaderBuilder::new().terminator(csv::Terminator::Any(b'\n')).from_reader(text.as_bytes());
    let header = reader.headers().map_err(invalid)?.clone();
    // The library reads an open quotation to the end of the text.
    if header.is_empty() || text.matches('"').count() % 2 == 1 {
        return Err("this is not CSV with a header line".into());
    }
    let record = |row: csv::Result<csv::StringRecord>| {
        Ok(header.iter().map(String::from).zip(row.map_err(invalid)?.iter().map(Value::from)).collect::<Value>())
    };
    Value::bounded(reader.records().map(record)).map(Value::from)
}

pub(super) fn json(value: &Value) -> Result<Value> {
    let mut text = TextBuilder::default();
    write_json(value, &mut text)?;
    Ok(text.finish())
}

/// Go escapes what is special in HTML too.
fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    let special = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    let inner = quoted[1..quoted.len() - 1].to_owned();
    special.into_iter().fold(inner, |text, c| text.replace(c, &format!("\\u{:04x}", c as u32)))
}

fn write_json(value: &Value, text: &mut TextBuilder) -> Result<()> {
    match &value.known()?.data {
        Data::Null => text.push_str("null"),
        Data::Text(_) | Data::Late(_) => {
            text.push_str("\"");
            text.push(&value.map_text(|literal, _, _| json_escaped(literal))?)?;
            text.push_str("\"");
        }
        Data::List(_) | Data::Set(_) => {
            text.push_str("[");
            for (index, item) in value.items()?.iter().enumerate() {
                text.push_str(if index > 0 { "," } else { "" });
                write_json(item, text)?;
            }
            text.push_str("]");
        }
        Data::Map(entries) => {
            text.push_str("{");
            for (index, (key, item)) in entries.iter().enumerate() {
                text.push_str(&format!("{}\"{}\":", if index > 0 { "," } else { "" }, json_escaped(key)));
                write_json(item, text)?;
            }
            text.push_str("}");
        }
        _ => text.push(value)?,
    }
    Ok(())
}

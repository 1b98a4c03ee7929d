//! Terraform lets an object give a key twice, and takes the last value. The parser refuses that.
//!
//! So each repeat is overwritten with a number of the same width, which keeps all positions, and is put back
//! once the text is parsed.

use std::borrow::Cow;
use std::collections::HashMap;

use hcl_edit::Span;
use hcl_edit::expr::{Object, ObjectKey};
use hcl_edit::parser::{Error, parse_body};
use hcl_edit::structure::Body;
use hcl_edit::visit_mut::{VisitMut, visit_object_mut};

/// Each means parsing the file again.
const MOST: usize = 10;

/// The keys that were overwritten, by their offset.
struct Repeats(HashMap<usize, String>);

pub(super) fn parse(text: &str) -> Result<Body, Error> {
    let (mut text, mut repeats) = (Cow::from(text), Repeats(HashMap::new()));
    loop {
        let error = match parse_body(&text) {
            Ok(mut body) => {
                repeats.visit_body_mut(&mut body);
                return Ok(body);
            }
            Err(error) => error,
        };
        let (at, count) = (error.location().offset(), repeats.0.len());
        let is_repeat = error.message().contains("redefined object key") && count < MOST;
        let Some(written) = text.get(at..).and_then(plain_key).filter(|_| is_repeat) else { return Err(error) };
        let width = written.len();
        repeats.0.insert(at, written.trim_matches('"').to_owned());
        text.to_mut().replace_range(at..at + width, &format!("{count}{}", " ".repeat(width - 1)));
    }
}

/// The name, or the quoted text with no escape or template in it, that `text` starts with.
fn plain_key(text: &str) -> Option<&str> {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find(['"', '\\', '{']).filter(|at| quoted[*at..].starts_with('"'))? + 2,
        None if text.starts_with(char::is_numeric) => return None,
        None => text.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'))?,
    };
    (end > 0 && text[end..].trim_start().starts_with(['=', ':'])).then(|| &text[..end])
}

impl VisitMut for Repeats {
    fn visit_object_mut(&mut self, object: &mut Object) {
        let original = |key: &ObjectKey| self.0.get(&key.span()?.start);
        if object.iter().any(|(key, _)| original(key).is_some()) {
            for (key, value) in std::mem::take(object) {
                let key = original(&key).map_or(key, |name| ObjectKey::Expression(name.as_str().into()));
                object.remove(&key);
                object.insert(key, value);
            }
        }
        visit_object_mut(self, object);
    }
}

//! Finds credentials in text that declares none: configuration files, connection strings, commands and messages.
//!
//! Nothing here parses a format, since the text may be a fragment, a template or broken. Every search looks only a
//! bounded way from where it starts, or goes on behind what it has read, so the cost is in proportion to the text.

mod addresses;
mod commands;
mod cues;
mod extents;
mod manifests;
mod names;
mod settings;
mod shape;
mod tokens;
mod values;

use std::ops::Range;

pub(crate) use commands::in_arguments;
pub(crate) use cues::in_variable;
pub use names::is_credential_name;
pub(crate) use names::{Hint, hint, holds_only_credentials};
pub(crate) use shape::Shape;
pub(crate) use tokens::decoded;
pub(crate) use values::{Setting, holds};

pub(crate) type Span = Range<usize>;

/// How far a name before some text can be trusted to introduce its value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Genre {
    /// What a user wrote for a program: `token: expired` sets a token.
    Configuration,
    /// What a program wrote for a user: `token: expired` is a remark.
    Message,
}

/// Whether a variable, option or parameter of this name and value is a credential.
pub fn is_credential(name: &str, value: &str) -> bool {
    hint(name).is_some_and(|hint| holds(hint, name, value, Setting::Text))
}

/// Where the credentials in a configuration file, a connection string or a command are, in order.
pub fn credentials_in(text: &str) -> Vec<Span> {
    find(text, Genre::Configuration)
}

pub(crate) fn find(text: &str, genre: Genre) -> Vec<Span> {
    let mut spans = Vec::new();
    tokens::find(text, &mut spans);
    // Most strings are names, and every other form has some sign that a name lacks.
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b'_')) {
        addresses::find(text, &mut spans);
        settings::find(text, genre, &mut spans);
        commands::find(text, &mut spans);
        manifests::find(text, &mut spans);
        if genre == Genre::Configuration {
            cues::find(text, &mut spans);
        }
        spans.retain(|span| !is_id_in_uri(&text[..span.start], &text[span.clone()]));
    }
    merged(spans)
}

/// In `secret:coj8mulh8b41e8nv6p90` the word is a URI's scheme, and an xid follows it.
fn is_id_in_uri(before: &str, id: &str) -> bool {
    trailing(before, |sign| sign.is_alphanumeric() || "-_.:".contains(sign)) == "secret:"
        && id.len() == 20
        && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'v'))
}

/// Only the credentials that show what they are with no name before them.
pub(crate) fn find_unnamed(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    tokens::find(text, &mut spans);
    addresses::find(text, &mut spans);
    merged(spans)
}

/// In order, with those that touch joined.
pub(crate) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// Where `part`, which is a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The start of `text` for which `belongs` holds.
fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.len() - text.trim_start_matches(belongs).len()]
}

/// The end of `text` for which `belongs` holds.
fn trailing(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[text.trim_end_matches(belongs).len()..]
}

/// At most `length` bytes from the start of `text`.
fn head(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

/// At most `length` bytes from the end of `text`.
fn tail(text: &str, length: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(length))..]
}

/// Whether `word` is in a list, in lower case, that has spaces between its words.
fn is_among(word: &str, list: &str) -> bool {
    let is_whole = |(at, found): (usize, &str)| {
        (at == 0 || list[..at].ends_with(' ')) && list.as_bytes().get(at + found.len()).is_none_or(|&next| next == b' ')
    };
    (1..=list.len()).contains(&word.len())
        && !word.contains(' ')
        && list.match_indices(&word.to_ascii_lowercase()).any(is_whole)
}

/// Whether `text` begins with a quote that ends a string, and is no odd character of a password.
fn closes_string(text: &str) -> bool {
    let escapes = leading(head(text, 8), |sign| sign == '\\');
    let rest = text[escapes.len()..].strip_prefix(['"', '\'', '`']);
    rest.is_some_and(|rest| {
        rest.chars().next().is_none_or(|next| next.is_whitespace() || ",;:)]}>/\\\"'".contains(next))
    })
}

//! Where a value ends, in the notations that settings are written in.

use super::values::is_literal;
use super::{closes_string, head, leading, span_of, trailing};

pub(super) const QUOTES: [char; 3] = ['"', '\'', '\\'];
/// How far a closing bracket is looked for.
const REACH: usize = 200;

pub(super) fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.')
}

/// The text of an XML element, from behind its opening tag.
pub(super) fn content(rest: &str) -> Option<&str> {
    if let Some(data) = rest.trim_start().strip_prefix("<![CDATA[") {
        return data.split("]]>").next();
    }
    let text = leading(rest, |sign| sign != '<');
    rest[text.len()..].starts_with("</").then(|| text.trim())
}

/// A string, the strings of a list, or ODBC's `{x}`.
pub(super) fn delimited(value: &str) -> Option<Vec<&str>> {
    if let Some(mut rest) = value.strip_prefix('[') {
        let mut items = Vec::new();
        while let Some(item) = quoted(rest.trim_start_matches(|sign: char| sign.is_whitespace() || sign == ',')) {
            items.push(item);
            rest = value[span_of(value, item).end..].trim_start_matches(QUOTES);
        }
        return (!items.is_empty() || rest.trim_start().starts_with([']', '{'])).then_some(items);
    }
    if let Some(rest) = value.strip_prefix('{').filter(|rest| !rest.starts_with(['{', '%'])) {
        let inner = leading(head(rest, REACH), |sign| sign != '}' && sign != '\n');
        let is_mapping =
            inner.trim().is_empty() || inner.contains(": ") || inner.contains("\":") || inner.contains(" = ");
        let is_whole =
            rest[inner.len()..].strip_prefix('}').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        let is_value = || is_literal(&value[..inner.len() + 2]);
        return if is_mapping {
            Some(Vec::new())
        } else {
            is_whole.then(|| Vec::from_iter(is_value().then_some(inner)))
        };
    }
    quoted(value).map(|value| vec![value])
}

/// What is in the quotes that `text` starts with. They may be escaped, as in JSON inside a JSON string.
pub(super) fn quoted(text: &str) -> Option<&str> {
    let escapes = leading(head(text, 8), |sign| sign == '\\').len();
    let mark = text[escapes..].chars().next().filter(|mark| matches!(mark, '"' | '\''))?;
    if let Some(triple) = ["\"\"\"", "'''"].iter().find(|triple| text.starts_with(**triple)) {
        return text[3..].split(triple).next().map(str::trim);
    }
    let inner = &text[escapes + 1..];
    let mut signs = inner.match_indices([mark, '\n']);
    while let Some((at, sign)) = signs.next() {
        let backslashes = trailing(&inner[..at], |sign| sign == '\\').len();
        if sign == "\n" {
            return Some(&inner[..at]);
        } else if mark == '\'' && inner[at + 1..].starts_with('\'') {
            signs.next();
        } else if mark == '\'' || backslashes % (2 * escapes + 2) == escapes {
            return Some(&inner[..at - escapes.min(backslashes)]);
        }
    }
    Some(inner)
}

/// Without a comment at its end.
pub(super) fn rest_of_line(text: &str) -> &str {
    let line = leading(text, |sign| sign != '\n');
    line.split(" #").next().unwrap_or(line).trim_end()
}

pub(super) fn up_to_closing_quote(text: &str) -> &str {
    up_to(text, |rest| rest.starts_with(['\n', '\r']) || rest.starts_with("\\n") || closes_string(rest))
}

/// A value that may have spaces in it, up to the end of its line or to another setting there.
pub(super) fn up_to_next_setting(text: &str, is_in_string: bool) -> &str {
    let value = up_to(text, |rest| {
        let ends_line = rest.starts_with(['\n', '\r']) && !text[..text.len() - rest.len()].ends_with('\\');
        let starts_other = [" #", " -", " &&", " \\"].iter().any(|other| rest.starts_with(other));
        ends_line || starts_other || starts_setting(rest) || (is_in_string && closes_string(rest))
    });
    value.trim_end().trim_end_matches(';')
}

/// A value in the middle of a line, without the punctuation that follows it.
pub(super) fn word_of(text: &str) -> &str {
    // A variable may have spaces in it.
    let brackets = [("$(", ")"), ("{{", "}}"), ("${", "}")].into_iter().find(|(open, _)| text.starts_with(open));
    if let Some(end) = brackets.and_then(|(_, close)| Some(head(text, REACH).find(close)? + close.len())) {
        return &text[..end];
    }
    let mut word = up_to(text, |rest| {
        let starts_other = rest.starts_with("\\n") || rest.starts_with("</") || rest.starts_with(",\"");
        rest.starts_with(char::is_whitespace) || starts_other || closes_string(rest) || starts_setting(rest)
    });
    word = word.trim_end_matches([',', ';', '&']);
    if !word.contains(['(', '[', '{']) {
        word = word.trim_end_matches([')', ']', '}', ',']);
    }
    word
}

/// `;User Id=`, `&user=` or ` host=`.
fn starts_setting(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("&amp;").or_else(|| text.strip_prefix([';', '&', ',', ' '])) else {
        return false;
    };
    let name = leading(head(rest, 48), |letter| is_in_name(letter) || (letter == ' ' && text.starts_with(';')));
    name.trim_start().starts_with(char::is_alphabetic) && rest[name.len()..].starts_with('=')
}

fn up_to(text: &str, ends: impl Fn(&str) -> bool) -> &str {
    let signs = text.char_indices().filter(|(_, sign)| !sign.is_alphanumeric());
    signs.map(|(at, _)| at).find(|&at| ends(&text[at..])).map_or(text, |end| &text[..end])
}

//! The values of a Secret whose manifest stands inside a text, in YAML or JSON.

use super::extents::{quoted, word_of};
use super::values::is_variable;
use super::{Span, leading, span_of, trailing};

const PUNCTUATION: [char; 5] = ['"', '\'', '\\', ' ', ':'];

pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    for document in text.split("\n---").filter(|document| declares_secret(document)) {
        let mut done = 0;
        for (at, _) in document.match_indices("ata") {
            let name = trailing(&document[done.min(at)..at], |letter| letter.is_ascii_alphabetic());
            let rest = document[at + 3..].trim_start_matches(['"', '\'', '\\']).strip_prefix(':');
            done = done.max(at);
            let Some(rest) = rest.filter(|_| matches!(name, "d" | "stringD")) else { continue };
            let depth = trailing(&document[..at - name.len()], |sign| matches!(sign, ' ' | '-')).len();
            let values = rest
                .trim_start()
                .strip_prefix('{')
                .filter(|rest| !rest.starts_with('{'))
                .map_or_else(|| block(rest, depth), flow);
            done = values.last().map_or(done, |last| span_of(document, last).end);
            spans.extend(values.into_iter().filter(|value| !is_variable(value)).map(|value| span_of(text, value)));
        }
    }
}

fn declares_secret(document: &str) -> bool {
    document.match_indices("Secret").any(|(at, word)| {
        document[..at].trim_end_matches(PUNCTUATION).ends_with("kind")
            && !document[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// The values of the entries on the lines below, and every line of those that have several.
fn block(rest: &str, depth: usize) -> Vec<&str> {
    let indent = |line: &str| leading(line, |blank| blank == ' ').len();
    let below = rest.trim_start_matches([' ', '\r']).strip_prefix('\n').unwrap_or_default();
    let lines = below.lines().filter(|line| !line.trim().is_empty()).take_while(|line| indent(line) > depth);
    let mut of_entries = None;
    let values = lines.filter_map(|line| {
        if indent(line) > *of_entries.get_or_insert(indent(line)) {
            return Some(line.trim());
        }
        let value = line.split_once(": ")?.1.trim();
        (!value.starts_with(['|', '>'])).then(|| quoted(value).unwrap_or(value))
    });
    values.collect()
}

/// The values of `{a: b, "c": "d"}`, from behind its brace.
fn flow(text: &str) -> Vec<&str> {
    let (mut values, mut rest) = (Vec::new(), text);
    while let Some(value) = rest[leading(rest, |sign| sign != ':' && sign != '}').len()..].strip_prefix(':') {
        let value = value.trim_start();
        let value = quoted(value).unwrap_or_else(|| word_of(value));
        rest = &text[span_of(text, value).end..];
        values.push(value);
    }
    values
}

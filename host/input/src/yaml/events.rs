//! Runs the parser, and forgives the layout that YAML forbids but go-yaml accepts.
//!
//! Manifests that kubectl reads every day close a bracket in the first column, or continue a quoted string
//! there. White space means nothing in those places, so it is added where the parser misses it.

use std::borrow::Cow;

use saphyr_parser::{Event, Marker, Parser, ScanError};

use crate::limits::{self, MIB};
use crate::split::Position;

/// More than any real indentation.
const PADDING: usize = 256;

/// Each repair means parsing the document again. This bounds the text parsed in all.
const REPARSED_BYTES: usize = 64 * MIB;

pub(crate) struct SyntaxError {
    pub(crate) message: String,
    pub(crate) at: Position,
}

pub(crate) trait Receiver {
    fn receive(&mut self, event: Event<'_>, at: Position) -> Result<(), String>;
}

/// Feeds `text` to a receiver from `fresh`, which is returned with all that came before any fault.
pub(crate) fn parse<R: Receiver>(text: &str, fresh: impl Fn() -> R) -> (R, Option<SyntaxError>) {
    let mut text = Cow::from(text);
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let mut reparsed = 0;
    loop {
        let mut receiver = fresh();
        let position = |marker: &Marker| Position {
            line: marker.line() as u32,
            column: 1 + if reparsed > 0 { marker.col() % PADDING } else { marker.col() } as u32,
        };
        let mut parser = Parser::new_from_str(&text);
        let error = loop {
            match parser.next_event() {
                None => return (receiver, None),
                Some(Err(error)) => break error,
                Some(Ok((event, span))) => {
                    let at = position(&span.start);
                    if let Err(message) = receiver.receive(event, at) {
                        return (receiver, Some(SyntaxError { message, at }));
                    }
                }
            }
        };
        drop(parser);
        match repair(&text, &error).filter(|_| reparsed < REPARSED_BYTES) {
            Some(repaired) => text = repaired.into(),
            None => {
                return (receiver, Some(SyntaxError { message: explain(&text, &error), at: position(error.marker()) }));
            }
        }
        reparsed += text.len();
    }
}

/// The text before the marker's line, and the rest.
fn at_line<'a>(text: &'a str, marker: &Marker) -> (&'a str, &'a str) {
    text.split_at(text.split_inclusive('\n').take(marker.line().saturating_sub(1)).map(str::len).sum())
}

fn repair(text: &str, error: &ScanError) -> Option<String> {
    // The parser counts a lone carriage return as a line, and `at_line` does not.
    if text.matches('\r').count() != text.matches("\r\n").count() {
        return None;
    }
    let (before, rest) = at_line(text, error.marker());
    let column = rest.char_indices().nth(error.marker().col()).map_or(rest.len(), |(at, _)| at);
    let (left, right) = rest.split_at(column);
    let padding = " ".repeat(PADDING);
    match error.info() {
        "invalid indentation" | "invalid indentation in flow construct"
            if !rest.is_empty() && !rest.starts_with(&padding) =>
        {
            Some(format!("{before}{padding}{rest}"))
        }
        "invalid indentation in quoted scalar" => {
            let (quoted, after) = right.split_at(quoted_length(right)?);
            let indented = quoted.replace('\n', &format!("\n{padding}"));
            let is_progress = quoted.contains('\n') && !quoted.contains(&padding) && indented.len() < REPARSED_BYTES;
            is_progress.then(|| format!("{before}{left}{indented}{after}"))
        }
        "':' must be followed by a valid YAML whitespace" if left.ends_with('\t') => {
            Some(format!("{before}{left} {right}"))
        }
        info if rest.starts_with(&padding) && info.starts_with("tab") => None,
        "tab cannot be used as indentation" => Some(format!("{before}{padding}{rest}")),
        info if info.starts_with("tabs disallowed") && ends_inside_brackets(before) => {
            Some(format!("{before}{padding}{rest}"))
        }
        // The last word of `[cat, -]`.
        info if info.starts_with("plain scalar cannot start with '-'") => {
            right.strip_prefix('-').map(|after| format!("{before}{left}'-'{after}"))
        }
        info if info.starts_with("comments must be separated") && right.starts_with('#') => {
            Some(format!("{before}{left} {right}"))
        }
        _ => None,
    }
}

fn ends_inside_brackets(text: &str) -> bool {
    let error = Parser::new_from_str(text).find_map(Result::err);
    error.is_some_and(|error| error.info().contains("flow") || error.info().ends_with("expected node content"))
}

/// The length of the quoted scalar that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().peekable();
    let (_, quote) = bytes.next().filter(|(_, byte)| matches!(byte, b'"' | b'\''))?;
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (b'"', b'\\') => drop(bytes.next()),
            (b'\'', b'\'') if bytes.next_if(|&(_, next)| next == b'\'').is_some() => {}
            _ if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

fn explain(text: &str, error: &ScanError) -> String {
    let line = at_line(text, error.marker()).1.lines().next().unwrap_or_default();
    let cause = match error.info() {
        "recursion limit exceeded" => return limits::too_deep(),
        _ if line.trim_start_matches(' ').starts_with('\t') => "this line is indented with a tab; use spaces",
        _ if line.starts_with("<<<<<<<") || line.starts_with("=======") => "a merge conflict is unresolved",
        "invalid indentation in quoted scalar" => "this quote is never closed",
        "mapping values are not allowed in this context" => {
            "a key is not allowed here; check the indentation, and quote a value that contains \": \""
        }
        "while parsing a block mapping, did not find expected key" => "expected a key here; check the indentation",
        other => other,
    };
    format!("invalid YAML: {cause}")
}

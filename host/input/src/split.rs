//! Cuts a file into pieces that can be parsed side by side, and whose errors do not hide each other.

use std::ops::Range;

use serde_json::value::RawValue;

use crate::limits::DOCUMENTS;

/// Usually one document.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) bytes: Range<usize>,
    pub(crate) start: Position,
}

/// A line and a column, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Position {
    pub(crate) const FIRST: Self = Self { line: 1, column: 1 };

    /// Where `inner`, counted from this position, is in the file.
    pub(crate) fn plus(self, inner: Self) -> Self {
        match inner.line {
            ..=1 => Self { line: self.line, column: self.column + inner.column - 1 },
            line => Self { line: self.line + line - 1, column: inner.column },
        }
    }

    pub(crate) fn after(self, text: &str) -> Self {
        let line = 1 + text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        self.plus(Self { line, column: 1 + last_line.chars().count() as u32 })
    }
}

/// It stops soon after there are more pieces than a file may have.
pub(crate) fn split(text: &str) -> Vec<Piece> {
    json_values(text).unwrap_or_else(|| yaml_documents(text))
}

pub(crate) fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// JSON values may follow each other with nothing between them, as `jq` prints them.
fn json_values(text: &str) -> Option<Vec<Piece>> {
    if !looks_like_json(text) {
        return None;
    }
    let mut pieces = Vec::new();
    let (mut counted, mut start) = (0, Position::FIRST);
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next().filter(|_| pieces.len() <= DOCUMENTS) {
        let bytes = values.byte_offset() - value.ok()?.get().len()..values.byte_offset();
        start = start.after(&text[counted..bytes.start]);
        counted = bytes.start;
        pieces.push(Piece { bytes, start });
    }
    Some(pieces)
}

/// YAML allows `---` at the start of a line nowhere but between documents.
fn yaml_documents(text: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut current = Piece { bytes: 0..0, start: Position::FIRST };
    let mut in_directives = false;
    let has_content = |piece: &Piece| !matches!(text[piece.bytes.clone()].trim_end(), "" | "---");
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if pieces.len() > DOCUMENTS {
            break;
        }
        let at = current.bytes.end;
        // Files joined with `cat` keep their byte order marks.
        let content = line.strip_prefix('\u{feff}').unwrap_or(line);
        let is_marker = content.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(is_blank));
        let is_directive = content.starts_with("%YAML ") || content.starts_with("%TAG ");
        if (is_marker || is_directive) && !in_directives {
            let next =
                Piece { bytes: at + line.len() - content.len()..at, start: Position { line: number, column: 1 } };
            pieces.extend(Some(std::mem::replace(&mut current, next)).filter(has_content));
        }
        in_directives = is_directive || (in_directives && !is_marker);
        current.bytes.end = at + line.len();
    }
    pieces.extend(Some(current).filter(has_content));
    pieces
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}

//! A fast path for the layout that nearly all manifests have: block collections, literal blocks, and scalars
//! and brackets that end on their line.
//!
//! It gives the events that the full parser would, several times faster. It gives up on everything else, faults
//! included, so it never decides what is valid.

use std::borrow::Cow;

use saphyr_parser::{Event, ScalarStyle};

use super::Receiver;
use crate::limits::NESTING;
use crate::split::Position;

/// YAML allows no longer key without a `?` before it.
const LONGEST_KEY: usize = 1000;

/// None where the full parser is needed. The receiver has then had some events, and is of no further use.
pub(super) fn scan(text: &str, receiver: &mut impl Receiver) -> Option<()> {
    // 0xEF starts the byte order mark. A fold, unlike `any`, is vectorised.
    let is_special = |byte: u8| (byte < b' ' && byte != b'\n') || byte == 0x7f || byte == 0xef;
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return None;
    }
    let mut scanner = Scanner { receiver, below: text, line: "", rest: "", number: 0, depth: 0 };
    if text.starts_with("---\n") {
        scanner.take_line();
    }
    scanner.advance()?;
    scanner.collection()?;
    scanner.rest.is_empty().then_some(())
}

struct Scanner<'a, R> {
    receiver: &'a mut R,
    /// The lines after the current one.
    below: &'a str,
    line: &'a str,
    /// What is left of `line`. After [`Self::advance`] it is empty only at the end of the text.
    rest: &'a str,
    number: u32,
    depth: usize,
}

impl<'a, R: Receiver> Scanner<'a, R> {
    fn take_line(&mut self) {
        let end = self.below.bytes().position(|byte| byte == b'\n');
        (self.line, self.below) = end.map_or((self.below, ""), |end| (&self.below[..end], &self.below[end + 1..]));
        self.rest = self.line;
        self.number += 1;
    }

    /// Goes to the next line that has content.
    fn advance(&mut self) -> Option<()> {
        while !self.below.is_empty() {
            self.take_line();
            self.skip(0);
            if !self.is_line_over() {
                return (!self.line.starts_with("---") && !self.line.starts_with("...")).then_some(());
            }
        }
        (self.line, self.rest) = ("", "");
        Some(())
    }

    /// Passes `bytes`, and the spaces after them.
    fn skip(&mut self, bytes: usize) {
        let spaces = self.rest.as_bytes()[bytes..].iter().take_while(|&&byte| byte == b' ').count();
        self.rest = &self.rest[bytes + spaces..];
    }

    /// In bytes, from 0.
    fn column(&self) -> usize {
        self.line.len() - self.rest.len()
    }

    fn is_line_over(&self) -> bool {
        let before = &self.line[..self.column()];
        self.rest.is_empty() || (self.rest.starts_with('#') && (before.is_empty() || before.ends_with(' ')))
    }

    fn emit(&mut self, event: Event<'_>) -> Option<()> {
        let at = Position { line: self.number, column: 1 + self.column() as u32 };
        self.receiver.receive(event, at).ok()
    }

    fn open(&mut self, event: Event<'_>) -> Option<()> {
        self.depth += 1;
        (self.depth <= NESTING).then(|| self.emit(event))?
    }

    fn close(&mut self, event: Event<'_>) -> Option<()> {
        self.depth -= 1;
        self.emit(event)
    }

    fn collection(&mut self) -> Option<()> {
        if starts_with_mark(self.rest, b'-') { self.list() } else { self.mapping() }
    }

    fn mapping(&mut self) -> Option<()> {
        let indent = self.column();
        self.open(Event::MappingStart(0, None))?;
        loop {
            self.key(false)?;
            if self.is_line_over() {
                self.advance()?;
                if self.column() > indent || (self.column() == indent && starts_with_mark(self.rest, b'-')) {
                    self.collection()?;
                } else {
                    self.emit(Event::Scalar("".into(), ScalarStyle::Plain, 0, None))?;
                }
            } else if matches!(self.rest, "|" | "|-") {
                self.literal(indent)?;
            } else {
                self.last_on_line()?;
            }
            if self.rest.is_empty() || self.column() != indent {
                return self.close(Event::MappingEnd);
            }
        }
    }

    fn list(&mut self) -> Option<()> {
        let indent = self.column();
        self.open(Event::SequenceStart(0, None))?;
        while self.column() == indent && starts_with_mark(self.rest, b'-') {
            self.skip(1);
            let is_key = |(_, _, length)| starts_with_mark(&self.rest[length..], b':');
            if starts_with_mark(self.rest, b'-') || scalar_at(self.rest, false).is_some_and(is_key) {
                self.collection()?;
            } else {
                self.last_on_line()?;
            }
        }
        self.close(Event::SequenceEnd)
    }

    /// Reads up to its value.
    fn key(&mut self, in_brackets: bool) -> Option<()> {
        let (text, style, length) = scalar_at(self.rest, in_brackets)?;
        // Columns count characters, so only the last thing on a line may have wide ones.
        if length > LONGEST_KEY || !text.is_ascii() || !starts_with_mark(&self.rest[length..], b':') {
            return None;
        }
        self.emit(Event::Scalar(text.into(), style, 0, None))?;
        self.skip(length + 1);
        Some(())
    }

    /// A line that continues the value is indented further than any collection, so that none takes it.
    fn last_on_line(&mut self) -> Option<()> {
        self.inline(false)?;
        self.is_line_over().then(|| self.advance())?
    }

    fn inline(&mut self, in_brackets: bool) -> Option<()> {
        match self.rest.bytes().next()? {
            b'[' => self.brackets(Event::SequenceStart(0, None), ']'),
            b'{' => self.brackets(Event::MappingStart(0, None), '}'),
            _ => {
                let (text, style, length) = scalar_at(self.rest, in_brackets)?;
                (!in_brackets || text.is_ascii()).then(|| self.emit(Event::Scalar(text.into(), style, 0, None)))??;
                self.skip(length);
                Some(())
            }
        }
    }

    fn brackets(&mut self, start: Event<'_>, closing: char) -> Option<()> {
        self.open(start)?;
        self.skip(1);
        while !self.rest.starts_with(closing) {
            if closing == '}' {
                self.key(true)?;
            }
            self.inline(true)?;
            if !self.rest.starts_with(closing) {
                self.rest.starts_with(',').then(|| self.skip(1))?;
            }
        }
        self.close(if closing == '}' { Event::MappingEnd } else { Event::SequenceEnd })?;
        self.skip(1);
        Some(())
    }

    /// The value of a key at `parent_indent`.
    fn literal(&mut self, parent_indent: usize) -> Option<()> {
        let spaces = |text: &str| text.bytes().take_while(|&byte| byte == b' ').count();
        let (keeps_newline, indent) = (self.rest == "|", spaces(self.below));
        if indent <= parent_indent || matches!(self.below.as_bytes().get(indent), None | Some(b'\n')) {
            return None;
        }
        let mut text = String::new();
        while spaces(self.below) >= indent || self.below[spaces(self.below)..].starts_with('\n') {
            self.take_line();
            text.push_str(self.line.get(indent..).unwrap_or_default());
            text.push('\n');
        }
        text.truncate(text.trim_end_matches('\n').len() + usize::from(keeps_newline));
        self.emit(Event::Scalar(Cow::Owned(text), ScalarStyle::Literal, 0, None))?;
        self.advance()
    }
}

/// Whether `text` starts with the dash of an item, or the colon after a key.
fn starts_with_mark(text: &str, mark: u8) -> bool {
    matches!(text.as_bytes(), [first] | [first, b' ', ..] if *first == mark)
}

/// The scalar that `text` starts with, and how many bytes it takes.
fn scalar_at(text: &str, in_brackets: bool) -> Option<(&str, ScalarStyle, usize)> {
    let bytes = text.as_bytes();
    match *bytes.first()? {
        quote @ (b'"' | b'\'') => {
            let length = bytes[1..].iter().position(|&byte| byte == quote || byte == b'\\')?;
            let style = if quote == b'"' { ScalarStyle::DoubleQuoted } else { ScalarStyle::SingleQuoted };
            (bytes[1 + length] == quote).then(|| (&text[1..=length], style, length + 2))
        }
        b'-' if !bytes.get(1).is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'-') => None,
        b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`' | b'?'
        | b':' => None,
        _ => {
            let is_end = |at: &usize| match bytes[*at] {
                b':' => match bytes.get(at + 1) {
                    None | Some(b' ') => true,
                    Some(next) => in_brackets && b",[]{}".contains(next),
                },
                b'#' => bytes[at - 1] == b' ',
                // The full parser takes this for a fault after a space, which is then repaired.
                b'-' => in_brackets && bytes[at - 1] == b' ',
                b',' | b'[' | b']' | b'{' | b'}' => in_brackets,
                _ => false,
            };
            let length = (1..bytes.len()).find(is_end).unwrap_or(bytes.len());
            Some((text[..length].trim_end_matches(' '), ScalarStyle::Plain, length))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::yaml::events::parse_fully;

    /// The events, each with its position where a receiver has a use for that.
    #[derive(Debug, Default, PartialEq)]
    struct Record(Vec<(String, Option<Position>)>);

    impl Receiver for Record {
        fn receive(&mut self, event: Event<'_>, at: Position) -> Result<(), String> {
            self.0.push(match event {
                Event::Scalar(text, ScalarStyle::Plain, 0, None) if text.is_empty() || text == "~" => {
                    ("~".into(), None)
                }
                Event::Scalar(_, ScalarStyle::Literal, ..) | Event::MappingEnd | Event::SequenceEnd => {
                    (format!("{event:?}"), None)
                }
                // The full parser starts a list that is not indented at its first item, and others at the dash.
                Event::SequenceStart(..) => (format!("{event:?}"), Some(Position { column: 0, ..at })),
                Event::StreamStart | Event::StreamEnd | Event::DocumentStart(_) | Event::DocumentEnd => return Ok(()),
                _ => (format!("{event:?}"), Some(at)),
            });
            Ok(())
        }
    }

    /// Whether the fast path took it.
    fn agrees(text: &str) -> bool {
        let mut fast = Record::default();
        let is_taken = scan(text, &mut fast).is_some();
        if is_taken {
            let (full, fault) = parse_fully(text, Record::default);
            assert_eq!((fast, None), (full, fault.map(|fault| fault.message)), "{text:?}");
        }
        is_taken
    }

    const SAMPLE: &str = "---\n# note\nkind: Thing # why\nmetadata:\n  name: café\n  labels: {a: b, \"c\": 'd'}\n\
        empty:\nlist:\n- a: 1\n  b:\n    - -x\n    - [1, \"two\", [], {}]\n\n- - http://h:80/#a\n  - \"q: r\"\n\
        data:\n  file: |\n    one\n\n      # two\n  short: |-\n    three\n  last: a b\n";

    #[test]
    fn the_usual_layout_takes_the_fast_path() {
        assert!(agrees(SAMPLE) && agrees(SAMPLE.trim_end()));
    }

    #[test]
    fn what_spans_lines_or_refers_elsewhere_does_not() {
        for text in ["a: b\n  c\n", "a: &x 1\n", "a: [1,\n 2]\n", "a: \"\\n\"\n", "a: >\n b\n", "a: b: c\n", "a\n", ""]
        {
            assert!(!agrees(text), "{text:?}");
        }
    }

    fn piece() -> impl Strategy<Value = &'static str> {
        let marks = "\n|\n  |\n    | |  |-|- |:|: |#| #|[|]|{|}|,|, |\"|'|''|\\|a|k: |é|~|?|&a|*a|!|>|%|@|---|...|<<|\u{a0}|\u{85}|\u{2028}|";
        prop::sample::select(marks.split('|').chain(["|", "|-", ": |\n"]).collect::<Vec<_>>())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 20 * ProptestConfig::default().cases,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_the_full_parser_on_edited_text(edits in prop::collection::vec((0..SAMPLE.len(), 0..4_usize, piece()), 1..4)) {
            let mut text = SAMPLE.to_owned();
            for (at, removed, inserted) in edits {
                text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + removed), inserted);
            }
            agrees(&text);
        }

        #[test]
        fn it_agrees_with_the_full_parser_on_scraps(start in "(a: |- |a: \\[|a: \\{b: |a: \\|\n b)", pieces in prop::collection::vec(piece(), 0..8)) {
            agrees(&(start + &pieces.concat()));
        }
    }
}

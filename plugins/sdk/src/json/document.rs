//! A parsed JSON text as one flat table.
//!
//! A batch may hold 100,000 bodies. A tree of maps would take several times the memory, and could not say
//! where a value came from.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// What lies deeper reads as null, which keeps the parser within its own limit.
const MAX_DEPTH: u32 = 100;

/// About how much compact JSON one entry takes in a manifest.
const BYTES_PER_ENTRY: usize = 14;

#[derive(Clone, Debug)]
pub(crate) struct Document {
    /// In document order, so a value's descendants follow it.
    pub(super) entries: Vec<Entry>,
    /// The JSON text, and after it what the text does not hold as it reads: numbers, and strings with escapes.
    /// In WebAssembly each copy is a call into the runtime, so one large copy beats many small ones.
    strings: String,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) shape: Shape,
    pub(super) parent: u32,
    /// The position after its last descendant.
    pub(super) end: u32,
    key: Span,
    text: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Null,
    Boolean(bool),
    Number,
    Text,
    List,
    Object,
}

/// A part of `strings`.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    length: u32,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }
}

impl Document {
    pub(crate) fn parse(source: &str) -> Self {
        let entries = Vec::with_capacity(source.len() / BYTES_PER_ENTRY + 1);
        let mut document = Self { entries, strings: source.into() };
        let reader = Reader { document: &mut document, source, parent: 0, key: Span::default(), depth: 0 };
        if let Err(error) = reader.deserialize(&mut serde_json::Deserializer::from_str(source)) {
            panic!("a body is not JSON: {error}");
        }
        document
    }

    pub(super) fn key(&self, index: u32) -> &str {
        &self.strings[self.entries[index as usize].key.range()]
    }

    pub(super) fn text(&self, index: u32) -> &str {
        let entry = &self.entries[index as usize];
        match entry.shape {
            Shape::Boolean(true) => "true",
            Shape::Boolean(false) => "false",
            _ => &self.strings[entry.text.range()],
        }
    }

    pub(super) fn member(&self, object: u32, key: &str) -> Option<u32> {
        let object_entry = Some(&self.entries[object as usize]).filter(|entry| entry.shape == Shape::Object)?;
        let mut index = object + 1;
        while index < object_entry.end {
            let entry = &self.entries[index as usize];
            if entry.key.length as usize == key.len() && self.strings.as_bytes()[entry.key.range()] == *key.as_bytes() {
                return Some(index);
            }
            index = entry.end;
        }
        None
    }

    /// Finds `text` in `source` where the parser has lent it from there, and otherwise appends it.
    fn span(&mut self, source: &str, text: &str) -> Span {
        let mut start = text.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
        if start >= source.len() {
            start = self.strings.len();
            self.strings.push_str(text);
        }
        Span { start: start as u32, length: text.len() as u32 }
    }
}

struct Reader<'a> {
    document: &'a mut Document,
    source: &'a str,
    parent: u32,
    key: Span,
    depth: u32,
}

impl Reader<'_> {
    fn push(&mut self, shape: Shape, text: Span) -> u32 {
        let index = self.document.entries.len() as u32;
        self.document.entries.push(Entry { shape, parent: self.parent, end: index + 1, key: self.key, text });
        index
    }

    fn leaf<E>(mut self, shape: Shape, text: Option<&str>) -> Result<(), E> {
        let text = text.map(|text| self.document.span(self.source, text));
        self.push(shape, text.unwrap_or_default());
        Ok(())
    }

    fn child(&mut self, parent: u32, key: Span) -> Reader<'_> {
        Reader { document: self.document, source: self.source, parent, key, depth: self.depth + 1 }
    }

    fn close(self, index: u32) {
        self.document.entries[index as usize].end = self.document.entries.len() as u32;
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.depth > MAX_DEPTH {
            deserializer.deserialize_ignored_any(IgnoredAny)?;
            return self.leaf(Shape::Null, None);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.leaf(Shape::Null, None)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.leaf(Shape::Boolean(value), None)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.leaf(Shape::Number, Some(&value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.leaf(Shape::Number, Some(&value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.leaf(Shape::Number, serde_json::Number::from_f64(value).map(|number| number.to_string()).as_deref())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.leaf(Shape::Text, Some(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let index = self.push(Shape::List, Span::default());
        while items.next_element_seed(self.child(index, Span::default()))?.is_some() {}
        self.close(index);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let index = self.push(Shape::Object, Span::default());
        while let Some(key) = members.next_key_seed(Key { document: self.document, source: self.source })? {
            members.next_value_seed(self.child(index, key))?;
        }
        self.close(index);
        Ok(())
    }
}

struct Key<'a> {
    document: &'a mut Document,
    source: &'a str,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Span;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Span, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Span;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Span, E> {
        Ok(self.document.span(self.source, key))
    }
}

//! A parsed JSON text as one flat table.
//!
//! A batch may hold 100,000 bodies. A tree of maps would take several times the memory, and could not say
//! where a value came from.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// What lies deeper reads as null, which keeps the parser within its own limit.
const MAX_DEPTH: u32 = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    /// In document order, so a value's descendants follow it.
    pub(super) entries: Vec<Entry>,
    /// Every key, string and number, unescaped.
    strings: String,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) shape: Shape,
    pub(super) parent: u32,
    /// The position after its last descendant.
    pub(super) end: u32,
    /// Where its key starts in `strings`. Its text follows, and runs up to the next entry's key.
    key: u32,
    text: u32,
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

impl Document {
    pub(crate) fn parse(text: &str) -> Self {
        let mut document = Self::default();
        let reader = Reader { document: &mut document, parent: 0, key: 0, depth: 0 };
        if let Err(error) = reader.deserialize(&mut serde_json::Deserializer::from_str(text)) {
            panic!("a body is not JSON: {error}");
        }
        document.entries.shrink_to_fit();
        document.strings.shrink_to_fit();
        document
    }

    pub(super) fn key(&self, index: u32) -> &str {
        let entry = &self.entries[index as usize];
        &self.strings[entry.key as usize..entry.text as usize]
    }

    pub(super) fn text(&self, index: u32) -> &str {
        let end = self.entries.get(index as usize + 1).map_or(self.strings.len(), |next| next.key as usize);
        &self.strings[self.entries[index as usize].text as usize..end]
    }
}

struct Reader<'a> {
    document: &'a mut Document,
    parent: u32,
    key: u32,
    depth: u32,
}

impl Reader<'_> {
    fn push(&mut self, shape: Shape, text: &str) -> u32 {
        let Document { entries, strings } = &mut *self.document;
        let index = entries.len() as u32;
        entries.push(Entry { shape, parent: self.parent, end: index + 1, key: self.key, text: strings.len() as u32 });
        strings.push_str(text);
        index
    }

    fn leaf<E>(mut self, shape: Shape, text: &str) -> Result<(), E> {
        self.push(shape, text);
        Ok(())
    }

    fn child(&mut self, parent: u32, key: usize) -> Reader<'_> {
        Reader { document: self.document, parent, key: key as u32, depth: self.depth + 1 }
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
            return self.leaf(Shape::Null, "");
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
        self.leaf(Shape::Null, "")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.leaf(Shape::Boolean(value), if value { "true" } else { "false" })
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.leaf(Shape::Number, &value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.leaf(Shape::Number, &value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.leaf(Shape::Number, &serde_json::Number::from_f64(value).map(|n| n.to_string()).unwrap_or_default())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.leaf(Shape::Text, value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let index = self.push(Shape::List, "");
        while items.next_element_seed(self.child(index, self.document.strings.len()))?.is_some() {}
        self.close(index);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let index = self.push(Shape::Object, "");
        while let Some(key) = members.next_key_seed(Key(&mut self.document.strings))? {
            members.next_value_seed(self.child(index, key))?;
        }
        self.close(index);
        Ok(())
    }
}

/// Appends a key, and gives its position.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<usize, E> {
        self.0.push_str(key);
        Ok(self.0.len() - key.len())
    }
}

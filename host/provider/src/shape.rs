//! The fields of the kinds that a provider knows by itself, as OpenAPI schemas, for checking what rules ask for.

use std::fmt;

use serde::Serialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};
use serde_json::{Map, Value, json};

/// One schema for each version of a kind.
#[derive(Default, Serialize)]
pub struct Shape {
    pub live: Vec<Value>,
    /// Empty where the input is written like the live object.
    pub desired: Vec<Value>,
    /// Empty where no more is read for a deletion.
    pub deleted: Vec<Value>,
    /// The release that they are from, where a backend may run another.
    pub release: Option<&'static str>,
}

/// The fields that `T` reads, at every depth. Enums, and a type inside itself, are left open.
pub fn schema_of<T: DeserializeOwned>() -> Value {
    describe(|path| T::deserialize(Probe(path)).err().unwrap_or(Found::Open), &mut Vec::new(), &mut Vec::new())
}

/// `path` has the keys down to the value, with any key for an item. `outer` has the structs on that way.
fn describe(probe: fn(&[&'static str]) -> Found, path: &mut Vec<&'static str>, outer: &mut Vec<&'static str>) -> Value {
    let found = probe(path);
    let mut below = |key, outer: &mut _| {
        path.push(key);
        let schema = describe(probe, path, outer);
        path.pop();
        schema
    };
    match found {
        Found::Struct(name, fields) if !outer.contains(&name) => {
            outer.push(name);
            let properties: Map<_, _> = fields.iter().map(|field| ((*field).into(), below(field, outer))).collect();
            outer.pop();
            json!({"properties": properties})
        }
        Found::List => json!({"type": "array", "items": below("", outer)}),
        Found::Map => json!({"additionalProperties": below("", outer)}),
        Found::Scalar(name) => json!({"type": name}),
        Found::Struct(..) | Found::Open => json!({}),
    }
}

/// Leads a type down a path, and fails with what it asks for there. So no value ever has to be made up.
struct Probe<'a>(&'a [&'static str]);

#[derive(Debug)]
enum Found {
    Struct(&'static str, &'static [&'static str]),
    List,
    Map,
    Scalar(&'static str),
    Open,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Found {}

impl de::Error for Found {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Open
    }
}

macro_rules! scalars {
    ($($method:ident $name:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
            Err(Found::Scalar($name))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Found;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found::Open)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        if self.0.is_empty() { Err(Found::List) } else { visitor.visit_seq(self) }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Found> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        if self.0.is_empty() { Err(Found::Map) } else { visitor.visit_map(self) }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Found> {
        if self.0.is_empty() { Err(Found::Struct(name, fields)) } else { visitor.visit_map(self) }
    }

    scalars! {
        deserialize_bool "boolean" deserialize_str "string" deserialize_string "string" deserialize_f64 "number"
        deserialize_i32 "integer" deserialize_i64 "integer" deserialize_u64 "integer"
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 f32 char bytes byte_buf unit unit_struct newtype_struct tuple_struct enum identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Probe<'_> {
    type Error = Found;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Found> {
        de::MapAccess::next_value_seed(self, seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Probe<'_> {
    type Error = Found;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Found> {
        seed.deserialize(StrDeserializer::new(self.0[0])).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Found> {
        seed.deserialize(Probe(&self.0[1..])).and(Err(Found::Open))
    }
}

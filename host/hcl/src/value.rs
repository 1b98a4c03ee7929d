//! Terraform's values.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use orchestrate_input::limits::NESTING;

use super::late::{self, Piece};
use super::{EvalError, Result};

/// The most that one value may weigh: roughly its bytes, were nothing in it shared.
pub(super) const HEAVIEST: usize = 64 << 20;
pub(super) const ITEM_WEIGHT: usize = 64;
/// The smallest map with an entry has room for eleven.
const MAP_WEIGHT: usize = 640;

#[derive(Clone, Debug)]
pub struct Value {
    pub data: Data,
    /// Set on scalars only. It plays no part in comparisons.
    secret: bool,
    weight: usize,
    /// Levels of lists and maps.
    height: u16,
}

/// Tuples are lists here, and objects are maps.
#[derive(Clone, Debug)]
pub enum Data {
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    /// Text with at least one piece that is known only while deploying.
    Late(Rc<[Piece]>),
    List(Rc<[Value]>),
    /// Sorted, unless it holds late text.
    Set(Rc<[Value]>),
    Map(Rc<BTreeMap<String, Value>>),
    /// It can be passed around inside a collection; looking at it gives the error.
    Unknown(EvalError),
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        let sum = |total: usize, more: usize| total.saturating_add(more);
        let content = match &data {
            Data::Text(text) => text.len(),
            Data::Late(pieces) => pieces.iter().map(Piece::weight).fold(0, sum),
            Data::List(items) | Data::Set(items) => items.iter().map(|item| item.weight).fold(0, sum),
            Data::Map(entries) => entries.iter().map(|(key, item)| sum(key.len(), item.weight)).fold(MAP_WEIGHT, sum),
            Data::Unknown(error) => error.message().len(),
            _ => 0,
        };
        let below = match &data {
            Data::List(items) | Data::Set(items) => items.iter().map(|item| item.height).max(),
            Data::Map(entries) => entries.values().map(|item| item.height).max(),
            _ => None,
        };
        let height = below.map_or(0, |height| height.saturating_add(1));
        Self { data, secret: false, weight: sum(content, ITEM_WEIGHT), height }
    }
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $data:expr;)*) => {
        $(impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $data.into()
            }
        })*
    };
}

conversions! {
    bool => |value| Data::Bool(value);
    // Adding zero turns -0 into 0.
    f64 => |value| Data::Number(value + 0.0);
    usize => |value| Data::Number(value as f64);
    &str => |value| Data::Text(value.into());
    String => |value| Data::Text(value.into());
    Piece => |value| Data::Late([value].into());
    EvalError => |value| Data::Unknown(value);
    Vec<Value> => |value| Data::List(value.into());
    BTreeMap<String, Value> => |value| Data::Map(value.into());
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::null(),
            Json::Bool(value) => (*value).into(),
            Json::Number(number) => number.as_f64().unwrap_or_default().into(),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Self::from).collect(),
            Json::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), Self::from(item))).collect(),
        }
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Data::List(items.into_iter().collect()).into()
    }
}

impl FromIterator<(String, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(entries: I) -> Self {
        BTreeMap::from_iter(entries).into()
    }
}

impl Value {
    pub fn null() -> Self {
        Data::Null.into()
    }

    pub fn set(items: impl IntoIterator<Item = Value>) -> Self {
        let mut seen = BTreeSet::new();
        let items = items.into_iter().map(|item| late::unsorted(&item));
        let mut items: Vec<_> = items.filter(|item| seen.insert(item.clone())).collect();
        if !items.iter().any(|item| item.any(&Self::is_late)) {
            items.sort();
        }
        Data::Set(items.into()).into()
    }

    /// Keeps an unknown as a value, for a place that may never be looked at.
    pub fn deferred(result: Result<Value>) -> Result<Value> {
        result.or_else(|error| if error.is_unknown() { Ok(error.into()) } else { Err(error) })
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Every walk through a value relies on these limits, for its time and for its stack.
    pub(super) fn check_size(&self) -> Result<()> {
        if usize::from(self.height) > NESTING {
            return Err(EvalError::fatal(format!("this value is nested more than the limit of {NESTING} levels deep")));
        }
        if self.weight > HEAVIEST { Err(too_large()) } else { Ok(()) }
    }

    /// Collects the items of one value, and stops as soon as that would be too large.
    pub fn bounded(items: impl IntoIterator<Item = Result<Value>>) -> Result<Vec<Value>> {
        let mut weight = 0;
        let weighed = |item: Result<Value>| {
            let item = item?;
            weight = item.weight.saturating_add(weight);
            if weight > HEAVIEST { Err(too_large()) } else { Ok(item) }
        };
        items.into_iter().map(weighed).collect()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_late(&self) -> bool {
        matches!(self.data, Data::Late(_))
    }

    pub fn is_text(&self) -> bool {
        matches!(self.data, Data::Text(_) | Data::Late(_))
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self.data, Data::List(_) | Data::Set(_))
    }

    /// Whether it, or anything inside it, passes `test`.
    pub fn any(&self, test: &dyn Fn(&Value) -> bool) -> bool {
        test(self)
            || match &self.data {
                Data::List(items) | Data::Set(items) => items.iter().any(|item| item.any(test)),
                Data::Map(entries) => entries.values().any(|item| item.any(test)),
                _ => false,
            }
    }

    pub fn is_secret(&self) -> bool {
        self.any(&|value| value.secret)
    }

    /// With every scalar in it marked as sensitive, or unmarked.
    pub fn marked(&self, secret: bool) -> Self {
        let data = match &self.data {
            Data::List(items) => Data::List(items.iter().map(|item| item.marked(secret)).collect()),
            Data::Set(items) => Data::Set(items.iter().map(|item| item.marked(secret)).collect()),
            Data::Map(entries) => {
                Data::Map(Rc::new(entries.iter().map(|(key, item)| (key.clone(), item.marked(secret))).collect()))
            }
            _ => return Self { secret, ..self.clone() },
        };
        Self { data, ..*self }
    }

    /// Marked as sensitive if anything that it was made from is.
    pub fn derived_from<'a>(self, sources: impl IntoIterator<Item = &'a Value>) -> Self {
        if sources.into_iter().any(Self::is_secret) { self.marked(true) } else { self }
    }

    pub fn known(&self) -> Result<&Self> {
        match &self.data {
            Data::Unknown(error) => Err(error.clone()),
            _ => Ok(self),
        }
    }

    /// Fails for an unknown anywhere inside it.
    pub fn wholly_known(&self) -> Result<&Self> {
        match &self.data {
            Data::List(items) | Data::Set(items) => items.iter().try_for_each(|item| item.wholly_known().map(drop))?,
            Data::Map(entries) => entries.values().try_for_each(|item| item.wholly_known().map(drop))?,
            _ => {}
        }
        self.known()
    }

    /// The error for finding this value where `wanted` belongs. It never shows the value.
    pub fn mismatch(&self, wanted: &str) -> EvalError {
        let found = match &self.data {
            Data::Unknown(error) => return error.clone(),
            Data::Null => "null",
            Data::Bool(_) => "a bool",
            Data::Number(_) => "a number",
            Data::Text(_) | Data::Late(_) => "a string",
            Data::List(_) => "a list",
            Data::Set(_) => "a set",
            Data::Map(_) => "a map",
        };
        EvalError::invalid(format!("{wanted} is required, and this is {found}"))
    }

    pub fn text(&self) -> Result<Rc<str>> {
        match &self.data {
            Data::Text(text) => Ok(text.clone()),
            Data::Bool(value) => Ok(value.to_string().into()),
            Data::Number(number) => Ok(number.to_string().into()),
            Data::Late(pieces) => Err(late::not_yet(pieces)),
            _ => Err(self.mismatch("a string")),
        }
    }

    /// As a string, which may still be late.
    pub fn stringified(&self) -> Result<Self> {
        if self.is_text() { Ok(self.clone()) } else { Ok(Self::from(Data::Text(self.text()?)).derived_from([self])) }
    }

    pub fn number(&self) -> Result<f64> {
        match &self.data {
            Data::Number(number) => Ok(*number),
            Data::Text(text) => {
                text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| self.mismatch("a number"))
            }
            Data::Late(pieces) => Err(late::not_yet(pieces)),
            _ => Err(self.mismatch("a number")),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        let number = self.number()?;
        if number.fract() == 0.0 { Ok(number as i64) } else { Err("a whole number is required".into()) }
    }

    pub fn count(&self) -> Result<usize> {
        usize::try_from(self.integer()?).map_err(|_| "the number must not be negative".into())
    }

    pub fn boolean(&self) -> Result<bool> {
        match &self.data {
            Data::Bool(value) => Ok(*value),
            Data::Text(text) if matches!(&**text, "true" | "1") => Ok(true),
            Data::Text(text) if matches!(&**text, "false" | "0") => Ok(false),
            _ => Err(self.mismatch("a bool")),
        }
    }

    /// The items of a list or a set, for a use in which a set's order does not matter.
    pub fn members(&self) -> Result<&[Value]> {
        match &self.data {
            Data::List(items) | Data::Set(items) => Ok(items),
            _ => Err(self.mismatch("a list or a set")),
        }
    }

    /// The items of a list or a set, in Terraform's order.
    pub fn items(&self) -> Result<Vec<Value>> {
        match &self.data {
            Data::Set(items) if items.iter().all(Self::is_text) => Ok(late::sorted(items)),
            _ => self.members().map(<[Value]>::to_vec),
        }
    }

    pub fn entries(&self) -> Result<&BTreeMap<String, Value>> {
        match &self.data {
            Data::Map(entries) => Ok(entries),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// Keys and values, as `for` and `dynamic` see them.
    pub fn pairs(&self) -> Result<Vec<(Value, Value)>> {
        match &self.data {
            Data::Map(entries) => Ok(entries.iter().map(|(key, item)| (key.as_str().into(), item.clone())).collect()),
            Data::Set(_) => Ok(self.items()?.into_iter().map(|item| (item.clone(), item)).collect()),
            Data::List(items) => Ok(items.iter().cloned().enumerate().map(|(at, item)| (at.into(), item)).collect()),
            _ => Err(self.mismatch("a collection")),
        }
    }

    pub fn attribute(&self, name: &str) -> Result<Value> {
        let entries = self.entries().map_err(|error| error.within(format_args!("`.{name}`")))?;
        entries.get(name).ok_or_else(|| format!("this has no attribute `{name}`"))?.known().cloned()
    }

    pub fn index(&self, key: &Value) -> Result<Value> {
        match &self.data {
            Data::List(items) => {
                let missing = || format!("the index is out of range for a list of {}", items.len());
                items.get(key.count()?).ok_or_else(missing)?.known().cloned()
            }
            Data::Map(entries) if key.secret => entries.get(&*key.text()?).cloned().ok_or("no such key".into()),
            Data::Map(_) => self.attribute(&key.text()?),
            _ => Err(self.mismatch("a list or a map")),
        }
    }

    /// `==`, which has no answer between late text and text that it may turn out to be.
    pub fn equals(&self, other: &Value) -> Result<bool> {
        if self.known()?.is_null() || other.known()?.is_null() {
            return Ok(self == other);
        }
        match (&self.wholly_known()?.data, &other.wholly_known()?.data) {
            (Data::Late(pieces), Data::Text(text)) | (Data::Text(text), Data::Late(pieces)) if !text.is_empty() => {
                Err(late::not_yet(pieces))
            }
            _ => Ok(late::unsorted(self) == late::unsorted(other)),
        }
    }

    fn rank(&self) -> u8 {
        match self.data {
            Data::Bool(_) => 0,
            Data::Number(_) => 1,
            Data::Text(_) => 2,
            Data::Late(_) => 3,
            Data::List(_) => 4,
            Data::Set(_) => 5,
            Data::Map(_) => 6,
            Data::Unknown(_) => 7,
            Data::Null => 8,
        }
    }
}

pub(super) fn too_large() -> EvalError {
    EvalError::fatal(format!("this value is larger than the limit of {} MiB", HEAVIEST >> 20))
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.data, &other.data) {
            (Data::Bool(a), Data::Bool(b)) => a.cmp(b),
            (Data::Number(a), Data::Number(b)) => a.total_cmp(b),
            (Data::Text(a), Data::Text(b)) => a.cmp(b),
            (Data::Late(a), Data::Late(b)) => a.cmp(b),
            (Data::List(a), Data::List(b)) | (Data::Set(a), Data::Set(b)) => a.cmp(b),
            (Data::Map(a), Data::Map(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

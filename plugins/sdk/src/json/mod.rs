//! Walking JSON without failing, and knowing where one is.

mod document;

use std::cell::OnceCell;
use std::fmt::{self, Write};

use serde::de::DeserializeOwned;
use serde_json::Value;

use document::{Document, Shape};

const USUAL_PATH_BYTES: usize = 80;

/// JSON text that is parsed when it is first read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Json {
    pub(crate) text: Option<String>,
    document: OnceCell<Document>,
}

impl Json {
    pub(crate) fn new(text: Option<String>) -> Self {
        Self { text, document: OnceCell::new() }
    }

    pub(crate) fn root(&self) -> Field<'_> {
        let Some(text) = &self.text else { return Field::default() };
        Field { place: Some((self.document.get_or_init(|| Document::parse(text)), 0)) }
    }
}

/// A value in a JSON body, or the lack of one. Whatever is missing or of another type reads as nothing.
///
/// ```
/// # use orchestrate_sdk::prelude::*;
/// let pod = testing::object(json!({"kind": "Pod", "spec": {"containers": [{"image": "web"}, {"image": "db"}]}}));
/// assert_eq!(pod.body().at("spec.containers.0.image").text(), Some("web"));
/// assert_eq!(pod.body().at("spec.no.such.field").text(), None);
///
/// let images = pod.body().all("spec.containers[].image");
/// assert_eq!(images[1].pointer(), "/spec/containers/1/image");
/// assert_eq!(images[1].path(), "spec.containers[1].image");
/// ```
#[derive(Clone, Copy, Default)]
pub struct Field<'a> {
    place: Option<(&'a Document, u32)>,
}

impl<'a> Field<'a> {
    /// One member of an object, whatever characters its key has.
    pub fn get(self, key: &str) -> Self {
        Self { place: self.place.and_then(|(document, index)| Some((document, document.member(index, key)?))) }
    }

    /// Follows a dotted path, such as `spec.template.spec`. A number picks an item of a list.
    pub fn at(mut self, mut path: &str) -> Self {
        while self.place.is_some() && !path.is_empty() {
            let (first, rest) = first_step(path);
            (self, path) = (self.step(first), rest);
        }
        self
    }

    /// Every value on a dotted path, in which `name[]` means each item of a list and `*` each member of an object.
    pub fn all(self, path: &str) -> Vec<Self> {
        let mut found = Vec::new();
        self.collect(path, &mut found);
        found
    }

    /// The items of a list.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone + use<'a> {
        self.children(Shape::List)
    }

    /// The keys and values of an object.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> + Clone + use<'a> {
        self.children(Shape::Object).map(|child| (child.key(), child))
    }

    /// The object or list that holds it.
    pub fn parent(self) -> Self {
        let place = self.place.filter(|(_, index)| *index > 0);
        Self { place: place.map(|(document, index)| (document, document.entries[index as usize].parent)) }
    }

    /// Its key in the object that holds it; empty anywhere else.
    pub fn key(self) -> &'a str {
        self.place.map_or("", |(document, index)| document.key(index))
    }

    /// It is there, and is not null.
    pub fn exists(self) -> bool {
        self.shape() != Shape::Null
    }

    /// It is an object.
    pub fn is_object(self) -> bool {
        self.shape() == Shape::Object
    }

    /// It is a list.
    pub fn is_list(self) -> bool {
        self.shape() == Shape::List
    }

    /// It is this string.
    pub fn is(self, text: &str) -> bool {
        self.shape() == Shape::Text && self.scalar() == text
    }

    /// A string that is not empty, since APIs use the empty string for "not set".
    pub fn text(self) -> Option<&'a str> {
        Some(self.scalar()).filter(|text| self.shape() == Shape::Text && !text.is_empty())
    }

    /// A string, number or boolean as it would be printed; empty for anything else.
    pub fn scalar(self) -> &'a str {
        self.place.map_or("", |(document, index)| document.text(index))
    }

    /// A whole number.
    pub fn integer(self) -> Option<i64> {
        let digits = self.scalar();
        digits.strip_suffix(".0").unwrap_or(digits).parse().ok().filter(|_| self.shape() == Shape::Number)
    }

    /// Any number, such as a setting of type duration.
    pub fn number(self) -> Option<f64> {
        serde_json::from_str(self.scalar()).ok().filter(|_| self.shape() == Shape::Number)
    }

    /// A boolean.
    pub fn boolean(self) -> Option<bool> {
        match self.shape() {
            Shape::Boolean(value) => Some(value),
            _ => None,
        }
    }

    /// It is the boolean `true`.
    pub fn is_true(self) -> bool {
        self.boolean() == Some(true)
    }

    /// Its JSON pointer; empty for the root and for what is missing.
    pub fn pointer(self) -> String {
        let mut pointer = String::with_capacity(USUAL_PATH_BYTES);
        self.retrace(&mut |key, position| {
            pointer.push('/');
            match position {
                Some(position) => _ = write!(pointer, "{position}"),
                None if key.bytes().any(|byte| matches!(byte, b'~' | b'/')) => {
                    pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
                }
                None => pointer.push_str(key),
            }
        });
        pointer
    }

    /// Its place as people write it, for reasons and messages: `spec.volumes[0].name`.
    pub fn path(self) -> String {
        let mut path = String::with_capacity(USUAL_PATH_BYTES);
        self.retrace(&mut |key, position| match position {
            Some(position) => _ = write!(path, "[{position}]"),
            None => {
                path.extend((!path.is_empty()).then_some('.'));
                path.push_str(key);
            }
        });
        path
    }

    /// A copy as a [`Value`].
    pub fn to_value(self) -> Value {
        match self.shape() {
            Shape::Null => Value::Null,
            Shape::Boolean(value) => value.into(),
            Shape::Number => self.scalar().parse().map_or(Value::Null, Value::Number),
            Shape::Text => self.scalar().into(),
            Shape::List => self.items().map(Self::to_value).collect(),
            Shape::Object => self.entries().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }

    /// Reads it into a type of your own. What is missing reads as null.
    pub fn parse<T: DeserializeOwned>(self) -> crate::Result<T> {
        serde_json::from_value(self.to_value()).map_err(|error| match self.path() {
            path if path.is_empty() => error.into(),
            path => crate::Error::new(format!("{path}: {error}")),
        })
    }

    fn shape(self) -> Shape {
        self.place.map_or(Shape::Null, |(document, index)| document.entries[index as usize].shape)
    }

    fn children(self, shape: Shape) -> Children<'a> {
        match self.place.filter(|_| self.shape() == shape) {
            Some((document, index)) => {
                Children { next: Some((document, index + 1)), end: document.entries[index as usize].end }
            }
            None => Children { next: None, end: 0 },
        }
    }

    fn step(self, key: &str) -> Self {
        if self.is_list() {
            key.parse().ok().and_then(|n| self.items().nth(n)).unwrap_or_default()
        } else {
            self.get(key)
        }
    }

    fn collect(self, path: &str, found: &mut Vec<Self>) {
        if !self.exists() {
            return;
        }
        if path.is_empty() {
            return found.push(self);
        }
        let (first, rest) = first_step(path);
        let children = match first.strip_suffix("[]") {
            Some("") => self.children(Shape::List),
            Some(key) => self.get(key).children(Shape::List),
            None if first == "*" => self.children(Shape::Object),
            None => return self.step(first).collect(rest, found),
        };
        children.for_each(|child| child.collect(rest, found));
    }

    /// Gives the key, or the position in a list, of each step from the root.
    fn retrace(self, visit: &mut dyn FnMut(&str, Option<usize>)) {
        let (parent, index) = (self.parent(), |field: Self| field.place.map(|(_, index)| index));
        if parent.exists() {
            parent.retrace(visit);
            visit(self.key(), parent.items().position(|item| index(item) == index(self)));
        }
    }
}

/// Paths are short and walked for every resource, and `split_once` takes longer to set up than this to finish.
fn first_step(path: &str) -> (&str, &str) {
    path.bytes().position(|byte| byte == b'.').map_or((path, ""), |dot| (&path[..dot], &path[dot + 1..]))
}

impl fmt::Debug for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.to_value())
    }
}

#[derive(Clone)]
struct Children<'a> {
    next: Option<(&'a Document, u32)>,
    end: u32,
}

impl<'a> Iterator for Children<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        let (document, index) = self.next.filter(|(_, index)| *index < self.end)?;
        self.next = Some((document, document.entries[index as usize].end));
        Some(Field { place: Some((document, index)) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_of_value_survives() {
        let value =
            json!({"a": [1, -2, 2.5, null, true, "", "x\n\"é"], "": {}, "\t": "", "b": {"c": [[], {"d": u64::MAX}]}});
        assert_eq!(Json::new(Some(value.to_string())).root().to_value(), value);
    }

    #[test]
    fn pointers_escape_their_keys() {
        let json = Json::new(Some(json!({"a": {"x/y~z": [0, {"k": 1}]}}).to_string()));
        assert_eq!(json.root().all("a.*.[].k")[0].pointer(), "/a/x~1y~0z/1/k");
    }

    #[test]
    fn another_type_reads_as_nothing() {
        let json = Json::new(Some(json!({"n": 1, "s": "1", "empty": ""}).to_string()));
        let root = json.root();
        assert_eq!((root.get("n").text(), root.get("s").integer(), root.get("empty").text()), (None, None, None));
        assert_eq!((root.items().count(), root.get("n").entries().count()), (0, 0));
        assert_eq!((root.get("n").integer(), root.get("n").number()), (Some(1), Some(1.0)));
    }

    #[test]
    fn deep_nesting_does_not_hide_the_rest() {
        let json = Json::new(Some(format!(r#"{{"deep": {}{}, "name": "web"}}"#, "[".repeat(500), "]".repeat(500))));
        assert!(json.root().get("name").is("web"));
    }
}

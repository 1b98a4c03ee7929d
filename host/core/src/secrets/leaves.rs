//! Walks a body, and says of each scalar where it stands and which credentials it holds.

use serde_json::{Map, Value};

use super::places::{Place, holds_only_terms, is_term, is_tools_annotation};
use crate::credentials::{self, Genre, Hint, Setting, Span, decoded, hint, holds, holds_only_credentials};

/// Anything shorter that reads as base64 is more likely a word.
const SHORTEST_ENCODED: usize = 16;

pub(super) struct Leaf<'a> {
    /// A number's digits. Empty for a boolean and for null.
    pub text: &'a str,
    pub is_string: bool,
    pub place: Place,
    pub credentials: Vec<Span>,
    /// Some in the data of a Secret.
    pub stored: Option<Stored<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub key: &'a str,
    pub is_encoded: bool,
}

/// What the fields above a value say of it.
#[derive(Clone, Copy)]
struct Above<'a> {
    place: Place,
    /// The name that the value goes by, with what that suggests.
    name: &'a str,
    hint: Option<Hint>,
    role: FieldUse,
    /// Only credentials that need no name are looked for.
    is_plain: bool,
    /// It is an application's setting, where `secret` means a value.
    is_setting: bool,
    /// It is a mapping of credentials, whatever their names.
    is_vault: bool,
    stored: Option<Stored<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldUse {
    Field,
    /// A text that names or classifies. The fields below it are ordinary ones again.
    Term,
    Annotations,
    /// A mapping whose keys a user chose, so that `name` is no term there.
    Entries,
}

const TOP: Above<'static> = Above {
    place: Place::Structure,
    name: "",
    hint: None,
    role: FieldUse::Field,
    is_plain: false,
    is_setting: false,
    is_vault: false,
    stored: None,
};

/// Visits every scalar once, in the order of the document.
pub(super) fn walk(value: &Value, visit: &mut dyn FnMut(Leaf<'_>)) {
    TOP.walk(value, visit);
}

/// The same for one annotation, or one option of an application.
pub(super) fn walk_entry(is_annotation: bool, key: &str, value: &Value, visit: &mut dyn FnMut(Leaf<'_>)) {
    let above = match is_annotation {
        true => Above { role: FieldUse::Annotations, ..TOP },
        false => Above { role: FieldUse::Entries, place: Place::Payload, is_setting: true, ..TOP },
    };
    above.below(&Map::new(), key, value).walk(value, visit);
}

impl<'a> Above<'a> {
    fn walk(self, value: &'a Value, visit: &mut dyn FnMut(Leaf<'_>)) {
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    let below = self.below(fields, key, field);
                    match (field, fields.get("command")) {
                        (Value::Array(items), Some(Value::Array(command))) if key == "args" => {
                            below.list(command, items, visit)
                        }
                        _ => below.walk(field, visit),
                    }
                }
            }
            Value::Array(items) => self.list(&[], items, visit),
            scalar => self.scalar(scalar, None, visit),
        }
    }

    /// `command` goes before the items, where they are its arguments.
    fn list(self, command: &[Value], items: &'a [Value], visit: &mut dyn FnMut(Leaf<'_>)) {
        let is_flag = |item: &Value| item.as_str().is_some_and(|text| text.starts_with('-'));
        let mut found = Vec::new();
        if !self.is_plain && command.iter().chain(items).any(is_flag) {
            let text = |item: &Value| {
                item.as_str().map_or_else(|| item.as_number().map(ToString::to_string).unwrap_or_default(), Into::into)
            };
            let arguments: Vec<String> = command.iter().chain(items).map(text).collect();
            found = credentials::in_arguments(arguments.iter().map(String::as_str));
        }
        let mut found =
            found.into_iter().filter_map(|(at, span)| Some((at.checked_sub(command.len())?, span))).peekable();
        for (index, item) in items.iter().enumerate() {
            match found.next_if(|(at, _)| *at == index) {
                Some((_, span)) => self.scalar(item, Some(span), visit),
                None => self.walk(item, visit),
            }
        }
    }

    fn below(self, fields: &'a Map<String, Value>, key: &'a str, value: &Value) -> Self {
        let text_of = |key: &str| fields.get(key).and_then(Value::as_str);
        let mut below = Self { name: key, hint: None, role: FieldUse::Field, ..self };
        if let Some(stored) = self.stored {
            return Self { stored: Some(Stored { key, ..stored }), ..below };
        }
        if self.is_plain {
            return below;
        }
        let is_data = key.eq_ignore_ascii_case("data") || key.eq_ignore_ascii_case("stringData");
        let is_secret =
            || key == "stringData" || text_of("kind").is_some_and(|kind| kind.eq_ignore_ascii_case("Secret"));
        if is_data && is_secret() && !value.is_array() {
            return Self { stored: Some(Stored { key, is_encoded: key == "data" }), ..below };
        }
        let is_only_terms = match self.role {
            FieldUse::Annotations => is_tools_annotation(key),
            FieldUse::Entries => false,
            FieldUse::Field | FieldUse::Term => holds_only_terms(key),
        };
        if is_only_terms {
            return Self { place: Place::Identity, is_plain: true, ..below };
        }
        if matches!(self.role, FieldUse::Field | FieldUse::Term) {
            match key {
                "annotations" => below.role = FieldUse::Annotations,
                "data" | "binaryData" | "options" | "config" | "env" if value.is_object() => {
                    (below.role, below.place, below.is_setting) = (FieldUse::Entries, Place::Payload, true);
                }
                "args" | "command" | "value" | "values" | "valuesObject" | "late-options" => {
                    (below.place, below.is_setting) = (Place::Payload, true);
                }
                "status" | "agent" | "workload" if value.is_object() => below.place = Place::State,
                "message" | "note" | "error" if self.place != Place::Payload => below.place = Place::Message,
                _ if is_term(key) => below.role = FieldUse::Term,
                _ => {}
            }
        }
        // With no Secret named beside it, `secretKey` is no reference into one.
        let names_object =
            |other: &String| ["name", "Name", "Ref", "Secret"].iter().any(|ending| other.ends_with(ending));
        below.is_setting |=
            key == "secretKey" && (fields.contains_key("accessKey") || !fields.keys().any(names_object));
        below.is_vault = value.is_object() && (holds_only_credentials(key) || (is_data && self.name == "secret"));
        (below.name, below.hint) = self.name_of(fields, key, below.role == FieldUse::Term);
        below
    }

    /// The name that the field `key` goes by, with what that suggests.
    fn name_of(self, fields: &'a Map<String, Value>, key: &'a str, is_term: bool) -> (&'a str, Option<Hint>) {
        if key == "value" {
            // `{name: DB_PASSWORD, value: ...}`, a patch's `{path: /password, value: ...}` or `password: {value: ...}`.
            let name = ["name", "key", "path"].iter().find_map(|label| fields.get(*label)?.as_str());
            // Keycloak's `{type: password, value: ...}`.
            let name = fields.get("type").and_then(Value::as_str).filter(|kind| *kind == "password").or(name);
            let name = name.and_then(|name| name.rsplit('/').next());
            return (name.unwrap_or(self.name), name.and_then(hint).or(self.hint));
        }
        if self.is_vault && !is_term {
            return (key, Some(Hint::Token));
        }
        let inherited = match self.hint.filter(|_| !is_term) {
            // `passwords: {admin: ...}`.
            Some(Hint::Password) if self.name.ends_with('s') => return (self.name, self.hint),
            Some(Hint::Secret) if self.name == "secrets" => Some(Hint::Likely),
            Some(hint) if hint <= Hint::Secret => Some(Hint::Possible),
            _ => None,
        };
        (key, hint(key).or(inherited))
    }

    fn scalar(self, value: &Value, argument: Option<Span>, visit: &mut dyn FnMut(Leaf<'_>)) {
        let digits = value.as_number().map(ToString::to_string);
        let text = value.as_str().or(digits.as_deref()).unwrap_or_default();
        let place = match self.role {
            FieldUse::Term => Place::Identity,
            _ if text.contains([' ', '\n']) => self.place.of_sentence(),
            _ => self.place,
        };
        let mut credentials = if self.stored.is_some() { Vec::new() } else { self.credentials(text) };
        if let Some(argument) = argument {
            credentials.push(argument);
            credentials = credentials::merged(credentials);
        }
        visit(Leaf { text, is_string: value.is_string(), place, credentials, stored: self.stored });
    }

    fn credentials(self, text: &str) -> Vec<Span> {
        if self.is_plain {
            return credentials::find_unnamed(text);
        }
        let genre =
            if matches!(self.place, Place::Message | Place::State) { Genre::Message } else { Genre::Configuration };
        let mut inside = credentials::find(text, genre);
        if self.is_setting {
            inside = credentials::merged([inside, credentials::in_variable(self.name, text)].concat());
        }
        let setting = if self.is_setting { Setting::Text } else { Setting::Field };
        // A file that is called `credentials` has harmless lines too.
        let is_file = |hint| hint >= Hint::Secret && !inside.is_empty() && text.trim().contains('\n');
        let is_named = self.hint.is_some_and(|hint| !is_file(hint) && holds(hint, self.name, text, setting));
        let is_encoded = || {
            let plain =
                (text.len() >= SHORTEST_ENCODED && text.len().is_multiple_of(4)).then(|| decoded(text)).flatten();
            plain.is_some_and(|plain| !credentials::find(&plain, genre).is_empty())
        };
        if is_named || (inside.is_empty() && is_encoded()) { std::iter::once(0..text.len()).collect() } else { inside }
    }
}

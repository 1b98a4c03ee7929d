//! A resource's JSON, held as text or as a tree and converted on first need.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::{MASK, Secrets};

/// An immutable JSON document that is cheap to clone.
#[derive(Clone)]
pub struct Body(Arc<Forms>);

struct Forms {
    text: OnceLock<Arc<str>>,
    value: OnceLock<Value>,
    sensitive: Vec<String>,
}

impl Body {
    pub fn new(value: Value) -> Self {
        Self::with_sensitive(value, Vec::new())
    }

    /// Everything at or below the JSON pointers in `sensitive` is masked for plugins and in output.
    pub fn with_sensitive(value: Value, sensitive: Vec<String>) -> Self {
        Self(Arc::new(Forms { text: OnceLock::new(), value: value.into(), sensitive }))
    }

    /// Keeps only the text, which takes a tenth of the tree's memory.
    pub fn compact(value: &Value, sensitive: Vec<String>) -> Self {
        Self(Arc::new(Forms { text: text_of(value).into(), value: OnceLock::new(), sensitive }))
    }

    /// The real content, secrets included.
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| self.parse())
    }

    /// The real content as JSON text, secrets included.
    pub fn json(&self) -> &Arc<str> {
        self.0.text.get_or_init(|| text_of(self.value()))
    }

    pub fn sensitive(&self) -> &[String] {
        &self.0.sensitive
    }

    /// The content with every sensitive field and every known secret masked.
    pub fn masked_value(&self, secrets: &Secrets) -> Value {
        let mut value = self.0.value.get().cloned().unwrap_or_else(|| self.parse());
        for pointer in self.sensitive() {
            if let Some(field) = value.pointer_mut(pointer) {
                blank(field);
            }
        }
        secrets.mask_value(&mut value);
        value
    }

    /// [`Self::masked_value`] as text. Most bodies hold no secret and are passed on as they are.
    pub fn masked_json(&self, secrets: &Secrets) -> Arc<str> {
        if self.sensitive().is_empty() && !secrets.occur_in(self.json()) {
            return self.json().clone();
        }
        text_of(&self.masked_value(secrets))
    }

    fn parse(&self) -> Value {
        let text = self.0.text.get().expect("a body has one form or the other");
        serde_json::from_str(text).expect("readers limit nesting to what serde_json reads back")
    }
}

/// Faster than `to_string`, which goes through the formatting machinery.
fn text_of(value: &Value) -> Arc<str> {
    serde_json::to_string(value).expect("a value always serialises").into()
}

/// Keys stay, so that a rule can still tell which entries a secret has.
fn blank(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(blank),
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Null => {}
        scalar => *scalar = MASK.into(),
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.json() == other.json()
    }
}

// The content may hold secrets, so it stays out of debug output.
impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sensitive_fields_keep_their_keys_and_lose_their_values() {
        let body = Body::compact(&json!({"data": {"pin": 12, "list": ["a"]}, "kind": "K"}), vec!["/data".into()]);
        let masked = body.masked_value(&Secrets::default());
        assert_eq!(masked, json!({"data": {"pin": MASK, "list": [MASK]}, "kind": "K"}));
        assert_eq!(body.value()["data"]["pin"], 12);
    }

    #[test]
    fn a_secret_that_json_escapes_is_masked_in_other_bodies() {
        let secrets = Secrets::default();
        secrets.add("pass\"word\\1");
        let body = Body::new(json!({"url": "db://u:pass\"word\\1@host"}));
        assert_eq!(&*body.masked_json(&secrets), r#"{"url":"db://u:<sensitive>@host"}"#);
    }
}

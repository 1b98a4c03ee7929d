//! A resource's JSON, held as text or as a tree and converted on first need.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::secrets::{Audience, each_scalar, holds_credentials};
use crate::{MASK, Secrets};

/// An immutable JSON document that is cheap to clone.
#[derive(Clone)]
pub struct Body(Arc<Forms>);

struct Forms {
    text: OnceLock<Arc<str>>,
    value: OnceLock<Value>,
    sensitive: Vec<String>,
    holds_credentials: OnceLock<bool>,
}

impl Body {
    pub fn new(value: Value) -> Self {
        Self::with_sensitive(value, Vec::new())
    }

    /// Everything at or below the JSON pointers in `sensitive` is masked for plugins and in output.
    pub fn with_sensitive(value: Value, sensitive: Vec<String>) -> Self {
        Self(Arc::new(Forms {
            text: OnceLock::new(),
            value: value.into(),
            sensitive,
            holds_credentials: OnceLock::new(),
        }))
    }

    /// Keeps only the text, which takes a tenth of the tree's memory.
    pub fn compact(value: &Value, sensitive: Vec<String>) -> Self {
        // With a sensitive field it is masked in any case.
        let may_hold_credentials = !sensitive.is_empty() || holds_credentials(value);
        Self::as_text(value, sensitive, may_hold_credentials)
    }

    /// [`Self::compact`], with the credentials in it added to `secrets`.
    pub fn learnt(value: &Value, sensitive: Vec<String>, secrets: &Secrets) -> Self {
        Self::as_text(value, sensitive, secrets.learn(value))
    }

    /// Adds the credentials in it to `secrets`. A body that has none is searched only once.
    pub fn teach(&self, secrets: &Secrets) {
        if self.0.holds_credentials.get() != Some(&false) {
            let found = secrets.learn(self.value());
            self.0.holds_credentials.get_or_init(|| found);
        }
    }

    fn as_text(value: &Value, sensitive: Vec<String>, holds_credentials: bool) -> Self {
        let (text, holds_credentials) = (text_of(value).into(), holds_credentials.into());
        Self(Arc::new(Forms { text, value: OnceLock::new(), sensitive, holds_credentials }))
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

    /// The content for a diff: every sensitive field, every credential and every copy of a secret is masked.
    pub fn masked_value(&self, secrets: &Secrets) -> Value {
        self.masked(secrets, Audience::People)
    }

    /// The content for a plugin, as text. Most bodies hold no secret and are passed on as they are.
    pub fn masked_json(&self, secrets: &Secrets) -> Arc<str> {
        let holds_credentials = || *self.0.holds_credentials.get_or_init(|| holds_credentials(self.value()));
        if self.sensitive().is_empty() && !holds_credentials() && !secrets.occur_in(self.json()) {
            return self.json().clone();
        }
        text_of(&self.masked(secrets, Audience::Plugins))
    }

    fn masked(&self, secrets: &Secrets, audience: Audience) -> Value {
        let mut value = self.0.value.get().cloned().unwrap_or_else(|| self.parse());
        for pointer in self.sensitive() {
            if let Some(field) = value.pointer_mut(pointer) {
                blank(field);
            }
        }
        secrets.mask_body(&mut value, audience);
        value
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
    each_scalar(value, &mut |scalar| {
        if !scalar.is_null() {
            *scalar = MASK.into();
        }
    });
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

//! Finds the fields of a body that must not be shown.

use orchestrate_core::{Secrets, pointer_to};
use orchestrate_input::is_credential_name;
use serde_json::Value;

/// Collects the sensitive fields of one body, and registers their values so that they are masked everywhere.
pub struct SensitiveFields<'a> {
    secrets: &'a Secrets,
    pub pointers: Vec<String>,
}

impl<'a> SensitiveFields<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, pointers: Vec::new() }
    }

    /// Considers the entry `key` of the map at `parent`. `declared` says that the input marks it as sensitive.
    pub fn consider(&mut self, parent: &str, key: &str, value: &Value, declared: bool) {
        let text = match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // `use-token: true` is a switch, and an empty password hides nothing.
        let is_switch = matches!(text.as_str(), "" | "true" | "false" | "null");
        if declared || (!is_switch && (names_a_secret(key) || text.contains("PRIVATE KEY"))) {
            self.secrets.add(&text);
            self.pointers.push(pointer_to(parent, key));
        }
    }
}

/// Charms take TLS keys in base64, where nothing in the value shows what it is.
fn names_a_secret(key: &str) -> bool {
    let key = key.replace('_', "-");
    is_credential_name(&key) || ["ssl-key", "tls-key", "key-content"].iter().any(|ending| key.ends_with(ending))
}

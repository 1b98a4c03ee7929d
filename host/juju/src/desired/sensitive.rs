//! The fields that the input declares to be sensitive. Credentials in other fields are known by their form.

use orchestrate_core::{Secrets, pointer_to};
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
        self.secrets.learn_option(key, value);
        if declared {
            self.secrets.add(&value.as_str().map_or_else(|| value.to_string(), Into::into));
            self.pointers.push(pointer_to(parent, key));
        }
    }
}

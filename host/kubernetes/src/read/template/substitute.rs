//! `${NAME}` in any text or key, and `${{NAME}}` for a whole value of any type.

use std::collections::BTreeMap;

use orchestrate_input::Allowance;
use orchestrate_input::limits::NESTING;
use serde_json::Value;

use super::holds_placeholder;
use crate::read::TREE_FACTOR;

/// A parameter's value.
pub(super) struct Filling {
    pub text: String,
    /// What one use of it takes in the end. A placeholder may stand for far more than itself.
    pub bytes: usize,
}

impl From<String> for Filling {
    fn from(text: String) -> Self {
        Self { bytes: text.len(), text }
    }
}

pub(super) struct Substitution<'a> {
    pub values: &'a BTreeMap<String, Filling>,
    pub expansion: &'a Allowance,
}

impl Substitution<'_> {
    pub(super) fn apply(&self, value: &mut Value) -> Result<(), String> {
        self.visit(value, NESTING)
    }

    fn visit(&self, value: &mut Value, levels_left: usize) -> Result<(), String> {
        let below = levels_left.saturating_sub(1);
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.visit(item, below))?,
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.visit(&mut field, below)?;
                    fields.insert(self.text(&key)?, field);
                }
            }
            Value::String(text) if text.contains("${") => *value = self.scalar(text, levels_left)?,
            _ => {}
        }
        Ok(())
    }

    fn scalar(&self, text: &str, levels_left: usize) -> Result<Value, String> {
        let whole = text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
        let Some((name, Filling { text: json, bytes })) = whole.and_then(|name| self.values.get_key_value(name)) else {
            return self.text(text).map(Value::from);
        };
        self.expansion.spend(bytes * if json.contains(['[', '{']) { TREE_FACTOR } else { 1 })?;
        if holds_placeholder(json) {
            return Ok(format!("{{{json}}}").into());
        }
        let value = typed(json);
        if height(&value) > levels_left {
            return Err(format!("the value of {name} nests an object more than {NESTING} levels deep"));
        }
        Ok(value)
    }

    /// Values are not searched for further parameters, and unknown names stay as they are.
    fn text(&self, text: &str) -> Result<String, String> {
        let mut parts = text.split("${");
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part.split_once('}').and_then(|(name, rest)| Some((self.values.get(name)?, rest))) {
                Some((value, rest)) => {
                    self.expansion.spend(value.bytes)?;
                    result.extend([&value.text, rest]);
                }
                None => result.extend(["${", part]),
            }
        }
        Ok(result)
    }
}

/// What is not JSON stays text.
pub(super) fn typed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

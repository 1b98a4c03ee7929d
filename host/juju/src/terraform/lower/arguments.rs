//! Reads one instance's arguments, so that a fault says which one it is in.

use std::collections::BTreeMap;
use std::rc::Rc;

use orchestrate_hcl::{EvalError, Result, Value};

use super::lifecycle::Lifecycle;
use crate::desired::naming::check_application_name;
use crate::desired::{Constraints, SensitiveFields, base_of_series, parse_base, parse_constraints};
use crate::terraform::modules::{Declared, Module};
use crate::terraform::schema::{self, Arguments, given};

pub(super) struct Instance<'a> {
    pub module: Module<'a>,
    pub declared: &'a Declared,
    pub address: String,
    pub arguments: &'a Arguments,
    pub lifecycle: &'a Lifecycle,
}

impl Instance<'_> {
    /// Places a fault at the argument `name`.
    pub fn blame<T>(&self, name: &str, result: Result<T>) -> Result<T> {
        result.map_err(|fault| {
            fault.within(format_args!("`{name}` of {}", self.address)).at(|| self.declared.origin_of(name))
        })
    }

    /// None where the argument is missing or null.
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Value) -> Result<T>) -> Result<Option<T>> {
        self.blame(name, given(self.arguments, name).map(read).transpose())
    }

    /// None where it is empty too.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.blame(name, text(self.arguments, name))
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.blame(name, self.text(name)?.ok_or_else(|| EvalError::invalid("it is required")))
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        Ok(self.read(name, Value::boolean)?.unwrap_or_default())
    }

    pub fn block<T>(&self, name: &str, read: impl FnOnce(&Arguments) -> Result<T>) -> Result<Option<T>> {
        self.blame(name, schema::block(self.arguments, name).and_then(|block| block.map(read).transpose()))
    }

    /// A map's entries that are not null.
    pub fn map<T>(&self, name: &str, mut read: impl FnMut(&str, &Value) -> Result<T>) -> Result<BTreeMap<String, T>> {
        let entries = self.read(name, |map| {
            let entries = map.entries()?.iter().filter(|(_, value)| !value.is_null());
            entries
                .map(|(key, value)| Ok((key.clone(), read(key, value).map_err(|fault| fault.within(key))?)))
                .collect()
        });
        Ok(entries?.unwrap_or_default())
    }

    /// A map of strings that is at `/NAME` in the body too.
    pub fn strings(&self, name: &str, sensitive: &mut SensitiveFields) -> Result<BTreeMap<String, String>> {
        self.map(name, |key, value| self.string(&format!("/{name}"), key, value, sensitive))
    }

    pub fn string(&self, parent: &str, key: &str, value: &Value, sensitive: &mut SensitiveFields) -> Result<String> {
        let text = value.text()?.to_string();
        let is_declared = !text.is_empty() && (value.is_secret() || self.module.plan.is_included(&text));
        sensitive.consider(parent, key, &text.as_str().into(), is_declared);
        Ok(text)
    }

    /// Fails if the resources made so far together are too large.
    pub fn check_memory(&self) -> Result<()> {
        self.module.plan.budget.check().map_err(|fault| fault.at(|| self.declared.origin.clone()))
    }

    pub fn sensitive_fields(&self) -> SensitiveFields<'_> {
        SensitiveFields::new(self.module.plan.settings.secrets)
    }

    pub fn model(&self) -> Result<Rc<str>> {
        let name = if self.arguments.contains_key("model") { "model" } else { "model_uuid" };
        self.blame(name, schema::model_of(self.arguments, self.module.plan.settings.model))
    }

    /// Of an application or an offer.
    pub fn name(&self) -> Result<String> {
        let name = self.blame("name", schema::name_of(self.arguments).and_then(|name| name.text()))?;
        self.blame("name", check_application_name(&name).map_err(EvalError::from))?;
        Ok(name.to_string())
    }

    pub fn constraints(&self) -> Result<Option<Constraints>> {
        let parsed = self.text("constraints")?.map(|text| parse_constraints(&text).map_err(EvalError::from));
        self.blame("constraints", parsed.transpose())
    }
}

pub(super) fn text(arguments: &Arguments, name: &str) -> Result<Option<String>> {
    let text = given(arguments, name).map(Value::text).transpose().map_err(|fault| fault.within(name))?;
    Ok(text.filter(|text| !text.is_empty()).map(|text| text.to_string()))
}

/// The items of `a, b`.
pub(super) fn comma_list(arguments: &Arguments, name: &str) -> Result<Vec<String>> {
    let text = text(arguments, name)?.unwrap_or_default();
    Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect())
}

/// From `base`, or else the older `series`.
pub(super) fn base(arguments: &Arguments) -> Result<Option<String>> {
    Ok(match (text(arguments, "base")?, text(arguments, "series")?) {
        (Some(base), _) => Some(parse_base(&base)?),
        (None, Some(series)) if series != "kubernetes" => Some(base_of_series(&series)?),
        _ => None,
    })
}

//! The actions that an `[[input]]` of the project file asks for, since a bundle cannot.

use std::collections::BTreeMap;

use orchestrate_core::directives::AFTER;
use orchestrate_core::{Problem, Reading, Resource, Secrets};
use orchestrate_input::included::{confine, read_plain};
use orchestrate_provider::Input;
use serde::Deserialize;
use serde_json::Value;

use crate::desired::naming::check_application_name;
use crate::desired::{Action, Desired, Options, SensitiveFields};

/// By key.
#[derive(Clone, Default)]
pub(super) struct ProjectActions(BTreeMap<String, ActionTable>);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ActionTable {
    unit: String,
    /// Without one, the key is its name.
    action: Option<String>,
    #[serde(default)]
    args: Options,
    after: Option<After>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum After {
    One(String),
    All(Vec<String>),
}

impl ProjectActions {
    pub fn take(input: &mut Input) -> Result<Self, Problem> {
        let expected = "a table of actions, each with a `unit` and at most an `action`, `args` and `after`";
        Ok(Self(input.take("actions", expected)?.unwrap_or_default()))
    }

    pub fn read(&self, input: &Input, model: &str, secrets: &Secrets, reading: &mut Reading) {
        for (key, entry) in &self.0 {
            match entry.resource(key, input, model, secrets) {
                Ok(resource) => reading.resources.push(resource),
                Err(why) => reading.problems.push(input.error("actions", format!("the action {key}: {why}"))),
            }
        }
    }
}

impl ActionTable {
    fn resource(&self, key: &str, input: &Input, model: &str, secrets: &Secrets) -> Result<Resource, String> {
        if key.is_empty() || !key.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
            return Err("a key has only letters, digits, dashes, underscores and dots".into());
        }
        let application = Action::application_of(&self.unit)?;
        check_application_name(application)?;
        let (mut args, mut sensitive) = (self.args.clone(), SensitiveFields::new(secrets));
        for (name, value) in &mut args {
            let included = included(value, input)?;
            let is_included = included.is_some();
            included.into_iter().for_each(|text| *value = text.into());
            sensitive.consider("/args", name, value, is_included);
        }
        let name = self.action.as_deref().unwrap_or(key).into();
        let body = Action { application: application.into(), unit: self.unit.clone(), name, args, ..Action::default() };
        let mut resource = body.to_resource(model, &Action::name_for(application, key), sensitive.pointers);
        resource.annotations.extend(self.after.clone().map(|after| match after {
            After::One(wait) => (AFTER.into(), wait),
            After::All(waits) => (AFTER.into(), waits.join(", ")),
        }));
        Ok(resource)
    }
}

/// What `include-file://PATH` stands for, as in a bundle. None for any other value.
fn included(value: &Value, input: &Input) -> Result<Option<String>, String> {
    let Some(path) = value.as_str().and_then(|text| text.strip_prefix("include-file://")) else { return Ok(None) };
    let folder = input.folder.join(".");
    let content = read_plain(&confine(&folder.join(path), input.include_folders.iter().chain([&folder]))?)?;
    String::from_utf8(content).map(Some).map_err(|_| format!("{path} is not text"))
}

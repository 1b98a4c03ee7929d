//! Checks a user's settings against what a plugin declares.

use std::collections::BTreeMap;

use orchestrate_core::Problem;
use orchestrate_core::directives::parse_duration;
use orchestrate_core::rules::{Descriptor, SettingType};
use serde_json::{Map, Value};

use crate::ruleset::suggestion;

/// The settings as the plugin gets them: typed, and with its defaults filled in.
pub(crate) fn resolve(descriptor: &Descriptor, given: &BTreeMap<String, Value>, problems: &mut Vec<Problem>) -> Value {
    let plugin = &descriptor.name;
    let declared = || descriptor.settings.iter();
    for name in given.keys().filter(|name| !declared().any(|setting| setting.name == **name)) {
        let hint = suggestion(name, declared().map(|setting| setting.name.as_str()))
            .unwrap_or_else(|| format!("`orchestrate plugin inspect {plugin}` lists its settings"));
        problems.push(Problem::error(format!("the plugin {plugin} has no setting {name}")).hint(hint));
    }
    let mut settings = Map::new();
    for setting in declared() {
        let Some(value) = given.get(&setting.name).or(setting.default.as_ref()) else { continue };
        match convert(value, setting.accepts) {
            Ok(value) => drop(settings.insert(setting.name.clone(), value)),
            Err(wanted) => {
                problems.push(Problem::error(format!("the setting {plugin}.{} takes {wanted}", setting.name)))
            }
        }
    }
    settings.into()
}

/// The command line gives every value as text, so text is read as whatever is wanted.
fn convert(value: &Value, accepts: SettingType) -> Result<Value, &'static str> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    let typed: Value = parsed.unwrap_or_else(|| value.clone());
    match accepts {
        SettingType::Text => value.is_string().then(|| value.clone()).ok_or("text"),
        SettingType::Integer => typed.is_i64().then_some(typed).ok_or("a whole number"),
        SettingType::Boolean => typed.is_boolean().then_some(typed).ok_or("true or false"),
        SettingType::Duration => (typed.as_f64().filter(|seconds| *seconds >= 0.0))
            .or_else(|| Some(parse_duration(typed.as_str()?).ok()?.as_secs_f64()))
            .map(Value::from)
            .ok_or("a duration such as 90s"),
        SettingType::TextList => match (typed, value) {
            (Value::Array(items), _) if items.iter().all(Value::is_string) => Ok(items.into()),
            (_, Value::String(text)) => Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()),
            _ => Err("a list of texts"),
        },
        SettingType::Structured => Ok(typed),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_from_the_command_line_takes_the_declared_type() {
        for (text, accepts, expected) in [
            ("12", SettingType::Text, Ok(json!("12"))),
            ("12", SettingType::Integer, Ok(json!(12))),
            ("1.5", SettingType::Integer, Err("a whole number")),
            ("true", SettingType::Boolean, Ok(json!(true))),
            ("2m", SettingType::Duration, Ok(json!(120.0))),
            ("-1", SettingType::Duration, Err("a duration such as 90s")),
            ("a, b", SettingType::TextList, Ok(json!(["a", "b"]))),
            (r#"{"a":1}"#, SettingType::Structured, Ok(json!({"a": 1}))),
        ] {
            assert_eq!(convert(&json!(text), accepts), expected, "{text}");
        }
    }
}

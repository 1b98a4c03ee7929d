//! Checks what a plugin says of itself.

use std::collections::BTreeSet;

use orchestrate_core::rules::{Capability, Descriptor, KindPattern, Rule, Setting, SettingType};
use serde_json::Value;

use super::describe;
use crate::text::line;
use crate::{LoadError, limits};

const LONGEST_NAME: usize = 64;

pub(crate) fn validate(declared: &describe::Descriptor) -> Result<Descriptor, LoadError> {
    let describe::Descriptor { name, kinds, related_kinds, rules, settings, .. } = declared;
    if kinds.len() + related_kinds.len() + rules.len() + settings.len() > limits::DECLARATIONS {
        return Err(invalid(format!("it has more than {} kinds, rules and settings", limits::DECLARATIONS)));
    }
    check_names("name", [name], is_id, "lower-case letters, digits and dashes")?;
    if name == "orchestrate" {
        return Err(invalid("the name `orchestrate` is that of the host's own rules".into()));
    }
    check_names("rule id", rules.iter().map(|rule| &rule.id), is_id, "lower-case letters, digits and dashes")?;
    let setting_names = settings.iter().map(|setting| &setting.name);
    check_names("setting", setting_names, is_setting_name, "letters, digits, dashes and underscores")?;
    Ok(Descriptor {
        name: name.clone(),
        version: line(declared.version.clone()),
        summary: line(declared.summary.clone()),
        capabilities: capabilities(&declared.capabilities)?,
        kinds: kinds.iter().map(pattern).collect::<Result<_, _>>()?,
        related_kinds: related_kinds.iter().map(pattern).collect::<Result<_, _>>()?,
        rules: rules
            .iter()
            .map(|rule| Rule { id: rule.id.clone(), summary: line(rule.summary.clone()), protective: rule.protective })
            .collect(),
        settings: settings.iter().map(setting).collect::<Result<_, _>>()?,
        states: names(declared, "states")?,
        optional_kinds: names(declared, super::answers::OPTIONAL_KINDS)?.unwrap_or_default(),
        ..Descriptor::default()
    })
}

fn names(declared: &describe::Descriptor, extension: &str) -> Result<Option<Vec<String>>, LoadError> {
    let Some(given) = declared.extensions.iter().find(|it| it.name == extension) else { return Ok(None) };
    let names = serde_json::from_str::<Vec<String>>(&given.value).ok().filter(|it| it.len() <= limits::DECLARATIONS);
    let names = names.ok_or_else(|| invalid(format!("its {extension} are not a list of names")))?;
    Ok(Some(names.into_iter().map(line).collect()))
}

fn invalid(reason: String) -> LoadError {
    LoadError::new(format!("describes itself wrongly: {reason}"))
}

fn is_id(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '-')
}

fn is_setting_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

fn check_names<'a>(
    what: &str,
    names: impl IntoIterator<Item = &'a String>,
    allowed: fn(char) -> bool,
    alphabet: &str,
) -> Result<(), LoadError> {
    let mut seen = BTreeSet::new();
    for name in names {
        if !(1..=LONGEST_NAME).contains(&name.len()) || name.starts_with('-') || !name.chars().all(allowed) {
            return Err(invalid(format!(
                "the {what} `{name}` is not 1 to {LONGEST_NAME} {alphabet}, with no dash first"
            )));
        }
        if !seen.insert(name) {
            return Err(invalid(format!("the {what} `{name}` is declared twice")));
        }
    }
    Ok(())
}

// A capability from a later release may be what keeps something from being deleted, so it is never ignored.
fn capabilities(names: &[String]) -> Result<Vec<Capability>, LoadError> {
    let known = Capability::ALL.map(Capability::name);
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            Err(LoadError::new(format!("lists the capability `{name}`, which this orchestrate does not have"))
                .hint(format!("upgrade orchestrate, or use one of {}", known.join(", "))))
        }
        None => Ok(Capability::ALL.into_iter().filter(|known| names.iter().any(|name| name == known.name())).collect()),
    }
}

fn pattern(declared: &describe::KindPattern) -> Result<KindPattern, LoadError> {
    let describe::KindPattern { provider, group, kind, .. } = declared;
    if provider.is_empty() || kind.is_empty() {
        return Err(invalid("a kind pattern lacks its provider or kind; `*` stands for any".into()));
    }
    if let Some(part) = [provider, group, kind].into_iter().find(|part| part.rfind('*') > Some(0)) {
        return Err(invalid(format!("`{part}` can match nothing, since `*` is a wildcard only at the start")));
    }
    Ok(KindPattern {
        provider: line(provider.clone()),
        group: line(group.clone()),
        kind: line(kind.clone()),
        capabilities: capabilities(&declared.capabilities)?,
    })
}

fn setting(declared: &describe::Setting) -> Result<Setting, LoadError> {
    let accepts = match declared.accepts {
        describe::SettingType::Text => SettingType::Text,
        describe::SettingType::Integer => SettingType::Integer,
        describe::SettingType::Boolean => SettingType::Boolean,
        describe::SettingType::Duration => SettingType::Duration,
        describe::SettingType::TextList => SettingType::TextList,
        describe::SettingType::Structured => SettingType::Structured,
    };
    let name = declared.name.clone();
    let default = declared.default_value.as_deref().map(|json| {
        let value = serde_json::from_str(json).ok().filter(|value| fits(accepts, value));
        value.ok_or_else(|| invalid(format!("the default of the setting `{name}` is not JSON of its type: {json}")))
    });
    Ok(Setting { default: default.transpose()?, name, summary: line(declared.summary.clone()), accepts })
}

fn fits(accepts: SettingType, value: &Value) -> bool {
    match accepts {
        SettingType::Text => value.is_string(),
        SettingType::Integer => value.is_i64(),
        SettingType::Boolean => value.is_boolean(),
        SettingType::Duration => {
            value.as_f64().is_some_and(|seconds| seconds >= 0.0)
                || value.as_str().is_some_and(|text| humantime::parse_duration(text).is_ok())
        }
        SettingType::TextList => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
        SettingType::Structured => true,
    }
}

//! A model's config and constraints.

use serde_json::{Map, Value, json};

use super::{Call, without_nulls};
use crate::client::Lenient;
use crate::simulator::model::Model;
use crate::simulator::settings::Version;
use crate::simulator::{Answer, done, refuse};

const KEYS: &str = "authorized-keys";
const TAGS: &str = "resource-tags";
const TEXTS: [(&str, &str); 12] = [
    ("agent-stream", "released"),
    ("apt-mirror", ""),
    ("charmhub-url", ""),
    ("cloudinit-userdata", ""),
    ("default-base", ""),
    ("default-space", ""),
    ("firewall-mode", "instance"),
    ("image-stream", "released"),
    ("logging-config", "<root>=INFO"),
    ("no-proxy", "127.0.0.1,localhost,::1"),
    (TAGS, ""),
    ("update-status-hook-interval", "5m"),
];
const SWITCHES: [(&str, bool); 6] = [
    ("automatically-retry-hooks", true),
    ("development", false),
    ("disable-telemetry", false),
    ("enable-os-refresh-update", true),
    ("enable-os-upgrade", true),
    ("test-mode", false),
];
const IMMUTABLE: [&str; 4] = ["name", "type", "uuid", "firewall-mode"];

fn built_in(name: &str) -> Option<Value> {
    let text = TEXTS.into_iter().find(|(key, _)| *key == name).map(|(_, text)| text.into());
    text.or_else(|| SWITCHES.into_iter().find(|(key, _)| *key == name).map(|(_, switch)| switch.into()))
}

/// A value in the type that Juju keeps it in.
fn coerce(name: &str, value: &Value) -> Answer {
    match (built_in(name), value.as_str()) {
        (Some(Value::Bool(_)), Some(text)) => match text.to_lowercase().parse::<bool>() {
            Ok(switch) => Ok(switch.into()),
            Err(_) => refuse("", format!("{name}: expected bool, got string({value})")),
        },
        (_, Some(text)) if name == TAGS => {
            let pairs: Option<Vec<_>> = text.split_whitespace().map(|pair| pair.split_once('=')).collect();
            let invalid = || refuse("", format!("{TAGS}: expected \"key=value\", got {value}"));
            pairs.map_or_else(invalid, |pairs| Ok(pairs.into_iter().collect()))
        }
        _ => Ok(value.clone()),
    }
}

impl Model {
    /// What a setting is unless the model sets it, and where that comes from.
    fn inherited(&self, name: &str) -> Option<(Value, &'static str)> {
        let given = self.clock.settings.model_config.iter().rfind(|(key, _)| key == name);
        let given = given.and_then(|(_, text)| coerce(name, &text.as_str().into()).ok());
        given.map(|value| (value, "controller")).or_else(|| Some((built_in(name)?, "default")))
    }

    pub fn setting(&self, name: &str) -> Value {
        match name {
            "name" => self.name.as_str().into(),
            "uuid" => self.uuid.as_str().into(),
            "type" => super::clouds::provider_type(self.kubernetes).into(),
            _ => self.config.get(name).cloned().or_else(|| Some(self.inherited(name)?.0)).unwrap_or_default(),
        }
    }

    pub(super) fn default_base(&self) -> Option<String> {
        let base = crate::desired::parse_base(self.setting("default-base").text());
        base.or_else(|_| crate::desired::base_of_series(self.setting("default-series").text())).ok()
    }

    /// Takes what [`checked`] gave.
    pub(super) fn configure(&mut self, mut config: Map<String, Value>) {
        if let Some(keys) = config.remove(KEYS) {
            self.keys = keys.text().lines().map(str::trim).filter(|key| !key.is_empty()).map(Into::into).collect();
        }
        self.config.extend(config);
    }
}

pub(super) fn checked(config: &Value, version: Version) -> Answer<Map<String, Value>> {
    if version == Version::V4 && config.get(KEYS).is_some() {
        let message = format!("config attributes [{KEYS}] not valid because attributes not allowed in model config");
        return refuse("not valid", message);
    }
    config.entries().map(|(name, value)| Ok((name.clone(), coerce(name, value)?))).collect()
}

/// A value that equals the inherited one is said to be inherited.
pub(super) fn get(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    let given = model.clock.settings.model_config.iter().map(|(name, _)| name).chain(model.config.keys());
    let names = TEXTS.map(|(name, _)| name).into_iter().chain(SWITCHES.map(|(name, _)| name)).chain(IMMUTABLE);
    let entry = |name: &str| {
        let value = model.setting(name);
        let source = model.inherited(name).filter(|(it, _)| *it == value).map_or("model", |(_, source)| source);
        (name.to_owned(), json!({"value": value, "source": source}))
    };
    Ok(json!({"config": given.map(String::as_str).chain(names).map(entry).collect::<Value>()}))
}

pub(super) fn set(mut call: Call) -> Answer {
    let (given, model) = (&call.params["config"], call.model()?);
    if model.version() == Version::V3 && given.get(KEYS).is_some() {
        return refuse("", format!("{KEYS} cannot be set"));
    }
    let config = checked(given, model.version())?;
    if let Some(name) = IMMUTABLE.into_iter().find(|it| config.get(*it).is_some_and(|new| *new != model.setting(it))) {
        return refuse("", format!("cannot change {name} from {} to {}", model.setting(name), config[name]));
    }
    model.configure(config);
    done()
}

pub(super) fn unset(mut call: Call) -> Answer {
    let keys = call.params["keys"].items();
    call.model()?.config.retain(|name, _| !keys.iter().any(|key| key == name));
    done()
}

pub(super) fn constraints(mut call: Call) -> Answer {
    Ok(json!({"constraints": call.model()?.constraints}))
}

pub(super) fn set_constraints(mut call: Call) -> Answer {
    call.model()?.constraints = without_nulls(&call.params["constraints"]);
    done()
}

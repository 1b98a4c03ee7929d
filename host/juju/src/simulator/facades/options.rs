//! An application's two kinds of settings: the options of its charm, and Juju's own.

use serde_json::{Map, Value, json};

use super::Call;
use crate::client::Lenient;
use crate::simulator::charm::{Charm, Setting, parse_yaml};
use crate::simulator::model::{Application, Model};
use crate::simulator::settings::Version;
use crate::simulator::workers::uniter;
use crate::simulator::{Answer, Refused, done, each, refuse};

/// Juju's own, with their types and defaults. All but the first are for Kubernetes, and are gone from 4.0.
const OWN: [(&str, &str, Option<&str>); 14] = [
    ("trust", "bool", Some("false")),
    ("juju-application-path", "string", Some("/")),
    ("juju-external-hostname", "string", None),
    ("kubernetes-ingress-allow-http", "bool", Some("false")),
    ("kubernetes-ingress-class", "string", Some("nginx")),
    ("kubernetes-ingress-ssl-passthrough", "bool", Some("false")),
    ("kubernetes-ingress-ssl-redirect", "bool", Some("false")),
    ("kubernetes-service-annotations", "attrs", None),
    ("kubernetes-service-external-ips", "string", None),
    ("kubernetes-service-externalname", "string", None),
    ("kubernetes-service-loadbalancer-ip", "string", None),
    ("kubernetes-service-loadbalancer-sourceranges", "string", None),
    ("kubernetes-service-target-port", "string", None),
    ("kubernetes-service-type", "string", None),
];

fn own(model: &Model) -> &'static [(&'static str, &'static str, Option<&'static str>)] {
    if model.kubernetes && model.version() < Version::V4 { &OWN } else { &OWN[..1] }
}

/// Checked values, of which null resets.
#[derive(Default)]
pub(super) struct Changes {
    options: Map<String, Value>,
    settings: Map<String, Value>,
}

/// A value in the type of this name. Text is parsed, and all else must have the type already.
fn typed(name: &str, kind: &str, value: &Value, parses_floats: bool) -> Answer {
    let converted = match (kind, value) {
        (_, Value::Null) => Some(Value::Null),
        ("int", Value::String(text)) => text.parse::<i64>().ok().map(Value::from),
        ("int", _) => value.as_i64().map(Value::from),
        ("float", Value::String(text)) => text.parse::<f64>().ok().filter(|_| parses_floats).map(number),
        ("float", _) => value.as_f64().map(number),
        ("boolean" | "bool", Value::String(text)) => match text.as_str() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false.into()),
            _ => None,
        },
        ("boolean" | "bool", _) => value.as_bool().map(Value::from),
        ("attrs", Value::String(text)) => text.split_whitespace().map(|pair| pair.split_once('=')).collect(),
        ("attrs", _) => Some(value.clone()),
        ("secret", Value::String(text)) if !text.is_empty() && !text.starts_with("secret:") => {
            let message = format!("invalid secret URI for option \"{name}\": secret URI {value} not valid");
            return refuse("not valid", message);
        }
        _ => value.as_str().map(Value::from),
    };
    converted.map_or_else(|| refuse("", format!("option \"{name}\" expected {kind}, got {value}")), Ok)
}

/// Go writes a whole float with no fraction.
fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < 1e15 { (float as i64).into() } else { float.into() }
}

impl Changes {
    /// Reads a document of YAML with the application's name as its key, and then a map of texts.
    ///
    /// A deployment on 4.0 takes text for every type but floats.
    pub fn read(model: &Model, charm: &Charm, name: &str, [yaml, texts]: [&Value; 2], deploys: bool) -> Answer<Self> {
        let document = parse_yaml(yaml.text()).unwrap_or_default();
        let parses_floats = !deploys || model.version() < Version::V4;
        let mut changes = Self::default();
        for (name, value) in document[name].entries().chain(texts.entries()) {
            if let Some((_, kind, _)) = own(model).iter().find(|(own, ..)| own == name) {
                changes.settings.insert(name.clone(), typed(name, kind, value, true)?);
                continue;
            }
            let value = match charm.options.as_ref().map(|options| options.get(name)) {
                None => value.clone(),
                Some(Some(option)) => typed(name, &option.kind, value, parses_floats)?,
                Some(None) => return refuse("", format!("unknown option \"{name}\"")),
            };
            changes.options.insert(name.clone(), value);
        }
        Ok(changes)
    }

    /// Units are told only if they would read something else.
    pub fn apply(self, application: &mut Application) {
        let before: Vec<_> = self.options.keys().map(|name| (name.clone(), application.option(name).clone())).collect();
        let settings = application.settings.clone();
        application.options.extend(self.options);
        application.settings.extend(self.settings);
        application.options.retain(|_, value| !value.is_null());
        application.settings.retain(|_, value| !value.is_null());
        let read = |settings: &Map<String, Value>| {
            settings
                .iter()
                .filter(|(_, value)| **value != false)
                .map(|(name, it)| (name.clone(), it.clone()))
                .collect::<Map<_, _>>()
        };
        if std::mem::take(&mut application.has_untold_change)
            || read(&settings) != read(&application.settings)
            || before.iter().any(|(name, old)| application.option(name) != old)
        {
            application.configured += 1;
        }
    }
}

/// Drops the options that the application's new charm lacks, or has with another type.
pub(super) fn carry_over(application: &mut Application) {
    let Some(declared) = &application.charm.options else { return };
    let fitted = |(name, value): (String, Value)| {
        let value = typed(&name, &declared.get(&name)?.kind, &value, true).ok()?;
        Some((name, value))
    };
    application.options = std::mem::take(&mut application.options).into_iter().filter_map(fitted).collect();
}

fn entry(kind: &str, default: &Value, set: Option<&Value>) -> Value {
    let source = match set {
        Some(_) => "user",
        None if default.is_null() => "unset",
        None => "default",
    };
    super::without_nulls(&json!({"type": kind, "source": source, "default": default, "value": set.unwrap_or(default)}))
}

/// An option that is set to its default is said to have its default.
pub(super) fn describe_options(application: &Application) -> Value {
    let Some(declared) = &application.charm.options else {
        return application.options.iter().map(|(name, it)| (name, json!({"value": it, "source": "user"}))).collect();
    };
    let describe = |(name, it): (&String, &Setting)| {
        let default = typed(name, &it.kind, &it.default, true).unwrap_or_else(|_| it.default.clone());
        (name.clone(), entry(&it.kind, &default, application.options.get(name).filter(|set| **set != default)))
    };
    declared.iter().map(describe).collect()
}

pub(super) fn describe_settings(model: &Model, application: &Application) -> Value {
    let describe = |(name, kind, default): &(&'static str, &str, Option<&str>)| {
        let default = typed(name, kind, &(*default).into(), true).unwrap_or_default();
        (*name, entry(kind, &default, application.settings.get(*name).filter(|set| **set != default)))
    };
    own(model).iter().map(describe).collect()
}

fn change(model: &mut Model, name: &str, sources: [&Value; 2]) -> Answer {
    let explain = |refused: Refused| match model.version() {
        Version::V4 if refused.message.starts_with("unknown") => {
            Refused { code: "not valid", ..refused.during("invalid application config") }
        }
        Version::V4 => refused,
        _ => refused.during("parsing settings for application"),
    };
    let changes = Changes::read(model, &model.application(name)?.charm, name, sources, false).map_err(explain)?;
    changes.apply(model.application_mut(name)?);
    uniter::wake_all(model, name);
    done()
}

pub(super) fn set(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["Args"], |it| change(model, it["application"].text(), [&it["config-yaml"], &it["config"]])))
}

pub(super) fn reset(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["Args"], |params| {
        let nulls: Value = params["options"].items().iter().map(|name| (name.text(), Value::Null)).collect();
        let name = params["application"].text();
        let told = model.applications.get(name).map(|it| it.configured);
        let answer = change(model, name, [&Value::Null, &nulls])?;
        // 4.0 leaves the hash that units watch as it was, until options are next set.
        if let Some(told) = told.filter(|_| model.version() == Version::V4) {
            let application = model.application_mut(name)?;
            application.has_untold_change |= std::mem::replace(&mut application.configured, told) != told;
        }
        Ok(answer)
    }))
}

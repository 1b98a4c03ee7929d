//! The API's shapes for what the input describes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::desired::{self, Application, Constraints, Exposure, Machine, Storage};

pub(super) fn base(base: &str) -> Value {
    let (name, channel) = base.split_once('@').unwrap_or((base, ""));
    json!({"name": name, "channel": channel})
}

pub(super) fn machine(machine: &Machine, parent: &str, model_uuid: &str, with_series: bool) -> Value {
    let mut params = json!({
        "jobs": ["JobHostUnits"],
        "constraints": machine.constraints.clone().unwrap_or_default(),
        "disks": machine.disks.iter().map(storage).collect::<Vec<_>>(),
        "container-type": machine.container.as_deref().unwrap_or_default(),
        "parent-id": parent,
    });
    if let Some(wanted) = &machine.base {
        params["base"] = base(wanted);
        if with_series {
            params["series"] = desired::series_of_base(wanted).into();
        }
    }
    if let Some(directive) = &machine.directive {
        params["placement"] = json!({"scope": model_uuid, "directive": directive});
    }
    params
}

fn storage(storage: &Storage) -> Value {
    json!({"Pool": storage.pool.as_deref().unwrap_or_default(), "Size": storage.size.unwrap_or(0), "Count": storage.count})
}

pub(super) fn storage_of(application: &Application) -> Value {
    application.storage.iter().map(|(name, directive)| (name.clone(), storage(directive))).collect()
}

/// Null without devices, as Go would write it.
pub(super) fn devices_of(application: &Application) -> Value {
    let devices = application.devices.iter().map(|(name, device)| {
        (name.clone(), json!({"Type": device.kind, "Count": device.count, "Attributes": device.attributes}))
    });
    if application.devices.is_empty() { Value::Null } else { devices.collect() }
}

pub(super) fn placement_of(application: &Application, model_uuid: &str) -> Value {
    application.node_selector.iter().map(|selector| json!({"scope": model_uuid, "directive": selector})).collect()
}

/// What Juju asks of a machine that it makes for a unit of `application`.
pub(super) fn constraints_with_spaces(application: &Application) -> Constraints {
    let mut constraints = application.constraints.clone().unwrap_or_default();
    let mut spaces = constraints.get("spaces").and_then(Value::as_array).cloned().unwrap_or_default();
    for space in application.bindings.values().filter(|space| !["", "alpha"].contains(&space.as_str())) {
        if !spaces.iter().any(|known| known == space) {
            spaces.push(space.as_str().into());
        }
    }
    constraints.extend((!spaces.is_empty()).then(|| ("spaces".into(), spaces.into())));
    constraints
}

pub(super) fn exposures(exposures: &BTreeMap<String, Exposure>) -> Value {
    let exposure = |it: &Exposure| json!({"expose-to-spaces": it.spaces, "expose-to-cidrs": it.cidrs});
    exposures.iter().map(|(endpoint, it)| (endpoint.clone(), exposure(it))).collect()
}

/// Juju takes every option as text, and converts it by the type that the charm declares.
pub(super) fn option_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The options that have a value and are `chosen`, as text.
pub(super) fn options(all: &desired::Options, chosen: impl Fn(&str, &Value) -> bool) -> BTreeMap<String, String> {
    let set = all.iter().filter(|(name, value)| !value.is_null() && chosen(name, value));
    set.map(|(name, value)| (name.clone(), option_text(value))).collect()
}

/// `[track/]risk[/branch]`, or a bare track.
#[derive(Debug, PartialEq)]
pub(super) struct Channel<'a> {
    pub track: Option<&'a str>,
    pub risk: &'a str,
    pub branch: Option<&'a str>,
}

impl<'a> Channel<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parts = text.split('/').filter(|part| !part.is_empty()).peekable();
        let track = parts.next_if(|part| !["stable", "candidate", "beta", "edge"].contains(part));
        Self { track, risk: parts.next().unwrap_or("stable"), branch: parts.next() }
    }

    /// A channel with no track means the charm's default one, which only the store knows.
    pub fn is_met_by(&self, live: &Self) -> bool {
        let same_track = self.track.is_none_or(|track| track == live.track.unwrap_or("latest"));
        same_track && self.risk == live.risk && self.branch == live.branch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_are_compared_by_meaning() {
        for (wanted, live, met) in [
            ("stable", "latest/stable", true),
            ("stable", "8.0/stable", true),
            ("latest/edge", "edge", true),
            ("yoga", "yoga/stable", true),
            ("yoga", "zed/stable", false),
            ("latest/stable", "8.0/stable", false),
            ("edge", "latest/stable", false),
            ("edge/fix", "latest/edge", false),
        ] {
            assert_eq!(Channel::parse(wanted).is_met_by(&Channel::parse(live)), met, "{wanted} by {live}");
        }
    }
}

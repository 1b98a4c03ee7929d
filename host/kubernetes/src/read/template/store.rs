//! The Secret in which a Template's generated values are kept.

use std::collections::BTreeMap;

use orchestrate_core::directives::AFTER;
use orchestrate_core::{Name, Resource};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::object::text_at;
use crate::read::Parameters;
use crate::read::validate::items;

/// On the Secret: each parameter's pattern, as a JSON object.
pub(super) const PATTERNS: &str = "orchestrate-template/generated";
/// On the Secret: the objects whose data may depend on the values. The rules keep it as long as those.
pub(super) const CLAIMS: &str = "orchestrate-template/claims";

const OPENING: &str = "<generated:";

pub(in crate::read) fn holds_placeholder(text: &str) -> bool {
    text.contains(OPENING)
}

pub(super) fn placeholder(secret: &str, parameter: &str) -> String {
    format!("{OPENING}{secret}:{parameter}>")
}

pub(super) struct Store {
    name: String,
    patterns: BTreeMap<String, String>,
}

impl Store {
    pub(super) fn new(template: &Value, given: &Parameters) -> Self {
        let name =
            text_at(template, "/metadata/name").to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = Some(name[..name.len().min(200)].trim_matches('-')).filter(|name| !name.is_empty());
        let name = format!("{}-generated{}", name.unwrap_or("template"), instance(template, given));
        Self { name, patterns: BTreeMap::new() }
    }

    pub(super) fn placeholder(&mut self, parameter: &str, pattern: &str) -> String {
        self.patterns.insert(parameter.into(), pattern.into());
        placeholder(&self.name, parameter)
    }

    /// The Secret, if any of `resources` holds a generated value. Those are made to wait for it.
    pub(super) fn secret(mut self, resources: &mut [Resource], default_namespace: &str) -> Option<Value> {
        let holds =
            |resource: &Resource, text: &str| resource.desired.as_ref().is_some_and(|body| body.json().contains(text));
        self.patterns.retain(|parameter, _| resources.iter().any(|r| holds(r, &placeholder(&self.name, parameter))));
        let mut users = resources.iter().filter(|resource| holds(resource, OPENING)).peekable();
        users.peek().filter(|_| !self.patterns.is_empty())?;
        let namespace = users.find_map(|user| user.name.namespace.clone()).filter(|name| !holds_placeholder(name));
        let namespace = namespace.unwrap_or_else(|| default_namespace.into());

        let is_its_namespace = |name: &Name| name.namespace.is_none() && name.name == namespace;
        for user in resources.iter_mut().filter(|user| holds(user, OPENING) && !is_its_namespace(&user.name)) {
            let after = user.annotations.entry(AFTER.into()).or_default();
            let separator = if after.trim().is_empty() { "" } else { ", " };
            after.push_str(&format!("{separator}Secret/{namespace}/{} exists", self.name));
        }

        let mut annotations = json!({PATTERNS: json!(self.patterns).to_string()});
        let claims: Vec<_> = resources.iter().filter(|r| holds_data(r)).map(|claim| claim.name.qualified()).collect();
        if !claims.is_empty() {
            annotations[CLAIMS] = claims.join(",").into();
        }
        let values: BTreeMap<_, _> = self.patterns.keys().map(|key| (key, placeholder(&self.name, key))).collect();
        let metadata = json!({"name": self.name, "namespace": namespace, "annotations": annotations});
        Some(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}))
    }
}

fn holds_data(resource: &Resource) -> bool {
    match resource.name.kind.as_str() {
        "PersistentVolumeClaim" => true,
        "StatefulSet" => {
            resource.desired.as_ref().is_some_and(|body| body.value()["spec"]["volumeClaimTemplates"][0].is_object())
        }
        _ => false,
    }
}

/// Tells apart the copies of one Template that were given other names, so that they share no password.
fn instance(template: &Value, given: &Parameters) -> String {
    let names: String = items(&template["objects"]).map(|(_, object)| text_at(object, "/metadata/name")).collect();
    let renaming: BTreeMap<_, _> = items(&template["parameters"])
        .filter_map(|(_, parameter)| {
            let name = text_at(parameter, "/name");
            let value = given.get(name).filter(|&value| value != text_at(parameter, "/value"))?;
            names.contains(&format!("${{{name}}}")).then_some((name, value))
        })
        .collect();
    if renaming.is_empty() {
        return String::new();
    }
    let digest = Sha256::digest(json!(renaming).to_string());
    format!("-{}", hex::encode(&digest[..3]))
}

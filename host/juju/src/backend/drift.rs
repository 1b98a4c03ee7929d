//! How a live application differs from the input, in the input's own terms.

use std::collections::BTreeMap;

use orchestrate_core::pointer_keys;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::link::OpenModel;
use super::records::{self, Digests, Notes, OptionNames};
use super::session::Session;
use super::snapshot::Snapshot;
use super::uploads::{CHARM, Uploads};
use super::wire::{Channel, option_text};
use crate::client::{Lenient, RpcResult, tags};
use crate::desired::{Application, CharmResource, Constraints, Exposure};

/// Stands in a preview for content that the controller holds.
const EARLIER_UPLOAD: &str = "(an earlier upload)";

impl Session {
    /// `wanted`, with the live value in each field that differs and can be changed in place.
    pub async fn current_application(
        &self,
        name: &str,
        wanted: &Application,
        uploads: &Uploads,
        snapshot: &Snapshot,
    ) -> RpcResult<Application> {
        let model = self.link.model().await?;
        let settings = model.connection.repeatable("Application", "Get", json!({"application": name, "branch": ""}));
        let (settings, revisions) = futures::try_join!(settings, resource_revisions(&model, name, wanted))?;
        let notes = self.notes(&tags::application(name));
        let live = &snapshot.applications[name];
        let mut current = wanted.clone();

        let channel = wanted.charm.channel.as_deref().filter(|_| wanted.charm.path.is_none());
        if channel.is_some_and(|wanted| !Channel::parse(wanted).is_met_by(&Channel::parse(&live.charm.channel))) {
            current.charm.channel = Some(live.charm.channel.clone());
        }
        if wanted.charm.revision.is_some() && wanted.charm.path.is_none() {
            current.charm.revision = live.charm.revision;
        }
        read_uploads(&mut current, uploads, &notes, &revisions);
        read_options(&mut current, &settings["config"], &notes);
        current.trust = settings["application-config"]["trust"]["value"].is_true();
        current.constraints = wanted.constraints.as_ref().map(|it| current_constraints(it, &settings["constraints"]));
        for (endpoint, space) in current.bindings.iter_mut().filter(|(_, space)| !space.is_empty()) {
            settings["endpoint-bindings"][endpoint].text().clone_into(space);
        }
        let exposures = live.exposed.then(|| snapshot.exposures[name].clone());
        if exposures.as_ref().map(spelt_out) != wanted.expose.as_ref().map(spelt_out) {
            current.expose = exposures;
        }
        current.units = live.scale.map_or(wanted.units, |scale| scale as usize);
        current.annotations = current_annotations(&wanted.annotations, &notes);
        Ok(current)
    }
}

async fn resource_revisions(model: &OpenModel, name: &str, wanted: &Application) -> RpcResult<BTreeMap<String, u64>> {
    if !wanted.resources.values().any(|resource| matches!(resource, CharmResource::Revision(_))) {
        return Ok(BTreeMap::new());
    }
    let revision = |it: &Value| Some((it["name"].text().to_owned(), it["revision"].as_u64()?));
    Ok(live_resources(model, name).await?.iter().filter(|it| it["origin"] == "store").filter_map(revision).collect())
}

pub(super) async fn live_resources(model: &OpenModel, application: &str) -> RpcResult<Vec<Value>> {
    let entities = json!({"entities": [{"tag": tags::application(application)}]});
    let reply = model.connection.repeatable("Resources", "ListResources", entities).await?;
    Ok(reply["results"][0]["resources"].items().to_vec())
}

fn read_uploads(current: &mut Application, uploads: &Uploads, notes: &Notes, revisions: &BTreeMap<String, u64>) {
    let Digests { digests: recorded } = records::decode(notes, records::UPLOADS).unwrap_or_default();
    let digests = uploads.digests();
    if digests.get(CHARM) != recorded.get(CHARM) {
        current.charm.path = Some(EARLIER_UPLOAD.into());
    }
    for (name, resource) in &mut current.resources {
        match (&resource, revisions.get(name)) {
            (CharmResource::Revision(_), Some(revision)) => *resource = CharmResource::Revision(*revision),
            (CharmResource::File(_) | CharmResource::Image { .. }, _) if digests.get(name) == recorded.get(name) => {}
            _ => *resource = CharmResource::File(EARLIER_UPLOAD.into()),
        }
    }
}

fn read_options(current: &mut Application, live: &Value, notes: &Notes) {
    let set_by_user = |name: &str| (live[name]["source"] == "user").then(|| live[name]["value"].clone());
    let OptionNames { names: earlier } = records::decode(notes, records::OPTIONS).unwrap_or_default();
    let dropped = earlier.into_iter().filter(|name| !current.options.contains_key(name));
    let dropped: Vec<_> = dropped.filter_map(|name| Some((set_by_user(&name)?, name))).collect();
    for (name, value) in &mut current.options {
        if value.is_null() {
            *value = set_by_user(name).unwrap_or_default();
        } else if !is_same_option(value, &live[name]["value"]) || live[name].is_null() {
            *value = live[name]["value"].clone();
        }
    }
    current.options.extend(dropped.into_iter().map(|(value, name)| (name, value)));
}

/// Compares as Juju would after converting `wanted` to the option's type.
pub(super) fn is_same_option(wanted: &Value, live: &Value) -> bool {
    let text = option_text(wanted);
    match live {
        Value::Null => text.is_empty(),
        Value::Bool(true) => ["true", "t", "1"].contains(&text.to_lowercase().as_str()),
        Value::Bool(false) => ["false", "f", "0"].contains(&text.to_lowercase().as_str()),
        Value::Number(number) => text == number.to_string() || text.parse().ok() == number.as_f64(),
        other => text == option_text(other),
    }
}

/// `wanted` itself when the live ones mean the same. Juju adds an architecture to those that name none.
pub(super) fn current_constraints(wanted: &Constraints, live: &Value) -> Constraints {
    let live = live.as_object().cloned().unwrap_or_default();
    let meaning = |constraints: &Constraints| -> BTreeMap<String, Value> {
        let is_empty = |value: &Value| [Value::Null, json!(0), json!(""), json!([])].contains(value);
        let counts = |name: &String| name != "arch" || wanted.contains_key("arch");
        constraints.clone().into_iter().filter(|(name, value)| !is_empty(value) && counts(name)).collect()
    };
    if meaning(&live) == meaning(wanted) { wanted.clone() } else { live }
}

pub(super) fn current_annotations(wanted: &Notes, live: &Notes) -> Notes {
    let current = |(key, value): (&String, &String)| {
        Some((key.clone(), live.get(key).or(Some(value).filter(|value| value.is_empty()))?.clone()))
    };
    wanted.iter().filter_map(current).collect()
}

/// As Juju stores them: no endpoint means all, and no source means everyone.
pub(super) fn spelt_out(exposures: &BTreeMap<String, Exposure>) -> BTreeMap<String, Exposure> {
    let mut all = exposures.clone();
    if all.is_empty() {
        all.insert(String::new(), Exposure::default());
    }
    for exposure in all.values_mut() {
        if *exposure == Exposure::default() {
            exposure.cidrs = vec!["0.0.0.0/0".into(), "::/0".into()];
        }
        exposure.cidrs.sort();
        exposure.spaces.sort();
    }
    all
}

/// `wanted`, with the current value at each of the JSON pointers that are to be left alone.
pub(super) fn leaving<'a, T: Clone + Serialize + DeserializeOwned>(
    wanted: &T,
    current: &T,
    pointers: impl IntoIterator<Item = &'a String>,
) -> T {
    let (mut merged, current) = (json!(wanted), json!(current));
    for pointer in pointers {
        // Empty fields are left out of a body, so the field may be missing on either side, and its parent too.
        copy(&mut merged, &current, &pointer_keys(pointer));
    }
    serde_json::from_value(merged).unwrap_or_else(|_| wanted.clone())
}

fn copy(into: &mut Value, from: &Value, path: &[String]) {
    let [key, rest @ ..] = path else { return *into = from.clone() };
    let Some(fields) = into.as_object_mut() else { return };
    match from.get(key) {
        Some(from) => copy(fields.entry(key).or_insert(json!({})), from, rest),
        None if rest.is_empty() => _ = fields.remove(key),
        None => fields.get_mut(key).into_iter().for_each(|into| copy(into, &Value::Null, rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_compared_by_the_charms_type() {
        for (wanted, live, same) in [
            (json!("True"), json!(true), true),
            (json!("5"), json!(5), true),
            (json!(0.25), json!(0.25), true),
            (json!("1.50"), json!(1.5), true),
            (json!(5), json!("5"), true),
            (json!(""), json!(null), true),
            (json!("05"), json!("5"), false),
            (json!("yes"), json!(false), false),
            (json!("many"), json!(5), false),
        ] {
            assert_eq!(is_same_option(&wanted, &live), same, "{wanted} and {live}");
        }
    }

    #[test]
    fn ignored_fields_keep_their_live_values() {
        let wanted = json!({"options": {"a": 1, "b": 1, "c": 1}, "trust": true});
        let current = json!({"options": {"a": 2, "b": 2}, "expose": {}});
        let ignored = ["/options/a", "/options/c", "/trust", "/expose"].map(String::from);
        assert_eq!(leaving(&wanted, &current, &ignored), json!({"options": {"a": 2, "b": 1}, "expose": {}}));
    }
}

//! How a live application differs from the input, in the input's own terms.

use std::collections::BTreeMap;

use orchestrate_core::pointer_keys;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::charms::Staging;
use super::deployer::Deployer;
use super::model_connection::OpenModel;
use super::records::{self, Digests, Given, Notes};
use super::snapshot::Snapshot;
use super::uploads::{CHARM, Uploads};
use super::wire::{Channel, option_text};
use super::{given, live};
use crate::client::{Lenient, RpcError, RpcResult, tags};
use crate::desired::{Application, CharmResource, Constraints, Exposure};

/// Stands in a preview for content that the controller holds.
pub(super) const EARLIER_UPLOAD: &str = "(an earlier upload)";
/// The endpoint that stands for all that have no binding of their own.
const DEFAULT: &str = "";

pub(super) struct Comparison {
    /// The input, with the live value in each field that differs and can be changed in place, and with what an
    /// earlier input set and this one drops.
    pub current: Application,
    /// The input, with the endpoints that move along with its default, and with ignored fields as they are.
    pub goal: Application,
    /// The reply to `Application.Get`.
    pub settings: Value,
    pub has_units: bool,
}

impl Comparison {
    pub fn needs_refresh(&self) -> bool {
        self.current.charm != self.goal.charm || self.current.resources != self.goal.resources
    }

    /// A revision that the input has dropped does not count, since any revision may be the store's own.
    pub fn has_stale_resource(&self) -> bool {
        self.current.resources.iter().any(|(name, live)| match self.goal.resources.get(name) {
            Some(wanted) => wanted != live,
            None => !matches!(live, CharmResource::Revision(_)),
        })
    }

    /// The `value`, `default` and `source` of an option.
    pub fn setting(&self, name: &str) -> &Value {
        setting(&self.settings, name)
    }

    /// Whether Juju takes the option for itself, as it does `juju-external-hostname`, and keeps it from the charm.
    pub fn is_jujus_own(&self, name: &str) -> bool {
        self.settings["application-config"].get(name).is_some()
    }
}

fn setting<'a>(settings: &'a Value, name: &str) -> &'a Value {
    settings["application-config"].get(name).unwrap_or(&settings["config"][name])
}

/// `ignored` has JSON pointers to the fields that are left alone.
pub(super) async fn compare(
    deployer: &Deployer,
    staging: Staging<'_>,
    ignored: &[String],
    snapshot: &Snapshot,
) -> RpcResult<Comparison> {
    let Staging { model, name, wanted, uploads } = staging;
    let (live, notes) = (&snapshot.applications[name], deployer.notes(&tags::application(name)));
    let given = given::recorded(deployer, &tags::application(name));
    let recorded: Digests = records::decode(&notes, records::UPLOADS).unwrap_or_default();
    let has_resources = !wanted.resources.is_empty() || !given.resources.is_empty() || !recorded.digests.is_empty();
    let resources = async { if has_resources { live_resources(model, name).await } else { Ok(Vec::new()) } };
    let settings = model.connection.repeatable("Application", "Get", json!({"application": name, "branch": ""}));
    let (settings, resources) = futures::try_join!(settings, resources)?;
    let (mut current, mut goal) = (wanted.clone(), wanted.clone());

    read_charm(&mut current, live, &snapshot.charm_urls[name], uploads, &recorded);
    // Only a pod can move to another base, by a refresh.
    let may_rebase = snapshot.is_caas() && model.connection.major_version().await? >= 3;
    if may_rebase && wanted.charm.base.is_some() && !live.charm.base.is_empty() {
        current.charm.base = Some(live.charm.base.clone());
    }
    read_resources(&mut current, &resources, uploads, &recorded, &given);
    read_options(&mut current, &settings, &given);
    current.trust = settings["application-config"]["trust"]["value"].is_true();
    if let Some(wanted) = &wanted.constraints {
        let live = settings["constraints"].as_object().cloned().unwrap_or_default();
        let inherited = [&model.inherited_constraints().await?, &given.inherited];
        current.constraints = Some(current_constraints(wanted, live, &inherited));
    }
    if given.bindings.contains(DEFAULT) && !goal.bindings.contains_key(DEFAULT) {
        goal.bindings.insert(DEFAULT.into(), default_space(model).await?);
    }
    current.bindings = read_bindings(&mut goal.bindings, &settings["endpoint-bindings"], &given);
    let exposures = live.exposed.then(|| snapshot.exposures[name].clone());
    if exposures.as_ref().map(spelt_out) != wanted.expose.as_ref().map(spelt_out) {
        current.expose = exposures;
    }
    current.units = live.scale.map_or(wanted.units, |scale| scale as usize);
    current.annotations = current_annotations(&wanted.annotations, &notes);
    let goal = leaving(&goal, &current, ignored);
    Ok(Comparison { current, goal, settings, has_units: !live.units.is_empty() })
}

pub(super) async fn live_resources(model: &OpenModel, application: &str) -> RpcResult<Vec<Value>> {
    let entities = json!({"entities": [{"tag": tags::application(application)}]});
    let reply = model.connection.repeatable("Resources", "ListResources", entities).await?;
    RpcError::check(&reply["results"][0]["error"])?;
    Ok(reply["results"][0]["resources"].items().to_vec())
}

async fn default_space(model: &OpenModel) -> RpcResult<String> {
    let reply = model.connection.repeatable("ModelConfig", "ModelGet", json!({})).await?;
    Ok(reply["config"]["default-space"]["value"].as_str().filter(|it| !it.is_empty()).unwrap_or("alpha").into())
}

fn read_charm(current: &mut Application, live: &live::Application, url: &str, uploads: &Uploads, recorded: &Digests) {
    let charm = &mut current.charm;
    if charm.path.is_some() {
        let is_replaced = !live.charm.local || recorded.stored.get(CHARM).is_some_and(|stored| stored != url);
        if is_replaced || uploads.digests().get(CHARM) != recorded.digests.get(CHARM) {
            charm.path = Some(EARLIER_UPLOAD.into());
        }
        return;
    }
    if live.charm.local {
        charm.path = Some(EARLIER_UPLOAD.into());
    }
    if charm.channel.as_ref().is_some_and(|it| !Channel::parse(it).is_met_by(&Channel::parse(&live.charm.channel))) {
        charm.channel = Some(live.charm.channel.clone());
    }
    if charm.revision.is_some() {
        charm.revision = live.charm.revision;
    }
}

fn read_resources(current: &mut Application, live: &[Value], uploads: &Uploads, recorded: &Digests, given: &Given) {
    let digests = uploads.digests();
    let find = |name: &str| live.iter().find(|it| it["name"] == name).unwrap_or(&Value::Null);
    let as_it_is = |live: &Value| match live["revision"].as_u64() {
        Some(revision) if live["origin"] == "store" => CharmResource::Revision(revision),
        _ => CharmResource::File(EARLIER_UPLOAD.into()),
    };
    for (name, resource) in &mut current.resources {
        let (live, fingerprint) = (find(name), find(name)["fingerprint"].text());
        // A controller may store an image's details in a form of its own, whose fingerprint only the record has.
        let is_recorded = digests.get(name).is_some_and(|digest| recorded.digests.get(name) == Some(digest))
            && recorded.stored.get(name).map_or("", String::as_str) == fingerprint;
        if live["origin"] != "upload" || !(is_recorded || uploads.has_fingerprint(name, resource, fingerprint)) {
            *resource = as_it_is(live);
        }
    }
    // A local charm has no store to go back to.
    if current.charm.path.is_none() {
        let is_ours = |name: &str| recorded.stored.get(name).is_none_or(|stored| find(name)["fingerprint"] == **stored);
        let uploaded = recorded.digests.keys().filter(|name| find(name)["origin"] == "upload" && is_ours(name));
        for name in uploaded.chain(given.resources.iter().filter(|name| find(name)["origin"] == "store")) {
            current.resources.entry(name.clone()).or_insert_with(|| as_it_is(find(name)));
        }
    }
}

fn read_options(current: &mut Application, settings: &Value, given: &Given) {
    let live = |name: &str| setting(settings, name);
    let set_by_user = |name: &str| (live(name)["source"] == "user").then(|| live(name)["value"].clone());
    let dropped = given.names.iter().filter(|name| !current.options.contains_key(*name) && *name != "trust");
    let dropped: Vec<_> = dropped.filter_map(|name| Some((name.clone(), set_by_user(name)?))).collect();
    for (name, value) in &mut current.options {
        if value.is_null() {
            *value = set_by_user(name).unwrap_or_default();
        } else if !is_same_option(value, &live(name)["value"]) || live(name).is_null() {
            *value = live(name)["value"].clone();
        }
    }
    current.options.extend(dropped);
}

/// Adds to `goal` the endpoints that are to follow the default, and returns where all of its endpoints are now.
///
/// Juju binds each endpoint when it deploys, and a new default moves none: `juju bind` does that itself.
fn read_bindings(goal: &mut BTreeMap<String, String>, live: &Value, given: &Given) -> BTreeMap<String, String> {
    let old_default = live[DEFAULT].text();
    let default = goal.get(DEFAULT).map_or(old_default, String::as_str).to_owned();
    for (endpoint, space) in live.entries().filter(|(_, space)| **space != default && !default.is_empty()) {
        if space == old_default || given.bindings.contains(endpoint) {
            goal.entry(endpoint.clone()).or_insert(default.clone());
        }
    }
    let now = |(endpoint, space): (&String, &String)| {
        (endpoint.clone(), if space.is_empty() { String::new() } else { live[endpoint].text().into() })
    };
    goal.iter().map(now).collect()
}

/// Compares as Juju would after converting `wanted` to the option's type.
pub(super) fn is_same_option(wanted: &Value, live: &Value) -> bool {
    let text = option_text(wanted);
    match live {
        Value::Null => text.is_empty(),
        Value::Bool(true) => ["true", "t", "1"].contains(&text.to_lowercase().as_str()),
        Value::Bool(false) => ["false", "f", "0"].contains(&text.to_lowercase().as_str()),
        Value::Number(number) => text == number.to_string() || text.parse().ok() == number.as_f64(),
        // Some settings go in as `a=b c=d`, and come back as a map.
        Value::Object(entries) => {
            let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
            pairs.collect::<BTreeMap<_, _>>() == entries.iter().map(|(key, it)| (key.as_str(), it.text())).collect()
        }
        other => text == option_text(other),
    }
}

/// `live`, less what Juju has added by itself and `wanted` does not name: an architecture, and what is `inherited`.
pub(super) fn own_constraints(wanted: &Constraints, mut live: Constraints, inherited: &[&Constraints]) -> Constraints {
    let is_added = |name: &str, value: &Value| name == "arch" || inherited.iter().any(|it| it.get(name) == Some(value));
    live.retain(|name, value| wanted.contains_key(name) || !is_added(name, value));
    live
}

/// `wanted` itself when the live ones mean the same.
pub(super) fn current_constraints(wanted: &Constraints, live: Constraints, inherited: &[&Constraints]) -> Constraints {
    let live = own_constraints(wanted, live, inherited);
    let meaning = |constraints: &Constraints| -> BTreeMap<String, Value> {
        let is_empty = |value: &Value| [Value::Null, json!(0), json!(""), json!([])].contains(value);
        constraints.clone().into_iter().filter(|(_, value)| !is_empty(value)).collect()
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
            (json!("c=d  a=b"), json!({"a": "b", "c": "d"}), true),
            (json!("a=b"), json!({"a": "b", "c": "d"}), false),
            (json!("05"), json!("5"), false),
            (json!("yes"), json!(false), false),
            (json!("many"), json!(5), false),
        ] {
            assert_eq!(is_same_option(&wanted, &live), same, "{wanted} and {live}");
        }
    }

    #[test]
    fn endpoints_follow_a_new_default_unless_somebody_else_has_bound_them() {
        let live = json!({"": "old", "plain": "old", "dropped": "side", "theirs": "side", "named": "old"});
        let mut goal = BTreeMap::from([("".into(), "new".into()), ("named".into(), "old".into())]);
        read_bindings(&mut goal, &live, &Given { bindings: ["dropped".into()].into(), ..Given::default() });
        assert_eq!(json!(goal), json!({"": "new", "plain": "new", "dropped": "new", "named": "old"}));
    }

    #[test]
    fn ignored_fields_keep_their_live_values() {
        let wanted = json!({"options": {"a": 1, "b": 1, "c": 1}, "trust": true});
        let current = json!({"options": {"a": 2, "b": 2}, "expose": {}});
        let ignored = ["/options/a", "/options/c", "/trust", "/expose"].map(String::from);
        assert_eq!(leaving(&wanted, &current, &ignored), json!({"options": {"a": 2, "b": 1}, "expose": {}}));
    }
}

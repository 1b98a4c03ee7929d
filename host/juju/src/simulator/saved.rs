//! A saved status, as the model that a simulation starts with.

use std::sync::Arc;

use orchestrate_core::observed::{Matching, Saved};
use serde_json::Value;

use super::charm::{Charm, Endpoint, EndpointRole};
use super::model::{Application, CharmSource, Life, Model, Saas, split_number};
use super::presumption::presume_machine;
use super::settings::USER;
use super::workers::{charms, pods, scopes, uniter, units};
use super::world::World;
use crate::client::{Lenient, ModelName};

pub(super) fn matching() -> Matching {
    Matching {
        passes: |query, saved| query.kind != "*" || saved.name.kind != "model",
        // Juju numbers these itself, so an input's machine 0 may be any.
        goes_by_name: |name| !["machine", "unit"].contains(&name.kind.as_str()),
        facts: |saved| {
            let models = bodies(saved, "model").filter_map(|(_, model)| model.get("model-type"));
            models.map(|kind| ("model-type".into(), kind.clone())).chain([crate::backend::unsaved_fields()]).collect()
        },
        ..Matching::default()
    }
}

fn bodies<'a>(saved: &'a Saved, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    saved.of_kind("", kind, None).filter_map(|it| Some((it.name.name.as_str(), it.live.as_ref()?.value())))
}

impl World {
    /// A status holds no options, storage or annotations, so the model has none. All its units are active.
    pub fn start_from(&mut self, name: &ModelName, saved: &Saved) {
        let Some((_, described)) = bodies(saved, "model").next() else { return };
        let is_kubernetes = described["model-type"] == "caas";
        let model = self.presume_model(name, is_kubernetes);
        if std::mem::replace(&mut model.is_restored, true) {
            return;
        }
        for (id, machine) in bodies(saved, "machine") {
            presume_machine(model, id);
            model.machines.entry(id.into()).and_modify(|it| it.base = machine["base"].text().into());
        }
        let charms: Vec<_> = bodies(saved, "application").map(|(name, it)| add_application(model, name, it)).collect();
        let mut units: Vec<_> = bodies(saved, "unit").collect();
        units.sort_by_key(|(name, unit)| (unit.get("principal").is_some(), split_number(name)));
        units.into_iter().for_each(|(name, unit)| add_unit(model, name, unit));
        for (name, application) in bodies(saved, "application").filter(|_| is_kubernetes) {
            let scale = application["scale"].as_u64().unwrap_or(model.units_of(name).count() as u64);
            pods::presume_pods(model, name, scale);
        }
        bodies(saved, "saas").for_each(|(name, saas)| add_saas(model, name, saas));
        bodies(saved, "relation").for_each(|(_, relation)| add_relation(model, relation));
        for (name, offer) in bodies(saved, "offer") {
            let (application, endpoints) = (offer["application"].text(), offer["endpoints"].items().iter());
            if model.applications.contains_key(application) {
                let endpoints = endpoints.map(|it| Endpoint::new(it.text(), EndpointRole::Provider, it.text()));
                model.add_offer(name, application, endpoints.collect(), USER);
            }
        }
        charms.into_iter().filter(|charm| charm.subordinate).for_each(|charm| self.store.publish(charm));
    }
}

/// Returns its charm.
fn add_application(model: &mut Model, name: &str, saved: &Value) -> Charm {
    let (given, usual) = (&saved["charm"], CharmSource::presumed(name));
    let charm =
        Charm { subordinate: saved["subordinate"] == true, ..Charm::unknown(given["name"].as_str().unwrap_or(name)) };
    let revision = given["revision"].as_u64().unwrap_or_default();
    let place = if given["local"] == true { "local:".into() } else { format!("ch:{}/", usual.architecture) };
    let source = CharmSource {
        url: format!("{place}{}-{revision}", charm.name),
        channel: given["channel"].as_str().map_or(usual.channel, Into::into),
        revision,
        base: given["base"].as_str().map_or(usual.base, Into::into),
        architecture: usual.architecture,
    };
    let held = Arc::new(charm.clone());
    charms::add_charm(model, &source.url, held.clone());
    let mut application = Application::new(held, source, model.clock.now);
    if saved["exposed"] == true {
        application.exposures.insert(String::new(), serde_json::json!({"expose-to-cidrs": ["0.0.0.0/0", "::/0"]}));
    }
    charms::add_application(model, name, application);
    charm
}

fn add_unit(model: &mut Model, name: &str, saved: &Value) {
    let (application, number) = split_number(name);
    if !model.applications.contains_key(application) {
        return;
    }
    let next = model.sequences.entry(format!("unit {application}")).or_default();
    *next = number.saturating_add(1).max(*next);
    let principal = saved["principal"].as_str().filter(|it| model.units.contains_key(*it));
    let machine = principal.map_or(saved["machine"]["id"].text(), |it| &model.units[it].machine).to_owned();
    let leader = model.applications[application].leader.clone().filter(|_| saved["leader"] != true);
    units::insert_unit(model, name, &machine, principal);
    uniter::presume_started(model, name);
    if let Some((application, leader)) = model.applications.get_mut(application).zip(leader) {
        application.leader = Some(leader);
    }
}

fn add_saas(model: &mut Model, name: &str, saved: &Value) {
    let url = saved["url"].text();
    let saas = Saas {
        url: url.into(),
        source_model: String::new(),
        offer: crate::backend::split_url(url).1.into(),
        offer_uuid: String::new(),
        user: USER.into(),
        endpoints: None,
        terminated: None,
        life: Life::Alive,
        created: model.clock.now,
    };
    model.saas.insert(name.into(), saas);
}

fn add_relation(model: &mut Model, saved: &Value) {
    let [first, second] = saved["ends"].items() else { return };
    let exists = |end: &Value| {
        let name = end["application"].text();
        model.applications.contains_key(name) || model.saas.contains_key(name)
    };
    if !exists(first) || !exists(second) {
        return;
    }
    // The requirer comes first. The command's output does not say which that is.
    let requires = |end: &Value| end["role"] == "requirer" || model.is_subordinate(end["application"].text());
    let (requirer, provider) = if requires(second) && !requires(first) { (second, first) } else { (first, second) };
    let container = saved["scope"] == "container";
    let end = |end: &Value, role| {
        let endpoint = Endpoint { container, ..Endpoint::new(end["endpoint"].text(), role, saved["interface"].text()) };
        (end["application"].text().to_owned(), endpoint)
    };
    scopes::add_relation(
        model,
        vec![end(requirer, EndpointRole::Requirer), end(provider, EndpointRole::Provider)],
        container,
    );
}

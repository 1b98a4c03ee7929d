//! Sets up what an input names but does not hold, which a simulation takes to exist.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use orchestrate_core::{Name, Resource};

use super::charm::{Charm, Endpoint, EndpointRole, ResourceMeta};
use super::facades::is_kubernetes;
use super::model::{self, CharmSource, Model, Progress, host_of};
use super::settings::USER;
use super::world::World;
use crate::client::{ModelName, is_uuid};
use crate::desired::{self, Application, CharmResource, Desired, Format, Machine, Offer, Relation};
use crate::simulator::facades::secrets;
use crate::simulator::workers::{charms, provisioner, uniter, units};

impl World {
    /// Prepares for one model's `resources`.
    pub fn presume(&mut self, name: &ModelName, resources: &[Resource]) {
        let applications: BTreeMap<&str, Application> =
            resources.iter().filter_map(|it| Some((it.name.name.as_str(), Application::of(it)?))).collect();
        let relations: Vec<Relation> = resources.iter().filter_map(Relation::of).collect();
        let attachments = guess_attachments(&applications, &relations);
        let subordinates: BTreeSet<&str> = attachments.iter().map(|(subordinate, _)| subordinate.as_str()).collect();
        for (name, application) in &applications {
            self.presume_charm(application, subordinates.contains(name));
        }
        let has_machines = resources.iter().any(|resource| resource.name.kind == Machine::KIND);
        let on_kubernetes = |it: &Application| {
            it.kubernetes || (it.common.format == Format::Terraform && it.charm.name.ends_with("-k8s") && !has_machines)
        };
        let kubernetes = applications.values().any(on_kubernetes);
        if let Some(new) = resources.iter().filter_map(desired::Model::of).find(|model| !model.common.existing) {
            // A client learns the type of a cloud from the models that are on it.
            if let Some(cloud) = new.cloud {
                let sibling = ModelName::parse(&format!("presumed/on-{cloud}"));
                self.presume_model(&sibling, is_kubernetes(&cloud)).cloud = cloud.clone();
            }
            self.expected_types.insert(name.name.clone(), kubernetes);
            return;
        }
        let model = self.presume_model(name, kubernetes);
        model.presumed_attachments.extend(attachments);
        for machine in resources.iter().filter_map(Machine::of).filter(|machine| machine.common.existing) {
            machine.id.iter().for_each(|id| presume_machine(model, id));
        }
        for resource in resources {
            let name = &resource.name.name;
            if desired::Secret::of(resource).is_some_and(|it| it.common.existing) {
                presume_secret(model, name);
            } else if desired::Pool::of(resource).is_some_and(|it| it.common.existing) {
                model.pools.entry(name.clone()).or_insert((name.clone(), serde_json::Value::Null));
            }
        }
        let ends = relations.into_iter().flat_map(|relation| relation.ends).filter(|end| !end.saas);
        let used =
            ends.map(|end| end.application).chain(resources.iter().filter_map(Offer::of).map(|it| it.application));
        let used = used.chain(resources.iter().filter_map(desired::Grant::of).map(|it| it.application));
        let used = used.chain(resources.iter().filter_map(desired::Action::of).map(|it| it.application));
        for name in used.chain(applications.keys().map(ToString::to_string)) {
            if applications.get(name.as_str()).is_none_or(|application| application.common.existing) {
                presume_application(model, &name);
            }
        }
    }

    /// Something outside the input that the user waits for.
    pub fn presume_awaited(&mut self, model: &ModelName, awaited: &Name) {
        match awaited.kind.as_str() {
            "application" => presume_application(self.presume_model(model, false), &awaited.name),
            "machine" => presume_machine(self.presume_model(model, false), &awaited.name),
            "secret" => presume_secret(self.presume_model(model, false), &awaited.name),
            "offer" => self.presume_offer(model, &awaited.name),
            _ => {}
        }
    }

    pub fn presume_offer(&mut self, name: &ModelName, offer: &str) {
        let model = self.presume_model(name, false);
        if !model.offers.contains_key(offer) {
            presume_application(model, offer);
            let endpoints = vec![Endpoint::new(offer, EndpointRole::Provider, "")];
            model.add_offer(offer, offer, endpoints, USER);
        }
    }

    fn presume_charm(&mut self, application: &Application, subordinate: bool) {
        let mut charm = Charm::clone(&self.charm(&application.charm.name));
        if charm.endpoints.is_none() {
            let kind = |resource: &CharmResource| match resource {
                CharmResource::Image { .. } => ResourceMeta::of_kind("oci-image"),
                _ => ResourceMeta::of_kind("file"),
            };
            charm.resources.extend(application.resources.iter().map(|(name, resource)| (name.clone(), kind(resource))));
            charm.subordinate |= subordinate;
            self.store.publish(charm);
        }
    }

    pub fn presume_model(&mut self, wanted: &ModelName, kubernetes: bool) -> &mut Model {
        let is_it = |model: &&Model| {
            model.uuid == wanted.name
                || (model.name == wanted.name && wanted.owner.as_ref().is_none_or(|owner| *owner == model.owner))
        };
        let known = self.models.values().find(is_it).map(|model| model.uuid.clone());
        let uuid = known.as_deref().or(Some(wanted.name.as_str()).filter(|name| is_uuid(name)));
        let model = self.add_model(&wanted.name, wanted.owner.as_deref().unwrap_or(USER), uuid, kubernetes);
        if known.is_none() {
            model.presumes = true;
            model.access.set(USER, "admin");
        }
        model
    }
}

pub(super) fn presume_machine(model: &mut Model, id: &str) {
    host_of(id).into_iter().for_each(|host| presume_machine(model, host));
    let (sequence, number) = id.rsplit_once('/').unwrap_or(("machine", id));
    let next = model.sequences.entry(sequence.into()).or_default();
    *next = number.parse::<u64>().map_or(0, |number| number.saturating_add(1)).max(*next);
    if !model.machines.contains_key(id) {
        model.machines.insert(id.into(), model::Machine { used: true, ..model::Machine::default() });
        provisioner::set_progress(model, id, Progress::Started);
    }
}

fn presume_secret(model: &mut Model, label: &str) {
    if model.secrets.values().all(|secret| secret.label != label) {
        secrets::add_secret(model, label, "", serde_json::json!({"presumed": ""}));
    }
}

fn presume_application(model: &mut Model, name: &str) {
    if model.applications.contains_key(name) || model.saas.contains_key(name) {
        return;
    }
    let (charm, source) = (Arc::new(Charm::unknown(name)), CharmSource::presumed(name));
    charms::add_charm(model, &source.url, charm.clone());
    charms::add_application(model, name, model::Application::new(charm, source, model.clock.now));
    let machine = if model.kubernetes { String::new() } else { model.next("machine").to_string() };
    if !model.kubernetes {
        presume_machine(model, &machine);
    }
    let unit = model.next_unit(name);
    units::insert_unit(model, &unit, &machine, None);
    uniter::presume_started(model, &unit);
}

/// With no store to ask, a bundle's application that has relations and no units is taken for a subordinate. It
/// attaches where it is related by `juju-info`, or else to the first application with units that it is related to.
fn guess_attachments(applications: &BTreeMap<&str, Application>, relations: &[Relation]) -> BTreeSet<(String, String)> {
    let could_be = |it: &Application| {
        it.common.format == Format::Bundle && !it.kubernetes && it.units == 0 && it.constraints.is_none()
    };
    let others = applications.values().filter(|it| !could_be(it));
    let principal_charms: BTreeSet<&str> = others.map(|it| it.charm.name.as_str()).collect();
    // By application: those with units that it is related to, each with whether that is by `juju-info`.
    let mut related = BTreeMap::<&str, Vec<(String, bool)>>::new();
    for Relation { ends: [first, second], .. } in relations {
        let by_info = [first, second].iter().any(|end| end.endpoint.as_deref() == Some("juju-info"));
        for (near, far) in [(first, second), (second, first)] {
            if applications.get(far.application.as_str()).is_some_and(|it| it.units > 0) {
                related.entry(&near.application).or_default().push((far.application.clone(), by_info));
            }
        }
    }
    let mut attachments = BTreeSet::new();
    for (name, application) in applications.iter().filter(|(_, it)| it.charm.path.is_none()) {
        if principal_charms.contains(application.charm.name.as_str()) {
            continue;
        }
        let principals = related.remove(name).unwrap_or_default();
        let any_by_info = principals.iter().any(|(_, by_info)| *by_info);
        let chosen = principals
            .into_iter()
            .enumerate()
            .filter(|(at, (_, by_info))| if any_by_info { *by_info } else { *at == 0 });
        attachments.extend(chosen.map(|(_, (principal, _))| (name.to_string(), principal)));
    }
    attachments
}

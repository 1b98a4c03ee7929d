//! What comes before what. There are no stages: each resource waits only for what it needs itself.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_existing, is_going, offer_key};
use crate::readiness::{unit_activity, unit_error};

pub(crate) struct Edges<'a, 'o> {
    pub batch: &'a Batch,
    pub inventory: Inventory<'a>,
    pub order: &'o mut Order,
}

pub(crate) fn order(batch: &Batch, order: &mut Order) {
    let mut edges = Edges { batch, inventory: Inventory::new(batch), order };
    crate::removals::check(batch, &edges.inventory, edges.order);
    for resource in batch.resources() {
        edges.in_model(resource);
        edges.depends_on(resource);
        match resource.kind() {
            "machine" => edges.machine(resource),
            "application" => edges.late_values(resource, &["late-options.*"]),
            "secret" if is_going(resource) => edges.going_secret(resource),
            "secret" => edges.late_values(resource, &["value.*"]),
            "grant" => edges.grant(resource),
            "action" => {
                edges.late_values(resource, &["late-args.*", "triggers"]);
                edges.action(resource);
            }
            "storage-pool" => edges.pool(resource),
            "unit" => edges.unit(resource),
            "offer" => edges.offer(resource),
            "saas" => edges.saas(resource),
            _ => {}
        }
    }
    edges.relations();
    edges.unplaced_storage();
}

pub(crate) fn needs_existing(dependent: &Resource, needs: impl Into<Node>, rule: &str, reason: &str) -> Edge {
    Edge::new(dependent, needs, rule, reason).gate(Gate::Exists).uses()
}

/// Taken apart piece by piece, an application would lose Juju's guard for its consumers, and on 4.0 its `stop` hooks.
pub(crate) fn goes_with(part: &Resource, application: &Resource) -> Edge {
    let edge = Edge::new(part, application, "whole-application", "Juju removes it with this application");
    edge.gate(Gate::Gone).holds_readiness().preferred()
}

impl<'a> Edges<'a, '_> {
    fn in_model(&mut self, resource: &Resource) {
        if let Some(model) = self.inventory.model.filter(|_| resource.kind() != "model") {
            let uses = !crate::pools::goes_only_with_model(self.batch, resource);
            self.order.add(Edge { uses, ..needs_existing(resource, model, "model-first", "it is in this model") });
        }
    }

    fn depends_on(&mut self, resource: &Resource) {
        if resource.desired().get("format").is("terraform") && resource.kind() != "unit" {
            let key = format!("{} {}", self.batch.target(), resource.key());
            let reason = "Terraform declares it";
            self.order.add(Provision::new(resource, key, "depends-on", reason).gate(Gate::Exists).shared());
        }
        for dependency in resource.desired().get("depends-on").items() {
            let id = dependency.get("id").scalar();
            let key = Node::shared_key(format!("{} {id}", dependency.get("model").scalar()));
            // The provider counts a machine as created once it runs, an action once it has completed, and all else
            // once Juju has accepted it.
            let gate = if id.starts_with("machine/") || id.starts_with("action/") { Gate::Ready } else { Gate::Exists };
            let is_own = |application: &str| id.strip_prefix("application/") == Some(application);
            let mut ends = resource.desired().get("ends").items();
            let goes_along = ends.any(|end| is_own(end.get("application").scalar()))
                || (["grant", "action"].contains(&resource.kind()) && is_own(application_of(resource)));
            let phase = if goes_along { Phase::Apply } else { Phase::Both };
            self.order.add(Edge::new(resource, key, "depends-on", "depends_on names it").gate(gate).phase(phase));
        }
    }

    fn machine(&mut self, machine: &'a Resource) {
        if let Some(host) = self.inventory.machine_under(machine) {
            self.order.add(needs_existing(machine, host, "container-host", "it is a container on this machine"));
            let starts = Edge::new(machine, host, "container-host", "it starts only once its host has");
            self.order.add(starts.holds_readiness().phase(Phase::Apply));
        }
        if !is_going(machine) {
            self.spare(machine);
        }
    }

    /// Juju removes a machine with its last unit. A newcomer prevents that; with none, the machine is made anew.
    fn spare(&mut self, machine: &'a Resource) {
        let tenants = self.inventory.tenants_of(machine);
        let leaving: Vec<_> = tenants.iter().filter(|tenant| tenant.kind() == "unit" && is_going(tenant)).collect();
        if leaving.is_empty() || !self.inventory.staying_on(machine.live()).is_empty() {
            return;
        }
        let newcomer = tenants.iter().find(|tenant| !is_going(tenant));
        for unit in leaving {
            if let Some(newcomer) = newcomer {
                let reason = "Juju would remove the machine that both are on if it were left without a unit";
                self.order.add(Edge::new(*newcomer, *unit, "last-unit", reason).phase(Phase::Handover));
            } else if !is_existing(machine) {
                let reason = "Juju removes the machine with its last unit, so it is made anew afterwards";
                self.order.add(Edge::new(machine, *unit, "last-unit", reason).gate(Gate::Gone));
            }
        }
    }

    /// `paths` lead to the lists of parts in its body.
    fn late_values(&mut self, resource: &'a Resource, paths: &[&str]) {
        let mut parts: Vec<_> = paths.iter().flat_map(|path| resource.desired().all(path)).collect();
        let (mut machines, mut secrets) = (BTreeSet::new(), BTreeSet::new());
        while let Some(part) = parts.pop() {
            parts.extend(part.items().chain(part.at("sorted.items").items()));
            machines.extend(part.at("machine.key").text().map(|key| (key, part.at("machine.field").is("id"))));
            secrets.extend(part.at("secret-id.name").text().or(part.at("random.name").text()));
        }
        for (key, is_id) in machines {
            let Some(machine) = self.inventory.find("machine", key) else { continue };
            let edge =
                Edge::new(resource, machine, "machine-in-option", "an option holds what Juju gives this machine");
            self.order.add(edge.gate(if is_id { Gate::Exists } else { Gate::Ready }).phase(Phase::Apply));
        }
        for secret in secrets.into_iter().filter_map(|name| self.inventory.find("secret", name)) {
            self.order.add(needs_existing(
                resource,
                secret,
                "secret-first",
                "it holds this secret's id or its random value",
            ));
        }
    }

    fn unit(&mut self, unit: &'a Resource) {
        if let Some(machine) = self.inventory.machine_under(unit) {
            let reason = "it is placed on this machine, which must have started";
            self.order.add(Edge::new(unit, machine, "machine-started", reason).uses());
        }
        let Some(application) = self.inventory.find("application", application_of(unit)) else { return };
        // The phase keeps the unit from going first. What is kept still keeps what it uses.
        let needs = needs_existing(unit, application, "unit-application", "it is a unit of this application");
        self.order.add(needs.phase(Phase::Apply));
        if is_going(unit) && is_going(application) {
            self.order.add(goes_with(unit, application));
        }
        if is_going(unit) == is_going(application) {
            self.order.add(
                Edge::new(application, unit, "application-units", "it is one of its units").holds_readiness().uses(),
            );
        } else if is_going(unit) {
            let gone = Edge::new(application, unit, "application-units", "it is a unit too many").gate(Gate::Gone);
            self.order.add(gone.holds_readiness());
            let others = self.inventory.units_of(application.name()).iter();
            // One that an earlier run added may not be up yet. But a unit that is broken itself is no use meanwhile.
            let serves = unit_error(unit.live()).is_none() && !unit.live().get("life").exists();
            let is_down = |it: &Resource| unit_error(it.live()).or_else(|| unit_activity(it.live())).is_some();
            for new in others.filter(|it| !is_going(it) && (!it.has_live() || (serves && is_down(it)))) {
                let edge = Edge::new(*new, unit, "replace-then-remove", "the new unit takes over from the old");
                self.order.add(edge.phase(Phase::Handover).preferred());
            }
        }
    }

    /// The backend leaves such a unit's machine to Juju, which would take any empty one.
    fn unplaced_storage(&mut self) {
        let has_storage = |unit| {
            self.inventory
                .find("application", application_of(unit))
                .is_some_and(|it| it.desired().get("storage").exists())
        };
        let is_unplaced =
            |it: &&'a Resource| it.kind() == "unit" && !it.desired().get("machine").exists() && has_storage(it);
        let new = self.batch.resources().iter().filter(|it| !is_going(it) && !it.has_live());
        let (unplaced, others): (Vec<_>, Vec<_>) = new.partition(is_unplaced);
        if unplaced.is_empty() || self.batch.of_kind("", "machine").next().is_none() {
            return;
        }
        let group = Node::group("machines are taken");
        let edge = |dependent: Node, needs: Node| {
            let reason = "Juju would put a unit with storage and no placement on a machine that is still empty";
            Edge::new(dependent, needs, "storage-unplaced", reason).gate(Gate::Exists).phase(Phase::Apply).preferred()
        };
        for tenant in others.into_iter().filter(|it| it.kind() == "unit" || it.desired().get("host").exists()) {
            self.order.add(edge(group.clone(), tenant.into()));
        }
        for machine in self.batch.of_kind("", "machine").filter(|it| it.intent() == Intent::Pruned) {
            if self.inventory.tenants_of(machine).is_empty() {
                self.order.add(edge(group.clone(), machine.into()).gate(Gate::Gone));
            }
        }
        unplaced.into_iter().for_each(|unit| self.order.add(edge(unit.into(), group.clone())));
    }

    fn offer(&mut self, offer: &'a Resource) {
        if let Some(application) = self.inventory.find("application", application_of(offer)) {
            self.order.add(needs_existing(offer, application, "offer-application", "it offers this application"));
        }
        let models = [self.batch.target(), self.batch.facts().get("model-name").scalar()];
        let keys: BTreeSet<_> = models.iter().map(|model| offer_key(&format!("{model}.{}", offer.name()))).collect();
        for key in keys {
            self.order.add(Provision::new(offer, key, "offer-first", "it is that offer").gate(Gate::Exists).shared());
        }
    }

    fn saas(&mut self, saas: &Resource) {
        let key = Node::shared_key(offer_key(saas.body().get("url").scalar()));
        self.order.add(needs_existing(saas, key, "offer-first", "it consumes this offer"));
        if let Some(old) = self.inventory.earlier_alias(saas) {
            let reason = "it is the same offer, which Juju 4 gives only one name in a model";
            self.order.add(Edge::new(saas, old, "relations-leave-first", reason).gate(Gate::Gone).preferred());
        }
    }
}

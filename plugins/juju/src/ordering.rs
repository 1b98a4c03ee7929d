//! What comes before what. There are no stages: each resource waits only for what it needs itself.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_existing, is_going};

struct Edges<'a, 'o> {
    batch: &'a Batch,
    inventory: Inventory<'a>,
    order: &'o mut Order,
    /// The applications whose leaving units have a group.
    grouped: BTreeSet<&'a str>,
}

pub(crate) fn order(batch: &Batch, order: &mut Order) {
    let mut edges = Edges { batch, inventory: Inventory::new(batch), order, grouped: BTreeSet::new() };
    crate::removals::check(batch, &edges.inventory, edges.order);
    for resource in batch.resources() {
        edges.in_model(resource);
        edges.depends_on(resource);
        match resource.kind() {
            "machine" => edges.machine(resource),
            "application" => edges.late_options(resource),
            "unit" => edges.unit(resource),
            "relation" => edges.relation(resource),
            "offer" => edges.offer(resource),
            "saas" => edges.saas(resource),
            _ => {}
        }
    }
}

fn needs_existing(dependent: &Resource, needs: impl Into<Node>, rule: &str, reason: &str) -> Edge {
    Edge::new(dependent, needs, rule, reason).gate(Gate::Exists).uses()
}

/// The same for every spelling of `[controller:][owner/]model.offer`.
fn offer_key(url: &str) -> String {
    format!("offer/{}", url.rsplit(['/', ':']).next().unwrap_or(url))
}

/// Whether the user holds `relation` back until `application` has come some way. That application is then
/// judged without the relation.
fn is_held_for(relation: &Resource, application: &Resource) -> bool {
    let awaited = relation.annotation("orchestrate/after").unwrap_or_default().split(',');
    let mut ids = awaited.filter_map(|entry| entry.split_whitespace().next());
    ids.any(|id| id.rsplit(':').next() == Some(application.key().as_str()))
}

/// Offline, only the lack of a unit count hints at a subordinate.
fn may_be_subordinate(application: &Resource) -> bool {
    let desired = application.desired();
    let is_unsized = desired.get("format").is("terraform") && !desired.get("sized-by").exists();
    let guess = is_unsized || desired.get("units").integer() == Some(0);
    application.live().get("subordinate").boolean().unwrap_or(guess)
}

impl<'a> Edges<'a, '_> {
    fn in_model(&mut self, resource: &Resource) {
        if let Some(model) = self.inventory.model.filter(|_| resource.kind() != "model") {
            self.order.add(needs_existing(resource, model, "model-first", "it is in this model"));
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
            // The provider counts a machine as created once it runs, and all else once Juju has accepted it.
            let gate = if id.starts_with("machine/") { Gate::Ready } else { Gate::Exists };
            self.order.add(Edge::new(resource, key, "depends-on", "depends_on names it").gate(gate));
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

    fn late_options(&mut self, application: &'a Resource) {
        let mut parts = application.desired().all("late-options.*");
        let mut needed = BTreeSet::new();
        while let Some(part) = parts.pop() {
            parts.extend(part.items().chain(part.at("sorted.items").items()));
            needed.extend(part.at("machine.key").text().map(|key| (key, part.at("machine.field").is("id"))));
        }
        for (key, is_id) in needed {
            let Some(machine) = self.inventory.find("machine", key) else { continue };
            let edge =
                Edge::new(application, machine, "machine-in-option", "an option holds what Juju gives this machine");
            self.order.add(edge.gate(if is_id { Gate::Exists } else { Gate::Ready }).phase(Phase::Apply));
        }
    }

    fn unit(&mut self, unit: &'a Resource) {
        if let Some(machine) = self.inventory.machine_under(unit) {
            let reason = "it is placed on this machine, which must have started";
            self.order.add(Edge::new(unit, machine, "machine-started", reason).uses());
        }
        let Some(application) = self.inventory.find("application", application_of(unit)) else { return };
        self.order.add(needs_existing(unit, application, "unit-application", "it is a unit of this application"));
        if is_going(unit) == is_going(application) {
            self.order.add(
                Edge::new(application, unit, "application-units", "it is one of its units").holds_readiness().uses(),
            );
        } else if is_going(unit) {
            let gone = Edge::new(application, unit, "application-units", "it is a unit too many").gate(Gate::Gone);
            self.order.add(gone.holds_readiness().preferred());
            let others = self.inventory.units_of(application.name()).iter();
            for new in others.filter(|other| !is_going(other) && !other.has_live()) {
                let edge = Edge::new(*new, unit, "replace-then-remove", "the new unit takes over from the old");
                self.order.add(edge.phase(Phase::Handover).preferred());
            }
        }
    }

    fn relation(&mut self, relation: &'a Resource) {
        let ends: Vec<_> = self.inventory.ends_of(relation).collect();
        for end in &ends {
            self.order.add(needs_existing(relation, *end, "relation-ends", "it is one end of the relation"));
            if end.kind() != "application" {
                continue;
            }
            self.leaves_before_units(relation, end.name());
            if is_going(relation) == is_going(end) && !is_existing(end) && !is_held_for(relation, end) {
                let edge = Edge::new(*end, relation, "relations-made", "its status says little until it is related");
                self.order.add(edge.gate(Gate::Exists).holds_readiness().preferred());
                if let Some(other) = ends.iter().find(|other| other.name() != end.name()) {
                    self.follows_principal(end, other);
                }
            }
        }
    }

    /// While its principal has no units yet, a subordinate seems to have all that it needs.
    fn follows_principal(&mut self, subordinate: &Resource, principal: &Resource) {
        if is_going(subordinate) || !may_be_subordinate(subordinate) {
            return;
        }
        for unit in self.inventory.units_of(principal.name()).iter().filter(|unit| !is_going(unit)) {
            let edge = Edge::new(subordinate, *unit, "subordinate", "if it is a subordinate, it may get a unit there");
            self.order.add(edge.gate(Gate::Exists).holds_readiness().preferred().phase(Phase::Apply));
        }
    }

    fn leaves_before_units(&mut self, resource: &Resource, application: &'a str) {
        let mut leaving = self.inventory.units_of(application).iter().filter(|unit| is_going(unit)).peekable();
        if !is_going(resource) || leaving.peek().is_none() {
            return;
        }
        let group = Node::group(format!("{application} is unrelated"));
        let edge = |dependent: Node, needs: Node| {
            let reason = "units run their hooks for a broken relation before they go";
            Edge::new(dependent, needs, "relations-leave-first", reason).phase(Phase::Delete).preferred()
        };
        self.order.add(edge(resource.into(), group.clone()));
        if self.grouped.insert(application) {
            leaving.for_each(|unit| self.order.add(edge(group.clone(), (*unit).into())));
        }
    }

    fn offer(&mut self, offer: &'a Resource) {
        if let Some(application) = self.inventory.find("application", application_of(offer)) {
            self.order.add(needs_existing(offer, application, "offer-application", "it offers this application"));
        }
        self.leaves_before_units(offer, application_of(offer));
        let models = [self.batch.target(), self.batch.facts().get("model-name").scalar()];
        let keys: BTreeSet<_> = models.iter().map(|model| offer_key(&format!("{model}.{}", offer.name()))).collect();
        for key in keys {
            self.order.add(Provision::new(offer, key, "offer-first", "it is that offer").gate(Gate::Exists).shared());
        }
    }

    fn saas(&mut self, saas: &Resource) {
        let key = Node::shared_key(offer_key(saas.body().get("url").scalar()));
        self.order.add(needs_existing(saas, key, "offer-first", "it consumes this offer"));
    }
}

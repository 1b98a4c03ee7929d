//! One model's resources, indexed by what refers to what.
//!
//! What is pruned, or deleted by name, has only a live body, so each reference is read from either.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

type Index<'a> = BTreeMap<&'a str, Vec<&'a Resource>>;

#[derive(Default)]
pub(crate) struct Inventory<'a> {
    pub model: Option<&'a Resource>,
    by_name: BTreeMap<(&'a str, &'a str), &'a Resource>,
    machines_by_id: BTreeMap<&'a str, &'a Resource>,
    units: Index<'a>,
    /// Grants and relations, by their kind and each of their applications.
    parts: BTreeMap<(&'a str, &'a str), Vec<&'a Resource>>,
    /// The units and containers on each machine, by its key.
    tenants: Index<'a>,
    /// The units, by the id of the live machine that they are on.
    residents: Index<'a>,
    /// The saas that go, by their offer.
    leaving_saas: BTreeMap<String, &'a Resource>,
}

impl<'a> Inventory<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let mut inventory = Self { model: batch.of_kind("", "model").next(), ..Self::default() };
        for resource in batch.resources() {
            inventory.by_name.insert((resource.kind(), resource.name()), resource);
        }
        for machine in batch.of_kind("", "machine") {
            inventory.machines_by_id.extend(machine.live().get("id").text().map(|id| (id, machine)));
        }
        for resource in batch.resources() {
            if let Some(machine) = inventory.machine_under(resource) {
                inventory.tenants.entry(machine.name()).or_default().push(resource);
            }
        }
        for unit in batch.of_kind("", "unit") {
            inventory.units.entry(application_of(unit)).or_default().push(unit);
            if let Some(id) = unit.live().at("machine.id").text() {
                inventory.residents.entry(id).or_default().push(unit);
            }
        }
        for part in batch.of_kind("", "grant").chain(batch.of_kind("", "relation")) {
            for owner in part.body().get("ends").items().chain([part.body()]) {
                let Some(application) = owner.get("application").text() else { continue };
                inventory.parts.entry((part.kind(), application)).or_default().push(part);
            }
        }
        let leaving = batch.of_kind("", "saas").filter(|saas| is_going(saas));
        inventory.leaving_saas.extend(leaving.map(|saas| (offer_key(saas.body().get("url").scalar()), saas)));
        inventory
    }

    /// The saas that goes, and that has the same offer as this new one.
    pub fn earlier_alias(&self, saas: &Resource) -> Option<&'a Resource> {
        let found = self.leaving_saas.get(&offer_key(saas.body().get("url").scalar()));
        found.copied().filter(|_| !is_going(saas) && !saas.has_live())
    }

    pub fn find(&self, kind: &'a str, name: &'a str) -> Option<&'a Resource> {
        self.by_name.get(&(kind, name)).copied()
    }

    pub fn machine_with_id(&self, id: &str) -> Option<&'a Resource> {
        self.machines_by_id.get(id).copied()
    }

    /// The machine of a unit, or the host of a container.
    pub fn machine_under(&self, resource: &'a Resource) -> Option<&'a Resource> {
        let (key, id) = match resource.kind() {
            "unit" => (resource.desired().get("machine"), resource.live().at("machine.id")),
            "machine" => (resource.desired().get("host"), resource.live().get("parent")),
            _ => return None,
        };
        key.text().and_then(|key| self.find("machine", key)).or_else(|| self.machine_with_id(id.text()?))
    }

    pub fn units_of(&self, application: &str) -> &[&'a Resource] {
        self.units.get(application).map_or(&[], Vec::as_slice)
    }

    /// An application's grants or relations.
    pub fn parts_of(&self, kind: &'a str, application: &'a str) -> &[&'a Resource] {
        self.parts.get(&(kind, application)).map_or(&[], Vec::as_slice)
    }

    pub fn tenants_of(&self, machine: &Resource) -> &[&'a Resource] {
        self.tenants.get(machine.name()).map_or(&[], Vec::as_slice)
    }

    /// The applications and saas at a relation's ends, where the input has them.
    pub fn ends_of(&self, relation: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        relation.body().get("ends").items().filter_map(|end| {
            let kind = if end.get("saas").is_true() { "saas" } else { "application" };
            self.find(kind, end.get("application").text()?)
        })
    }

    /// The units and containers on a live machine that this run does not remove.
    pub fn staying_on(&self, machine: Field<'a>) -> Vec<String> {
        let residents = self.residents.get(machine.get("id").scalar()).map_or(&[][..], Vec::as_slice);
        let unit_goes = |name: &'a str| {
            let application = self.find("application", name.split('/').next().unwrap_or_default());
            application.is_some_and(is_going)
                || residents.iter().any(|unit| is_going(unit) && unit.live().get("name").is(name))
        };
        let units = texts(machine.get("units")).filter(|name| !unit_goes(name)).map(|name| format!("unit {name}"));
        let containers = texts(machine.get("containers")).filter(|id| !self.machine_with_id(id).is_some_and(is_going));
        units.chain(containers.map(|id| format!("container {id}"))).collect()
    }
}

/// The same for every spelling of `[controller:][owner/]model.offer`.
pub(crate) fn offer_key(url: &str) -> String {
    format!("offer/{}", url.rsplit(['/', ':']).next().unwrap_or(url))
}

/// Of a unit, an offer, a grant or an action.
pub(crate) fn application_of(resource: &Resource) -> &str {
    resource.body().get("application").scalar()
}

pub(crate) fn is_going(resource: &Resource) -> bool {
    resource.intent() != Intent::Present && !is_existing(resource)
}

pub(crate) fn is_existing(resource: &Resource) -> bool {
    resource.desired().get("existing").is_true()
}

/// By its mark, or for another application that declares it too.
pub(crate) fn is_kept(resource: &Resource) -> bool {
    let is_marked = resource.annotation("orchestrate/keep").is_some_and(|it| !it.trim().eq_ignore_ascii_case("false"));
    is_marked || resource.annotation("orchestrate/declared-by").is_some()
}

/// Whether the controller is a Juju 4.
pub(crate) fn is_four(context: &Context) -> bool {
    context.facts().get("version").scalar().starts_with("4.")
}

pub(crate) fn texts<'a>(list: Field<'a>) -> impl Iterator<Item = &'a str> + Clone {
    list.items().filter_map(Field::text)
}

/// The first few of `names`, for a message.
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let names: Vec<T> = names.into_iter().collect();
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

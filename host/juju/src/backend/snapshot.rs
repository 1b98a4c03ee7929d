//! A whole model at one moment, read from the reply to `FullStatus`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use orchestrate_core::Name;
use serde_json::Value;

use super::endpoints::Endpoints;
use super::listings::{Listed, Task};
use super::live::{Application, Charm, End, Life, Live, Machine, Model, Offer, Related, Relation, Saas, Status, Unit};
use crate::client::Lenient;
use crate::desired::{self, Exposure};

#[derive(Debug, Default)]
pub(super) struct Snapshot {
    /// By the controller's clock.
    pub time: Option<Timestamp>,
    /// None while there is no such model.
    pub model: Option<Model>,
    /// Containers too, by id.
    pub machines: BTreeMap<String, Machine>,
    pub applications: BTreeMap<String, Application>,
    /// Subordinate units too.
    pub units: BTreeMap<String, Unit>,
    pub relations: Vec<Relation>,
    /// Positions in `relations`, sorted by the names of their applications.
    by_ends: Vec<usize>,
    /// Those of peer relations too.
    pub relation_ids: BTreeSet<u64>,
    /// By application.
    pub charm_urls: BTreeMap<String, String>,
    pub offers: BTreeMap<String, Offer>,
    pub saas: BTreeMap<String, Saas>,
    pub saas_endpoints: BTreeMap<String, Endpoints>,
    /// By application and then by endpoint.
    pub exposures: BTreeMap<String, BTreeMap<String, Exposure>>,
    pub listed: Arc<Listed>,
    /// Those that the run follows, by id.
    pub tasks: BTreeMap<String, Task>,
    /// By application: the positions of the units that no resource stood for when that was last asked.
    pub strays: Mutex<HashMap<String, Vec<usize>>>,
    /// A run that only watches has matched the input against it.
    pub is_matched: AtomicBool,
}

impl Snapshot {
    /// `subordinate` tells what status cannot: whether an application with no units and no principals is one.
    pub fn of(status: &Value, uuid: &str, subordinate: impl Fn(&str) -> Option<bool>) -> Self {
        let mut snapshot = Self { time: time(status["controller-timestamp"].text()), ..Self::default() };
        for (id, machine) in status["machines"].entries() {
            snapshot.add_machine(id, machine, "");
        }
        snapshot.saas =
            status["remote-applications"].entries().map(|(name, it)| (name.clone(), saas(name, it))).collect();
        let offered = |(name, it): (&String, &Value)| Some((name.clone(), Endpoints::of_offer(&it["endpoints"])?));
        snapshot.saas_endpoints = status["remote-applications"].entries().filter_map(offered).collect();
        snapshot.offers = status["offers"].entries().map(|(name, it)| (name.clone(), offer(name, it))).collect();
        snapshot.relations = status["relations"].items().iter().filter_map(|it| snapshot.relation_of(it)).collect();
        snapshot.by_ends = (0..snapshot.relations.len()).collect();
        snapshot.by_ends.sort_by_key(|&position| pair(&snapshot.relations[position]));
        let caas = status["model"]["type"] == "caas";
        for (name, application) in status["applications"].entries() {
            snapshot.add_application(name, application, caas, subordinate(name));
        }
        for offer in snapshot.offers.values() {
            snapshot.applications.entry(offer.application.clone()).and_modify(|it| it.offers.push(offer.name.clone()));
        }
        snapshot.mark_upgrading(&status["applications"]);
        snapshot.gather_units();
        snapshot.gather_relations();
        snapshot.date_applications(&status["relations"]);
        snapshot.model = Some(snapshot.model_of(&status["model"], uuid));
        snapshot
    }

    pub fn is_caas(&self) -> bool {
        self.model.as_ref().is_some_and(|model| model.model_type == "caas")
    }

    pub fn is_subordinate(&self, application: &str) -> bool {
        self.applications.get(application).is_some_and(|application| application.subordinate == Some(true))
    }

    pub fn units_of(&self, application: &str) -> &[Unit] {
        self.applications.get(application).map_or(&[], |application| &application.units)
    }

    /// Each unit twice: by itself, and within its application.
    pub fn all_units_mut(&mut self) -> impl Iterator<Item = &mut Unit> {
        self.units.values_mut().chain(self.applications.values_mut().flat_map(|application| &mut application.units))
    }

    pub fn has_living_machine(&self, id: &str) -> bool {
        self.machines.get(id).is_some_and(|machine| machine.life == Life::Alive)
    }

    pub fn has_living_application(&self, name: &str) -> bool {
        self.applications.get(name).is_some_and(|application| application.life == Life::Alive)
    }

    pub fn relation(&self, ends: &[desired::End; 2]) -> Option<&Relation> {
        let mut wanted = ends.each_ref().map(|end| end.application.as_str());
        wanted.sort_unstable();
        let first = self.by_ends.partition_point(|&position| pair(&self.relations[position]) < wanted);
        let candidates = self.by_ends[first..].iter().map(|&position| &self.relations[position]);
        candidates.take_while(|relation| pair(relation) == wanted).find(|relation| is_between(relation, ends))
    }

    /// The subordinate units that a relation has brought about.
    pub fn units_held_by<'a>(&'a self, relation: &'a Relation) -> impl Iterator<Item = &'a str> {
        let [first, second] = &relation.ends;
        let ways = [(first, second), (second, first)].into_iter().filter(|_| relation.scope == "container");
        ways.flat_map(|(near, far)| {
            // From the principal's side, since one subordinate may serve every application.
            let attached = self.units_of(&far.application).iter().flat_map(|unit| &unit.subordinates);
            attached.map(String::as_str).filter(|unit| application_of(unit) == near.application)
        })
    }

    /// Everything but units, under the names that Juju uses.
    pub fn inventory(&self) -> Vec<(Name, Live)> {
        let named = |kind, name: &str, live| (Name::new("", kind, None, name), live);
        let mut machines: Vec<_> = self.machines.values().collect();
        machines.sort_by_key(|machine| numbers(&machine.id));
        let model = self.model.iter().map(|it| named("model", &it.name, Live::Model(it.clone())));
        let machines = machines.into_iter().map(|it| named("machine", &it.id, Live::Machine(it.clone())));
        let applications = self.applications.values();
        let applications = applications.map(|it| named("application", &it.name, Live::Application(it.clone())));
        let offers = self.offers.values().map(|it| named("offer", &it.name, Live::Offer(it.clone())));
        let saas = self.saas.values().map(|it| named("saas", &it.name, Live::Saas(it.clone())));
        let mut uses = HashMap::<String, usize>::new();
        self.relations.iter().for_each(|it| *uses.entry(pair_name(it)).or_default() += 1);
        let name_of = |it| Some(pair_name(it)).filter(|pair| uses[pair] == 1).unwrap_or_else(|| full_name(it));
        let relations = self.relations.iter().map(|it| named("relation", &name_of(it), Live::Relation(it.clone())));
        model.chain(machines).chain(applications).chain(offers).chain(saas).chain(relations).collect()
    }

    fn add_machine(&mut self, id: &str, machine: &Value, parent: &str) {
        let mut hardware = machine["hardware"].text().split_whitespace();
        let body = Machine {
            id: id.into(),
            life: life(&machine["agent-status"]["life"]),
            agent: status(&machine["agent-status"]),
            instance: status(&machine["instance-status"]),
            error: error(&machine["agent-status"]),
            base: base(machine),
            arch: hardware.find_map(|pair| pair.strip_prefix("arch=")).unwrap_or_default().into(),
            constraints: desired::parse_constraints(machine["constraints"].text()).unwrap_or_default(),
            hostname: machine["hostname"].text().into(),
            instance_id: Some(machine["instance-id"].text()).filter(|id| *id != "pending").unwrap_or_default().into(),
            parent: parent.into(),
            containers: machine["containers"].entries().map(|(id, _)| id.clone()).collect(),
            ..Machine::default()
        };
        self.machines.insert(id.into(), body);
        for (container_id, container) in machine["containers"].entries() {
            self.add_machine(container_id, container, id);
        }
    }

    fn add_application(&mut self, name: &str, application: &Value, caas: bool, subordinate: Option<bool>) {
        let has_principals = !application["subordinate-to"].items().is_empty();
        let has_units = application["units"].entries().next().is_some();
        let body = Application {
            name: name.into(),
            life: life(&application["life"]),
            status: status(&application["status"]),
            error: error(application),
            charm: charm(application),
            subordinate: subordinate.or((has_principals || has_units || caas).then_some(has_principals)),
            // The scale really travels under this key.
            scale: caas.then(|| application["int"].count().unwrap_or_default()),
            exposed: application["exposed"].is_true(),
            principals: application["subordinate-to"].items().iter().map(|it| (it.text().into(), vec![])).collect(),
            ..Application::default()
        };
        self.applications.insert(name.into(), body);
        self.charm_urls.insert(name.into(), application["charm"].text().into());
        let exposures = application["exposed-endpoints"].entries().map(|(endpoint, exposure)| {
            let (spaces, cidrs) = (texts(&exposure["expose-to-spaces"]), texts(&exposure["expose-to-cidrs"]));
            (endpoint.clone(), Exposure { spaces, cidrs })
        });
        self.exposures.insert(name.into(), exposures.collect());
        for (name, unit) in application["units"].entries() {
            let machine = unit["machine"].text();
            if let Some(machine) = self.machines.get_mut(machine) {
                machine.units.push(name.clone());
            }
            self.add_unit(name, unit, "", machine);
            for (attached, subordinate) in unit["subordinates"].entries() {
                self.add_unit(attached, subordinate, name, machine);
            }
        }
    }

    fn add_unit(&mut self, name: &str, unit: &Value, principal: &str, machine: &str) {
        let agent = &unit["agent-status"];
        let machine = self.machines.get(machine).map(|machine| Machine {
            id: machine.id.clone(),
            life: machine.life,
            agent: machine.agent.clone(),
            instance: machine.instance.clone(),
            ..Machine::default()
        });
        let body = Unit {
            name: name.into(),
            application: application_of(name).into(),
            life: life(&agent["life"]),
            agent: Status { since: agent["since"].text().into(), ..status(agent) },
            workload: status(&unit["workload-status"]),
            error: error(agent),
            leader: unit["leader"].is_true(),
            address: unit["address"].text().into(),
            principal: principal.into(),
            subordinates: unit["subordinates"].entries().map(|(name, _)| name.clone()).collect(),
            machine,
            ..Unit::default()
        };
        self.units.insert(name.into(), body);
    }

    /// A unit should name its charm only while that differs, but in 2.9 a subordinate's always does.
    fn mark_upgrading(&mut self, applications: &Value) {
        let principals = applications.entries().flat_map(|(_, application)| application["units"].entries());
        let units = principals.flat_map(|unit| std::iter::once(unit).chain(unit.1["subordinates"].entries()));
        for (name, unit) in units.filter(|(_, unit)| !unit["charm"].text().is_empty()) {
            let upgrading = applications[application_of(name)]["charm"].text() != unit["charm"].text();
            self.units.entry(name.clone()).and_modify(|unit| unit.upgrading = upgrading);
        }
    }

    fn gather_units(&mut self) {
        let mut units: Vec<&Unit> = self.units.values().collect();
        units.sort_by_cached_key(|unit| numbers(&unit.name));
        for unit in units {
            if let Some(application) = self.applications.get_mut(&unit.application) {
                application.units.push(unit.clone());
            }
        }
    }

    fn gather_relations(&mut self) {
        for Relation { ends: [first, second], scope, .. } in &self.relations {
            for (near, far) in [(first, second), (second, first)] {
                let Some(application) = self.applications.get_mut(&near.application) else { continue };
                let (endpoint, other) = (near.endpoint.clone(), far.application.clone());
                if scope == "container" && application.subordinate == Some(true) {
                    application.principals.entry(other.clone()).or_default();
                }
                let (role, scope) = (near.role.clone(), scope.clone());
                application.relations.push(Related { endpoint, application: other, role, scope });
            }
        }
        // Juju lists another subordinate among the principals, though that brings no unit about.
        let mut hosts = BTreeMap::new();
        for application in self.applications.values().filter(|application| application.subordinate != Some(true)) {
            let living = application.units.iter().filter(|unit| unit.life == Life::Alive);
            hosts.insert(application.name.clone(), living.map(|unit| unit.name.clone()).collect::<Vec<_>>());
        }
        for application in self.applications.values_mut() {
            application
                .principals
                .retain(|principal, units| hosts.get(principal).map(|it| units.clone_from(it)).is_some());
        }
    }

    fn date_applications(&mut self, relations: &Value) {
        let mut latest = HashMap::<&str, Option<Timestamp>>::new();
        for relation in relations.items() {
            self.relation_ids.extend(relation["id"].count());
            let since = time(relation["status"]["since"].text());
            for end in relation["endpoints"].items() {
                let known = latest.entry(end["application"].text()).or_default();
                *known = since.max(*known);
            }
        }
        for (name, application) in &mut self.applications {
            // Not the workload's time, which update-status may move for ever. That hook leaves the agent's alone.
            let of_units = application.units.iter().filter_map(|unit| time(&unit.agent.since)).max();
            application.note_change(of_units.max(latest.get(name.as_str()).copied().flatten()));
        }
    }

    fn relation_of(&self, relation: &Value) -> Option<Relation> {
        let [first, second] = relation["endpoints"].items() else { return None };
        let mut ends = [first, second].map(|end| End {
            application: end["application"].text().into(),
            endpoint: end["name"].text().into(),
            role: end["role"].text().into(),
            saas: self.saas.contains_key(end["application"].text()),
        });
        ends.sort_by(|left, right| left.application.cmp(&right.application));
        Some(Relation {
            id: relation["id"].count(),
            status: status(&relation["status"]),
            interface: relation["interface"].text().into(),
            scope: relation["scope"].text().into(),
            ends,
            storage: Vec::new(),
        })
    }

    fn model_of(&self, model: &Value, uuid: &str) -> Model {
        Model {
            name: model["name"].text().into(),
            uuid: uuid.into(),
            model_type: model["type"].text().into(),
            cloud: model["cloud-tag"].text().strip_prefix("cloud-").unwrap_or_default().into(),
            region: model["region"].text().into(),
            version: model["version"].text().into(),
            status: status(&model["model-status"]),
            error: error(&model["model-status"]),
            applications: self.applications.keys().cloned().collect(),
            machines: self.machines.keys().cloned().collect(),
            ..Model::default()
        }
    }
}

/// Its ends are sorted.
fn pair(relation: &Relation) -> [&str; 2] {
    relation.ends.each_ref().map(|end| end.application.as_str())
}

/// None, which sorts first, where Juju gives no time.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

pub(super) fn is_between(Relation { ends: [first, second], .. }: &Relation, ends: &[desired::End; 2]) -> bool {
    let fits = |wanted: &desired::End, end: &End| {
        wanted.application == end.application && wanted.endpoint.as_ref().is_none_or(|name| *name == end.endpoint)
    };
    (fits(&ends[0], first) && fits(&ends[1], second)) || (fits(&ends[0], second) && fits(&ends[1], first))
}

pub(super) fn aliases_of(relation: &Relation) -> Vec<String> {
    desired::naming::relation_aliases(relation.ends.each_ref().map(|end| (&*end.application, Some(&*end.endpoint))))
}

/// `a+b`.
pub(super) fn pair_name(relation: &Relation) -> String {
    format!("{}+{}", relation.ends[0].application, relation.ends[1].application)
}

/// `a:x+b:y`.
pub(super) fn full_name(relation: &Relation) -> String {
    let [first, second] = &relation.ends;
    format!("{}:{}+{}:{}", first.application, first.endpoint, second.application, second.endpoint)
}

pub(super) fn application_of(unit: &str) -> &str {
    unit.split_once('/').map_or(unit, |(application, _)| application)
}

/// Sorts the ids of machines and the names of units as people count.
pub(super) fn numbers(id: &str) -> Vec<u64> {
    id.split('/').filter_map(|part| part.parse().ok()).collect()
}

/// The `base` of an entity as `ubuntu@22.04`, or else its `series`. Empty when it has neither.
pub(super) fn base(entity: &Value) -> String {
    let base = &entity["base"];
    desired::parse_base(&format!("{}@{}", base["name"].text(), base["channel"].text()))
        .or_else(|_| desired::base_of_series(entity["series"].text()))
        .unwrap_or_default()
}

fn charm(application: &Value) -> Charm {
    let url = application["charm"].text();
    let file = url.rsplit(['/', ':']).next().unwrap_or(url);
    let numbered = file.rsplit_once('-').and_then(|(name, revision)| Some((name, revision.parse().ok()?)));
    Charm {
        name: numbered.map_or(file, |(name, _)| name).into(),
        channel: application["charm-channel"].text().into(),
        revision: application["charm-rev"].count().or(numbered.map(|(_, revision)| revision)),
        base: base(application),
        local: url.starts_with("local:"),
    }
}

fn offer(name: &str, offer: &Value) -> Offer {
    Offer {
        name: name.into(),
        application: offer["application-name"].text().into(),
        endpoints: offer["endpoints"].entries().map(|(name, _)| name.clone()).collect(),
        connections: offer["total-connected-count"].count().unwrap_or_default(),
        error: error(offer),
        ..Offer::default()
    }
}

fn saas(name: &str, saas: &Value) -> Saas {
    Saas {
        name: name.into(),
        url: saas["offer-url"].text().into(),
        life: life(&saas["life"]),
        status: status(&saas["status"]),
        error: error(saas),
    }
}

fn status(detail: &Value) -> Status {
    Status { status: detail["status"].text().into(), message: detail["info"].text().into(), since: String::new() }
}

fn error(entity: &Value) -> String {
    entity["err"]["message"].text().into()
}

fn life(life: &Value) -> Life {
    match life.text() {
        "dying" => Life::Dying,
        "dead" => Life::Dead,
        _ => Life::Alive,
    }
}

fn texts(list: &Value) -> Vec<String> {
    list.items().iter().map(|item| item.text().into()).collect()
}

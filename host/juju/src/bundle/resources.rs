//! Checks a merged bundle, and turns it into resources.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::directives::ENSURE;
use orchestrate_core::{Problem, Resource};
use serde_json::{Value, json};

use super::Settings;
use super::application::{self, Declared};
use super::charm::base_of;
use super::merge::{Merged, MergedApplication};
use super::node::{Node, Report};
use super::placement::{self, Implied, Layout, WantedUnits};
use crate::desired::naming::{self, MOST_UNITS, check_application_name, check_endpoint_name};
use crate::desired::{Application, Desired, End, Machine, Offer, Relation, Saas, SensitiveFields, Unit};
use crate::desired::{inherited, parse_constraints};
use crate::limits::RESOURCE_WEIGHT;

type Controls = BTreeMap<String, String>;

struct Builder<'b, 'a> {
    bundle: &'b Merged<'a>,
    settings: Settings<'b>,
    default_base: Option<String>,
    problems: &'b mut Vec<Problem>,
    resources: Vec<Resource>,
}

pub(super) fn build(bundle: &Merged, settings: Settings, problems: &mut Vec<Problem>) -> Vec<Resource> {
    let default_base = base_of(bundle.base.as_ref(), bundle.series.as_ref()).or_report(problems).flatten();
    let kubernetes = is_kubernetes(bundle).or_report(problems).unwrap_or_default();
    let read = |entry| application::read(entry, default_base.as_deref(), kubernetes, settings, problems);
    let applications: Vec<_> = bundle.applications.iter().map(read).collect();
    problems.extend(closed_store(bundle));
    if check_size(bundle, &applications).or_report(problems).is_none() {
        return Vec::new();
    }
    let mut builder = Builder { bundle, settings, default_base, problems, resources: Vec::new() };
    let layout = if kubernetes { None } else { builder.machines(&applications) };
    for (index, (entry, application)) in bundle.applications.iter().zip(&applications).enumerate() {
        builder.application(entry, application, layout.as_ref().map_or(&[], |layout| &layout.units[index]));
    }
    builder.saas();
    builder.relations(&applications);
    builder.resources
}

/// Counts what the resources will take, before any is made.
fn check_size(bundle: &Merged, applications: &[Declared<Application>]) -> Result<(), Problem> {
    let mut units = 0;
    for (entry, Declared { body, controls, .. }) in bundle.applications.iter().zip(applications) {
        units += body.units;
        if units > MOST_UNITS {
            return Err(entry.at.error(format!("the bundle has more than the limit of {MOST_UNITS} units")));
        }
        // A unit may bring a container and a host about. Those, and offers, copy some of their application.
        let copied =
            json!([entry.name, entry.name, body.constraints, body.bindings, body.charm.base, inherited(controls)]);
        let count = 1 + 3 * body.units + entry.map("offers").count();
        entry.at.spend(count.saturating_mul(RESOURCE_WEIGHT + copied.to_string().len()))?;
    }
    let named = bundle.machines.iter().chain(&bundle.saas).map(|(_, node)| node);
    named.chain(&bundle.relations).try_for_each(|node| node.spend(RESOURCE_WEIGHT))
}

fn is_kubernetes(bundle: &Merged) -> Result<bool, Problem> {
    match (bundle.kind.as_ref().filter(|kind| !kind.is_empty()), bundle.machines.first()) {
        (None, _) => Ok(false),
        (Some(kind), _) if kind.value != "kubernetes" => Err(kind.error("`bundle` can only be `kubernetes`")),
        (Some(_), Some((_, machine))) => Err(machine.error("a Kubernetes bundle has no machines")),
        (Some(_), None) => Ok(true),
    }
}

fn closed_store(bundle: &Merged) -> Option<Problem> {
    let mut charms = bundle.applications.iter().filter_map(|entry| entry.get("charm"));
    let first = charms.find(|charm| charm.value.as_str().is_some_and(|url| url.starts_with("cs:")))?;
    Some(first.warning("the charm store has closed, so `cs:` charms come from Charmhub, `~OWNER/NAME` as `OWNER-NAME`"))
}

impl<'a> Builder<'_, 'a> {
    fn add(&mut self, name: &str, at: &Node, declared: Declared<&impl Desired>) {
        let mut resource = declared.body.to_resource(self.settings.model, name, declared.sensitive);
        resource.annotations = declared.controls;
        resource.origin = Some(at.origin());
        self.resources.push(resource);
    }

    fn add_plain(&mut self, name: &str, at: &Node, body: &impl Desired, controls: Controls) {
        self.add(name, at, Declared { body, controls, sensitive: Vec::new() });
    }

    fn machines(&mut self, applications: &[Declared<Application>]) -> Option<Layout> {
        let bundle = self.bundle;
        let known_problems = self.problems.len();
        let mut places = Vec::new();
        let mut requests = Vec::new();
        for (entry, application) in bundle.applications.iter().zip(applications) {
            let nodes = match entry.get("to") {
                Some(to) if to.value.is_array() => to.items().unwrap_or_default(),
                other => other.into_iter().cloned().collect(),
            };
            let to = nodes.iter().filter_map(|node| node.parse(str::parse).or_report(self.problems)).collect();
            requests.push(WantedUnits { application: entry.name, units: application.body.units, to });
            places.push(nodes);
        }
        if self.problems.len() > known_problems {
            return None;
        }
        let keys = self.declared_machines(&placement::machines_used(&requests));
        let layout = placement::lay_out(&requests, &keys).map_err(|faults| {
            let faults = faults.into_iter();
            self.problems.extend(faults.map(|fault| places[fault.request][fault.directive].error(fault.message)));
        });
        for implied in &layout.as_ref().ok()?.implied {
            let application = &applications[implied.request];
            let at = &bundle.applications[implied.request].at;
            self.add_plain(
                &implied.key,
                at,
                &implied_machine(implied, &application.body),
                inherited(&application.controls),
            );
        }
        layout.ok()
    }

    fn declared_machines(&mut self, used: &BTreeSet<&str>) -> BTreeMap<&'a str, String> {
        let bundle = self.bundle;
        let mut keys = BTreeMap::new();
        for (label, node) in &bundle.machines {
            let key = format!("{}{label}", self.settings.machine_prefix);
            if let Some(Declared { body, controls, sensitive }) = self.machine(label, node).or_report(self.problems) {
                if !used.contains(label) && !controls.contains_key(ENSURE) {
                    self.problems.push(node.error(format!("no placement uses machine {label}, which Juju refuses")));
                }
                self.add(&key, node, Declared { body: &body, controls, sensitive });
            }
            keys.insert(*label, key);
        }
        keys
    }

    fn machine(&mut self, label: &str, node: &Node) -> Result<Declared<Machine>, Problem> {
        naming::id_number(label).ok_or_else(|| node.error(format!("a machine's key is a number, not `{label}`")))?;
        node.entries()?;
        let entries = node.get("annotations").map_or(Ok(Vec::new()), |annotations| annotations.entries())?;
        let mut sensitive = SensitiveFields::new(self.settings.secrets);
        let entries = entries.iter().map(|(name, node)| (*name, node));
        let (controls, annotations) = application::annotations(entries, self.settings, &mut sensitive, self.problems);
        let body = Machine {
            base: base_of(node.get("base").as_ref(), node.get("series").as_ref())?.or(self.default_base.clone()),
            constraints: node.get("constraints").map(|text| text.parse(parse_constraints)).transpose()?,
            annotations,
            ..Machine::default()
        };
        Ok(Declared { body, controls, sensitive: sensitive.pointers })
    }

    fn application(
        &mut self,
        entry: &MergedApplication,
        application: &Declared<Application>,
        machines: &[Option<String>],
    ) {
        let Declared { body, controls, sensitive } = application;
        self.add(entry.name, &entry.at, Declared { body, controls: controls.clone(), sensitive: sensitive.clone() });
        for (position, machine) in machines.iter().enumerate() {
            let unit = Unit { application: entry.name.into(), position, machine: machine.clone(), ..Unit::default() };
            self.add_plain(&format!("{}/{position}", entry.name), &entry.at, &unit, inherited(controls));
        }
        for (name, node) in entry.map("offers") {
            if let Some(offer) = offer(entry.name, name, node).or_report(self.problems) {
                self.add_plain(name, node, &offer, inherited(controls));
            }
        }
    }

    fn saas(&mut self) {
        let bundle = self.bundle;
        let applications: BTreeSet<&str> = bundle.applications.iter().map(|entry| entry.name).collect();
        for (name, node) in &bundle.saas {
            if applications.contains(name) {
                self.problems.push(node.error(format!("{name} is the name of both a saas and an application")));
            } else if let Some(saas) = saas(name, node).or_report(self.problems) {
                self.add_plain(name, node, &saas, Controls::new());
            }
        }
    }

    fn relations(&mut self, applications: &[Declared<Application>]) {
        let bundle = self.bundle;
        let named = bundle.applications.iter().zip(applications);
        let controls: BTreeMap<&str, &Controls> =
            named.map(|(entry, declared)| (entry.name, &declared.controls)).collect();
        let saas = bundle.saas.iter().map(|(name, _)| *name).collect();
        let mut seen = BTreeSet::new();
        let mut relations = Vec::new();
        for node in &bundle.relations {
            let Some(ends) = ends(node, &saas, &controls).or_report(self.problems) else { continue };
            if seen.insert(ends.clone()) {
                relations.push((node, ends));
            } else {
                self.problems.push(node.warning(format!("{} and {} are related twice", ends[0], ends[1])));
            }
        }
        let names = naming::relation_names(&relations.iter().map(|(_, ends)| ends).collect::<Vec<_>>());
        for ((node, ends), name) in relations.into_iter().zip(names) {
            let of_ends = ends.iter().filter_map(|end| controls.get(end.application.as_str())).flat_map(|all| *all);
            let absent = of_ends.filter(|(key, value)| *key == ENSURE && *value == "absent");
            let absent = absent.map(|(key, value)| (key.clone(), value.clone())).collect();
            self.add_plain(&name, node, &Relation { ends, ..Relation::default() }, absent);
        }
    }
}

fn implied_machine(implied: &Implied, application: &Application) -> Machine {
    let mut constraints = application.constraints.clone();
    // A container is joined only to the spaces that it is created with.
    if implied.container.is_some() && !application.bindings.is_empty() {
        let constraints = constraints.get_or_insert_default();
        let given = constraints.get("spaces").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let spaces: BTreeSet<&str> = given.chain(application.bindings.values().map(String::as_str)).collect();
        let spaces = spaces.into_iter().collect();
        constraints.insert("spaces".into(), spaces);
    }
    let (container, host) = implied.container.clone().unzip();
    Machine { container, host, implied: true, base: application.charm.base.clone(), constraints, ..Machine::default() }
}

fn offer(application: &str, name: &str, node: &Node) -> Result<Offer, Problem> {
    check_application_name(name).map_err(|message| node.error(message))?;
    let endpoints = node.get("endpoints").map_or(Ok(Vec::new()), |list| list.texts())?;
    if endpoints.is_empty() {
        return Err(node.error(format!("the offer {name} has no endpoints")));
    }
    let mut acl = BTreeMap::new();
    for (user, level) in node.get("acl").map_or(Ok(Vec::new()), |acl| acl.entries())? {
        if !["read", "consume", "admin"].contains(&level.text()?.as_str()) {
            return Err(level.error("access to an offer is `read`, `consume` or `admin`"));
        }
        acl.insert(user.to_owned(), level.text()?);
    }
    Ok(Offer { application: application.into(), endpoints, acl, ..Offer::default() })
}

fn saas(name: &str, node: &Node) -> Result<Saas, Problem> {
    check_application_name(name).map_err(|message| node.error(message))?;
    let url = node.get("url").ok_or_else(|| node.error(format!("the saas {name} has no url")))?;
    let url = url.parse(|url| naming::split_offer_url(url).map(|(_, url)| url.to_owned()))?;
    Ok(Saas { url, ..Saas::default() })
}

fn ends(node: &Node, all_saas: &BTreeSet<&str>, applications: &BTreeMap<&str, &Controls>) -> Result<[End; 2], Problem> {
    let end = |node: &Node| {
        node.parse(|text| {
            let (name, endpoint) = text.split_once(':').map_or((text, None), |(name, endpoint)| (name, Some(endpoint)));
            endpoint.map(check_endpoint_name).transpose()?;
            let saas = all_saas.contains(name);
            if !saas && !applications.contains_key(name) {
                return Err(format!(
                    "a relation names {name}, which is neither an application nor a saas of the bundle"
                ));
            }
            Ok(End { application: name.into(), endpoint: endpoint.map(Into::into), saas })
        })
    };
    let [first, second] = &node.items()?[..] else { return Err(node.error("a relation has exactly two ends")) };
    let mut ends = [end(first)?, end(second)?];
    ends.sort();
    if ends[0].application == ends[1].application {
        return Err(node.error(format!("{} cannot be related to itself", ends[0].application)));
    }
    Ok(ends)
}

//! The `to:` grammar, and the machine that it gives each unit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::str::FromStr;

use crate::desired::naming::{check_application_name, id_number};

/// `[CONTAINER:](MACHINE | APPLICATION[/N] | new)`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Directive {
    container: Option<String>,
    place: Place,
}

#[derive(Clone, Debug, PartialEq)]
enum Place {
    New,
    Machine(String),
    /// With no position, the application's units are taken in turn.
    Beside(String, Option<usize>),
}

impl FromStr for Directive {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a placement, such as `0`, `lxd:0`, `mysql/1`, `mysql` or `new`");
        let (container, rest) = match text.split_once(':') {
            // Juju reads the older `lxc` as `lxd`.
            Some(("lxd" | "lxc", rest)) => (Some("lxd"), rest),
            Some(("kvm", rest)) => (Some("kvm"), rest),
            Some(_) => return Err(invalid()),
            None if text == "lxd" || text == "kvm" => (Some(text), "new"),
            None => (None, text),
        };
        let place = match rest.split_once('/') {
            None if rest == "new" => Place::New,
            None if id_number(rest).is_some() => Place::Machine(rest.into()),
            None => Place::Beside(rest.into(), None),
            Some((name, position)) => Place::Beside(name.into(), Some(id_number(position).ok_or_else(invalid)?)),
        };
        if matches!(&place, Place::Beside(name, _) if name == "new" || check_application_name(name).is_err()) {
            return Err(invalid());
        }
        Ok(Self { container: container.map(Into::into), place })
    }
}

pub(super) struct WantedUnits<'a> {
    pub application: &'a str,
    pub units: usize,
    pub to: Vec<Directive>,
}

/// A machine that a placement brings about.
#[derive(Debug, PartialEq)]
pub(super) struct Implied {
    pub key: String,
    /// The request whose base and constraints it takes.
    pub request: usize,
    /// Its type and the key of its host.
    pub container: Option<(String, String)>,
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// For each request, the key of each unit's machine.
    pub units: Vec<Vec<Option<String>>>,
    /// Hosts come before their containers.
    pub implied: Vec<Implied>,
    hosts: HashMap<String, String>,
}

#[derive(Debug)]
pub(super) struct PlacementError {
    pub request: usize,
    /// Which of its directives.
    pub directive: usize,
    pub message: String,
}

pub(super) fn machines_used<'a>(requests: &'a [WantedUnits]) -> BTreeSet<&'a str> {
    let places = requests.iter().flat_map(|request| &request.to).map(|directive| &directive.place);
    places.filter_map(|place| if let Place::Machine(key) = place { Some(key.as_str()) } else { None }).collect()
}

/// `machines` gives the key of each of the bundle's machines.
pub(super) fn lay_out(
    requests: &[WantedUnits],
    machines: &BTreeMap<&str, String>,
) -> Result<Layout, Vec<PlacementError>> {
    let by_name: HashMap<&str, usize> =
        requests.iter().enumerate().map(|(index, request)| (request.application, index)).collect();
    let mut faults = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        for (position, directive) in request.to.iter().enumerate() {
            let units_of = |name: &str| by_name.get(name).map(|other| requests[*other].units);
            let message = fault_in(request, position, directive, machines, units_of);
            faults.extend(message.map(|message| PlacementError { request: index, directive: position, message }));
        }
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    let mut layout = Layout { units: vec![Vec::new(); requests.len()], ..Layout::default() };
    for index in order(requests, &by_name).map_err(|fault| vec![fault])? {
        layout.place(requests, index, &by_name, machines);
    }
    Ok(layout)
}

fn fault_in(
    request: &WantedUnits,
    position: usize,
    directive: &Directive,
    machines: &BTreeMap<&str, String>,
    units_of: impl Fn(&str) -> Option<usize>,
) -> Option<String> {
    let WantedUnits { application, units, to } = request;
    match &directive.place {
        _ if position == *units => Some(format!("{application} has {} placements for {units} units", to.len())),
        Place::Machine(key) if !machines.contains_key(key.as_str()) => {
            Some(format!("{application} is placed on machine {key}, which is not among the bundle's machines"))
        }
        Place::Beside(other, unit) => match (units_of(other), unit) {
            (None, _) => Some(format!("{application} is placed beside {other}, which is not in the bundle")),
            (Some(count), Some(unit)) if *unit >= count => {
                Some(format!("{application} is placed beside {other}/{unit}, but {other} has {count} units"))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The requests, each after those that it is placed beside.
fn order(requests: &[WantedUnits], by_name: &HashMap<&str, usize>) -> Result<Vec<usize>, PlacementError> {
    let mut done = vec![false; requests.len()];
    let mut on_path = vec![false; requests.len()];
    let mut ordered = Vec::new();
    for first in 0..requests.len() {
        let mut path = if done[first] { Vec::new() } else { vec![(first, 0)] };
        while let Some((request, directive)) = path.pop() {
            on_path[request] = true;
            let Some(Directive { place, .. }) = requests[request].to.get(directive) else {
                (done[request], on_path[request]) = (true, false);
                ordered.push(request);
                continue;
            };
            path.push((request, directive + 1));
            let Place::Beside(name, unit) = place else { continue };
            let other = by_name[name.as_str()];
            let is_earlier_unit = other == request && unit.is_some_and(|unit| unit < directive);
            if on_path[other] && !is_earlier_unit {
                let ring = path.iter().map(|(member, _)| *member).skip_while(|member| *member != other);
                let names: Vec<_> = ring.chain([other]).map(|member| requests[member].application).collect();
                let message = format!("the placements form a cycle: {}", names.join(" is beside "));
                return Err(PlacementError { request, directive, message });
            }
            if !done[other] && !is_earlier_unit {
                path.push((other, 0));
            }
        }
    }
    Ok(ordered)
}

impl Layout {
    fn place(
        &mut self,
        requests: &[WantedUnits],
        index: usize,
        by_name: &HashMap<&str, usize>,
        machines: &BTreeMap<&str, String>,
    ) {
        let WantedUnits { application, units, to } = &requests[index];
        let repeated = to.last().filter(|last| matches!(last.place, Place::New | Place::Beside(_, None)));
        let mut turns = HashMap::<usize, usize>::new();
        for position in 0..*units {
            let Some(Directive { container, place }) = to.get(position).or(repeated) else {
                self.units[index].push(None);
                continue;
            };
            let machine = match place {
                Place::New => None,
                Place::Machine(key) => Some(machines[key.as_str()].clone()),
                Place::Beside(name, unit) => {
                    let other = by_name[name.as_str()];
                    let unit = unit.or(turns.get(&other).copied()).unwrap_or_default();
                    turns.insert(other, unit + 1);
                    self.machine_of(other, name, unit)
                }
            };
            let key = format!("{application}-{position}");
            let machine = match container {
                Some(kind) => Some(self.contain(index, key, kind, machine)),
                None => machine,
            };
            self.units[index].push(machine);
        }
    }

    /// A unit that another is placed beside needs a machine with a key. None when there is no such unit.
    fn machine_of(&mut self, request: usize, application: &str, position: usize) -> Option<String> {
        let key = self.units[request].get_mut(position)?.get_or_insert_with(|| {
            let key = format!("{application}-{position}");
            self.implied.push(Implied { key: key.clone(), request, container: None });
            key
        });
        Some(key.clone())
    }

    /// Containers do not nest: one beside a container goes on that container's host.
    fn contain(&mut self, request: usize, key: String, kind: &str, beside: Option<String>) -> String {
        let host = match beside {
            Some(machine) => self.hosts.get(&machine).cloned().unwrap_or(machine),
            None => {
                let host = format!("{key}-host");
                self.implied.push(Implied { key: host.clone(), request, container: None });
                host
            }
        };
        self.hosts.insert(key.clone(), host.clone());
        self.implied.push(Implied { key: key.clone(), request, container: Some((kind.into(), host)) });
        key
    }
}

//! The resources of one run and one model, parsed and indexed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use orchestrate_core::{Intent, Resource};

use super::records::{MachineTag, says_keep};
use crate::desired::{Action, Application, Desired, End, Format, Machine, Pool, Relation, Secret, Unit};

#[derive(Default)]
pub(super) struct Declarations {
    /// The `--name` of the run.
    pub owner: Option<String>,
    /// In declared order.
    pub machines: Vec<Declared<Machine>>,
    pub units: Vec<Declared<Unit>>,
    pub applications: BTreeMap<String, Declared<Application>>,
    pub secrets: BTreeMap<String, Declared<Secret>>,
    pub actions: BTreeMap<String, Declared<Action>>,
    pub pools: BTreeMap<String, Declared<Pool>>,
    machine_index: BTreeMap<String, usize>,
    unit_names: HashSet<String>,
    /// Positions in `units`, by the key of their machine and by their application.
    units_on: HashMap<String, Vec<usize>>,
    units_of: HashMap<String, Vec<usize>>,
    /// Positions in `machines`, by the key of their host.
    containers: HashMap<String, Vec<usize>>,
    /// Each machine's key, by the keys that it had before.
    moved: BTreeMap<String, String>,
}

pub(super) struct Declared<T> {
    pub name: String,
    pub body: T,
    pub present: bool,
    pub keep: bool,
}

fn entries<T: Desired>(resources: &[Resource]) -> impl Iterator<Item = Declared<T>> {
    resources.iter().filter_map(|resource| {
        Some(Declared {
            body: T::of(resource)?,
            name: resource.name.name.clone(),
            present: resource.intent == Intent::Present,
            keep: says_keep(&resource.annotations),
        })
    })
}

fn by_name<T: Desired>(resources: &[Resource]) -> BTreeMap<String, Declared<T>> {
    entries(resources).map(|entry| (entry.name.clone(), entry)).collect()
}

fn positions<T>(entries: &[Declared<T>], key: impl Fn(&T) -> Option<&String>) -> HashMap<String, Vec<usize>> {
    let mut positions = HashMap::<_, Vec<_>>::new();
    for (position, key) in entries.iter().enumerate().filter_map(|(position, it)| Some((position, key(&it.body)?))) {
        positions.entry(key.clone()).or_default().push(position);
    }
    positions
}

impl Declarations {
    pub fn new(resources: &[Resource], owner: Option<String>) -> Self {
        let machines: Vec<Declared<Machine>> = entries(resources).collect();
        let former =
            machines.iter().flat_map(|it| it.body.former_keys.iter().map(|key| (key.clone(), it.name.clone())));
        let units: Vec<Declared<Unit>> = entries(resources).collect();
        Self {
            owner,
            unit_names: units.iter().map(|unit| unit.name.clone()).collect(),
            units_on: positions(&units, |unit| unit.machine.as_ref()),
            units_of: positions(&units, |unit| Some(&unit.application)),
            containers: positions(&machines, |machine| machine.host.as_ref()),
            moved: former.collect(),
            machine_index: machines.iter().enumerate().map(|(index, entry)| (entry.name.clone(), index)).collect(),
            machines,
            units,
            applications: by_name(resources),
            secrets: by_name(resources),
            actions: by_name(resources),
            pools: by_name(resources),
        }
    }

    pub fn machine(&self, key: &str) -> Option<&Declared<Machine>> {
        self.machine_index.get(key).map(|index| &self.machines[*index])
    }

    pub fn has_unit(&self, name: &str) -> bool {
        self.unit_names.contains(name)
    }

    pub fn units_of(&self, application: &str) -> impl Iterator<Item = &Declared<Unit>> {
        self.units_of.get(application).into_iter().flatten().map(|&position| &self.units[position])
    }

    /// The applications that have a unit on the machine itself.
    pub fn placed_on<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.units_on.get(key).into_iter().flatten().map(|&position| self.units[position].body.application.as_str())
    }

    /// The applications that have a unit in one of the machine's containers.
    pub fn contained_in<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.containers
            .get(key)
            .into_iter()
            .flatten()
            .flat_map(|&position| self.placed_on(&self.machines[position].name))
    }

    pub fn tag_for(&self, machine: &Declared<Machine>) -> MachineTag {
        let applications = self.placed_on(&machine.name).chain(self.contained_in(&machine.name));
        MachineTag {
            key: machine.name.clone(),
            format: machine.body.common.format,
            owner: self.owner.clone(),
            applications: applications.map(String::from).collect::<BTreeSet<_>>(),
            ..MachineTag::default()
        }
    }

    /// Whether an earlier run of this input wrote the tag, rather than a run of another input.
    pub fn wrote(&self, tag: &MachineTag) -> bool {
        if let (Some(theirs), Some(ours)) = (&tag.owner, &self.owner) {
            return theirs == ours;
        }
        let shares = tag.applications.iter().any(|name| self.applications.contains_key(name));
        // Terraform's machines have names, and stay what they are when their applications leave the plan.
        let named = tag.format == Format::Terraform || tag.applications.is_empty();
        let same_format = |machine: &Declared<Machine>| machine.body.common.format == tag.format;
        let machine = self.machine(&tag.key).or_else(|| self.machine(self.moved.get(&tag.key)?));
        shares || (named && machine.is_some_and(same_format))
    }
}

/// The ends of a relation, from its body or else from a name such as `a:x+b`.
pub(super) fn ends_of(resource: &Resource) -> Option<[End; 2]> {
    Relation::of(resource).map(|relation| relation.ends).or_else(|| parse_ends(&resource.name.name))
}

pub(super) fn parse_ends(name: &str) -> Option<[End; 2]> {
    let (first, second) = name.split_once('+')?;
    Some([first, second].map(|end| {
        let (application, endpoint) = end.split_once(':').map_or((end, None), |(left, right)| (left, Some(right)));
        End { application: application.into(), endpoint: endpoint.map(Into::into), saas: false }
    }))
}

//! Works out which live machine and unit each one of the input is.
//!
//! A machine is known by `--map-machines`, else by the id in the input, else by its tag, else by where
//! the units are. A placed unit is known by its machine.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::MachineMap;
use super::input::{Declarations, Declared};
use super::live::{self, Life};
use super::records::{Adding, Expected, MachineTag};
use super::snapshot::{Snapshot, application_of, numbers};
use crate::desired::naming::with_count_toggled;
use crate::desired::{Format, Machine};

/// Tags by the id of their machine.
pub(super) type Tags = BTreeMap<String, MachineTag>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Matches {
    /// By key.
    pub machines: BTreeMap<String, Binding>,
    /// Juju's name for each unit, by the name of its resource.
    pub units: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Binding {
    pub id: String,
    pub adopted: bool,
}

impl Matches {
    pub fn id(&self, key: &str) -> Option<&str> {
        self.machines.get(key).map(|binding| binding.id.as_str())
    }

    pub fn key(&self, id: &str) -> Option<&str> {
        self.machines.iter().find(|(_, binding)| binding.id == id).map(|(key, _)| key.as_str())
    }

    pub fn bind(&mut self, key: &str, id: &str, adopted: bool) {
        self.machines.insert(key.into(), Binding { id: id.into(), adopted });
    }
}

pub(super) fn find(input: &Declarations, snapshot: &Snapshot, tags: &Tags, map: &MachineMap) -> Matches {
    let mut matcher = Matcher { input, snapshot, tags, map, matches: Matches::default(), taken: HashSet::new() };
    matcher.by_given_ids();
    for containers in [false, true] {
        matcher.by_tags(containers, |machine, key| machine.name == key);
        matcher.by_tags(containers, |machine, key| machine.body.former_keys.iter().any(|former| former == key));
        matcher.by_tags(containers, |machine, key| {
            is_declared_in_terraform(machine) && with_count_toggled(&machine.name).is_some_and(|former| former == key)
        });
        matcher.by_units(containers);
    }
    matcher.units();
    matcher.spares();
    matcher.matches
}

struct Matcher<'a> {
    input: &'a Declarations,
    snapshot: &'a Snapshot,
    tags: &'a Tags,
    map: &'a MachineMap,
    matches: Matches,
    taken: HashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    fn bind(&mut self, key: &str, id: &'a str, adopted: bool) {
        self.taken.insert(id);
        self.matches.bind(key, id, adopted);
    }

    fn unbound(&self, containers: bool) -> Vec<&'a Declared<Machine>> {
        let open = |machine: &&Declared<Machine>| {
            machine.body.container.is_some() == containers
                && !machine.body.common.existing
                && self.matches.id(&machine.name).is_none()
        };
        self.input.machines.iter().filter(open).collect()
    }

    fn our_tag(&self, id: &str) -> Option<&'a MachineTag> {
        self.tags.get(id).filter(|tag| self.input.wrote(tag))
    }

    /// It is on the right host, or rightly on none.
    fn is_in_place(&self, machine: &Declared<Machine>, live: &live::Machine) -> bool {
        machine.body.host.as_deref().map_or(Some(""), |host| self.matches.id(host)) == Some(&live.parent)
    }

    fn by_given_ids(&mut self) {
        for machine in &self.input.machines {
            let given = [self.map.id_for(machine), machine.body.id.as_deref()];
            if let Some(live) = given.into_iter().flatten().find_map(|id| self.snapshot.machines.get(id)) {
                self.bind(&machine.name, &live.id, false);
            }
        }
    }

    fn by_tags(&mut self, containers: bool, has_key: impl Fn(&Declared<Machine>, &str) -> bool) {
        for machine in self.unbound(containers) {
            // A declared machine of Terraform's stays itself, so that the rules can refuse to move it.
            let declared = is_declared_in_terraform(machine);
            let tagged = self.snapshot.machines.values().filter(|live| {
                self.tags.get(&live.id).is_some_and(|tag| has_key(machine, &tag.key) && self.input.wrote(tag))
                    && !self.taken.contains(live.id.as_str())
                    && (declared || self.is_in_place(machine, live))
            });
            if let Some(live) = tagged.max_by_key(|live| (live.life == Life::Alive, numbers(&live.id))) {
                self.bind(&machine.name, &live.id, self.tags[&live.id].adopted);
            }
        }
    }

    /// Pairs machines that hold the same applications, the best fits first.
    fn by_units(&mut self, containers: bool) {
        let has_state = self.input.machines.iter().any(|it| it.body.id.is_some() && !it.body.common.existing);
        let mut fits = Vec::new();
        for (position, machine) in self.unbound(containers).into_iter().enumerate() {
            // Terraform's state lists all that it made, so a machine that it lacks is new.
            if has_state && is_declared_in_terraform(machine) {
                continue;
            }
            let placed: BTreeSet<&str> = self.input.placed_on(&machine.name).collect();
            let contained: BTreeSet<&str> = self.input.contained_in(&machine.name).collect();
            for live in self.snapshot.machines.values().filter(|live| self.may_infer(machine, live)) {
                let inside = live.containers.iter().filter_map(|id| self.snapshot.machines.get(id));
                let shared = count_of(&placed, live) + inside.map(|it| count_of(&contained, it)).sum::<usize>();
                if shared > 0 {
                    fits.push(((Reverse(shared), live.id != machine.name, position, numbers(&live.id)), machine, live));
                }
            }
        }
        fits.sort_by(|left, right| left.0.cmp(&right.0));
        for (_, machine, live) in fits {
            if self.matches.id(&machine.name).is_none() && !self.taken.contains(live.id.as_str()) {
                self.bind(&machine.name, &live.id, self.our_tag(&live.id).is_none_or(|tag| tag.adopted));
            }
        }
    }

    fn may_infer(&self, machine: &Declared<Machine>, live: &live::Machine) -> bool {
        // A bundle's keys are labels that may be renumbered. Another name in Terraform is another machine.
        let free = self.our_tag(&live.id).is_none_or(|tag| tag.spare || tag.format == Format::Bundle);
        let wanted_new = self.map.is_new(&machine.name);
        free && !wanted_new && !self.taken.contains(live.id.as_str()) && self.is_in_place(machine, live)
    }

    fn units(&mut self) {
        for name in self.input.applications.keys().filter(|name| !self.snapshot.is_subordinate(name)) {
            // What stays is taken from the front: the living, then the leader, then the lowest numbers.
            let mut free: Vec<&live::Unit> = self.snapshot.units_of(name).iter().collect();
            free.sort_by_key(|unit| (unit.life != Life::Alive, !unit.leader));
            let mut wanted: Vec<_> = self.input.units.iter().filter(|unit| unit.body.application == *name).collect();
            wanted.sort_by_key(|unit| (!unit.present, unit.body.machine.is_none()));
            let (mut unplaced, mut chosen) = (Vec::new(), Vec::new());
            for unit in wanted {
                let id = unit.body.machine.as_deref().map(|key| self.matches.id(key));
                let fits = |live: &&live::Unit| {
                    let there = |id: Option<&str>| id.is_some() && id == live.machine.as_ref().map(|it| it.id.as_str());
                    (live.life == Life::Alive || !unit.present) && id.is_none_or(there)
                };
                let Some(live) = free.iter().position(fits).map(|index| free.remove(index)) else { continue };
                if id.is_none() && unit.present {
                    unplaced.push(unit.name.clone());
                    chosen.push(live.name.clone());
                } else {
                    self.matches.units.insert(unit.name.clone(), live.name.clone());
                }
            }
            chosen.sort_by_key(|name| numbers(name));
            self.matches.units.extend(unplaced.into_iter().zip(chosen));
        }
    }

    /// A run that was cut short may have made a unit's machine and not the unit.
    fn spares(&mut self) {
        for unit in self.input.units.iter().filter(|unit| unit.present && unit.body.machine.is_none()) {
            let spare = self.snapshot.machines.values().find(|live| {
                let ours = |tag: &MachineTag| tag.spare && tag.applications.contains(&unit.body.application);
                is_vacant(live) && !self.taken.contains(live.id.as_str()) && self.our_tag(&live.id).is_some_and(ours)
            });
            if let Some(live) = spare.filter(|_| !self.matches.units.contains_key(&unit.name)) {
                self.bind(&unit.name, &live.id, false);
            }
        }
    }
}

fn is_declared_in_terraform(machine: &Declared<Machine>) -> bool {
    machine.body.common.format == Format::Terraform && !machine.body.implied
}

fn count_of(applications: &BTreeSet<&str>, machine: &live::Machine) -> usize {
    machine.units.iter().filter(|unit| applications.contains(application_of(unit))).count()
}

pub(super) fn is_vacant(machine: &live::Machine) -> bool {
    machine.life == Life::Alive && machine.units.is_empty() && machine.containers.is_empty()
}

/// Machines that may or may not be the ones that an interrupted call added.
#[derive(Debug, PartialEq)]
pub(super) struct Doubt {
    pub keys: Vec<String>,
    pub ids: Vec<String>,
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (keys, ids) = (self.keys.join(", "), self.ids.join(", "));
        write!(
            f,
            "a run was cut short while adding machine {keys}, and it is unclear whether Juju's new {ids} came of that"
        )
    }
}

impl Doubt {
    pub fn hint(&self) -> String {
        let pairs: Vec<String> = self.keys.iter().map(|key| format!("{key}=ID")).collect();
        format!("say which is which with --map-machines {}, writing `new` for one to be added", pairs.join(","))
    }
}

/// Tags the machines that an interrupted call added. Juju numbers a call's machines in their order, so they
/// are certain when just as many untagged ones of the right bases have appeared on each host, or the first few
/// where the call may have stopped short.
pub(super) fn recover(adding: &Adding, snapshot: &Snapshot, tags: &mut Tags) -> Vec<Doubt> {
    let is_new = |id: &str| !adding.existing.contains(id);
    let mut by_parent: BTreeMap<&str, Vec<&Expected>> = BTreeMap::new();
    for expected in &adding.machines {
        if !tags.iter().any(|(id, tag)| is_new(id) && tag.key == expected.tag.key) {
            by_parent.entry(&expected.parent).or_default().push(expected);
        }
    }
    let mut doubts = Vec::new();
    for (parent, expected) in by_parent {
        let appeared = snapshot.machines.values().filter(|it| it.parent == parent && is_new(&it.id) && is_vacant(it));
        let mut appeared: Vec<_> = appeared.filter(|machine| !tags.contains_key(&machine.id)).collect();
        appeared.sort_by_key(|machine| numbers(&machine.id));
        let pairs = || expected.iter().zip(&appeared);
        let bases_fit = pairs().all(|(expected, live)| expected.base.as_ref().is_none_or(|base| *base == live.base));
        let has_constraints = |(expected, live): (&&Expected, &&live::Machine)| {
            expected.constraints.iter().all(|(name, value)| live.constraints.get(name) == Some(value))
        };
        let are_the_first = adding.may_stop_short && appeared.len() < expected.len() && pairs().all(has_constraints);
        if bases_fit && (appeared.len() == expected.len() || are_the_first) {
            tags.extend(pairs().map(|(expected, live)| (live.id.clone(), expected.tag.clone())));
        } else if !appeared.is_empty() {
            let keys = expected.iter().map(|expected| expected.tag.key.clone()).collect();
            doubts.push(Doubt { keys, ids: appeared.iter().map(|machine| machine.id.clone()).collect() });
        }
    }
    doubts
}

//! Works out which live machine and unit each one of the input is.
//!
//! A machine is known by `--map-machines`, else by the id in the input, else by its tag, else by where
//! the units are. A placed unit is known by its machine.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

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
    machines: BTreeMap<String, Binding>,
    /// By id. The user may give several keys one machine.
    keys: HashMap<String, BTreeSet<String>>,
    /// Juju's name for each unit, by the name of its resource.
    units: BTreeMap<String, String>,
    /// All of Juju's names that have ever been among those.
    claimed: HashSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Binding {
    id: String,
    adopted: bool,
}

impl Matches {
    pub fn id(&self, key: &str) -> Option<&str> {
        self.machines.get(key).map(|binding| binding.id.as_str())
    }

    pub fn key(&self, id: &str) -> Option<&str> {
        self.keys.get(id)?.first().map(String::as_str)
    }

    pub fn is_adopted(&self, key: &str) -> bool {
        self.machines.get(key).is_some_and(|binding| binding.adopted)
    }

    pub fn bind(&mut self, key: &str, id: &str, adopted: bool) {
        if let Some(former) = self.machines.insert(key.into(), Binding { id: id.into(), adopted }) {
            self.keys.entry(former.id).or_default().remove(key);
        }
        self.keys.entry(id.into()).or_default().insert(key.into());
    }

    /// Juju's name for the unit that a resource stands for.
    pub fn unit(&self, name: &str) -> Option<&String> {
        self.units.get(name)
    }

    pub fn is_claimed(&self, live_name: &str) -> bool {
        self.claimed.contains(live_name)
    }

    pub fn claim(&mut self, name: &str, live_name: &str) {
        self.units.insert(name.into(), live_name.into());
        self.claimed.insert(live_name.into());
    }

    pub fn extend(&mut self, later: &Self) {
        later.machines.iter().for_each(|(key, binding)| self.bind(key, &binding.id, binding.adopted));
        later.units.iter().for_each(|(name, live_name)| self.claim(name, live_name));
    }
}

pub(super) fn find(input: &Declarations, snapshot: &Snapshot, tags: &Tags, map: &MachineMap) -> Matches {
    let mut matcher = Matcher { input, snapshot, tags, map, matches: Matches::default(), taken: HashSet::new() };
    matcher.by_given_ids();
    for containers in [false, true] {
        matcher.by_tags(containers, |machine| vec![machine.name.clone()]);
        matcher.by_tags(containers, |machine| machine.body.former_keys.clone());
        matcher.by_tags(containers, |machine| {
            Vec::from_iter(with_count_toggled(&machine.name).filter(|_| is_declared_in_terraform(machine)))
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

    /// The machines that are not taken, under each of the texts that `texts` gives for them.
    fn free_by<I: IntoIterator<Item = &'a str>>(
        &self,
        texts: impl Fn(&'a live::Machine) -> I,
    ) -> HashMap<&'a str, VecDeque<&'a live::Machine>> {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for live in self.snapshot.machines.values().filter(|live| !self.taken.contains(live.id.as_str())) {
            texts(live).into_iter().for_each(|text| free.entry(text).or_default().push_back(live));
        }
        free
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

    fn by_tags(&mut self, containers: bool, keys: impl Fn(&Declared<Machine>) -> Vec<String>) {
        let by_key = self.free_by(|live| self.our_tag(&live.id).map(|tag| tag.key.as_str()));
        for machine in self.unbound(containers) {
            // A declared machine of Terraform's stays itself, so that the rules can refuse to move it.
            let declared = is_declared_in_terraform(machine);
            let tagged = keys(machine).into_iter().filter_map(|key| by_key.get(key.as_str())).flatten();
            let tagged = tagged
                .filter(|live| !self.taken.contains(live.id.as_str()) && (declared || self.is_in_place(machine, live)));
            if let Some(live) = tagged.max_by_key(|live| (live.life == Life::Alive, numbers(&live.id))) {
                self.bind(&machine.name, &live.id, self.tags[&live.id].adopted);
            }
        }
    }

    /// Pairs machines that hold the same applications, the best fits first.
    fn by_units(&mut self, containers: bool) {
        let has_state = self.input.machines.iter().any(|it| it.body.id.is_some() && !it.body.common.existing);
        let inside = |live: &'a live::Machine| live.containers.iter().filter_map(|id| self.snapshot.machines.get(id));
        let by_application =
            self.free_by(|live| inside(live).chain([live]).flat_map(|it| &it.units).map(|unit| application_of(unit)));
        let mut fits = Vec::new();
        for (position, machine) in self.unbound(containers).into_iter().enumerate() {
            // Terraform's state lists all that it made, so a machine that it lacks is new.
            if has_state && is_declared_in_terraform(machine) {
                continue;
            }
            let placed: BTreeSet<&str> = self.input.placed_on(&machine.name).collect();
            let contained: BTreeSet<&str> = self.input.contained_in(&machine.name).collect();
            let near = placed.union(&contained).filter_map(|application| by_application.get(application)).flatten();
            let near: BTreeMap<_, _> = near.map(|&live| (&live.id, live)).collect();
            for live in near.into_values().filter(|live| self.may_infer(machine, live)) {
                let shared = count_of(&placed, live) + inside(live).map(|it| count_of(&contained, it)).sum::<usize>();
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
            let mut on_machine = HashMap::<_, Vec<_>>::new();
            for (position, unit) in free.iter().enumerate() {
                on_machine.entry(unit.machine.as_ref().map(|it| it.id.as_str())).or_default().push(position);
            }
            let mut free: BTreeMap<usize, &live::Unit> = free.into_iter().enumerate().collect();
            let mut wanted: Vec<_> = self.input.units_of(name).collect();
            wanted.sort_by_key(|unit| (!unit.present, unit.body.machine.is_none()));
            let (mut unplaced, mut chosen) = (Vec::new(), Vec::new());
            for unit in wanted {
                let first = match unit.body.machine.as_deref() {
                    Some(key) => self.matches.id(key).and_then(|id| {
                        on_machine.get(&Some(id))?.iter().copied().find(|position| free.contains_key(position))
                    }),
                    None => free.keys().next().copied(),
                };
                let fits = |position: &usize| free[position].life == Life::Alive || !unit.present;
                let Some(live) = first.filter(fits).and_then(|position| free.remove(&position)) else { continue };
                if unit.body.machine.is_none() && unit.present {
                    unplaced.push(&unit.name);
                    chosen.push(&live.name);
                } else {
                    self.matches.claim(&unit.name, &live.name);
                }
            }
            chosen.sort_by_cached_key(|name| numbers(name));
            unplaced.into_iter().zip(chosen).for_each(|(name, live_name)| self.matches.claim(name, live_name));
        }
    }

    /// A run that was cut short may have made a unit's machine and not the unit.
    fn spares(&mut self) {
        let mut spares = self.free_by(|live| {
            let tag = self.our_tag(&live.id).filter(|tag| tag.spare && is_vacant(live));
            tag.into_iter().flat_map(|tag| &tag.applications).map(String::as_str)
        });
        for unit in self.input.units.iter().filter(|unit| unit.present && unit.body.machine.is_none()) {
            let Some(spares) = spares.get_mut(unit.body.application.as_str()) else { continue };
            let mut free = std::iter::from_fn(|| spares.pop_front()).filter(|it| !self.taken.contains(it.id.as_str()));
            if let Some(live) = self.matches.unit(&unit.name).is_none().then(|| free.next()).flatten() {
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

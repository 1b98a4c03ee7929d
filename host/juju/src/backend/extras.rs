//! Finds what a model holds beyond the input: recorded members, surplus units, and the machines that go with those.

use std::collections::{BTreeSet, HashSet};

use orchestrate_core::backend::Request;
use orchestrate_core::directives::KEEP;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Intent, Name, Problem, Resource};
use serde_json::json;

use super::deployer::{Deployer, is_existing, keep_mark};
use super::input::parse_ends;
use super::ledger::{Ledger, Surplus, is_sized_by_juju};
use super::live::{End, Life, Machine};
use super::records::{self, EXPECT_STATUS, MachineTag, Membership};
use super::snapshot::{Snapshot, application_of, full_name, pair_name};
use super::{checks, grants, matching};
use crate::client::tags;
use crate::desired::{Application, Desired, Grant, Unit};

/// Appends the resources that are on the model and not in the input.
pub(super) struct Extras<'a> {
    pub deployer: &'a Deployer,
    pub snapshot: &'a Snapshot,
    pub ledger: &'a mut Ledger,
    pub request: &'a Request,
    pub resources: Vec<Resource>,
    pub problems: Vec<Problem>,
    /// The names of the first so many of `resources`.
    pub names: (HashSet<Name>, usize),
}

/// The name of a member that is not on the model. A machine's would be taken for an id.
fn missing(member: &str) -> Option<Name> {
    member.split_once('/').filter(|(kind, _)| *kind != "machine").map(|(kind, name)| Name::new("", kind, None, name))
}

impl Extras<'_> {
    pub fn add_all(&mut self) {
        let intent = match self.request.operation {
            Operation::Apply => Intent::Pruned,
            Operation::Delete => Intent::Absent,
            Operation::Observe => Intent::Present,
        };
        match &self.request.application {
            Some(name) => self.add_members(name, intent),
            None if self.resources.is_empty() && intent == Intent::Present => {
                self.snapshot.inventory().into_iter().for_each(|(name, _)| self.add(name, intent));
            }
            None => {}
        }
        if intent != Intent::Present {
            grants::dropped(self.ledger, &self.resources, self.snapshot)
                .into_iter()
                .for_each(|it| self.add(it, intent));
            self.problems.extend(self.ledger.spare_claimed(&mut self.resources, self.snapshot));
            self.ledger.spare_foreign(&mut self.resources, self.snapshot);
            self.names = Default::default();
            self.add_relations(intent);
            self.add_units(intent);
            self.note_emptied();
            self.add_machines(intent);
        }
    }

    fn add(&mut self, name: Name, intent: Intent) {
        self.resources.push(Resource { intent, ..Resource::new(self.deployer.target.clone(), name) });
    }

    /// `plain`, unless the run has a resource of that name already.
    fn free_name(&mut self, kind: &str, plain: &str, longer: String) -> Name {
        let (names, known) = &mut self.names;
        names.extend(self.resources[*known..].iter().map(|resource| resource.name.clone()));
        *known = self.resources.len();
        let name = Name::new("", kind, None, plain);
        if names.contains(&name) { Name { name: longer, ..name } } else { name }
    }

    /// The full names of the live relations that the run has so far.
    fn related(&self) -> HashSet<String> {
        let related = self.resources.iter().filter_map(|resource| self.snapshot.relation(&self.ledger.ends(resource)?));
        related.map(full_name).collect()
    }

    /// The relations that go with an application though the input does not name them, where the order can matter: those
    /// to another model, and to an application that stays in the input.
    fn add_relations(&mut self, intent: Intent) {
        let (going, related, input) = (self.going_applications(), self.related(), self.ledger.input.clone());
        let matters = |end: &End| end.saas || input.applications.get(&end.application).is_some_and(|it| it.present);
        for relation in &self.snapshot.relations {
            if relation.ends.iter().any(|end| going.contains(&end.application))
                && relation.ends.iter().any(matters)
                && let Some(name) = self.locate(&format!("relation/{}", full_name(relation)), &related)
            {
                self.add(name, intent);
            }
        }
    }

    fn add_members(&mut self, name: &str, intent: Intent) {
        let mut record = self.ledger.memberships().into_iter().find(|record| record.name == name).unwrap_or_default();
        let declared: HashSet<String> = self.resources.iter().map(|resource| self.ledger.member(resource)).collect();
        self.drop_namesakes(&mut record, &declared);
        if self.request.prune {
            self.problems.extend(checks::unrelated_input(&record, &declared, self.snapshot));
        }
        let related = self.related();
        let listed = self.request.prune || (self.resources.is_empty() && intent != Intent::Pruned);
        let mut members = BTreeSet::new();
        for member in record.members {
            if declared.contains(&member) {
                members.insert(member);
                continue;
            }
            let is_looked_at = intent == Intent::Present;
            let found = self.locate(&member, &related).or_else(|| missing(&member).filter(|_| is_looked_at));
            let Some(name) = found else { continue };
            let mut resource = Resource { intent, ..Resource::new(self.deployer.target.clone(), name) };
            if let Some(expected) = self.ledger.history.expected.get(&member).filter(|_| is_looked_at) {
                resource.desired = expected.units.map(|units| Body::new(json!({"units": units})));
                resource.annotations.extend(expected.status.clone().map(|status| (EXPECT_STATUS.into(), status)));
            }
            members.insert(self.ledger.member(&resource));
            if listed {
                self.resources.push(resource);
            }
        }
        self.ledger.membership = Some(Membership { name: name.into(), members, ..record });
    }

    /// An application that somebody has deployed under the name of a member that had gone is not that member, and
    /// nor are its relations and offers.
    fn drop_namesakes(&mut self, record: &mut Membership, declared: &HashSet<String>) {
        let is_unmarked = |name: &&str| {
            self.ledger.notes.get(&tags::application(name)).is_some_and(|notes| !notes.contains_key(records::SEEN))
        };
        let dropped = record.marked.iter().filter(|member| !declared.contains(*member));
        let namesakes: BTreeSet<_> =
            dropped.filter_map(|member| member.strip_prefix("application/")).filter(is_unmarked).collect();
        let is_theirs = |member: &str| match member.split_once('/') {
            Some(("application", name)) => namesakes.contains(name),
            Some(("offer", name)) => {
                self.snapshot.offers.get(name).is_some_and(|it| namesakes.contains(&*it.application))
            }
            Some(("relation", ends)) => {
                parse_ends(ends).iter().flatten().any(|it| namesakes.contains(&*it.application))
            }
            Some(("grant", name)) => Grant::split_name(name).is_some_and(|it| namesakes.contains(it.1)),
            _ => false,
        };
        record.members.retain(|member| declared.contains(member) || !is_theirs(member));
        self.problems.extend(namesakes.iter().map(|name| {
            Problem::warning(format!(
                "application/{name} was removed and made again by something else, so it no longer belongs to {}",
                record.name
            ))
        }));
    }

    /// The name for a recorded member that is still there, and that the input does not have in another form.
    fn locate(&mut self, member: &str, related: &HashSet<String>) -> Option<Name> {
        let (kind, name) = member.split_once('/')?;
        let exists = match kind {
            "model" => self.snapshot.model.is_some(),
            "application" => self.snapshot.applications.contains_key(name),
            "offer" => self.snapshot.offers.contains_key(name),
            "saas" => self.snapshot.saas.contains_key(name),
            "machine" => {
                let Ledger { tags, matches, input, .. } = &mut *self.ledger;
                let (id, tag) = tags
                    .iter()
                    .find(|(id, tag)| tag.key == name && tag.owner == input.owner && matches.key(id).is_none())?;
                matches.bind(name, id, tag.adopted);
                true
            }
            "relation" => {
                let relation = self.snapshot.relation(&parse_ends(name)?)?;
                let full = Some(full_name(relation)).filter(|full| !related.contains(full))?;
                let pair = pair_name(relation);
                let name = self.free_name(kind, &pair, full.clone());
                let name =
                    if self.ledger.relations.contains_key(&pair) { Name { name: full.clone(), ..name } } else { name };
                self.ledger.relations.insert(name.name.clone(), parse_ends(&full)?);
                return Some(name);
            }
            _ => {
                let resource = Resource::new(self.deployer.target.clone(), Name::new("", kind, None, name));
                self.ledger.live(&self.ledger.subject(&resource), self.snapshot).is_some()
            }
        };
        exists.then(|| Name::new("", kind, None, name))
    }

    /// The units that no unit of the input stands for: all the rest of an application that goes, and the surplus of
    /// one that stays.
    fn add_units(&mut self, surplus: Intent) {
        let input = self.ledger.input.clone();
        let applications = self.resources.iter().filter(|resource| resource.name.kind == "application");
        let applications: Vec<_> = applications.map(|it| (it.name.name.clone(), it.intent, keep_mark(it))).collect();
        let matched = self.ledger.matches.clone();
        for (application, intent, keep) in applications {
            let common = input.applications.get(&application).map(|entry| &entry.body.common);
            let left_alone =
                common.is_some_and(|common| common.existing || (intent == Intent::Present && common.ignores_size()));
            if !left_alone && intent == Intent::Present {
                self.add_pods(&application, surplus);
            }
            if left_alone || is_sized_by_juju(&application, self.snapshot) {
                continue;
            }
            let kept = intent != Intent::Present
                && keep.unwrap_or_else(|| self.ledger.is_kept(&tags::application(&application)));
            for unit in self.snapshot.units_of(&application).iter().filter(|unit| !matched.is_claimed(&unit.name)) {
                let machine = unit.machine.as_ref().map_or("nowhere", |machine| &machine.id);
                let name = self.free_name("unit", &unit.name, format!("{}@{machine}", unit.name));
                self.ledger.matches.claim(&name.name, &unit.name);
                let intent = if intent == Intent::Present { surplus } else { intent };
                let mut resource = Resource { intent, ..Resource::new(self.deployer.target.clone(), name) };
                if let Some(reason) = self.ledger.spared.get(&Application::name(&application)).cloned() {
                    self.ledger.spared.insert(resource.name.clone(), reason);
                }
                resource.annotations.extend(kept.then(|| (KEEP.into(), "true".into())));
                self.resources.push(resource);
            }
        }
    }

    /// The units that lowering the scale of an application on Kubernetes takes away.
    fn add_pods(&mut self, application: &str, intent: Intent) {
        let scale = self.snapshot.applications.get(application).and_then(|live| live.scale).unwrap_or_default();
        let wanted = self.ledger.input.applications.get(application).map(|entry| entry.body.units);
        let Some(wanted) = wanted.filter(|wanted| (*wanted as u64) < scale) else { return };
        for (position, unit) in self.snapshot.units_of(application).iter().enumerate().skip(wanted) {
            let surplus = Surplus { application: application.into(), position };
            self.ledger.surplus.insert(unit.name.clone(), surplus);
            self.add(Unit::name(&unit.name), intent);
        }
    }

    pub fn going_applications(&self) -> HashSet<String> {
        let goes = |it: &&Resource| {
            let is_kept = keep_mark(it).unwrap_or_else(|| self.ledger.is_kept(&tags::application(&it.name.name)));
            let stays = is_kept || is_existing(it) || self.ledger.spared.contains_key(&it.name);
            it.name.kind == "application" && it.intent != Intent::Present && !stays
        };
        self.resources.iter().filter(goes).map(|it| it.name.name.clone()).collect()
    }

    /// Juju removes a machine with its last unit, unless the machine has a container.
    fn note_emptied(&mut self) {
        let (Ledger { input, matches, .. }, going) = (&*self.ledger, self.going_applications());
        let stays = |application: &str| input.applications.get(application).is_some_and(|entry| entry.present);
        let units = self.resources.iter().filter(|it| it.name.kind == Unit::KIND && it.intent != Intent::Present);
        let units =
            units.filter(|it| !records::says_keep(&it.annotations)).filter_map(|it| matches.unit(&it.name.name));
        let leaving: HashSet<_> =
            units.filter(|unit| going.contains(application_of(unit)) || stays(application_of(unit))).collect();
        let placed = input.units.iter().filter(|unit| unit.present).map(|unit| &unit.body.machine);
        let contained = input.machines.iter().filter(|machine| machine.present).map(|machine| &machine.body.host);
        let in_use: HashSet<&str> = placed.chain(contained).filter_map(|key| matches.id(key.as_deref()?)).collect();
        let occupied = self.snapshot.machines.values().filter(|it| !it.units.is_empty() && it.containers.is_empty());
        let emptied =
            occupied.filter(|it| it.units.iter().all(|unit| leaving.contains(unit)) && !in_use.contains(&*it.id));
        self.ledger.emptied = emptied.map(|machine| machine.id.clone()).collect();
    }

    /// The machines that no key matches and that keep no unit, where they go with this run: Juju takes them along,
    /// or they are ours and no prune would find them.
    fn add_machines(&mut self, intent: Intent) {
        let (Ledger { tags, input, matches, notes, emptied, .. }, going) = (&*self.ledger, self.going_applications());
        let named = |kind: &'static str| self.resources.iter().filter(move |it| it.name.kind == kind);
        let in_run: HashSet<&String> = named("application").map(|it| &it.name.name).collect();
        let hosts = named("machine").filter(|it| it.intent != Intent::Present);
        let hosts: HashSet<&str> = hosts.filter_map(|it| matches.id(&it.name.name)).collect();
        let name_if_it_goes = |machine: &Machine| {
            let (id, tag, is_container) = (&machine.id, tags.get(&machine.id), !machine.parent.is_empty());
            let is_our_container = is_container && tag.is_some_and(|tag| input.wrote(tag));
            let is_taken_along = if machine.units.is_empty() {
                // One that has no annotations at all has gone since status was read, and its tag with it.
                let is_on_its_way = machine.life != Life::Alive || !notes.contains_key(&tags::machine(id));
                is_on_its_way && hosts.contains(machine.parent.as_str())
            } else {
                // A surplus unit's own step tells of its machine, but a host may be waiting for its container.
                machine.units.iter().all(|unit| going.contains(application_of(unit)))
                    || (is_our_container && emptied.contains(id))
            };
            let is_left_over = |tag: &&MachineTag| {
                let key_has_moved = input.machine(&tag.key).is_some() || matches.id(&tag.key).is_some();
                let unit_never_came = tag.spare && tag.applications.iter().any(|name| in_run.contains(name));
                matching::is_vacant(machine) && (unit_never_came || (is_our_container && key_has_moved && !tag.adopted))
            };
            match tag.filter(is_left_over) {
                Some(tag) => Some(format!("{}@{id}", tag.key)),
                None => is_taken_along.then(|| if matches.id(id).is_some() { format!("@{id}") } else { id.clone() }),
            }
        };
        let free =
            self.snapshot.machines.values().filter(|it| it.containers.is_empty() && matches.key(&it.id).is_none());
        let found: Vec<_> = free.filter_map(|machine| Some((name_if_it_goes(machine)?, &machine.id))).collect();
        for (name, id) in found {
            let name = self.free_name("machine", &name, format!("@{id}"));
            self.ledger.matches.bind(&name.name, id, false);
            self.add(name, intent);
        }
    }
}

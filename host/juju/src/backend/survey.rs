//! Reads the model before planning, and finds what it holds beyond the input.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use orchestrate_core::backend::{Request, Survey};
use orchestrate_core::directives::KEEP;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Name, Problem, Resource};
use serde_json::{Map, Value, json};

use super::input::{Input, parse_ends};
use super::ledger::{Ledger, Surplus, is_sized_by_juju, tag_of};
use super::link::OpenModel;
use super::live::{self, Live};
use super::records::{self, Membership};
use super::session::{Session, is_existing};
use super::snapshot::{Snapshot, application_of, full_name, pair_name};
use super::{checks, matching};
use crate::client::{Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Constraints, Desired, Model, Unit};

impl Session {
    pub async fn survey(&self, mut resources: Vec<Resource>, request: &Request) -> RpcResult<Survey> {
        let snapshot = self.monitor.current().await?;
        if snapshot.model.is_none() && !checks::makes_model(&resources) {
            self.link.controller.check_not_moved(&self.link.name).await?;
        }
        let is_caas = match resources.iter().find_map(Model::of) {
            Some(model) if snapshot.model.is_none() => self.link.controller.is_kubernetes(model.cloud.as_deref()).await,
            _ => snapshot.model.is_some().then(|| snapshot.is_caas()),
        };
        if is_caas == Some(true) {
            resources.retain(|resource| Unit::of(resource).is_none_or(|unit| unit.machine.is_some()));
        }
        let input = Arc::new(Input::new(&resources, request.application.clone()));
        let mut ledger = Ledger { input, observing: request.operation == Operation::Observe, ..Ledger::default() };
        let mut constraints = BTreeMap::new();
        if let Some(model) = self.link.find().await? {
            constraints = read_details(&model, &snapshot, &mut ledger).await?;
        }
        let mut problems = checks::of(&resources, &snapshot, request, self);
        problems.extend(checks::damaged_records(&ledger));
        problems.extend(self.match_up(&mut ledger, &snapshot));
        let first_run = !resources.iter().any(|resource| {
            resource.name.kind != "model" && ledger.live(&ledger.subject(resource), &snapshot).is_some()
        });
        let mut extras = Extras { session: self, snapshot: &snapshot, ledger: &mut ledger, request, resources };
        extras.add_all();
        let mut resources = extras.resources;
        for resource in &mut resources {
            let Some(mut live) = ledger.live(&ledger.subject(resource), &snapshot) else { continue };
            if let Live::Application(application) = &mut live {
                application.constraints = constraints.remove(&application.name);
            }
            if tag_of(&live).is_some_and(|tag| ledger.is_kept(&tag)) {
                resource.annotations.entry(KEEP.into()).or_insert("true".into());
            }
            resource.live = Some(live.body());
        }
        *lock(&self.ledger) = ledger;
        Ok(Survey { resources, facts: self.facts(&snapshot, is_caas), first_run, problems })
    }

    fn match_up(&self, ledger: &mut Ledger, snapshot: &Snapshot) -> Vec<Problem> {
        let map = &self.options.machines;
        let recovery = ledger.adding.as_ref().map(|adding| matching::recover(adding, snapshot, &mut ledger.tags));
        ledger.matches = matching::find(&ledger.input, snapshot, &ledger.tags, map);
        let mut doubts = recovery.unwrap_or_default();
        doubts.retain(|doubt| !ledger.observing && !doubt.keys.iter().all(|key| map.ids.contains_key(key)));
        doubts.iter().map(|doubt| Problem::error(doubt.to_string()).hint(doubt.hint())).collect()
    }

    fn facts(&self, snapshot: &Snapshot, is_caas: Option<bool>) -> Map<String, Value> {
        let mut facts = Map::new();
        let name = snapshot.model.as_ref().map_or(&self.link.name.name, |model| &model.name);
        facts.insert("model-name".into(), name.as_str().into());
        facts.insert("model-exists".into(), snapshot.model.is_some().into());
        facts.extend(is_caas.map(|is_caas| ("model-type".into(), if is_caas { "caas" } else { "iaas" }.into())));
        facts.insert("destroy-storage".into(), self.options.destroy_storage.into());
        if let Some(model) = &snapshot.model {
            let charm = |it: &live::Application| json!({"name": it.charm.name, "subordinate": it.subordinate});
            let charms = snapshot.applications.iter().map(|(name, application)| (name.clone(), charm(application)));
            facts.insert("charms".into(), charms.collect());
            facts.insert("version".into(), model.version.as_str().into());
        }
        facts
    }
}

/// Reads what status leaves out. It returns the applications' constraints.
async fn read_details(
    model: &OpenModel,
    snapshot: &Snapshot,
    ledger: &mut Ledger,
) -> RpcResult<BTreeMap<String, Constraints>> {
    let model_tag = tags::model(&model.entry.uuid);
    let names: Vec<&str> = snapshot.applications.keys().map(String::as_str).collect();
    let machines = snapshot.machines.keys().map(|id| tags::machine(id));
    let entities: Vec<String> =
        machines.chain(names.iter().map(|name| tags::application(name))).chain([model_tag.clone()]).collect();
    let (notes, storage, infos) =
        futures::try_join!(records::read(model, &entities), read_storage(model), model.applications_info(&names))?;
    let tag = |id: &String| Some((id.clone(), records::decode(notes.get(&tags::machine(id))?, records::MACHINE)?));
    ledger.tags = snapshot.machines.keys().filter_map(tag).collect();
    ledger.adding = notes.get(&model_tag).and_then(|notes| records::decode(notes, records::ADDING));
    ledger.notes = notes;
    ledger.storage = storage;
    let constraints = infos.iter().map(|info| info["constraints"].as_object().cloned().unwrap_or_default());
    Ok(names.into_iter().map(String::from).zip(constraints).collect())
}

pub(super) async fn read_storage(model: &OpenModel) -> RpcResult<BTreeMap<String, Vec<live::Storage>>> {
    let reply = model.connection.repeatable("Storage", "ListStorageDetails", json!({"filters": [{}]})).await?;
    RpcError::check(&reply["results"][0]["error"])?;
    let mut storage: BTreeMap<String, Vec<live::Storage>> = BTreeMap::new();
    for details in reply["results"][0]["result"].items() {
        let unit = tags::numbered("unit", details["owner-tag"].text()).unwrap_or_default();
        let id = tags::numbered("storage", details["storage-tag"].text()).unwrap_or_default();
        storage.entry(unit).or_default().push(live::Storage { id, persistent: details["persistent"].is_true() });
    }
    Ok(storage)
}

/// Appends the resources that are on the model and not in the input.
struct Extras<'a> {
    session: &'a Session,
    snapshot: &'a Snapshot,
    ledger: &'a mut Ledger,
    request: &'a Request,
    resources: Vec<Resource>,
}

impl Extras<'_> {
    fn add_all(&mut self) {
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
            self.add_units(intent);
            self.add_spares(intent);
            self.add_followers(intent);
        }
    }

    fn add(&mut self, name: Name, intent: Intent) {
        self.resources.push(Resource { intent, ..Resource::new(self.session.target.clone(), name) });
    }

    /// `plain`, unless the run has a resource of that name already.
    fn free_name(&self, kind: &str, plain: &str, longer: String) -> Name {
        let name = Name::new("", kind, None, plain);
        if self.resources.iter().any(|resource| resource.name == name) { Name { name: longer, ..name } } else { name }
    }

    fn add_members(&mut self, name: &str, intent: Intent) {
        let model = self.snapshot.model.as_ref().and_then(|model| self.ledger.notes.get(&tags::model(&model.uuid)));
        let (ours, others): (Vec<_>, Vec<_>) =
            model.map(Membership::all).unwrap_or_default().into_iter().partition(|record| record.name == name);
        let declared: HashSet<String> = self.resources.iter().map(|resource| self.ledger.member(resource)).collect();
        let related = self.resources.iter().filter_map(|resource| self.snapshot.relation(&self.ledger.ends(resource)?));
        let related: HashSet<String> = related.map(full_name).collect();
        let listed = self.request.prune || (self.resources.is_empty() && intent != Intent::Pruned);
        let mut members = BTreeSet::new();
        for member in ours.into_iter().flat_map(|record| record.members) {
            if declared.contains(&member) {
                members.insert(member);
                continue;
            }
            // Keys recur between inputs, but for any other kind the same name is the same thing.
            let shared = !member.starts_with("machine/") && others.iter().any(|other| other.members.contains(&member));
            let Some(name) = self.locate(&member, &related).filter(|_| !shared) else { continue };
            let resource = Resource { intent, ..Resource::new(self.session.target.clone(), name) };
            members.insert(self.ledger.member(&resource));
            if listed {
                self.resources.push(resource);
            }
        }
        self.ledger.membership = Some(Membership { name: name.into(), members });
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
            _ => false,
        };
        exists.then(|| Name::new("", kind, None, name))
    }

    /// The units that no unit of the input stands for: all the rest of an application that goes, and the surplus of
    /// one that stays.
    fn add_units(&mut self, surplus: Intent) {
        let input = self.ledger.input.clone();
        let applications = self.resources.iter().filter(|resource| resource.name.kind == "application");
        let applications: Vec<_> =
            applications.map(|it| (it.name.name.clone(), it.intent, records::says_keep(&it.annotations))).collect();
        let matched: HashSet<String> = self.ledger.matches.units.values().cloned().collect();
        for (application, intent, keep) in applications {
            let common = input.applications.get(&application).map(|entry| &entry.body.common);
            let ignores_size = |pointer: &String| ["", "/units"].contains(&pointer.as_str());
            let left_alone = common.is_some_and(|common| {
                common.existing || (intent == Intent::Present && common.ignore_changes.iter().any(ignores_size))
            });
            if !left_alone && intent == Intent::Present {
                self.add_pods(&application, surplus);
            }
            if left_alone || is_sized_by_juju(&application, self.snapshot) {
                continue;
            }
            let kept = intent != Intent::Present && (keep || self.ledger.is_kept(&tags::application(&application)));
            for unit in self.snapshot.units_of(&application).iter().filter(|unit| !matched.contains(&unit.name)) {
                let machine = unit.machine.as_ref().map_or("nowhere", |machine| &machine.id);
                let name = self.free_name("unit", &unit.name, format!("{}@{machine}", unit.name));
                self.ledger.matches.units.insert(name.name.clone(), unit.name.clone());
                let intent = if intent == Intent::Present { surplus } else { intent };
                let mut resource = Resource { intent, ..Resource::new(self.session.target.clone(), name) };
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
            let surplus = Surplus { application: application.into(), position, goes: false };
            self.ledger.surplus.insert(unit.name.clone(), surplus);
            self.add(Unit::name(&unit.name), intent);
        }
    }

    /// The machines outside the input that Juju removes with the applications that go, so that the run awaits them.
    fn add_followers(&mut self, intent: Intent) {
        let goes = |it: &&Resource| {
            let is_kept = records::says_keep(&it.annotations) || self.ledger.is_kept(&tags::application(&it.name.name));
            it.name.kind == "application" && it.intent != Intent::Present && !is_kept && !is_existing(it)
        };
        let going: HashSet<String> = self.resources.iter().filter(goes).map(|it| it.name.name.clone()).collect();
        for machine in self.snapshot.machines.values().filter(|it| !it.units.is_empty() && it.containers.is_empty()) {
            let emptied = machine.units.iter().all(|unit| going.contains(application_of(unit)));
            if emptied && self.ledger.matches.key(&machine.id).is_none() {
                let is_taken = self.ledger.matches.id(&machine.id).is_some();
                let longer = format!("@{}", machine.id);
                let name = self.free_name("machine", if is_taken { &longer } else { &machine.id }, longer.clone());
                self.ledger.matches.bind(&name.name, &machine.id, false);
                self.ledger.followers.insert(machine.id.clone());
                self.add(name, intent);
            }
        }
    }

    /// Machines that were made for a unit which never came, and is no longer wanted.
    fn add_spares(&mut self, intent: Intent) {
        let in_run =
            |name: &String| self.resources.iter().any(|it| it.name == Name::new("", "application", None, name));
        let spares = self.ledger.tags.iter().filter(|(id, tag)| {
            let vacant = self.snapshot.machines.get(*id).is_some_and(matching::is_vacant);
            tag.spare && vacant && tag.applications.iter().any(in_run) && self.ledger.matches.key(id).is_none()
        });
        let spares: Vec<_> = spares.map(|(id, tag)| (format!("{}@{id}", tag.key), id.clone())).collect();
        for (key, id) in spares {
            self.ledger.matches.bind(&key, &id, false);
            self.add(Name::new("", "machine", None, &key), intent);
        }
    }
}

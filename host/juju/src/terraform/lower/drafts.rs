//! Resources as they are collected, before what needs the whole plan is filled in: the names of relations, and
//! what each depends on.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::directives::KEEP;
use orchestrate_core::{Body, Name, Origin, Problem, Resource, Target};
use serde_json::{Value, json};

use super::arguments::Instance;
use super::report::Report;
use crate::desired::naming::relation_names;
use crate::desired::{Dependency, Desired, End, Format};
use crate::limits::RESOURCE_WEIGHT;
use crate::terraform::modules::Owner;

/// One `depends_on` puts each instance of a resource after each instance of another.
const MOST_PAIRS: usize = 200_000;

pub(super) struct DraftResource {
    /// The declaration that it stands for. None for what only comes with one, such as a unit.
    owner: Option<Owner>,
    /// The declaration whose `depends_on` holds it back.
    held_by: Option<Owner>,
    model: String,
    name: Name,
    body: Value,
    origin: Origin,
    pub sensitive: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub ends: Option<[End; 2]>,
}

impl DraftResource {
    fn is_existing(&self) -> bool {
        self.body["existing"] == true
    }
}

#[derive(Default)]
pub(super) struct Drafts(Vec<DraftResource>);

impl Drafts {
    pub fn add<T: Desired>(&mut self, instance: &Instance, model: &str, name: &str, body: &T) -> &mut DraftResource {
        let mut body = json!(body);
        body["format"] = json!(Format::Terraform);
        // A random value comes with whatever uses it, and takes nothing from that.
        let is_ours = body["existing"] != true && body["random"].is_null();
        let is_itself = is_ours && body["implied"] != true && !["unit", "saas"].contains(&T::KIND);
        let owner = (instance.module.instance.index, instance.declared.address.clone());
        let lifecycle = instance.lifecycle;
        if is_itself && !lifecycle.ignore_changes.is_empty() {
            body["ignore-changes"] = json!(lifecycle.ignore_changes);
        }
        let keep = (is_itself && lifecycle.keep).then(|| (KEEP.to_owned(), "true".to_owned()));
        // The budget stays spent, for `Instance::check_memory` to find.
        let _ = instance.module.plan.budget.keep(RESOURCE_WEIGHT + model.len() + name.len() + body.to_string().len());
        self.0.push_mut(DraftResource {
            held_by: Some(owner.clone()).filter(|_| is_ours && T::KIND != "unit"),
            owner: Some(owner).filter(|_| is_itself),
            model: model.into(),
            name: T::name(name),
            body,
            origin: instance.declared.origin.clone(),
            sensitive: Vec::new(),
            annotations: keep.into_iter().collect(),
            ends: None,
        })
    }

    pub fn finish(mut self, dependencies: &BTreeMap<Owner, Vec<Owner>>, report: &mut Report) -> Vec<Resource> {
        self.unify_models();
        self.unify_machines();
        self.name_relations();
        let mut ids = BTreeMap::<Owner, Vec<Dependency>>::new();
        for draft in &self.0 {
            let id = Dependency { model: draft.model.clone(), id: draft.name.to_string() };
            draft.owner.clone().into_iter().for_each(|owner| ids.entry(owner).or_default().push(id.clone()));
        }
        self.check_random(report);
        self.drop_repeats(report);
        let count = |before: &Vec<Owner>| before.iter().filter_map(|owner| ids.get(owner)).map(Vec::len).sum::<usize>();
        let mut pairs = 0;
        for draft in &self.0 {
            pairs += draft.held_by.as_ref().and_then(|owner| dependencies.get(owner)).map_or(0, count);
            if pairs > MOST_PAIRS {
                let message = format!("depends_on links more than the limit of {MOST_PAIRS} pairs of resources");
                report.add(Problem::error(message).at(draft.origin.clone()));
                return Vec::new();
            }
        }
        let resource = |mut draft: DraftResource| {
            let before = draft.held_by.and_then(|owner| dependencies.get(&owner)).into_iter().flatten();
            let before: BTreeSet<_> = before.filter_map(|owner| ids.get(owner)).flatten().collect();
            if !before.is_empty() {
                draft.body["depends-on"] = json!(before);
            }
            let mut resource = Resource::new(Target::new(crate::PROVIDER, &draft.model), draft.name);
            resource.desired = Some(Body::with_sensitive(draft.body, draft.sensitive));
            Resource { annotations: draft.annotations, origin: Some(draft.origin), ..resource }
        };
        self.0.into_iter().map(resource).collect()
    }

    /// A data source names a model with its owner, and the plan may declare the same model without.
    fn unify_models(&mut self) {
        let declared = self.0.iter().filter(|draft| draft.name.kind == "model" && !draft.is_existing());
        let declared: BTreeSet<String> = declared.map(|draft| draft.model.clone()).collect();
        for draft in &mut self.0 {
            if let Some(name) = draft.model.split_once('/').and_then(|(_, name)| declared.get(name)) {
                draft.model = name.clone();
            }
        }
    }

    /// A machine that is named by its id may be one that the state gives to a `juju_machine`.
    fn unify_machines(&mut self) {
        let id = |draft: &DraftResource, field: &str| {
            Some((draft.model.clone(), draft.body.get(field)?.as_str()?.to_owned()))
        };
        let declared = self.0.iter().filter(|draft| draft.name.kind == "machine" && !draft.is_existing());
        let keys: BTreeMap<_, _> =
            declared.filter_map(|draft| Some((id(draft, "id")?, draft.name.name.clone()))).collect();
        self.0.retain(|draft| !(draft.is_existing() && id(draft, "id").is_some_and(|id| keys.contains_key(&id))));
        for draft in &mut self.0 {
            for field in ["machine", "host"] {
                if let Some(key) = id(draft, field).and_then(|id| keys.get(&id)) {
                    draft.body[field] = key.as_str().into();
                }
            }
        }
    }

    fn name_relations(&mut self) {
        let mut by_model = BTreeMap::<String, BTreeSet<[End; 2]>>::new();
        for draft in &self.0 {
            by_model.entry(draft.model.clone()).or_default().extend(draft.ends.clone());
        }
        let mut names = BTreeMap::new();
        for (model, relations) in &by_model {
            let relations: Vec<_> = relations.iter().collect();
            names.extend(relations.iter().map(|ends| (model.clone(), (*ends).clone())).zip(relation_names(&relations)));
        }
        for draft in &mut self.0 {
            if let Some(name) = draft.ends.take().and_then(|ends| names.get(&(draft.model.clone(), ends))) {
                draft.name.name = name.clone();
            }
        }
    }

    /// Each model would draw a value of its own.
    fn check_random(&self, report: &mut Report) {
        let mut models = BTreeMap::new();
        for draft in self.0.iter().filter(|draft| !draft.body["random"].is_null()) {
            if *models.entry(&draft.name.name).or_insert(&draft.model) != &draft.model {
                let message = format!("{} is used in two models, and is kept in a secret of one", draft.name.name);
                report.add(Problem::error(message).hint("pass the value in as a variable").at(draft.origin.clone()));
            }
        }
    }

    /// Several integrations may consume one offer. Any other repeat is one that Juju would refuse.
    fn drop_repeats(&mut self, report: &mut Report) {
        let mut first = BTreeMap::new();
        self.0.retain(|draft| {
            // A saas and an application share their names.
            let kind = if draft.name.kind == "saas" { "application" } else { &draft.name.kind };
            let identity = (draft.model.clone(), kind.to_owned(), draft.name.name.clone(), draft.is_existing());
            let Some((body, origin)) = first.get(&identity) else {
                return first.insert(identity, (draft.body.clone(), draft.origin.clone())).is_none();
            };
            let message = format!("{} is declared already, at {origin}", draft.name);
            match draft.name.kind.as_str() {
                _ if draft.is_existing() => {}
                "unit" => {}
                "secret" if !draft.body["random"].is_null() => {}
                "grant" => {}
                "saas" if *body == draft.body => {}
                "relation" => report.add(Problem::warning(message).at(draft.origin.clone())),
                _ => report.add(Problem::error(message).at(draft.origin.clone())),
            }
            false
        });
    }
}

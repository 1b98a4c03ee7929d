//! Writes an input for Argo CD, with the plan's order as sync waves.

mod calls;
mod constraints;
mod drawn;
mod numbering;
mod object;
mod options;
mod yaml;

use std::collections::{BTreeSet, HashMap};

use orchestrate_core::directives::Directives;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Action, Body, Directory, Intent, Plan, Problem, Resource, Secrets};
use orchestrate_provider::{Exporter, Plans, Printout};
use serde_json::Value;

use self::constraints::Constraints;
use self::drawn::GENERATED;
use self::object::{HELM_HOOK, Object, WAVE, listed};
use crate::PROVIDER;
use crate::read::settle_generated;

pub(crate) struct ArgoCd;

impl Exporter for ArgoCd {
    fn name(&self) -> &'static str {
        "argocd"
    }

    fn prepare(
        &self,
        resources: &mut [Resource],
        secrets: &Secrets,
        read_again: Option<&dyn Fn() -> Vec<Resource>>,
    ) -> Vec<Problem> {
        if let Some(problem) = check_targets(resources) {
            return vec![problem];
        }
        let mut problems = read_again.map(|it| drawn::problems(resources, it)).unwrap_or_default();
        problems.extend(settle_generated(resources, Operation::Apply, secrets).problems);
        // Argo CD knows no upgrades, and runs their hooks in the first sync too.
        for events in resources.iter_mut().filter_map(|resource| resource.annotations.get_mut(HELM_HOOK)) {
            let timings = listed(Some(events)).filter_map(|event| event.strip_suffix("-upgrade"));
            *events += &timings.map(|timing| format!(",{timing}-install")).collect::<String>();
        }
        problems
    }

    fn write(&self, resources: &[Resource], plans: Plans<'_>) -> Printout {
        let (present, absent): (Vec<_>, Vec<_>) = resources.iter().partition(|it| it.intent == Intent::Present);
        let left_out = "is marked absent, so it is left out; Argo CD deletes it only in a sync that prunes";
        let mut problems: Vec<_> = absent.into_iter().map(|resource| warning(resource, left_out)).collect();
        let mut objects: Vec<_> = present.into_iter().filter_map(Object::new).collect();

        let of_steps = objects_of_steps(plans.apply, &objects);
        let constraints = Constraints::new(plans, &of_steps, &mut problems);
        let waves = numbering::number(&constraints, &mut problems);
        let notes = constraints.health_note().into_iter().collect();
        let planned =
            of_steps.iter().zip(waves).filter_map(|(object, wave)| Some((object.as_ref()?.identity(), wave?)));
        let waves: HashMap<_, _> = planned.collect();

        let directory = Directory::new(resources);
        for object in &mut objects {
            problems.extend(unsupported(object, waves.contains_key(&object.identity()), &directory));
            if let Some(&wave) = waves.get(&object.identity()).filter(|&&wave| wave != object.wave) {
                object.wave = wave;
                object.added.insert(WAVE, wave.to_string());
            }
        }
        options::add(&mut objects);
        let documents: Vec<_> = objects.iter().map(|object| yaml::document(&manifest(object))).collect();
        Printout { results: vec![documents.join("---\n")], notes, problems }
    }
}

fn check_targets(resources: &[Resource]) -> Option<Problem> {
    if let Some(other) = resources.iter().find(|resource| resource.target.provider != PROVIDER) {
        let problem = Problem::error(format!("{} is no Kubernetes object, so Argo CD cannot deploy it", other.id));
        return Some(problem.at(other.origin.clone()).without_snippet().hint("give only the paths of the manifests"));
    }
    let contexts: BTreeSet<_> = resources.iter().map(|resource| &*resource.target.name).collect();
    let names = Vec::from_iter(contexts.into_iter().map(|name| if name.is_empty() { "the current one" } else { name }));
    (names.len() > 1).then(|| {
        Problem::error(format!("an Argo CD Application has one cluster, but the input has {}", names.join(" and ")))
            .hint("export each by its paths, or as an environment of its own")
    })
}

/// For each step, the object that it applies.
fn objects_of_steps<'a>(plan: &Plan, objects: &[Object<'a>]) -> Vec<Option<Object<'a>>> {
    let known: HashMap<_, _> = objects.iter().map(|object| (object.identity(), object)).collect();
    let find = |step: &orchestrate_core::Step| {
        let resource = step.resource.as_deref().filter(|_| step.action == Action::Apply)?;
        let object = known.get(&(resource.name.clone(), resource.desired.as_ref().map(Body::json)?.clone()))?;
        object.phase.map(|_| (*object).clone())
    };
    plan.steps.iter().map(find).collect()
}

/// What the input asks of one object, and Argo CD will not do.
fn unsupported(object: &Object<'_>, is_planned: bool, directory: &Directory<'_>) -> Vec<Problem> {
    let (resource, mut remarks) = (object.resource, Vec::new());
    let directives = Directives::of(resource, &mut Vec::new());
    for (id, _) in directives.after.iter().filter(|(id, _)| directory.named(id, None).is_empty()) {
        remarks.push(format!("waits for {id}, which no wave can express, since that is not in the input"));
    }
    if object.phase.is_some() && !is_planned {
        remarks.push("is not applied by `orchestrate apply`, but Argo CD will apply it".into());
    }
    if !directives.leave_fields.is_empty() {
        remarks.push("has fields to be left alone; list them in the Application's ignoreDifferences".into());
    }
    if !object.is_hook && object.body.value()["metadata"]["name"].as_str().is_none_or(str::is_empty) {
        remarks.push("has only a generateName, which Argo CD can apply only in a hook".into());
    }
    remarks.iter().map(|remark| warning(resource, remark)).collect()
}

fn warning(resource: &Resource, remark: &str) -> Problem {
    Problem::warning(format!("{} {remark}", resource.id)).at(resource.origin.clone()).without_snippet()
}

fn manifest(object: &Object<'_>) -> Value {
    let (mut manifest, resource) = (object.body.value().clone(), object.resource);
    for (key, value) in &object.added {
        manifest["metadata"]["annotations"][key] = value.as_str().into();
    }
    // Where nobody has named a namespace, it is for the Application's destination to say.
    let is_implied = resource.has_implied_namespace || resource.annotations.contains_key(GENERATED);
    if let Some(metadata) = manifest["metadata"].as_object_mut().filter(|_| is_implied) {
        metadata.retain(|key, value| key != "namespace" || value != "default");
    }
    manifest
}

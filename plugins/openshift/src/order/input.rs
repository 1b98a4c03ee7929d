//! Indexes of the batch, so that no rule searches it for each resource.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use orchestrate_sdk::kubernetes::Selector;
use orchestrate_sdk::prelude::*;

use super::twins::Twins;
use crate::kinds::{self, built_in_kind};

pub(super) struct Input<'a> {
    pub batch: &'a Batch,
    /// The kinds of which there is an object or a definition, by group and name.
    pub kinds: BTreeMap<(&'a str, &'a str), Kind<'a>>,
    pub workloads: Vec<Workload<'a>>,
    /// The keys of what is pruned.
    pub pruned: BTreeSet<String>,
    pub twins: Twins<'a>,
    /// Positions in the batch, sorted by [`place`]. Many inputs never need them.
    by_place: OnceCell<Vec<usize>>,
    workloads_in: BTreeMap<Option<&'a str>, Vec<Workload<'a>>>,
}

#[derive(Default)]
pub(super) struct Kind<'a> {
    pub objects: Vec<&'a Resource>,
    pub definition: Option<&'a Resource>,
    pub plural: String,
}

/// Something that runs pods: a built-in kind, or a custom one with a pod template.
#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub resource: &'a Resource,
    pub template: Field<'a>,
}

impl<'a> Workload<'a> {
    pub fn of(resource: &'a Resource, body: impl FnOnce() -> Field<'a>) -> Option<Self> {
        let may_be =
            kinds::is_workload(resource) || (!kinds::is_built_in(resource) && resource.mentions("\"containers\""));
        let template = may_be.then(|| kubernetes::pod_template(body()))?;
        template.exists().then_some(Self { resource, template })
    }

    pub fn account(&self) -> &'a str {
        let spec = self.template.get("spec");
        spec.get("serviceAccountName").text().or(spec.get("serviceAccount").text()).unwrap_or("default")
    }

    pub fn labels(&self) -> Field<'a> {
        self.template.at("metadata.labels")
    }

    /// Its pods end by themselves, so it serves nothing.
    pub fn runs_once(&self) -> bool {
        matches!(self.template.at("spec.restartPolicy").scalar(), "Never" | "OnFailure")
            || matches!(built_in_kind(self.resource), "Job" | "CronJob")
    }
}

impl<'a> Input<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let (by_place, workloads_in) = Default::default();
        let pruned = batch.resources().iter().filter(|it| it.intent() == Intent::Pruned).map(Resource::key).collect();
        let twins = Twins::of(batch);
        let mut input =
            Self { batch, pruned, twins, kinds: BTreeMap::new(), workloads: Vec::new(), by_place, workloads_in };
        for resource in batch.resources() {
            input.kinds.entry((resource.group(), resource.kind())).or_default().objects.push(resource);
            if kinds::is_definition(resource) {
                let spec = resource.body().get("spec");
                let kind = input.kinds.entry((spec.get("group").scalar(), spec.at("names.kind").scalar())).or_default();
                kind.definition = Some(resource);
                kind.plural = spec.at("names.plural").scalar().into();
            }
            if let Some(workload) = Workload::of(resource, || resource.body()) {
                input.workloads.push(workload);
                input.workloads_in.entry(resource.namespace()).or_default().push(workload);
            }
        }
        for ((_, name), kind) in input.kinds.iter_mut().filter(|(_, kind)| kind.plural.is_empty()) {
            kind.plural = kubernetes::guess_plural(name);
        }
        input
    }

    /// The objects of a built-in kind, whichever of its groups they are in.
    pub fn all(&self, kind: &str) -> Vec<&'a Resource> {
        let lists = self.kinds.iter().filter(|((_, name), _)| *name == kind);
        let lists = lists.filter(|(_, kind)| kind.objects.first().is_some_and(|first| kinds::is_built_in(first)));
        lists.flat_map(|(_, kind)| &kind.objects).copied().collect()
    }

    /// One object of a built-in kind.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Resource> {
        let wanted = (name, namespace, kind);
        self.sorted_from(wanted).take_while(|it| place(it) == wanted).find(|it| kinds::is_built_in(it))
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &'a Resource> {
        self.sorted_from((name, None, "")).take_while(move |resource| resource.name() == name)
    }

    fn sorted_from(&self, first: (&str, Option<&str>, &str)) -> impl Iterator<Item = &'a Resource> {
        let resources = self.batch.resources();
        let positions = self.by_place.get_or_init(|| {
            let mut positions: Vec<_> = (0..resources.len()).collect();
            positions.sort_unstable_by_key(|&position| (place(&resources[position]), position));
            positions
        });
        let start = positions.partition_point(|&position| place(&resources[position]) < first);
        positions[start..].iter().map(move |&position| &resources[position])
    }

    pub fn workloads_in(&self, namespace: Option<&'a str>) -> &[Workload<'a>] {
        self.workloads_in.get(&namespace).map_or(&[], Vec::as_slice)
    }

    /// The workloads whose pods serve a Service.
    pub fn behind(&self, service: &'a Resource) -> Vec<Workload<'a>> {
        let selector = Selector::read(service.body().at("spec.selector"));
        let serves = |workload: &&Workload| {
            !selector.is_empty() && !workload.runs_once() && selector.matches_field(workload.labels())
        };
        self.workloads_in(service.namespace()).iter().filter(serves).copied().collect()
    }
}

fn place(resource: &Resource) -> (&str, Option<&str>, &str) {
    (resource.name(), resource.namespace(), resource.kind())
}

/// Sorts resources into lists by a key. The order is fixed, as that of the edges must be.
pub(super) fn sorted_by<'a, K: Ord>(
    pairs: impl IntoIterator<Item = (K, &'a Resource)>,
) -> BTreeMap<K, Vec<&'a Resource>> {
    let mut lists = BTreeMap::<K, Vec<_>>::new();
    for (key, resource) in pairs {
        lists.entry(key).or_default().push(resource);
    }
    lists
}

pub(super) fn by_namespace<'a>(
    resources: impl IntoIterator<Item = &'a Resource>,
) -> BTreeMap<&'a str, Vec<&'a Resource>> {
    sorted_by(resources.into_iter().map(|resource| (resource.namespace().unwrap_or_default(), resource)))
}

//! Guards the objects of the input that are members of another application.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{Handling, Survey};
use orchestrate_core::directives::KEEP;
use orchestrate_core::{Intent, Name, Problem, Resource};

use super::cluster::Cluster;
use super::metadata::{Object, mapping_at};
use super::record::{self, PART_OF, Record};
use super::unchanged::satisfies;

impl Cluster {
    /// Adds a problem for each such object, and returns those that the run uses and leaves as they are.
    pub(super) async fn check_owners(&self, survey: &mut Survey, record: Option<&Record>) -> BTreeSet<Name> {
        let (mut shared, mut owners) = (BTreeSet::new(), BTreeMap::new());
        for resource in &mut survey.resources {
            let Some(id) = foreign_id(resource, record) else { continue };
            let is_new = !owners.contains_key(&id);
            if is_new {
                owners.insert(id.clone(), self.owner(&id).await);
            }
            let (owner, flags) = &owners[&id];
            let belongs = format!("{} belongs to {owner}", resource.id);
            let problem = match (resource.intent, record) {
                (Intent::Present, None) => continue,
                (Intent::Present, Some(_)) if self.options.force_conflicts => {
                    Problem::warning(format!("{belongs}, and is taken from it"))
                }
                (Intent::Present, Some(_)) if self.is_as_wanted(resource) => {
                    shared.insert(resource.name.clone());
                    Problem::warning(format!("{belongs}, and is left to it"))
                }
                (Intent::Present, Some(_)) => Problem::error(format!("{belongs}, and this input would change it"))
                    .hint("drop it from one of the two, or take it over with --force-conflicts"),
                (_, Some(_)) => {
                    resource.annotations.insert(KEEP.into(), "true".into());
                    Problem::warning(format!("{belongs}, so it is kept"))
                }
                (_, None) if is_new => {
                    Problem::error(belongs).hint(format!("to delete what that application owns, {flags}"))
                }
                (_, None) => continue,
            };
            survey.problems.push(problem.at(resource.origin.clone()).without_snippet());
        }
        shared
    }

    fn is_as_wanted(&self, resource: &Resource) -> bool {
        let mut wanted = self.manifest(resource, &Handling::default(), None);
        mapping_at(&mut wanted, &["metadata", "labels"]).remove(PART_OF);
        let fields = mapping_at(&mut wanted, &[]);
        fields.retain(|key, _| key != "apiVersion" && key != "kind");
        resource.live.as_ref().is_some_and(|live| satisfies(live.value(), &wanted))
    }

    /// The owner in words, and how to act as it.
    async fn owner(&self, id: &str) -> (String, String) {
        let found = record::applications(&self.server, &self.namespace, Some(id)).await.unwrap_or_default();
        match found.first() {
            Some(owner) => (
                format!("application {} (recorded in namespace {})", owner.name, owner.location),
                format!("add --name {} -n {}", owner.name, owner.location),
            ),
            None => ("another application".into(), format!("give its --name, or remove the label {PART_OF}")),
        }
    }
}

fn foreign_id(resource: &Resource, record: Option<&Record>) -> Option<String> {
    let id = resource.live.as_ref()?.label(PART_OF)?;
    record.is_none_or(|record| record.id != id).then(|| id.to_owned())
}

//! The batch's cloud resources, by the names that others know them under.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use crate::references::Reference;
use crate::{product, targets};

pub(crate) struct Index<'a> {
    by_name: BTreeMap<(&'a str, &'a str), Vec<&'a Resource>>,
    /// By kind and cloud id, for the few kinds that are named that way.
    by_id: BTreeMap<(&'a str, &'a str), Vec<&'a Resource>>,
    namespaces: BTreeMap<&'a str, &'a Resource>,
}

pub(crate) enum Match<'a> {
    /// The reference or the table gives the kind.
    Certain(&'a Resource),
    /// The kind's name ends in the field's.
    Likely(&'a Resource),
    /// Nothing else in the namespace has that name.
    Possible(&'a Resource),
}

impl<'a> Index<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let namespaces = batch.of_kind("", "Namespace").map(|namespace| (namespace.name(), namespace)).collect();
        let mut index = Self { by_name: BTreeMap::new(), by_id: BTreeMap::new(), namespaces };
        for resource in batch.resources().iter().filter(|resource| product(resource).is_some()) {
            let namespace = resource.namespace().unwrap_or_default();
            index.by_name.entry((namespace, resource.name())).or_default().push(resource);
            if let Some(id) = cloud_id(resource) {
                index.by_id.entry((resource.kind(), id)).or_default().push(resource);
            }
        }
        index
    }

    pub fn with_id(&self, kind: &'a str, id: &'a str) -> &[&'a Resource] {
        self.by_id.get(&(kind, id)).map_or(&[], Vec::as_slice)
    }

    pub fn namespace_of(&self, resource: &Resource) -> Option<&'a Resource> {
        self.namespaces.get(resource.namespace()?).copied()
    }

    pub fn resolve(&self, referrer: &'a Resource, reference: &Reference<'a>) -> Option<Match<'a>> {
        let named = self.by_name.get(&(reference.namespace(referrer), reference.name()?))?;
        let mut others = named.iter().copied().filter(|other| other.id() != referrer.id());
        if let Some(kind) = reference.field.get("kind").text() {
            return others.find(|other| other.kind() == kind).map(Match::Certain);
        }
        let listed = targets::kind_of(referrer, reference);
        let of_listed_kind = others.clone().find(|other| Some(other.kind()) == listed);
        if listed.is_some() && product(referrer).is_some_and(targets::is_listed) {
            return of_listed_kind.map(Match::Certain);
        }
        // In another product, `clusterRef` and `instanceRef` mean that product's own.
        let mut alike = others.clone().filter(|other| is_named_after(reference.key, other.kind()));
        let likely =
            alike.clone().find(|other| other.group() == referrer.group()).or(of_listed_kind).or_else(|| alike.next());
        let only = others.next().filter(|_| others.next().is_none());
        let is_plausible = reference.is_explicit() || reference.field.parent().is_list();
        likely.map(Match::Likely).or(only.filter(|_| is_plausible).map(Match::Possible))
    }
}

fn cloud_id(resource: &Resource) -> Option<&str> {
    let given = || resource.body().at("spec.resourceID").text();
    match resource.kind() {
        "Project" | "IAMServiceAccount" | "Service" => given().or(Some(resource.name())),
        "Folder" => {
            given().or(resource.live().at("status.folderId").text()).map(|id| id.trim_start_matches("folders/"))
        }
        "ServiceNetworkingConnection" => resource.body().at("spec.networkRef.name").text(),
        _ => None,
    }
}

/// Whether a kind ends in the last word of a field: `sourceBackupRef` and AlloyDBBackup, `policies` and DNSPolicy.
fn is_named_after(key: &str, kind: &str) -> bool {
    let stem = targets::stem(key);
    let word = stem[stem.rfind(|c: char| c.is_ascii_uppercase()).unwrap_or(0)..].to_ascii_lowercase();
    let singulars = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
    let mut forms =
        singulars.iter().filter_map(|(plural, singular)| Some([word.strip_suffix(plural)?, singular].concat()));
    forms.any(|form| form.len() > 2 && kind.to_ascii_lowercase().ends_with(&form))
}

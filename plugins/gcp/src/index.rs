//! The batch's cloud resources, by the names that others know them under.

use std::cmp::Reverse;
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
    /// Nothing else in the namespace has that name, or only the end of an `external` matches.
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
        let Some(name) = reference.name() else { return self.resolve_external(referrer, reference) };
        let others = self.others_named(name, referrer, reference);
        let of_its_kind = of_its_kind(others.clone(), referrer, reference);
        let is_plausible = reference.is_explicit() || reference.field.parent().is_list();
        let may_guess = is_plausible && stated_kind(referrer, reference).is_none() && others.clone().count() == 1;
        of_its_kind.or_else(|| others.last().filter(|_| may_guess).map(Match::Possible))
    }

    /// The cloud resource may be another project's of the same name, so it is never more than possible.
    fn resolve_external(&self, referrer: &'a Resource, reference: &Reference<'a>) -> Option<Match<'a>> {
        let name = reference.external_name()?;
        let has_that_id = |other: &&Resource| other.body().at("spec.resourceID").text().is_none_or(|id| id == name);
        let others = self.others_named(name, referrer, reference).filter(has_that_id);
        let (Match::Certain(target) | Match::Likely(target) | Match::Possible(target)) =
            of_its_kind(others, referrer, reference)?;
        Some(Match::Possible(target))
    }

    fn others_named(
        &self,
        name: &'a str,
        referrer: &'a Resource,
        reference: &Reference<'a>,
    ) -> impl Iterator<Item = &'a Resource> + Clone {
        let named = self.by_name.get(&(reference.namespace(referrer), name)).into_iter().flatten();
        named.copied().filter(|other| other.id() != referrer.id())
    }
}

/// The kind that the reference gives, or that the table gives for a product that it covers.
fn stated_kind<'a>(referrer: &Resource, reference: &Reference<'a>) -> Option<&'a str> {
    let listed = || targets::kind_of(referrer, reference).filter(|_| product(referrer).is_some_and(targets::is_listed));
    reference.field.get("kind").text().or_else(listed)
}

fn of_its_kind<'a>(
    mut others: impl Iterator<Item = &'a Resource> + Clone,
    referrer: &Resource,
    reference: &Reference,
) -> Option<Match<'a>> {
    if let Some(kind) = stated_kind(referrer, reference) {
        return others.find(|other| other.kind() == kind).map(Match::Certain);
    }
    let listed = targets::kind_of(referrer, reference);
    let fit = |other: &&Resource| {
        let is_alike = is_named_after(reference, other.kind());
        // In another product, `clusterRef` and `instanceRef` mean that product's own.
        (is_alike, is_alike && other.group() == referrer.group(), Some(other.kind()) == listed)
    };
    let fitting = others.filter(|other| fit(other) != (false, false, false));
    fitting.min_by_key(|other| Reverse(fit(other))).map(Match::Likely)
}

fn cloud_id(resource: &Resource) -> Option<&str> {
    let given = || resource.body().at("spec.resourceID").text();
    match resource.kind() {
        "Project" | "IAMServiceAccount" | "IAMCustomRole" | "Service" => given().or(Some(resource.name())),
        "Folder" => {
            given().or(resource.live().at("status.folderId").text()).map(|id| id.trim_start_matches("folders/"))
        }
        "ServiceNetworkingConnection" => resource.body().at("spec.networkRef.name").text(),
        _ => None,
    }
}

/// Whether a kind ends in the last word of a field: `sourceBackupRef` and AlloyDBBackup, `policies` and DNSPolicy.
fn is_named_after(reference: &Reference, kind: &str) -> bool {
    let stem = match targets::stem(reference.key) {
        "name" => reference.parent,
        "requireAttestationsBy" => "attestor",
        stem => ["Name", "Id", "ID"].iter().find_map(|ending| stem.strip_suffix(ending)).unwrap_or(stem),
    };
    let word = stem[stem.rfind(|c: char| c.is_ascii_uppercase()).unwrap_or(0)..].to_ascii_lowercase();
    let word = if word == "subnet" { "subnetwork" } else { &word };
    let singulars = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
    let mut forms =
        singulars.iter().filter_map(|(plural, singular)| Some([word.strip_suffix(plural)?, singular].concat()));
    forms.any(|form| form.len() > 2 && kind.to_ascii_lowercase().ends_with(&form))
}

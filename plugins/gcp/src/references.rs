//! Finds the references in a spec by their shape, wherever they are.

use orchestrate_sdk::prelude::*;

/// `{name, namespace}` for an object in the cluster, or `{external}` for something that is only in the cloud.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'a> {
    pub field: Field<'a>,
    /// The key of the reference, or of the list that it is in.
    pub key: &'a str,
    /// The key above that.
    pub parent: &'a str,
}

impl<'a> Reference<'a> {
    pub fn name(&self) -> Option<&'a str> {
        self.field.get("name").text()
    }

    /// The last part of `external`: `db` in `projects/shop/locations/eu/clusters/db`.
    pub fn external_name(&self) -> Option<&'a str> {
        self.field.get("external").text()?.rsplit('/').next()
    }

    /// Where the name is looked for.
    pub fn namespace(&self, referrer: &'a Resource) -> &'a str {
        self.field.get("namespace").text().or(referrer.namespace()).unwrap_or_default()
    }

    pub fn is_to_secret(&self) -> bool {
        self.key == "secretKeyRef"
    }

    /// Whether it is more than some setting that has a name.
    pub fn is_explicit(&self) -> bool {
        self.key.ends_with("Ref") || self.key.ends_with("Refs") || self.field.entries().count() > 1
    }
}

pub(crate) fn in_body(body: Field<'_>) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    for (key, field) in body.get("spec").entries() {
        collect(Reference { field, key, parent: "spec" }, &mut found);
    }
    found
}

fn collect<'a>(place: Reference<'a>, found: &mut Vec<Reference<'a>>) {
    let is_part = |(key, _): (&str, Field)| matches!(key, "name" | "namespace" | "external" | "kind" | "apiVersion");
    let has_target = place.name().is_some() || place.field.get("external").text().is_some();
    if has_target && (place.key.ends_with("Ref") || place.field.entries().all(is_part)) {
        return found.push(place);
    }
    for field in place.field.items() {
        collect(Reference { field, ..place }, found);
    }
    for (key, field) in place.field.entries() {
        collect(Reference { field, key, parent: place.key }, found);
    }
}

//! Removes the cluster-wide objects that an exclusive test leaves, whether it passed or failed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, Call, collection, items, text};

/// What an exclusive test may leave behind that would disturb the next, in the order of removal.
const CLUSTER_WIDE: [&str; 10] = [
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "APIService",
    "CustomResourceDefinition",
    "ClusterRoleBinding",
    "ClusterRole",
    "PriorityClass",
    "IngressClass",
    "Namespace",
];
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Removes, when it is dropped, whatever has appeared since it was made.
pub(super) struct Sweeper {
    api: Api,
    /// Ends the names that are the test's own.
    suffix: String,
    found: BTreeSet<(usize, String)>,
}

impl Sweeper {
    pub(super) fn new(api: Api, suffix: &str) -> Self {
        let mut sweeper = Self { api, suffix: suffix.into(), found: BTreeSet::new() };
        sweeper.found = sweeper.survey();
        sweeper
    }

    /// Paths, each with the place of its kind in `CLUSTER_WIDE`.
    fn survey(&self) -> BTreeSet<(usize, String)> {
        let mut paths = BTreeSet::new();
        for (place, &kind) in CLUSTER_WIDE.iter().enumerate() {
            let Some(collection) = self.api.endpoint(kind).map(|endpoint| endpoint.collection("")) else { continue };
            let (_, list) = self.api.call(Call::get(&collection).media(METADATA_ONLY));
            let names = items(&list["items"]).iter().map(|item| text(&item["metadata"]["name"]));
            // Namespaces with a unique name disturb nobody, and are slow to delete.
            let disturbing = names.filter(|name| kind != "Namespace" || !name.ends_with(&self.suffix));
            paths.extend(disturbing.map(|name| (place, format!("{collection}/{name}"))));
        }
        paths
    }

    /// Strips the finalizers from a CRD's objects, whose operator may be gone.
    fn release(&self, definition: &Value) {
        let spec = &definition["spec"];
        let api_version = format!("{}/{}", text(&spec["group"]), text(&definition["status"]["storedVersions"][0]));
        let collection = |namespace: &str| collection(&api_version, text(&spec["names"]["plural"]), namespace);
        let (_, list) = self.api.call(Call::get(collection("")));
        for metadata in items(&list["items"]).iter().map(|object| &object["metadata"]) {
            let path = format!("{}/{}", collection(text(&metadata["namespace"])), text(&metadata["name"]));
            self.api.call(Call::new("PATCH", path, Some(json!({"metadata": {"finalizers": null}}))));
        }
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        let mut leftovers = &self.survey() - &self.found;
        for (_, path) in &leftovers {
            self.api.call(Call::new("DELETE", path, None));
        }
        // Bounded without a panic, since this also runs while a failed test unwinds.
        for _ in 0..480 {
            leftovers.retain(|(_, path)| {
                let (code, object) = self.api.call(Call::get(path));
                if object["kind"] == "CustomResourceDefinition" {
                    self.release(&object);
                }
                code == 200
            });
            if leftovers.is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }
}

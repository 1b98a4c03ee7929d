//! Reads bundles and their overlays.
//!
//! The documents are merged first, and only the result is checked: an overlay may supply what the base lacks.

mod application;
mod charm;
mod merge;
mod node;
mod placement;
mod resources;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::{Problem, Reading, Secrets, Source};
use orchestrate_input::Allowance;
use orchestrate_input::included::folder_of;
use serde_json::Value;

use crate::limits::{MEMORY, prepare_for_showing};
use node::Layer;

const MOST_DOCUMENTS: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// The target of every resource.
    pub model: &'a str,
    /// Where included files may lie, besides the folders of the bundle and its overlays.
    pub include_folders: &'a [PathBuf],
    /// Put before the keys of machines, to keep two bundles in one model apart.
    pub machine_prefix: &'a str,
    pub secrets: &'a Secrets,
}

/// Whether a file whose first document is `document` is a bundle or an overlay.
pub fn is_bundle(document: &Value) -> bool {
    let has = |key| document.get(key).is_some();
    let holds = |key, fits: &dyn Fn(&Value) -> bool| {
        document.get(key).and_then(Value::as_object).is_some_and(|entries| entries.values().any(fits))
    };
    // Compose files have `services` too, and a charm's own metadata may have `series`.
    !has("apiVersion")
        && !has("kind")
        && (document.get("applications").is_some_and(|entries| entries.is_object() || entries.is_null())
            || holds("services", &|service| service.get("charm").is_some())
            || holds("saas", &|saas| saas.get("url").is_some())
            || document.get("relations").is_some_and(|relations| relations.get(0).is_some_and(Value::is_array)))
}

pub fn read(bundle: &Arc<Source>, overlays: &[Arc<Source>], settings: Settings) -> Reading {
    let sources = || std::iter::once(bundle).chain(overlays);
    let mut problems = Vec::new();
    let memory = Arc::new(Allowance::new("the bundle needs", MEMORY));
    let layers: Vec<Layer> = sources().flat_map(|source| Layer::all_in(source, &memory, &mut problems)).collect();
    if let Some(layer) = layers.get(MOST_DOCUMENTS) {
        problems.push(layer.root().error(format!("the bundle has more than the limit of {MOST_DOCUMENTS} documents")));
    }
    let (mut resources, mut gaps) = (Vec::new(), Vec::new());
    if !problems.iter().any(Problem::is_error) && !memory.is_spent() {
        let mut folders: Vec<_> = sources().map(|source| folder_of(source.path.as_deref())).collect();
        folders.extend_from_slice(settings.include_folders);
        let mut merged = merge::merge(&layers, &mut problems);
        gaps = std::mem::take(&mut merged.gaps);
        resources = resources::build(&merged, Settings { include_folders: &folders, ..settings }, &mut problems);
        if resources.is_empty() && !problems.iter().any(Problem::is_error) {
            problems.push(Problem::error(format!("the bundle {} has no applications", bundle.name)));
        }
    }
    if let Err(message) = memory.check() {
        // It was not read to its end, so what else seems wrong with it may not be.
        let placed = problems.into_iter().find(|problem| problem.message == message);
        problems = vec![placed.unwrap_or_else(|| Problem::error(format!("{}: {message}", bundle.name)))];
    }
    prepare_for_showing(&mut problems);
    Reading { resources, problems, gaps, ..Reading::default() }
}

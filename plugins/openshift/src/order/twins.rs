//! Objects of one name that belong to different moments, such as an account that is both a hook and an ordinary object.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::sorted_by;
use super::stages::{is_delete_hook, stage};

pub(super) struct Twins<'a> {
    batch: &'a Batch,
    /// Each in the order of its stages.
    families: Vec<Vec<&'a Resource>>,
    /// Positions in `families`, by every id and key.
    by_name: BTreeMap<String, usize>,
}

impl<'a> Twins<'a> {
    pub fn of(batch: &'a Batch) -> Self {
        // The host numbers all but one of a name, and most inputs have none.
        let resources = Some(batch.resources()).filter(|all| all.iter().any(|resource| resource.id().contains('#')));
        let named = sorted_by(resources.into_iter().flatten().map(|resource| (resource.key(), resource)));
        let mut families: Vec<_> = named.into_values().filter(|family| family.len() > 1).collect();
        let mut by_name = BTreeMap::new();
        for (position, family) in families.iter_mut().enumerate() {
            family.sort_by_key(|twin| stage(batch, twin));
            let names = |it: &&Resource| [it.id().into(), it.key(), key(it.kind(), it.namespace(), it.name())];
            by_name.extend(family.iter().flat_map(names).map(|name| (name, position)));
        }
        Self { batch, families, by_name }
    }

    /// Of twins, `dependent` needs the one that is there at its own moment.
    pub fn as_found_by(&self, dependent: &Resource, needs: Node) -> Node {
        let (Node::Step(name) | Node::Key(name)) = &needs else { return needs };
        let Some(family) = self.by_name.get(name).map(|&position| &self.families[position]) else { return needs };
        let batch = self.batch;
        let alike = || family.iter().filter(|twin| is_delete_hook(batch, twin) == is_delete_hook(batch, dependent));
        let latest = alike().rfind(|twin| stage(batch, twin) <= stage(batch, dependent));
        latest.or(alike().next()).map_or(needs.clone(), |twin| (*twin).into())
    }
}

pub(super) fn add(graph: &mut Graph) {
    let batch = graph.input.batch;
    for family in &graph.input.twins.families {
        let written: Vec<_> = family.iter().filter(|twin| twin.intent() == Intent::Present).collect();
        for (earlier, later) in written.iter().zip(written.iter().skip(1)) {
            if stage(batch, earlier) == stage(batch, later) {
                let message =
                    format!("it is defined twice for one moment, with different content: see {}", earlier.id());
                graph.order.add(Finding::deny(later, "waves", message));
            }
            let need = Need::new("waves", "it has the same name, and an earlier moment").ready().phase(Phase::Apply);
            graph.order.add(need.between((**later).into(), (**earlier).into(), false));
        }
    }
}

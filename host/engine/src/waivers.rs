//! The rules that do not apply to single resources.

use std::collections::BTreeMap;

use orchestrate_core::{Directory, Resource};

/// By a resource's id, then by rule, with the user's reason.
#[derive(Clone, Debug, Default)]
pub struct Waivers(pub BTreeMap<String, BTreeMap<String, String>>);

impl Waivers {
    /// Adds each waiver under the id that its resource has in this run, since users may write any form of one.
    pub(crate) fn resolved(&self, resources: &[Resource]) -> Self {
        let mut resolved = self.clone();
        if !self.0.is_empty() {
            let directory = Directory::new(resources);
            for (id, rules) in &self.0 {
                for index in directory.named(id, None).into_iter().flat_map(|index| directory.with_twins(index)) {
                    resolved.0.entry(resources[index].id.clone()).or_default().extend(rules.clone());
                }
            }
        }
        resolved
    }

    pub(crate) fn reason(&self, id: &str, rule: &str) -> Option<&str> {
        Some(self.0.get(id)?.get(rule)?)
    }
}

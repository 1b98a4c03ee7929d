//! What a run may touch, which decides what other runs it can work beside.

use std::collections::BTreeSet;

use orchestrate_core::{Intent, Resource};
use serde::{Deserialize, Serialize};

use super::deployer::is_existing;
use super::ledger::Ledger;
use super::records::{LAST_RUN, escaped};
use crate::desired::{Action, Application, Desired, Grant, Machine, Model, Offer, Saas, Unit, is_default};

/// The sets hold ids. Units and machines count as their applications, and a saas as an application.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reach {
    /// Its `--name`.
    pub name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    writes: BTreeSet<String>,
    /// Among what it writes.
    #[serde(skip_serializing_if = "is_default")]
    removes: BTreeSet<String>,
    /// What it needs to stay.
    #[serde(skip_serializing_if = "is_default")]
    uses: BTreeSet<String>,
}

impl Reach {
    /// As far as it is known before the model is read.
    pub fn of_name(name: Option<&str>) -> Self {
        Self { name: name.map(Into::into), ..Self::default() }
    }

    pub fn of(resources: &[Resource], ledger: &Ledger) -> Self {
        let mut reach = Self::of_name(ledger.input.owner.as_deref());
        let application = |name: &str| Application::name(name).to_string();
        for resource in resources {
            let id = match resource.name.kind.as_str() {
                Unit::KIND | Machine::KIND => continue,
                Model::KIND => Model::KIND.into(),
                Saas::KIND => application(&resource.name.name),
                _ => resource.name.to_string(),
            };
            let ends = ledger.ends(resource).into_iter().flatten().map(|end| end.application);
            let ends = ends.chain(Grant::of(resource).map(|it| it.application));
            let ends = ends.chain(Action::of(resource).map(|it| it.application));
            reach.uses.extend(ends.chain(Offer::of(resource).map(|it| it.application)).map(|name| application(&name)));
            if is_existing(resource) || ledger.left_to_others.contains(&resource.name) {
                reach.uses.insert(id);
                continue;
            }
            reach.removes.extend((resource.intent != Intent::Present).then(|| id.clone()));
            reach.writes.insert(id);
        }
        reach.uses = &reach.uses - &reach.writes;
        reach
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        let takes_away =
            |one: &Self, other: &Self| one.removes.contains(Model::KIND) || !one.removes.is_disjoint(&other.uses);
        (self.name.is_some() && self.name == other.name)
            || !self.writes.is_disjoint(&other.writes)
            || takes_away(self, other)
            || takes_away(other, self)
    }

    /// The same for each run of one input, so that such keys do not pile up.
    pub fn last_run_key(&self) -> String {
        format!("{LAST_RUN}{}", escaped(self.name.as_ref().or(self.writes.first()).map_or("", String::as_str)))
    }
}

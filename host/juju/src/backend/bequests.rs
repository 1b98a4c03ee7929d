//! A name that lets go of a shared member leaves its guards behind, for whichever name removes that in the end.

use std::collections::BTreeSet;

use orchestrate_core::revision::{Bequest, Revision};
use orchestrate_core::{Name, Resource};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::records::{Membership, Notes, decode, encode, escaped};
use super::snapshot::application_of;
use crate::desired::{Application, Desired, Machine, Unit};

/// On the model, followed by the name that has left: what it has [`Left`].
const LEFT: &str = "orchestrate/guards/";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Left {
    bequest: Option<Bequest>,
    members: BTreeSet<String>,
}

fn all(model: &Notes) -> impl Iterator<Item = (&String, Left)> {
    model.keys().filter(|key| key.starts_with(LEFT)).filter_map(|key| Some((key, decode(model, key)?)))
}

/// The annotations to write as the record of `name` narrows to `remaining`. A bequest ends with its last member.
pub(super) fn on_leaving(model: &Notes, name: &str, remaining: &BTreeSet<String>, newest: Option<&Revision>) -> Notes {
    let (own, others): (Vec<_>, Vec<_>) = Membership::all(model).into_iter().partition(|it| it.name == name);
    // Each input numbers its machines from 0, so two that have one key do not share a machine.
    let leaving = own.iter().flat_map(|it| it.members.difference(remaining));
    let (shared, gone): (BTreeSet<_>, BTreeSet<_>) = leaving
        .filter(|member| member.split('/').next() != Some(Machine::KIND))
        .cloned()
        .partition(|member| others.iter().any(|other| other.members.contains(member)));
    let mut notes = Notes::new();
    for (key, mut left) in all(model).filter(|(_, left)| !left.members.is_disjoint(&gone)) {
        left.members = &left.members - &gone;
        notes.insert(key.clone(), if left.members.is_empty() { String::new() } else { encode(&left) });
    }
    if let Some(bequest) = newest.and_then(|newest| Bequest::of(name, newest)).filter(|_| !shared.is_empty()) {
        let key = format!("{LEFT}{}", escaped(name));
        let earlier = decode::<Left>(model, &key).unwrap_or_default().members;
        notes.insert(key, encode(&Left { bequest: Some(bequest), members: &(&earlier - &gone) | &shared }));
    }
    notes
}

impl Ledger {
    /// Units go with their application.
    pub fn bequests(&self, resources: &[Resource]) -> Vec<(Name, Bequest)> {
        let member = |resource: &Resource| match resource.name.kind == Unit::KIND {
            true => Application::name(application_of(&resource.name.name)).to_string(),
            false => self.member(resource),
        };
        let mut found = Vec::new();
        for (_, Left { bequest, members }) in self.notes.values().flat_map(all) {
            let guarded = resources.iter().filter(|it| members.contains(&member(it)));
            found.extend(guarded.filter_map(|it| Some((it.name.clone(), bequest.clone()?))));
        }
        found
    }
}

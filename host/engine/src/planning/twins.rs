//! Resources of one name, of which all but one are hooks. Each is written at its own moment.

use std::collections::{BTreeMap, HashSet};

use orchestrate_core::rules::Treatment;
use orchestrate_core::{Action, Problem, defined_twice, shared_id, twin_id};

use super::DraftStep;

/// Gives the plain id to the one that lasts, and leaves one step for what is only deleted or awaited.
pub(super) fn settle(drafts: &mut Vec<DraftStep>) -> Result<(), Vec<Problem>> {
    let numbered = drafts.iter().map(|draft| &draft.resource).filter(|it| shared_id(it) != it.id);
    let ids: HashSet<_> = numbered.map(|resource| shared_id(resource).to_owned()).collect();
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (index, draft) in drafts.iter().enumerate() {
        let id = ids.get(shared_id(&draft.resource));
        id.into_iter().for_each(|id| families.entry(id).or_default().push(index));
    }

    let (mut problems, mut spare) = (Vec::new(), HashSet::new());
    for (id, mut family) in families {
        family.sort_by_key(|&at| (drafts[at].has(Treatment::Hook), drafts[at].action == Action::Apply));
        let (first, others) = (family[0], &family[1..]);
        let ordinary = others.iter().filter(|&&at| !drafts[at].has(Treatment::Hook));
        problems.extend(ordinary.map(|&at| defined_twice(&drafts[at].resource, &drafts[first].resource)));
        spare.extend(others.iter().copied().filter(|&at| drafts[at].action != Action::Apply));
        family.retain(|at| !spare.contains(at));

        // Hooks are cleaned up at the end of the run, when the object is the other one's.
        let lasts = |draft: &DraftStep| draft.action == Action::Apply && !draft.has(Treatment::RemoveOnSuccess);
        let must_stay = family.len() > 1 && family.iter().any(|&at| lasts(&drafts[at]));
        for (number, &at) in (1..).zip(&family) {
            let draft = &mut drafts[at];
            draft.resource.id = twin_id(id, number);
            (draft.view.id, draft.has_twin) = (draft.resource.id.clone(), family.len() > 1);
            let is_removal = |it: &Treatment| matches!(it, Treatment::RemoveOnSuccess | Treatment::RemoveOnFailure);
            draft.instructions.retain(|each| !(must_stay && is_removal(&each.treatment)));
        }
    }
    let mut positions = 0..;
    drafts.retain(|_| positions.next().is_some_and(|at| !spare.contains(&at)));
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

//! What the deletion rules say before anything changes: what is kept, what is refused, and what goes along.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::rules::{Companion, Decision, Lookup, Query, Ruling, Treatment};
use orchestrate_core::{Action, Intent, Name, Problem, Resource, Why};

use super::DraftStep;
use crate::judge::{AskError, Judge};
use crate::recall::Recalled;
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::Sample;

/// Reviews may query the backend, and need not wait for one another.
const REVIEWS_AT_ONCE: usize = 16;

/// Returns the refusals by id. They count only for what is still to be deleted once keeping has spread.
pub(super) async fn review_removals(
    session: &Session,
    drafts: &mut Vec<DraftStep>,
) -> Result<HashMap<String, Problem>, AskError> {
    let mut refusals = HashMap::new();
    let mut reviewed = 0;
    drafts.iter_mut().for_each(|draft| spare_if_unlisted(session, draft));
    drafts.iter_mut().for_each(|draft| spare_if_older(session, draft));
    // Companions are reviewed in their turn, and may have companions of their own.
    while reviewed < drafts.len() {
        let removals: Vec<_> = (reviewed..drafts.len()).filter(|&at| drafts[at].action == Action::Delete).collect();
        reviewed = drafts.len();
        let reviews = stream::iter(&removals).map(|&at| review(session, &drafts[at]));
        let rulings: Vec<_> = reviews.buffered(REVIEWS_AT_ONCE).try_collect().await?;
        for (at, ruling) in removals.into_iter().zip(rulings) {
            for (companion, why) in drafts[at].obey(ruling, &mut refusals) {
                add_companion(session, drafts, at, companion, why).await?;
            }
        }
    }
    Ok(refusals)
}

fn spare_if_unlisted(session: &Session, draft: &mut DraftStep) {
    let is_unnamed = draft.action == Action::Delete && draft.resource.desired.is_none();
    if is_unnamed && session.sites[&draft.resource.target].unlisted.is_some() {
        (draft.action, draft.stays_member) = (Action::Keep, true);
        draft.note = Some(draft.host_note("keep", "a member that cannot be listed may use it".into()));
    }
}

/// A rollback undoes later revisions, and what they did not create is not theirs to take along.
fn spare_if_older(session: &Session, draft: &mut DraftStep) {
    let Some(Recalled { restores: Some(number), prunable, .. }) = &session.scope.recalled else { return };
    let Resource { target, name, intent, .. } = draft.resource.clone();
    if intent == Intent::Pruned && !draft.has(Treatment::Hook) && !prunable.contains(&(target, name)) {
        (draft.action, draft.stays_member) = (Action::Keep, true);
        draft.note = Some(draft.host_note("keep", format!("no revision after {number} created it")));
    }
}

async fn review(session: &Session, DraftStep { resource, view, .. }: &DraftStep) -> Result<Ruling, AskError> {
    Judge::new(session, &resource.target).review(resource, resource.live.as_ref(), Sample::of(view)).await
}

async fn add_companion(
    session: &Session,
    drafts: &mut Vec<DraftStep>,
    parent: usize,
    name: Name,
    why: Why,
) -> Result<(), AskError> {
    let Resource { target, id: parent, intent, .. } = drafts[parent].resource.clone();
    if let Some(known) = drafts.iter_mut().find(|draft| draft.resource.target == target && draft.resource.name == name)
    {
        // A run that was cut short left it in the records, or the input itself holds it.
        known.parent.get_or_insert(parent);
        return Ok(());
    }
    let mut resource = Resource::new(target, name.clone());
    if let Some(backend) = &session.sites[&resource.target].backend {
        let Name { group, kind, namespace, name } = name;
        let query = Query { group, kind, namespace, name: Some(name), ..Query::default() };
        match patiently(|| backend.lookup(&query)).await? {
            Lookup::Found(mut found) => resource = found.pop().unwrap_or(resource),
            Lookup::NotFound => return Ok(()),
            Lookup::Forbidden | Lookup::Offline => {}
        }
    }
    resource.intent = intent;
    resource.id = super::host_rules::unused_id(&resource, drafts);
    drafts.push(DraftStep { note: Some(why), parent: Some(parent), ..DraftStep::new(resource, session) });
    Ok(())
}

impl DraftStep {
    /// Returns the companions of a deletion that goes ahead.
    fn obey(&mut self, ruling: Ruling, refusals: &mut HashMap<String, Problem>) -> Vec<(Name, Why)> {
        let Ruling { decision, rule, reason, companions, losses, stays_member, .. } = ruling;
        let why = Why { rule: rule.into(), reason, origin: self.resource.origin.clone(), field: None };
        match decision {
            Decision::Keep => (self.action, self.note, self.stays_member) = (Action::Keep, Some(why), stays_member),
            Decision::Refuse => {
                let message = format!("{} cannot be deleted: {} [{}]", self.resource.id, why.reason, why.rule);
                refusals.insert(self.resource.id.clone(), why.problem(message));
            }
            Decision::Delete(_) | Decision::NotYet => {
                self.losses = losses;
                let with_why = |Companion { name, reason }| (name, Why { reason, ..why.clone() });
                return companions.into_iter().map(with_why).collect();
            }
        }
        Vec::new()
    }
}

//! What the deletion rules say before anything changes: what is kept, what is refused, and what goes along.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::rules::{Companion, Decision, Lookup, Query, Ruling, Treatment, View};
use orchestrate_core::{Action, Intent, Name, Plan, Problem, Resource, Why};

use super::DraftStep;
use crate::guards::OnRefusal;
use crate::judge::{AskError, Judge};
use crate::recall::Recalled;
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::Sample;

/// Reviews may query the backend, and need not wait for one another.
pub(super) const REVIEWS_AT_ONCE: usize = 16;

/// All are by id.
#[derive(Default)]
pub(super) struct Reviews {
    /// They count only for what is still to be deleted once keeping has spread.
    pub refusals: HashMap<String, Problem>,
    /// What the rules took to go in this run, as they agreed to a deletion.
    premises: HashMap<String, Vec<Name>>,
    /// The deletions that a user's rule puts off.
    put_off: HashMap<String, Ruling>,
}

impl Reviews {
    /// Asks again where the plan spares something that a ruling took to go, and refuses what could not wait its turn.
    pub async fn confirm(&mut self, session: &Session, plan: &Plan) -> Result<(), AskError> {
        session.leaving.set_to(plan);
        for step in plan.steps.iter().filter(|step| step.action == Action::Delete) {
            let owner = step
                .after
                .iter()
                .filter(|link| link.cascades)
                .map(|link| &plan.steps[link.step])
                .find(|it| it.action == Action::Delete);
            if let (Some(ruling), Some(owner), Some(resource)) = (self.put_off.remove(&step.id), owner, &step.resource)
            {
                let reason = format!("it has to wait, since {}, but would go at once with {}", ruling.reason, owner.id);
                self.note(session, resource, &Ruling { decision: Decision::Refuse, reason, ..ruling });
            }
            let Some((resource, premises)) = step.resource.as_deref().zip(self.premises.get(&step.id)) else {
                continue;
            };
            if premises.iter().any(|name| !session.leaving.has(&resource.target, name)) {
                let (ruling, _) = review(session, resource, &View::of(resource, &session.secrets)).await?;
                if ruling.decision == Decision::Refuse {
                    self.note(session, resource, &ruling);
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, session: &Session, Resource { id, origin, .. }: &Resource, ruling: &Ruling) {
        session.note_objection(id, ruling);
        if ruling.decision == Decision::Refuse && session.scope.on_refusal == OnRefusal::Fail {
            let problem = Problem::error(format!("{id} cannot be deleted: {} [{}]", ruling.reason, ruling.rule));
            self.refusals.insert(id.clone(), problem.at(origin.clone()));
        }
    }
}

pub(super) fn note_leaving(session: &Session, drafts: &[DraftStep]) {
    let goes = |draft: &&DraftStep| draft.action == Action::Delete && !draft.directives.keep;
    session.leaving.set(drafts.iter().filter(goes).map(|draft| &draft.resource));
}

pub(super) async fn review_removals(session: &Session, drafts: &mut Vec<DraftStep>) -> Result<Reviews, AskError> {
    let mut all = Reviews::default();
    let mut reviewed = 0;
    drafts.iter_mut().for_each(|draft| spare_if_unlisted(session, draft));
    drafts.iter_mut().for_each(|draft| spare_if_older(session, draft));
    // Companions are reviewed in their turn, and may have companions of their own.
    while reviewed < drafts.len() {
        let removals: Vec<_> = (reviewed..drafts.len()).filter(|&at| drafts[at].action == Action::Delete).collect();
        reviewed = drafts.len();
        note_leaving(session, drafts);
        let reviews = stream::iter(&removals).map(|&at| review(session, &drafts[at].resource, &drafts[at].view));
        let rulings: Vec<_> = reviews.buffered(REVIEWS_AT_ONCE).try_collect().await?;
        for (at, (ruling, premises)) in removals.into_iter().zip(rulings) {
            let resource = &drafts[at].resource;
            all.note(session, resource, &ruling);
            if ruling.decision == Decision::NotYet && resource.live.is_some() && session.is_users_rule(&ruling.rule) {
                all.put_off.insert(resource.id.clone(), ruling.clone());
            }
            if ruling.decision < Decision::Refuse && !premises.is_empty() {
                all.premises.insert(resource.id.clone(), premises);
            }
            for (companion, why) in drafts[at].obey(ruling, session.scope.on_refusal) {
                add_companion(session, drafts, at, companion, why).await?;
            }
        }
    }
    note_leaving(session, drafts);
    Ok(all)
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

/// Also returns the ruling's premises.
async fn review(session: &Session, resource: &Resource, view: &View) -> Result<(Ruling, Vec<Name>), AskError> {
    let mut judge = Judge::new(session, &resource.target);
    let ruling = judge.review(resource, resource.live.as_ref(), Sample::of(view)).await?;
    Ok((ruling, judge.shown_leaving()))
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
    fn obey(&mut self, ruling: Ruling, on_refusal: OnRefusal) -> Vec<(Name, Why)> {
        let Ruling { decision, rule, reason, companions, losses, stays_member, .. } = ruling;
        let why = Why { rule: rule.into(), reason, origin: self.resource.origin.clone(), field: None };
        match decision {
            Decision::Keep => (self.action, self.note, self.stays_member) = (Action::Keep, Some(why), stays_member),
            Decision::Refuse if on_refusal == OnRefusal::Keep => {
                (self.action, self.note, self.stays_member) = (Action::Keep, Some(why), true);
            }
            Decision::Refuse => {}
            Decision::Delete(_) | Decision::NotYet => {
                self.losses = losses;
                let with_why = |Companion { name, reason }| (name, Why { reason, ..why.clone() });
                return companions.into_iter().map(with_why).collect();
            }
        }
        Vec::new()
    }
}

//! The edges that the host adds itself, and the ids outside the input that users name.

use std::collections::{BTreeMap, HashSet};

use orchestrate_core::directives::{AFTER, field_of};
use orchestrate_core::link::{Contribution, HOST};
use orchestrate_core::rules::{Edge, Gate, Moment, Node, Operation, Order, Phase, Strength};
use orchestrate_core::{Action, Directory, Problem, Resource, Target};

use super::DraftStep;
use crate::judge::AskError;
use crate::retry::patiently;
use crate::ruleset::suggestion;
use crate::session::Session;

pub(super) fn contributions(drafts: &[DraftStep]) -> impl Iterator<Item = Contribution> {
    let mut by_target = BTreeMap::<Target, Vec<Edge>>::new();
    for draft in drafts {
        let edges = edges_of(draft);
        if !edges.is_empty() {
            by_target.entry(draft.resource.target.clone()).or_default().extend(edges);
        }
    }
    let contribution =
        |(target, edges)| Contribution { plugin: HOST.into(), target, order: Order { edges, ..Order::default() } };
    by_target.into_iter().map(contribution)
}

fn edges_of(draft: &DraftStep) -> Vec<Edge> {
    let own = || Node::Step(draft.resource.id.clone());
    let edge = |needs: Node, gate: Gate, rule: &str, reason: String| Edge {
        dependent: own(),
        needs,
        gate,
        holds: Moment::Start,
        strength: Strength::Required,
        uses: false,
        phase: Phase::Both,
        rule: rule.into(),
        reason,
        field: None,
    };
    let mut edges = Vec::new();
    for (id, gate) in &draft.directives.after {
        let named = edge(Node::Named(id.clone()), gate.clone(), "after", format!("{AFTER} names {id}"));
        let named = Edge { field: Some(field_of(AFTER)), ..named };
        // To come after something that the run deletes is to wait until it is gone.
        edges.extend((draft.action == Action::Apply).then(|| Edge { gate: Gate::Gone, ..named.clone() }));
        edges.push(named);
    }
    if let Some(parent) = &draft.parent {
        let reason = draft.note.as_ref().map_or_else(|| format!("it goes with {parent}"), |note| note.reason.clone());
        // Said as "the parent uses it", so that it is deleted second and a kept parent keeps it.
        let parent = Node::Step(parent.clone());
        edges.push(Edge {
            dependent: parent,
            uses: true,
            phase: Phase::Delete,
            ..edge(own(), Gate::Exists, "companion", reason)
        });
    }
    edges
}

pub(super) fn keep_readiness_only(contribution: &mut Contribution) {
    contribution.order.edges.retain(|edge| edge.holds == Moment::Readiness);
    contribution.order.sequences.clear();
}

/// The shortest id for a resource that joins after the others have theirs.
pub(super) fn unused_id(Resource { name, target, .. }: &Resource, drafts: &[DraftStep]) -> String {
    let is_free = |id: &String| drafts.iter().all(|draft| draft.resource.id != *id);
    let short = [name.to_string(), name.qualified()].into_iter().find(is_free);
    short.unwrap_or_else(|| format!("{}:{}", target.name, name.qualified()))
}

/// Adds a step that waits for each named id which the input lacks. Offline, that is a warning.
pub(super) async fn add_outsiders(
    session: &mut Session,
    drafts: &mut Vec<DraftStep>,
    all: &[Contribution],
) -> Result<(), Vec<Problem>> {
    let mut problems = Vec::new();
    for (target, id, mut problem) in unknown_ids(session, drafts, all) {
        if session.sites[target].backend.is_none() {
            problem.message = format!("{}; a run waits for it on the backend", problem.message);
            problems.push(Problem { level: orchestrate_core::Level::Warning, ..problem });
            continue;
        }
        let Some(mut resource) = resolve(session, target, id).await? else {
            problem.message = format!("{}, nor of a kind that the backend has", problem.message);
            problems.push(problem);
            continue;
        };
        if !drafts
            .iter()
            .any(|draft| (&draft.resource.target, &draft.resource.name) == (&resource.target, &resource.name))
        {
            // The user's own spelling is sure to find it, whatever the backend made of the name.
            resource.id = id.clone();
            drafts.push(DraftStep { action: Action::Wait, ..DraftStep::new(resource, session) });
        }
    }
    session.sort_out(problems)
}

fn unknown_ids<'a>(
    session: &Session,
    drafts: &[DraftStep],
    all: &'a [Contribution],
) -> Vec<(&'a Target, &'a String, Problem)> {
    let edges = all.iter().flat_map(|each| each.order.edges.iter().map(move |edge| (&each.target, edge)));
    let mut named = edges
        .filter(|(_, edge)| edge.gate != Gate::Gone && matches!(edge.phase, Phase::Apply | Phase::Both))
        .filter_map(|(target, edge)| if let Node::Named(id) = &edge.needs { Some((target, id, edge)) } else { None })
        .peekable();
    if session.scope.operation != Operation::Apply || named.peek().is_none() {
        return Vec::new();
    }
    let directory = Directory::new(drafts.iter().map(|draft| &draft.resource));
    let (mut seen, mut unknown) = (HashSet::new(), Vec::new());
    for (target, id, edge) in named {
        let dependent = if let Node::Step(id) = &edge.dependent { directory.by_id(id) } else { None };
        let dependent = dependent.map(|index| &drafts[index]);
        let waits = dependent.is_none_or(|draft| draft.action == Action::Apply);
        if waits && directory.named(id, Some(target)).is_empty() && seen.insert((target, id)) {
            let who = dependent.map_or("a rule", |draft| &draft.resource.id);
            let problem = Problem::error(format!("{who} waits for {id}, which is not in the input"));
            let problem = problem.at(dependent.and_then(|draft| draft.resource.origin.clone()));
            // Comparing with every id is slow, and a long list of unknown ones is no slip of the hand.
            let ids = drafts.iter().map(|draft| draft.resource.id.as_str());
            let hint = (unknown.len() < 20).then(|| suggestion(id, ids)).flatten();
            unknown.push((target, id, Problem { hint, field: edge.field.clone(), ..problem }));
        }
    }
    unknown
}

/// Asks the target that the id names, or else the dependent's own before the others.
async fn resolve(session: &Session, near: &Target, id: &str) -> Result<Option<Resource>, AskError> {
    let mut backends: Vec<_> = session.backends().collect();
    backends.sort_by_key(|(target, _)| *target != near);
    let prefixed = backends
        .iter()
        .filter_map(|(target, backend)| Some((*backend, id.strip_prefix(&*target.name)?.strip_prefix(':')?)));
    let candidates: Vec<_> = prefixed.chain(backends.iter().map(|(_, backend)| (*backend, id))).collect();
    for (backend, id) in candidates {
        if let Some(resource) = patiently(|| backend.resolve(id)).await? {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

//! What a call is given, on its way in.

use orchestrate_core::Intent;
use orchestrate_core::rules::{Batch, Context, Lookup, Observation, Operation, Query, Related, StepFacts, View};
use serde_json::Value;
use wasmtime::component::Lower;

use super::answers::OPTIONAL_KINDS;
use super::types;
use crate::limits::Budget;

pub(crate) trait Question {
    type Wire: Lower + 'static;

    fn to_wire(&self) -> Self::Wire;
    /// Those that it is about.
    fn resources(&self) -> &[&View];
    fn related(&self) -> &[Related];
    fn other_bytes(&self) -> usize {
        0
    }
}

impl Question for Batch<'_> {
    type Wire = types::Batch;

    fn to_wire(&self) -> types::Batch {
        types::Batch {
            resources: self.resources.iter().copied().map(resource).collect(),
            related: self.related.iter().map(related).collect(),
            extensions: Vec::new(),
        }
    }

    fn resources(&self) -> &[&View] {
        self.resources
    }

    fn related(&self) -> &[Related] {
        self.related
    }
}

impl Question for Observation<'_> {
    type Wire = types::Observation;

    fn to_wire(&self) -> types::Observation {
        types::Observation {
            subject: resource(self.subject),
            written_generation: self.written_generation,
            last_seen: self.last_seen.map(Into::into),
            clock: types::Clock {
                elapsed: self.clock.elapsed.as_secs_f64(),
                left: self.clock.left.map(|left| left.as_secs_f64()),
                unchanged: self.clock.unchanged.as_secs_f64(),
            },
            related: self.related.iter().map(related).collect(),
            extensions: step_facts(self.step),
        }
    }

    fn resources(&self) -> &[&View] {
        std::slice::from_ref(&self.subject)
    }

    fn related(&self) -> &[Related] {
        self.related
    }

    fn other_bytes(&self) -> usize {
        self.last_seen.into_iter().chain(self.step.before).map(str::len).sum()
    }
}

fn step_facts(
    StepFacts { before, awaited, left_fields, may_request, is_blocked, is_update }: StepFacts<'_>,
) -> Vec<types::Extension> {
    let facts = [
        ("before", before.map(Into::into)),
        ("awaited", awaited.map(|strength| Value::from(strength.to_string()).to_string())),
        ("left-fields", (!left_fields.is_empty()).then(|| Value::from(left_fields).to_string())),
        ("may-request", may_request.then(|| "true".into())),
        ("blocked", is_blocked.then(|| "true".into())),
        ("update", is_update.then(|| "true".into())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(types::Extension { name: name.into(), value: value? })).collect()
}

pub(crate) fn budget(context: &Context, question: &impl Question) -> Budget {
    let found = question.related().iter().flat_map(|related| match &related.lookup {
        Lookup::Found(views) => views.as_slice(),
        _ => &[],
    });
    let input_bytes = context.settings.len() + context.facts.len() + question.other_bytes();
    let mut budget = Budget { input_bytes, now: seconds(context), ..Budget::default() };
    for view in question.resources().iter().copied().chain(found) {
        budget.input_bytes +=
            view.id.len() + view.desired.iter().chain(&view.live).map(|body| body.len()).sum::<usize>();
        budget.input_resources += 1;
    }
    budget
}

pub(crate) fn context(context: &Context) -> types::Context {
    types::Context {
        operation: match context.operation {
            Operation::Apply => types::Operation::Apply,
            Operation::Delete => types::Operation::Delete,
            Operation::Observe => types::Operation::Observe,
        },
        target: context.target.clone(),
        application: context.application.clone(),
        offline: context.offline,
        first_run: context.first_run,
        settings: (*context.settings).into(),
        facts: (*context.facts).into(),
        disabled_rules: context.disabled_rules.clone(),
        extensions: vec![types::Extension { name: "now".into(), value: seconds(context).to_string() }],
    }
}

fn seconds(context: &Context) -> u64 {
    context.now.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn resource(view: &View) -> types::Resource {
    types::Resource {
        id: view.id.clone(),
        provider: view.provider.into(),
        group: view.name.group.clone(),
        kind: view.name.kind.clone(),
        namespace: view.name.namespace.clone(),
        name: view.name.name.clone(),
        labels: view.labels.clone(),
        annotations: view.annotations.clone(),
        intent: match view.intent {
            Intent::Present => types::Intent::Present,
            Intent::Absent => types::Intent::Absent,
            Intent::Pruned => types::Intent::Pruned,
        },
        desired: view.desired.as_deref().map(Into::into),
        live: view.live.as_deref().map(Into::into),
        extensions: Vec::new(),
    }
}

fn related(related: &Related) -> types::Related {
    let Query { group, kind, namespace, name, labels, owner, optional_kinds } = related.query.clone();
    let extension = |kinds| types::Extension { name: OPTIONAL_KINDS.into(), value: Value::from(kinds).to_string() };
    let extensions = Some(optional_kinds).filter(|kinds| !kinds.is_empty()).map(extension).into_iter().collect();
    types::Related {
        query: types::Query { group, kind, namespace, name, labels, owner, extensions },
        lookup: match &related.lookup {
            Lookup::Found(views) if !views.is_empty() => types::Lookup::Found(views.iter().map(resource).collect()),
            Lookup::Found(_) | Lookup::NotFound => types::Lookup::NotFound,
            Lookup::Forbidden => types::Lookup::Forbidden,
            Lookup::Offline => types::Lookup::Offline,
        },
    }
}

//! Finds the fields that a rule asks for and its kinds do not have. `has()` of such a field would just be false.

use std::collections::BTreeSet;

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;
use serde::Deserialize;

use crate::expression::{Expression, Manner, Selection, Step};
use crate::rule::{Role, Rule};
use crate::schema::{self, Holders};
use crate::spelling::{Mistake, line_of, within};

/// The schemas of one kind, one for each version.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Shape {
    pub live: Vec<Value>,
    /// Empty where the input is written like the live object.
    pub desired: Vec<Value>,
    /// Empty where no more is read for a deletion.
    pub deleted: Vec<Value>,
    /// The release that they are from, where a backend may run another.
    pub release: Option<String>,
}

#[derive(Clone, Copy)]
enum Body {
    Desired,
    Live,
    Deleted,
}

impl Body {
    fn seen_by(role: Role) -> &'static [Self] {
        match role {
            Role::Deny | Role::Warn => &[Self::Desired],
            Role::Ready | Role::Failed | Role::InProgress => &[Self::Live],
            Role::Keep | Role::Refuse | Role::Wait => &[Self::Deleted],
            Role::Needs | Role::When => &[Self::Desired, Self::Live],
        }
    }

    fn schemas(self, shape: &Shape) -> &[Value] {
        match self {
            Self::Desired if !shape.desired.is_empty() => &shape.desired,
            Self::Deleted if !shape.deleted.is_empty() => &shape.deleted,
            _ => &shape.live,
        }
    }

    fn only(self) -> &'static str {
        match self {
            Self::Desired => "only the input has it",
            Self::Live => "only the live object has it",
            Self::Deleted => "it is read only for a deletion",
        }
    }
}

/// The first in each expression. A field is right if any of the rule's kinds, which `shapes` describe, may have it.
pub(crate) fn unknown(rule: &Rule, shapes: &[Shape]) -> Vec<(Role, Mistake)> {
    let usual = schema::of_usual_status();
    let is_juju = rule.kinds.iter().all(|kind| kind.is_juju());
    let mistake = |selection: &Selection, reader: Role| {
        let has_usual = !is_juju && matches!(reader, Role::Ready | Role::Failed | Role::InProgress);
        let holders = Holders::of(selection, |is_old| {
            let bodies = if is_old { &[Body::Live] } else { Body::seen_by(reader) };
            let schemas = bodies.iter().flat_map(|body| shapes.iter().flat_map(|shape| body.schemas(shape)));
            schemas.chain(has_usual.then_some(&usual)).collect()
        });
        if holders.is_empty() || holders.have(selection) {
            return None;
        }
        let is_in = |body: &Body| {
            Holders::of(selection, |_| shapes.iter().flat_map(|it| body.schemas(it)).collect()).name(&selection.field)
        };
        let path = selection.path();
        if let Some(body) = [Body::Desired, Body::Live, Body::Deleted].into_iter().find(is_in) {
            return Some(format!("`{}` does not see `{path}`: {}", reader.name(), body.only()));
        }
        let advice = holders.advice(&selection.field).map_or(".".into(), |advice| format!(": {advice}"));
        let escape = shapes
            .iter()
            .find_map(|shape| shape.release.as_deref())
            .map(|release| format!(" For a field that {release} lacks, write dyn(...).{}", selection.field));
        let message = format!("{} has no field `{path}`{advice}{}", rule.kind_names(), escape.unwrap_or_default());
        Some(message.trim_end_matches('.').to_owned())
    };
    first_in_each(rule, |selection, role| match role {
        // It is evaluated on the body that each of the others gets.
        Role::When => rule.expressions.keys().filter(|it| **it != role).find_map(|reader| mistake(selection, *reader)),
        _ => mistake(selection, role),
    })
}

/// For kinds with no schema: an optional field that none of `bodies` has, where one has a field of nearly that name.
pub(crate) fn just_missed(rule: &Rule, bodies: &[Field]) -> Vec<(Role, Mistake)> {
    let is_named = |name: &str| rule.expressions.values().any(|text| line_of(text, name).is_some());
    // Short names, plurals and numbered fields are often a letter from another field.
    let stem = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "").trim_end_matches('s').to_owned();
    first_in_each(rule, |selection, _| {
        let field = &*selection.field;
        if selection.manner == Manner::Required || field.len() < 4 {
            return None;
        }
        // The keys of these are anyone's to choose.
        let places = selection.holders.iter().filter(|it| it.steps.first() != Some(&Step::Field("metadata".into())));
        let holders = places.flat_map(|place| place.steps.iter().fold(bodies.to_vec(), values_below));
        let names: BTreeSet<_> = holders.flat_map(|holder| holder.entries().map(|(name, _)| name)).collect();
        let others = names.iter().copied().filter(|name| stem(name) != stem(field) && !is_named(name));
        let right = within(if field.len() < 8 { 1 } else { 2 }, field, others).filter(|_| !names.contains(field))?;
        let (kinds, path) = (rule.kind_names(), selection.path());
        Some(format!("no {kinds} has the field `{path}`: did you mean `{right}`? If not, write dyn(...).{field}"))
    })
}

fn values_below<'a>(holders: Vec<Field<'a>>, step: &Step) -> Vec<Field<'a>> {
    match step {
        Step::Field(name) => holders.into_iter().map(|it| it.get(name)).collect(),
        _ => holders.into_iter().flat_map(|it| it.items().chain(it.entries().map(|(_, value)| value))).collect(),
    }
}

fn first_in_each(rule: &Rule, mistake: impl Fn(&Selection, Role) -> Option<String>) -> Vec<(Role, Mistake)> {
    let first = |(role, text): (&Role, &String)| {
        let expression = Expression::cached(text, *role).ok()?;
        let mut selections = expression.selections().iter();
        selections.find_map(|it| Some((*role, Mistake::at(text, &it.field, mistake(it, *role)?))))
    };
    rule.expressions.iter().filter_map(first).collect()
}

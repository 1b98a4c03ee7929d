//! Checks the fields of custom kinds, whose schemas only a run can find: in its input, on its backend or among its
//! saved objects.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::fields::{self, Shape};
use crate::kinds::Kind;
use crate::rule::{Role, Rule};
use crate::schema;
use crate::spelling::Mistake;

pub(crate) const GROUP: &str = "apiextensions.k8s.io";
pub(crate) const KIND: &str = "CustomResourceDefinition";

/// Every run that plans asks for an order, so this stops a `delete` too.
pub(crate) fn check_input(batch: &Batch, order: &mut Order) -> Result<()> {
    let given: Vec<_> = batch.of_kind(GROUP, KIND).collect();
    let check = |rule: &Rule| {
        let subjects: Vec<_> = batch.resources().iter().filter(|it| rule.is_about(it)).collect();
        let is_own = |definition: &&&Resource| rule.kinds.iter().any(|kind| defines(definition, kind));
        let Some(first) = subjects.first().or_else(|| given.iter().find(is_own)) else { return Ok(Vec::new()) };
        let mistakes = mistakes(batch, rule, &subjects, &given)?;
        Ok(mistakes.into_iter().map(|message| Finding::deny(first, &rule.id, message)).collect())
    };
    // All lookups are made before the first `?`.
    let outcomes: Vec<Result<_>> = Rule::all(batch)?.iter().filter(|it| it.needs_definitions()).map(check).collect();
    for findings in outcomes {
        findings?.into_iter().for_each(|finding| order.add(finding));
    }
    Ok(())
}

/// For a subject that [`check_input`] has not seen: the first rule with such a mistake, and its message.
pub(crate) fn check_subject<'r>(seen: &Observation, rules: &'r [Rule]) -> Result<Option<(&'r Rule, String)>> {
    for rule in rules.iter().filter(|rule| rule.needs_definitions() && rule.is_about(seen.subject())) {
        if let Some(message) = mistakes(seen, rule, &[seen.subject()], &[])?.into_iter().next() {
            return Ok(Some((rule, message)));
        }
    }
    Ok(None)
}

fn mistakes(context: &Context, rule: &Rule, subjects: &[&Resource], given: &[&Resource]) -> Result<Vec<String>> {
    let shapes: Vec<_> = rule.kinds.iter().map(|kind| shape_of(context, kind, subjects, given)).collect();
    let shapes: Option<Vec<_>> = shapes.into_iter().collect::<Result<_>>()?;
    let found = match shapes {
        Some(shapes) => fields::unknown(rule, &shapes),
        None => fields::just_missed(rule, &Vec::from_iter(subjects.iter().flat_map(|it| [it.desired(), it.live()]))),
    };
    let message = |(role, mistake): (Role, Mistake)| {
        let place = rule.places.get(&role).and_then(|lines| lines.get(mistake.line));
        let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
        format!("the rule's `{}` is wrong: {}{place}", role.name(), mistake.message)
    };
    Ok(found.into_iter().map(message).collect())
}

/// None where a definition cannot be found. The input's and the live one both count, with all their versions.
fn shape_of(context: &Context, kind: &Kind, subjects: &[&Resource], given: &[&Resource]) -> Result<Option<Shape>> {
    if kind.shape.is_some() {
        return Ok(kind.shape.clone());
    }
    let mut definitions: Vec<_> = given.iter().copied().filter(|it| defines(it, kind)).collect();
    let own = || subjects.iter().filter(|it| kind.matches(it));
    let groups: BTreeSet<_> = own().map(|it| it.group()).chain([&*kind.group]).filter(|it| !it.contains('*')).collect();
    for group in groups {
        if !definitions.iter().any(|it| it.body().at("spec.group").is(group)) {
            let is_served = own().any(|it| it.group() == group && it.has_live());
            let Some(found) = look_up(context, group, &kind.kind, is_served)? else { return Ok(None) };
            definitions.push(found);
        }
    }
    let bodies = definitions.iter().flat_map(|it| [it.desired(), it.live()]);
    let live: Vec<_> = bodies.flat_map(schemas_in).collect();
    Ok((!live.is_empty()).then(|| Shape { live, ..Shape::default() }))
}

fn look_up<'a>(context: &'a Context, group: &str, kind: &str, is_served: bool) -> Result<Option<&'a Resource>> {
    let (all, plural) = (Query::new(GROUP, KIND), kubernetes::guess_plural(kind));
    let mut found = context.lookup(all.clone().named(&format!("{plural}.{group}")))?;
    // Its plural is not the usual one. Listing them all is dear, and OpenShift serves its own kinds without any.
    if matches!(found, Lookup::NotFound) && is_served && group.contains('.') && !group.ends_with(".openshift.io") {
        found = context.lookup(all)?;
    }
    Ok(found.found().iter().find(|it| it.live().at("spec.group").is(group) && it.live().at("spec.names.kind").is(kind)))
}

fn defines(definition: &Resource, kind: &Kind) -> bool {
    let spec = definition.body().get("spec");
    kind.matches_name("kubernetes", spec.get("group").scalar(), spec.at("names.kind").scalar())
}

fn schemas_in(definition: Field) -> Vec<orchestrate_sdk::Value> {
    let keeps_all = definition.at("spec.preserveUnknownFields").is_true();
    let schemas = definition.at("spec.versions").items().map(|version| version.at("schema.openAPIV3Schema"));
    let schemas = schemas.filter(|it| it.exists());
    schemas.map(|it| if keeps_all { schema::of_any_object() } else { schema::of_object(it.to_value()) }).collect()
}

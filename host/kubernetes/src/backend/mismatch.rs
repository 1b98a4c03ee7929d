//! Notices an input that is applied under another application's name, or another environment's.

use std::collections::BTreeSet;

use orchestrate_core::{Body, Name, Problem, Resource};

use super::catalog::Catalog;
use super::metadata::{Object, digest};
use super::record::{Contents, Record};
use super::{instances, projects};
use crate::object::name_of;

/// Warns an apply that brings a second environment under one name, where a later prune would take the first.
pub(super) fn of_apply(catalog: &Catalog, record: &Record, contents: &Contents, input: &[Resource]) -> Option<Problem> {
    let is_namespaced = |entry: &String| {
        let (kind, group) = entry.split_once('.').unwrap_or((entry, ""));
        catalog.served(group, kind, None).is_some_and(|kind| kind.namespaced)
    };
    let places = contents.places.iter().filter(|(_, kinds)| kinds.iter().any(is_namespaced));
    let fault = elsewhere(places.map(|(namespace, _)| namespace.as_str()).collect(), input)?;
    let problem = Problem::warning(format!("application {} {fault}, so it is now in both", record.application));
    Some(problem.hint("a later --prune removes the earlier members; give each environment its own --name or -n"))
}

/// The problem with pruning by an input that seems to be another application's, or another environment's.
pub(super) fn of_prune(record: &Record, input: &[Resource], members: &[Body]) -> Option<Problem> {
    // Unrelated inputs may well declare the same Namespace.
    let members = members.iter().map(|member| (name_of(member.value()), member));
    let members: Vec<_> = members.filter(|(name, _)| projects::namespace_of(name).is_none()).collect();
    let (first, _) = members.first()?;
    let uids: BTreeSet<_> = input.iter().filter_map(|each| Some(each.live.as_ref()?.uid())).collect();
    let generated: BTreeSet<_> =
        input.iter().filter(|each| instances::is_generated(each)).map(|each| digest(&each.name.name)).collect();
    let is_declared = |(_, member): &(Name, &Body)| {
        uids.contains(member.uid())
            || member.label(instances::INSTANCE_OF).is_some_and(|prefix| generated.contains(prefix))
    };
    let is_renamed = members.len() == 1
        && input.iter().any(|each| each.name == Name { name: each.name.name.clone(), ..first.clone() });
    let is_unrelated = !is_renamed && !members.iter().any(is_declared);
    let unrelated = is_unrelated.then(|| format!("has nothing in common with this input: it holds {first}, for one"));
    let fault = elsewhere(members.iter().filter_map(|(name, _)| name.namespace.as_deref()).collect(), input)
        .or(unrelated)
        .or_else(|| moved(&members.iter().map(|(name, _)| name).collect::<Vec<_>>(), input))?;

    let Record { application, namespace, .. } = record;
    let message =
        format!("application {application} (recorded in namespace {namespace}) {fault}, so --prune is refused");
    Some(Problem::error(message).hint(
        "give each application and environment its own --name or -n; if this input does replace it, apply once without --prune",
    ))
}

/// Says so if `input` has the look of another environment that shares a namespace with this one, as for monitoring: it
/// empties some namespaces and enters others, with the same objects or with most of the application.
fn moved(members: &[&Name], input: &[Resource]) -> Option<String> {
    let wanted: Vec<_> = input.iter().map(|each| &each.name).collect();
    let (left, entered) = (beyond(members, &wanted), beyond(&wanted, members));
    let arrivals: BTreeSet<_> = entered.iter().map(|name| (&name.kind, &name.name)).collect();
    let is_most = 2 * left.len() > members.iter().filter(|name| name.namespace.is_some()).count();
    let is_alike = left.iter().any(|name| arrivals.contains(&(&name.kind, &name.name)));
    (is_alike || (is_most && !entered.is_empty())).then(|| {
        let [left, entered] = [left, entered].map(|names| Vec::from_iter(namespaces(&names)).join(", "));
        format!("would lose all that it has in {left}, and this input is for {entered}")
    })
}

fn namespaces<'a>(names: &[&'a Name]) -> BTreeSet<&'a str> {
    names.iter().filter_map(|name| name.namespace.as_deref()).collect()
}

/// Those of `names` that are in none of the namespaces of `others`.
fn beyond<'a>(names: &[&'a Name], others: &[&Name]) -> Vec<&'a Name> {
    let known = namespaces(others);
    names.iter().filter(|name| name.namespace.as_deref().is_some_and(|it| !known.contains(it))).copied().collect()
}

/// Says so if `input` is for none of the namespaces that the application is in.
fn elsewhere(old: BTreeSet<&str>, input: &[Resource]) -> Option<String> {
    let new: BTreeSet<_> = input.iter().filter_map(|each| each.name.namespace.as_deref()).collect();
    (!old.is_empty() && !new.is_empty() && old.is_disjoint(&new)).then(|| {
        let [old, new] = [old, new].map(|namespaces| Vec::from_iter(namespaces).join(", "));
        format!("is in {old}, and this input is for {new}")
    })
}

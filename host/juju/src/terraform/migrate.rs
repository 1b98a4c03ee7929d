//! Rewrites `units` and `placement` to `machines`.
//!
//! The plan is evaluated to learn whether that means the same. Then only the bytes of those two arguments
//! change, so comments and layout stay as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Attribute;
use hcl_edit::template::{Element, StringTemplate};
use orchestrate_core::{Problem, Source};
use orchestrate_hcl::{Result, Scope, Value};

use super::lower::{Target, targets};
use super::modules::{Declared, Module};
use super::{Settings, for_each_plan, on_large_stack};
use crate::limits::prepare_for_showing;

#[derive(Default)]
pub struct Migration {
    pub rewrites: Vec<Rewrite>,
    /// A warning for each application that is left alone, with the reason, and any errors.
    pub problems: Vec<Problem>,
}

pub struct Rewrite {
    pub source: Arc<Source>,
    pub text: String,
}

type Edit = (Range<usize>, String);

/// One block, over every use of its module.
struct Candidate {
    declared: Rc<Declared>,
    instances: usize,
    obstacle: Option<String>,
    /// It joins a list in which an item is more than one id.
    joins_lists: bool,
}

/// Only files in or below `paths` are rewritten, and no downloaded module.
pub fn migrate(paths: &[PathBuf], settings: Settings) -> Migration {
    on_large_stack(|| {
        let (mut candidates, mut exhausted) = (BTreeMap::new(), None);
        let problems = for_each_plan(paths, settings, true, |plan| {
            plan.walk(0, &mut |module, declared| consider(module, declared, paths, &mut candidates));
            // A use of a module that was not reached may have an obstacle.
            exhausted = exhausted.take().or(plan.budget.check().err());
        });
        let mut migration = Migration { rewrites: Vec::new(), problems };
        if let Some(fault) = exhausted {
            migration.problems.push(fault.problem());
            candidates.clear();
        }
        let mut files = BTreeMap::<PathBuf, (Arc<Source>, Vec<Edit>)>::new();
        for ((path, _), Candidate { declared, instances, obstacle, joins_lists }) in candidates {
            let unused = (instances == 0)
                .then(|| "it has no instance with these variables, so nothing shows its placement".into());
            match obstacle.or(unused).map_or_else(|| edits(&declared, joins_lists), Err) {
                Ok(edits) => files.entry(path).or_insert((declared.file.source.clone(), Vec::new())).1.extend(edits),
                Err(reason) => {
                    let message = format!("{} is left alone: {reason}", declared.address);
                    migration.problems.push(Problem::warning(message).at(declared.origin_of("placement")));
                }
            }
        }
        migration.rewrites = files.into_values().map(|(source, edits)| rewrite(source, edits)).collect();
        prepare_for_showing(&mut migration.problems);
        migration
    })
}

fn consider(
    module: Module,
    declared: &Rc<Declared>,
    paths: &[PathBuf],
    all: &mut BTreeMap<(PathBuf, String), Candidate>,
) {
    if declared.kind != "juju_application" || declared.argument("placement").is_none() {
        return;
    }
    let Some(path) = declared.file.source.path.as_ref().and_then(|path| path.canonicalize().ok()) else { return };
    let is_ours = paths
        .iter()
        .filter_map(|given| given.canonicalize().ok())
        .any(|given| path.strip_prefix(given).is_ok_and(|below| !below.iter().any(|part| part == ".terraform")));
    let fresh = Candidate { declared: declared.clone(), instances: 0, obstacle: None, joins_lists: false };
    let candidate = all.entry((path, declared.address.clone())).or_insert(fresh);
    let mut inspect = |scope: Scope| {
        let found = obstacle(scope, declared)?;
        candidate.instances += 1;
        candidate.joins_lists |= joins_lists(scope, declared);
        Ok(found)
    };
    let found = match module.expand(declared, |scope, _| inspect(scope)) {
        // With no instance, the arguments may still say all that is needed.
        Ok(expansion) if expansion.instances.is_empty() => inspect(module.scope(declared)).ok().flatten(),
        Ok(expansion) => expansion.instances.into_iter().find_map(|(_, obstacle)| obstacle),
        Err(fault) => Some(fault.message().to_owned()),
    };
    let outside = (!is_ours).then(|| "its file is downloaded, or outside the paths given".to_owned());
    candidate.obstacle = candidate.obstacle.take().or(outside).or(found);
}

/// Why one instance has no equivalent with `machines`.
fn obstacle(scope: Scope, declared: &Declared) -> Result<Option<String>> {
    let value = |name| declared.argument(name).map_or(Ok(Value::null()), |argument| scope.evaluate(argument));
    let (units, placement) = (value("units")?, value("placement")?);
    let units = if units.is_null() { 1 } else { units.count()? };
    let targets = if placement.is_null() { Vec::new() } else { targets(&placement, None)? };
    Ok(Some(if declared.argument("machines").is_some() {
        "it sets machines already".into()
    } else if targets.iter().any(|target| matches!(target, Target::Container(..))) {
        "it is placed in a new container; declare that as a juju_machine first".into()
    } else if !targets.iter().all(Target::is_machine) {
        "a target is not a machine; declare it as a juju_machine with that placement first".into()
    } else if targets.is_empty() {
        "its placement is empty".into()
    } else if units != targets.len() {
        let comparison = if units > targets.len() { "more" } else { "fewer" };
        format!(
            "it has {comparison} units ({units}) than targets ({}), and machines gives one unit each",
            targets.len()
        )
    } else if BTreeSet::from_iter(&targets).len() < targets.len() {
        "it puts two units on one machine, and machines is a set".into()
    } else {
        return Ok(None);
    }))
}

fn joins_lists(scope: Scope, declared: &Declared) -> bool {
    let is_one_id =
        |item: &Value| item.split(",").is_ok_and(|ids| ids.len() == 1 && item.trimmed().ok() == ids.first().cloned());
    let has_others =
        |list| scope.evaluate(list).is_ok_and(|it| !it.members().is_ok_and(|all| all.iter().all(is_one_id)));
    let entries = declared.argument("placement").and_then(entries).unwrap_or_default();
    entries.iter().any(|entry| matches!(entry, PlacementItem::List(list) if has_others(list)))
}

fn edits(declared: &Declared, joins_lists: bool) -> std::result::Result<Vec<Edit>, String> {
    let text = declared.file.source.text.as_str();
    let unplaced = || "it is written in JSON, or changed by an override file".to_owned();
    let placement =
        declared.block.body.get_attribute("placement").filter(|_| declared.has_positions).ok_or_else(unplaced)?;
    let (key, value) = placement.key.span().zip(placement.value.span()).ok_or_else(unplaced)?;
    // The shorter name is padded where the equals signs are aligned.
    let mut others =
        declared.block.body.attributes().filter(|other| !other.has_key("placement") && !other.has_key("units"));
    let equals_column = |attribute: &Attribute| {
        let start = attribute.key.span()?.start;
        text[start..].find('=')
    };
    let is_aligned = others.any(|other| equals_column(other) == equals_column(placement));
    let mut edits = vec![(key, format!("machines{}", if is_aligned { " " } else { "" }))];
    edits.push((
        value.clone(),
        as_list(&placement.value, text).filter(|_| !joins_lists).unwrap_or_else(|| split_at_commas(&text[value])),
    ));
    if let Some(units) = declared.block.body.get_attribute("units") {
        edits.push(removal(units.span().ok_or_else(unplaced)?, text));
    }
    Ok(edits)
}

/// For a placement whose entries show only when it is evaluated. Juju allows spaces after the commas.
fn split_at_commas(written: &str) -> String {
    let line_end = if written.starts_with("<<") { "\n" } else { "" };
    format!("[for id in split(\",\", {written}{line_end}) : trimspace(id)]")
}

/// What stands between the commas of a placement.
enum PlacementItem<'a> {
    Literal(&'a str),
    Id(&'a Expression),
    /// It is joined with commas.
    List(&'a Expression),
}

/// The entries of a placement as a list, where its text shows them.
fn as_list(placement: &Expression, text: &str) -> Option<String> {
    let entries = entries(placement)?;
    let written = |entry: &PlacementItem| match entry {
        PlacementItem::Literal(id) => Some(format!("\"{id}\"")),
        PlacementItem::Id(expression) | PlacementItem::List(expression) => {
            text.get(expression.span()?).map(str::to_owned)
        }
    };
    let items = entries.iter().map(written).collect::<Option<Vec<_>>>()?;
    // Comments beside the entries would be lost.
    let around = items.iter().fold(text[placement.span()?].to_owned(), |rest, item| rest.replace(item, ""));
    if ["#", "//", "/*"].iter().any(|comment| around.contains(comment)) {
        return None;
    }
    Some(match &entries[..] {
        [PlacementItem::List(_)] => items.concat(),
        _ if entries.iter().any(|it| matches!(it, PlacementItem::List(_))) => {
            format!("flatten([{}])", items.join(", "))
        }
        _ => format!("[{}]", items.join(", ")),
    })
}

fn entries(placement: &Expression) -> Option<Vec<PlacementItem<'_>>> {
    match placement {
        Expression::String(ids) => Some(literals(ids).collect()),
        Expression::Parenthesis(inner) => entries(inner.inner()),
        Expression::StringTemplate(template) => template_entries(template),
        _ if is_machine_id(placement) => Some(vec![PlacementItem::Id(placement)]),
        _ => {
            let [separator, list] = arguments_of("join", placement)?;
            (separator.as_str()?.trim() == ",").then(|| vec![PlacementItem::List(unsorted(list))])
        }
    }
}

fn literals(text: &str) -> impl Iterator<Item = PlacementItem<'_>> {
    text.split(',').map(str::trim).filter(|id| !id.is_empty()).map(PlacementItem::Literal)
}

fn template_entries(template: &StringTemplate) -> Option<Vec<PlacementItem<'_>>> {
    let (mut all, mut outline) = (Vec::new(), String::new());
    for element in template.iter() {
        match element {
            Element::Literal(literal) => {
                all.extend(literals(literal));
                outline.push_str(literal);
            }
            Element::Interpolation(inner) => {
                all.extend(entries(&inner.expr)?);
                outline.push('$');
            }
            Element::Directive(_) => return None,
        }
    }
    // Otherwise an interpolation is only a part of an id.
    outline.split(',').all(|entry| entry.trim() == "$" || !entry.contains('$')).then_some(all)
}

/// Plans sort the list only to keep the string stable, and `machines` is a set.
fn unsorted(list: &Expression) -> &Expression {
    arguments_of("sort", list).map_or(list, |[inner]| unsorted(inner))
}

fn arguments_of<'a, const N: usize>(function: &str, expression: &'a Expression) -> Option<[&'a Expression; N]> {
    let call = expression.as_func_call().filter(|it| it.name.name.as_str() == function && !it.args.expand_final())?;
    call.args.iter().collect::<Vec<_>>().try_into().ok()
}

fn is_machine_id(expression: &Expression) -> bool {
    orchestrate_hcl::attribute_path(expression).last() == Some(&"machine_id") && expression.as_traversal().is_some()
}

/// Takes an argument out with its line. A comment on that line stays.
fn removal(argument: Range<usize>, text: &str) -> Edit {
    let line_start = text[..argument.start].rfind('\n').map_or(0, |at| at + 1);
    let rest = text[argument.end..].split_inclusive('\n').next().unwrap_or_default();
    let range = if rest.trim().is_empty() && text[line_start..argument.start].trim().is_empty() {
        line_start..argument.end + rest.len()
    } else {
        argument.start..argument.end + (rest.len() - rest.trim_start_matches([' ', '\t']).len())
    };
    (range, String::new())
}

fn rewrite(source: Arc<Source>, mut edits: Vec<Edit>) -> Rewrite {
    let mut text = source.text.clone();
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    edits.into_iter().for_each(|(range, new)| text.replace_range(range, &new));
    Rewrite { source, text }
}

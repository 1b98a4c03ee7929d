//! A plan for a person: steps that wait for the same things stand together, and implied edges are left out.

use std::collections::HashMap;

use orchestrate_core::backend::Change;
use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Intent, Link, Plan, Step, count};

use super::style;
use crate::output::console::Console;

/// `explain` has the rest.
const MOST_LINKS: usize = 8;

/// Steps that start together, each with its own links.
type Block<'a> = Vec<(&'a Step, Vec<&'a Link>)>;

/// `is_live` says that the steps know what the backend holds.
pub(crate) fn render(console: &Console, plan: &Plan, is_live: bool) -> String {
    let mut lines = Vec::new();
    for block in blocks(plan) {
        lines.extend(heading(console, plan, &block));
        block.iter().for_each(|(step, _)| describe(console, plan, step, is_live, &mut lines));
        lines.push(String::new());
    }
    for edge in plan.dropped.iter().take(MOST_LINKS) {
        let (waiting, wait) = (&edge.waiting, condition(&edge.awaited, &edge.gate));
        lines.push(console.paint(
            style::FAINT,
            &format!("To break a cycle, {waiting} does not wait until {wait} [{}]", edge.why.rule),
        ));
    }
    if plan.dropped.len() > MOST_LINKS {
        lines.push(format!(
            "{} dropped; `orchestrate explain ID` shows a step's.",
            count(plan.dropped.len() - MOST_LINKS, "more edge")
        ));
    }
    lines.push(totals(console, plan));
    lines.join("\n")
}

fn blocks(plan: &Plan) -> Vec<Block<'_>> {
    let (mut blocks, mut positions) = (Vec::<Block>::new(), HashMap::new());
    for (step, links) in plan.steps.iter().zip(plan.essential_links()) {
        let waits: Vec<_> = links.iter().map(|link| (link.step, &link.gate, &link.why.rule)).collect();
        let position = *positions.entry((step.action == Action::Keep, waits)).or_insert(blocks.len());
        blocks.resize_with(blocks.len().max(position + 1), Vec::new);
        blocks[position].push((step, links));
    }
    blocks
}

fn heading(console: &Console, plan: &Plan, block: &Block<'_>) -> Vec<String> {
    let (first, links) = &block[0];
    if links.is_empty() {
        return vec![
            console.paint(style::STRONG, if first.action == Action::Keep { "Left in place" } else { "At once" }),
        ];
    }
    let line = |(number, link): (usize, &&Link)| {
        let wait = format!("{} {}", if number == 0 { "Once" } else { " and" }, wait_for(plan, link));
        let is_shared = block.iter().all(|(_, links)| links[number].why.reason == link.why.reason);
        let reason = if is_shared { format!(": {}", link.why.reason) } else { String::new() };
        format!(
            "{}{}",
            console.paint(style::STRONG, &wait),
            console.paint(style::FAINT, &format!("{reason} [{}]", link.why.rule))
        )
    };
    let more = (links.len() > MOST_LINKS).then(|| format!(" and {} more", links.len() - MOST_LINKS));
    links.iter().enumerate().take(MOST_LINKS).map(line).chain(more).collect()
}

/// `Secret/shop/login exists`.
pub(crate) fn wait_for(plan: &Plan, link: &Link) -> String {
    let step = &plan.steps[link.step];
    if step.action == Action::Group { format!("{} has passed", step.id) } else { condition(&step.id, &link.gate) }
}

fn condition(id: &str, gate: &Gate) -> String {
    if *gate == Gate::Exists { format!("{id} exists") } else { format!("{id} is {gate}") }
}

fn describe(console: &Console, plan: &Plan, step: &Step, is_live: bool, lines: &mut Vec<String>) {
    let (verb, colour) = match step.action {
        Action::Apply if step.replaces => ("REPLACE", style::BAD),
        Action::Apply => ("apply", style::GOOD),
        Action::Delete => ("DELETE", style::BAD),
        Action::Keep => ("keep", style::BUSY),
        Action::Wait | Action::Group => (step.action.name(), style::FAINT),
    };
    let remark = step.resource.as_ref().filter(|_| is_live).and_then(|resource| match (step.action, &resource.live) {
        (Action::Apply, _) if step.change == Some(Change::Created) => Some(" (new)"),
        (Action::Apply, None) => Some(" (new)"),
        (Action::Apply, _) if step.handling.recreate => Some(" (made anew on every run)"),
        (Action::Apply, _) if step.replaces => None,
        (Action::Apply, _) if step.change == Some(Change::Updated) => Some(" (update)"),
        (Action::Apply, _) if step.change == Some(Change::Unchanged) => Some(" (unchanged)"),
        (Action::Delete, None) => Some(" (not there)"),
        (Action::Delete, _) if resource.intent == Intent::Pruned => Some(" (no longer in the input)"),
        _ => None,
    });
    let name = console.clean(&format!("{}{}", step.id, remark.unwrap_or_default()));
    let note =
        step.note.as_ref().map(|note| console.paint(style::FAINT, &format!(": {} [{}]", note.reason, note.rule)));
    lines.push(format!("  {} {name}{}", console.paint(colour, &format!("{verb:6}")), note.unwrap_or_default()));
    lines.extend(step.losses.iter().map(|loss| console.paint(style::BAD, &format!("           with it: {loss}"))));
    if let [first, others @ ..] = &step.ready_after[..] {
        let more = if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
        lines.push(console.paint(style::FAINT, &format!("           ready only once {}{more}", wait_for(plan, first))));
    }
}

fn totals(console: &Console, plan: &Plan) -> String {
    let actions = [
        (Action::Apply, "to apply", style::PLAIN),
        (Action::Delete, "to DELETE", style::BAD),
        (Action::Keep, "to keep", style::PLAIN),
        (Action::Wait, "to wait for", style::PLAIN),
    ];
    let totals = actions.into_iter().filter_map(|(action, words, colour)| {
        let total = plan.steps.iter().filter(|step| step.action == action).count();
        (total > 0).then(|| console.paint(colour, &format!("{total} {words}")))
    });
    match totals.collect::<Vec<_>>().join(", ") {
        totals if totals.is_empty() => "Nothing to do.".into(),
        totals => format!("{totals}.{}", changes(plan)),
    }
}

/// What the writes come to, where dry runs have shown that.
fn changes(plan: &Plan) -> String {
    let counts = ["create", "update", "replace", "unchanged"].into_iter().filter_map(|name| {
        let total = plan.steps.iter().filter(|step| step.change_name() == Some(name)).count();
        (total > 0).then(|| format!("{total} {}{name}", if name == "unchanged" { "" } else { "to " }))
    });
    match counts.collect::<Vec<_>>().join(", ") {
        counts if counts.is_empty() => counts,
        counts => format!(" Of those applied: {counts}."),
    }
}

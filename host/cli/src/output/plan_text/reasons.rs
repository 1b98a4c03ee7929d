//! Every step with its reasons. Steps that wait for the same things stand together, and implied edges are left out.

use std::collections::HashMap;

use orchestrate_core::{Action, Link, Step};

use super::{PlanText, condition, wait_for};
use crate::output::style;

/// Steps that start together, each with its own links.
type Block<'a> = Vec<(&'a Step, Vec<&'a Link>)>;

pub(super) fn lines(text: PlanText<'_>) -> Vec<String> {
    let (mut lines, width) = (Vec::new(), text.verb_width());
    for block in blocks(text) {
        lines.extend(heading(text, &block));
        block.iter().for_each(|(step, _)| describe(text, step, width, &mut lines));
        lines.push(String::new());
    }
    for edge in &text.plan.dropped {
        let (waiting, wait) = (&edge.waiting, condition(&edge.awaited, &edge.gate));
        let line = format!("To break a cycle, {waiting} does not wait until {wait} [{}]", edge.why.rule);
        lines.push(text.console.paint(style::FAINT, &line));
    }
    lines.push(text.totals());
    lines
}

fn blocks(PlanText { plan, .. }: PlanText<'_>) -> Vec<Block<'_>> {
    let (mut blocks, mut positions) = (Vec::<Block>::new(), HashMap::new());
    for (step, links) in plan.steps.iter().zip(plan.essential_links()) {
        let waits: Vec<_> =
            links.iter().map(|link| (link.step, &link.gate, &link.why.rule, &link.why.reason)).collect();
        let position = *positions.entry((step.action == Action::Keep, waits)).or_insert(blocks.len());
        blocks.resize_with(blocks.len().max(position + 1), Vec::new);
        blocks[position].push((step, links));
    }
    blocks
}

fn heading(PlanText { console, plan, .. }: PlanText<'_>, block: &Block<'_>) -> Vec<String> {
    let (first, links) = &block[0];
    if links.is_empty() {
        return vec![
            console.paint(style::STRONG, if first.action == Action::Keep { "Left in place" } else { "At once" }),
        ];
    }
    let line = |(number, link): (usize, &&Link)| {
        let wait = format!("{} {}", if number == 0 { "Once" } else { " and" }, wait_for(plan, link));
        // Waits that share a reason have it once, after the last of them.
        let is_shared = links
            .get(number + 1)
            .is_some_and(|next| next.why.reason == link.why.reason && next.why.rule == link.why.rule);
        let reason = if is_shared { String::new() } else { format!(": {} [{}]", link.why.reason, link.why.rule) };
        console.paint(style::STRONG, &wait) + &console.paint(style::FAINT, &reason)
    };
    links.iter().enumerate().map(line).collect()
}

fn describe(text: PlanText<'_>, step: &Step, width: usize, lines: &mut Vec<String>) {
    let (console, verb, indent) = (text.console, text.verb(step), width + 3);
    lines.push(format!(
        "  {} {}{}",
        console.paint(verb.style(), &format!("{:width$}", verb.word())),
        console.clean(&step.id),
        console.paint(style::FAINT, &text.remark(step))
    ));
    lines.extend(text.losses(step, indent));
    if let [first, others @ ..] = &step.ready_after[..] {
        let more = if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
        let line = format!("{:indent$}  ready only once {}{more}", "", wait_for(text.plan, first));
        lines.push(console.paint(style::FAINT, &line));
    }
}

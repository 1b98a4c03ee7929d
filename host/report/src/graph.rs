//! The graph of a page, as SVG.

use std::collections::HashSet;

use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Plan, Step};

use super::layout::{Layout, ROW};
use super::timeline::StepEvents;
use super::{Arrow, Cleaner, arrows, escape_markup};

/// Labels are set in a monospaced font, so their width is known without measuring.
const CHARACTER: f64 = 7.3;
const PADDING: f64 = 10.0;
const LONGEST_LABEL: usize = 56;

pub(super) fn svg(plan: &Plan, history: &StepEvents, cleaner: &Cleaner) -> String {
    let labels: Vec<_> = plan.steps.iter().map(|step| label(step, cleaner)).collect();
    let widths: Vec<_> = labels.iter().map(|[kind, name]| (width(kind) + width(name) + 2.0 * PADDING).ceil()).collect();
    let arrows = arrows(plan);
    let layout = Layout::new(plan, &arrows, &widths);

    let mut svg = String::from(
        r#"<svg id="graph" role="group" aria-label="The steps and what each waits for"><defs><marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker></defs><g id="scene">"#,
    );
    // The steps of a card all have the same edges, so those of its first stand for the rest.
    let first = |step| layout.card_of(step).steps[0];
    let critical: HashSet<_> = history.critical_path.windows(2).map(|pair| (first(pair[0]), first(pair[1]))).collect();
    for arrow in arrows.iter().filter(|it| [it.link.step, it.waiting].iter().all(|&end| first(end) == end)) {
        svg += &line(&layout, arrow, critical.contains(&(arrow.link.step, arrow.waiting)));
    }
    for card in layout.cards.iter().filter(|card| !card.steps.is_empty()) {
        let (x, y, width, action) = (card.x, card.y, card.width, plan.steps[card.steps[0]].action.name());
        svg += &format!(r#"<g class="card {action}" transform="translate({x} {y})">"#);
        svg += &format!(r#"<rect class="frame" width="{width}" height="{}" rx="5"/>"#, card.height());
        for (row, &step) in card.steps.iter().enumerate() {
            let [kind, name] = labels[step].each_ref().map(|part| escape_markup(part));
            let (classes, top) = (history.classes(step), row as f64 * ROW);
            svg += &format!(
                r#"<g class="step {classes}" data-step="{step}" transform="translate(0 {top})"><title>{}</title><rect width="{width}" height="{ROW}" rx="5"/><text x="{PADDING}" y="15"><tspan class="kind">{kind}</tspan>{name}</text></g>"#,
                cleaner.markup(&plan.steps[step].id),
            );
        }
        svg += "</g>\n";
    }
    svg + "</g></svg>"
}

fn line(layout: &Layout, arrow: &Arrow, is_critical: bool) -> String {
    let (source, target) = (layout.card_of(arrow.link.step), layout.card_of(arrow.waiting));
    // A readiness edge often doubles one on existence, and would hide behind it.
    let shift = if arrow.holds_readiness { -ROW / 4.0 } else { 0.0 };
    let (mut x, mut y) = (source.x + source.width, source.middle() + shift);
    let mut path = format!("M{x} {y}");
    for stop in layout.lanes(source, target).chain([target]) {
        let (bend, level) = (((stop.x - x).abs() / 2.0).min(160.0), stop.middle() + shift);
        path += &format!("C{} {y} {} {level} {} {level}", x + bend, stop.x - bend, stop.x);
        (x, y) = (stop.x + stop.width, level);
        if stop.steps.is_empty() {
            path += &format!("H{x}");
        }
    }
    let class = match arrow.link.gate {
        _ if arrow.holds_readiness => "readiness",
        Gate::Exists => "exists",
        _ => "finished",
    };
    let critical = if is_critical { " critical" } else { "" };
    let [from, to] =
        [source, target].map(|card| card.steps.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
    format!(r#"<path class="edge {class}{critical}" data-from="{from}" data-to="{to}" d="{path}"/>"#)
}

/// The kind, and the rest, whose middle gives way where there is no room.
fn label(step: &Step, cleaner: &Cleaner) -> [String; 2] {
    let id = cleaner.plain(&step.id).replace(['\n', '\t'], " ");
    let (kind, rest) = id.split_once('/').unwrap_or(("", &id));
    let verb = match step.action {
        Action::Delete => "DELETE ",
        Action::Keep => "keep ",
        Action::Wait => "await ",
        Action::Apply if step.replaces => "REPLACE ",
        Action::Apply | Action::Group => "",
    };
    let room = LONGEST_LABEL.saturating_sub(kind.chars().count()).max(LONGEST_LABEL / 2);
    let mut name: Vec<_> = rest.chars().collect();
    if name.len() > room {
        name.splice(room / 2..name.len() - room / 2, ['…']);
    }
    let name = name.into_iter().collect();
    [format!("{verb}{} ", kind.chars().take(LONGEST_LABEL).collect::<String>()), name]
}

fn width(text: &str) -> f64 {
    // From here on, characters are mostly twice as wide.
    text.chars().map(|character| if character >= '\u{2e80}' { 2.0 * CHARACTER } else { CHARACTER }).sum()
}

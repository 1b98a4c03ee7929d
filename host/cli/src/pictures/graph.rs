//! The graph of a page, as SVG.

use std::collections::HashSet;

use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Plan, Step, StepIndex};

use super::layout::{Layout, ROW};
use super::timeline::History;
use super::{Arrow, Cleaner, arrows, escape_markup};

/// Labels are set in a monospaced font, so their width is known without measuring.
const CHARACTER: f64 = 7.3;
const PADDING: f64 = 10.0;
const LONGEST_LABEL: usize = 56;

pub(super) fn svg(plan: &Plan, history: &History, cleaner: &Cleaner) -> String {
    let labels: Vec<_> = plan.steps.iter().map(|step| label(step, cleaner)).collect();
    let widths: Vec<_> = labels.iter().map(|[kind, name]| (width(kind) + width(name) + 2.0 * PADDING).ceil()).collect();
    let arrows = arrows(plan);
    let layout = Layout::new(plan, &arrows, &widths);

    let mut svg = String::from(
        r#"<svg id="graph" role="group" aria-label="The steps and what each waits for"><defs><marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z"/></marker></defs><g id="scene">"#,
    );
    let critical: HashSet<_> =
        history.critical_path.windows(2).map(|pair| (pair[0], layout.card_of(pair[1]).steps[0])).collect();
    // The steps of a card all wait for the same things, so those of its first stand for the rest.
    for arrow in arrows.iter().filter(|it| it.holds_readiness || layout.card_of(it.waiting).steps[0] == it.waiting) {
        svg += &line(&layout, arrow, critical.contains(&(arrow.link.step, layout.card_of(arrow.waiting).steps[0])));
    }
    for card in &layout.cards {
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
    let from = arrow.link.step;
    let (source, target) = (layout.card_of(from), layout.card_of(arrow.waiting));
    let (waiting, y2): (&[StepIndex], _) = if arrow.holds_readiness {
        (&[arrow.waiting], layout.level_of(arrow.waiting))
    } else {
        (&target.steps, target.middle())
    };
    let (x1, y1, x2) = (source.x + source.width, layout.level_of(from), target.x);
    let bend = ((x2 - x1).abs() / 2.0).clamp(36.0, 160.0);
    let class = match arrow.link.gate {
        _ if arrow.holds_readiness => "readiness",
        Gate::Exists => "exists",
        _ => "finished",
    };
    format!(
        r#"<path class="edge {class}{}" data-from="{from}" data-to="{}" d="M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}"/>"#,
        if is_critical { " critical" } else { "" },
        waiting.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
        x1 + bend,
        x2 - bend,
    )
}

/// The kind, and as much of the end of the rest as there is room for.
fn label(step: &Step, cleaner: &Cleaner) -> [String; 2] {
    let id = cleaner.plain(&step.id).replace(['\n', '\t'], " ");
    let (kind, rest) = id.split_once('/').unwrap_or(("", &id));
    let verb = match step.action {
        Action::Delete => "DELETE ",
        Action::Keep => "keep ",
        Action::Wait => "await ",
        Action::Apply | Action::Group => "",
    };
    let room = LONGEST_LABEL.saturating_sub(kind.chars().count()).max(LONGEST_LABEL / 2);
    let excess = rest.chars().count().saturating_sub(room);
    let name =
        if excess == 0 { rest.into() } else { format!("…{}", rest.chars().skip(excess + 1).collect::<String>()) };
    [format!("{verb}{} ", kind.chars().take(LONGEST_LABEL).collect::<String>()), name]
}

fn width(text: &str) -> f64 {
    // From here on, characters are mostly twice as wide.
    text.chars().map(|character| if character >= '\u{2e80}' { 2.0 * CHARACTER } else { CHARACTER }).sum()
}

//! One web page that needs nothing else.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::backend::Change;
use orchestrate_core::{Action, EventKind, Plan, Secrets, Step, StepIndex, count};
use sha2::{Digest, Sha256};

use super::timeline::{self, StepEvents};
use super::{Cleaner, Trace, details, graph};
use crate::text::duration;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn html(plan: &Plan, run: Option<&Trace<'_>>, secrets: &Secrets) -> String {
    let (cleaner, history) = (&Cleaner::new(secrets), &StepEvents::new(plan, run));
    let title = cleaner.markup(run.map_or("Plan", |run| run.title));
    let totals = totals(plan, history, run.is_some());
    let (tabs, timeline) = match run {
        Some(_) => (
            r#"<nav><button id="show-graph" aria-pressed="true">Graph</button><button id="show-timeline" aria-pressed="false">Timeline</button></nav>"#,
            timeline::table(plan, history, cleaner),
        ),
        None => ("", String::new()),
    };
    let (graph, overview) = (graph::svg(plan, history, cleaner), overview(plan, history, cleaner));
    let details = details::json(plan, history, cleaner);
    // A browser hashes a script after it has normalised the line ends.
    let script = SCRIPT.replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&script));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} - orchestrate</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>{title}</h1><p>{totals}</p>{tabs}<input id="search" type="search" placeholder="Search steps ( / )" aria-label="Search steps"></header>
<main>
<section id="picture">{graph}
<div id="zoom"><button id="zoom-in" aria-label="Zoom in">+</button><button id="zoom-out" aria-label="Zoom out">&minus;</button><button id="zoom-fit">Fit</button></div>
</section>
{timeline}
<aside><div id="overview">{overview}</div><div id="details" aria-live="polite" hidden></div></aside>
</main>
<script id="data" type="application/json">{details}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    )
}

fn totals(plan: &Plan, history: &StepEvents, has_run: bool) -> String {
    let mut totals = BTreeMap::<_, usize>::new();
    for (index, step) in plan.steps.iter().enumerate().filter(|(_, step)| step.action != Action::Group) {
        *totals.entry(if has_run { history.result(index) } else { step.action.name() }).or_default() += 1;
    }
    let total =
        |(word, number)| format!(r#"<span class="{word}">{number} {}{word}</span>"#, if has_run { "" } else { "to " });
    let totals = totals.into_iter().map(total).collect::<Vec<_>>().join(", ");
    if has_run { format!("{totals} in {}", duration(history.length)) } else { totals }
}

/// What the side panel shows until a step is chosen.
fn overview(plan: &Plan, history: &StepEvents, cleaner: &Cleaner) -> String {
    let item = |step: StepIndex, remark: &str| {
        let (id, remark) = (cleaner.markup(&plan.steps[step].id), cleaner.markup(remark));
        format!(r#"<li><button data-step="{step}">{id}</button><p>{remark}</p></li>"#)
    };
    let steps = || plan.steps.iter().enumerate();
    let failures = steps().filter_map(|(step, _)| history.outcome(step)).filter(|end| end.kind == EventKind::Failed);
    let mut reached = Duration::ZERO;
    let critical = history.critical_path.iter().filter_map(|&step| {
        let (_, end) = history.span(step).filter(|_| plan.steps[step].action != Action::Group)?;
        let added = end.saturating_sub(reached);
        reached += added;
        Some(item(step, &format!("adds {}, ending at {}", duration(added), duration(end))))
    });
    let with = |wanted: &dyn Fn(StepIndex, &Step) -> bool| -> Vec<_> {
        let chosen = steps().filter(|(index, step)| wanted(*index, step));
        chosen.map(|(index, step)| item(index, &step.losses.join("\n"))).collect()
    };
    let written = |change| with(&|index, step| history.change(index) == Some(change) && !step.replaces);
    let kept = steps().filter_map(|(index, step)| {
        let reason = history.outcome(index).filter(|end| end.kind == EventKind::Kept).map(|end| &end.message);
        let planned = step.note.as_ref().filter(|_| step.action == Action::Keep).map(|note| &note.reason);
        Some(item(index, reason.or(planned)?))
    });
    let findings = plan.findings.iter().map(|finding| {
        format!("<li>{}<p>{}</p></li>", cleaner.markup(&finding.id), cleaner.markup(&finding.why.reason))
    });
    let sections: [(_, _, Vec<_>); 8] = [
        ("failures", "Failures", failures.map(|end| item(end.step, &end.message)).collect()),
        ("findings", "Warnings", findings.collect()),
        ("deletions", "Deletions", with(&|_, step| step.action == Action::Delete)),
        ("replacements", "Replacements", with(&|_, step| step.replaces)),
        ("kept", "Kept", kept.collect()),
        ("critical-path", "Critical path", critical.collect()),
        ("updated", "Updated", written(Change::Updated)),
        ("created", "Created", written(Change::Created)),
    ];
    let sections = sections.into_iter().filter(|(.., items)| !items.is_empty());
    let sections =
        sections.map(|(id, title, items)| format!(r#"<h2>{title}</h2><ul id="{id}">{}</ul>"#, items.concat()));
    let dropped = (!plan.dropped.is_empty())
        .then(|| format!(" To break cycles, the plan drops {}.", count(plan.dropped.len(), "edge")));
    format!(
        r#"{}<h2>Reading the graph</h2>
<p>Each arrow points to what waits. Steps with the same edges share a card, and implied edges are left out.{}</p>
<ul class="legend"><li><i class="exists"></i>waits until it exists</li><li><i class="finished"></i>waits until it is ready or gone</li><li><i class="readiness"></i>starts anyway, and is ready only after it</li></ul>
<p>Click a step for its reasons. Drag to move, and scroll to zoom.</p>"#,
        sections.collect::<String>(),
        dropped.unwrap_or_default(),
    )
}

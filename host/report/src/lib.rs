//! A plan or a run as DOT, Mermaid or a web page. What these return is written as it is.

mod details;
mod diagrams;
mod graph;
mod layout;
mod page;
pub mod text;
mod timeline;

pub use diagrams::{dot, mermaid};
use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Event, Link, Plan, Secrets, StepIndex};
pub use page::html;

/// What happened when a plan was driven.
pub struct Trace<'a> {
    /// The command and its clusters and models.
    pub title: &'a str,
    pub events: &'a [Event],
    /// The chain of steps, first to last, in which each was the last to let the next one start or be ready.
    pub critical_path: &'a [StepIndex],
}

/// Text from files, servers and plugins: masked, and harmless where a picture is printed to a terminal or a log.
struct Cleaner(Secrets);

impl Cleaner {
    fn new(secrets: &Secrets) -> Self {
        Self(secrets.sparing_words())
    }

    fn plain(&self, text: &str) -> String {
        text::defuse(&self.0.mask(text))
    }

    /// For the content of an element or a quoted attribute.
    fn markup(&self, text: &str) -> String {
        escape_markup(&self.plain(text))
    }
}

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A line of a picture, from the awaited step to the one that waits.
struct Arrow<'a> {
    waiting: StepIndex,
    link: &'a Link,
    holds_readiness: bool,
}

/// The edges that no others imply.
fn arrows(plan: &Plan) -> Vec<Arrow<'_>> {
    let mut arrows = Vec::new();
    for (waiting, links) in plan.essential_links().into_iter().enumerate() {
        let step = &plan.steps[waiting];
        arrows.extend(links.into_iter().map(|link| Arrow { waiting, link, holds_readiness: false }));
        // Existence is awaited only by a step that could otherwise start first.
        let adds_nothing = |link: &Link| link.gate == Gate::Exists && link.step < waiting;
        let readiness = step.ready_after.iter().filter(|link| !adds_nothing(link));
        let readiness =
            readiness.filter(|link| !step.after.iter().any(|it| it.step == link.step && it.gate >= link.gate));
        arrows.extend(readiness.map(|link| Arrow { waiting, link, holds_readiness: true }));
    }
    arrows
}

impl Arrow<'_> {
    /// What is awaited. A group has no gate of its own.
    fn label(&self, plan: &Plan) -> String {
        let is_group = plan.steps[self.link.step].action == Action::Group;
        let gate = if is_group { String::new() } else { self.link.gate.to_string() };
        if self.holds_readiness { format!("{gate} (for readiness)").trim().into() } else { gate }
    }
}

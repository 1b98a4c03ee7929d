//! A plan for a person: one screen by default, and every step with its reasons on request.

pub(super) mod names;
mod overview;
mod reasons;

use anstyle::Style;
use orchestrate_core::backend::Change;
use orchestrate_core::rules::Gate;
use orchestrate_core::{Action, Intent, Link, Plan, Step};

use super::style;
use crate::output::console::Console;

#[derive(Clone, Copy)]
pub(crate) struct PlanText<'a> {
    pub console: &'a Console,
    pub plan: &'a Plan,
    /// The steps know what the backend holds.
    pub is_live: bool,
}

/// What a step does, as far as the plan knows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Verb {
    Apply,
    Create,
    Update,
    Replace,
    Delete,
    Keep,
    Wait,
    Unchanged,
    Group,
}

impl Verb {
    /// In the order of the totals.
    const COUNTED: [Self; 8] =
        [Self::Apply, Self::Create, Self::Update, Self::Replace, Self::Delete, Self::Keep, Self::Wait, Self::Unchanged];

    fn word(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "REPLACE",
            Self::Delete => "DELETE",
            Self::Keep => "keep",
            Self::Wait => "wait",
            Self::Unchanged => "unchanged",
            Self::Group => "group",
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Apply | Self::Create => style::GOOD,
            Self::Update | Self::Keep => style::BUSY,
            Self::Replace | Self::Delete => style::BAD,
            Self::Wait | Self::Unchanged | Self::Group => style::FAINT,
        }
    }
}

impl PlanText<'_> {
    pub fn render(self, with_reasons: bool) -> String {
        if with_reasons { reasons::lines(self) } else { overview::lines(self) }.join("\n")
    }

    fn verb(self, step: &Step) -> Verb {
        let is_missing = step.resource.as_ref().is_some_and(|resource| resource.live.is_none());
        match (step.action, step.change) {
            (Action::Apply, _) if step.replaces => Verb::Replace,
            (Action::Apply, _) if !self.is_live => Verb::Apply,
            (Action::Apply, _) if is_missing || step.handling.recreate => Verb::Create,
            (Action::Apply, Some(Change::Created)) => Verb::Create,
            (Action::Apply, Some(Change::Updated)) => Verb::Update,
            (Action::Apply, Some(Change::Unchanged)) => Verb::Unchanged,
            (Action::Apply, None) => Verb::Apply,
            (Action::Delete, _) => Verb::Delete,
            (Action::Keep, _) => Verb::Keep,
            (Action::Wait, _) => Verb::Wait,
            (Action::Group, _) => Verb::Group,
        }
    }

    /// What follows a step's id. It is empty for most.
    fn remark(self, step: &Step) -> String {
        let aside = step.resource.as_ref().and_then(|resource| match step.action {
            Action::Apply if step.handling.recreate => Some(" (made anew on every run)"),
            Action::Apply if step.handling.remove_on_success => Some(" (removed after the run)"),
            Action::Delete if self.is_live && resource.live.is_none() => Some(" (not there)"),
            Action::Delete if self.is_live && resource.intent == Intent::Pruned => Some(" (no longer in the input)"),
            _ => None,
        });
        let note = step.note.as_ref().map(|note| format!(": {} [{}]", note.reason, note.rule));
        format!("{}{}", aside.unwrap_or_default(), note.unwrap_or_default())
    }

    /// Wide enough for each verb of the plan.
    fn verb_width(self) -> usize {
        self.plan.steps.iter().map(|step| self.verb(step).word().len()).fold(Verb::Delete.word().len(), usize::max)
    }

    fn losses(self, step: &Step, indent: usize) -> impl Iterator<Item = String> {
        step.losses.iter().map(move |loss| self.console.paint(style::BAD, &format!("{:indent$}  with it: {loss}", "")))
    }

    fn totals(self) -> String {
        let totals = Verb::COUNTED.into_iter().filter_map(|verb| {
            let total = self.plan.steps.iter().filter(|step| self.verb(step) == verb).count();
            let text = match verb {
                Verb::Unchanged => format!("{total} unchanged"),
                Verb::Wait => format!("{total} to wait for"),
                _ => format!("{total} to {}", verb.word()),
            };
            let colour = if verb.style() == style::BAD { style::BAD } else { style::PLAIN };
            (total > 0).then(|| self.console.paint(colour, &text))
        });
        match totals.collect::<Vec<_>>().join(", ") {
            totals if totals.is_empty() => "Nothing to do.".into(),
            totals => format!("{totals}."),
        }
    }
}

/// `Secret/shop/login exists`.
pub(crate) fn wait_for(plan: &Plan, link: &Link) -> String {
    let step = &plan.steps[link.step];
    if step.action == Action::Group { format!("{} has passed", step.id) } else { condition(&step.id, &link.gate) }
}

fn condition(id: &str, gate: &Gate) -> String {
    if *gate == Gate::Exists { format!("{id} exists") } else { format!("{id} is {gate}") }
}

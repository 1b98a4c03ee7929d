//! The `[[rule]]` that would say exactly what a convention has guessed.

use orchestrate_sdk::prelude::*;

use super::conditions::is_summary;
use super::definition::Definition;
use super::generic;
use super::words::{Sense, phase_sense, sense};

pub(super) fn add_to(verdict: Verdict, resource: &Resource, definition: Option<Definition>) -> Verdict {
    let (kind, id) = (resource.group_kind(), resource.kind().to_ascii_lowercase());
    let printed = definition.and_then(|it| it.printed_word(resource.live()));
    let (ready, missing) = expression(resource.live(), printed, verdict.health == Health::Ready);
    let rule = format!("[[rule]]\nid = \"{id}-ready\"\nkind = \"{kind}\"\nready = \"{ready}\"");
    match missing {
        Some(missing) => verdict.suggest_draft(format!("{rule}  # put in {missing}")),
        None => verdict.suggest(rule),
    }
}

/// With what the user has to put in. `is_ready` says whether the resource shows what ready looks like.
fn expression(body: Field, printed: Option<Field>, is_ready: bool) -> (String, Option<&'static str>) {
    // What an operator wrote goes between quotes only if it cannot close them.
    let is_plain = |text: &str| !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || " ./_-".contains(it));
    let is_name = |path: &str| path.chars().all(|it| it.is_ascii_alphanumeric() || "._".contains(it));
    let holds = |kind| (format!("self.status.conditions.exists(c, c.type == '{kind}' && c.status == 'True')"), None);
    let conditions = || kubernetes::conditions(body).filter(|it| is_plain(it.kind));
    let status = body.get("status");

    if let Some(summary) = conditions().filter(is_summary).min_by_key(|it| it.kind != "Ready") {
        return holds(summary.kind);
    }
    if let Some(phase) = generic::main_phase(status).or(printed).filter(|it| is_name(&it.path())) {
        return match phase.scalar() {
            word if is_ready && is_plain(word) && phase_sense(word) != Some(Sense::Paused) => {
                (format!("self.{} == '{word}'", phase.path()), None)
            }
            _ => (format!("self.{} == 'Ready'", phase.path()), Some("its word for ready")),
        };
    }
    if let Some(good) = conditions().filter(|it| sense(it.kind) == Some(Sense::Good)).last() {
        return holds(good.kind);
    }
    let mut good = status.entries().filter(|(key, _)| is_name(key) && sense(key) == Some(Sense::Good));
    match good.find(|(_, field)| field.boolean().is_some() || field.integer().is_some()) {
        Some((key, field)) if field.integer().is_some() => {
            (format!("self.status.{key} > 0"), Some("how many you need"))
        }
        Some((key, _)) => (format!("string(self.status.{key}) == 'true'"), None),
        // Pasted as it is, it must not pass what is broken.
        None => ("self.status.phase == 'Ready'".into(), Some("what ready looks like, or true if existing is enough")),
    }
}

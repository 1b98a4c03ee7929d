//! Asks before a run removes anything.

use std::io::{BufRead, BufReader, IsTerminal};

use orchestrate_core::{Action, Intent, Plan, Problem, count};
use orchestrate_engine::Ruleset;

use crate::app::App;
use crate::failure::{Exit, Failure};
use crate::output::style;

pub(super) fn removals(app: &App, rules: &Ruleset, plan: &Plan, is_agreed: bool) -> Result<(), Failure> {
    let exists =
        |step: &&orchestrate_core::Step| step.resource.as_ref().is_some_and(|resource| resource.live.is_some());
    // The input's own permission is a yes, but not to anything that would be lost as well.
    let needs_yes =
        |step: &orchestrate_core::Step| step.replaces && !(step.handling.replaceable && step.losses.is_empty());
    // What could not be read while planning may still be there, and so may a companion.
    let removed: Vec<_> = plan
        .steps
        .iter()
        .filter(|step| !(step.is_hook && step.resource.as_ref().is_some_and(|it| it.intent == Intent::Pruned)))
        .filter(|step| needs_yes(step) || (step.action == Action::Delete && (exists(step) || step.note.is_some())))
        .collect();
    if removed.is_empty() {
        return Ok(());
    }
    let console = &app.console;
    console.problems(&missing_protections(app, rules));
    for step in removed.iter().filter(|step| !is_agreed || !step.losses.is_empty()) {
        let note = step.note.as_ref().map_or(String::new(), |note| format!(": {}", note.reason));
        console.note_raw(&format!(
            "  {} {}",
            console.paint(style::BAD, if step.replaces { "replace" } else { "delete" }),
            console.clean(&format!("{}{note}", step.id))
        ));
        step.losses.iter().for_each(|loss| console.note(&format!("           with it: {loss}")));
    }
    if is_agreed {
        return Ok(());
    }
    let what = match removed.iter().filter(|step| step.replaces).count() {
        0 => count(removed.len(), "resource"),
        replaced => format!("{} ({replaced} to be created again)", count(removed.len(), "resource")),
    };
    let Some(mut terminal) = terminal() else {
        let problem = Problem::error(format!("this run deletes {what}, and there is no terminal to ask on"));
        return Err(problem.hint("add --yes to go ahead").into());
    };
    console.prompt(&format!("Delete {what}? [y/N] "));
    let mut answer = String::new();
    if terminal.read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
        return Ok(());
    }
    console.note("Nothing was changed.");
    Err(Failure { problems: Vec::new(), exit: Exit::Failed })
}

fn missing_protections(app: &App, rules: &Ruleset) -> Vec<Problem> {
    let is_loaded = |name: &str| rules.descriptors().any(|descriptor| descriptor.name == name);
    let plugins = app
        .loader()
        .bundled_names()
        .into_iter()
        .filter(|name| app.global.plugins.no_bundled_plugins && !is_loaded(name));
    let (plugins, rules) = (plugins.collect::<Vec<_>>().join(", "), rules.disabled_protections().join(", "));
    let warnings = [
        (!plugins.is_empty())
            .then(|| format!("bundled plugins are off ({plugins}), so they neither order nor keep anything")),
        (!rules.is_empty()).then(|| format!("rules that keep things from being deleted are off: {rules}")),
    ];
    warnings.into_iter().flatten().map(Problem::warning).collect()
}

/// Where the user types, even if standard input carried the manifests.
fn terminal() -> Option<Box<dyn BufRead>> {
    if !std::io::stderr().is_terminal() {
        return None;
    }
    if std::io::stdin().is_terminal() {
        return Some(Box::new(std::io::stdin().lock()));
    }
    Some(Box::new(BufReader::new(std::fs::File::open("/dev/tty").ok()?)))
}

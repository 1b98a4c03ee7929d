//! Slips that would let a test pass whatever the rules do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use orchestrate_core::rules::Gate;
use orchestrate_core::{Plan, Problem, Step, similar_ids};
use orchestrate_engine::Ruleset;

use super::EXPECTATIONS;
use super::expectation::Unmet;

const INPUT_ENDINGS: [&str; 4] = ["yaml", "yml", "json", "tf"];

/// Fails on the first of `folders` that looks like a case, and is no part of any of `tests`.
pub(super) fn check_folders(folders: &[PathBuf], tests: &[PathBuf]) -> Result<(), Problem> {
    let cases: HashSet<_> = tests.iter().map(PathBuf::as_path).filter(|test| test.is_dir()).collect();
    let holders: HashSet<_> = tests.iter().flat_map(|test| test.ancestors()).collect();
    for folder in folders {
        if holders.contains(&**folder) || folder.ancestors().any(|above| cases.contains(above)) {
            continue;
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let has_input = names.iter().any(|it| it.rsplit_once('.').is_some_and(|(_, end)| INPUT_ENDINGS.contains(&end)));
        let misnamed = names.iter().filter(|name| name.starts_with("expect") || is_near(name, EXPECTATIONS)).min();
        if let Some(name) = misnamed.filter(|_| has_input) {
            let hint = format!("is {name} meant to be that?");
            return Err(Problem::error(format!("{} has an input, but no {EXPECTATIONS}", folder.display())).hint(hint));
        }
    }
    Ok(())
}

fn is_near(word: &str, right: &str) -> bool {
    !similar_ids(word, [right]).is_empty()
}

/// Nothing waits for a state that `step` cannot be in.
pub(super) fn check_gate(gate: &Gate, step: &Step, plan: &Plan, rules: &Ruleset) -> Result<(), Unmet> {
    let Gate::State(state) = gate else { return Ok(()) };
    let mut judges = rules.judges(step.resource.as_deref());
    judges.states.extend(plan.steps.iter().flat_map(|step| &step.after).filter_map(|link| match &link.gate {
        Gate::State(state) => Some(state.as_str()),
        _ => None,
    }));
    match judges.meant(state) {
        _ if judges.states.contains(&state.as_str()) => Ok(()),
        Some(hint) => Err(format!("there is no gate {state}; {hint}")),
        // A user's plugin need not say which states it gives.
        None if judges.unlisted.iter().any(|it| !it.is_bundled()) => Ok(()),
        None => Err(format!("there is no gate {state}: no rule gives {} such a state", step.id)),
    }
}

/// Every plan lacks what is misspelt. Units and machines are numbered, so any number may be meant.
pub(super) fn check_lacked(id: &str, plan: &Plan, folder: &Path) -> Result<(), Unmet> {
    let files = orchestrate_input::files_in(folder).0.into_iter().filter(|path| !path.ends_with(EXPECTATIONS));
    let texts: Vec<_> = files.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    let ids = || plan.steps.iter().map(|step| &*step.id);
    let known: HashSet<_> = texts.iter().map(String::as_str).chain(ids()).flat_map(words).collect();
    let is_known = |text: &str| words(text).all(|word| known.contains(word));
    let is_namesake = |other: &&str| {
        other.split('/').next() == id.split('/').next() && other.rsplit('/').next() == id.rsplit('/').next()
    };
    let meant = match is_known(id) {
        true => ids().filter(is_namesake).find(|other| other.split('/').count() != id.split('/').count()),
        false => similar_ids(id, ids()).first().copied().or_else(|| ids().find(is_namesake)),
    };
    let name = id.split_once('/').and_then(|(_, rest)| rest.rsplit('/').find(|part| words(part).next().is_some()));
    match (meant, name) {
        (Some(meant), _) => Err(format!("the case has no {id} to leave out; did you mean {meant}?")),
        (_, Some(name)) if !is_known(name) => {
            Err(format!("no file of the case names {name}, so no plan could have it"))
        }
        _ => Ok(()),
    }
}

/// A template may put a name together from these.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.chars().all(|it| it.is_ascii_digit()))
}

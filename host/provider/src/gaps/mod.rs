//! Only an input that was read whole tells what the user has removed.

pub(crate) mod content;
mod names;
mod unread;

use std::collections::HashSet;
use std::path::PathBuf;

use orchestrate_core::{Action, Gap, Intent, Name, Plan, Problem, Reading, Resource, count};

pub use self::content::{is_from_helm, of_whole_file};
use crate::Inputs;

const MOST_SHOWN: usize = 20;

#[derive(Default)]
pub struct Gaps {
    known: Vec<Gap>,
    /// What these hold besides the input is looked at only when something is to be pruned.
    folders: Vec<PathBuf>,
    /// The real paths of the files that gave resources, perhaps to another input than their folder's.
    read: HashSet<PathBuf>,
}

impl Gaps {
    pub fn take_from(reading: &mut Reading) -> Self {
        let sources = reading.resources.iter().filter_map(|resource| resource.origin.as_ref()?.source.path.as_ref());
        let read = sources.collect::<HashSet<_>>().into_iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { known: std::mem::take(&mut reading.gaps), folders: std::mem::take(&mut reading.folders), read }
    }

    /// Refuses a plan that prunes what a gap could have held.
    pub fn check(&self, inputs: &Inputs, plan: &Plan, prune: bool) -> Result<(), Vec<Problem>> {
        let is_surplus = |resource: &Resource| inputs.traits(resource.target.provider).scales_down;
        let pruned = plan.steps.iter().filter_map(|step| {
            let resource = step.resource.as_deref().filter(|resource| resource.intent == Intent::Pruned)?;
            (prune || (step.action == Action::Delete && is_surplus(resource))).then_some(resource)
        });
        let pruned: Vec<_> = pruned.collect();
        if pruned.is_empty() {
            return Ok(());
        }
        let unread = self.folders.iter().flat_map(|folder| unread::gaps_in(inputs.providers, folder, &self.read));
        let (known, mut seen) = (self.known.iter().filter(|gap| prune || gap.may_hold_counts), HashSet::new());
        let gaps = known.cloned().chain(unread).filter(|gap| seen.insert(gap.problem.to_string()));
        let problems: Vec<_> = gaps.filter_map(|gap| refusal(gap, &pruned)).take(MOST_SHOWN).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}

fn refusal(Gap { problem, content, .. }: Gap, pruned: &[&Resource]) -> Option<Problem> {
    let text = content.as_ref().map(|source| source.text.as_str());
    let written: HashSet<_> = text.into_iter().flat_map(words).collect();
    let [any_kind, any_name] = ["kind", "name"].map(|key| text.is_none_or(|text| has_variable(key, text)));
    let could_hold = |resource: &&&Resource| {
        let Name { kind, name, .. } = &resource.name;
        // A unit is not written down, but its application is. A bundle does not write kinds.
        let name = name.split_once('/').map_or(name.as_str(), |(application, _)| application);
        (any_kind || !written.contains("apiVersion") || written.contains(kind.as_str()))
            && (any_name || words(name).all(|word| written.contains(word)))
    };
    let mut at_risk = pruned.iter().filter(could_hold);
    let first = &at_risk.next()?.id;
    let others = match at_risk.count() {
        0 => String::new(),
        more => format!(" and {}", count(more, "other resource")),
    };
    let message = format!("{}, and could have held {first}{others}, which this run would prune", problem.message);
    Some(Problem { message, ..problem })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty())
}

/// Whether a template's text leaves the value of some `key` open.
fn has_variable(key: &str, text: &str) -> bool {
    let (yaml, json) = (format!("{key}:"), format!("\"{key}\""));
    let is_variable = |value: &str| ["{{", "$", "<%", "%(", "__", "@"].iter().any(|sign| value.contains(sign));
    let values = text.lines().filter_map(|line| line.split_once(&yaml).or_else(|| line.split_once(&json)));
    values.into_iter().any(|(_, value)| is_variable(value.split([',', '}']).next().unwrap_or_default()))
}

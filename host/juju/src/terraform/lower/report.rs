//! Gathers faults, so that each is said once however many resources it touches.

use std::collections::{HashMap, HashSet};

use orchestrate_core::{Level, Problem};
use orchestrate_hcl::EvalError;

#[derive(Default)]
pub(super) struct Report {
    entries: Vec<Reported>,
    by_text: HashMap<String, usize>,
}

struct Reported {
    problem: Problem,
    /// For something that cannot be honoured: the deployed resources that depend on it.
    dependents: Option<Vec<String>>,
    seen: HashSet<String>,
}

impl Report {
    pub fn add(&mut self, problem: Problem) {
        self.entry(problem);
    }

    /// What cannot be honoured is a warning, until it is reported with a `dependent`.
    pub fn fault(&mut self, fault: &EvalError, dependent: Option<String>) {
        let entry = self.entry(fault.problem());
        if fault.is_unknown() {
            let fresh = dependent.filter(|dependent| entry.seen.insert(dependent.clone()));
            entry.dependents.get_or_insert_default().extend(fresh);
        }
    }

    fn entry(&mut self, problem: Problem) -> &mut Reported {
        let index = *self.by_text.entry(problem.to_string()).or_insert(self.entries.len());
        if index == self.entries.len() {
            self.entries.push(Reported { problem, dependents: None, seen: HashSet::new() });
        }
        &mut self.entries[index]
    }

    pub fn finish(self) -> Vec<Problem> {
        self.entries.into_iter().map(Reported::finish).collect()
    }
}

impl Reported {
    fn finish(self) -> Problem {
        let (level, ending) = match self.dependents.as_deref() {
            None => return self.problem,
            Some([]) => (Level::Warning, ", so it is left out".to_owned()),
            Some([only]) => (Level::Error, format!(", and {only} depends on it")),
            Some([first, second]) => (Level::Error, format!(", and {first} and {second} depend on it")),
            Some([first, more @ ..]) => (Level::Error, format!(", and {first} and {} more depend on it", more.len())),
        };
        Problem { level, message: self.problem.message + &ending, ..self.problem }
    }
}

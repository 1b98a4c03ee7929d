//! What `check` reports, in the form that all its formats start from.

use std::sync::Arc;

use orchestrate_core::{Finding, Level, Origin, Problem, Secrets, level_name};
use orchestrate_report::text::position;
use serde_json::{Value, json};

/// The rule of a problem that no plugin found.
const INPUT_RULE: &str = "orchestrate/input";

/// A finding, or a problem with the input or the set-up.
pub(super) struct CheckItem {
    /// None for a problem.
    pub id: Option<String>,
    pub rule: Arc<str>,
    pub level: Level,
    pub message: String,
    /// Of the field, where there is one.
    pub place: Option<Origin>,
    pub field: Option<String>,
    /// The user's reason for waiving it.
    pub waiver: Option<String>,
}

impl CheckItem {
    pub fn of_finding(finding: &Finding, waiver: Option<&String>) -> Self {
        let why = &finding.why;
        Self {
            id: Some(finding.id.clone()),
            rule: why.rule.clone(),
            level: finding.level,
            message: why.reason.clone(),
            place: position(why.origin.as_ref(), why.field.as_deref()),
            field: why.field.clone(),
            waiver: waiver.cloned(),
        }
    }

    pub fn of_problem(problem: &Problem, secrets: &Secrets) -> Self {
        let details = problem.details.iter().map(Problem::to_string);
        let lines: Vec<_> = [problem.message.clone()].into_iter().chain(details).chain(problem.hint.clone()).collect();
        Self {
            id: None,
            rule: INPUT_RULE.into(),
            level: problem.level,
            message: secrets.mask(&lines.join("\n")).into(),
            place: position(problem.origin.as_ref(), problem.field.as_deref()),
            field: problem.field.clone(),
            waiver: None,
        }
    }

    /// The message, with the resource that it is about.
    pub fn headline(&self) -> String {
        self.id.as_ref().map_or_else(|| self.message.clone(), |id| format!("{id}: {}", self.message))
    }

    /// Its file as CI systems want it: relative to the working folder, with forward slashes.
    pub fn file(&self) -> Option<String> {
        let source = &self.place.as_ref()?.source;
        let path = source.path.as_ref().map(|_| std::path::Path::new(&source.name))?;
        let path = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
        Some(path.strip_prefix(".").unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    }

    pub fn json(&self) -> Value {
        json!({
            "id": self.id,
            "level": level_name(self.level),
            "rule": self.rule,
            "message": self.message,
            "file": self.file().or_else(|| Some(self.place.as_ref()?.source.name.clone())),
            "line": self.place.as_ref().map(|place| place.line),
            "column": self.place.as_ref().map(|place| place.column),
            "field": self.field,
        })
    }
}

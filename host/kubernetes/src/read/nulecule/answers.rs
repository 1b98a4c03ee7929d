//! `answers.conf`: an INI file with a section for each graph item, and `[general]` for all.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::{Origin, Problem, Source};
use orchestrate_input::{Scalars, documents};

pub(super) const GENERAL: &str = "general";

#[derive(Default)]
pub(super) struct Answers(BTreeMap<(String, String), String>);

impl Answers {
    /// Atomic App also took the same sections as YAML or JSON.
    pub(super) fn parse(source: &Arc<Source>, problems: &mut Vec<Problem>) -> Self {
        let mut lines = source.text.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', ';'])).unwrap_or("[");
        let is_structured = first.starts_with(['{', '-']) || first.ends_with(':');
        if is_structured { Self::structured(source, problems) } else { Self::ini(source, problems) }
    }

    pub(super) fn get(&self, section: &str, name: &str) -> Option<&str> {
        // Atomic App's sample files say `None` where an answer is still needed.
        self.0.get(&(section.into(), name.into())).map(String::as_str).filter(|&value| value != "None")
    }

    fn ini(source: &Arc<Source>, problems: &mut Vec<Problem>) -> Self {
        let mut answers = Self::default();
        let mut section = GENERAL;
        for (text, line) in source.text.lines().map(str::trim).zip(1..) {
            if let Some(name) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = name.trim();
            } else if text.is_empty() || text.starts_with(['#', ';']) {
            } else if let Some((name, value)) = text.split_once(['=', ':']) {
                answers.0.insert((section.into(), name.trim().into()), bare(value).into());
            } else {
                let origin = Origin { source: source.clone(), line, column: 1 };
                problems.push(Problem::error("expected [SECTION] or NAME = VALUE").at(origin).without_snippet());
            }
        }
        answers
    }

    fn structured(source: &Arc<Source>, problems: &mut Vec<Problem>) -> Self {
        let (documents, found) = documents(source, Scalars::AsWritten);
        problems.extend(found.into_iter().map(Problem::without_snippet));
        let sections = documents.iter().filter_map(|document| document.value.as_object()).flatten();
        let answers = sections.flat_map(|(section, entries)| {
            let entries = entries.as_object().into_iter().flatten();
            entries.filter_map(move |(name, value)| Some(((section.clone(), name.clone()), super::text_of(value)?)))
        });
        Self(answers.collect())
    }
}

/// A value without its quotes, and without a comment after it.
fn bare(written: &str) -> &str {
    let is_end = |rest: &str| rest.trim_start().chars().next().is_none_or(|next| next == '#');
    let unquoted = ['"', '\''].into_iter().find_map(|quote| {
        let rest = written.trim_start().strip_prefix(quote)?;
        rest.match_indices(quote).find(|(at, _)| is_end(&rest[at + 1..])).map(|(at, _)| &rest[..at])
    });
    let comment = written.match_indices('#').find(|(at, _)| written[..*at].ends_with([' ', '\t']));
    unquoted.unwrap_or_else(|| written[..comment.map_or(written.len(), |(at, _)| at)].trim())
}

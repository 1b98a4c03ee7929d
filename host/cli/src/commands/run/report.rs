//! `--report`: the run as a web page.

use std::path::Path;

use orchestrate_core::revision::Revision;
use orchestrate_core::{Event, Plan, Problem};
use orchestrate_engine::Summary;

use crate::app::App;

pub(super) struct Report<'a> {
    file: &'a Path,
    events: Vec<Event>,
}

impl<'a> Report<'a> {
    /// Fails before the run if the file cannot be written. An earlier report stays until there is a new one.
    pub fn create(file: &'a Path) -> Result<Self, Problem> {
        let is_page =
            file.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
        let is_other = |old: Vec<u8>| !old.is_empty() && !old.starts_with(b"<!doctype html>");
        if file.is_file() && !is_page && std::fs::read(file).is_ok_and(is_other) {
            return Err(Problem::error(format!("{} exists and is not a web page", file.display()))
                .hint("give --report the name of a new file, such as run.html"));
        }
        let report = Self { file, events: Vec::new() };
        std::fs::File::options().create(true).append(true).open(file).map_err(|error| report.cannot_write(&error))?;
        Ok(report)
    }

    pub fn add(&mut self, event: &Event) {
        self.events.push(event.clone());
    }

    pub fn write(self, app: &App, title: &str, plan: &Plan, summary: &Summary) -> Result<(), Problem> {
        let critical_path: Vec<_> = summary.critical_path.iter().map(|&(step, _)| step).collect();
        let title = &match &summary.revision {
            Some(Revision { number, restores: Some(earlier), .. }) => {
                format!("Revision {number}, a rollback to {earlier}: {title}")
            }
            Some(Revision { number, .. }) => format!("Revision {number}: {title}"),
            None => title.into(),
        };
        let run = orchestrate_report::Trace { title, events: &self.events, critical_path: &critical_path };
        std::fs::write(self.file, orchestrate_report::html(plan, Some(&run), &app.secrets))
            .map_err(|error| self.cannot_write(&error))
    }

    fn cannot_write(&self, error: &std::io::Error) -> Problem {
        Problem::error(format!("cannot write the report {}: {error}", self.file.display()))
    }
}

//! Everything that the user sees.

mod console;
pub(crate) mod fields;
mod lines;
pub(crate) mod log;
pub(crate) mod plan_json;
pub(crate) mod plan_text;
mod problem;
pub(crate) mod progress;
pub(crate) mod summary;

use std::time::Duration;

use orchestrate_core::Level;
use orchestrate_core::rules::Health;

pub(crate) use console::Console;
pub(crate) use problem::{position, render};

pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub const GOOD: Style = AnsiColor::Green.on_default();
    pub const BUSY: Style = AnsiColor::Yellow.on_default();
    pub const BAD: Style = AnsiColor::Red.on_default().bold();
    pub const STRONG: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const PLAIN: Style = Style::new();
}

/// `1 step`, `2 steps`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0.4s`, `3m07s`.
pub(crate) fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// The public name of a finding's level.
pub(crate) fn level_name(level: Level) -> &'static str {
    if level == Level::Error { "deny" } else { "warn" }
}

/// The public name of a resource's state. It has none when it is not there.
pub(crate) fn state_name(health: Option<Health>) -> &'static str {
    match health {
        Some(Health::Ready) => "ready",
        Some(Health::Progressing) => "progressing",
        Some(Health::Failed) => "failed",
        None => "missing",
    }
}

/// Rows in aligned columns.
pub(crate) fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [impl AsRef<str>; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].as_ref().chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let lines = rows.iter().map(|row| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", cell.as_ref())).collect();
        cells.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

//! Everything that the user sees.

mod console;
pub(crate) mod fields;
pub(crate) mod log;
pub(crate) mod plan_json;
pub(crate) mod plan_text;
mod problem;
pub(crate) mod progress;
pub(crate) mod summary;

use std::time::Duration;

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

//! Everything that the user sees.

mod console;
pub(crate) mod fields;
mod lines;
pub(crate) mod log;
pub(crate) mod plan_json;
pub(crate) mod plan_text;
pub(crate) mod progress;
pub(crate) mod style;
pub(crate) mod summary;

pub(crate) use console::Console;

//! Everything that the user sees.

mod console;
mod problem;

pub(crate) use console::Console;

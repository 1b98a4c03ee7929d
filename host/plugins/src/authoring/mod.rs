//! A plugin's project: starting one, and building it.

mod build;
mod commonjs;
mod new;
mod project;
mod templates;

pub use build::build;
pub use new::start;
pub use project::{Language, Project};

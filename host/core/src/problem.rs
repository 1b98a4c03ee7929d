//! The one diagnostic type: whatever is wrong with an input, a plan or a set-up.

use std::fmt;

use crate::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Warning,
    /// Stops the run before anything changes.
    Error,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub level: Level,
    pub message: String,
    pub origin: Option<Origin>,
    /// A JSON pointer below the object at `origin`, for a closer position.
    pub field: Option<String>,
    /// Further lines, each with a place of its own.
    pub details: Vec<Problem>,
    /// What the user can do about it.
    pub hint: Option<String>,
    /// The text at `origin` may hold a secret, so no snippet of it is shown.
    pub sensitive: bool,
    /// Nothing is broken: the user has set up no cluster or controller.
    pub is_not_configured: bool,
    /// The input is fine, but another run holds the application's lock.
    pub is_locked_out: bool,
}

impl Problem {
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Level::Error, message.into())
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Level::Warning, message.into())
    }

    pub fn not_configured(message: impl Into<String>) -> Self {
        Self { is_not_configured: true, ..Self::error(message) }
    }

    fn new(level: Level, message: String) -> Self {
        let (origin, field, details, hint, sensitive, is_not_configured, is_locked_out) = Default::default();
        Self { level, message, origin, field, details, hint, sensitive, is_not_configured, is_locked_out }
    }

    pub fn at(self, origin: impl Into<Option<Origin>>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    pub fn in_field(self, pointer: impl Into<String>) -> Self {
        Self { field: Some(pointer.into()), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_details(self, details: Vec<Problem>) -> Self {
        Self { details, ..self }
    }

    pub fn without_snippet(self) -> Self {
        Self { sensitive: true, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl From<Problem> for Vec<Problem> {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}

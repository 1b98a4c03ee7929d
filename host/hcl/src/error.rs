//! Why an expression has no value.

use std::rc::Rc;

use orchestrate_core::{Origin, Problem};

pub type Result<T> = std::result::Result<T, EvalError>;

#[derive(Clone, Debug)]
pub struct EvalError {
    kind: Kind,
    problem: Rc<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Terraform would refuse it too. `try` and `can` catch only these.
    Invalid,
    /// An error in the plan's structure, or a limit.
    Fatal,
    /// Terraform would have a value, and we have none. That matters only if something deployed needs it.
    Unknown,
}

impl EvalError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: Kind::Invalid, problem: Problem::error(message).into() }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self { kind: Kind::Fatal, ..Self::invalid(message) }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { kind: Kind::Unknown, ..Self::invalid(message) }
    }

    pub fn is_unknown(&self) -> bool {
        self.kind == Kind::Unknown
    }

    pub fn is_catchable(&self) -> bool {
        self.kind == Kind::Invalid
    }

    /// The error of a declaration is not caught by a `try` that only refers to it.
    pub fn uncatchable(self) -> Self {
        if self.is_catchable() { Self { kind: Kind::Fatal, ..self } } else { self }
    }

    /// The first place given stays, as it is the closest.
    pub fn at(mut self, origin: impl FnOnce() -> Origin) -> Self {
        if self.problem.origin.is_none() {
            Rc::make_mut(&mut self.problem).origin = Some(origin());
        }
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        Rc::make_mut(&mut self.problem).hint = Some(hint.into());
        self
    }

    /// Says what was being read, unless the error lies somewhere else.
    pub fn within(mut self, subject: impl std::fmt::Display) -> Self {
        let subject = format!("{subject}: ");
        if self.problem.origin.is_none() && !self.is_unknown() && !self.message().starts_with(&subject) {
            Rc::make_mut(&mut self.problem).message.insert_str(0, &subject);
        }
        self
    }

    pub fn message(&self) -> &str {
        &self.problem.message
    }

    pub fn problem(&self) -> Problem {
        Problem::clone(&self.problem)
    }
}

impl From<String> for EvalError {
    fn from(message: String) -> Self {
        Self::invalid(message)
    }
}

impl From<&str> for EvalError {
    fn from(message: &str) -> Self {
        Self::invalid(message)
    }
}

impl From<Problem> for EvalError {
    fn from(problem: Problem) -> Self {
        Self { kind: Kind::Fatal, problem: problem.into() }
    }
}

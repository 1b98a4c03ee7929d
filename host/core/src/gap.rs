//! The parts of an input that could have held resources, and gave none.

use std::sync::Arc;

use crate::{Origin, Problem, Source};

/// Something that was empty, unreadable or skipped. What it held would look as if the user had removed it.
#[derive(Clone, Debug)]
pub struct Gap {
    /// Names it, and says what is wrong with it.
    pub problem: Problem,
    /// Its text, where that names all that it holds. Without it, it could have held anything.
    pub content: Option<Arc<Source>>,
    /// False where it can only add resources, and not change how many units one has.
    pub may_hold_counts: bool,
}

impl Gap {
    pub fn new(message: impl Into<String>) -> Self {
        Self { problem: Problem::error(message).without_snippet(), content: None, may_hold_counts: true }
    }

    pub fn at(self, origin: Origin) -> Self {
        Self { problem: self.problem.at(origin), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { problem: self.problem.hint(hint), ..self }
    }

    pub fn holding(self, content: Arc<Source>) -> Self {
        Self { content: Some(content), ..self }
    }

    /// A command that fails after `>` leaves such a file. A comment or a `---` is what a template leaves
    /// that renders to nothing.
    pub fn if_blank(source: &Source) -> Option<Self> {
        let is_blank = |line: &str| matches!(line.trim(), "" | "null" | "~" | "{}" | "[]");
        source.text.lines().all(is_blank).then(|| {
            Self::new(format!("{} is empty", source.name))
                .hint("restore it; if it is meant to hold nothing, remove it or put a comment in it")
        })
    }
}

//! The right word for a slip.

/// A mistake in a rule.
#[derive(Clone)]
pub(crate) struct Mistake {
    pub message: String,
    /// Within its expression, from 0.
    pub line: usize,
}

impl Mistake {
    /// On the first line of `text` that has `word`.
    pub fn at(text: &str, word: &str, message: String) -> Self {
        Self { message, line: line_of(text, word).unwrap_or(0) }
    }
}

/// The first line that has `word` as a whole.
pub(crate) fn line_of(text: &str, word: &str) -> Option<usize> {
    let is_part = |it: char| it.is_alphanumeric() || it == '_';
    text.lines().position(|line| {
        let is_whole = |at: usize| !line[..at].ends_with(is_part) && !line[at + word.len()..].starts_with(is_part);
        line.match_indices(word).any(|(at, _)| is_whole(at))
    })
}

impl From<String> for Mistake {
    fn from(message: String) -> Self {
        Self { message, line: 0 }
    }
}

/// The word of `known` that is at most `edits` away from `word`, whatever their case.
pub(crate) fn within<'a>(edits: usize, word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|other| (strsim::damerau_levenshtein(&word, &other.to_lowercase()), other));
    scored.filter(|(distance, _)| *distance <= edits).min_by_key(|(distance, _)| *distance).map(|(_, other)| other)
}

pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within((word.len() / 3).clamp(1, 3), word, known)
}

/// `did you mean X?`, or else all the choices.
pub(crate) fn advice(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(right) => format!("did you mean `{right}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

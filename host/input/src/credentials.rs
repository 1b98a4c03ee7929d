//! Whether a piece of a document may be quoted.

use orchestrate_core::credentials_in;
pub use orchestrate_core::is_credential_name;

/// Whether a snippet around `line` (from 1) of a document that could not be understood might show a secret.
pub fn may_show_secret(document: &str, line: usize) -> bool {
    const NEARBY: usize = 3;
    let words = |line| str::split(line, |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    let declares_secret = |line| {
        let has = |wanted: &str| words(line).any(|word| word.eq_ignore_ascii_case(wanted));
        has("stringData") || (has("kind") && has("Secret"))
    };
    let mut nearby = document.lines().skip(line.saturating_sub(NEARBY + 1)).take(2 * NEARBY + 1);
    let start: usize = document.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let end = document[start..].find('\n').map_or(document.len(), |length| start + length);
    nearby.any(|line| words(line).any(is_credential_name) || (line.contains("://") && line.contains('@')))
        || document.lines().any(declares_secret)
        || credentials_in(document).iter().any(|span| span.start <= end && start < span.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_far_inside_a_credential_is_not_quoted_and_one_behind_it_is() {
        let document = format!("password: |\n{}a: b\n", "  line\n".repeat(8));
        assert!(may_show_secret(&document, 8));
        assert!(!may_show_secret(&document, 10));
    }
}

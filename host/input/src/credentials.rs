//! Guesses at where secrets are, for text that declares none.

/// A name that ends in one of these, as a word or not, holds a credential.
const ENDINGS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "token", "apikey", "credential", "credentials"];
const LAST_WORDS: [&str; 3] = ["pass", "pwd", "pw"];
/// `key` alone is too common: a toleration and a selector have one.
const KINDS_OF_KEY: [&str; 9] =
    ["api", "access", "secret", "private", "encryption", "signing", "license", "master", "auth"];

/// Whether a variable, option or field of this name holds a credential: `DB_PASSWORD`, `api-key`, `clientSecret`.
///
/// `password-file` and `tokenUrl` do not: only the end of the name counts.
pub fn is_credential_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| !c.is_alphabetic());
    if let Some(rest) = without_ending(name, "key") {
        let rest = rest.trim_end_matches(['_', '-', '.']);
        return KINDS_OF_KEY.iter().any(|kind| without_ending(rest, kind).is_some());
    }
    let is_last_word = |word: &&str| {
        without_ending(name, word).is_some_and(|rest| {
            let camel_case = rest.ends_with(char::is_lowercase) && name[rest.len()..].starts_with('P');
            camel_case || !rest.ends_with(char::is_alphabetic)
        })
    };
    ENDINGS.iter().any(|ending| without_ending(name, ending).is_some()) || LAST_WORDS.iter().any(is_last_word)
}

fn without_ending<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(rest)
}

/// Whether a snippet around `line` (from 1) of a document that could not be understood might show a secret.
pub fn may_show_secret(document: &str, line: usize) -> bool {
    const NEARBY: usize = 3;
    let words = |line| str::split(line, |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    let declares_secret = |line| {
        let has = |wanted: &str| words(line).any(|word| word.eq_ignore_ascii_case(wanted));
        has("stringData") || (has("kind") && has("Secret"))
    };
    let mut nearby = document.lines().skip(line.saturating_sub(NEARBY + 1)).take(2 * NEARBY + 1);
    document.contains("PRIVATE KEY")
        || nearby.any(|line| words(line).any(is_credential_name) || (line.contains("://") && line.contains('@')))
        || document.lines().any(declares_secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_name_makes_it_a_credential() {
        for name in ["DB_PASSWORD", "PGPASSWORD", "api-key", "clientSecret", "dbPass", "AWS_SECRET_ACCESS_KEY", "pw2"] {
            assert!(is_credential_name(name), "{name}");
        }
        for name in ["password-file", "tokenUrl", "secretName", "key", "topologyKey", "bypass", "é", ""] {
            assert!(!is_credential_name(name), "{name}");
        }
    }
}

//! Finds the copies of a password in other text, by where its successor stands in that text now.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter value, such as `true`, may be in another text by chance.
const SHORTEST: usize = 8;

/// What Go escapes in a query.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// `wanted` with the new one of each pair in the place of the old, wherever `live` has the new one.
pub(crate) fn with_new_copies(wanted: &str, live: &str, pairs: &[[String; 2]]) -> String {
    let escaped = |text: &String| utf8_percent_encode(text, IN_QUERY).to_string().replace("%20", "+");
    let forms = pairs
        .iter()
        .filter(|[_, new]| new.len() >= SHORTEST)
        .flat_map(|pair| [pair.clone(), pair.each_ref().map(escaped)]);
    let renewed = forms.fold(wanted.to_owned(), |text, [old, new]| replaced(&text, live, &old, &new));
    match decoded(wanted).zip(decoded(live)).filter(|(inner, _)| renewed == wanted && !inner.is_empty()) {
        Some((inner, live)) => match with_new_copies(&inner, &live, pairs) {
            renewed if renewed == inner => wanted.into(),
            renewed => BASE64_STANDARD.encode(renewed),
        },
        None => renewed,
    }
}

pub(crate) fn decoded(value: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()
}

/// The old password may be a word that the text has anyway, such as `postgres`. Its neighbours tell which is the copy.
fn replaced(wanted: &str, live: &str, old: &str, new: &str) -> String {
    let neighbours =
        |text: &str, at: usize, word: &str| (text[..at].chars().next_back(), text[at + word.len()..].chars().next());
    let places: Vec<_> = live.match_indices(new).map(|(at, _)| neighbours(live, at, new)).collect();
    let copies =
        wanted.match_indices(old).map(|(at, _)| at).filter(|&at| places.contains(&neighbours(wanted, at, old)));
    let (copies, mut text) = (Vec::from_iter(copies), wanted.to_owned());
    if copies.len() == places.len() && !wanted.contains(new) {
        copies.into_iter().rev().for_each(|at| text.replace_range(at..at + old.len(), new));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_copy_is_replaced_in_whichever_encoding() {
        let renew = |wanted: &str, live: &str| with_new_copies(wanted, live, &[["postgres".into(), "n&w word".into()]]);
        let url = |password: &str, port: u16| format!("postgresql://postgres:{password}@postgres:{port}/postgres");
        for form in ["n&w word", "n%26w+word"] {
            assert_eq!(renew(&url("postgres", 1), &url(form, 2)), url(form, 1));
        }
        let login = |password: &str| BASE64_STANDARD.encode(format!("postgres:{password}"));
        assert_eq!(renew(&login("postgres"), &login("n&w word")), login("n&w word"));
        assert_eq!(renew("postgres", "postgres"), "postgres");
        assert_eq!(with_new_copies("web:1", "web:2", &[["1".into(), "2".into()]]), "web:1");
        assert_eq!(renew("a postgres postgres b", "a n&w word b"), "a postgres postgres b");
    }
}

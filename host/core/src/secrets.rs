//! The values that must not appear anywhere, wherever they turn up.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

/// What stands in for a sensitive value.
pub const MASK: &str = "<sensitive>";

/// Shorter values (`true`, `5432`, `admin`) occur by chance, and masking them elsewhere would garble
/// statuses and give the value away. They are masked only in the fields that are marked sensitive.
const SHORTEST: usize = 6;

/// A shared, growing set of sensitive values. Readers and backends add to it, and all output passes it.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// Backends register a value again each time they see it.
    disclosed: BTreeSet<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    pub fn add(&self, value: &str) {
        // A server may quote a value without its final newline, or as a JSON string.
        let value = value.trim();
        if value.len() < SHORTEST {
            return;
        }
        let quoted = Value::from(value).to_string();
        let mut known = self.known();
        if !known.disclosed.contains(value) && known.values.insert(value.to_owned()) {
            known.values.insert(quoted[1..quoted.len() - 1].to_owned());
            known.finder = None;
        }
    }

    /// Stops masking the values that occur in `names`.
    ///
    /// A secret often holds a plain name, such as that of a database's service. Names are printed in every
    /// id anyway, and masking them in bodies would hide references from the rules.
    pub fn disclose<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let mut known = self.known();
        let values: Vec<String> = known.values.iter().cloned().collect();
        let finder = finder_of(&values, MatchKind::Standard);
        for name in names {
            for found in finder.find_overlapping_iter(name) {
                if let Some(value) = known.values.take(&values[found.pattern()]) {
                    known.disclosed.insert(value);
                    known.finder = None;
                }
            }
        }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.finder().is_some_and(|finder| finder.is_match(text))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.finder().map_or(text.into(), |finder| replace(&finder, text))
    }

    /// Masks inside every string of `value`. Keys are left alone.
    pub fn mask_value(&self, value: &mut Value) {
        fn visit(finder: &AhoCorasick, value: &mut Value) {
            match value {
                Value::Object(fields) => fields.values_mut().for_each(|field| visit(finder, field)),
                Value::Array(items) => items.iter_mut().for_each(|item| visit(finder, item)),
                Value::String(text) => {
                    if let Cow::Owned(masked) = replace(finder, text) {
                        *text = masked;
                    }
                }
                _ => {}
            }
        }
        if let Some(finder) = self.finder() {
            visit(&finder, value);
        }
    }

    fn finder(&self) -> Option<AhoCorasick> {
        let known = &mut *self.known();
        if known.values.is_empty() {
            return None;
        }
        Some(known.finder.get_or_insert_with(|| finder_of(&known.values, MatchKind::LeftmostLongest)).clone())
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn finder_of<'a>(values: impl IntoIterator<Item = &'a String>, matching: MatchKind) -> AhoCorasick {
    // The default for a few patterns is a DFA, which takes a kilobyte for each byte of a certificate.
    AhoCorasick::builder()
        .match_kind(matching)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(values)
        .expect("readers limit input to far less than the automaton can hold")
}

fn replace<'a>(finder: &AhoCorasick, text: &'a str) -> Cow<'a, str> {
    if !finder.is_match(text) {
        return text.into();
    }
    let mut masked = String::new();
    finder.replace_all_with(text, &mut masked, |_, _, out| {
        out.push_str(MASK);
        true
    });
    masked.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_value_is_masked_whole() {
        let secrets = Secrets::default();
        secrets.add("hunter2");
        secrets.add("hunter2-and-more\n");
        assert_eq!(secrets.mask("a hunter2-and-more b hunter2"), "a <sensitive> b <sensitive>");
    }

    #[test]
    fn short_values_and_plain_names_stay_readable() {
        let secrets = Secrets::default();
        for value in ["True", "postgres", "s3cr3t-word"] {
            secrets.add(value);
        }
        secrets.disclose(["Service/shop/postgres-main"]);
        secrets.add("postgres");
        assert_eq!(secrets.mask("True postgres s3cr3t-word"), "True postgres <sensitive>");
    }
}

//! The values that must not appear anywhere, wherever they turn up.
//!
//! Some secrets are plain words: a mode, a user, a weak password. The same word also turns up by chance, as a
//! status or in one of our own sentences, and masking it there would mislead the rules and give the value away.
//! So a word is masked only where it may be a copy.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

/// What stands in for a sensitive value.
pub const MASK: &str = "<sensitive>";

/// Shorter values (`true`, `5432`, `admin`) occur by chance anywhere. They are masked only in the fields that are
/// marked sensitive.
const SHORTEST: usize = 6;
const LONGEST_WORD: usize = 24;
/// An automaton takes some fifty bytes for each byte of a value, so longer ones are searched for one by one.
const LONGEST_IN_AUTOMATON: usize = 16 << 10;

/// Fields that name or classify something, and the endings of more such.
const TERM_FIELDS: [&str; 14] = [
    "apiGroup",
    "apiGroups",
    "apiVersion",
    "group",
    "kind",
    "life",
    "name",
    "namespace",
    "operations",
    "phase",
    "scope",
    "state",
    "type",
    "verbs",
];
const TERM_ENDINGS: [&str; 3] = ["Name", "Policy", "Type"];
/// Maps that hold terms under keys of their owner's choosing, and perhaps messages or addresses among them.
const TERM_MAPS: [&str; 5] = ["annotations", "labels", "matchLabels", "selector", "status"];

/// A shared, growing set of sensitive values. Readers and backends add to it, and all output passes it.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Arc<Mutex<Known>>,
    spares_words: bool,
}

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// The names of each disclosure, for values that are added later.
    names: Vec<String>,
    /// Backends register a value again each time they see it.
    disclosed: BTreeSet<String>,
    finders: Option<Arc<Finders>>,
}

struct Finders {
    all: Finder,
    /// None where no value is a word.
    without_words: Option<Finder>,
}

struct Finder {
    automaton: AhoCorasick,
    /// The longest first.
    long: Vec<String>,
}

/// Where in a body a string stands.
#[derive(Clone, Copy, Default)]
struct Place {
    in_term_field: bool,
    in_term_map: bool,
}

impl Secrets {
    pub fn add(&self, value: &str) {
        // A server may quote a value without its final newline, or as a JSON string.
        let value = value.trim();
        if value.len() < SHORTEST {
            return;
        }
        let mut known = self.known();
        if known.values.contains(value) || known.disclosed.contains(value) {
            return;
        }
        if known.names.iter().any(|names| names.contains(value)) {
            known.disclosed.insert(value.to_owned());
        } else {
            let quoted = Value::from(value).to_string();
            known.values.extend([value, &quoted[1..quoted.len() - 1]].map(str::to_owned));
            known.finders = None;
        }
    }

    /// Stops masking the values that occur in `names`, also those that are added later.
    ///
    /// A secret often holds a plain name, such as that of a database's service. Names are printed in every
    /// id anyway, and masking them in bodies would hide references from the rules.
    pub fn disclose<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let names: String = names.into_iter().flat_map(|name| [name, "\0"]).collect();
        let mut known = self.known();
        if known.names.contains(&names) {
            return;
        }
        let values: Vec<String> = known.values.iter().filter(|it| it.len() <= LONGEST_IN_AUTOMATON).cloned().collect();
        if !values.is_empty() {
            for found in finder_of(&values, MatchKind::Standard).find_overlapping_iter(&names) {
                if let Some(value) = known.values.take(&values[found.pattern()]) {
                    known.disclosed.insert(value);
                    known.finders = None;
                }
            }
        }
        known.names.push(names);
    }

    /// The same set, for text that cannot hold a copy of a secret: our own, and what a plugin made of masked
    /// resources. It masks all but words, as a second line of defence.
    pub fn sparing_words(&self) -> Self {
        Self { known: self.known.clone(), spares_words: true }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.finders().is_some_and(|finders| finders.of(self.spares_words).is_match(text))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.finders().map_or(text.into(), |finders| replace(finders.of(self.spares_words), text))
    }

    /// For the value of a label or an annotation.
    pub(crate) fn mask_tag<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spares_words = self.spares_words || Place { in_term_map: true, ..Place::default() }.holds_term(text);
        self.finders().map_or(text.into(), |finders| replace(finders.of(spares_words), text))
    }

    /// Masks inside every string of `value`. Keys are left alone, and so are words where they are terms.
    pub fn mask_value(&self, value: &mut Value) {
        if let Some(finders) = self.finders() {
            self.visit(&finders, Place::default(), value);
        }
    }

    fn visit(&self, finders: &Finders, place: Place, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| self.visit(finders, place.below(key), it)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(finders, place, item)),
            Value::String(text) => {
                if let Cow::Owned(masked) = replace(finders.of(self.spares_words || place.holds_term(text)), text) {
                    *text = masked;
                }
            }
            _ => {}
        }
    }

    fn finders(&self) -> Option<Arc<Finders>> {
        let Known { values, finders, .. } = &mut *self.known();
        (!values.is_empty()).then(|| finders.get_or_insert_with(|| Arc::new(Finders::new(values))).clone())
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Finders {
    fn new(values: &BTreeSet<String>) -> Self {
        let others: Vec<_> = values.iter().filter(|value| !is_word(value)).collect();
        let without_words = (others.len() < values.len()).then(|| Finder::new(others));
        Self { all: Finder::new(values), without_words }
    }

    fn of(&self, spares_words: bool) -> &Finder {
        self.without_words.as_ref().filter(|_| spares_words).unwrap_or(&self.all)
    }
}

impl Finder {
    fn new<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        let (short, mut long): (Vec<_>, Vec<_>) = values.into_iter().partition(|it| it.len() <= LONGEST_IN_AUTOMATON);
        long.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self { automaton: finder_of(short, MatchKind::LeftmostLongest), long: long.into_iter().cloned().collect() }
    }

    fn is_match(&self, text: &str) -> bool {
        self.automaton.is_match(text) || self.long_in(text).next().is_some()
    }

    fn long_in(&self, text: &str) -> impl Iterator<Item = &String> {
        let candidates = &self.long[self.long.partition_point(|value| value.len() > text.len())..];
        candidates.iter().filter(move |value| text.contains(*value))
    }
}

impl Place {
    fn below(self, key: &str) -> Self {
        Self {
            in_term_field: TERM_FIELDS.contains(&key) || TERM_ENDINGS.iter().any(|ending| key.ends_with(ending)),
            in_term_map: self.in_term_map || TERM_MAPS.contains(&key),
        }
    }

    fn holds_term(self, text: &str) -> bool {
        self.in_term_field || (self.in_term_map && !text.contains([' ', '\n', ':', '@']))
    }
}

/// `disabled`, `Running`, `LoadBalancer` or `IN_PROGRESS`, and not letters whose case is random.
fn is_word(value: &str) -> bool {
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    let is_in_capitals = value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_in_letters = value.bytes().all(|byte| byte.is_ascii_alphabetic()) && 3 * capitals <= value.len();
    value.len() <= LONGEST_WORD && (is_in_capitals || is_in_letters)
}

fn finder_of<'a>(values: impl IntoIterator<Item = &'a String>, matching: MatchKind) -> AhoCorasick {
    // The default for a few patterns is a DFA, which takes a kilobyte for each byte of a certificate.
    AhoCorasick::builder()
        .match_kind(matching)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(values)
        .expect("readers limit input to far less than the automaton can hold")
}

fn replace<'a>(finder: &Finder, text: &'a str) -> Cow<'a, str> {
    if !finder.is_match(text) {
        return text.into();
    }
    let mut masked = String::new();
    let text = finder.long_in(text).fold(Cow::from(text), |text, value| text.replace(value, MASK).into());
    finder.automaton.replace_all_with(&text, &mut masked, |_, _, out| {
        out.push_str(MASK);
        true
    });
    masked.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets_of(values: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add(value));
        secrets
    }

    #[test]
    fn the_longest_value_is_masked_whole() {
        let secrets = secrets_of(&["hunter2", "hunter2-and-more\n"]);
        assert_eq!(secrets.mask("a hunter2-and-more b hunter2"), "a <sensitive> b <sensitive>");
    }

    #[test]
    fn so_is_one_that_is_too_long_for_the_automaton() {
        let long = format!("hunter2{}", "x".repeat(LONGEST_IN_AUTOMATON));
        let secrets = secrets_of(&["hunter2", &long]);
        assert_eq!(secrets.mask(&format!("a {long} b hunter2")), "a <sensitive> b <sensitive>");
        assert!(secrets_of(&[&long]).occur_in(&long));
    }

    #[test]
    fn short_values_and_plain_names_stay_readable_whenever_they_are_added() {
        let secrets = secrets_of(&["True", "postgres", "s3cr3t-word"]);
        secrets.disclose(["Service/shop-prod/postgres-main"]);
        secrets.add("postgres");
        secrets.add("shop-prod");
        assert_eq!(secrets.mask("True postgres shop-prod s3cr3t-word"), "True postgres shop-prod <sensitive>");
    }

    #[test]
    fn a_word_stays_where_it_is_a_term_and_is_masked_where_it_may_be_a_copy() {
        let secrets = secrets_of(&["Running", "disabled", "healthy", "example", "IN_PROGRESS", "hunter-2"]);
        let terms = json!({
            "apiVersion": "doors.example.io/v1",
            "metadata": {"annotations": {"prune": "disabled"}},
            "status": {"phase": "Cluster in healthy state", "steps": [{"result": "IN_PROGRESS"}], "sync": "Running"},
        });
        let mut masked = terms.clone();
        secrets.mask_value(&mut masked);
        assert_eq!(masked, terms);
        assert_eq!(
            [secrets.mask_tag("disabled"), secrets.mask_tag("it is disabled")],
            ["disabled", "it is <sensitive>"]
        );

        let copies = |word: &str, other: &str| {
            let status = json!({"message": format!("bad {word}"), "url": format!("u:{word}@db"), "phase": other});
            json!({"args": [word, format!("-p{word}")], "name": {"value": word}, "status": status})
        };
        let mut masked = copies("Running", "hunter-2");
        secrets.mask_value(&mut masked);
        assert_eq!(masked, copies(MASK, MASK));
    }

    #[test]
    fn our_own_text_keeps_its_words_and_nothing_else() {
        let (text, secrets) = ("replicas hunter2 xKqPzRtw", secrets_of(&["replicas", "hunter2", "xKqPzRtw"]));
        assert_eq!(secrets.sparing_words().mask(text), "replicas <sensitive> <sensitive>");
        assert_eq!(secrets.mask(text), "<sensitive> <sensitive> <sensitive>");
    }
}

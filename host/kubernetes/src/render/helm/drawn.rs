//! Keeps the values that a chart draws at random. They are the fields in which two renderings differ.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::release::Manifest;

/// A shorter word may be in two renderings by chance.
const SHORTEST_WORD: usize = 8;

pub(super) const BCRYPT: &str = r"\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53}";

/// What is drawn as a whole, and is no word.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{BCRYPT}|-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----")).expect("it is a valid pattern")
});

/// The manifests by their template and their place in it, since a name may be drawn too.
pub(super) fn by_place(manifests: &[Manifest]) -> Vec<((&str, usize), &Manifest)> {
    let mut counts = BTreeMap::<&str, usize>::new();
    let mut placed = Vec::new();
    for manifest in manifests {
        let count = counts.entry(&manifest.template).or_default();
        placed.push(((manifest.template.as_str(), *count), manifest));
        *count += 1;
    }
    placed
}

/// What was drawn earlier, by what has been drawn in its place.
#[derive(Default)]
pub(super) struct Drawn(BTreeMap<String, String>);

impl Drawn {
    /// Gives `first` the earlier values wherever `second` differs from it. What one field teaches holds for later ones.
    pub fn keep(&mut self, first: &Value, second: &Value, earlier: &Value) -> Value {
        let (mut object, is_secret) = (first.clone(), first["kind"] == "Secret");
        each_differing(&mut object, [first, second], earlier, &mut |field, [_, second], earlier| {
            let texts = field.as_str().zip(second.as_str());
            let Some((own, other)) = texts.filter(|_| earlier.is_string() || earlier.is_null()) else {
                if !earlier.is_null() {
                    *field = earlier.clone();
                }
                return;
            };
            let decoded = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok().filter(|_| is_secret)?).ok();
            *field = match (decoded(own), decoded(other), earlier.as_str().map(decoded)) {
                (Some(own), Some(other), earlier @ (None | Some(Some(_)))) => {
                    BASE64_STANDARD.encode(self.text(&own, &other, earlier.flatten().as_deref())).into()
                }
                _ => self.text(own, other, earlier.as_str()).into(),
            };
        });
        object
    }

    /// Only the drawn words are replaced where they can be told, as in a URL whose host is looked up.
    fn text(&mut self, first: &str, second: &str, earlier: Option<&str>) -> String {
        let with_blocks =
            earlier.and_then(|earlier| Some([with_blocks_of(first, earlier)?, with_blocks_of(second, earlier)?]));
        if let Some((earlier, _)) = earlier.zip(with_blocks.as_ref()) {
            let blocks = BLOCK.find_iter(first).zip(BLOCK.find_iter(earlier));
            self.0.extend(blocks.map(|(new, old)| (new.as_str().into(), old.as_str().into())));
        }
        let [first, second] = with_blocks.as_ref().map_or([first, second], |[first, second]| [first, second]);
        if let Some(earlier) = earlier {
            let (drawn, mut before) = (long_words_beyond(first, second), long_words_beyond(earlier, first));
            before.retain(|old| drawn.iter().any(|new| new.len() == old.len()));
            let is_aligned = drawn.iter().map(|it| it.len()).eq(before.iter().map(|it| it.len()));
            let rest = |text: &str, other: &str| {
                long_words_beyond(text, other).iter().fold(text.to_owned(), |rest, it| rest.replace(it, ""))
            };
            if !is_aligned || rest(first, second) != rest(second, first) {
                self.0.insert(first.into(), earlier.into());
                return earlier.into();
            }
            self.0.extend(drawn.into_iter().zip(before).map(|(new, old)| (new.into(), old.into())));
        }
        let known = self.0.iter().filter(|(new, _)| new.len() >= SHORTEST_WORD);
        known.fold(first.into(), |text: String, (new, old)| text.replace(new, old))
    }
}

/// `text` with the hashes and keys of `other` in the place of its own. None unless they pair up, and stand in other text.
pub(super) fn with_blocks_of(text: &str, other: &str) -> Option<String> {
    let (count, mut theirs) = (BLOCK.find_iter(text).count(), BLOCK.find_iter(other));
    let is_paired = count > 0 && count == BLOCK.find_iter(other).count();
    (is_paired && !BLOCK.replace_all(text, "").trim().is_empty())
        .then(|| BLOCK.replace_all(text, |_: &Captures| theirs.next().map_or("", |it| it.as_str())).into())
}

fn long_words_beyond<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let is_break = |character: char| !character.is_ascii_alphanumeric();
    let others: BTreeSet<_> = other.split(is_break).collect();
    text.split(is_break).filter(|word| word.len() >= SHORTEST_WORD && !others.contains(word)).collect()
}

/// Gives `object` the earlier checksums, wherever two `samples` differ in one.
pub(super) fn keep_checksums(object: &mut Value, samples: [&Value; 2], earlier: &Value) {
    let is_checksum = |value: &Value| value.as_str().is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()));
    each_differing(object, samples, earlier, &mut |field, _, earlier| {
        if is_checksum(field) && is_checksum(earlier) {
            *field = earlier.clone();
        }
    });
}

pub(super) fn each_differing(
    object: &mut Value,
    [first, second]: [&Value; 2],
    earlier: &Value,
    visit: &mut dyn FnMut(&mut Value, [&Value; 2], &Value),
) {
    match object {
        _ if first == second => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                each_differing(field, [&first[key], &second[key]], &earlier[key], visit);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                // Admission adds variables and containers, and a neighbour's value must not be taken.
                let name = Some(item["name"].clone())
                    .filter(|name| name.is_string() && first[index]["name"] == second[index]["name"]);
                let [first, second, earlier] = [first, second, earlier].map(|list| match (&name, list.as_array()) {
                    (Some(name), Some(items)) => items.iter().find(|it| it["name"] == *name).unwrap_or(&Value::Null),
                    _ => &list[index],
                });
                each_differing(item, [first, second], earlier, visit);
            }
        }
        field => visit(field, [first, second], earlier),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_drawn_is_kept_and_from_the_item_of_the_same_name() {
        let drawn = |key: &str| json!({"image": "new", "env": [{"name": "KEY", "value": key}], "fresh": key});
        let earlier =
            json!({"image": "old", "env": [{"name": "PROXY", "value": "x"}, {"name": "KEY", "value": "kept"}]});
        let kept = Drawn::default().keep(&drawn("a"), &drawn("b"), &earlier);
        assert_eq!(kept, json!({"image": "new", "env": [{"name": "KEY", "value": "kept"}], "fresh": "a"}));
    }

    #[test]
    fn a_drawn_word_is_kept_beside_what_has_changed_and_in_a_new_field() {
        let secret = |url: String, copy: Option<&str>| json!({"kind": "Secret", "data": {"url": BASE64_STANDARD.encode(url)}, "stringData": {"copy": copy}});
        let [first, second] = ["aaaaaaaaaa", "bbbbbbbbbb"].map(|word| secret(format!("pg://{word}@new"), Some(word)));
        let kept = Drawn::default().keep(&first, &second, &secret("pg://cccccccccc@old".into(), None));
        assert_eq!(kept, secret("pg://cccccccccc@new".into(), Some("cccccccccc")));
    }
}

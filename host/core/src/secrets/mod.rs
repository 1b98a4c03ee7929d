//! Masks what must not be shown: credentials, which are known by their name or form, and copies of known values.

mod known;
mod leaves;
mod places;

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use self::known::{Evidence, Known, KnownValue, SHORTEST};
use self::leaves::{Leaf, Stored};
use self::places::Place;
use crate::credentials::{self, Genre, Span, decoded, hint, merged};

/// What stands in for a sensitive value.
pub const MASK: &str = "<sensitive>";

/// A shared, growing set of sensitive values. Readers and backends add to it, and all output passes it.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Arc<RwLock<Known>>,
    spares_words: bool,
}

/// Whom a body is masked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    /// Their verdicts must not depend on what a Secret holds.
    Plugins,
    /// Every line stays a line, so that a diff can set the masked ones in place of the real ones.
    People,
}

impl Secrets {
    /// Adds a value that is declared to be secret, such as a hidden parameter or a backend's token.
    pub fn add(&self, value: &str) {
        self.insert(value, Evidence::Declared);
    }

    /// Adds the credentials in a body and the values of the Secrets in it, and returns whether there are any.
    pub fn learn(&self, body: &Value) -> bool {
        let mut found = false;
        leaves::walk(body, &mut |leaf| found |= self.learn_leaf(&leaf));
        found
    }

    /// The same for one option of an application.
    pub fn learn_option(&self, name: &str, value: &Value) {
        leaves::walk_entry(false, name, value, &mut |leaf| _ = self.learn_leaf(&leaf));
    }

    /// Stops masking the values that occur in `names`, and later ones that are a whole part of a name.
    ///
    /// A secret often holds a plain name, such as that of a database's service. Names are printed in every
    /// id anyway, and masking them in bodies would hide references from the rules.
    pub fn disclose<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let mut known = self.write();
        names.into_iter().for_each(|name| known.disclose(name));
    }

    /// The same set, for text that cannot hold a copy of a secret: our own, and what a plugin made of masked
    /// resources. It masks what cannot be there by chance, as a second line of defence.
    pub fn sparing_words(&self) -> Self {
        Self { known: self.known.clone(), spares_words: true }
    }

    /// Masks the known values in a message or a log, and the credentials that show as such there.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (place, mut spans) = match self.spares_words {
            true => (Place::State, Vec::new()),
            false => (Place::Quotation, credentials::find(text, Genre::Message)),
        };
        self.read().search(text, !self.spares_words, |span, entry| {
            spans.extend(place.hides(entry, span.len(), false).then_some(span));
        });
        if spans.is_empty() { text.into() } else { replace(text, spans, Audience::Plugins).into() }
    }

    /// [`Self::mask`] for every string of `value`. Keys are left alone.
    pub fn mask_value(&self, value: &mut Value) {
        each_scalar(value, &mut |scalar| {
            if let Some(Cow::Owned(masked)) = scalar.as_str().map(|text| self.mask(text)) {
                *scalar = masked.into();
            }
        });
    }

    /// Whether `text` has a known value in it, be it as a copy or by chance.
    pub fn occur_in(&self, text: &str) -> bool {
        let mut occurs = false;
        let known = self.read();
        known.search(text, known.has_short_declared, |_, _| occurs = true);
        occurs
    }

    /// The values in `text` that were given to [`Self::add`].
    pub fn declared_in(&self, text: &str) -> Vec<String> {
        let (known, mut found) = (self.read(), Vec::new());
        known.search(text, known.has_short_declared, |span, entry| {
            found.extend(text.get(span).filter(|_| entry.evidence == Evidence::Declared).map(str::to_owned));
        });
        found
    }

    pub(crate) fn mask_body(&self, body: &mut Value, audience: Audience) {
        let mut masks = Vec::new();
        leaves::walk(body, &mut |leaf| masks.push(self.mask_leaf(leaf, audience)));
        let mut masks = masks.into_iter();
        each_scalar(body, &mut |scalar| {
            if let Some(masked) = masks.next().flatten().filter(|_| !scalar.is_null()) {
                *scalar = masked.into();
            }
        });
    }

    /// As it reads in a plugin's copy of the body.
    pub(crate) fn mask_annotation(&self, key: &str, value: &str) -> String {
        let mut masked = None;
        leaves::walk_entry(true, key, &value.into(), &mut |leaf| masked = self.mask_leaf(leaf, Audience::Plugins));
        masked.unwrap_or_else(|| value.to_owned())
    }

    fn mask_leaf(&self, leaf: Leaf<'_>, audience: Audience) -> Option<String> {
        let Leaf { text, is_string, place, credentials: mut spans, stored } = leaf;
        if stored.is_some() {
            return Some(MASK.into());
        }
        let hides = |span: &Span, entry: KnownValue| match audience {
            Audience::Plugins => place.hides(entry, span.len(), span.len() == text.trim().len()),
            Audience::People => place.hides_from_people(entry, span.len()),
        };
        if is_string {
            let (known, flag) = (self.read(), places::flag_length(text));
            known.search(text, known.has_short_declared && place == Place::Payload, |span, entry| {
                let may_be_chance = span.len() < SHORTEST && entry.evidence != Evidence::Declared;
                spans.extend((!may_be_chance && hides(&span, entry)).then(|| span.start.max(flag)..span.end));
            });
        }
        (!spans.is_empty()).then(|| replace(text, spans, audience))
    }

    fn learn_leaf(&self, leaf: &Leaf<'_>) -> bool {
        if let Some(stored) = leaf.stored {
            self.learn_stored(leaf.text, stored);
        }
        for credential in leaf.credentials.iter().map(|span| &leaf.text[span.clone()]) {
            self.insert(credential, Evidence::Named);
            // A log names the token of `Bearer TOKEN` without its scheme.
            self.learn_inside(credential);
        }
        leaf.stored.is_some() || !leaf.credentials.is_empty()
    }

    /// A server may quote either form, whichever one it was sent.
    fn learn_stored(&self, text: &str, Stored { key, is_encoded }: Stored<'_>) {
        let evidence = if hint(key).is_some() { Evidence::Named } else { Evidence::Stored };
        let plain = is_encoded.then(|| decoded(text)).flatten();
        self.insert(text, evidence);
        if let Some(plain) = &plain {
            self.insert(plain, evidence);
        } else if !is_encoded {
            self.insert(&BASE64.encode(text), evidence);
        }
        self.learn_inside(plain.as_deref().unwrap_or(text));
    }

    fn learn_inside(&self, text: &str) {
        for span in credentials::credentials_in(text).into_iter().filter(|span| span.len() < text.trim().len()) {
            self.insert(&text[span], Evidence::Named);
        }
    }

    fn insert(&self, value: &str, evidence: Evidence) {
        let forms = known::forms(value, evidence);
        let mut known = self.write();
        forms.into_iter().for_each(|(form, entry)| known.insert(form, entry));
    }

    fn read(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Known> {
        self.known.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether a body has a credential or a Secret in it.
pub(crate) fn holds_credentials(body: &Value) -> bool {
    let mut found = false;
    leaves::walk(body, &mut |leaf| found |= leaf.stored.is_some() || !leaf.credentials.is_empty());
    found
}

/// In the order of [`leaves::walk`].
pub(crate) fn each_scalar(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| each_scalar(field, change)),
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, change)),
        scalar => change(scalar),
    }
}

fn replace(text: &str, spans: Vec<Span>, audience: Audience) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for span in merged(spans) {
        if span.start == 0 && span.end >= text.trim_end().len() {
            return MASK.into();
        }
        masked.extend([&text[done..span.start], MASK]);
        if audience == Audience::People {
            masked.extend(text[span.clone()].matches('\n').flat_map(|line_break| [line_break, MASK]));
        }
        done = span.end;
    }
    masked + &text[done..]
}

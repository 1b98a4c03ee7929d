//! The set of known values, and the search for them.
//!
//! An automaton would take fifty bytes for each byte of a certificate, and has to be built anew whenever a live
//! run sees another value. This is a sorted map, with a filter before it that rules out most places in a text.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Bound, Range};

use serde_json::Value;

use crate::credentials::Shape;

/// Shorter values (`true`, `5432`, `admin`) occur by chance inside anything.
pub(super) const SHORTEST: usize = 6;
/// Those that are at least this long are still found where they stand as a word.
const SHORTEST_ALONE: usize = 3;
/// A longer value is kept in pieces. That bounds each comparison, and finds a quotation that was cut short.
const LONGEST_PIECE: usize = 256;
const FILTER_BITS: u32 = 22;
/// The coarse filter has a bit for each word of the other.
const WORDS: usize = 1 << (FILTER_BITS - 6);

/// Why a value is taken for a secret, from the weakest reason up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// It is in a Secret, as hosts, users and modes often are.
    Stored,
    /// Its name or its place is that of a credential.
    Named,
    /// The input says so, as of a hidden parameter, which is then copied to wherever it is used.
    Declared,
}

#[derive(Clone, Copy)]
pub(super) struct KnownValue {
    pub shape: Shape,
    pub evidence: Evidence,
    /// It is part of an id, which is printed anyway.
    is_disclosed: bool,
}

#[derive(Default)]
pub(super) struct Known {
    entries: BTreeMap<Box<[u8]>, KnownValue>,
    /// A bit for the hash of each entry's first [`SHORTEST`] bytes.
    filter: Vec<u64>,
    /// Which words of `filter` have a bit set. Unlike that, it stays in the processor's nearest cache.
    coarse: Vec<u64>,
    /// The parts of the disclosed names, for values that are added later.
    names: HashSet<Box<str>>,
    /// Only then are bodies searched for short values, which the filter cannot help with.
    pub has_short_declared: bool,
}

/// A value in each form that it can be found in. Making these needs no lock.
pub(super) fn forms(value: &str, evidence: Evidence) -> Vec<(String, KnownValue)> {
    // A server may quote a value without its final newline.
    let mut rest = value.trim();
    let shape = if rest.len() > LONGEST_PIECE { Shape::Random } else { Shape::of(rest) };
    let is_odd = || rest.contains(char::is_alphabetic) && rest.contains(char::is_numeric);
    if rest.len() < SHORTEST_ALONE || (rest.len() < SHORTEST && evidence == Evidence::Stored && !is_odd()) {
        return Vec::new();
    }
    let mut forms = Vec::new();
    for pieces_left in (1..=rest.len().div_ceil(LONGEST_PIECE)).rev() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(rest.len() / pieces_left));
        forms.push(piece.to_owned());
        if piece.bytes().any(|byte| byte < b' ' || matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&')) {
            let json = Value::from(piece).to_string();
            let json = &json[1..json.len() - 1];
            // Go's JSON escapes more.
            forms.extend([
                json.to_owned(),
                json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
            ]);
        }
    }
    forms.dedup();
    forms.into_iter().map(|form| (form, KnownValue { shape, evidence, is_disclosed: false })).collect()
}

impl Known {
    pub fn insert(&mut self, form: String, entry: KnownValue) {
        if let Some(bit) = bit_of(form.as_bytes()) {
            self.filter.resize(WORDS, 0);
            self.coarse.resize(WORDS / 64, 0);
            self.coarse[bit / 64 / 64] |= 1 << (bit / 64 % 64);
            self.filter[bit / 64] |= 1 << (bit % 64);
        }
        self.has_short_declared |= form.len() < SHORTEST && entry.evidence == Evidence::Declared;
        let is_disclosed = self.names.contains(form.as_str());
        let known = self.entries.entry(form.into_bytes().into()).or_insert(KnownValue { is_disclosed, ..entry });
        known.evidence = known.evidence.max(entry.evidence);
    }

    pub fn disclose(&mut self, name: &str) {
        let mut inside = Vec::new();
        self.search(name, true, |span, _| inside.push(span));
        for span in inside {
            self.entries.entry(name.as_bytes()[span].into()).and_modify(|entry| entry.is_disclosed = true);
        }
        for part in name.split('/').chain(name.split(['/', '-', '.'])).filter(|part| part.len() >= SHORTEST_ALONE) {
            if !self.names.contains(part) {
                self.names.insert(part.into());
            }
        }
    }

    /// Calls `found` for each value in `text`, overlapping or not.
    pub fn search(&self, text: &str, with_short: bool, mut found: impl FnMut(Range<usize>, KnownValue)) {
        if self.entries.is_empty() {
            return;
        }
        let text = text.as_bytes();
        let is_in_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for start in 0..text.len() {
            let may_be_short = with_short && (start == 0 || !is_in_word(start - 1));
            let is_set = |bit: usize| has_bit(&self.coarse, bit / 64) && has_bit(&self.filter, bit);
            if !may_be_short && !bit_of(&text[start..]).is_some_and(is_set) {
                continue;
            }
            let mut rest = &text[start..];
            // Each value that `rest` starts with sorts before it, the longest last.
            while rest.len() >= SHORTEST_ALONE
                && let Some((value, entry)) =
                    self.entries.range::<[u8], _>((Bound::Unbounded, Bound::Included(rest))).next_back()
            {
                let common = value.iter().zip(rest).take_while(|(a, b)| a == b).count();
                let is_match = common == value.len();
                if is_match
                    && !entry.is_disclosed
                    && (common >= SHORTEST || may_be_short && !is_in_word(start + common))
                {
                    found(start..start + common, *entry);
                }
                rest = &rest[..common - usize::from(is_match)];
            }
        }
    }
}

fn has_bit(words: &[u64], bit: usize) -> bool {
    words.get(bit / 64).is_some_and(|word| word & (1 << (bit % 64)) != 0)
}

fn bit_of(text: &[u8]) -> Option<usize> {
    let &[a, b, c, d, e, f] = text.first_chunk::<SHORTEST>()?;
    let hash = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Some((hash >> (64 - FILTER_BITS)) as usize)
}

//! Credentials that stand by position, in notations too many to know: a random word close behind a telling one.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{Shape, Span, head, leading, span_of, tail, trailing};

/// How far from the cue, on its line.
const REACH: usize = 120;
/// A longer word is a certificate or a digest.
const LENGTHS: std::ops::RangeInclusive<usize> = 8..=64;

static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let words =
        "password passwd chpasswd htpasswd auth login add_user user users headers dsn rocommunity rwcommunity sqlplus";
    let cues = words.split(' ').chain(["identified by", "alias set", "host add"]);
    AhoCorasick::builder().ascii_case_insensitive(true).build(cues).expect("they are few")
});

pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    for cue in cues_in(text) {
        add_words(text, leading(head(&text[cue.end..], REACH), |sign| sign != '\n'), spans);
        // `echo PASSWORD | chpasswd`.
        let before = trailing(tail(&text[..cue.start], REACH), |sign| sign != '\n');
        before.rsplit_once("| ").into_iter().for_each(|(piped, _)| add_words(text, piped, spans));
    }
}

/// In the value of a variable whose name is the cue, such as `SFTP_USERS`.
pub(crate) fn in_variable(name: &str, value: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    if !value.contains('\n') && cues_in(name).next().is_some() && value.contains([':', '=']) {
        add_words(value, head(value, REACH), &mut spans);
    }
    spans
}

fn cues_in(text: &str) -> impl Iterator<Item = Span> {
    let is_word = |cue: &Span| {
        !text[..cue.start].ends_with(char::is_alphabetic) && !text[cue.end..].starts_with(char::is_alphabetic)
    };
    CUES.find_overlapping_iter(text).map(|found| found.range()).filter(is_word)
}

fn add_words(text: &str, part: &str, spans: &mut Vec<Span>) {
    let is_break = |sign: char| sign.is_whitespace() || "\"'\\=:/@,;()|<>&{}[]".contains(sign);
    for word in part.split(is_break) {
        // The reach may have ended inside it.
        let start = span_of(text, word).start;
        let word = leading(head(&text[start..], LENGTHS.end() + 1), |sign| !is_break(sign));
        spans.extend(is_random(word).then(|| span_of(text, word)));
    }
}

/// Not `OAuth2LoginModule`, a commit or a pod's name.
fn is_random(word: &str) -> bool {
    let has = |class: fn(char) -> bool| word.contains(class);
    let is_pronounced = |run: &str| run.len() > 2 && Shape::of(run) == Shape::Words;
    let runs = word.split(|sign: char| !sign.is_alphabetic()).filter(|run| !run.is_empty());
    LENGTHS.contains(&word.len())
        && !word.starts_with(['$', '-', '%'])
        && [char::is_lowercase, char::is_uppercase, char::is_numeric].into_iter().all(has)
        && Shape::of(word) == Shape::Random
        && 2 * runs.filter(|run| is_pronounced(run)).map(str::len).sum::<usize>() <= word.len() + 4
}

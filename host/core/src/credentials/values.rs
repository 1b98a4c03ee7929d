//! Tells a credential from a switch, a variable or a reference that stands under the same name.

use super::names::{Hint, STEMS, is_credential_name, words};
use super::{Shape, is_among, leading};

const SWITCHES: &str = "true false yes no on off null nil none ~ 0 1 -1 enabled disabled required optional auto \
    undefined string value ...";
/// How programs say where to fetch a value.
const SOURCES: &str = "secret: vault: ref+ env: file: os.environ var. local. module. data. each. process.env arn: \
    op:// projects/ !env !secret !include";
const ROOTS: &str = "etc var run opt tmp home root usr mnt srv dev data app config conf certs vault workspace";
/// Before `secret`, or at the end of its value, these say that an object is meant.
const OBJECTS: &str = "tls ssl ca cert certs certificate pull push config configuration k kube kubernetes target \
    source credentials creds";

/// Where a name and its value stand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Setting {
    /// In an API's own structure, which refers to Secrets far more often than it holds one.
    Field,
    /// Among an application's variables, options or files.
    Text,
    /// In a sentence.
    Prose,
}

/// Whether `value` is a credential, given the hint that its `name` gives.
pub(crate) fn holds(hint: Hint, name: &str, value: &str, setting: Setting) -> bool {
    let value = value.trim();
    if !is_literal(value) || (hint != Hint::Password && is_address(value)) {
        return false;
    }
    let is_random = || Shape::of(value) == Shape::Random && !value.contains(char::is_whitespace);
    let is_numbered_word = || {
        value.starts_with(char::is_alphabetic) && value.contains(char::is_numeric) && !value.contains([' ', '/', '.'])
    };
    let is_variable_name = !name.contains(char::is_lowercase);
    match (hint, setting) {
        (Hint::Possible, _) if value.contains(['{', '(', '[', '*']) => false,
        (Hint::Possible, Setting::Text | Setting::Field) if is_login(name, value) => true,
        (Hint::Possible, Setting::Text) if is_variable_name && value.len() >= 6 && is_numbered_word() => true,
        (Hint::Possible, _) => value.len() >= 8 && is_random(),
        (Hint::Password | Hint::Token, Setting::Prose) => value.len() >= 6 && (is_random() || is_numbered_word()),
        (_, Setting::Prose) => value.len() >= 6 && is_random() && !is_object_name(value),
        (Hint::Password | Hint::Token, _) => true,
        (Hint::Header, _) => name.ends_with("Authorization") || value.contains(' ') || Shape::of(value) != Shape::Words,
        // A quota's count.
        (Hint::Secret, _) if name.ends_with("secrets") && value.len() < 6 && value.parse::<u32>().is_ok() => false,
        (Hint::Secret, Setting::Field) => !is_object_name(value) && !names_an_entry(name, value),
        (Hint::Secret, Setting::Text) => !names_an_object(name, value) && !names_an_entry(name, value),
        (Hint::Likely, Setting::Field) => is_random() && !is_object_name(value),
        (Hint::Likely, Setting::Text) => {
            let is_pin = name.to_ascii_lowercase().ends_with("pin") && value.bytes().all(|byte| byte.is_ascii_digit());
            // `TOKEN_GITHUB=ab-cd`, and not `TOKEN_REVIEW=always`.
            let is_phrase = is_variable_name && value.starts_with(char::is_alphabetic) && value.contains(['-', '_']);
            is_random() || is_numbered_word() || is_pin || is_phrase
        }
    }
}

/// `BASIC_AUTH=user:password` and `NEO4J_AUTH=user/password`.
fn is_login(name: &str, value: &str) -> bool {
    let is_pair = |(user, password): (&str, &str)| {
        !user.is_empty() && !user.contains(['.', ' ']) && !password.starts_with('/') && password.parse::<u16>().is_err()
    };
    name.to_ascii_lowercase().ends_with("auth") && value.split_once([':', '/']).is_some_and(is_pair)
}

/// Whether it is a value at all, and does not stand for one.
pub(super) fn is_literal(value: &str) -> bool {
    let starts_with = |source: &str| value.starts_with(source);
    value.contains(char::is_alphanumeric)
        && !is_among(value, SWITCHES)
        && !is_variable(value)
        && !is_path(value)
        && !SOURCES.split_ascii_whitespace().any(starts_with)
}

pub(super) fn is_variable(value: &str) -> bool {
    const BRACKETS: [(&str, &str); 11] = [
        ("$(", ")"),
        ("${", "}"),
        ("$__", "}"),
        ("{{", "}}"),
        ("{%", "%}"),
        ("#{", "}"),
        ("%{", "}"),
        ("%(", ")s"),
        ("<", ">"),
        ("__", "__"),
        ("`", "`"),
    ];
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && (!name.contains(char::is_lowercase) || (Shape::of(name) != Shape::Random && STEMS.is_match(name)))
    };
    let between = |open, close| value.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    BRACKETS.iter().any(|(open, close)| value.starts_with(open) && value.ends_with(close))
        || value.strip_prefix('$').is_some_and(is_name)
        || [('%', '%'), ('@', '@'), ('{', '}')]
            .into_iter()
            .any(|(open, close)| between(open, close).is_some_and(is_name))
}

/// A token in base64 may start with a slash too.
fn is_path(value: &str) -> bool {
    let Some(path) = ["/", "./", "../", "~/"].iter().find_map(|start| value.strip_prefix(start)) else { return false };
    let has_extension = path.rsplit_once('.').is_some_and(|(_, end)| Shape::of(end) == Shape::Words);
    let is_known = is_among(leading(path, |letter| letter != '/'), ROOTS) || has_extension;
    !path.contains(['+', '=', '\n'])
        && (is_known || path.split(['/', '-', '_']).all(|step| Shape::of(step) == Shape::Words))
}

/// What is secret in a URL is found by its place there.
fn is_address(value: &str) -> bool {
    value.starts_with("https://") || value.starts_with("http://")
}

/// `web-tls`, `shop/login`, or `login-7hf8g2k9bt` as kustomize names it.
fn is_object_name(value: &str) -> bool {
    let stem = value.rsplit_once('-').filter(|(_, hash)| hash.len() <= 10).map_or(value, |(stem, _)| stem);
    value.starts_with(|first: char| first.is_ascii_lowercase())
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/'))
        && Shape::of(stem) != Shape::Random
}

/// `TLS_SECRET=web` and `DB_SECRET=db-credentials`.
fn names_an_object(name: &str, value: &str) -> bool {
    let words = words(name);
    let says_so = words.iter().rev().skip(1).take(2).any(|word| is_among(word, OBJECTS));
    let is_key = words.iter().any(|word| word.ends_with("key"));
    !is_key && is_object_name(value) && (says_so || value.rsplit('-').next().is_some_and(|end| is_among(end, OBJECTS)))
}

/// `secretKey: DB_PASSWORD` and `adminSecretKey: password` say which entry of a Secret is meant.
fn names_an_entry(name: &str, value: &str) -> bool {
    name.ends_with("ecretKey")
        && is_credential_name(value)
        && !value.contains(char::is_numeric)
        && words(value).len() <= 2
}

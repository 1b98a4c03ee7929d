//! Credentials among a command's arguments, where the flag is another item or has only one letter.

use super::extents::{quoted, word_of};
use super::names::hint;
use super::values::{Setting, holds, is_literal};
use super::{Shape, Span, is_among, leading, span_of};

/// Programs, and the short flag that takes their password. `mkdir -p` and `psql -p` take none.
const SHORT_FLAGS: [(&str, &str); 5] = [
    ("mysql mysqladmin mysqldump mysqlsh mariadb mariadb-admin mariadb-dump", "-p"),
    ("mongo mongosh mongodump mongorestore sshpass cqlsh login", "-p"),
    ("redis-cli valkey-cli keydb-cli", "-a"),
    ("ldapsearch ldapadd ldapmodify ldapwhoami", "-w"),
    ("sqlcmd bcp mosquitto_pub mosquitto_sub ipmitool", "-P"),
];
/// These take `user:password`.
const LOGIN_FLAGS: [&str; 6] = ["-u", "--user", "--proxy-user", "--auth", "--basic-auth", "--creds"];

/// The credential in each of `arguments` that has one, by its position.
pub(crate) fn in_arguments<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Vec<(usize, Span)> {
    let (mut found, mut previous, mut short_flag, mut has_user) = (Vec::new(), "", None, false);
    for (index, argument) in arguments.into_iter().enumerate() {
        let (flag, value) = match argument.split_once('=') {
            Some((flag, value)) if LOGIN_FLAGS.contains(&flag) => (flag, value),
            _ if argument.starts_with('-') => argument.split_at_checked(2).unwrap_or_default(),
            _ => (previous, argument),
        };
        let value = if value.len() < argument.len() { quoted(value).unwrap_or(value) } else { value };
        let is_unknown_password = || {
            let is_odd = value.len() >= 6 && Shape::of(value) == Shape::Random;
            let follows_user = has_user && flag == previous && value.starts_with(char::is_alphabetic);
            flag == "-p" && !value.contains(['/', '=', ':', '{', '$', '"']) && (is_odd || follows_user)
        };
        let credential = if LOGIN_FLAGS.contains(&flag) && value.contains(':') && !value.contains("://") {
            let password = value.split_once(':').map(|(_, password)| password);
            // `--user 1000:1000` and `--user system:admin` name an account.
            password.filter(|password| {
                is_literal(password) && !value.starts_with("system:") && password.parse::<u16>().is_err()
            })
        } else if short_flag == Some(flag) || is_unknown_password() {
            Some(value).filter(|value| is_literal(value))
        } else {
            let hint = (flag.starts_with('-') && !flag.contains(['=', ' '])).then(|| hint(flag)).flatten();
            hint.filter(|&hint| holds(hint, flag, value, Setting::Text)).map(|_| value)
        };
        found.extend(credential.map(|credential| (index, span_of(argument, credential))));
        let program = argument.rsplit('/').next().unwrap_or(argument);
        if matches!(argument, "&&" | "||" | "|" | ";") {
            (short_flag, has_user) = (None, false);
        } else if let Some((_, flag)) = SHORT_FLAGS.iter().find(|(programs, _)| is_among(program, programs)) {
            short_flag = Some(flag);
        }
        has_user |= matches!(argument, "-u" | "--user" | "--username");
        previous = argument;
    }
    found
}

/// In a script or a command line. Flags with a name are left to [`super::settings`], which tells them from remarks.
pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    // Redis' access lists: `user app on >password`.
    for line in text.lines().filter(|line| line.starts_with("user ")) {
        let passwords = line.split(' ').filter_map(|word| word.strip_prefix('>')).filter(|word| is_literal(word));
        spans.extend(passwords.map(|password| span_of(text, password)));
    }
    if !text.contains(" -") {
        return;
    }
    let is_named = |word: &str| {
        let is_login = LOGIN_FLAGS.iter().any(|flag| word.starts_with(flag));
        word.starts_with('-') && !is_login && !word.starts_with("-p") && hint(word).is_some()
    };
    let mut words = Vec::new();
    for line in text.lines().filter(|line| line.contains(" -") || line.ends_with('\\')) {
        words.extend(words_of(line));
        if !line.ends_with('\\') {
            let found = in_arguments(words.iter().map(|&word| if is_named(word) { "--" } else { word }));
            spans.extend(found.into_iter().map(|(index, span)| span_of(text, &words[index][span])));
            words.clear();
        }
    }
}

fn words_of(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    let next = move || {
        rest = rest.trim_start_matches(|sign: char| sign.is_whitespace() || "\\,()[]}".contains(sign));
        let first = rest.chars().next()?;
        let word = match first {
            '&' | '|' | ';' => leading(rest, |sign| "&|;".contains(sign)),
            // A quoted script is a command of its own, so only a quoted word stays together.
            '"' | '\'' => quoted(rest).filter(|word| !word.contains(" -")).unwrap_or(&rest[..0]),
            _ => match rest.strip_prefix("-p").and_then(quoted) {
                Some(password) => &rest[..span_of(rest, password).end],
                None => word_of(rest),
            },
        };
        rest = &rest[span_of(rest, word).end.max(first.len_utf8())..];
        rest = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
        Some(word)
    };
    std::iter::from_fn(next).filter(|word| !word.is_empty())
}

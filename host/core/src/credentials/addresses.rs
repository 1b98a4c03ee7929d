//! Credentials that are known by their place in an address.

use super::values::is_variable;
use super::{Shape, Span, closes_string, head, is_among, leading, span_of, trailing};

/// Whoever knows the rest of such a URL can use it.
const WEBHOOKS: [&str; 6] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "api.telegram.org/bot",
    "outlook.office.com/webhook/",
];

/// `user:ann@example.com` names a person.
const ADDRESSEES: &str = "mailto sip email user group serviceaccount domain principal";

pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    let mut add = |found: &str| spans.extend((!is_variable(found)).then(|| span_of(text, found)));
    for rest in text.split("://").skip(1) {
        let address = unbroken(rest);
        WEBHOOKS.iter().filter_map(|webhook| address.strip_prefix(webhook)).for_each(&mut add);
        address.split_once(".webhook.office.com/").into_iter().for_each(|(_, path)| add(path));
        hook_token(address).into_iter().for_each(&mut add);
        // Where the text is one URL and no more, a space in it belongs to the password.
        let is_alone = span_of(text, rest).end == text.len() && !head(text, span_of(text, rest).start).contains(' ');
        let is_cut = is_alone && !address.contains(['@', '/']) && !rest.contains('\n');
        user_info(if is_cut { rest } else { address }).into_iter().flatten().for_each(&mut add);
    }
    if text.contains('@') {
        let words = text.split(|sign: char| sign.is_whitespace() || matches!(sign, '"' | '\''));
        words.filter(|word| !word.contains("://")).filter_map(in_data_source).for_each(&mut add);
    }
    if text.contains(":5432:") || text.contains(":*:") {
        text.lines().filter_map(in_pgpass).for_each(&mut add);
    }
}

/// A chat server of one's own has its incoming webhooks at `/hooks/TOKEN`.
fn hook_token(address: &str) -> Option<&str> {
    let (_, path) = address.split_once("/hooks/")?;
    let first = leading(path, |sign| sign.is_ascii_alphanumeric());
    (first.len() >= 10 && Shape::of(first) == Shape::Random).then_some(path)
}

fn unbroken(text: &str) -> &str {
    let ends = |&(at, sign): &(usize, char)| {
        sign.is_whitespace() || (matches!(sign, '"' | '\'') && closes_string(&text[at..]))
    };
    text.char_indices().find(ends).map_or(text, |(end, _)| &text[..end])
}

/// The password of `user:password@host`, and the user if that is a token. People leave `/`, `?` and `@` unescaped.
fn user_info(address: &str) -> [Option<&str>; 2] {
    let is_token =
        |user: &&str| user.len() >= 10 && !user.contains(['.', '%', '$', '{']) && Shape::of(user) == Shape::Random;
    let user = leading(address, |sign| !matches!(sign, ':' | '/' | '?' | '#' | '['));
    let Some(rest) = address[user.len()..].strip_prefix(':').filter(|rest| !starts_with_port(rest)) else {
        return [user.split_once('@').map(|(user, _)| user).filter(is_token), None];
    };
    let mut end = None;
    for (at, _) in rest.match_indices('@').filter(|&(at, _)| !rest[at..].starts_with("@sha256:")) {
        // Behind a real host, an `@` belongs to the path or the query.
        let is_behind_host = |end: usize| {
            let between: &str = &rest[end..at];
            between.split_once(['/', '?']).is_some_and(|(host, path)| host.contains(['.', ':']) || path.contains('='))
        };
        if end.is_some_and(is_behind_host) {
            break;
        }
        end = Some(at);
    }
    [Some(user).filter(|user| end.is_some() && is_token(user)), end.map(|end| &rest[..end])]
}

fn starts_with_port(text: &str) -> bool {
    let digits = leading(text, |digit| digit.is_ascii_digit());
    let is_number = (2..=5).contains(&digits.len());
    (is_number && text[digits.len()..].chars().next().is_none_or(|next| "/?,; ".contains(next)))
        || text.starts_with("${")
}

/// Go's `user:password@tcp(host)/db`, Oracle's `jdbc:oracle:thin:user/password@host`, and `user:password@host`.
fn in_data_source(word: &str) -> Option<&str> {
    let (login, place) = word.rsplit_once('@')?;
    if let Some((_, login)) = login.split_once("jdbc:oracle:") {
        return login.split_once('/').map(|(_, password)| password);
    }
    let (user, password) = login.split_once(':')?;
    let host = leading(place, |letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.'));
    let user = trailing(user, |sign| sign != '=');
    let (sign, rest) = place[host.len()..].split_at_checked(1).unwrap_or_default();
    let is_host = host.starts_with(char::is_alphabetic) && !host.starts_with("sha") || host.matches('.').count() == 3;
    let is_place = match sign {
        "(" => matches!(host, "tcp" | "tcp6" | "unix" | "cloudsql" | ""),
        ":" => is_host && rest.starts_with(|digit: char| digit.is_ascii_digit()),
        // An offer's URL on Juju is `controller:owner@domain/model.offer`.
        "/" => (is_host || host.is_empty()) && !leading(rest, |sign| sign != '?').contains('.'),
        "" => is_host && !password.contains(':') && !is_among(user, ADDRESSEES),
        _ => false,
    };
    (is_place && !user.contains('/')).then_some(password)
}

/// `host:port:database:user:password`.
fn in_pgpass(line: &str) -> Option<&str> {
    let fields: Vec<_> = line.trim().splitn(5, ':').collect();
    match fields[..] {
        [host, "5432" | "*", _, _, password] if !host.contains(' ') && password != "*" => Some(password),
        _ => None,
    }
}

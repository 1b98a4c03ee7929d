//! Values that follow a credential's name: in properties, INI, YAML, JSON, TOML, XML and env files, in connection
//! strings, queries and headers, and after flags.

use super::extents::{
    QUOTES, content, delimited, is_in_name, quoted, rest_of_line, up_to_closing_quote, up_to_next_setting, word_of,
};
use super::names::{Hint, LONGEST_NAME, STEMS, hint};
use super::values::{Setting, holds};
use super::{Genre, Shape, Span, head, is_among, leading, span_of, tail, trailing};

/// How far from its name the `value` of a pair may stand.
const PAIR_REACH: usize = 200;
const BLANKS: [char; 2] = [' ', '\t'];
const SCHEMES: &str = "bearer basic token apikey api-key bot negotiate ntlm splunk";

/// A name, in its text.
#[derive(Clone, Copy)]
struct Mention<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
    genre: Genre,
}

pub(super) fn find(text: &str, genre: Genre, spans: &mut Vec<Span>) {
    let mut done = 0;
    for stem in STEMS.find_iter(text) {
        if stem.start() < done {
            continue;
        }
        let mut start = stem.start() - trailing(&text[done..stem.start()], is_in_name).len();
        done = stem.end() + leading(&text[stem.end()..], is_in_name).len();
        // A line break inside a JSON string.
        start += usize::from(text[..start].ends_with('\\') && text[start..].starts_with(['n', 't']));
        let mention = Mention { before: &text[..start], name: &text[start..done], after: &text[done..], genre };
        let Some(hint) = mention.hint() else { continue };
        let (values, setting) = mention.values(hint);
        for value in values {
            let (credential, setting) = without_scheme(value).map_or((value, setting), |rest| (rest, Setting::Text));
            let hint = if credential.len() < value.len() { Hint::Token } else { hint };
            let is_credential = holds(hint, mention.name, credential, setting);
            if is_credential {
                spans.push(span_of(text, credential));
            }
            // A short one is searched again, since `${DB_PASSWORD:-default}` is a variable that holds a value.
            if is_credential || value.len() > LONGEST_NAME {
                done = done.max(span_of(text, value).end);
            }
        }
    }
}

/// The token of `Bearer TOKEN`.
fn without_scheme(value: &str) -> Option<&str> {
    let (scheme, token) = head(value, 12).split_once(' ').map(|(scheme, _)| value.split_at(scheme.len()))?;
    let token = token.trim_start();
    (is_among(scheme, SCHEMES) && (Shape::of(token) != Shape::Words || !token.contains(' '))).then_some(token)
}

impl<'a> Mention<'a> {
    fn hint(self) -> Option<Hint> {
        match self.name {
            // Base64 is full of stems.
            _ if self.after.starts_with(['/', '+']) => None,
            // SQL's `IDENTIFIED BY 'password'`.
            "IDENTIFIED" | "identified" => Some(Hint::Password),
            "key" | "auth" if self.before.ends_with(['?', '&']) => Some(Hint::Likely),
            name => hint(name),
        }
    }

    fn values(self, hint: Hint) -> (Vec<&'a str>, Setting) {
        let unquoted = self.after.trim_start_matches(QUOTES);
        let is_quoted = unquoted.len() < self.after.len();
        let rest = unquoted.trim_start_matches(']').trim_start_matches(BLANKS);
        let one = |value: Option<&'a str>| (Vec::from_iter(value), Setting::Text);
        if let Some(value) = self.element().or_else(|| self.pair()) {
            one(Some(value))
        } else if self.before.ends_with("${") {
            let default = self.after.strip_prefix(':').filter(|rest| !rest.starts_with(['?', '+']));
            one(default.map(|rest| leading(rest.trim_start_matches(['-', '=']), |end| end != '}' && end != '\n')))
        } else if rest.starts_with("::")
            || rest.starts_with("://")
            || rest.starts_with("== ")
            || rest.starts_with("=~\"")
        {
            one(None)
        } else if let Some(rest) = ["=>", ":=", "="].iter().find_map(|sign| rest.strip_prefix(sign)) {
            self.assigned(rest, hint)
        } else if let Some(rest) = rest.strip_prefix(':') {
            self.after_colon(rest, hint, is_quoted)
        } else if self.name.starts_with('-') {
            one(self.argument(unquoted))
        } else if is_quoted {
            // PHP's `define('DB_PASSWORD', 'x')`, and setters like it.
            let is_call = self.before.trim_end_matches(QUOTES).trim_end().ends_with('(');
            one(rest.strip_prefix(',').filter(|_| is_call).and_then(|rest| quoted(rest.trim_start())))
        } else if self.after.starts_with(BLANKS) {
            self.after_space(rest, hint)
        } else {
            one(None)
        }
    }

    /// What stands before the name, but for blanks and quotes.
    fn lead(self) -> &'a str {
        self.before.trim_end_matches(['"', '\'', ' ', '\t'])
    }

    fn starts_line(self) -> bool {
        let lead = self.before.trim_end_matches([' ', '\t', '-', '#']);
        let lead = lead.strip_suffix("export").map_or(lead, |lead| lead.trim_end_matches(BLANKS));
        self.genre == Genre::Configuration && (lead.is_empty() || lead.ends_with(['\n', '\r', '\u{feff}']))
    }

    /// `<password>x</password>`, also with a prefix or attributes.
    fn element(self) -> Option<&'a str> {
        let before = self.before.strip_suffix(':').map_or(self.before, |before| before.trim_end_matches(is_in_name));
        let end_of_tag = before.ends_with('<').then(|| head(self.after, PAIR_REACH).find('>')).flatten()?;
        content(&self.after[end_of_tag + 1..])
    }

    /// `name: DB_PASSWORD` with a `value: x` beside it, in any notation, or the `path` of a JSON patch with its value.
    fn pair(self) -> Option<&'a str> {
        let path = trailing(tail(self.before, PAIR_REACH), |letter| is_in_name(letter) || letter == '/');
        let before = &self.before[..self.before.len() - if path.starts_with('/') { path.len() } else { 0 }];
        let label = before.trim_end_matches(['"', '\'', '\\', ' ', ':', '=', '>']);
        let labels = if before.len() < self.before.len() {
            "path"
        } else if self.name == "password" {
            "name key type"
        } else {
            "name key variable"
        };
        if !is_among(trailing(label, |letter| letter.is_ascii_alphabetic()), labels)
            || self.after.starts_with(['=', ':'])
        {
            return None;
        }
        self.after
            .strip_prefix("\">")
            .and_then(content)
            .or_else(|| value_behind(self.after))
            .or_else(|| value_before(label))
    }

    fn assigned(self, rest: &'a str, hint: Hint) -> (Vec<&'a str>, Setting) {
        let value = rest.trim_start_matches(BLANKS);
        let is_spaced = !self.after.starts_with('=') || self.starts_line();
        let values = if value.len() < rest.len() && !is_spaced {
            Vec::new()
        } else if let Some(values) = delimited(value) {
            values
        } else if self.starts_line() || self.lead().ends_with(';') || hint == Hint::Header {
            let line = up_to_next_setting(value, !self.starts_line());
            // A variable that is set for one command.
            let is_command = !self.name.contains(char::is_lowercase) && value[line.len()..].starts_with(" -");
            vec![if is_command { word_of(value) } else { line }]
        } else {
            vec![word_of(value)]
        };
        (values, Setting::Text)
    }

    fn after_colon(self, rest: &'a str, hint: Hint, is_quoted: bool) -> (Vec<&'a str>, Setting) {
        let value = rest.trim_start_matches(BLANKS);
        // The end of an id, an image or an ARN.
        if !is_quoted && self.before.ends_with(['/', ':', '@']) {
            return (Vec::new(), Setting::Text);
        }
        let is_spaced = value.len() < rest.len() || value.starts_with(['\r', '\n']);
        let is_entry =
            self.before.ends_with(['"', '\'']) || self.lead().ends_with(['{', ',']) || self.lead().ends_with("\\n");
        let is_sure =
            is_quoted || (is_spaced && (self.starts_line() || is_entry && self.genre == Genre::Configuration));
        let setting =
            if is_sure || (self.starts_line() && hint == Hint::Password) { Setting::Text } else { Setting::Prose };
        let is_own_line = self.starts_line() || (is_quoted && self.lead().ends_with('\n'));
        // YAML lets a value go on in deeper lines.
        let continued = |mut values: Vec<&'a str>| {
            if is_own_line && hint == Hint::Password && !value.starts_with(['[', '{']) {
                let below = self.lines_below(value.split_once('\n').map_or("", |(_, below)| below), false);
                values.extend(
                    below.take_while(|line| !line.contains([':', '=', '#'])).map(|line| line.trim_end_matches(QUOTES)),
                );
            }
            values
        };
        if let Some(values) = delimited(value) {
            return (continued(values), if hint <= Hint::Header { Setting::Text } else { setting });
        }
        if is_own_line && let Some(lines) = self.block(value) {
            return (lines, setting);
        }
        if hint == Hint::Header && is_spaced {
            let value = up_to_closing_quote(value);
            return (vec![value], if value.contains('=') { Setting::Text } else { setting });
        }
        // YAML's anchors and tags stand before the value.
        let is_marked = is_own_line && (value.starts_with('&') || value.starts_with("!!"));
        let marked = rest_of_line(head(value, if is_marked { usize::MAX } else { 0 })).split_once(' ');
        let value = match marked {
            Some((_, value)) => quoted(value).unwrap_or(value),
            None if is_own_line && is_spaced => rest_of_line(value).trim_end_matches(','),
            None => word_of(value),
        };
        (continued(vec![value]), setting)
    }

    /// In YAML, a value that stands on the lines below its name: a block of text, a list, or a field `value`.
    fn block(self, rest: &'a str) -> Option<Vec<&'a str>> {
        let (marker, below) = rest.split_at(leading(rest, |sign| "|>+-0123456789 \r".contains(sign)).len());
        let is_text = marker.starts_with(['|', '>']);
        let below = below.strip_prefix('\n').filter(|_| is_text || marker.trim().is_empty())?;
        let lines = self.lines_below(below, true);
        if is_text {
            return Some(lines.collect());
        }
        // Under `passwords`, each user has one.
        let is_by_user = self.name.ends_with("asswords");
        let item = |line: &'a str| match line.split_once(": ") {
            Some((key, value)) if key == "value" || is_by_user => value,
            _ => line.strip_prefix("- ").unwrap_or(line),
        };
        let scalars =
            lines.map(item).take_while(|item| !item.contains(": ") && !item.ends_with(':') && !item.starts_with('#'));
        Some(scalars.map(|item| quoted(item).unwrap_or(item)).collect())
    }

    /// Those that are deeper than the name. A list's items may stand level with it.
    fn lines_below(self, below: &'a str, with_items: bool) -> impl Iterator<Item = &'a str> {
        let depth = trailing(self.before.trim_end_matches(QUOTES), |sign| matches!(sign, ' ' | '-')).len();
        let is_inside = move |line: &&str| {
            let indent = leading(line, |blank| blank == ' ').len();
            indent > depth
                || line.trim().is_empty()
                || (with_items && indent == depth && line[indent..].starts_with("- "))
        };
        below.lines().take_while(is_inside).map(str::trim).filter(|line| !line.is_empty())
    }

    /// What follows a flag: in a shell, or as the next item of a list in JSON or YAML.
    fn argument(self, rest: &'a str) -> Option<&'a str> {
        let gap = leading(rest, |sign| sign.is_whitespace() || matches!(sign, ',' | '\\'));
        let mut next = &rest[gap.trim_end_matches('\\').len()..];
        if gap.contains('\n') && !gap.contains([',', '\\']) {
            next = next.strip_prefix("- ")?;
        }
        if gap.is_empty() || next.starts_with(['-', '|', '>', '&']) {
            return None;
        }
        let value = quoted(next).unwrap_or_else(|| word_of(next));
        // A message that names a flag goes on with a word: "give --token or log in".
        let is_remark = self.genre == Genre::Message && Shape::of(value) == Shape::Words;
        (!is_remark && !value.starts_with('-')).then_some(value)
    }

    /// `requirepass x`, `PASSWORD 'x'` and `Bearer x`, but no sentence about a password.
    fn after_space(self, rest: &'a str, hint: Hint) -> (Vec<&'a str>, Setting) {
        if self.name.eq_ignore_ascii_case("identified") {
            let by = head(rest, 60).to_ascii_lowercase().find("by ");
            return (Vec::from_iter(by.and_then(|by| quoted(&rest[by + 3..]))), Setting::Text);
        }
        if let Some(value) = quoted(rest) {
            let is_sure = self.genre == Genre::Configuration && (hint == Hint::Password || self.starts_line());
            return (vec![value], if is_sure { Setting::Text } else { Setting::Prose });
        }
        let value = word_of(rest);
        let ends_line =
            leading(head(&rest[value.len()..], 3), |sign| sign != '\n').trim_matches([' ', ';', '\r']).is_empty();
        let lead = tail(self.before, PAIR_REACH).rsplit('\n').next().unwrap_or_default();
        let words: Vec<_> = lead.split_whitespace().collect();
        // `ENV DB_PASSWORD x` and `login app password x` are too terse for sentences.
        let is_terse =
            (words.len() <= 2 && self.name.contains(['_', '-'])) || words.iter().rev().nth(1) == Some(&"login");
        let is_remark = self.genre == Genre::Message || lead.contains('#') || lead.contains("echo");
        let is_directive = ends_line && !is_remark && (words.is_empty() || is_terse);
        match hint {
            Hint::Password | Hint::Token if is_directive => (vec![value], Setting::Text),
            // HAProxy's `stats auth user:password`.
            Hint::Possible if ends_line && !is_remark && self.name == "auth" => (vec![value], Setting::Text),
            Hint::Password | Hint::Token
                if Shape::of(value.trim_end_matches(['.', ':', '!', '?'])) == Shape::Random =>
            {
                (Vec::from_iter(value.contains(char::is_numeric).then_some(value)), Setting::Prose)
            }
            _ if self.name.eq_ignore_ascii_case("bearer") && value.contains(char::is_numeric) => {
                (vec![value], Setting::Text)
            }
            _ => (Vec::new(), Setting::Prose),
        }
    }
}

/// The `value` at the start of `text`, unless another pair begins first.
fn value_behind(text: &str) -> Option<&str> {
    let near = head(text, PAIR_REACH).to_ascii_lowercase();
    let (at, length) = ["value", "default"].iter().filter_map(|word| Some((near.find(word)?, word.len()))).min()?;
    let is_other = ["}", "/>", "- ", "name:", "name=", "<name"].iter().any(|end| near[..at].contains(end));
    (!is_other)
        .then(|| field_value(&text[at + length..], near[..at].trim_end_matches(BLANKS).ends_with('\n')))
        .flatten()
}

/// The same at the end of `text`.
fn value_before(text: &str) -> Option<&str> {
    let near = tail(text, PAIR_REACH);
    let at = near.to_ascii_lowercase().rfind("value")?;
    let value = field_value(&near[at + "value".len()..], near[..at].trim_end_matches([' ', '-']).ends_with('\n'))?;
    let between = &near[span_of(near, value).end..];
    (!between.contains(['}', '<', '-']) && between.matches('\n').count() <= 1).then_some(value)
}

/// From behind the field's name.
fn field_value(rest: &str, is_on_own_line: bool) -> Option<&str> {
    let rest = rest.trim_start_matches(QUOTES).trim_start_matches(BLANKS);
    if let Some(rest) = rest.strip_prefix('>') {
        return content(rest);
    }
    let rest = rest.strip_prefix([':', '='])?.trim_start_matches(BLANKS);
    quoted(rest).or_else(|| Some(if is_on_own_line { rest_of_line(rest) } else { word_of(rest) }))
}

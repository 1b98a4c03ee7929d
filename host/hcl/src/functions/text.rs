//! Functions on strings.

use std::collections::HashSet;

use regex::{Captures, Regex};

use super::{Function, MANY, format};
use crate::value::{HEAVIEST, too_large};
use crate::{EvalError, Result, TextBuilder, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("basename", 1..=1, |args| Ok(split_path(&args[0].text()?).1.into())),
    ("chomp", 1..=1, |args| {
        args[0].map_text(|text, _, after| if after == 0 { text.trim_end_matches(['\r', '\n']) } else { text }.into())
    }),
    ("dirname", 1..=1, |args| Ok(split_path(&args[0].text()?).0.into())),
    ("endswith", 2..=2, |args| Ok(args[0].text()?.ends_with(&*args[1].text()?).into())),
    ("format", 1..=MANY, |args| format::format(&args[0].text()?, &args[1..])),
    ("formatlist", 1..=MANY, formatlist),
    ("indent", 2..=2, |args| substitute(&args[1], "\n", &format!("\n{}", format::padding(" ", args[0].count()?)?))),
    ("join", 2..=MANY, join),
    ("lower", 1..=1, |args| Ok(args[0].text()?.to_lowercase().into())),
    ("regex", 2..=2, |args| matches(args, 1)?.pop().ok_or("the pattern does not match".into())),
    ("regexall", 2..=2, |args| matches(args, usize::MAX).map(Value::from)),
    ("replace", 3..=3, replace),
    ("split", 2..=2, split),
    ("startswith", 2..=2, |args| Ok(args[0].text()?.starts_with(&*args[1].text()?).into())),
    ("strcontains", 2..=2, |args| Ok(args[0].text()?.contains(&*args[1].text()?).into())),
    ("strrev", 1..=1, |args| Ok(args[0].text()?.chars().rev().collect::<String>().into())),
    ("substr", 3..=3, substr),
    ("title", 1..=1, title),
    ("trim", 2..=2, |args| {
        let characters: HashSet<char> = args[1].text()?.chars().collect();
        Ok(args[0].text()?.trim_matches(|c| characters.contains(&c)).into())
    }),
    ("trimprefix", 2..=2, |args| {
        let prefix = args[1].text()?;
        args[0].map_text(|text, before, _| text.strip_prefix(&*prefix).filter(|_| before == 0).unwrap_or(text).into())
    }),
    ("trimspace", 1..=1, |args| args[0].trimmed()),
    ("trimsuffix", 2..=2, |args| {
        let suffix = args[1].text()?;
        args[0].map_text(|text, _, after| text.strip_suffix(&*suffix).filter(|_| after == 0).unwrap_or(text).into())
    }),
    ("upper", 1..=1, |args| Ok(args[0].text()?.to_uppercase().into())),
];

/// The folder and the last name, as Go gives them.
fn split_path(path: &str) -> (String, &str) {
    let name = path.split('/').rfind(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" });
    (super::files::cleaned(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]), name)
}

fn formatlist(args: &[Value]) -> Result<Value> {
    let column = |value: &Value| if value.known()?.is_sequence() { value.items().map(Some) } else { Ok(None) };
    let columns = args[1..].iter().map(column).collect::<Result<Vec<_>>>()?;
    let rows = columns.iter().flatten().next().map_or(1, Vec::len);
    if columns.iter().flatten().any(|column| column.len() != rows) {
        return Err("the lists must be of one length".into());
    }
    let pattern = args[0].text()?;
    let row = |row: usize| {
        let cells =
            columns.iter().zip(&args[1..]).map(|(column, scalar)| column.as_ref().map_or(scalar, |all| &all[row]));
        format::format(&pattern, &cells.cloned().collect::<Vec<_>>())
    };
    Value::bounded((0..rows).map(row)).map(Value::from)
}

fn joined(items: &[Value], separator: &Value) -> Result<Value> {
    let mut text = TextBuilder::default();
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            text.push(separator)?;
        }
        text.push(item)?;
    }
    Ok(text.finish())
}

fn join(args: &[Value]) -> Result<Value> {
    joined(&args[1..].iter().map(Value::items).collect::<Result<Vec<_>>>()?.concat(), &args[0])
}

fn split(args: &[Value]) -> Result<Value> {
    match &*args[0].text()? {
        "" => Value::bounded(args[1].text()?.chars().map(|c| Ok(c.to_string().into()))).map(Value::from),
        separator => args[1].split(separator).map(Value::from),
    }
}

fn substitute(text: &Value, old: &str, new: &str) -> Result<Value> {
    joined(&text.split(old)?, &new.into())
}

pub(super) fn compiles_a_pattern(name: &str, args: &[Value]) -> bool {
    let is_in_slashes = |old: &Value| old.text().is_ok_and(|old| old.len() > 1 && old.starts_with('/'));
    name.starts_with("regex") || (name == "replace" && args.get(1).is_some_and(is_in_slashes))
}

fn compile(pattern: &str) -> Result<Regex> {
    const LONGEST: usize = 10_000;
    if pattern.len() > LONGEST {
        return Err(EvalError::fatal(format!(
            "the regular expression is longer than the limit of {LONGEST} characters"
        )));
    }
    Regex::new(&from_go(pattern)).map_err(|error| match error {
        regex::Error::CompiledTooBig(limit) => {
            EvalError::fatal(format!("the regular expression needs more than the limit of {} MiB", limit >> 20))
        }
        _ => "the regular expression is not valid".into(),
    })
}

/// Go's classes are ASCII, and it takes as text a few things that the regex crate refuses or gives a meaning.
fn from_go(pattern: &str) -> String {
    let mut translated = String::new();
    let (mut rest, mut in_class, mut after_escape) = (pattern, false, false);
    while let Some(c) = rest.chars().next() {
        let through = |end: char| rest.find(end).map_or(rest, |at| &rest[..=at]);
        let is_count = || {
            through('}')
                .trim_matches(['{', '}'])
                .splitn(2, ',')
                .enumerate()
                .all(|(index, number)| number.parse::<u32>().is_ok() || (index == 1 && number.is_empty()))
        };
        let mut characters = rest.char_indices().map(|(at, _)| at);
        let token = match c {
            '\\' if rest[1..].starts_with(['p', 'P', 'x']) && rest[2..].starts_with('{') => through('}'),
            '\\' => &rest[..characters.nth(2).unwrap_or(rest.len())],
            '{' if !in_class && is_count() => through('}'),
            '[' if in_class && rest.starts_with("[:") => through(']'),
            _ => &rest[..c.len_utf8()],
        };
        translated.push_str(match token {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[0-9A-Za-z_]",
            r"\W" => "[^0-9A-Za-z_]",
            r"\<" | r"\>" => &token[1..],
            "{" => r"\{",
            "-" if in_class && after_escape => r"\-",
            "[" if in_class => r"\[",
            "&" => r"\&",
            "~" => r"\~",
            other => other,
        });
        in_class = (in_class || token == "[") && token != "]";
        after_escape = [r"\d", r"\w", r"\s"].contains(&token);
        rest = &rest[token.len()..];
    }
    translated
}

fn replace(args: &[Value]) -> Result<Value> {
    let old = args[1].text()?;
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        let is_empty = old.is_empty() && args[0].pieces()?.is_empty();
        return if is_empty { args[2].stringified() } else { joined(&args[0].split(&old)?, &args[2]) };
    };
    let (regex, text, new) = (compile(pattern)?, args[0].text()?, args[2].text()?);
    let growth = (regex.find_iter(&text).count() * new.len()).saturating_add(new.matches('$').count() * text.len());
    if growth > HEAVIEST { Err(too_large()) } else { Ok(regex.replace_all(&text, &*new).as_ref().into()) }
}

/// Each match: its text, or a list of its unnamed groups, or a map of its named ones.
fn matches(args: &[Value], most: usize) -> Result<Vec<Value>> {
    let regex = compile(&args[0].text()?)?;
    let names: Vec<&str> = regex.capture_names().flatten().collect();
    if !names.is_empty() && names.len() + 1 != regex.captures_len() {
        return Err("the groups must be all named or all unnamed".into());
    }
    let shape = |captures: Captures| {
        let groups = captures.iter().skip(1).map(|group| group.map_or(Value::null(), |group| group.as_str().into()));
        match regex.captures_len() {
            1 => captures[0].into(),
            _ if names.is_empty() => groups.collect(),
            _ => names.iter().map(|name| (*name).to_owned()).zip(groups).collect(),
        }
    };
    Value::bounded(regex.captures_iter(&args[1].text()?).take(most).map(shape).map(Ok))
}

fn substr(args: &[Value]) -> Result<Value> {
    let (text, offset) = (args[0].text()?, args[1].integer()?);
    let start = if offset < 0 { offset.saturating_add(text.chars().count() as i64).max(0) } else { offset };
    let length = usize::try_from(args[2].integer()?).unwrap_or(usize::MAX);
    Ok(text.chars().skip(start as usize).take(length).collect::<String>().into())
}

fn title(args: &[Value]) -> Result<Value> {
    let mut titled = String::new();
    let mut in_word = false;
    for c in args[0].text()?.chars() {
        if in_word {
            titled.push(c)
        } else {
            titled.extend(c.to_uppercase())
        }
        in_word = c.is_alphanumeric() || c == '_';
    }
    Ok(titled.into())
}

//! `format` and its verbs.

use std::sync::LazyLock;

use regex::Regex;

use super::encoding;
use crate::{Data, EvalError, Result, TextBuilder, Value};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%([-+# 0]*)([0-9]*)(?:\.([0-9]*))?(?:\[([0-9]+)\])?(.?)").expect("a fixed, valid pattern")
});

const WIDEST: usize = 10_000;

pub(super) fn padding(filler: &str, width: usize) -> Result<String> {
    if width > WIDEST {
        return Err(EvalError::fatal(format!("the width is more than the limit of {WIDEST}")));
    }
    Ok(filler.repeat(width))
}

pub(super) fn format(pattern: &str, arguments: &[Value]) -> Result<Value> {
    let mut text = TextBuilder::default();
    let (mut copied, mut next, mut used) = (0, 0, 0);
    for captures in VERB.captures_iter(pattern) {
        let whole = captures.get_match();
        text.push_str(&pattern[copied..whole.start()]);
        copied = whole.end();
        if &captures[5] == "%" {
            text.push_str("%");
            continue;
        }
        let number = |group| {
            let digits = captures.get(group).map(|digits| digits.as_str());
            digits.map(|digits| if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) })
        };
        next = number(4).unwrap_or(next + 1);
        used = used.max(next);
        let argument =
            next.checked_sub(1).and_then(|index| arguments.get(index)).ok_or("there are too few arguments")?;
        let verb =
            Verb { flags: &captures[1], precision: number(3).map(|digits| digits.min(WIDEST)), letter: &captures[5] };
        text.push(&verb.padded(verb.render(argument)?, number(2).unwrap_or_default())?)?;
    }
    if used < arguments.len() {
        return Err("there are too many arguments".into());
    }
    text.push_str(&pattern[copied..]);
    Ok(text.finish())
}

struct Verb<'a> {
    flags: &'a str,
    precision: Option<usize>,
    letter: &'a str,
}

impl Verb<'_> {
    fn render(&self, value: &Value) -> Result<Value> {
        let is_scalar = value.is_text() || matches!(value.data, Data::Number(_) | Data::Bool(_));
        Ok(match (self.letter, self.precision) {
            ("v", _) if !is_scalar || self.flags.contains('#') => encoding::json(value)?,
            ("s", Some(length)) => value.text()?.chars().take(length).collect::<String>().into(),
            ("v" | "s", _) => value.stringified()?,
            ("d", _) if value.is_late() => value.clone(),
            ("q", _) => encoding::json(&value.stringified()?)?,
            ("t", _) => value.boolean()?.to_string().into(),
            ("d" | "b" | "o" | "x" | "X" | "f" | "e" | "E" | "g" | "G", _) => self.number(value)?.into(),
            (other, _) => return Err(format!("%{other} is not a verb").into()),
        })
    }

    fn number(&self, value: &Value) -> Result<String> {
        let (size, precision) = (value.number()?.abs(), self.precision.unwrap_or(6));
        let whole = || value.integer().map(i64::unsigned_abs);
        let digits = match self.letter {
            "d" => format!("{:0width$}", whole()?, width = self.precision.unwrap_or_default()),
            "b" => format!("{:b}", whole()?),
            "o" => format!("{:o}", whole()?),
            "x" | "X" => format!("{:x}", whole()?),
            "f" => format!("{size:.precision$}"),
            "e" | "E" => {
                let scientific = format!("{size:.precision$e}");
                let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
                format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
            }
            _ => size.to_string(),
        };
        let plus = ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or_default();
        let signed = format!("{}{digits}", if value.number()? < 0.0 { "-" } else { plus });
        Ok(if matches!(self.letter, "X" | "E") { signed.to_uppercase() } else { signed })
    }

    fn padded(&self, value: Value, width: usize) -> Result<Value> {
        if width == 0 {
            return Ok(value);
        }
        let text = value.text()?;
        let missing = width.saturating_sub(text.chars().count());
        Ok(Value::from(if self.flags.contains('-') {
            format!("{text}{}", padding(" ", missing)?)
        } else if self.flags.contains('0') {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            format!("{sign}{}{digits}", padding("0", missing)?)
        } else {
            format!("{}{text}", padding(" ", missing)?)
        }))
    }
}

//! The patterns that values are generated from, such as `user[A-Z0-9]{3}`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use regex::Regex;

static RANDOM_PART: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([a-zA-Z0-9\-\\]+)\]\{([0-9A-Za-z_]+)\}").expect("the pattern is valid"));

const LONGEST: usize = 1024;

pub(super) struct Expression(Vec<Part>);

enum Part {
    Literal(String),
    Random { alphabet: Vec<char>, length: u8 },
}

impl Expression {
    pub(super) fn parse(from: &str) -> Result<Self, String> {
        if from.len() > LONGEST {
            return Err(format!("its pattern is longer than {LONGEST} characters"));
        }
        let mut parts = Vec::new();
        let mut end = 0;
        for found in RANDOM_PART.captures_iter(from) {
            let whole = found.get_match();
            let length = found[2].parse().ok().filter(|&length| length > 0);
            let length = length.ok_or_else(|| format!("the length {} is not between 1 and 255", &found[2]))?;
            parts.push(Part::Literal(from[end..whole.start()].into()));
            parts.push(Part::Random { alphabet: alphabet(&found[1])?, length });
            end = whole.end();
        }
        parts.push(Part::Literal(from[end..].into()));
        Ok(Self(parts))
    }

    pub(super) fn is_random(&self) -> bool {
        self.0.len() > 1
    }

    /// In bytes, of every value that is drawn.
    pub(super) fn length(&self) -> usize {
        let length = |part: &Part| match part {
            Part::Literal(text) => text.len(),
            Part::Random { length, .. } => usize::from(*length),
        };
        self.0.iter().map(length).sum()
    }

    /// The thread's generator is a cryptographic one, seeded by the system.
    pub(super) fn draw(&self) -> String {
        let mut value = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(text) => value.push_str(text),
                Part::Random { alphabet, length } => {
                    value.extend((0..*length).filter_map(|_| alphabet.choose(&mut rand::rng())));
                }
            }
        }
        value
    }
}

fn alphabet(ranges: &str) -> Result<Vec<char>, String> {
    let printable = |wanted: fn(&u8) -> bool| (b'!'..=b'~').filter(wanted).collect();
    let mut all = BTreeSet::new();
    let mut rest = ranges.as_bytes();
    while !rest.is_empty() {
        let (more, used): (Vec<u8>, _) = match *rest {
            [b'\\', b'w', ..] => (printable(|&c| c.is_ascii_alphanumeric() || c == b'_'), 2),
            [b'\\', b'd', ..] => (printable(u8::is_ascii_digit), 2),
            [b'\\', b'a', ..] => (printable(u8::is_ascii_alphanumeric), 2),
            [b'\\', b'A', ..] => (printable(u8::is_ascii_punctuation), 2),
            [b'\\', ..] => return Err(format!(r"[{ranges}] has a class other than \w, \d, \a and \A")),
            [first, b'-', last, ..] if first > last => {
                return Err(format!("[{ranges}] has a range that runs backwards"));
            }
            [first, b'-', last, ..] => ((first..=last).filter(u8::is_ascii_alphanumeric).collect(), 3),
            _ => (rest[..1].to_vec(), 1),
        };
        all.extend(more.into_iter().map(char::from));
        rest = &rest[used..];
    }
    if all.is_empty() { Err(format!("[{ranges}] holds no character")) } else { Ok(all.into_iter().collect()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_fits_its_pattern() {
        let value = Expression::parse(r"user[A-C0-1]{30}-[a-z][\d]{2}[\A]{1}").unwrap().draw();
        assert!(Regex::new(r"^user[A-C01]{30}-\[a-z\]\d\d[[:punct:]]$").unwrap().is_match(&value), "{value}");
    }

    #[test]
    fn impossible_patterns_are_refused() {
        for from in ["[a-z]{0}", "[a-z]{256}", "[z-a]{3}", r"[\x]{3}", "[a-z]{many}"] {
            assert!(Expression::parse(from).is_err(), "{from}");
        }
    }
}

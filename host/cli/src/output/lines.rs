//! The lines in which two texts differ. The real lines are compared, so a changed password shows as a change.

use orchestrate_core::MASK;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// How many lines away the other version of a line is looked for.
const NEARBY: usize = 4;

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    Removed(String),
    Added(String),
}

/// Both have the same lines.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub real: &'a str,
    pub masked: &'a str,
}

/// All of it is masked.
pub(super) struct Comparison {
    pub before: String,
    pub after: String,
    pub changed: Vec<Line>,
}

pub(super) fn compare<'a>(before: Text<'a>, after: Text<'a>) -> Comparison {
    let split = |text: &'a str| -> Vec<&'a str> { text.split_inclusive('\n').collect() };
    let [real_old, real_new, old, new] = [before.real, after.real, before.masked, after.masked].map(split);
    let is_one_line = old.len() <= 1 && new.len() <= 1;
    let mut comparison = Comparison { before: String::new(), after: String::new(), changed: Vec::new() };
    for (tag, left, right) in
        capture_diff_slices(Algorithm::Myers, &real_old, &real_new).iter().map(|op| op.as_tag_tuple())
    {
        let (old, new) = (old.get(left).unwrap_or(&[MASK]), new.get(right).unwrap_or(&[MASK]));
        if tag == DiffTag::Equal {
            // A line that is masked in one version only, as when its name changed above it, is secret in both.
            let lines = || old.iter().zip(new).map(|(&old, &new)| if old.contains(MASK) { old } else { new });
            comparison.before.extend(lines());
            comparison.after.extend(lines());
            continue;
        }
        let (old, new) = (masked_like(old, new, is_one_line), masked_like(new, old, is_one_line));
        comparison.changed.extend(old.iter().map(|line| Line::Removed(line.trim_end().into())));
        comparison.changed.extend(new.iter().map(|line| Line::Added(line.trim_end().into())));
        comparison.before.extend(old);
        comparison.after.extend(new);
    }
    comparison
}

/// Masks what stands where the other version has a mask. Only the new value of a hidden parameter is known.
fn masked_like(lines: &[&str], others: &[&str], is_one_line: bool) -> Vec<String> {
    let masked = |(index, line): (usize, &&str)| {
        let nearby = others.iter().skip(index.saturating_sub(NEARBY)).take(2 * NEARBY + 1);
        nearby.fold((*line).to_owned(), |line, other| masked_where(&line, other, is_one_line))
    };
    lines.iter().enumerate().map(masked).collect()
}

fn masked_where(line: &str, other: &str, is_one_line: bool) -> String {
    let pieces: Vec<_> = other.split(MASK).collect();
    let [key, other_key] = [line, other].map(|line| line.trim_start().split([':', '=']).next());
    if line.split(MASK).count() >= pieces.len() || (key != other_key && !is_one_line) {
        return line.into();
    }
    let (mut masked, mut rest) = (String::new(), line);
    for (index, pair) in pieces.windows(2).enumerate() {
        // The word before the mask, with the signs that follow it.
        let word = pair[0].trim_end_matches(|sign: char| !sign.is_alphanumeric());
        let label =
            &pair[0][word.trim_end_matches(|sign: char| sign.is_alphanumeric() || "_-.".contains(sign)).len()..];
        if word.is_empty() && !(is_one_line && index == 0) {
            continue;
        }
        let Some(start) = rest.find(label).map(|at| at + label.len()) else { break };
        let value = rest[start..].trim_end_matches(['\r', '\n']);
        let end = || pair[1].chars().next().and_then(|next| value.find(next)).unwrap_or(value.len());
        let length = if value.starts_with(MASK) { MASK.len() } else { end() };
        masked.extend([&rest[..start], if length == 0 { "" } else { MASK }]);
        rest = &rest[start + length..];
    }
    masked + rest
}

//! Text that is fit for a terminal, a log or a page.

use std::borrow::Cow;
use std::time::Duration;

use orchestrate_core::Origin;
use orchestrate_input::locate;

/// `0.4s`, `3m07s`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// The closest known place: that of the field, if there is one.
pub fn position(origin: Option<&Origin>, field: Option<&str>) -> Option<Origin> {
    origin.map(|origin| field.map_or_else(|| origin.clone(), |field| locate(origin, field)))
}

/// Rows in aligned columns.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [impl AsRef<str>; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].as_ref().chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let lines = rows.iter().map(|row| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", cell.as_ref())).collect();
        cells.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn is_unsafe(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && character != '\n' && character != '\t')
}

/// CI runners obey these anywhere in a line.
const LOG_COMMANDS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

/// `text` with nothing that a terminal or a CI runner would act on.
pub fn defuse(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        // GitHub obeys a line that starts with two colons.
        let indent = line.len() - line.trim_start().len();
        let colon = line[indent..].starts_with("::").then_some(indent + 1);
        for (position, character) in line.char_indices() {
            if Some(position) == colon {
                safe.push(' ');
            }
            match character {
                '\r' if line[position..].starts_with("\r\n") => {}
                _ if is_unsafe(character) => safe.extend(character.escape_default()),
                _ => safe.push(character),
            }
        }
    }
    replace_log_commands(safe, "# #")
}

/// The same for JSON, whose value must not change: only inside strings can any of this occur.
pub fn defuse_json(json: &str) -> Cow<'_, str> {
    // A large plan seldom has anything to defuse. JSON has escaped the other ASCII controls.
    if json.is_ascii() && !json.contains('\u{7f}') && !json.contains('#') {
        return json.into();
    }
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            _ if is_unsafe(character) => safe.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => safe.push(character),
        }
    }
    replace_log_commands(safe, "#\\u0023").into()
}

/// Writes the two number signs of each log command as `signs`.
fn replace_log_commands(mut text: String, signs: &str) -> String {
    for command in LOG_COMMANDS {
        if text.contains(command) {
            text = text.replace(command, &command.replace("##", signs));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn escapes_and_log_commands_become_plain_text() {
        let text = "a\u{1b}[2J\rb\r\n  ::error::x ##[group] ###vso[y \u{9b}";
        assert_eq!(defuse(text), "a\\u{1b}[2J\\rb\n  : :error::x # #[group] ## #vso[y \\u{9b}");
    }

    #[test]
    fn json_keeps_its_value() {
        let value = Value::from("###[group] \u{9b} \u{202e}");
        let safe = defuse_json(&value.to_string()).into_owned();
        assert!(safe.is_ascii() && !safe.contains("##["), "{safe}");
        assert_eq!(serde_json::from_str::<Value>(&safe).unwrap(), value);
    }
}

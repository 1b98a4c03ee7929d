//! The two output streams. Text from files, servers and plugins reaches them only through here.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, OnceLock};

use anstyle::Style;
use orchestrate_core::{Problem, Secrets};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Console {
    all_secrets: Secrets,
    /// Those that this console masks.
    secrets: Secrets,
    /// The first reason why a result could not be written.
    fault: Arc<OnceLock<io::Error>>,
}

impl Console {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets: secrets.sparing_words(), all_secrets: secrets, fault: Arc::default() }
    }

    /// The console for text that may quote a file or a server, where a secret that is a plain word is masked too.
    pub fn quoting(&self) -> Self {
        Self { secrets: self.all_secrets.clone(), ..self.clone() }
    }

    /// `text` with secrets masked, and with nothing that a terminal or a CI runner would act on.
    pub fn clean(&self, text: &str) -> String {
        defuse(&self.secrets.mask(text))
    }

    /// [`Self::clean`] in a style, for the `_raw` methods. The style is dropped where colour is off.
    pub fn paint(&self, style: Style, text: &str) -> String {
        format!("{style}{}{style:#}", self.clean(text))
    }

    /// A result, on standard output, with a newline.
    pub fn print(&self, text: &str) {
        self.print_raw(&self.clean(text));
    }

    /// The same for text that is already clean.
    pub fn print_raw(&self, text: &str) {
        self.remember(writeln!(anstream::stdout().lock(), "{text}"));
    }

    /// Progress or a remark, on standard error, with a newline.
    pub fn note(&self, text: &str) {
        self.note_raw(&self.clean(text));
    }

    /// The same for text that is already clean.
    pub fn note_raw(&self, text: &str) {
        let _ = writeln!(anstream::stderr().lock(), "{text}");
    }

    /// An indented JSON document, with secrets masked in its strings.
    pub fn print_json(&self, mut value: Value) {
        self.secrets.mask_value(&mut value);
        self.print_json_text(&format!("{value:#}"));
    }

    /// JSON text whose strings are already masked.
    pub fn print_json_text(&self, json: &str) {
        self.print_verbatim(&defuse_json(json));
    }

    /// A document that has escaped its text by its own format's rules.
    pub fn print_verbatim(&self, document: &str) {
        self.remember(writeln!(io::stdout().lock(), "{}", document.trim_end()));
    }

    /// A failed write must not stop a deployment half way. A closed pipe is the reader's choice, and no fault.
    fn remember(&self, written: io::Result<()>) {
        if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.fault.get_or_init(|| error);
        }
    }

    /// Why some result is missing from standard output.
    pub fn lost_output(&self) -> Option<Problem> {
        self.fault.get().map(|error| Problem::error(format!("cannot write to standard output: {error}")))
    }

    /// A question, with the cursor left behind it.
    pub fn prompt(&self, question: &str) {
        let _ = write!(io::stderr().lock(), "{}", self.clean(question));
    }

    /// Each with its file, line and snippet, on standard error.
    pub fn problems(&self, problems: &[Problem]) {
        // Finding a line costs a pass over its file, and nobody reads a thousand snippets.
        const MOST_SNIPPETS: usize = 100;
        for (number, problem) in problems.iter().enumerate() {
            self.note_raw(&super::problem::render(self, problem, number < MOST_SNIPPETS));
        }
    }

    /// Whether a person is watching standard error.
    pub fn is_interactive(&self) -> bool {
        io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }
}

fn is_unsafe(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && character != '\n' && character != '\t')
}

/// CI runners obey these anywhere in a line.
const LOG_COMMANDS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

fn defuse(text: &str) -> String {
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
fn defuse_json(json: &str) -> Cow<'_, str> {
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

//! The two output streams. Text from files, servers and plugins reaches them only through here.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, OnceLock};

use annotate_snippets::{AnnotationKind, Group, Level as Severity, Renderer, Snippet};
use anstyle::Style;
use orchestrate_core::{Level, Origin, Problem, Secrets};
use orchestrate_input::may_show_secret;
use orchestrate_report::text::{defuse, defuse_json, position};
use serde_json::Value;

use super::style;

/// A longer line is generated, and could hold anything.
const LONGEST_SNIPPET: usize = 400;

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
            self.note_raw(&self.render(problem, number < MOST_SNIPPETS));
        }
    }

    /// A problem as clean text, with the line of input that it is about.
    pub fn render(&self, problem: &Problem, may_quote: bool) -> String {
        let mut text = match problem.level {
            Level::Error => self.paint(style::BAD, "error"),
            Level::Warning => self.paint(style::BUSY.bold(), "warning"),
        };
        let console = &self.quoting();
        text += &format!(": {}", console.clean(&problem.message));
        if let Some(origin) = position(problem.origin.as_ref(), problem.field.as_deref()) {
            let quoted =
                (may_quote && problem.is_error() && !problem.sensitive).then(|| console.snippet(&origin)).flatten();
            let place = || console.clean(&format!("  --> {origin}:{}", origin.column));
            text += &format!("\n{}", quoted.unwrap_or_else(place));
        }
        for detail in &problem.details {
            let origin = position(detail.origin.as_ref(), detail.field.as_deref());
            let place = origin.map_or(String::new(), |origin| format!("{origin}: "));
            text += &console.clean(&format!("\n  - {place}{}", detail.message));
        }
        if let Some(hint) = &problem.hint {
            text += &format!("\n  {}: {}", console.paint(style::STRONG, "hint"), console.clean(hint));
        }
        text
    }

    fn snippet(&self, origin: &Origin) -> Option<String> {
        let number = origin.line as usize;
        let line = origin.source.text.lines().nth(number.checked_sub(1)?)?;
        if line.len() > LONGEST_SNIPPET || may_show_secret(&origin.source.text, number) || self.clean(line) != line {
            return None;
        }
        let start =
            line.char_indices().nth((origin.column as usize).saturating_sub(1)).map_or(line.len(), |(at, _)| at);
        let span = AnnotationKind::Primary.span(start..line.trim_end().len().max(start));
        let snippet = Snippet::source(line).line_start(number).path(self.clean(&origin.source.name)).annotation(span);
        Some(Renderer::styled().render(&[Group::with_level(Severity::ERROR).element(snippet)]))
    }

    /// Whether a person is watching standard error.
    pub fn is_interactive(&self) -> bool {
        io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }
}

//! A problem as text, with the line of input that it is about.

use annotate_snippets::{AnnotationKind, Group, Level as Severity, Renderer, Snippet};
use orchestrate_core::{Level, Origin, Problem};
use orchestrate_input::{locate, may_show_secret};

use super::{Console, style};

/// A longer line is generated, and could hold anything.
const LONGEST_SNIPPET: usize = 400;

/// The closest known place: that of the field, if there is one.
pub(crate) fn position(origin: Option<&Origin>, field: Option<&str>) -> Option<Origin> {
    origin.map(|origin| field.map_or_else(|| origin.clone(), |field| locate(origin, field)))
}

pub(crate) fn render(console: &Console, problem: &Problem, may_quote: bool) -> String {
    let mut text = match problem.level {
        Level::Error => console.paint(style::BAD, "error"),
        Level::Warning => console.paint(style::BUSY.bold(), "warning"),
    };
    let console = &console.quoting();
    text += &format!(": {}", console.clean(&problem.message));
    if let Some(origin) = position(problem.origin.as_ref(), problem.field.as_deref()) {
        let quoted =
            (may_quote && problem.is_error() && !problem.sensitive).then(|| snippet(console, &origin)).flatten();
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

fn snippet(console: &Console, origin: &Origin) -> Option<String> {
    let number = origin.line as usize;
    let line = origin.source.text.lines().nth(number.checked_sub(1)?)?;
    if line.len() > LONGEST_SNIPPET || may_show_secret(&origin.source.text, number) || console.clean(line) != line {
        return None;
    }
    let start = line.char_indices().nth((origin.column as usize).saturating_sub(1)).map_or(line.len(), |(at, _)| at);
    let span = AnnotationKind::Primary.span(start..line.trim_end().len().max(start));
    let snippet = Snippet::source(line).line_start(number).path(console.clean(&origin.source.name)).annotation(span);
    Some(Renderer::styled().render(&[Group::with_level(Severity::ERROR).element(snippet)]))
}

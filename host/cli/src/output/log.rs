//! The diagnostic log, which passes the console like all other text.

use std::io::Write;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::output::console::Console;

pub(crate) fn install(console: &Console, verbosity: u8) {
    let levels = [LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG, LevelFilter::TRACE];
    let by_flag = levels[usize::from(verbosity).min(levels.len() - 1)];
    // RUST_LOG only adds, since one that is set for another program must not silence our warnings.
    let wanted = by_flag.or(EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("off")));
    // Other crates log whole requests and frames, credentials included, so RUST_LOG cannot reach them.
    let only_ours = filter_fn(|metadata| metadata.target().starts_with("orchestrate"));
    let console = console.quoting();
    let lines = tracing_subscriber::fmt::layer().event_format(Plain).with_writer(move || Line(console.clone()));
    let subscriber = tracing_subscriber::registry().with(lines.with_filter(only_ours.and(wanted)));
    // Fails only where an embedding program has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Reads like the program's other messages: `warning: ...`.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, F>, mut out: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        match *event.metadata().level() {
            Level::WARN => write!(out, "warning: ")?,
            level => write!(out, "{}: ", level.as_str().to_lowercase())?,
        }
        context.format_fields(out, event)
    }
}

/// The formatter writes each record in one piece.
struct Line(Console);

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.note(String::from_utf8_lossy(bytes).trim_end());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

//! GitHub Actions' workflow commands, which it shows beside the lines of a pull request.

use orchestrate_core::Level;

use super::entry::CheckItem;
use crate::output::Console;

pub(super) fn print(console: &Console, entries: &[CheckItem]) {
    let data = |text: &str| console.clean(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for entry in entries.iter().filter(|entry| entry.waiver.is_none()) {
        let command = if entry.level == Level::Error { "error" } else { "warning" };
        let place = entry.file().zip(entry.place.as_ref());
        let place = place.map(|(file, at)| format!("file={},line={},col={},", property(&file), at.line, at.column));
        let (place, title) = (place.unwrap_or_default(), property(&entry.rule));
        console.print_raw(&format!("::{command} {place}title={title}::{}", data(&entry.headline())));
    }
}

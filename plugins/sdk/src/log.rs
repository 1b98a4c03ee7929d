//! Messages for whoever runs `orchestrate -v`. Under `cargo test` they go to standard error.

use crate::bindings::log::{self, LogLevel};

/// Detail for the rule's author.
pub fn debug(message: impl AsRef<str>) {
    write(LogLevel::Debug, message.as_ref());
}

/// Something that the rule decided.
pub fn info(message: impl AsRef<str>) {
    write(LogLevel::Info, message.as_ref());
}

/// Something unexpected. For a fault in the input, a [`Finding`](crate::Finding) is better: it has a line.
pub fn warn(message: impl AsRef<str>) {
    write(LogLevel::Warn, message.as_ref());
}

/// The last of these is quoted if the call then traps.
pub fn error(message: impl AsRef<str>) {
    write(LogLevel::Error, message.as_ref());
}

fn write(level: LogLevel, message: &str) {
    if cfg!(target_arch = "wasm32") {
        log::write(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}

//! Runs rule plugins as sandboxed WebAssembly components.
//!
//! A [`Sandbox`] loads a component as a [`SandboxedPlugin`], which implements
//! [`orchestrate_core::rules::Plugin`]. Calls block, and may come from any thread that has 1 MiB of stack left.
//! This crate bounds what a call may use and makes its text safe to print. What an answer means, and
//! whether its ids exist, is for the caller to judge.

mod binary;
mod cache;
mod compile;
mod guest;
mod imports;
pub mod limits;
mod os;
mod plugin;
mod program;
mod text;
mod wasi;
mod wire;

pub use compile::{Compiling, Options, Sandbox};
pub use plugin::SandboxedPlugin;

/// The WIT package that this host implements.
const PACKAGE: &str = "orchestrate:rules";
const VERSION: &str = "1.0.0";

/// `sha256:` and the hash of `bytes`, as registries write it.
pub fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    format!("sha256:{:x}", sha2::Sha256::digest(bytes))
}

/// Why a component cannot be used, before the plugin's label is put to it.
#[derive(Clone, Debug)]
struct LoadError {
    reason: String,
    hint: Option<String>,
}

impl LoadError {
    fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), hint: None }
    }

    fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    fn of(self, label: &str) -> orchestrate_core::Problem {
        let problem = orchestrate_core::Problem::error(format!("plugin {label} {}", text::line(self.reason)));
        orchestrate_core::Problem { hint: self.hint, ..problem }
    }
}

//! Write ordering, readiness and deletion rules for `orchestrate`.
//!
//! Implement [`Plugin`] and call [`export_plugin!`]. The same code runs natively under `cargo test`: see
//! [`testing`].
//!
//! ```
//! use orchestrate_sdk::prelude::*;
//!
//! struct Backups;
//!
//! impl Plugin for Backups {
//!     fn describe() -> Descriptor {
//!         Descriptor::new("backups", "1.0.0", "Rules for our backup operator")
//!             .capabilities([Capability::Ordering, Capability::Readiness])
//!             .kind(KindPattern::kubernetes("acme.example", "Backup"))
//!             .rule("credentials", "A backup needs its credentials")
//!             .rule("finished", "A backup is ready once it has finished")
//!     }
//!
//!     fn order(batch: &Batch, order: &mut Order) -> Result<()> {
//!         for backup in batch.resources() {
//!             let secret = backup.body().at("spec.secretName");
//!             if let Some(name) = secret.text() {
//!                 let secret_key = key("Secret", backup.namespace(), name);
//!                 order.add(
//!                     Edge::new(backup, Node::Key(secret_key), "credentials", "it logs in with this Secret")
//!                         .gate(Gate::Exists)
//!                         .uses()
//!                         .at(secret),
//!                 );
//!             }
//!         }
//!         Ok(())
//!     }
//!
//!     fn assess(seen: &Observation) -> Result<Option<Verdict>> {
//!         Ok(Some(match seen.subject().live().at("status.phase").text() {
//!             Some("Done") => Verdict::ready("finished", "the backup has finished"),
//!             _ => Verdict::progressing("finished", "the backup is running"),
//!         }))
//!     }
//! }
//!
//! export_plugin!(Backups);
//!
//! let backup = testing::object(json!({
//!     "apiVersion": "acme.example/v1", "kind": "Backup",
//!     "metadata": {"name": "nightly", "namespace": "shop"}, "spec": {"secretName": "s3"},
//! }));
//! let order = testing::Test::<Backups>::new().order([backup]);
//! assert_eq!(order.edges[0].needs, Node::key("Secret/shop/s3"));
//! ```

mod answers;
mod bindings;
mod context;
mod descriptor;
mod export;
mod json;
pub mod kubernetes;
pub mod log;
mod order;
mod query;
mod request;
mod resource;
pub mod testing;

pub use answers::{FieldRule, Findings, Handling};
pub use bindings::{
    Cascade, Cause, Clock, Companion, Decision, Descriptor, Edge, Extension, Finding, Gate, Health, Instruction,
    Intent, KindPattern, Level, LogSource, Moment, Node, Operation, Order, Phase, Provision, Query, Rule, Ruling,
    Sequence, Setting, SettingType, Stage, Strength, Treatment, Verdict,
};
pub use context::{Batch, Context, Observation};
pub use descriptor::Capability;
pub use json::Field;
pub use order::OrderPart;
pub use query::Lookup;
pub use request::Request;
pub use resource::{Resource, key};
pub use serde_json::{Value, json};

/// All that a typical plugin needs. Later releases may add to it.
pub mod prelude {
    pub use crate::{
        Batch, Capability, Cascade, Cause, Companion, Context, Decision, Descriptor, Edge, Error, Field, FieldRule,
        Finding, Findings, Gate, Handling, Health, Intent, KindPattern, Level, LogSource, Lookup, Node, Observation,
        Operation, Order, Phase, Plugin, Provision, Query, Request, Resource, Result, Ruling, Sequence, Setting,
        SettingType, Strength, Treatment, Verdict, export_plugin, json, key, kubernetes, log, testing,
    };
}

/// A set of rules. The host calls only the methods whose [`Capability`] the descriptor lists. An answer must
/// depend on nothing but what its call is given.
#[allow(unused_variables)]
pub trait Plugin {
    /// Who the plugin is, and which resources it wants to see.
    fn describe() -> Descriptor;

    /// [`Capability::Ordering`]: what must come before what.
    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        Ok(())
    }

    /// [`Capability::Handling`]: exceptions to a plain apply.
    fn handle(batch: &Batch, handling: &mut Handling) -> Result<()> {
        Ok(())
    }

    /// [`Capability::Policy`]: what is wrong with the input.
    fn check(batch: &Batch, findings: &mut Findings) -> Result<()> {
        Ok(())
    }

    /// [`Capability::Readiness`]: whether one resource works yet. `None` is no opinion.
    fn assess(seen: &Observation) -> Result<Option<Verdict>> {
        Ok(None)
    }

    /// [`Capability::Deletion`]: whether and how one resource is deleted. `None` is no opinion.
    fn review(seen: &Observation) -> Result<Option<Ruling>> {
        Ok(None)
    }

    /// [`Capability::Diagnosis`]: why one resource is stalled or will not go away. `None` is no opinion.
    fn diagnose(seen: &Observation) -> Result<Option<Cause>> {
        Ok(None)
    }
}

/// The result of a rule.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a rule has no answer: a [`Context::lookup`] that the host has yet to make, or a fault.
///
/// `?` makes one from any standard error.
#[derive(Debug)]
pub struct Error {
    /// None for a lookup.
    fault: Option<String>,
}

impl Error {
    /// A fault. The host shows the message with the plugin's name, and fails the step or the run.
    pub fn new(message: impl Into<String>) -> Self {
        Self { fault: Some(message.into()) }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

/// Makes a [`Plugin`] the component's exports. Call it once, in a crate of type `cdylib`.
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty) => {
        const _: () = {
            #[allow(dead_code)]
            type Exports = $crate::__private::Adapter<$plugin>;
            #[cfg(target_arch = "wasm32")]
    $crate::__private::export!(Exports with_types_in $crate::__private);
            // Natively nothing is exported, and the rules would be reported as unused.
            #[allow(dead_code)]
            const DESCRIBE: fn() -> $crate::Descriptor = <$plugin as $crate::Plugin>::describe;
        };
    };
}

#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::generated::*;
    pub use crate::export::Adapter;
}

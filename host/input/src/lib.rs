//! Finds input files and reads YAML and JSON the way Kubernetes' and Juju's own tools do.
//!
//! Documents are plain [`serde_json::Value`]s with no positions in them, which keeps large inputs small and
//! fast. [`locate`] finds a field's position again when a message needs it.

mod allowance;
mod credentials;
mod document;
mod files;
pub mod included;
mod json;
pub mod limits;
mod locate;
mod split;
mod yaml;

pub use allowance::Allowance;
pub use credentials::{is_credential_name, may_show_secret};
pub use document::{Document, RepeatedKey, Scalars, documents, map_documents};
pub use files::{files_in, is_hidden, load, load_stdin};
pub use locate::{in_written_order, locate};

//! Terraform's expressions, types and functions. Nothing here knows of modules or resources.
//!
//! hcl-edit, the parser under hcl-rs, gives the syntax with positions. Evaluation is our own, since values must
//! be able to stand for machine ids that do not exist yet.

mod budget;
mod expression;
mod fault;
mod functions;
mod late;
mod repeated;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub(super) use budget::Budget;
pub(super) use expression::{Environment, Isolated, Scope};
pub(super) use fault::{Fault, Result};
pub(super) use late::{Piece, TextBuilder};
pub(super) use syntax::{File, attribute_path};
pub(super) use types::Type;
pub(super) use value::{Data, Value};

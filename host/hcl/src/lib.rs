//! Terraform's expressions, types and functions. Nothing here knows of modules or resources.
//!
//! hcl-edit, the parser under hcl-rs, gives the syntax with positions. Evaluation is our own, since values must
//! be able to stand for ids that exist only once something has been deployed.

mod budget;
mod error;
mod expression;
mod functions;
mod late;
mod repeated;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use budget::{Budget, MEMORY};
pub use error::{EvalError, Result};
pub use expression::{Environment, Isolated, Scope};
pub use late::{Late, Piece, Placeholder, TextBuilder};
pub use syntax::{File, attribute_path};
pub use types::Type;
pub use value::{Data, Value};

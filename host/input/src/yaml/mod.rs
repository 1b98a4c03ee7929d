//! YAML as go-yaml reads it, which is what kubectl and Juju use.

mod events;
mod scalar;
mod tree;

pub(crate) use events::{Receiver, SyntaxError, parse};
pub(crate) use scalar::{float, key};
pub(crate) use tree::{Builder, Tree};

//! One module for each command.

pub(crate) mod check;
pub(crate) mod explain;
pub(crate) mod migrate;
pub(crate) mod plugin;
pub(crate) mod rehearse;

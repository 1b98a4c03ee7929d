//! The bodies that the readers produce.

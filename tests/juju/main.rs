//! The binary against the Juju simulator, over TLS websockets.

mod conformance;
mod controller;
mod leaks;
mod terminal;
mod terraform;

//! The binary against the Juju simulator, over TLS websockets.

mod conformance;
mod controller;
mod histories;
mod leaks;
mod terminal;
mod terraform;

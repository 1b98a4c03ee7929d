//! Juju's RPC protocol, for controllers of version 2.9, 3.6 and 4.0.

mod account;
mod batch;
mod charmhub;
mod config;
mod connection;
mod controller;
mod cookies;
mod dialer;
mod error;
mod login;
mod port_forward;
mod prompt;
mod proxy;
pub(crate) mod tags;
mod transport;
mod websocket;

pub(crate) use account::Account;
pub(crate) use batch::Batcher;
pub(crate) use config::{Configuration, ModelName};
pub(crate) use connection::{Bulk, Connection};
pub(crate) use controller::{Controller, ModelEntry};
pub(crate) use error::{RpcError, RpcResult};
pub(crate) use transport::{Headers, Socket, Transport, Upload, Uploaded};

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

/// Nothing here leaves shared state half written, so a lock is good after a panic elsewhere.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads JSON as Go writes it, where an empty list, map or string may be null or missing.
pub(crate) trait Lenient {
    fn text(&self) -> &str;
    fn count(&self) -> Option<u64>;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn is_true(&self) -> bool;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// A saved status may have passed through a tool that quotes numbers.
    fn count(&self) -> Option<u64> {
        self.as_u64().or_else(|| self.as_str()?.parse().ok())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn is_true(&self) -> bool {
        self.as_bool().unwrap_or_default()
    }
}

pub(crate) fn is_uuid(text: &str) -> bool {
    let groups =
        text.split('-').map(|group| group.chars().all(|digit| digit.is_ascii_hexdigit()).then_some(group.len()));
    groups.eq([8, 4, 4, 4, 12].map(Some))
}

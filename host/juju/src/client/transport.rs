//! How frames reach a controller: over TLS, or straight into the simulator.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;

use super::{RpcError, RpcResult};

pub(crate) type Headers = Vec<(&'static str, String)>;

#[async_trait]
pub(crate) trait Transport: Send + Sync {
    /// Opens the socket of the model with this uuid, or with none that of the controller.
    async fn dial(&self, model: Option<&str>) -> RpcResult<Arc<dyn Socket>>;

    async fn upload(&self, request: Upload) -> RpcResult<Uploaded>;

    /// All the frames of a websocket on which only the controller speaks, such as that of a log.
    async fn read_stream(&self, path: &str, headers: Headers) -> RpcResult<Vec<Value>>;

    /// The way to another controller, to which this one sends its clients on.
    fn redirected(&self, _addresses: Vec<String>, _authority: Option<&str>) -> RpcResult<Arc<dyn Transport>> {
        Err(RpcError::Unusable("no other controller can be reached from here".into()))
    }
}

#[async_trait]
pub(crate) trait Socket: Send + Sync {
    /// Sends a request frame and awaits the frame that has the same `request-id`.
    async fn exchange(&self, frame: Value) -> RpcResult<Value>;

    fn is_closed(&self) -> bool;
}

/// A charm or a resource, which travel by plain HTTP beside the sockets.
pub(crate) struct Upload {
    pub method: &'static str,
    pub path: String,
    pub headers: Headers,
    pub body: Bytes,
}

pub(crate) struct Uploaded {
    pub status: u16,
    /// The header `Juju-Curl`.
    pub charm_url: Option<String>,
    pub body: Value,
}

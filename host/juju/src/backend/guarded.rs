//! A model's connection, on which every write needs the lock.

use std::sync::Arc;

use serde_json::Value;

use super::lock::Lock;
use crate::client::{Bulk, Connection, RpcResult, Upload, Uploaded};

pub(super) struct Guarded {
    connection: Arc<Connection>,
    lock: Arc<Lock>,
}

/// A method that is not known to read counts as a write.
fn is_read(method: &str) -> bool {
    ["Get", "List"].iter().any(|verb| method.starts_with(verb))
        || method.ends_with("Info")
        || ["Actions", "FullStatus", "StatusHistory", "ModelGet", "ResolveCharms"].contains(&method)
}

impl Guarded {
    pub fn new(connection: Arc<Connection>, lock: Arc<Lock>) -> Self {
        Self { connection, lock }
    }

    async fn ready_for(&self, method: &str) -> RpcResult<&Connection> {
        if !is_read(method) {
            self.lock.hold().await?;
        }
        Ok(&self.connection)
    }

    pub async fn call(&self, facade: &str, method: &str, params: Value) -> RpcResult<Value> {
        self.ready_for(method).await?.call(facade, method, params).await
    }

    pub async fn repeatable(&self, facade: &str, method: &str, params: Value) -> RpcResult<Value> {
        self.ready_for(method).await?.repeatable(facade, method, params).await
    }

    pub async fn item(&self, bulk: Bulk, item: Value) -> RpcResult<Value> {
        self.ready_for(bulk.method).await?.item(bulk, item).await
    }

    pub async fn upload(&self, upload: Upload) -> RpcResult<Uploaded> {
        self.ready_for(upload.method).await?.upload(upload).await
    }

    pub async fn version(&self, facade: &str) -> RpcResult<Option<u64>> {
        self.connection.version(facade).await
    }

    pub async fn release(&self) -> RpcResult<(u64, u64, u64)> {
        self.connection.release().await
    }

    pub async fn major_version(&self) -> RpcResult<u64> {
        self.connection.major_version().await
    }

    pub async fn log(&self, tag: &str, count: usize) -> RpcResult<Vec<Value>> {
        self.connection.log(tag, count).await
    }

    pub async fn is_admin(&self) -> RpcResult<bool> {
        self.connection.is_admin().await
    }

    pub async fn watch(&self, wake: impl Fn()) -> RpcResult<()> {
        self.connection.watch(wake).await
    }
}

//! Asks a model's store what a charm declares, as `juju info` does. The controller tells only once it has the charm.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::dialer::{self, Dialer, Location, Wire};
use super::proxy::Proxy;

const LARGEST_REPLY: usize = 64 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Charmhub {
    /// The model's `charmhub-url`.
    pub(super) url: String,
    pub(super) proxy: Option<Arc<Proxy>>,
}

impl Charmhub {
    /// The `metadata-yaml` and `config-yaml` of each name and revision, or null where the store has none.
    pub async fn describe(&self, charms: &[(&str, u64)]) -> Result<Vec<Value>, Failure> {
        let action = |(index, (name, revision)): (usize, &(&str, u64))| json!({"action": "download", "instance-key": index.to_string(), "name": name, "revision": revision, "base": null});
        let actions = Value::from_iter(charms.iter().enumerate().map(action));
        let body = json!({"context": [], "actions": actions, "fields": ["metadata-yaml", "config-yaml"]});
        let mut reply = self.post("/v2/charms/refresh", &body).await?;
        let mut described = vec![Value::Null; charms.len()];
        for result in reply.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten() {
            let index: Option<usize> = result["instance-key"].as_str().and_then(|key| key.parse().ok());
            if let Some((place, charm)) = index.and_then(|index| described.get_mut(index)).zip(result.get_mut("charm"))
            {
                *place = charm.take();
            }
        }
        Ok(described)
    }

    async fn post(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let url: http::Uri = format!("{}{path}", self.url.trim_end_matches('/')).parse()?;
        let (host, is_plain) = (url.host().ok_or("it names no host")?, url.scheme_str() == Some("http"));
        let address = format!("{host}:{}", url.port_u16().unwrap_or(if is_plain { 80 } else { 443 }));
        let stream: Box<dyn Wire> = if is_plain {
            dialer::connect(&address, self.proxy.as_deref()).await?
        } else {
            let location =
                Location { addresses: vec![address.clone()], proxy: self.proxy.clone(), ..Location::default() };
            Box::new(Dialer::new(location)?.open().await?.1)
        };
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let request = http::Request::post(url.path())
            .header("host", if url.port().is_some() { &address } else { host })
            .header("user-agent", "orchestrate")
            .header("content-type", "application/json")
            .body(Full::<Bytes>::from(body.to_string()))?;
        let reply = sender.send_request(request).await?;
        Ok(serde_json::from_slice(&Limited::new(reply.into_body(), LARGEST_REPLY).collect().await?.to_bytes())?)
    }
}

//! The real transport: TLS websockets, and HTTPS for uploads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at, timeout};
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::dialer::{DIAL_LIMIT, Dialer, Location, Stream};
use super::{Headers, RpcError, RpcResult, Socket, Transport, Upload, Uploaded};

const PING_PERIOD: Duration = Duration::from_secs(30);
/// The status of a model with thousands of units takes tens of megabytes.
const LARGEST_FRAME: usize = 256 << 20;
/// Above the ids of all requests, and within what Go and JavaScript read exactly.
const FIRST_PING_ID: u64 = 1 << 48;

pub(super) struct Websockets(pub Dialer);

impl Websockets {
    async fn upgrade(&self, path: &str, headers: Headers) -> RpcResult<WebSocketStream<Stream>> {
        let ((host, prefix), stream) = self.0.open().await?;
        let url = format!("wss://{host}{prefix}{path}").parse();
        let request = ClientRequestBuilder::new(url.map_err(|error| RpcError::Unusable(format!("{host}: {error}")))?);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.with_header(name, value));
        let limits =
            WebSocketConfig::default().max_message_size(Some(LARGEST_FRAME)).max_frame_size(Some(LARGEST_FRAME));
        let upgrade = timeout(DIAL_LIMIT, client_async_with_config(request, stream, Some(limits)));
        let (socket, _) = upgrade.await.map_err(lost)?.map_err(|error| match error {
            tungstenite::Error::Http(reply) if matches!(reply.status().as_u16(), 400..=407 | 409..=428) => {
                RpcError::Unusable(format!("the controller at {host}{prefix} answered {}", reply.status()))
            }
            other => lost(other),
        })?;
        Ok(socket)
    }
}

fn lost(cause: impl std::fmt::Display) -> RpcError {
    RpcError::Lost(format!("lost the connection to the controller: {cause}"))
}

#[async_trait]
impl Transport for Websockets {
    async fn dial(&self, model: Option<&str>) -> RpcResult<Arc<dyn Socket>> {
        let path = model.map_or("/api".into(), |uuid| format!("/model/{uuid}/api"));
        let socket = self.upgrade(&path, Vec::new()).await?;
        let (requests, queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            if let Err(error) = pump(socket, queue).await {
                tracing::debug!("{error}");
            }
        });
        Ok(Arc::new(Websocket { requests }))
    }

    async fn upload(&self, upload: Upload) -> RpcResult<Uploaded> {
        let ((host, prefix), stream) = self.0.open().await?;
        let uri = format!("{prefix}{}", upload.path);
        let mut request = http::Request::builder().method(upload.method).uri(uri).header("host", host);
        for (name, value) in upload.headers {
            request = request.header(name, value);
        }
        let request = request.body(Full::new(upload.body)).map_err(|error| RpcError::Unusable(error.to_string()))?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(lost)?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await.map_err(lost)?.into_parts();
        let body = Limited::new(body, 1 << 20).collect().await.map_err(lost)?.to_bytes();
        Ok(Uploaded {
            status: head.status.as_u16(),
            charm_url: head.headers.get("juju-curl").and_then(|url| url.to_str().ok()).map(Into::into),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        })
    }

    async fn read_stream(&self, path: &str, headers: Headers) -> RpcResult<Vec<Value>> {
        let (mut socket, mut frames) = (self.upgrade(path, headers).await?, Vec::new());
        // Juju ends a stream by hanging up.
        while let Some(Ok(message)) = socket.next().await {
            frames.extend(serde_json::from_slice(&message.into_data()).ok());
        }
        Ok(frames)
    }

    fn redirected(&self, addresses: Vec<String>, authority: Option<&str>) -> RpcResult<Arc<dyn Transport>> {
        let dialer = Dialer::new(Location { addresses, authority, proxy: self.0.proxy.clone(), ..Location::default() });
        let unusable = |cause| RpcError::Unusable(format!("cannot follow the redirect to another controller: {cause}"));
        Ok(Arc::new(Self(dialer.map_err(unusable)?)))
    }
}

type Pending = (Value, oneshot::Sender<Value>);

struct Websocket {
    requests: mpsc::UnboundedSender<Pending>,
}

#[async_trait]
impl Socket for Websocket {
    async fn exchange(&self, frame: Value) -> RpcResult<Value> {
        let (reply, answer) = oneshot::channel();
        self.requests.send((frame, reply)).map_err(|_| lost("it was closed"))?;
        // A request that is queued just as the socket closes is never dropped, so its answer alone would hang.
        let answer = tokio::select! {
            biased;
            answer = answer => answer.ok(),
            () = self.requests.closed() => None,
        };
        answer.ok_or_else(|| lost("it was closed before the reply"))
    }

    fn is_closed(&self) -> bool {
        self.requests.is_closed()
    }
}

/// Carries frames both ways until either side hangs up, or the controller is silent from one ping to the next.
async fn pump(mut socket: WebSocketStream<Stream>, mut queue: mpsc::UnboundedReceiver<Pending>) -> RpcResult<()> {
    let mut waiting = HashMap::new();
    let mut pings = interval_at(Instant::now() + PING_PERIOD, PING_PERIOD);
    pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let (mut ping_id, mut heard) = (FIRST_PING_ID, true);
    loop {
        let outgoing = tokio::select! {
            biased;
            message = socket.next() => {
                heard = true;
                let message = message.ok_or_else(|| lost("it was closed"))?.map_err(lost)?;
                if message.is_text() || message.is_binary() {
                    let frame: Value = serde_json::from_slice(&message.into_data()).map_err(lost)?;
                    let reply: Option<oneshot::Sender<Value>> = waiting.remove(&frame["request-id"].as_u64());
                    reply.map(|reply| reply.send(frame));
                }
                continue;
            }
            request = queue.recv() => {
                let Some((frame, reply)) = request else { return socket.close(None).await.map_err(lost) };
                waiting.insert(frame["request-id"].as_u64(), reply);
                frame
            }
            _ = pings.tick() => {
                if !std::mem::take(&mut heard) {
                    return Err(lost("it does not answer pings"));
                }
                ping_id += 1;
                json!({"request-id": ping_id, "type": "Pinger", "version": 1, "request": "Ping"})
            }
        };
        let sending = socket.send(Message::text(outgoing.to_string()));
        timeout(2 * PING_PERIOD, sending).await.map_err(lost)?.map_err(lost)?;
    }
}

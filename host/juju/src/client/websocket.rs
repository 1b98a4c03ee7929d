//! The real transport: TLS websockets, and HTTPS for uploads.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::{FutureExt, SinkExt, StreamExt};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{RpcError, RpcResult, Socket, Transport, Upload, Uploaded};

/// A controller's own certificate carries this name, whatever its address.
const SERVER_NAME: &str = "juju-apiserver";
const HTTPS_PORT: u16 = 443;
const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// A controller lists addresses that only its machines can reach, so they are tried side by side.
const DIAL_STAGGER: Duration = Duration::from_millis(200);
const PING_PERIOD: Duration = Duration::from_secs(30);
/// The status of a model with thousands of units takes tens of megabytes.
const LARGEST_FRAME: usize = 256 << 20;
/// Above the ids of all requests, and within what Go and JavaScript read exactly.
const FIRST_PING_ID: u64 = 1 << 48;

type Stream = TlsStream<TcpStream>;

pub(crate) struct Websockets {
    addresses: Vec<String>,
    /// The index of the address that answered last.
    preferred: AtomicUsize,
    tls: TlsConnector,
    own_authority: bool,
}

impl Websockets {
    /// With no `authority` (PEM), the controller needs a certificate that the system trusts.
    pub fn new(addresses: Vec<String>, authority: Option<&str>) -> Result<Self, String> {
        if addresses.is_empty() {
            return Err("it has no address".into());
        }
        let mut roots = rustls::RootCertStore::empty();
        if let Some(pem) = authority {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            if roots.is_empty() {
                return Err("its CA certificate is not valid PEM".into());
            }
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        #[allow(deprecated, reason = "the provider that kube uses too")]
        let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { addresses, preferred: 0.into(), tls: Arc::new(config).into(), own_authority: authority.is_some() })
    }

    async fn open(&self) -> RpcResult<(&str, Stream)> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.addresses.len());
        let attempts = (0..count).map(|turn| {
            let index = (first + turn) % count;
            async move {
                sleep(DIAL_STAGGER * turn as u32).await;
                self.open_at(&self.addresses[index]).await.map(|stream| (index, stream))
            }
            .boxed()
        });
        let ((index, stream), _) = futures::future::select_ok(attempts).await?;
        self.preferred.store(index, Ordering::Relaxed);
        Ok((&self.addresses[index], stream))
    }

    async fn open_at(&self, address: &str) -> RpcResult<Stream> {
        let unreachable = |cause: &dyn std::fmt::Display| format!("cannot reach the controller at {address}: {cause}");
        let (address, _) = split_path(address);
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let name = ServerName::try_from(if self.own_authority { SERVER_NAME } else { host }.to_owned())
            .map_err(|error| RpcError::Unusable(unreachable(&error)))?;
        let handshake = async {
            let stream = if host == address {
                TcpStream::connect((host, HTTPS_PORT)).await?
            } else {
                TcpStream::connect(address).await?
            };
            stream.set_nodelay(true)?;
            self.tls.connect(name, stream).await
        };
        match timeout(DIAL_LIMIT, handshake).await {
            Ok(Ok(stream)) => Ok(stream),
            Ok(Err(error)) if is_lasting(&error) => Err(RpcError::Unusable(unreachable(&error))),
            Ok(Err(error)) => Err(RpcError::Lost(unreachable(&error))),
            Err(_) => Err(RpcError::Lost(unreachable(&"no answer"))),
        }
    }
}

/// A controller behind a proxy may have an address such as `example.com:443/juju`.
fn split_path(address: &str) -> (&str, &str) {
    let address = address.trim_end_matches('/');
    address.split_at(address.find('/').unwrap_or(address.len()))
}

/// A malformed address, or a certificate that does not verify.
fn is_lasting(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::InvalidData | std::io::ErrorKind::InvalidInput)
}

fn lost(cause: impl std::fmt::Display) -> RpcError {
    RpcError::Lost(format!("lost the connection to the controller: {cause}"))
}

#[async_trait]
impl Transport for Websockets {
    async fn dial(&self, model: Option<&str>) -> RpcResult<Arc<dyn Socket>> {
        let (address, stream) = self.open().await?;
        let (host, prefix) = split_path(address);
        let url = match model {
            Some(uuid) => format!("wss://{host}{prefix}/model/{uuid}/api"),
            None => format!("wss://{host}{prefix}/api"),
        };
        let limits =
            WebSocketConfig::default().max_message_size(Some(LARGEST_FRAME)).max_frame_size(Some(LARGEST_FRAME));
        let upgrade = timeout(DIAL_LIMIT, client_async_with_config(url, stream, Some(limits)));
        let (socket, _) = upgrade.await.map_err(lost)?.map_err(|error| match error {
            tungstenite::Error::Http(reply) if matches!(reply.status().as_u16(), 400..=407 | 409..=428) => {
                RpcError::Unusable(format!("the controller at {address} answered {}", reply.status()))
            }
            other => lost(other),
        })?;
        let (requests, queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            if let Err(error) = pump(socket, queue).await {
                tracing::debug!("{error}");
            }
        });
        Ok(Arc::new(Websocket { requests }))
    }

    async fn upload(&self, upload: Upload) -> RpcResult<Uploaded> {
        let (address, stream) = self.open().await?;
        let (host, prefix) = split_path(address);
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

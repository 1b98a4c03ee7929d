//! The sockets: Juju's API over TLS, and the one question that python-libjuju asks Charmhub directly.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{SinkExt, StreamExt};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use orchestrate_juju::simulator::Conversation;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role};

use super::{Fault, MODEL, Shared, Write, is_write};

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(super) struct Listeners {
    api: TcpListener,
    store: TcpListener,
    tls: TlsAcceptor,
    pub authority: String,
}

impl Listeners {
    pub async fn bind() -> Self {
        let listen = async || TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let (tls, authority) = certificates().expect("certificates can be made");
        Self { api: listen().await, store: listen().await, tls, authority }
    }

    pub fn address(&self) -> String {
        self.api.local_addr().expect("it is bound").to_string()
    }

    pub fn store_url(&self) -> String {
        format!("http://{}", self.store.local_addr().expect("it is bound"))
    }

    pub async fn serve(self, shared: Arc<Shared>) {
        loop {
            let (shared, tls) = (shared.clone(), self.tls.clone());
            // With `Ok` in the patterns, one failed accept would leave its listener unserved for good.
            let (accepted, is_api) = tokio::select! {
                accepted = self.store.accept() => (accepted, false),
                accepted = self.api.accept() => (accepted, true),
            };
            let Ok((stream, _)) = accepted else { continue };
            tokio::spawn(async move {
                stream.set_nodelay(true).ok();
                if !is_api {
                    serve_http(stream, shared).await;
                } else if let Ok(stream) = tls.accept(stream).await {
                    serve_http(stream, shared).await;
                }
            });
        }
    }
}

/// As on a real controller, the certificate does not name the address.
fn certificates() -> Result<(TlsAcceptor, String), Box<dyn std::error::Error>> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "juju-ca");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
    let mut leaf = CertificateParams::new(["juju-apiserver".to_owned(), "anything".to_owned()])?;
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, &authority)?;
    #[allow(deprecated, reason = "the provider that kube uses too")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into()?)?;
    Ok((Arc::new(config).into(), authority.pem()))
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, shared: Arc<Shared>) {
    let service = hyper::service::service_fn(move |request| {
        let shared = shared.clone();
        async move { Ok::<_, Infallible>(respond(request, shared).await) }
    });
    // A client may hang up at any time.
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .ok();
}

async fn respond(mut request: Request<Incoming>, shared: Arc<Shared>) -> Response<Full<Bytes>> {
    let refusal = |status: u16| Response::builder().status(status).body(Full::default()).expect("a valid status");
    if let Some(status) = shared.record().refused_dials.pop() {
        return refusal(status);
    }
    let below = request.uri().to_string().strip_prefix(&shared.record().path_prefix).and_then(|it| it.parse().ok());
    let Some(below) = below else { return refusal(404) };
    *request.uri_mut() = below;
    let path = request.uri().path().to_owned();
    let is_upgrade = request.headers().contains_key("sec-websocket-key");
    let (status, body) = match &path.split('/').skip(1).collect::<Vec<_>>()[..] {
        route @ (["api"] | ["model", _, "api"]) if is_upgrade => {
            let conversation = shared.simulator.converse(route.get(1).copied()).with_races();
            let redirect = route.get(1).and(shared.record().redirect.clone());
            return upgrade(request, move |socket| async move {
                match redirect {
                    Some(target) => send_on(socket, target).await,
                    None => talk(socket, &conversation, &shared).await,
                }
            });
        }
        _ if shared.record().redirect.is_some() => return refusal(404),
        ["model", _, "log"] if is_upgrade => {
            let (user, path) = (sender(request.headers(), &shared), request.uri().to_string());
            return upgrade(request, move |mut socket| async move {
                for frame in shared.simulator.log(user.as_deref(), &path) {
                    socket.send(Message::text(format!("{frame}\n"))).await.ok();
                }
                if !path.contains("noTail=true") {
                    socket.next().await;
                }
            });
        }
        ["v2", "charms", "info", name] => {
            (200, json!({"default-release": {"revision": {"subordinate": shared.simulator.is_subordinate(name)}}}))
        }
        _ => upload(request, &shared).await,
    };
    let mut reply = Response::builder().status(status).header("content-type", "application/json");
    let mut body = body.to_string();
    // Juju 4 gives the URL of an uploaded charm in a header only.
    if let Some(url) = charm_url(&body).filter(|_| path.starts_with("/model-")) {
        reply = reply.header("juju-curl", url);
        body.clear();
    }
    reply.body(body.into()).expect("valid headers")
}

fn upgrade<F: Future + Send>(
    request: Request<Incoming>,
    serve: impl FnOnce(Socket) -> F + Send + 'static,
) -> Response<Full<Bytes>> {
    let accept = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    tokio::spawn(async move {
        if let Ok(upgraded) = hyper::upgrade::on(request).await {
            serve(WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, None).await).await;
        }
    });
    let reply = Response::builder().status(101).header("upgrade", "websocket").header("connection", "upgrade");
    reply.header("sec-websocket-accept", accept).body(Full::default()).expect("valid headers")
}

/// Refuses the login, and says where to go only when it is asked.
async fn send_on(mut socket: Socket, target: Value) {
    while let Some(Ok(Message::Text(text))) = socket.next().await {
        let request: Value = serde_json::from_str(&text).unwrap_or_default();
        let mut reply = match request["request"] == "RedirectInfo" {
            true => json!({"response": target}),
            false => json!({"error": "redirection required", "error-code": "redirection required", "response": {}}),
        };
        reply["request-id"] = request["request-id"].clone();
        socket.send(Message::text(reply.to_string())).await.ok();
    }
}

fn charm_url(body: &str) -> Option<String> {
    serde_json::from_str::<Value>(body).ok()?["charm-url"].as_str().map(Into::into)
}

/// Whom a request beside the sockets proves to be from.
fn sender(headers: &http::HeaderMap, shared: &Shared) -> Option<String> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let login = BASE64_STANDARD.decode(header("authorization").strip_prefix("Basic ").unwrap_or_default()).ok()?;
    let login = String::from_utf8(login).ok()?;
    let (name, password) = login.split_once(':').unwrap_or_default();
    let macaroons = |cookie: &str| {
        let (_, value) = cookie.strip_prefix("macaroon-")?.split_once('=')?;
        serde_json::from_slice(&BASE64_STANDARD.decode(value).ok()?).ok()
    };
    shared.simulator.sender(name, password, &Vec::from_iter(header("cookie").split("; ").filter_map(macaroons)))
}

async fn upload(request: Request<Incoming>, shared: &Shared) -> (u16, Value) {
    let (head, body) = request.into_parts();
    let Some(user) = sender(&head.headers, shared) else {
        return (401, json!({"error": "no credentials provided"}));
    };
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let record = json!({"path": head.uri.to_string(), "content": String::from_utf8_lossy(&body)});
    shared.record().calls.push((format!("HTTP.{}", head.method), record));
    shared.simulator.upload_as(&user, head.method.as_str(), &head.uri.to_string(), &body)
}

/// Answers requests side by side, as Juju does, until either end hangs up.
async fn talk(mut socket: Socket, conversation: &Conversation, shared: &Shared) {
    let expired = AtomicBool::new(false);
    let (mut answering, mut restarts) = (FuturesUnordered::new(), shared.restarts.subscribe());
    loop {
        tokio::select! {
            // A request that has arrived takes effect, even if the client has gone since.
            biased;
            _ = restarts.changed() => return,
            Some(reply) = answering.next() => {
                let Some(reply): Option<Value> = reply else { return };
                if socket.send(Message::text(reply.to_string())).await.is_err() {
                    return;
                }
            }
            message = socket.next() => match message {
                Some(Ok(Message::Text(text))) => {
                    let request = serde_json::from_str(&text).unwrap_or_default();
                    answering.push(answer(request, conversation, &expired, shared));
                }
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

/// None closes the socket.
async fn answer(request: Value, conversation: &Conversation, expired: &AtomicBool, shared: &Shared) -> Option<Value> {
    let name = ["type", "request"].map(|key| request[key].as_str().unwrap_or_default()).join(".");
    let fault = {
        let mut record = shared.record();
        record.calls.push((name.clone(), request["params"].clone()));
        let schemas = shared.schemas.filter(|_| !record.foreign_client);
        record.violations.extend(schemas.iter().flat_map(|schemas| schemas.check_request(&request)));
        record.faults.as_mut().map_or(Fault::None, |choose| choose(&name))
    };
    let refusal = |code: &str, text: &str| json!({"request-id": request["request-id"], "error": text, "error-code": code, "response": {}});
    if expired.fetch_or(fault == Fault::Expired, Ordering::Relaxed) || fault == Fault::Expired {
        return Some(refusal("login expired", "login expired"));
    }
    match fault {
        Fault::DropBefore => return None,
        Fault::Restart => {
            shared.record().refused_dials = vec![429, 503];
            shared.restarts.send_replace(());
            return None;
        }
        Fault::Busy => return Some(refusal("try again", "try again")),
        Fault::ErrorBefore => return Some(refusal("", "no reachable servers")),
        Fault::Ignored => return std::future::pending().await,
        Fault::Moved => {
            let mut reply = refusal("redirection required", "redirection to alternative server required");
            let servers = json!([[{"value": "127.0.0.1", "port": 17070}]]);
            reply["error-info"] = json!({"servers": servers, "ca-cert": "PEM", "controller-alias": "elsewhere"});
            return Some(reply);
        }
        Fault::Overtaken => _ = conversation.answer(&request).await,
        Fault::None | Fault::Expired | Fault::DropAfter | Fault::ErrorAfter | Fault::Silence => {}
    }
    if is_write(&name) && shared.record().faults.is_some() {
        let before = shared.simulator.status(MODEL).unwrap_or_default();
        shared.record().history.push(Write { name, params: request["params"].clone(), before });
    }
    let reply = conversation.answer(&request).await;
    let violations = shared.schemas.map(|schemas| schemas.check_reply(&request, &reply));
    shared.record().violations.extend(violations.unwrap_or_default());
    match fault {
        Fault::Silence => std::future::pending().await,
        Fault::DropAfter => None,
        Fault::ErrorAfter => Some(refusal("", "read tcp: i/o timeout")),
        _ => Some(reply),
    }
}

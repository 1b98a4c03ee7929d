//! Answers every connection that the API server opens: to webhooks, aggregated APIs and the kubelet.
//!
//! The server is told to tunnel them all through one local socket. So no test needs a privileged port, and no
//! manifest can make the server dial another machine.

pub(super) mod openshift;
mod port_forward;
mod services;

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio_rustls::TlsAcceptor;

use super::api::{Api, RUNTIME, parse};
use super::pki::Authority;
use super::stand_ins::SharedWorld;

pub(super) const SOCKET: &str = "egress.sock";

type Answer = Response<UnsyncBoxBody<Bytes, Infallible>>;

#[derive(Clone, Copy)]
enum Backend {
    Kubelet,
    OpenShift,
    Service,
}

#[derive(Clone)]
struct Gateway {
    api: Api,
    authority: Arc<Authority>,
    world: SharedWorld,
}

pub(super) fn serve(socket: &Path, api: Api, authority: Arc<Authority>, world: SharedWorld) -> Result<(), String> {
    let _runtime = RUNTIME.enter();
    let listener = UnixListener::bind(socket).map_err(|error| format!("{}: {error}", socket.display()))?;
    let gateway = Gateway { api, authority, world };
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(gateway.clone().tunnel(stream));
        }
    });
    Ok(())
}

impl Gateway {
    async fn tunnel(self, stream: UnixStream) -> std::io::Result<()> {
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        let Some((backend, host)) = self.backend_at(head.split(' ').nth(1).unwrap_or_default()) else {
            return stream.write_all(b"HTTP/1.1 502 connection refused\r\ncontent-length: 0\r\n\r\n").await;
        };
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let stream = self.acceptor(&host).accept(stream).await?;
        let answer = service_fn(|request| {
            let gateway = self.clone();
            async move { Ok::<_, Infallible>(gateway.answer(backend, request).await) }
        });
        // A kept connection would go on answering after the Service's pods had gone.
        let mut server = hyper::server::conn::http1::Builder::new();
        server.keep_alive(!matches!(backend, Backend::Service));
        server.serve_connection(TokioIo::new(stream), answer).with_upgrades().await.map_err(std::io::Error::other)
    }

    /// Who listens at an address, and the name on its certificate.
    fn backend_at(&self, address: &str) -> Option<(Backend, String)> {
        match address {
            "127.0.0.1:10250" => return Some((Backend::Kubelet, "127.0.0.1".into())),
            "localhost:8443" => return Some((Backend::OpenShift, "openshift.stand-ins.svc".into())),
            _ => {}
        }
        let world = self.world.read();
        let (ip, _) = address.split_once(':')?;
        let service = world.all("Service").find(|service| service["spec"]["clusterIP"] == ip)?;
        let host = format!("{}.{}.svc", service.name(), service.namespace());
        world.has_ready_pod(service.namespace(), &service["spec"]["selector"]).then_some((Backend::Service, host))
    }

    fn acceptor(&self, host: &str) -> TlsAcceptor {
        let identity = self.authority.server(&[host]);
        let key = PrivateKeyDer::Pkcs8(identity.key.serialize_der().into());
        #[allow(deprecated, reason = "the workspace has one provider, so there is none to choose")]
        let config = rustls::ServerConfig::builder().with_no_client_auth();
        Arc::new(config.with_single_cert(vec![identity.certificate.der().clone()], key).expect("a matching key")).into()
    }

    async fn answer(self, backend: Backend, request: Request<Incoming>) -> Answer {
        if matches!(backend, Backend::Kubelet) && request.uri().path().starts_with("/portForward/") {
            return self.forward_port(request);
        }
        let (head, body) = request.into_parts();
        let body = body.collect().await.map(|body| parse(&body.to_bytes())).unwrap_or_default();
        match backend {
            Backend::Kubelet => self.container_log(head.uri.path()),
            Backend::OpenShift => openshift::answer(&self.api, &head, body).await,
            Backend::Service => services::answer(head.uri.path(), &body),
        }
    }

    fn container_log(&self, path: &str) -> Answer {
        let ["", "containerLogs", namespace, name, _] = path.split('/').collect::<Vec<_>>()[..] else {
            return not_found();
        };
        match self.world.read().get("Pod", namespace, name) {
            Some(pod) => {
                let log = pod.annotation("stand-in/log").map(|log| format!("{}\n", log.trim_end())).unwrap_or_default();
                Response::new(Full::from(log).boxed_unsync())
            }
            None => not_found(),
        }
    }
}

fn reply(code: u16, body: &Value) -> Answer {
    let response = Response::builder().status(code).header("content-type", "application/json");
    response.body(Full::from(body.to_string()).boxed_unsync()).unwrap_or_else(|_| reply(502, body))
}

fn refuse(code: u16, reason: &str, message: &str) -> Answer {
    reply(
        code,
        &json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}),
    )
}

fn not_found() -> Answer {
    refuse(404, "NotFound", "the server could not find the requested resource")
}

fn resource_list(api_version: &str, resources: Value) -> Answer {
    reply(
        200,
        &json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
    )
}

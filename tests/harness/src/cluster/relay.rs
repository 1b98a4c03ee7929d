//! Passes a client's requests on to a cluster, and notes its writes. A real cluster shows no audit log to a project's admin.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use http::header::{AUTHORIZATION, HOST};
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::AbortHandle;

use super::api::{Api, RUNTIME, wait};

pub(super) struct Relay {
    address: SocketAddr,
    /// The relay acts with the user's rights, so it serves no other process.
    token: String,
    writes: Arc<Mutex<Vec<String>>>,
    task: AbortHandle,
}

impl Relay {
    pub(super) fn start(api: Api) -> Self {
        let listener = wait(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("a free port");
        let address = listener.local_addr().expect("it listens");
        let (token, writes) = (format!("{:032x}", rand::random::<u128>()), Arc::<Mutex<Vec<String>>>::default());
        let (expected, noted) = (format!("Bearer {token}"), writes.clone());
        let pass_on = move |request: Request<Incoming>| {
            let (api, expected, noted) = (api.clone(), expected.clone(), noted.clone());
            async move {
                let (mut head, body) = request.into_parts();
                if head.headers.remove(AUTHORIZATION).is_none_or(|given| given != expected) {
                    return Err("a stranger's request".into());
                }
                head.headers.remove(HOST);
                let is_question =
                    head.uri.query().is_some_and(|it| it.contains("dryRun=")) || head.uri.path().ends_with("reviews");
                if head.method != Method::GET && !is_question {
                    noted.lock().expect("an unpoisoned lock").push(format!("{} {}", head.method, head.uri.path()));
                }
                let request = Request::from_parts(head, body.collect().await?.to_bytes().into());
                Ok::<_, Box<dyn std::error::Error + Send + Sync>>(api.forward(request).await?)
            }
        };
        let task = RUNTIME.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                let server = hyper::server::conn::http1::Builder::new();
                tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(pass_on.clone())));
            }
        });
        Self { address, token, writes, task: task.abort_handle() }
    }

    pub(super) fn kubeconfig(&self, namespace: &str) -> String {
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}", self.address)}}],
            "users": [{"name": "relay", "user": {"token": self.token}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay", "namespace": namespace}}],
        });
        kubeconfig.to_string()
    }

    /// Each as `METHOD PATH`, since this was last asked.
    pub(super) fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.writes.lock().expect("an unpoisoned lock"))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

//! Plain requests to the API server, in JSON values.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt};
use http_body_util::{BodyExt, BodyStream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub(super) const JSON: &str = "application/json";
pub(super) const MERGE: &str = "application/merge-patch+json";
pub(super) const JSON_PATCH: &str = "application/json-patch+json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
});

/// Unlike `block_on`, this may be called from a test that has a runtime of its own.
pub(super) fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await) });
    receiver.recv().expect("the harness's task ran to its end")
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) method: String,
    pub(super) path: String,
    /// The body's type, or for a call without a body the type that is asked for.
    pub(super) media: &'static str,
    pub(super) body: Option<Value>,
}

impl Call {
    pub(super) fn new(method: &str, path: impl Into<String>, body: Option<Value>) -> Self {
        Self { method: method.into(), path: path.into(), media: if method == "PATCH" { MERGE } else { JSON }, body }
    }

    pub(super) fn get(path: impl Into<String>) -> Self {
        Self::new("GET", path, None)
    }

    pub(super) fn media(self, media: &'static str) -> Self {
        Self { media, ..self }
    }
}

/// Where the objects of one kind are served.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    pub(super) api_version: String,
    pub(super) plural: String,
    pub(super) namespaced: bool,
}

impl Endpoint {
    /// An empty namespace means all of them.
    pub(super) fn collection(&self, namespace: &str) -> String {
        collection(&self.api_version, &self.plural, if self.namespaced { namespace } else { "" })
    }
}

pub(super) fn collection(api_version: &str, plural: &str, namespace: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}

#[derive(Clone)]
pub(super) struct Api {
    client: kube::Client,
    endpoints: Arc<Mutex<HashMap<String, Endpoint>>>,
}

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("the harness's kubeconfig");
        let client = wait(async {
            let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
            let mut config = config.expect("a valid kubeconfig");
            config.proxy_url = None;
            config.default_retry = false;
            kube::Client::try_from(config).expect("a client")
        });
        Self { client, endpoints: Arc::default() }
    }

    /// The status code and the body. The code is 0 where there was no answer.
    pub(super) async fn send(&self, call: Call) -> (u16, Value) {
        let answer = async {
            let response = self.open(call).await?;
            let code = response.status().as_u16();
            Ok::<_, kube::Error>((code, parse(&response.into_body().collect().await?.to_bytes())))
        };
        answer.await.unwrap_or_else(|error| (0, json!({"message": error.to_string()})))
    }

    pub(super) fn call(&self, call: Call) -> (u16, Value) {
        let api = self.clone();
        wait(async move { api.send(call).await })
    }

    /// A watch's events, until it breaks or ends.
    pub(super) async fn events(&self, call: Call) -> BoxStream<'static, Value> {
        let Ok(response) = self.open(call).await else { return futures::stream::empty().boxed() };
        let chunks = BodyStream::new(response.into_body()).map(|frame| frame.ok()?.into_data().ok());
        let lines = chunks
            .scan(Vec::new(), |pending, chunk| std::future::ready(chunk.map(|chunk| whole_lines(pending, &chunk))));
        lines.flat_map(futures::stream::iter).boxed()
    }

    /// Finds `Kind` or `Kind.group`. A bare kind that several groups have means the most basic one.
    pub(super) fn endpoint(&self, kind: &str) -> Option<Endpoint> {
        let mut endpoints = self.endpoints.lock().expect("an unpoisoned lock");
        if !endpoints.contains_key(kind) {
            *endpoints = self.discover();
        }
        endpoints.get(kind).cloned()
    }

    /// Every kind that can be listed, under its bare and its full name.
    pub(super) fn discover(&self) -> HashMap<String, Endpoint> {
        let mut endpoints = HashMap::new();
        for root in ["/api", "/apis"] {
            let (_, groups) = self.call(Call::get(root).media(DISCOVERY));
            for group in items(&groups["items"]) {
                let name = text(&group["metadata"]["name"]);
                for version in items(&group["versions"]) {
                    let api_version = format!("{name}/{}", text(&version["version"]));
                    for resource in
                        items(&version["resources"]).iter().filter(|it| items(&it["verbs"]).contains(&json!("list")))
                    {
                        let endpoint = Endpoint {
                            api_version: api_version.trim_start_matches('/').into(),
                            plural: text(&resource["resource"]).into(),
                            namespaced: resource["scope"] == "Namespaced",
                        };
                        let kind = text(&resource["responseKind"]["kind"]);
                        endpoints.entry(format!("{kind}.{name}")).or_insert_with(|| endpoint.clone());
                        endpoints.entry(kind.to_owned()).or_insert(endpoint);
                    }
                }
            }
        }
        endpoints
    }

    pub(super) async fn forward(
        &self,
        request: http::Request<kube::client::Body>,
    ) -> Result<http::Response<kube::client::Body>, kube::Error> {
        self.client.send(request).await
    }

    async fn open(&self, call: Call) -> Result<http::Response<kube::client::Body>, kube::Error> {
        let header = if call.body.is_some() { "content-type" } else { "accept" };
        let body = call.body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = http::Request::builder().method(call.method.as_str()).uri(call.path).header(header, call.media);
        self.client.send(request.body(body.into()).map_err(kube::Error::HttpError)?).await
    }
}

fn whole_lines(pending: &mut Vec<u8>, chunk: &Bytes) -> Vec<Value> {
    let Some(last) = chunk.iter().rposition(|&byte| byte == b'\n') else {
        pending.extend_from_slice(chunk);
        return Vec::new();
    };
    let mut whole = std::mem::replace(pending, chunk[last + 1..].to_vec());
    whole.extend_from_slice(&chunk[..last]);
    String::from_utf8_lossy(&whole).lines().filter_map(|line| line.parse().ok()).collect()
}

/// JSON, or else the text as a string.
pub(super) fn parse(bytes: &[u8]) -> Value {
    let text = String::from_utf8_lossy(bytes);
    text.parse().unwrap_or_else(|_| Value::String(text.into_owned()))
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

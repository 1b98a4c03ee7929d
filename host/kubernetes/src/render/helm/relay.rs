//! The API server that Helm is given: a relay on loopback, for the length of one command.
//!
//! Through it Helm reads as the run's own user and can write nothing. It sees the kinds that the run is about to add,
//! and a release history that makes this an install or an upgrade. And the run learns what the chart looked up.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::join_all;
use http::{Method, Request, Response, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use orchestrate_core::{Name, Problem};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::backend::api::{ApiResult, ServedKind, Status};
use crate::backend::{ClusterReader, lock};
use crate::release::{HelmRelease, Lookup, Lookups};

const CHECKS_AT_ONCE: usize = 24;
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// The cluster as Helm is to see it.
#[derive(Clone)]
pub(super) struct Scene {
    pub cluster: Arc<ClusterReader>,
    pub kinds: Vec<Arc<ServedKind>>,
    pub release: String,
    pub namespace: String,
    /// The one to render. It is 1 for an install.
    pub revision: u64,
    /// Helm reads each object that is not in the last revision's manifest.
    pub last_manifest: String,
    /// These seem not to exist.
    pub hidden: BTreeSet<Name>,
    /// The keys of values to give as integers.
    pub integers: BTreeSet<String>,
}

pub(super) struct Relay {
    url: String,
    server: Arc<Server>,
    task: JoinHandle<()>,
}

impl Relay {
    /// Before an install Helm asks for each of the chart's objects in turn, to see whose it is. A relay that `guesses`
    /// says at once that there is none, and finds out meanwhile.
    pub fn open(scene: Scene, guesses: bool) -> Result<Self, Problem> {
        let runtime = scene.cluster.runtime().clone();
        let unusable =
            |error| Problem::error(format!("cannot listen on loopback, where Helm reads the cluster: {error}"));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).map_err(unusable)?;
        // Other users of the machine can connect too. Helm sends no token over plain HTTP, so the path is the secret.
        let prefix = format!("/{:032x}", rand::random::<u128>());
        let url = format!("http://{}{prefix}", listener.local_addr().map_err(unusable)?);
        let (lookups, guesses) = (Mutex::default(), guesses.then(Mutex::default));
        let server =
            Arc::new(Server { scene, prefix, lookups, guesses, checks: Semaphore::new(CHECKS_AT_ONCE).into() });
        let own = server.clone();
        let task = runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let server = server.clone();
                let service = service_fn(move |request| server.clone().respond(request.map(drop)));
                stream.set_nodelay(true).ok();
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, server: own, task })
    }

    pub fn kubeconfig(&self) -> String {
        let (clusters, contexts) = (
            json!([{"name": "it", "cluster": {"server": self.url}}]),
            json!([{"name": "it", "context": {"cluster": "it"}}]),
        );
        json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "contexts": contexts, "current-context": "it"}).to_string()
    }

    pub fn lookups(&self) -> Lookups {
        lock(&self.server.lookups).clone()
    }

    /// Otherwise what Helm has said is of no use.
    pub fn has_told_the_truth(&self) -> bool {
        let guesses = self.server.guesses.iter().flat_map(|it| std::mem::take(&mut *lock(it)));
        let verdicts = self.server.scene.cluster.runtime().block_on(join_all(guesses));
        verdicts.into_iter().all(|verdict| verdict.unwrap_or(false))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Server {
    scene: Scene,
    prefix: String,
    lookups: Mutex<Lookups>,
    /// Each ends with whether the object is indeed missing.
    guesses: Option<Mutex<Vec<JoinHandle<bool>>>>,
    checks: Arc<Semaphore>,
}

impl Server {
    async fn respond(self: Arc<Self>, request: Request<()>) -> Result<Response<Full<Bytes>>, Infallible> {
        let path = request.uri().path().strip_prefix(&self.prefix).filter(|_| request.method() == Method::GET);
        let answer = match path {
            // `lookup` takes no selector.
            Some(_) if request.uri().query().is_some_and(|it| it.contains("labelSelector")) => Ok(self.history()),
            Some(path) => self.answer(path).await,
            None => Err(Status::new(403, "Forbidden", "Helm may only read")),
        };
        let (code, body) = answer.map_or_else(|status| refusal(&status), |body| (200, body));
        let format = if body["kind"] == "APIGroupDiscoveryList" { AGGREGATED } else { "application/json" };
        let response = Response::builder().status(code).header(header::CONTENT_TYPE, format);
        Ok(response.body(body.to_string().into()).unwrap_or_default())
    }

    async fn answer(&self, path: &str) -> ApiResult<Value> {
        let parts: Vec<_> = path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
        let parts: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
        let (group, version, rest) = match parts[..] {
            ["version"] => return Ok(self.scene.cluster.version.clone()),
            [root @ ("api" | "apis")] => return Ok(self.groups(root == "api")),
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] => (group, version, rest),
            _ => return Err(not_found(path)),
        };
        let kinds = Vec::from_iter(self.scene.kinds.iter().filter(|it| it.group == group && it.version == version));
        let api_version = kinds.first().ok_or_else(|| not_found(path))?.api_version();
        let (namespace, plural, name) = match *rest {
            [] => {
                let entry =
                    |it: &Arc<ServedKind>| json!({"name": it.plural, "kind": it.kind, "namespaced": it.namespaced});
                let resources = Value::from_iter(kinds.into_iter().map(entry));
                return Ok(json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}));
            }
            ["namespaces", namespace, plural] => (Some(namespace), plural, ""),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, name),
            [plural] => (None, plural, ""),
            [plural, name] => (None, plural, name),
            _ => return Err(not_found(path)),
        };
        let kind = kinds.iter().find(|it| it.plural == plural).ok_or_else(|| not_found(path))?;
        let lookup =
            Lookup { api_version, kind: kind.kind.clone(), namespace: namespace.map(Into::into), name: name.into() };
        if self.scene.hidden.contains(&lookup.subject()) {
            return Err(not_found(path));
        }
        let found = if self.guess(&lookup) { None } else { self.scene.cluster.look_up(&lookup).await? };
        lock(&self.lookups).insert(lookup, Lookup::digest(found.as_ref()));
        found.ok_or_else(|| not_found(path))
    }

    fn guess(&self, lookup: &Lookup) -> bool {
        let cluster = self.scene.cluster.clone();
        // What a template looks up elsewhere is likely to be there.
        let is_at_home = lookup.namespace.as_ref().map_or(lookup.kind != "Namespace", |it| *it == self.scene.namespace);
        let is_likely_missing = is_at_home && !lookup.name.is_empty() && !cluster.has_read(lookup);
        let Some(guesses) = self.guesses.as_ref().filter(|_| is_likely_missing) else { return false };
        let (lookup, checks) = (lookup.clone(), self.checks.clone());
        lock(guesses).push(tokio::spawn(async move {
            let _turn = checks.acquire().await;
            matches!(cluster.look_up(&lookup).await, Ok(None))
        }));
        true
    }

    fn groups(&self, core: bool) -> Value {
        let mut groups = BTreeMap::<&str, Vec<(&str, Vec<Value>)>>::new();
        for kind in self.scene.kinds.iter().filter(|it| it.group.is_empty() == core) {
            let scope = if kind.namespaced { "Namespaced" } else { "Cluster" };
            let response = json!({"group": kind.group, "version": kind.version, "kind": kind.kind});
            let resource = json!({"resource": kind.plural, "responseKind": response, "scope": scope,
                "singularResource": kind.kind.to_lowercase(), "verbs": ["get", "list"]});
            let versions = groups.entry(&kind.group).or_default();
            match versions.iter_mut().find(|(version, _)| *version == kind.version) {
                Some((_, resources)) => resources.push(resource),
                None => versions.push((&kind.version, vec![resource])),
            }
        }
        let items = groups.into_iter().map(|(name, versions)| {
            let versions =
                versions.into_iter().map(|(version, resources)| json!({"version": version, "resources": resources}));
            json!({"metadata": {"name": name}, "versions": Value::from_iter(versions)})
        });
        json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": Value::from_iter(items)})
    }

    fn history(&self) -> Value {
        let Scene { release, namespace, revision, last_manifest, .. } = &self.scene;
        let last = (*revision > 1).then(|| HelmRelease::secret(release, namespace, revision - 1, last_manifest));
        json!({"apiVersion": "v1", "kind": "SecretList", "items": Value::from_iter(last)})
    }
}

fn not_found(path: &str) -> Status {
    Status::new(404, "NotFound", format!("{path} not found"))
}

fn refusal(Status { code, reason, message, .. }: &Status) -> (u16, Value) {
    let code = if *code == 0 { 502 } else { *code };
    (
        code,
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}),
    )
}

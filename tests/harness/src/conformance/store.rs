//! A stand-in for Charmhub, which a real controller takes through a model's `charmhub-url`.
//!
//! It also keeps the list of hooks that its charms have run, which `GET /hooks/MODEL` gives.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha384};

use super::{Release, items};

const RELEASED: &str = "2026-01-01T00:00:00Z";
const RISKS: [&str; 4] = ["stable", "candidate", "beta", "edge"];

pub struct Store {
    pub address: SocketAddr,
    /// The newest first.
    releases: Vec<Release>,
    /// The model, the unit and the hook.
    hooks: Mutex<Vec<[String; 3]>>,
}

impl Store {
    /// Serves for as long as the process lives. Controllers and units must reach it at this very address.
    pub fn serve(address: impl ToSocketAddrs, mut releases: Vec<Release>) -> std::io::Result<Arc<Self>> {
        releases.sort_by_key(|release| Reverse(release.revision));
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let store = Arc::new(Self { address: listener.local_addr()?, releases, hooks: Mutex::default() });
        let (runtime, served) = (tokio::runtime::Builder::new_current_thread().enable_all().build()?, store.clone());
        std::thread::spawn(move || runtime.block_on(served.accept(listener)));
        Ok(store)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `.charm` file of a charm's newest revision.
    pub fn pack(&self, name: &str) -> Option<Vec<u8>> {
        self.releases_of(name).next().map(|release| self.archive(release))
    }

    /// Each unit and hook, in the order in which they began.
    pub fn hooks(&self, model: &str) -> Vec<(String, String)> {
        let hooks = self.hooks.lock().expect("nothing panics with the lock");
        hooks.iter().filter(|[of, ..]| of == model).map(|[_, unit, hook]| (unit.clone(), hook.clone())).collect()
    }

    async fn accept(self: Arc<Self>, listener: std::net::TcpListener) {
        let listener = tokio::net::TcpListener::from_std(listener).expect("a listening socket");
        loop {
            let Ok((stream, _)) = listener.accept().await else { continue };
            let store = self.clone();
            let service = hyper::service::service_fn(move |request| store.clone().respond(request));
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let mut route: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        // As behind a firewall, only the controller is answered there.
        if route[0] == "private" && head.headers.get("user-agent").is_none_or(|agent| agent != "orchestrate") {
            route.remove(0);
        }
        let missing = || json!({"error-list": [{"code": "not-found", "message": format!("no {}", head.uri.path())}]});
        let found = self.content(&route, &body).await;
        let reply = Response::builder().status(if found.is_some() { 200 } else { 404 }).header(
            "content-type",
            if route[0] == "download" { "application/octet-stream" } else { "application/json" },
        );
        Ok(reply.body(found.unwrap_or_else(|| missing().to_string().into()).into()).expect("valid headers"))
    }

    async fn content(&self, route: &[&str], body: &[u8]) -> Option<Vec<u8>> {
        let answer = match *route {
            ["v2", "charms", "refresh"] => {
                let request: Value = serde_json::from_slice(body).ok()?;
                let results = items(&request["actions"]).map(|action| self.refresh(action, &request["context"]));
                json!({"results": Vec::from_iter(results), "error-list": []})
            }
            ["v2", "charms", "info", name] => self.info(name)?,
            ["v2", "charms", "resources", name, resource, "revisions"] => {
                let (release, declared) = self.declaring(name, resource)?;
                let all = (0..=release.resource_revision).rev().map(|it| self.resource(name, resource, declared, it));
                json!({"revisions": Vec::from_iter(all)})
            }
            ["download", name, revision] => {
                let release = self.releases_of(name).find(|release| release.revision.to_string() == revision)?;
                tokio::time::sleep(Duration::from_secs(release.download_seconds)).await;
                return Some(self.archive(release));
            }
            ["download", name, resource, revision] => {
                return Some(resource_content(resource, self.declaring(name, resource)?.1, revision.parse().ok()?));
            }
            ["hooks", model] => json!(self.hooks(model)),
            ["hooks", model, application, number, hook] => {
                self.hooks.lock().ok()?.push([model.into(), format!("{application}/{number}"), hook.into()]);
                json!({})
            }
            _ => return None,
        };
        Some(answer.to_string().into())
    }

    fn releases_of(&self, name: &str) -> impl Iterator<Item = &Release> {
        self.releases.iter().filter(move |release| release.name == name)
    }

    fn declaring(&self, name: &str, resource: &str) -> Option<(&Release, &Value)> {
        self.releases_of(name).find_map(|release| Some((release, release.metadata.get("resources")?.get(resource)?)))
    }

    fn archive(&self, release: &Release) -> Vec<u8> {
        release.archive(&self.address.to_string())
    }

    /// One action: an install or a download, by channel or revision, or a refresh of what its context describes.
    fn refresh(&self, action: &Value, contexts: &Value) -> Value {
        let key = &action["instance-key"];
        let context = items(contexts).find(|context| context["instance-key"] == *key).unwrap_or(&Value::Null);
        let name = action["name"].as_str().or(action["id"].as_str().and_then(|id| id.strip_prefix("id-")));
        let name = name.unwrap_or_default();
        let channel =
            with_track(action["channel"].as_str().or(context["tracking-channel"].as_str()).unwrap_or("stable"));
        let base = if action["base"].is_null() { &context["base"] } else { &action["base"] };
        let mut result =
            json!({"instance-key": key, "id": format!("id-{name}"), "name": name, "result": action["action"]});
        match self.choose(name, action["revision"].as_u64(), &channel, base) {
            Ok(release) => {
                result["charm"] = self.entity(release, &action["resource-revisions"]);
                result["effective-channel"] = channel.into();
                result["released-at"] = RELEASED.into();
            }
            Err(error) => (result["result"], result["error"]) = ("error".into(), error),
        }
        result
    }

    fn choose(&self, name: &str, revision: Option<u64>, channel: &str, base: &Value) -> Result<&Release, Value> {
        let error = |code: &str, extra| json!({"code": code, "message": format!("{name}: {code}"), "extra": extra});
        let in_channel =
            || self.releases_of(name).filter(|it| it.channels.is_empty() || it.channels.iter().any(|it| it == channel));
        let found = match revision {
            _ if self.releases_of(name).next().is_none() => return Err(error("name-not-found", json!({}))),
            Some(revision) => self.releases_of(name).find(|release| release.revision == revision),
            // This is how Juju asks which bases there are.
            None if base["name"] == "NA" && in_channel().next().is_some() => {
                let bases = Vec::from_iter(in_channel().flat_map(platforms));
                return Err(error("invalid-charm-base", json!({"default-bases": bases})));
            }
            None => in_channel().find(|release| platforms(release).contains(base)),
        };
        let offered = self.published(name).map(|(_, channel, base)| json!({"channel": channel, "base": base}));
        found.ok_or_else(|| error("revision-not-found", json!({"releases": Vec::from_iter(offered)})))
    }

    /// Each release with each of its channels and platforms.
    fn published(&self, name: &str) -> impl Iterator<Item = (&Release, String, Value)> {
        self.releases_of(name).flat_map(|release| {
            let channels =
                if release.channels.is_empty() { vec![with_track("stable")] } else { release.channels.clone() };
            let each =
                move |channel: String| platforms(release).into_iter().map(move |it| (release, channel.clone(), it));
            channels.into_iter().flat_map(each)
        })
    }

    fn info(&self, name: &str) -> Option<Value> {
        let entry = |(release, channel, base): (&Release, String, Value)| {
            let (track, risk) = channel.split_once('/').unwrap_or_default();
            let channel = json!({"name": channel, "track": track, "risk": risk, "base": base, "released-at": RELEASED});
            json!({"channel": channel, "revision": self.entity(release, &Value::Null)})
        };
        let map = Vec::from_iter(self.published(name).map(entry));
        let default = map.iter().find(|entry| entry["channel"]["risk"] == "stable").or(map.first())?;
        Some(json!({
            "type": "charm", "id": format!("id-{name}"), "name": name, "result": {"summary": "A test charm"},
            "default-release": default, "channel-map": map,
        }))
    }

    /// `pinned` lists the resources that are wanted at another revision than the release's own.
    fn entity(&self, release: &Release, pinned: &Value) -> Value {
        let Release { name, revision, .. } = release;
        let resource = |(resource, declared): (&String, &Value)| {
            let pinned = items(pinned).find(|it| it["name"] == *resource).and_then(|it| it["revision"].as_u64());
            self.resource(name, resource, declared, pinned.unwrap_or(release.resource_revision))
        };
        json!({
            "type": "charm", "id": format!("id-{name}"), "name": name, "revision": revision,
            "version": revision.to_string(), "created-at": RELEASED, "bases": platforms(release),
            "metadata-yaml": release.metadata().to_string(), "config-yaml": release.config().to_string(),
            "download": self.download(&format!("{name}/{revision}"), &self.archive(release)),
            "resources": Vec::from_iter(release.resources().map(resource)),
        })
    }

    fn resource(&self, charm: &str, name: &str, declared: &Value, revision: u64) -> Value {
        json!({
            "name": name, "revision": revision, "type": declared["type"].as_str().unwrap_or("file"),
            "filename": declared["filename"], "description": declared["description"],
            "download": self.download(&format!("{charm}/{name}/{revision}"), &resource_content(name, declared, revision)),
        })
    }

    fn download(&self, path: &str, content: &[u8]) -> Value {
        json!({
            "url": format!("{}/download/{path}", self.url()), "size": content.len(),
            "hash-sha-256": format!("{:x}", Sha256::digest(content)), "hash-sha-384": format!("{:x}", Sha384::digest(content)),
        })
    }
}

fn with_track(channel: &str) -> String {
    if RISKS.contains(&channel) { format!("latest/{channel}") } else { channel.into() }
}

fn platforms(release: &Release) -> Vec<Value> {
    let each = |(name, channel)| {
        release.architectures.iter().map(move |it| json!({"name": name, "channel": channel, "architecture": it}))
    };
    release.systems().flat_map(each).collect()
}

fn resource_content(name: &str, declared: &Value, revision: u64) -> Vec<u8> {
    if declared["type"] == "oci-image" {
        json!({"ImageName": format!("registry.invalid/{name}:{revision}")}).to_string().into()
    } else {
        format!("{name}, revision {revision}\n").into()
    }
}

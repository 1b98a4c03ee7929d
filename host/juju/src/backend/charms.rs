//! Brings a charm and its resources into the model, step by step.
//!
//! Juju 2.9 knows no other way, and later versions need it for local files and for a refresh.

use serde_json::{Map, Value, json};

use super::link::OpenModel;
use super::uploads::{self, CHARM, PendingResource, Uploads};
use super::wire::{self, Channel};
use super::{drift, snapshot};
use crate::client::{Bulk, Lenient, RpcError, RpcResult, tags};
use crate::desired::{self, Application, CharmResource};

const RESOLVE: Bulk = Bulk { facade: "Charms", method: "ResolveCharms", list: "resolve" };

/// A charm that the model holds, ready for `Deploy` or `SetCharm`.
pub(super) struct Staged {
    pub url: String,
    pub origin: Value,
    /// Pending ids by name.
    pub resources: Map<String, Value>,
}

#[derive(Clone, Copy)]
pub(super) struct Staging<'a> {
    pub model: &'a OpenModel,
    pub name: &'a str,
    pub wanted: &'a Application,
    pub uploads: &'a Uploads,
}

impl Staging<'_> {
    pub async fn for_deploy(&self, base: Option<String>) -> RpcResult<Staged> {
        let (url, origin) = self.add_charm(base, json!({})).await?;
        self.with_resources(url, origin, |_| true).await
    }

    /// `current` is the application as it is, in the input's terms.
    pub async fn for_refresh(&self, current: &Application) -> RpcResult<Staged> {
        let params = json!({"application": self.name, "branch": ""});
        let mut reply = self.model.connection.repeatable("Application", "GetCharmURLOrigin", params).await?;
        RpcError::check(&reply["error"])?;
        let (url, origin) = (reply["url"].text().to_owned(), reply["charm-origin"].take());
        if current.charm == self.wanted.charm {
            let changed = |name: &str| current.resources.get(name) != self.wanted.resources.get(name);
            return self.with_resources(url, origin, changed).await;
        }
        let base = Some(snapshot::base(&origin)).filter(|base| !base.is_empty());
        let (url, origin) = self.add_charm(base, origin).await?;
        // What somebody uploaded stays, unless the input says otherwise.
        let live = drift::live_resources(self.model, self.name).await?;
        let uploaded = |name: &str| live.iter().any(|it| it["name"] == name && it["origin"] == "upload");
        self.with_resources(url, origin, |name| self.wanted.resources.contains_key(name) || !uploaded(name)).await
    }

    /// The base that Juju's own client would choose for a charm of the store.
    pub async fn default_base(&self) -> RpcResult<Option<String>> {
        let config = self.model.connection.repeatable("ModelConfig", "ModelGet", json!({}));
        let origin = self.store_origin(None, json!({})).await?;
        let (config, resolved) = futures::try_join!(config, self.resolve(origin))?;
        let bases = resolved["supported-bases"].items().iter().map(|base| json!({"base": base}));
        let series = resolved["supported-series"].items().iter().map(|series| json!({"series": series}));
        let supported: Vec<String> = bases.chain(series).map(|entity| snapshot::base(&entity)).collect();
        let setting = |name: &str| config["config"][name]["value"].text();
        let preferred = [
            desired::parse_base(setting("default-base")).unwrap_or_default(),
            desired::base_of_series(setting("default-series")).unwrap_or_default(),
            snapshot::base(&resolved["charm-origin"]),
        ];
        let usable = |base: &&String| !base.is_empty() && (supported.is_empty() || supported.contains(base));
        Ok(preferred.iter().chain(&supported).find(usable).cloned())
    }

    async fn add_charm(&self, base: Option<String>, earlier: Value) -> RpcResult<(String, Value)> {
        if let Some(archive) = self.uploads.get(CHARM) {
            return self.add_local_charm(base, archive.clone()).await;
        }
        let base = if base.is_some() { base } else { self.default_base().await? };
        let mut resolved = self.resolve(self.store_origin(base.as_deref(), earlier).await?).await?;
        let (url, mut origin) = (resolved["url"].text().to_owned(), resolved["charm-origin"].take());
        self.set_base(&mut origin, base.as_deref()).await?;
        let mut params = json!({"url": url, "charm-origin": origin, "force": false});
        if let Some(series) = origin.get("series") {
            params["series"] = series.clone();
        }
        let mut added = self.model.connection.repeatable("Charms", "AddCharm", params).await?;
        RpcError::check(&added["error"])?;
        Ok((url, added["charm-origin"].take()))
    }

    async fn add_local_charm(&self, base: Option<String>, archive: bytes::Bytes) -> RpcResult<(String, Value)> {
        let series = base.as_deref().and_then(desired::series_of_base).unwrap_or_default();
        let url = uploads::send_charm(self.model, &self.wanted.charm.name, series, archive).await?;
        let info = self.charm_info(&url).await?;
        let declared =
            snapshot::base(&json!({"base": info["manifest"]["bases"][0], "series": info["meta"]["series"][0]}));
        let mut origin = json!({
            "source": "local", "type": "charm", "id": "", "revision": info["revision"],
            "architecture": self.architecture().await?,
        });
        self.set_base(&mut origin, base.as_deref().or(Some(&declared).filter(|it| !it.is_empty()).map(|it| &**it)))
            .await?;
        Ok((url, origin))
    }

    async fn store_origin(&self, base: Option<&str>, earlier: Value) -> RpcResult<Value> {
        let mut origin = json!({"source": "charm-hub", "type": "charm", "id": "", "risk": "stable"});
        if earlier["source"] == "charm-hub" {
            // Not its id: given that, the store answers with the newest of the channel, whichever revision is asked for.
            for key in ["risk", "track", "branch", "architecture"] {
                earlier.get(key).into_iter().for_each(|value| origin[key] = value.clone());
            }
        }
        if origin["architecture"].text().is_empty() {
            origin["architecture"] = self.architecture().await?.into();
        }
        if let Some(Channel { track, risk, branch }) = self.wanted.charm.channel.as_deref().map(Channel::parse) {
            origin["risk"] = risk.into();
            origin["branch"] = branch.into();
            // A bare risk stays on the track that the application is on.
            track.into_iter().for_each(|track| origin["track"] = track.into());
        }
        origin["revision"] = self.wanted.charm.revision.into();
        self.set_base(&mut origin, base).await?;
        Ok(origin)
    }

    async fn set_base(&self, origin: &mut Value, base: Option<&str>) -> RpcResult<()> {
        if !origin.is_object() {
            return Err(RpcError::Unusable("the controller gave the charm no origin".into()));
        }
        let Some(base) = base else { return Ok(()) };
        origin["base"] = wire::base(base);
        if self.model.wants_series().await? {
            origin["os"] = origin["base"]["name"].clone();
            origin["series"] = desired::series_of_base(base).into();
        }
        Ok(())
    }

    async fn architecture(&self) -> RpcResult<String> {
        if let Some(arch) = self.wanted.constraints.as_ref().and_then(|constraints| constraints.get("arch")?.as_str()) {
            return Ok(arch.into());
        }
        let reply = self.model.connection.repeatable("ModelConfig", "GetModelConstraints", json!({})).await?;
        Ok(reply["constraints"]["arch"].as_str().unwrap_or("amd64").into())
    }

    async fn resolve(&self, origin: Value) -> RpcResult<Value> {
        let reference = format!("ch:{}", self.wanted.charm.name);
        self.model.connection.item(RESOLVE, json!({"reference": reference, "charm-origin": origin})).await
    }

    async fn charm_info(&self, url: &str) -> RpcResult<Value> {
        self.model.connection.repeatable("Charms", "CharmInfo", json!({"url": url})).await
    }

    async fn with_resources(&self, url: String, origin: Value, chosen: impl Fn(&str) -> bool) -> RpcResult<Staged> {
        let info = self.charm_info(&url).await?;
        let declared = &info["meta"]["resources"];
        if let Some(unknown) = self.wanted.resources.keys().find(|name| declared.get(name).is_none()) {
            return Err(RpcError::Unusable(format!("the charm {} has no resource {unknown}", self.wanted.charm.name)));
        }
        let is_local = self.uploads.get(CHARM).is_some();
        let available = |name: &str| !is_local || self.uploads.get(name).is_some();
        let mut resources = Map::new();
        for (name, meta) in declared.entries().filter(|(name, _)| chosen(name) && available(name)) {
            resources.insert(name.clone(), self.add_resource(name, meta, &url, &origin).await?.into());
        }
        Ok(Staged { url, origin, resources })
    }

    /// Returns its pending id.
    async fn add_resource(&self, name: &str, meta: &Value, url: &str, origin: &Value) -> RpcResult<String> {
        let mut resource =
            json!({"name": name, "type": meta["type"], "path": meta["path"], "origin": "store", "revision": -1});
        let content = self.uploads.get(name);
        if let Some(CharmResource::Revision(revision)) = self.wanted.resources.get(name) {
            resource["revision"] = (*revision).into();
        } else if content.is_some() {
            resource["origin"] = "upload".into();
            resource["revision"] = 0.into();
        }
        let tag = tags::application(self.name);
        let params = json!({"tag": tag, "url": url, "charm-origin": origin, "resources": [resource]});
        let reply = self.model.connection.call("Resources", "AddPendingResources", params).await?;
        RpcError::check(&reply["error"])?;
        let id = reply["pending-ids"][0].text();
        if let Some(content) = content {
            let file_name = Some(meta["path"].text()).filter(|path| !path.is_empty()).unwrap_or(name);
            let resource = PendingResource { application: self.name, name, id, file_name };
            uploads::send_resource(self.model, resource, content.clone()).await?;
        }
        Ok(id.into())
    }
}

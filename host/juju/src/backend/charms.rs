//! Brings a charm and its resources into the model, step by step.
//!
//! Juju 2.9 knows no other way, and later versions need it for local files and for a refresh.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

use super::deployer::Deployer;
use super::model_connection::OpenModel;
use super::snapshot::{self, Snapshot};
use super::uploads::{self, CHARM, PendingResource, Uploads};
use super::wire::{self, Channel};
use super::{drift, live};
use crate::client::{Bulk, Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{self, Application, CharmResource};

const RESOLVE: Bulk = Bulk { facade: "Charms", method: "ResolveCharms", list: "resolve" };
/// Juju deletes an unused charm within a moment, unless something that status does not show still holds it.
const CLEANUP_LIMIT: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// A charm that the model holds, ready for `Deploy` or `SetCharm`.
pub(super) struct Added {
    pub url: String,
    pub origin: Value,
    /// The reply to `CharmInfo`.
    pub info: Value,
}

/// Pending ids, by the name of their resource.
type Pending = Map<String, Value>;

#[derive(Clone, Copy)]
pub(super) struct Staging<'a> {
    pub model: &'a OpenModel,
    pub name: &'a str,
    pub wanted: &'a Application,
    pub uploads: &'a Uploads,
}

/// Before 4.0, Juju deletes a revision some time after its last user, even as another application takes it. So
/// whoever gives one up keeps the charm's turn until that is over.
pub(super) async fn await_charm_cleanup(deployer: &Deployer, model: &OpenModel, name: &str, snapshot: &Snapshot) {
    let (Some(live::Application { charm, units, .. }), Some(url)) =
        (snapshot.applications.get(name), snapshot.charm_urls.get(name))
    else {
        return;
    };
    let input = lock(&deployer.ledger).input.clone();
    let mut others = input.applications.values().filter(|other| other.present && other.name != name);
    let is_wanted = !charm.local && others.any(|other| other.body.charm.name == charm.name);
    let is_held = !units.is_empty() || snapshot.charm_urls.iter().any(|(other, its)| other != name && its == url);
    if is_wanted && !is_held && model.connection.major_version().await.is_ok_and(|major| major < 4) {
        let gone = async {
            while charm_info(model, url).await.is_ok() {
                sleep(BETWEEN_LOOKS).await;
            }
        };
        // If it is still there by then, it is not about to go.
        let _ = timeout(CLEANUP_LIMIT, gone).await;
    }
}

pub(super) async fn charm_info(model: &OpenModel, url: &str) -> RpcResult<Value> {
    model.connection.repeatable("Charms", "CharmInfo", json!({"url": url})).await
}

impl Staging<'_> {
    pub async fn for_deploy(&self, base: Option<String>) -> RpcResult<(Added, Pending)> {
        let charm = self.add_charm(base, json!({})).await?;
        let resources = self.add_resources(&charm, &[], |_| true).await?;
        Ok((charm, resources))
    }

    /// The URL of the charm that runs now, and the one to refresh to. `current` is in the input's terms.
    pub async fn add_for_refresh(&self, current: &Application) -> RpcResult<(String, Added)> {
        let (url, origin) = self.live_charm().await?;
        if current.charm == self.wanted.charm {
            return Ok((url.clone(), Added { info: charm_info(self.model, &url).await?, url, origin }));
        }
        let new_base = self.wanted.charm.base.clone().filter(|_| current.charm.base != self.wanted.charm.base);
        let base = new_base.or(Some(snapshot::base(&origin)).filter(|base| !base.is_empty()));
        Ok((url, self.add_charm(base, origin).await?))
    }

    /// Its URL and origin.
    async fn live_charm(&self) -> RpcResult<(String, Value)> {
        let params = json!({"application": self.name, "branch": ""});
        let mut reply = self.model.connection.repeatable("Application", "GetCharmURLOrigin", params).await?;
        RpcError::check(&reply["error"])?;
        Ok((reply["url"].text().to_owned(), reply["charm-origin"].take()))
    }

    /// The revision that a deployment or a refresh would take from the store. It adds nothing to the model.
    pub async fn store_revision(&self, base: Option<String>, is_refresh: bool) -> RpcResult<Option<u64>> {
        let earlier = if is_refresh { self.live_charm().await?.1 } else { json!({}) };
        let base = if base.is_some() { base } else { self.default_base().await? };
        let resolved = self.resolve(self.store_origin(base.as_deref(), earlier).await?).await?;
        Ok(resolved["charm-origin"]["revision"].as_u64())
    }

    pub async fn resources_for_refresh(&self, charm: &Added, current: &Application) -> RpcResult<Pending> {
        let live = drift::live_resources(self.model, self.name).await?;
        let is_local = self.uploads.get(CHARM).is_some();
        let chosen = |name: &str| {
            let (before, after) = (current.resources.get(name), self.wanted.resources.get(name));
            // What somebody else uploaded stays, and a local charm has no store that could have a newer one.
            let stays = |it: &Value| it["name"] == name && (is_local || it["origin"] == "upload");
            let is_given = after.is_some_and(|it| *it != CharmResource::File(drift::EARLIER_UPLOAD.into()));
            before != after || (current.charm != self.wanted.charm && (is_given || !live.iter().any(stays)))
        };
        self.add_resources(charm, &live, chosen).await
    }

    /// The base that Juju's own client would choose for a charm of the store.
    pub async fn default_base(&self) -> RpcResult<Option<String>> {
        let resolved = self.resolve(self.store_origin(None, json!({})).await?).await?;
        let mut supported = bases(&resolved["supported-bases"], &resolved["supported-series"]);
        supported.extend(Some(snapshot::base(&resolved["charm-origin"])).filter(|base| !base.is_empty()));
        self.choose_base(&supported).await
    }

    /// Like Juju: the model's default, else Juju's own default if the charm has it, else the charm's first.
    async fn choose_base(&self, supported: &[String]) -> RpcResult<Option<String>> {
        let config = self.model.connection.repeatable("ModelConfig", "ModelGet", json!({})).await?;
        let setting = |name: &str| config["config"][name]["value"].text();
        let of_model =
            desired::parse_base(setting("default-base")).or(desired::base_of_series(setting("default-series")));
        let of_juju = match self.model.connection.release().await? {
            (..3, ..) => None,
            (3, ..6, _) => Some("ubuntu@22.04".to_owned()),
            _ => Some("ubuntu@24.04".to_owned()),
        };
        let mut preferred = of_model.ok().into_iter().chain(of_juju);
        Ok(preferred.find(|base| supported.is_empty() || supported.contains(base)).or(supported.first().cloned()))
    }

    async fn add_charm(&self, base: Option<String>, earlier: Value) -> RpcResult<Added> {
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
        Ok(Added { info: charm_info(self.model, &url).await?, url, origin: added["charm-origin"].take() })
    }

    async fn add_local_charm(&self, base: Option<String>, archive: bytes::Bytes) -> RpcResult<Added> {
        let series = base.as_deref().and_then(desired::series_of_base).unwrap_or_default();
        let url = uploads::send_charm(self.model, &self.wanted.charm.name, series, archive).await?;
        let info = charm_info(self.model, &url).await?;
        let supported = bases(&info["manifest"]["bases"], &info["meta"]["series"]);
        let base = if base.is_some() { base } else { self.choose_base(&supported).await? };
        let mut origin = json!({
            "source": "local", "type": "charm", "id": "", "revision": info["revision"],
            "architecture": self.architecture().await?,
        });
        self.set_base(&mut origin, base.as_deref()).await?;
        Ok(Added { url, origin, info })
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
        Ok(self.model.constraints().await?.get("arch").and_then(Value::as_str).unwrap_or("amd64").into())
    }

    async fn resolve(&self, origin: Value) -> RpcResult<Value> {
        let reference = format!("ch:{}", self.wanted.charm.name);
        self.model.connection.item(RESOLVE, json!({"reference": reference, "charm-origin": origin})).await
    }

    /// `live` is what the application has now. All is checked first, since 4.0 changes a live resource at once.
    async fn add_resources(&self, charm: &Added, live: &[Value], chosen: impl Fn(&str) -> bool) -> RpcResult<Pending> {
        let (declared, charm_name) = (&charm.info["meta"]["resources"], &self.wanted.charm.name);
        let unusable = |message: String| Err(RpcError::Unusable(message));
        if let Some(unknown) = self.wanted.resources.keys().find(|name| declared.get(name).is_none()) {
            return unusable(format!("the charm {charm_name} has no resource {unknown}"));
        }
        let mut chosen: Vec<_> = declared.entries().filter(|(name, _)| chosen(name)).collect();
        for (name, meta) in &chosen {
            match (self.wanted.resources.get(*name), meta["type"].text()) {
                (Some(CharmResource::Image { reference, .. }), "file") => {
                    return unusable(format!(
                        "the resource {name} of the charm {charm_name} is a file, and {reference} is neither a \
                         revision nor a bundle's file that exists"
                    ));
                }
                (None, "oci-image") if self.uploads.get(CHARM).is_some() => {
                    return unusable(format!("the local charm {charm_name} needs an image for its resource {name}"));
                }
                _ => {}
            }
        }
        // 4.0 refuses a resource that only the new charm has, which must show before another has changed.
        let is_live = |name: &str| live.iter().any(|it| it["name"] == name);
        chosen.sort_by_key(|(name, _)| is_live(name));
        let mut pending = Pending::new();
        for (name, meta) in chosen {
            match self.add_resource(name, meta, charm).await {
                Err(error) if !is_live(name) && error.says("resource not found") => {
                    return unusable(format!("this Juju cannot add the resource {name} in a refresh: {error}"));
                }
                id => pending.insert(name.clone(), id?.into()),
            };
        }
        Ok(pending)
    }

    /// Returns its pending id.
    async fn add_resource(&self, name: &str, meta: &Value, charm: &Added) -> RpcResult<String> {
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
        let params = json!({"tag": tag, "url": charm.url, "charm-origin": charm.origin, "resources": [resource]});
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

/// In the order given.
fn bases(bases: &Value, series: &Value) -> Vec<String> {
    let bases = bases.items().iter().map(|base| json!({"base": base}));
    let series = series.items().iter().map(|series| json!({"series": series}));
    bases.chain(series).map(|entity| snapshot::base(&entity)).filter(|base| !base.is_empty()).collect()
}

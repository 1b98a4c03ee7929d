//! Relations, and the offers that carry them from one model to another.

use std::collections::BTreeMap;

use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use serde_json::{Value, json};

use super::live::Life;
use super::session::{Session, updated_if, written};
use super::snapshot::Snapshot;
use crate::client::{Bulk, Lenient, ModelName, RpcError, RpcResult, tags};
use crate::desired::{Offer, Relation, Saas};

const OFFER: Bulk = Bulk { facade: "ApplicationOffers", method: "Offer", list: "Offers" };
const ACCESS: Bulk = Bulk { facade: "ApplicationOffers", method: "ModifyOfferAccess", list: "changes" };
const CONSUME: Bulk = Bulk { facade: "Application", method: "Consume", list: "args" };
/// Each level includes those before it.
const LEVELS: [&str; 3] = ["read", "consume", "admin"];

/// What is missing may be the work of another step that has not got there yet.
fn early(error: RpcError) -> BackendError {
    if error.is_not_found() { BackendError::retry(error.to_string()) } else { error.into() }
}

impl Session {
    pub async fn apply_relation(&self, wanted: &Relation) -> BackendResult<Written> {
        let snapshot = self.monitor.current().await?;
        // A broken one is on its way out, which adding it again waits for. Of other dying ones, status says nothing.
        if snapshot.relation(&wanted.ends).is_some_and(|live| live.status.status != "broken") {
            return Ok(updated_if(false));
        }
        let params = json!({"endpoints": wanted.ends.each_ref().map(ToString::to_string), "via-cidrs": wanted.via});
        match self.link.model().await?.connection.call("Application", "AddRelation", params).await {
            Ok(_) => Ok(written(Change::Created, None)),
            Err(error) if error.has_code("already exists") && !error.is_in_use() => Ok(updated_if(false)),
            Err(error) => Err(early(error)),
        }
    }

    /// `wanted`, with the live value in each field that differs. None when there is no such offer.
    pub async fn current_offer(&self, name: &str, wanted: &Offer, snapshot: &Snapshot) -> RpcResult<Option<Offer>> {
        let Some(live) = snapshot.offers.get(name) else { return Ok(None) };
        let mut current = Offer { application: live.application.clone(), ..wanted.clone() };
        if live.endpoints.len() != wanted.endpoints.len()
            || wanted.endpoints.iter().any(|it| !live.endpoints.contains(it))
        {
            current.endpoints.clone_from(&live.endpoints);
        }
        current.acl = self.current_access(name, &wanted.acl).await?;
        Ok(Some(current))
    }

    async fn current_access(
        &self,
        name: &str,
        wanted: &BTreeMap<String, String>,
    ) -> RpcResult<BTreeMap<String, String>> {
        if wanted.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (model, connection) = (self.link.model().await?, &self.link.controller.connection);
        let owner = if connection.version(OFFER.facade).await? >= Some(6) { "model-qualifier" } else { "owner-name" };
        let filter = json!({owner: model.entry.owner, "model-name": model.entry.name, "offer-name": name});
        let reply = connection.repeatable(OFFER.facade, "ListApplicationOffers", json!({"Filters": [filter]})).await?;
        let offer = reply["results"].items().iter().find(|offer| offer["offer-name"] == name).unwrap_or(&Value::Null);
        let rank = |level: &str| LEVELS.iter().position(|known| *known == level);
        let current = |(user, level): (&String, &String)| {
            let held = offer["users"].items().iter().find(|it| it["user"] == **user)?["access"].text();
            Some((user.clone(), if rank(held) >= rank(level) { level.clone() } else { held.into() }))
        };
        Ok(wanted.iter().filter_map(current).collect())
    }

    pub async fn apply_offer(&self, name: &str, wanted: &Offer) -> BackendResult<Written> {
        let current = self.current_offer(name, wanted, &*self.monitor.current().await?).await?;
        let (model, controller) = (self.link.model().await?, &self.link.controller);
        if current.as_ref().is_none_or(|it| it.application != wanted.application || it.endpoints != wanted.endpoints) {
            let offer = json!({
                "model-tag": tags::model(&model.entry.uuid), "owner-tag": tags::user(controller.user()),
                "application-name": wanted.application, "offer-name": name,
                "endpoints": wanted.endpoints.iter().map(|it| (it, it)).collect::<BTreeMap<_, _>>(),
            });
            controller.connection.item(OFFER, offer).await.map_err(early)?;
        }
        let held = match &current {
            Some(current) => current.acl.clone(),
            None => self.current_access(name, &wanted.acl).await?,
        };
        for (user, level) in wanted.acl.iter().filter(|(user, level)| held.get(*user) != Some(level)) {
            let url = model.entry.offer_url(name);
            let grant = json!({"user-tag": tags::user(user), "action": "grant", "access": level, "offer-url": url});
            controller.connection.item(ACCESS, grant).await?;
        }
        Ok(current.map_or(written(Change::Created, None), |current| updated_if(current != *wanted)))
    }

    pub async fn apply_saas(&self, name: &str, wanted: &Saas) -> BackendResult<Written> {
        match self.monitor.current().await?.saas.get(name) {
            Some(live) if live.life != Life::Alive => {
                Err(BackendError::retry(format!("an earlier saas \"{name}\" is still being removed")))
            }
            Some(live) if !is_same_offer(&wanted.url, &live.url) => Err(BackendError::fatal(format!(
                "{name} consumes {}, and cannot change to {} in place; remove it first",
                live.url, wanted.url
            ))),
            Some(_) => Ok(updated_if(false)),
            None => {
                let mut details = self.offer_details(&wanted.url).await?;
                details["application-alias"] = name.into();
                self.link.model().await?.connection.item(CONSUME, details).await?;
                Ok(written(Change::Created, None))
            }
        }
    }

    /// The offer as `Consume` takes it, from the controller that has it.
    async fn offer_details(&self, url: &str) -> BackendResult<Value> {
        let (model, offer) = split_url(url);
        let (controller, model) = match (&model.controller, model.name.is_empty()) {
            (None, false) => (self.link.controller.clone(), model),
            _ => self.controllers.open(model).map_err(|problem| BackendError::fatal(problem.message))?,
        };
        // A user may consume an offer of a model that they cannot see.
        let local_url = match controller.find(&model).await? {
            Some(entry) => entry.offer_url(offer),
            None => format!("{}/{}.{offer}", model.owner.as_deref().unwrap_or(controller.user()), model.name),
        };
        let params = json!({
            "offer-urls": {"offer-urls": [local_url], "bakery-version": 3}, "user-tag": tags::user(controller.user()),
        });
        let reply = controller.connection.repeatable(OFFER.facade, "GetConsumeDetails", params).await.map_err(early)?;
        let result = &reply["results"][0];
        RpcError::check(&result["error"]).map_err(early)?;
        // Only these are the same in all versions, between which offers may cross.
        let fields = ["source-model-tag", "offer-uuid", "offer-name", "application-description", "endpoints"];
        let mut details: Value = fields.into_iter().map(|key| (key, result["offer"][key].clone())).collect();
        details["macaroon"] = result["macaroon"].clone();
        details["offer-url"] = local_url.as_str().into();
        if controller.name != self.link.controller.name && result["external-controller"].is_object() {
            details["offer-url"] = format!("{}:{local_url}", controller.name).into();
            details["external-controller"] = result["external-controller"].clone();
            details["external-controller"]["controller-alias"] = controller.name.as_str().into();
        }
        Ok(details)
    }
}

/// The model and the name of the offer in `[controller:][owner/]model.offer`.
pub(crate) fn split_url(url: &str) -> (ModelName, &str) {
    let (model, offer) = url.rsplit_once('.').unwrap_or(("", url));
    (ModelName::parse(model), offer)
}

/// The input may leave out the controller and the owner, and may name the model by its uuid or not at all.
pub(super) fn is_same_offer(wanted: &str, live: &str) -> bool {
    let ((wanted_model, wanted), (live_model, live)) = (split_url(wanted), split_url(live));
    let is_unnamed = wanted_model.name.is_empty() || crate::client::is_uuid(&wanted_model.name);
    wanted == live && (is_unnamed || wanted_model.name == live_model.name)
}

//! Offers, and their use from other models.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, ErrorKind, Written};
use orchestrate_core::directives::AFTER;
use serde_json::{Value, json};

use super::deployer::{Deployer, updated_if, written};
use super::live::{self, Life};
use super::model_connection::OpenModel;
use super::records::{self, Grants, Notes};
use super::snapshot::Snapshot;
use crate::client::{Bulk, Controller, Lenient, ModelName, RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Offer, Saas};

const FACADE: &str = "ApplicationOffers";
const ACCESS: Bulk = Bulk { facade: FACADE, method: "ModifyOfferAccess", list: "changes" };
const CONSUME: Bulk = Bulk { facade: "Application", method: "Consume", list: "args" };
/// Each level includes those before it.
const LEVELS: [&str; 3] = ["read", "consume", "admin"];
/// Juju 4 lets this user read every offer, and lists it for none.
const EVERYONE: &str = "everyone@external";

/// Refuses the URL of an offer that neither exists nor is declared, once all of the run's models have been surveyed.
/// A saas that the user has told to wait for something is judged only when its turn comes.
pub(super) async fn check_consumable(deployer: &Deployer, applied: &[&Resource]) -> BackendResult<()> {
    let new = applied.iter().filter(|it| it.live.is_none() && !it.annotations.contains_key(AFTER));
    let wanted = Vec::from_iter(new.filter_map(|it| Saas::of(it)));
    let check = async |saas: &Saas| {
        let (controller, url) = locate(deployer, &saas.url).await?;
        if is_coming(&controller, &url) { Ok(()) } else { offer_details(deployer, &saas.url).await.map(drop) }
    };
    let outcomes = futures::future::join_all(wanted.iter().map(check)).await;
    outcomes.into_iter().filter_map(Result::err).find(|error| error.kind == ErrorKind::Final).map_or(Ok(()), Err)
}

/// The controller that has an offer, and the URL by which that knows it.
async fn locate(deployer: &Deployer, url: &str) -> BackendResult<(Arc<Controller>, String)> {
    let (model, offer) = split_url(url);
    let (controller, model) = match (&model.controller, model.name.is_empty()) {
        (None, false) => (deployer.link.controller.clone(), model),
        _ => deployer.controllers.open(model).map_err(|problem| BackendError::fatal(problem.message))?,
    };
    // A user may consume an offer of a model that they cannot see.
    let local_url = match controller.find(&model).await? {
        Some(entry) => entry.offer_url(offer),
        None => format!("{}/{}.{offer}", model.owner.as_deref().unwrap_or(controller.user()), model.name),
    };
    Ok((controller, local_url))
}

fn is_coming(controller: &Controller, url: &str) -> bool {
    lock(&controller.coming_offers).iter().any(|coming| is_same_offer(url, coming))
}

/// `wanted`, with the live value in each field that differs. None when there is no such offer.
pub(super) async fn current_offer(
    deployer: &Deployer,
    name: &str,
    wanted: &Offer,
    snapshot: &Snapshot,
) -> RpcResult<Option<Offer>> {
    let Some(live) = snapshot.offers.get(name) else { return Ok(None) };
    let mut current = Offer { application: live.application.clone(), ..wanted.clone() };
    if live.endpoints.len() != wanted.endpoints.len() || wanted.endpoints.iter().any(|it| !live.endpoints.contains(it))
    {
        current.endpoints.clone_from(&live.endpoints);
    }
    current.acl = current_access(deployer, name, wanted).await?.0;
    Ok(Some(current))
}

/// What the users of `wanted` hold, up to their wanted levels, and the offer's uuid.
async fn current_access(
    deployer: &Deployer,
    name: &str,
    wanted: &Offer,
) -> RpcResult<(BTreeMap<String, String>, String)> {
    if wanted.acl.is_empty() {
        return Ok(Default::default());
    }
    let (offers, connection) =
        (offers(deployer, "ListApplicationOffers", name).await?, &deployer.link.controller.connection);
    let offer = offers.iter().find(|offer| offer["offer-name"] == name).unwrap_or(&Value::Null);
    let (uuid, grants) = (offer["offer-uuid"].text(), grants(deployer, &wanted.application));
    let hides_everyone = connection.major_version().await? >= 4;
    let unlisted = hides_everyone.then(|| grants.everyone.get(uuid).map_or(LEVELS[0], String::as_str));
    let rank = |level: &str| LEVELS.iter().position(|known| *known == level);
    let current = |(user, level): (&String, &String)| {
        let listed = offer["users"].items().iter().find(|it| it["user"] == **user).map(|it| it["access"].text());
        let held = listed.or(unlisted.filter(|_| user == EVERYONE))?;
        Some((user.clone(), if rank(held) >= rank(level) { level.clone() } else { held.into() }))
    };
    Ok((wanted.acl.iter().filter_map(current).collect(), uuid.into()))
}

/// The model's offers with `part` in their names, as `method` describes them.
pub(super) async fn offers(deployer: &Deployer, method: &str, part: &str) -> RpcResult<Vec<Value>> {
    let (model, connection) = (deployer.link.model().await?, &deployer.link.controller.connection);
    let owner = if connection.version(FACADE).await? >= Some(6) { "model-qualifier" } else { "owner-name" };
    let filter = json!({owner: model.entry.owner, "model-name": model.entry.name, "offer-name": part});
    Ok(connection.repeatable(FACADE, method, json!({"Filters": [filter]})).await?["results"].items().to_vec())
}

fn grants(deployer: &Deployer, application: &str) -> Grants {
    records::decode(&deployer.notes(&tags::application(application)), records::GRANTS).unwrap_or_default()
}

pub(super) async fn apply_offer(deployer: &Deployer, name: &str, wanted: &Offer) -> BackendResult<Written> {
    let snapshot = deployer.look_after(&[Offer::name(name), Application::name(&wanted.application)]).await?;
    if !snapshot.applications.contains_key(&wanted.application) {
        return Err(BackendError::retry(format!("application \"{}\" not found", wanted.application)));
    }
    let current = current_offer(deployer, name, wanted, &snapshot).await?;
    if current.as_ref() == Some(wanted) {
        return Ok(updated_if(false));
    }
    let (model, controller) = (deployer.link.model().await?, &deployer.link.controller);
    let _turn = deployer.turn("application", &wanted.application).await;
    if current.as_ref().is_none_or(|it| it.application != wanted.application || it.endpoints != wanted.endpoints) {
        let offer = json!({
            "model-tag": tags::model(&model.entry.uuid), "owner-tag": tags::user(controller.user()),
            "application-name": wanted.application, "offer-name": name,
            "endpoints": wanted.endpoints.iter().map(|it| (it, it)).collect::<BTreeMap<_, _>>(),
        });
        model.lock.hold().await?;
        // The call takes a list, and since 3.6 refuses more than one entry in it.
        let reply = controller.connection.call(FACADE, "Offer", json!({"Offers": [offer]})).await?;
        RpcError::check(&reply["results"][0]["error"])?;
    }
    grant(deployer, &model, name, wanted).await?;
    Ok(current.map_or(written(Change::Created, None), |_| updated_if(true)))
}

async fn grant(deployer: &Deployer, model: &OpenModel, name: &str, wanted: &Offer) -> RpcResult<()> {
    let (connection, (held, uuid)) =
        (&deployer.link.controller.connection, current_access(deployer, name, wanted).await?);
    for (user, level) in wanted.acl.iter().filter(|(user, level)| held.get(*user) != Some(level)) {
        let url = model.entry.offer_url(name);
        let grant = json!({"user-tag": tags::user(user), "action": "grant", "access": level, "offer-url": url});
        model.lock.hold().await?;
        match connection.item(ACCESS, grant).await {
            Err(error) if !error.says("access or greater") => return Err(error),
            _ if user == EVERYONE && connection.major_version().await? >= 4 => {
                let mut grants = grants(deployer, &wanted.application);
                grants.everyone.insert(uuid.clone(), level.clone());
                let notes = Notes::from([(records::GRANTS.into(), records::encode(&grants))]);
                deployer.annotate(&tags::application(&wanted.application), notes).await?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) async fn apply_saas(deployer: &Deployer, name: &str, wanted: &Saas) -> BackendResult<Written> {
    match deployer.look_after(&[Saas::name(name)]).await?.saas.get(name) {
        Some(live) if live.life != Life::Alive => {
            Err(BackendError::retry(format!("an earlier saas \"{name}\" is still being removed")))
        }
        Some(live) if !is_same_offer(&wanted.url, &live.url) => Err(BackendError::fatal(cannot_change(live, wanted))),
        Some(_) => Ok(updated_if(false)),
        None => consume(deployer, name, wanted).await.map(|()| written(Change::Created, None)),
    }
}

async fn consume(deployer: &Deployer, name: &str, wanted: &Saas) -> BackendResult<()> {
    let mut details = offer_details(deployer, &wanted.url).await?;
    details["application-alias"] = name.into();
    deployer.link.model().await?.connection.item(CONSUME, details).await?;
    // Juju 4 also reports success when it does nothing, since the model has that offer under another name.
    let snapshot = deployer.look_again().await?;
    match alias_of(&wanted.url, &snapshot) {
        _ if snapshot.saas.contains_key(name) => Ok(()),
        Some(other) if other.life == Life::Alive => Err(BackendError::fatal(consumed_already(other))),
        Some(other) => Err(BackendError::retry(format!("the saas {} is still being removed", other.name))),
        None => Err(BackendError::retry("Juju accepted it, and does not show it")),
    }
}

/// The offer as `Consume` takes it, from the controller that has it.
pub(super) async fn offer_details(deployer: &Deployer, url: &str) -> BackendResult<Value> {
    let (controller, local_url) = locate(deployer, url).await?;
    // It names no user, since naming even oneself takes a superuser.
    let params = json!({"offer-urls": {"offer-urls": [local_url], "bakery-version": 3}});
    let early = |error: RpcError| match error.is_not_found() {
        true if is_coming(&controller, &local_url) => BackendError::retry(error.to_string()),
        true => BackendError::fatal(format!(
            "there is no offer {url} that {} may consume; `juju find-offers` lists them",
            controller.user()
        )),
        false => error.into(),
    };
    let reply = controller.connection.repeatable(FACADE, "GetConsumeDetails", params).await.map_err(early)?;
    let result = &reply["results"][0];
    RpcError::check(&result["error"]).map_err(early)?;
    // Only these are the same in all versions, between which offers may cross.
    let fields = ["source-model-tag", "offer-uuid", "offer-name", "application-description", "endpoints"];
    let mut details: Value = fields.into_iter().map(|key| (key, result["offer"][key].clone())).collect();
    details["macaroon"] = result["macaroon"].clone();
    details["offer-url"] = local_url.as_str().into();
    if controller.name != deployer.link.controller.name && result["external-controller"].is_object() {
        details["offer-url"] = format!("{}:{local_url}", controller.name).into();
        details["external-controller"] = result["external-controller"].clone();
        details["external-controller"]["controller-alias"] = controller.name.as_str().into();
    }
    Ok(details)
}

/// The saas under which the model has the offer.
pub(super) fn alias_of<'a>(url: &str, snapshot: &'a Snapshot) -> Option<&'a live::Saas> {
    snapshot.saas.values().find(|saas| is_same_offer(url, &saas.url))
}

pub(super) fn cannot_change(live: &live::Saas, wanted: &Saas) -> String {
    format!("{} consumes {}, and cannot change to {} in place", live.name, live.url, wanted.url)
}

pub(super) fn consumed_already(other: &live::Saas) -> String {
    format!("the model consumes {} as {}, and Juju 4 gives an offer only one name in a model", other.url, other.name)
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
    let same_owner = wanted_model.owner.zip(live_model.owner).is_none_or(|(wanted, live)| wanted == live);
    wanted == live && (is_unnamed || (wanted_model.name == live_model.name && same_owner))
}

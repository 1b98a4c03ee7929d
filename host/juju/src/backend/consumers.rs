//! Who is related to an application from another model, as far as the user may see.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::deployer::Deployer;
use super::model_connection::OpenModel;
use super::offers;
use super::snapshot::Snapshot;
use crate::client::{Lenient, RpcError, RpcResult, tags};

/// The first release that is known to show all of a model's offers to whoever may read the model.
const SHOWS_OFFERS_TO_READERS: (u64, u64, u64) = (4, 0, 10);

/// An application's relations through offers that status does not show.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hidden {
    Counted(u64),
    Unknown,
}

/// Status leaves those relations out for everybody, and shows offers only to admins. A unit's own list has them.
pub(super) async fn hidden_connections(
    deployer: &Deployer,
    model: &OpenModel,
    name: &str,
    snapshot: &Snapshot,
) -> RpcResult<Hidden> {
    if model.connection.is_admin().await? || !snapshot.applications.contains_key(name) {
        return Ok(Hidden::Counted(0));
    }
    let release = model.connection.release().await?;
    if let Some(unit) = snapshot.units_of(name).first() {
        let entities = json!({"entities": [{"tag": tags::unit(&unit.name)}]});
        let reply = model.connection.repeatable("Application", "UnitsInfo", entities).await?;
        let result = &reply["results"][0];
        match RpcError::check(&result["error"]) {
            Ok(()) => {
                let relations = result["result"]["relation-data"].items().iter();
                let ids = relations.filter_map(|it| it["relation-id"].count());
                return Ok(Hidden::Counted(ids.filter(|id| !snapshot.relation_ids.contains(id)).count() as u64));
            }
            Err(error) if release.0 >= 4 && !error.is_not_found() => return Err(error),
            Err(_) => {}
        }
    }
    let is_its = |offer: &Value| offer["application-name"] == name;
    let is_safe = match release {
        // These refuse to remove an application that has consumers.
        (..4, ..) => true,
        _ if release < SHOWS_OFFERS_TO_READERS => false,
        _ => !offers::offers(deployer, "FindApplicationOffers", "").await?.iter().any(is_its),
    };
    Ok(if is_safe { Hidden::Counted(0) } else { Hidden::Unknown })
}

/// In words, by offer.
pub(super) async fn consumers(deployer: &Deployer, snapshot: &Snapshot) -> RpcResult<HashMap<String, Vec<String>>> {
    if snapshot.offers.values().all(|offer| offer.connections == 0) {
        return Ok(HashMap::new());
    }
    let (offers, models) =
        futures::try_join!(offers::offers(deployer, "ListApplicationOffers", ""), deployer.link.controller.models())?;
    let consumer = |connection: &Value| {
        let tag = connection["source-model-tag"].text();
        match models.iter().find(|model| tags::model(&model.uuid) == tag) {
            Some(model) => format!("the model {}/{}", model.owner, model.name),
            None => format!("{tag} of {}", connection["username"].text()),
        }
    };
    let of_offer = |offer: &Value| offer["connections"].items().iter().map(consumer).collect();
    Ok(offers.iter().map(|offer| (offer["offer-name"].text().into(), of_offer(offer))).collect())
}

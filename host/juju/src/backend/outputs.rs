//! The values that an output asks a model for.

use super::deployer::Deployer;
use crate::client::{RpcResult, lock};
use crate::desired::Query;

/// None while the model lacks it.
pub(super) async fn answer(deployer: &Deployer, query: Query) -> RpcResult<Option<String>> {
    let Some(model) = deployer.link.find().await? else { return Ok(None) };
    let snapshot = deployer.monitor.current().await?;
    Ok(match query {
        Query::Part(part) => lock(&deployer.ledger).resolve(&[part], &snapshot).ok(),
        Query::ModelName => Some(model.entry.name.clone()),
        Query::OfferUrl(name) => {
            // Status shows offers only to admins.
            let may_exist = snapshot.offers.contains_key(&name) || !model.connection.is_admin().await?;
            may_exist.then(|| model.entry.offer_url(&name))
        }
    })
}

//! The calls that consume an offer, and give it up.

use serde_json::Value;

use super::{Call, name_in, non_empty, terms};
use crate::client::Lenient;
use crate::simulator::charm::{Endpoint, EndpointRole};
use crate::simulator::model::{Entity, Life, Saas};
use crate::simulator::workers::removal;
use crate::simulator::{Answer, done, each, not_found, refuse};

/// For an offer that the model has under any name, even one that is going, 4.0 succeeds and does nothing.
pub(super) fn consume(mut call: Call) -> Answer {
    let (params, user, is_v4, model) = (call.params, call.user, call.is_v4(), call.model()?);
    Ok(each(&params["args"], |params| {
        let (offer, source_model) = (params["offer-name"].text(), name_in("model", &params["source-model-tag"]));
        let name = non_empty(&params["application-alias"]).unwrap_or(offer);
        if is_v4 && model.saas.values().any(|it| params["offer-uuid"] == *it.offer_uuid) {
            return done();
        }
        let existing = model.saas.get(name).filter(|it| is_v4 || it.terminated.is_none());
        let taken = match (model.applications.contains_key(name), existing) {
            (false, None) => None,
            _ if is_v4 => Some(format!("application \"{name}\"")),
            (true, _) => Some(format!("local application with same name \"{name}\"")),
            (_, Some(it)) if it.source_model == source_model => return done(),
            _ => Some(format!("saas application called \"{name}\" from a different model")),
        };
        if let Some(what) = taken {
            return refuse("already exists", format!("{what} already exists"));
        }
        // An endpoint with no interface is one of a charm that the simulator does not know.
        let endpoint = |it: &Value| {
            let role = if it["role"] == "requirer" { EndpointRole::Requirer } else { EndpointRole::Provider };
            non_empty(&it["interface"]).map(|interface| Endpoint::new(it["name"].text(), role, interface))
        };
        let saas = Saas {
            url: params["offer-url"].text().into(),
            source_model: source_model.into(),
            offer: offer.into(),
            offer_uuid: params["offer-uuid"].text().into(),
            user: user.into(),
            endpoints: params["endpoints"].items().iter().map(endpoint).collect(),
            terminated: None,
            life: Life::Alive,
            created: model.clock.now,
        };
        model.saas.insert(name.into(), saas);
        model.journal.push(Entity::Other);
        done()
    }))
}

pub(super) fn destroy(mut call: Call) -> Answer {
    let (params, is_v4, model) = (call.params, call.is_v4(), call.model()?);
    Ok(each(&params["applications"], |params| {
        let name = name_in("application", &params["application-tag"]);
        if model.saas.contains_key(name) {
            removal::destroy_saas(model, name, terms(model, params));
        } else if !is_v4 {
            return Err(not_found(format!("saas application \"{name}\"")));
        }
        done()
    }))
}

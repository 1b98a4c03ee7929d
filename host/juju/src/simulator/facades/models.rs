//! The calls that add, list and destroy models.

use serde_json::{Value, json};

use super::clouds::{credentials_of, is_kubernetes, provider_type};
use super::{Call, blocks, model_config, name_in, non_empty, terms};
use crate::client::{Lenient, tags};
use crate::simulator::access::{self, user_in};
use crate::simulator::clock::timestamp;
use crate::simulator::model::Model;
use crate::simulator::settings::CLOUD;
use crate::simulator::workers::removal;
use crate::simulator::world::CONTROLLER_UUID;
use crate::simulator::{Answer, denied, done, each, not_found, refuse};

const FIRST_WITH_QUALIFIERS: u64 = 11;

fn summary(model: &Model, facade_version: u64) -> Value {
    let mut summary =
        json!({"name": model.name, "uuid": model.uuid, "type": if model.kubernetes { "caas" } else { "iaas" }});
    if facade_version >= FIRST_WITH_QUALIFIERS {
        summary["qualifier"] = model.owner.as_str().into();
    } else {
        summary["owner-tag"] = tags::user(&model.owner).into();
    }
    summary
}

/// Only an admin is told of other users.
fn details(call: &Call, model: &Model) -> Value {
    let users = model.access.iter().filter(|(user, _)| *user == call.user || call.world.administers(call.user, model));
    let user = |(user, access)| json!({"user": user, "display-name": "", "last-connection": null, "access": access});
    let mut details = summary(model, call.version);
    details["agent-version"] = model.version().number().into();
    details["controller-uuid"] = CONTROLLER_UUID.into();
    details["provider-type"] = provider_type(model.kubernetes).into();
    details["cloud-tag"] = format!("cloud-{}", model.cloud).into();
    details["cloud-region"] = model.region.as_str().into();
    details["cloud-credential-tag"] = model.credential.clone().into();
    details["life"] = model.life.name().into();
    details["status"] = json!({"status": model.status.name, "info": "", "since": model.status.since.map(timestamp)});
    details["users"] = users.map(user).collect();
    details
}

fn sees(call: &Call, user: &str, model: &Model) -> bool {
    call.world.users.is_superuser(user) || model.access.level(user).is_some()
}

pub(super) fn list(call: Call) -> Answer {
    let user = Some(user_in(&call.params["tag"])).filter(|user| !user.is_empty()).unwrap_or(call.user);
    if user != call.user && !call.world.users.is_superuser(call.user) {
        return denied();
    }
    let lingering = call.world.lingering.iter().map(|(_, model)| model);
    let models = call.world.models.values().chain(lingering).filter(|model| sees(&call, user, model));
    let entry = |model| json!({"model": summary(model, call.version), "last-connection": null});
    Ok(json!({"user-models": models.map(entry).collect::<Vec<_>>()}))
}

/// A model that has gone is refused as one that is not allowed.
pub(super) fn info(call: Call) -> Answer {
    Ok(each(&call.params["entities"], |entity| match call.world.model(name_in("model", &entity["tag"])) {
        Ok(model) if sees(&call, call.user, model) => Ok(json!({"result": details(&call, model)})),
        _ => denied(),
    }))
}

pub(super) fn create(call: Call) -> Answer {
    let (params, name, users) = (call.params, call.params["name"].text(), &call.world.users);
    let owner = non_empty(&params["qualifier"]).unwrap_or(user_in(&params["owner-tag"]));
    let cloud = params["cloud-tag"].text().strip_prefix("cloud-");
    let grants = users.clouds.get(cloud.unwrap_or(CLOUD));
    let may_add = owner == call.user && grants.is_some_and(|it| it.allow(owner, access::CLOUD, "add-model"));
    if !may_add && !users.is_superuser(call.user) {
        return denied();
    }
    if call.world.models.values().any(|model| model.name == name && model.owner == owner) {
        let message = match call.is_v4() {
            true => format!("model {owner}/{name} already exists"),
            false => format!("failed to create new model: model \"{name}\" for {owner} already exists"),
        };
        return refuse("already exists", message);
    }
    let is_added = call.world.settings.added_clouds.iter().any(|it| Some(it.as_str()) == cloud);
    let credential = non_empty(&params["credential"]).map(String::from);
    let is_missing = |tag: &&String| is_added && !credentials_of(&call, owner, cloud.unwrap_or(CLOUD)).contains(tag);
    if let Some(tag) = credential.as_ref().filter(is_missing) {
        return Err(not_found(format!("cloud credential \"{tag}\"")).during("getting credential"));
    } else if is_added && credential.is_none() {
        let context = "failed to create config: provider config preparation failed: validating cloud spec";
        return refuse("not supported", format!("{context}: \"empty\" auth-type not supported"));
    }
    let config = model_config::checked(&params["config"], call.world.version())
        .map_err(|it| it.during(format!("setting model config for model \"{name}\"")))?;
    let expected = call.world.expected_types.get(name).copied();
    let model = call.world.add_model(name, owner, None, cloud.map_or(expected == Some(true), is_kubernetes));
    (model.presumes, model.credential) = (expected.is_some(), credential);
    cloud.into_iter().for_each(|cloud| model.cloud = cloud.into());
    non_empty(&params["region"]).into_iter().for_each(|region| model.region = region.into());
    model.configure(config);
    let uuid = model.uuid.clone();
    Ok(details(&call, call.world.model(&uuid)?))
}

/// 4.0 destroys attached storage whatever `destroy-storage` says.
pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["models"], |params| {
        let (uuid, is_v4) = (name_in("model", &params["model-tag"]), call.is_v4());
        let model = match call.world.model(uuid) {
            Ok(model) if call.world.administers(call.user, model) => model,
            Ok(_) => return denied(),
            Err(_) if is_v4 => return refuse("", "invoking getDB: database not found"),
            Err(_) => return Err(not_found(format!("model \"{uuid}\""))),
        };
        blocks::check(model, blocks::DESTROY)?;
        if !is_v4 && params["destroy-storage"].is_null() && model.storage.values().any(|it| model.is_detachable(it)) {
            let context = "initiating destroy model operation: failed to destroy model";
            let message = format!("{context}: model contains persistent storage");
            return refuse("controller/model has persistent storage", message);
        }
        let (offers, terms) = (Vec::from_iter(model.offers.keys().cloned()), terms(model, params));
        offers.iter().for_each(|offer| call.world.withdraw_offer(uuid, offer));
        removal::destroy(call.world.model_mut(uuid)?, terms);
        done()
    }))
}

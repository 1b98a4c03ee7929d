//! The calls about whole models: their life, config, annotations and storage.

use serde_json::{Value, json};

use super::conversation::Call;
use super::machines::{destroy_with_contents, without_nulls};
use super::model::{Entity, Model};
use super::settings::Version;
use super::world::CONTROLLER_UUID;
use super::{Answer, done, each, not_found, refuse};
use crate::client::{Lenient, tags};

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

fn details(model: &Model, facade_version: u64) -> Value {
    let mut details = summary(model, facade_version);
    details["agent-version"] = model.clock.settings.version.number().into();
    details["controller-uuid"] = CONTROLLER_UUID.into();
    details["cloud-tag"] = format!("cloud-{}", model.cloud).into();
    details["life"] = if model.dying { "dying" } else { "alive" }.into();
    details
}

pub(super) fn list(call: Call) -> Answer {
    let entry = |model| json!({"model": summary(model, call.version), "last-connection": null});
    Ok(json!({"user-models": call.world.models.values().map(entry).collect::<Vec<_>>()}))
}

pub(super) fn info(call: Call) -> Answer {
    Ok(each(&call.params["entities"], |entity| {
        let model = call.world.model(entity["tag"].text().trim_start_matches("model-"))?;
        Ok(json!({"result": details(model, call.version)}))
    }))
}

/// Every cloud exists, and its name tells its type.
pub(super) fn is_kubernetes(cloud: &str) -> bool {
    cloud.contains("k8s") || cloud.contains("kube")
}

pub(super) fn create(call: Call) -> Answer {
    let (params, name) = (call.params, call.params["name"].text());
    let owner = params["qualifier"].as_str().unwrap_or(params["owner-tag"].text().trim_start_matches("user-"));
    if call.world.models.values().any(|model| model.name == name && model.owner == owner) {
        return refuse(
            "already exists",
            format!("failed to create new model: model \"{name}\" for {owner} already exists"),
        );
    }
    let cloud = params["cloud-tag"].text().strip_prefix("cloud-");
    let kubernetes = cloud.map_or(call.world.expected_types.get(name) == Some(&true), is_kubernetes);
    let model = call.world.add_model(name, owner, None, kubernetes);
    cloud.into_iter().for_each(|cloud| model.cloud = cloud.into());
    params["region"].as_str().into_iter().for_each(|region| model.region = region.into());
    model.config.extend(params["config"].as_object().cloned().unwrap_or_default());
    Ok(details(model, call.version))
}

pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["models"], |params| {
        let model = call.world.model_mut(params["model-tag"].text().trim_start_matches("model-"))?;
        if params["destroy-storage"].is_null() && model.storage.values().any(|storage| storage.persistent) {
            return refuse("controller/model has persistent storage", "model contains persistent storage");
        }
        model.dying = true;
        model.journal.push(Entity::Other);
        for name in model.applications.keys().cloned().collect::<Vec<_>>() {
            model.destroy_application(&name, params["destroy-storage"].is_true(), params["force"].is_true());
        }
        model.machines.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| destroy_with_contents(model, id));
        done()
    }))
}

pub(super) fn config(mut call: Call) -> Answer {
    let settings =
        call.model()?.config.iter().map(|(key, value)| (key.clone(), json!({"value": value, "source": "model"})));
    Ok(json!({"config": settings.collect::<Value>()}))
}

pub(super) fn set_config(mut call: Call) -> Answer {
    let config = call.params["config"].as_object().cloned().unwrap_or_default();
    call.model()?.config.extend(config);
    done()
}

pub(super) fn set_constraints(mut call: Call) -> Answer {
    call.model()?.constraints = without_nulls(&call.params["constraints"]);
    done()
}

fn check_entity(model: &Model, tag: &str) -> Answer<()> {
    let exists = match tag.split_once('-') {
        Some(("model", uuid)) => uuid == model.uuid,
        Some(("machine", id)) => model.machines.contains_key(&id.replace('-', "/")),
        Some(("application", name)) => model.applications.contains_key(name),
        _ => false,
    };
    if exists { Ok(()) } else { Err(not_found(tag)) }
}

pub(super) fn annotations(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["entities"], |entity| {
        let tag = entity["tag"].text();
        let mut result = json!({"entity": tag, "annotations": model.annotations.get(tag), "error": {}});
        if let Err(refused) = check_entity(model, tag) {
            result["error"]["error"] = refused.to_json();
        }
        Ok(result)
    }))
}

/// Unlike other bulk calls, it answers only the items that fail. Juju 4 drops the annotations that are not given.
pub(super) fn annotate(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let reply = each(&params["annotations"], |item| {
        let tag = item["entity"].text();
        check_entity(model, tag)?;
        if let Some((key, _)) = item["annotations"].entries().find(|(key, _)| key.contains('.')) {
            return refuse("", format!("cannot update annotations on {tag}: invalid key \"{key}\""));
        }
        let annotations = model.annotations.entry(tag.into()).or_default();
        if model.clock.settings.version == Version::V4 {
            annotations.clear();
        }
        annotations.extend(item["annotations"].entries().map(|(key, value)| (key.clone(), value.text().into())));
        annotations.retain(|_, value| !value.is_empty());
        done()
    });
    Ok(json!({"results": reply["results"].items().iter().filter(|it| it.get("error").is_some()).collect::<Vec<_>>()}))
}

pub(super) fn storage(mut call: Call) -> Answer {
    let details = call.model()?.storage.iter().map(|(id, storage)| {
        json!({
            "storage-tag": format!("storage-{}", id.replace('/', "-")), "kind": 2, "persistent": storage.persistent,
            "owner-tag": storage.unit.as_deref().map(tags::unit).unwrap_or_default(),
            "status": {"status": if storage.unit.is_some() { "attached" } else { "detached" }, "info": "", "since": null},
        })
    });
    Ok(json!({"results": [{"result": details.collect::<Vec<_>>()}]}))
}

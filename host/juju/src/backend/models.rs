//! Creates a model, or changes its settings.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendResult, Change, Written};
use serde_json::json;

use super::credentials::Credentials;
use super::deployer::{Deployer, notes_for, updated_if, written};
use super::model_connection::OpenModel;
use super::records::{self, Given};
use super::wire::option_text;
use super::{drift, given, keys, membership};
use crate::client::{RpcResult, tags};
use crate::desired::{Constraints, Model};

const FIRST_WITH_QUALIFIERS: u64 = 11;

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Model) -> BackendResult<Written> {
    let created = deployer.link.find().await?.is_none();
    if created {
        create(deployer, wanted).await?;
    }
    let model = deployer.link.model().await?;
    let tag = tags::model(&model.entry.uuid);
    futures::try_join!(membership::record(deployer, &[], &[]), given::record_deployments(deployer))?;
    let current = current(deployer, &model, wanted).await?;
    let ignored = wanted.common.ignore_changes.iter().filter(|_| !created);
    let goal = drift::leaving(wanted, &current, ignored);
    let given = Given { names: wanted.config.keys().cloned().collect(), ..Given::default() };
    given::note(deployer, &tag, &given).await?;
    configure(deployer, &model, &current.config, &goal.config).await?;
    if goal.constraints != current.constraints {
        let params = json!({"application": "", "constraints": goal.constraints});
        model.connection.repeatable("ModelConfig", "SetModelConstraints", params).await?;
    }
    let mut notes = notes_for(resource, &goal.annotations);
    notes.insert(records::OPTIONS.into(), records::encode(&given));
    let differs = current != goal || deployer.changes_keep(resource, &tag);
    deployer.annotate(&tag, notes).await?;
    Ok(if created { written(Change::Created, None) } else { updated_if(differs) })
}

async fn configure(
    deployer: &Deployer,
    model: &OpenModel,
    current: &BTreeMap<String, String>,
    goal: &BTreeMap<String, String>,
) -> RpcResult<()> {
    let mut config = goal.clone();
    config.retain(|key, value| current.get(key) != Some(value));
    if let Some(wanted) = config.remove(keys::SETTING) {
        keys::add_missing(model, deployer.link.controller.user(), &wanted).await?;
    }
    if !config.is_empty() {
        model.connection.repeatable("ModelConfig", "ModelSet", json!({"config": config})).await?;
    }
    let dropped: Vec<&String> = current.keys().filter(|key| !goal.contains_key(*key)).collect();
    if !dropped.is_empty() {
        model.connection.repeatable("ModelConfig", "ModelUnset", json!({"keys": dropped})).await?;
    }
    Ok(())
}

async fn create(deployer: &Deployer, wanted: &Model) -> BackendResult<()> {
    let controller = &deployer.link.controller;
    let owner = deployer.link.owner();
    let mut config = wanted.config.clone();
    if controller.connection.major_version().await? >= 4 {
        config.remove(keys::SETTING);
    }
    let mut params = json!({"name": deployer.link.name.name, "config": config, "region": wanted.region});
    if controller.connection.version("ModelManager").await? >= Some(FIRST_WITH_QUALIFIERS) {
        params["qualifier"] = owner.into();
    } else {
        params["owner-tag"] = tags::user(owner).into();
    }
    let (cloud, credential) =
        Credentials { link: &deployer.link, controllers: &deployer.controllers }.choose(wanted).await?;
    (params["cloud-tag"], params["credential"]) = (cloud.into(), credential.into());
    Ok(controller.connection.call("ModelManager", "CreateModel", params).await.map(drop)?)
}

/// `wanted`, with the live value in each field that differs and can be changed in place, and with the settings
/// that it has dropped.
pub(super) async fn current(deployer: &Deployer, model: &OpenModel, wanted: &Model) -> RpcResult<Model> {
    let read = model.connection.repeatable("ModelConfig", "ModelGet", json!({}));
    let (reply, constraints) = futures::try_join!(read, model.constraints())?;
    let (live, notes) = (&reply["config"], deployer.notes(&tags::model(&model.entry.uuid)));
    let setting = |(key, wanted): (&String, &String)| {
        let live = live.get(key)?.get("value")?;
        let same = drift::is_same_option(&wanted.as_str().into(), live);
        Some((key.clone(), if same { wanted.clone() } else { option_text(live) }))
    };
    let mut config: BTreeMap<String, String> = wanted.config.iter().filter_map(setting).collect();
    let Given { names, .. } = given::recorded(deployer, &tags::model(&model.entry.uuid));
    let dropped = names.iter().filter(|key| !wanted.config.contains_key(*key) && live[key]["source"] == "model");
    config.extend(dropped.map(|key| (key.clone(), option_text(&live[key]["value"]))));
    config.remove(keys::SETTING);
    if let Some(text) = wanted.config.get(keys::SETTING) {
        let missing = keys::missing(model, deployer.link.controller.user(), text).await?;
        let held: Vec<&str> = text.lines().filter(|line| !missing.contains(line)).collect();
        config.insert(keys::SETTING.into(), if missing.is_empty() { text.clone() } else { held.join("\n") });
    }
    let current = |wanted| drift::current_constraints(wanted, constraints, &[]);
    Ok(Model {
        config,
        constraints: wanted.constraints.as_ref().map(current),
        annotations: drift::current_annotations(&wanted.annotations, &notes),
        ..wanted.clone()
    })
}

impl OpenModel {
    pub async fn constraints(&self) -> RpcResult<Constraints> {
        let reply = self.connection.repeatable("ModelConfig", "GetModelConstraints", json!({})).await?;
        Ok(reply["constraints"].as_object().cloned().unwrap_or_default())
    }

    /// The model's constraints, where Juju stores them among those of each new application, as 4.0 does.
    pub async fn inherited_constraints(&self) -> RpcResult<Constraints> {
        if self.connection.major_version().await? >= 4 { self.constraints().await } else { Ok(Constraints::new()) }
    }
}

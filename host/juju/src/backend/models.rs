//! Creates a model, or changes its settings.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use serde_json::json;

use super::drift;
use super::link::OpenModel;
use super::session::{Session, notes_for, updated_if, written};
use super::wire::option_text;
use crate::client::{RpcResult, tags};
use crate::desired::Model;

const FIRST_WITH_QUALIFIERS: u64 = 11;

impl Session {
    pub async fn apply_model(&self, resource: &Resource, wanted: &Model) -> BackendResult<Written> {
        let created = self.link.find().await?.is_none();
        if created {
            self.create_model(wanted).await?;
        }
        let model = self.link.model().await?;
        self.record(&[], &[]).await?;
        let current = self.current_model(&model, wanted).await?;
        let ignored = wanted.common.ignore_changes.iter().filter(|_| !created);
        let goal = drift::leaving(wanted, &current, ignored);
        let changed = goal.config.iter().filter(|(key, value)| current.config.get(*key) != Some(value));
        let config: BTreeMap<_, _> = changed.collect();
        if !config.is_empty() {
            model.connection.repeatable("ModelConfig", "ModelSet", json!({"config": config})).await?;
        }
        if goal.constraints != current.constraints {
            let params = json!({"application": "", "constraints": goal.constraints});
            model.connection.repeatable("ModelConfig", "SetModelConstraints", params).await?;
        }
        self.annotate(&tags::model(&model.entry.uuid), notes_for(resource, &goal.annotations)).await?;
        Ok(if created { written(Change::Created, None) } else { updated_if(current != goal) })
    }

    async fn create_model(&self, wanted: &Model) -> BackendResult<()> {
        let controller = &self.link.controller;
        let owner = self.link.name.owner.as_deref().unwrap_or(controller.user());
        let mut params = json!({"name": self.link.name.name, "config": wanted.config, "region": wanted.region});
        if controller.connection.version("ModelManager").await? >= Some(FIRST_WITH_QUALIFIERS) {
            params["qualifier"] = owner.into();
        } else {
            params["owner-tag"] = tags::user(owner).into();
        }
        params["cloud-tag"] = wanted.cloud.as_ref().map(|cloud| format!("cloud-{cloud}")).into();
        if let Some(credential) = &wanted.credential {
            let cloud = wanted.cloud.as_ref().ok_or_else(|| BackendError::fatal("a credential needs a cloud"))?;
            let parts = [cloud, owner, credential].map(|part| part.replace('_', "%5f"));
            params["credential"] = format!("cloudcred-{}", parts.join("_")).into();
        }
        controller.connection.call("ModelManager", "CreateModel", params).await?;
        Ok(())
    }

    /// `wanted`, with the live value in each field that differs and can be changed in place.
    pub async fn current_model(&self, model: &OpenModel, wanted: &Model) -> RpcResult<Model> {
        let read = |method| model.connection.repeatable("ModelConfig", method, json!({}));
        let (config, constraints) = futures::try_join!(read("ModelGet"), read("GetModelConstraints"))?;
        let setting = |(key, wanted): (&String, &String)| {
            let live = config["config"].get(key)?.get("value")?;
            let same = drift::is_same_option(&wanted.as_str().into(), live);
            Some((key.clone(), if same { wanted.clone() } else { option_text(live) }))
        };
        Ok(Model {
            config: wanted.config.iter().filter_map(setting).collect(),
            constraints: wanted
                .constraints
                .as_ref()
                .map(|it| drift::current_constraints(it, &constraints["constraints"])),
            annotations: drift::current_annotations(&wanted.annotations, &self.notes(&tags::model(&model.entry.uuid))),
            ..wanted.clone()
        })
    }
}

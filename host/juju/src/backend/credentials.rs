//! The cloud credential of a new model, found as `juju add-model` finds it.

use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};
use orchestrate_core::{Intent, Problem, Resource};
use serde_json::{Value, json};

use super::Controllers;
use super::model_connection::ModelConnection;
use super::snapshot::Snapshot;
use crate::client::{Lenient, RpcError, tags};
use crate::desired::{Desired, Model};

pub(super) struct Credentials<'a> {
    pub link: &'a ModelConnection,
    pub controllers: &'a Controllers,
}

impl Credentials<'_> {
    /// Why a model that the input makes could not be made.
    pub async fn check(&self, resources: &[Resource], snapshot: &Snapshot) -> Option<Problem> {
        let mut present = resources.iter().filter(|it| it.intent == Intent::Present && snapshot.model.is_none());
        let (resource, model) = present.find_map(|it| Some((it, Model::of(it).filter(|it| !it.common.existing)?)))?;
        let error = self.choose(&model).await.err().filter(|error| error.kind == ErrorKind::Final)?;
        Some(Problem::error(format!("{}: {}", resource.name, error.message)).at(resource.origin.clone()))
    }

    /// The tags of the cloud and of the credential. What is None is left to the controller.
    pub async fn choose(&self, wanted: &Model) -> BackendResult<(Option<String>, Option<String>)> {
        let (connection, owner) = (&self.link.controller.connection, self.link.owner());
        let named = wanted.cloud.as_deref().map(tags::cloud);
        if let (Some(cloud), Some(name)) = (&wanted.cloud, &wanted.credential) {
            return Ok((named, Some(tags::credential(cloud, owner, name))));
        }
        let Some((tag, details)) = self.cloud(named.clone()).await? else {
            return match wanted.credential {
                Some(_) => Err(BackendError::fatal("a credential needs a cloud")),
                None => Ok((None, None)),
            };
        };
        let cloud = tag.strip_prefix("cloud-").unwrap_or_default();
        let chosen = |credential: String| Ok((Some(tag.clone()), Some(credential)));
        if let Some(name) = &wanted.credential {
            return chosen(tags::credential(cloud, owner, name));
        }
        if details["auth-types"].items().iter().any(|it| it == "empty") {
            return Ok((named, None));
        }
        let params = json!({"user-clouds": [{"user-tag": tags::user(owner), "cloud-tag": tag}]});
        let reply = &connection.repeatable("Cloud", "UserCredentials", params).await?["results"][0];
        RpcError::check(&reply["error"])?;
        let held: Vec<&str> = reply["result"].items().iter().map(Lenient::text).collect();
        if let [only] = held[..] {
            return chosen(only.into());
        }
        let default = match self.controllers {
            Controllers::Configured(configuration, _) => configuration.default_credential(cloud),
            Controllers::Single(..) => Ok(None),
        };
        let default = default.map_err(|problem| BackendError::fatal(problem.message))?;
        let default = default.map(|name| tags::credential(cloud, owner, &name));
        if let Some(default) = default.filter(|it| held.contains(&it.as_str())) {
            return chosen(default);
        }
        // The controller gives its owner the credential that it was bootstrapped with.
        if (named.is_none() || details["is-controller-cloud"].is_true()) && connection.is_admin().await? {
            return Ok((named, None));
        }
        let names: Vec<_> = held.iter().map(|it| it.rsplit('_').next().unwrap_or(it).replace("%5f", "_")).collect();
        Err(BackendError::fatal(match &names[..] {
            [] => format!(
                "the controller has no credential of {owner} for the cloud {cloud}; `juju update-credential {cloud} \
                 NAME --controller {0}` uploads one of the client's, and `juju add-credential {cloud} --controller \
                 {0}` makes one",
                self.link.controller.name
            ),
            _ => format!("{owner} has several credentials for {cloud}; set `credential` to {}", names.join(" or ")),
        }))
    }

    /// With no tag, the controller's own cloud, or else the only one that the user may use.
    async fn cloud(&self, tag: Option<String>) -> BackendResult<Option<(String, Value)>> {
        let connection = &self.link.controller.connection;
        let Some(tag) = tag else {
            let reply = connection.repeatable("Cloud", "Clouds", json!({})).await?;
            let mut clouds: Vec<_> = reply["clouds"].entries().map(|(tag, it)| (tag.clone(), it.clone())).collect();
            if clouds.len() > 1 {
                clouds.retain(|(_, details)| details["is-controller-cloud"].is_true());
            }
            return Ok(clouds.pop());
        };
        let reply = &connection.repeatable("Cloud", "Cloud", json!({"entities": [{"tag": tag}]})).await?["results"][0];
        RpcError::check(&reply["error"]).map_err(|error| match error.is_not_found() {
            true => BackendError::fatal(format!("{error}; `juju clouds` lists those on which you may add a model")),
            false => error.into(),
        })?;
        Ok(Some((tag, reply["cloud"].clone())))
    }
}

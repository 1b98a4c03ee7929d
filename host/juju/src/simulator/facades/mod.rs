//! The calls of Juju's API, and who may make each.

mod actions;
mod annotations;
mod applications;
mod blocks;
mod charms;
mod clouds;
mod deploy;
mod keys;
mod machines;
mod model_config;
mod models;
mod offers;
mod options;
mod refresh;
mod relations;
mod resources;
mod saas;
pub(super) mod secrets;
mod spaces;
mod storage;
mod units;
mod uploads;
mod users;

use std::time::Duration;

pub(super) use clouds::is_kubernetes;
use serde_json::{Value, json};
pub(super) use uploads::upload;

use super::access::MODEL;
use super::model::Model;
use super::settings::Version;
use super::workers::Terms;
use super::world::World;
use super::{Answer, denied, done, refuse, views};
use crate::client::Lenient;

/// One request, and the world that it acts on.
pub(super) struct Call<'a> {
    pub world: &'a mut World,
    /// The uuid of the socket's model; empty on the controller's.
    pub model: &'a str,
    pub user: &'a str,
    /// That of the facade.
    pub version: u64,
    pub params: &'a Value,
    /// An earlier write has a record that this one needs.
    pub collided: bool,
    /// When its reply is sent.
    pub ends: Duration,
}

/// What a call asks of its user in the socket's model.
#[derive(Clone, Copy)]
enum Need {
    /// Or it judges by itself.
    Nothing,
    /// Read access, or a superuser.
    Look,
    /// From here to `Remove`, being a superuser does not do.
    Read,
    Write,
    /// Write access, and no block in the way.
    Change,
    Remove,
    /// Admin access, or a superuser.
    Admin,
}

impl Call<'_> {
    fn model(&mut self) -> Answer<&mut Model> {
        self.world.model_mut(self.model)
    }

    fn is_v4(&self) -> bool {
        self.world.version() == Version::V4
    }

    fn check(&self, need: Need) -> Answer<()> {
        let model = || self.world.model(self.model);
        let has = |level| model().map(|it| it.access.allow(self.user, MODEL, level));
        let is_allowed = match need {
            Need::Nothing => true,
            Need::Look => has("read")? || self.world.users.is_superuser(self.user),
            Need::Read => has("read")?,
            Need::Write | Need::Change | Need::Remove => has("write")?,
            Need::Admin => self.world.administers(self.user, model()?),
        };
        match need {
            _ if !is_allowed => denied(),
            Need::Change => blocks::check(model()?, blocks::CHANGE),
            Need::Remove => blocks::check(model()?, blocks::REMOVE),
            _ => Ok(()),
        }
    }
}

pub(super) fn dispatch(facade: &str, method: &str, call: Call) -> Answer {
    use Need::*;
    let version = call.version;
    let (need, handler): (Need, fn(Call) -> Answer) = match (facade, method) {
        ("Pinger", "Ping") => (Nothing, |_| done()),
        ("Action", "Actions") => (Look, actions::get),
        ("Action", "EnqueueOperation") => (Write, actions::enqueue),
        ("Action", "ListOperations") => (Look, actions::list),
        ("Annotations", "Get") => (Nothing, annotations::get),
        ("Annotations", "Set") => (Nothing, annotations::set),
        ("Application", "AddRelation") => (Change, relations::add),
        ("Application", "AddUnits") => (Change, units::add),
        ("Application", "ApplicationsInfo") => (Nothing, applications::info),
        ("Application", "Consume") => (Change, saas::consume),
        ("Application", "Deploy") => (Change, deploy::deploy),
        ("Application", "DeployFromRepository") if version >= 19 => (Change, deploy::from_repository),
        ("Application", "DestroyApplication") => (Remove, applications::destroy),
        ("Application", "DestroyConsumedApplications") => (Remove, saas::destroy),
        ("Application", "DestroyRelation") => (Remove, relations::destroy),
        ("Application", "DestroyUnit") => (Remove, units::destroy),
        ("Application", "Expose") => (Change, applications::expose),
        ("Application", "Get") => (Read, applications::get),
        ("Application", "GetCharmURLOrigin") => (Read, charms::url_and_origin),
        ("Application", "GetConstraints") => (Read, applications::constraints),
        ("Application", "MergeBindings") => (Change, spaces::merge_bindings),
        ("Application", "ResolveUnitErrors") => (Change, units::resolve),
        ("Application", "ScaleApplications") => (Change, units::scale),
        ("Application", "SetCharm") => (Change, refresh::set_charm),
        ("Application", "SetConfigs") => (Change, options::set),
        ("Application", "SetConstraints") => (Change, applications::set_constraints),
        ("Application", "Unexpose") => (Change, applications::unexpose),
        ("Application", "UnitsInfo") => (Read, units::info),
        ("Application", "UnsetApplicationsConfig") => (Change, options::reset),
        ("ApplicationOffers", "DestroyOffers") => (Nothing, offers::destroy),
        ("ApplicationOffers", "FindApplicationOffers") => (Nothing, offers::find),
        ("ApplicationOffers", "GetConsumeDetails") => (Nothing, offers::details),
        ("ApplicationOffers", "ListApplicationOffers") => (Nothing, offers::list),
        ("ApplicationOffers", "ModifyOfferAccess") => (Nothing, offers::modify_access),
        ("ApplicationOffers", "Offer") => (Nothing, offers::offer),
        ("Block", "List") => (Read, blocks::list),
        ("Block", "SwitchBlockOff") => (Write, blocks::switch_off),
        ("Block", "SwitchBlockOn") => (Write, blocks::switch_on),
        ("Charms", "AddCharm") => (Write, charms::add),
        ("Charms", "CharmInfo") => (Look, charms::info),
        ("Charms", "ResolveCharms") => (Look, charms::resolve),
        ("Client", "FullStatus") => {
            (Look, |call| Ok(views::full_status(call.world, call.world.model(call.model)?, call.user)))
        }
        ("Client", "StatusHistory") => (Look, |call| Ok(views::history(call.world.model(call.model)?, call.params))),
        ("Cloud", "Cloud") => (Nothing, clouds::get),
        ("Cloud", "Clouds") => (Nothing, clouds::list),
        ("Cloud", "ModifyCloudAccess") => (Nothing, clouds::modify_access),
        ("Cloud", "UserCredentials") => (Nothing, clouds::credentials),
        ("Controller", "ModifyControllerAccess") => (Nothing, users::modify_controller_access),
        ("KeyManager", "AddKeys") => (Admin, keys::add),
        ("KeyManager", "DeleteKeys") => (Admin, keys::delete),
        ("KeyManager", "ListKeys") => (Look, keys::list),
        ("MachineManager", "AddMachines") => (Change, machines::add),
        ("MachineManager", "DestroyMachineWithParams") => (Remove, machines::destroy),
        ("ModelConfig", "GetModelConstraints") => (Look, model_config::constraints),
        ("ModelConfig", "ModelGet") => (Look, model_config::get),
        ("ModelConfig", "ModelSet") => (Change, model_config::set),
        ("ModelConfig", "ModelUnset") => (Change, model_config::unset),
        ("ModelConfig", "SetModelConstraints") => (Change, model_config::set_constraints),
        ("ModelManager", "CreateModel") => (Nothing, models::create),
        ("ModelManager", "DestroyModels") => (Nothing, models::destroy),
        ("ModelManager", "ListModels") => (Nothing, models::list),
        ("ModelManager", "ModelInfo") => (Nothing, models::info),
        ("ModelManager", "ModifyModelAccess") => (Nothing, users::modify_model_access),
        ("Resources", "AddPendingResources") => (Look, resources::add_pending),
        ("Resources", "ListResources") => (Look, resources::list),
        ("Secrets", "CreateSecrets") => (Write, secrets::create),
        ("Secrets", "GrantSecret") => (Write, |call| secrets::change_access(call, true)),
        ("Secrets", "ListSecrets") if call.params["show-secrets"].is_true() => (Admin, secrets::list),
        ("Secrets", "ListSecrets") => (Look, secrets::list),
        ("Secrets", "RemoveSecrets") => (Write, secrets::remove),
        ("Secrets", "RevokeSecret") => (Write, |call| secrets::change_access(call, false)),
        ("Secrets", "UpdateSecrets") => (Write, secrets::update),
        ("Spaces", "CreateSpaces") => (Admin, spaces::create),
        ("Spaces", "ListSpaces") => (Look, spaces::list),
        ("Storage", "CreatePool") => (Write, storage::create_pools),
        ("Storage", "ListFilesystems") => (Look, storage::filesystems),
        ("Storage", "ListPools") => (Look, storage::pools),
        ("Storage", "ListStorageDetails") => (Look, storage::list),
        ("Storage", "ListVolumes") => (Look, storage::volumes),
        ("Storage", "Remove") => (Remove, storage::remove),
        ("Storage", "RemovePool") => (Write, storage::remove_pools),
        ("Storage", "UpdatePool") => (Write, storage::update_pools),
        ("UserManager", "AddUser") => (Nothing, users::add),
        ("UserManager", "RemoveUser") => (Nothing, users::remove),
        _ if call.is_v4() => {
            let message = format!("unknown method \"{method}\" at version {version} for facade type \"{facade}\"");
            return refuse("not implemented", message);
        }
        _ => {
            let message = format!("no such request - method {facade}({version}).{method} is not implemented");
            return refuse("not implemented", message);
        }
    };
    call.check(need)?;
    handler(call)
}

/// The name in a tag of this kind.
fn name_in<'a>(kind: &str, tag: &'a Value) -> &'a str {
    tag.text().strip_prefix(kind).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default()
}

fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn without_nulls(object: &Value) -> Value {
    let set = object.entries().filter(|(_, value)| !value.is_null());
    Value::Object(set.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// The model's constraints, with those that are given in their place.
fn with_model_constraints(model: &Model, given: &Value) -> Value {
    let mut merged = without_nulls(&model.constraints);
    without_nulls(given).entries().for_each(|(name, value)| merged[name] = value.clone());
    merged
}

/// Those of a removal. With force and no `max-wait`, 4.0 does not wait at all, and earlier versions a minute.
fn terms(model: &Model, params: &Value) -> Terms {
    let usual = if model.version() == Version::V4 { 0.0 } else { 1.0 };
    let minutes = params["max-wait"].as_u64().map_or(usual, |it| Duration::from_nanos(it).as_secs_f64() / 60.0);
    let patience = params["force"].is_true().then(|| model.timing().force.mul_f64(minutes));
    Terms { destroy_storage: params["destroy-storage"].is_true(), patience }
}

fn entities(tags: impl IntoIterator<Item = String>) -> Value {
    tags.into_iter().map(|tag| json!({"tag": tag})).collect()
}

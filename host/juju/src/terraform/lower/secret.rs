//! `juju_secret` and `juju_access_secret`.

use orchestrate_core::pointer_to;
use orchestrate_hcl::{EvalError, Piece, Result, Value};

use super::arguments::Instance;
use super::drafts::Drafts;
use super::parts;
use crate::desired::naming::check_application_name;
use crate::desired::{Common, Grant, Secret};
use crate::terraform::late::Late;
use crate::terraform::schema::{given, secret_label};

pub(super) fn lower(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let (model, label) =
        (instance.model()?, instance.blame("name", secret_label(&instance.address, instance.arguments))?);
    let value_version = instance.read("value_wo_version", Value::integer)?;
    let argument = match ["value", "value_wo"].map(|name| given(instance.arguments, name).is_some()) {
        [true, false] => "value",
        [false, true] if value_version.is_some() => "value_wo",
        [false, true] => return instance.blame("value_wo", Err("it needs `value_wo_version`".into())),
        _ => return instance.blame("value", Err("either it or `value_wo` is required".into())),
    };
    let mut sensitive = instance.sensitive_fields();
    let value = instance.map(argument, |key, value| {
        let parts = parts::of(value, instance, drafts)?;
        parts::hide(&parts, &pointer_to("/value", key), true, &mut sensitive);
        Ok(parts)
    })?;
    if value.is_empty() {
        return instance.blame(argument, Err("Juju takes no secret without an entry".into()));
    }
    let body = Secret {
        id: instance
            .module
            .plan
            .state
            .borrow()
            .attribute(&instance.address, "secret_id")
            .map(|it| Secret::id_in(it).into()),
        value,
        value_version: value_version.filter(|_| argument == "value_wo"),
        description: instance.text("info")?.unwrap_or_default(),
        ..Secret::default()
    };
    drafts.add(instance, &model, &label, &body).sensitive = sensitive.pointers;
    Ok(())
}

pub(super) fn lower_access(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let model = instance.model()?;
    let secret_name = instance.read("secret_id", |id| match id.pieces()?.last().and_then(Piece::placeholder) {
        Some(Late::SecretId { model: own, name }) if *own == model => Ok(name.to_string()),
        Some(Late::SecretId { name, .. }) => Err(format!("secret/{name} is in another model").into()),
        _ => {
            let id = Secret::id_in(&id.text()?).to_owned();
            // It is printed as a name, so it must not be a value that was put there by mistake.
            if id.len() != 20 || !id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'v')) {
                return Err("it is not the id of a secret, such as coj8mulh8b41e8nv6p90".into());
            }
            let common = Common { existing: true, ..Common::default() };
            drafts.add(instance, &model, &id, &Secret { common, ..Secret::default() });
            Ok(id)
        }
    })?;
    let secret_name = instance.blame("secret_id", secret_name.ok_or("it is required".into()))?;
    let name = |item: &Value| {
        let name = item.text()?.to_string();
        check_application_name(&name).map(|()| name).map_err(EvalError::from)
    };
    let applications =
        instance.read("applications", |set| set.members()?.iter().map(name).collect::<Result<Vec<_>>>())?;
    let applications = applications.filter(|all| !all.is_empty()).ok_or("at least one is required".into());
    for application in instance.blame("applications", applications)? {
        let name = Grant::name_for(&secret_name, &application);
        let (secret_name, listed_by) = (secret_name.clone(), instance.address.clone());
        drafts.add(instance, &model, &name, &Grant { secret_name, application, listed_by, ..Grant::default() });
    }
    Ok(())
}

//! `juju_application`: an application, its units, and the containers that its placement asks for.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::pointer_to;
use orchestrate_hcl::{Environment, EvalError, Result, Value};

use super::arguments::{Instance, base, comma_list, text};
use super::drafts::Drafts;
use super::parts;
use super::placement::{Target, targets};
use crate::desired::naming::MOST_UNITS;
use crate::desired::{Application, Charm, CharmResource, Exposure, Machine, SensitiveFields, Unit};
use crate::terraform::late::Late;
use crate::terraform::schema::{Arguments, given};

pub(super) fn lower(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let (model, charm) = (instance.model()?, charm(instance)?);
    let name = instance.name()?;
    let mut sensitive = instance.sensitive_fields();
    let mut body = Application {
        charm,
        constraints: instance.constraints()?,
        bindings: instance.read("endpoint_bindings", bindings)?.unwrap_or_default(),
        storage: instance.map("storage_directives", |_, directive| Ok(directive.text()?.parse()?))?,
        resources: resources(instance, &mut sensitive)?,
        expose: instance.block("expose", exposure)?,
        trust: instance.switch("trust")?,
        ..Application::default()
    };
    body.resources.retain(|_, resource| !resource.is_latest());
    (body.options, body.late_options) = parts::map(instance, "config", "options", &mut sensitive, drafts)?;
    instance.blame("config", body.lift_trust().map_err(EvalError::from))?;
    let mut places = size(instance, &model, &mut body)?;
    places.resize(body.units, Target::Anywhere);
    drafts.add(instance, &model, &name, &body).sensitive = sensitive.pointers;
    for (position, target) in places.iter().enumerate() {
        let machine = target.key(instance, &model, drafts).or_else(|| {
            (*target != Target::Anywhere).then(|| {
                let (base, constraints) = (body.charm.base.clone(), body.constraints.clone());
                let mut machine = Machine { implied: true, base, constraints, ..Machine::default() };
                let key = format!("{name}.{position}");
                target.place(&key, &mut machine, instance, &model, drafts);
                drafts.add(instance, &model, &key, &machine);
                key
            })
        });
        let unit = Unit { application: name.clone(), position, machine, ..Unit::default() };
        drafts.add(instance, &model, &format!("{name}/{position}"), &unit);
        instance.check_memory()?;
    }
    Ok(())
}

/// Sets the number of units, and returns where they go. Arguments that exclude each other are for the rules to refuse.
fn size(instance: &Instance, model: &str, body: &mut Application) -> Result<Vec<Target>> {
    let units = instance.read("units", |units| {
        Ok(Some(units.count()?)
            .filter(|count| *count <= MOST_UNITS)
            .ok_or(format!("it is more than the limit of {MOST_UNITS}"))?)
    })?;
    let machines = instance.read("machines", |set| machines(set, model))?;
    let placement =
        instance.read("placement", |text| targets(text, Some(model)))?.filter(|targets| !targets.is_empty());
    // Modules pass an empty set for "none", beside `units`.
    let machines = machines.filter(|targets| !targets.is_empty());
    let set = [("units", units.is_some()), ("machines", machines.is_some()), ("placement", placement.is_some())];
    body.sized_by = set.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into()).collect();
    body.units = machines.as_ref().map(Vec::len).or(units).unwrap_or(1);
    Ok(machines.or(placement).unwrap_or_default())
}

fn machines(set: &Value, model: &str) -> Result<Vec<Target>> {
    if set.members()?.len() > MOST_UNITS {
        return Err(format!("it has more than the limit of {MOST_UNITS} items").into());
    }
    let (mut machines, mut seen) = (Vec::new(), BTreeSet::new());
    for item in set.members()? {
        let target = Target::parse(item, Some(model))?;
        if !target.is_machine() {
            return Err(
                EvalError::invalid("it takes the ids of machines").hint("declare a container as a juju_machine")
            );
        }
        if seen.insert(target.clone()) {
            machines.push(target);
        }
    }
    Ok(machines)
}

fn charm(instance: &Instance) -> Result<Charm> {
    let name = |block: &Arguments| {
        Ok::<_, EvalError>(text(block, "name")?.ok_or("`name` is required")?.trim_start_matches("ch:").to_owned())
    };
    let in_store = instance.block("charm", |block| {
        let (name, channel) = (name(block)?, text(block, "channel")?);
        let newest = Late::NewestRevision { charm: (*name).into(), channel: channel.as_deref().unwrap_or("").into() };
        let revision = given(block, "revision").filter(|revision| **revision != newest.clone().into());
        let revision = revision.map(Value::integer).transpose().map_err(|fault| fault.within("revision"))?;
        // The provider writes -1 for the newest.
        let revision = revision.and_then(|revision| revision.try_into().ok());
        Ok(Charm { name, path: None, channel, revision, base: base(block)? })
    })?;
    let local = instance.block("local_charm", |block| {
        let path = instance.module.folder().join(text(block, "path")?.ok_or("`path` is required")?);
        let path = path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(Charm { name: name(block)?, path: Some(path), base: base(block)?, ..Charm::default() })
    })?;
    instance.blame("charm", in_store.xor(local).ok_or("one `charm` or `local_charm` block is required".into()))
}

fn bindings(list: &Value) -> Result<BTreeMap<String, String>> {
    let binding = |item: &Value| {
        let item = item.entries()?;
        Ok((text(item, "endpoint")?.unwrap_or_default(), text(item, "space")?.ok_or("each binding needs a `space`")?))
    };
    list.members()?.iter().map(binding).collect()
}

fn exposure(block: &Arguments) -> Result<BTreeMap<String, Exposure>> {
    let exposure = Exposure { spaces: comma_list(block, "spaces")?, cidrs: comma_list(block, "cidrs")? };
    let mut endpoints = comma_list(block, "endpoints")?;
    if endpoints.is_empty() && exposure != Exposure::default() {
        endpoints.push(String::new());
    }
    Ok(endpoints.into_iter().map(|endpoint| (endpoint, exposure.clone())).collect())
}

fn resources(instance: &Instance, sensitive: &mut SensitiveFields) -> Result<BTreeMap<String, CharmResource>> {
    let logins = instance.map("registry_credentials", |_, login| {
        Ok((text(login.entries()?, "username")?, text(login.entries()?, "password")?))
    })?;
    instance.map("resources", |name, value| {
        let reference = value.text()?.to_string();
        if let Ok(revision) = reference.parse() {
            return Ok(CharmResource::Revision(revision));
        }
        // A login for `registry.example` must not go to `registry.example.org`.
        let covers = |prefix: &str| {
            reference.strip_prefix(prefix.trim_end_matches('/')).is_some_and(|rest| rest.starts_with(['/', ':', '@']))
        };
        let (username, password) =
            logins.iter().rfind(|(prefix, _)| covers(prefix)).map(|(_, login)| login.clone()).unwrap_or_default();
        if let Some(password) = &password {
            let parent = format!("{}/image", pointer_to("/resources", name));
            sensitive.consider(&parent, "password", &password.as_str().into(), true);
        }
        Ok(CharmResource::Image { reference, username, password })
    })
}

//! Models, machines, integrations, offers, storage pools, SSH keys and the data sources.

use orchestrate_core::directives::{PREFIX, TIMEOUT};
use orchestrate_hcl::{EvalError, Result, Value};

use super::arguments::{Instance, base, comma_list, text};
use super::drafts::Drafts;
use super::placement::Target;
use crate::desired::naming::{check_application_name, check_endpoint_name};
use crate::desired::{
    Application, Common, End, Machine, Model, Offer, Pool, Relation, Saas, Secret, SshKey, Storage, fingerprint,
};
use crate::terraform::schema::{Arguments, given, machine_key, model_itself, offer_at};

pub(super) fn lower(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let common = Common { existing: true, ..Common::default() };
    match instance.declared.kind.as_str() {
        "juju_model" => model(instance, drafts)?,
        "juju_machine" => machine(instance, drafts)?,
        "juju_integration" => integration(instance, drafts)?,
        "juju_offer" => offer(instance, drafts)?,
        "juju_storage_pool" => pool(instance, drafts)?,
        "juju_ssh_key" => {
            let payload = instance.required("payload")?.trim().to_owned();
            let name = fingerprint(&payload).filter(|_| !payload.contains('\n'));
            let name = instance.blame("payload", name.ok_or("it is not one public SSH key".into()))?;
            drafts.add(instance, &instance.model()?, &name, &SshKey { payload, ..SshKey::default() });
        }
        "data.juju_secret" => {
            drafts.add(
                instance,
                &instance.model()?,
                &instance.required("name")?,
                &Secret { common, ..Secret::default() },
            );
        }
        "data.juju_storage_pool" => {
            drafts.add(instance, &instance.model()?, &instance.required("name")?, &Pool { common, ..Pool::default() });
        }
        "data.juju_model" => {
            let target =
                instance.blame("name", model_itself(instance.arguments, instance.module.plan.settings.model))?;
            let name = target.rsplit(['/', ':']).next().unwrap_or_default();
            drafts.add(instance, &target, name, &Model { common, ..Model::default() });
        }
        "data.juju_application" => {
            let body = Application { common, ..Application::default() };
            drafts.add(instance, &instance.model()?, &instance.name()?, &body);
        }
        "data.juju_machine" => {
            let model = instance.model()?;
            instance.read("machine_id", |id| Ok(Target::parse(id, Some(&model))?.key(instance, &model, drafts)))?;
        }
        // Consuming an offer, or deploying a charm, is what shows that it exists.
        _ => {}
    }
    Ok(())
}

fn refuse(instance: &Instance, name: &str, why: &str) -> Result<()> {
    instance.text(name)?.map_or(Ok(()), |_| instance.blame(name, Err(EvalError::invalid(why))))
}

fn model(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    refuse(instance, "target_controller", "orchestrate does not deploy through JAAS")?;
    let name = instance.required("name")?;
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.starts_with('-') || !name.chars().all(fits) {
        return instance.blame("name", Err("a model's name has lower-case letters, digits and dashes".into()));
    }
    let cloud = instance.block("cloud", |cloud| Ok((text(cloud, "name")?, text(cloud, "region")?)))?;
    let (cloud, region) = cloud.unwrap_or_default();
    let mut sensitive = instance.sensitive_fields();
    let body = Model {
        cloud,
        region,
        credential: instance.text("credential")?,
        config: instance.strings("config", &mut sensitive)?,
        constraints: instance.constraints()?,
        annotations: instance.strings("annotations", &mut sensitive)?,
        ..Model::default()
    };
    let timeout = timeout(instance)?;
    let draft = drafts.add(instance, &name, &name, &body);
    draft.sensitive = sensitive.pointers;
    draft.annotations.extend(timeout);
    Ok(())
}

fn timeout(instance: &Instance) -> Result<Option<(String, String)>> {
    let limit = instance.block("timeouts", |timeouts| text(timeouts, "create"))?.flatten();
    Ok(limit.map(|limit| (TIMEOUT.to_owned(), limit)))
}

fn machine(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    refuse(instance, "ssh_address", "orchestrate cannot enrol a machine over SSH; add it with `juju add-machine`")?;
    let (model, key) = (instance.model()?, machine_key(&instance.address));
    let mut sensitive = instance.sensitive_fields();
    let disks = instance.text("disks")?.unwrap_or_default();
    let disks = disks.split_whitespace().map(|disk| disk.parse::<Storage>().map_err(EvalError::from));
    let (id, former) = {
        let state = instance.module.plan.state.borrow();
        (state.attribute(&instance.address, "machine_id").map(Into::into), state.former_addresses(&instance.address))
    };
    let mut body = Machine {
        id,
        former_keys: former.iter().map(|address| machine_key(address)).collect(),
        base: instance.blame("base", base(instance.arguments))?,
        constraints: instance.constraints()?,
        disks: instance.blame("disks", disks.collect())?,
        annotations: instance.strings("annotations", &mut sensitive)?,
        wait_for_hostname: instance.switch("wait_for_hostname")?,
        ..Machine::default()
    };
    let target = instance.read("placement", |placement| match Target::parse(placement, Some(&model))? {
        target if target.is_machine() => {
            Err(EvalError::invalid("it names a machine").hint("write lxd:ID for a container"))
        }
        target => Ok(target),
    })?;
    target.inspect(|target| target.place(&key, &mut body, instance, &model, drafts));
    let mut controls = std::mem::take(&mut body.annotations);
    body.annotations = controls.extract_if(.., |name, _| !name.starts_with(PREFIX)).collect();
    controls.extend(timeout(instance)?);
    let draft = drafts.add(instance, &model, &key, &body);
    draft.sensitive = sensitive.pointers;
    draft.annotations.extend(controls);
    Ok(())
}

fn integration(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let model = instance.model()?;
    let ends = instance.read("application", |blocks| {
        blocks
            .members()?
            .iter()
            .map(|block| end(block.entries()?, instance, &model, drafts))
            .collect::<Result<Vec<_>>>()
    })?;
    let ends =
        <[End; 2]>::try_from(ends.unwrap_or_default()).map_err(|_| "exactly two such blocks are required".into());
    let mut ends = instance.blame("application", ends)?;
    ends.sort();
    if ends[0].application == ends[1].application {
        return instance.blame("application", Err(format!("both ends are named {}", ends[0].application).into()));
    }
    let via = instance.blame("via", comma_list(instance.arguments, "via"))?;
    let body = Relation { ends: ends.clone(), via, ..Relation::default() };
    drafts.add(instance, &model, "", &body).ends = Some(ends);
    Ok(())
}

fn end(block: &Arguments, instance: &Instance, model: &str, drafts: &mut Drafts) -> Result<End> {
    let endpoint = text(block, "endpoint")?;
    endpoint.as_deref().map(check_endpoint_name).transpose()?;
    let Some(url) = given(block, "offer_url").filter(|url| **url != Value::from("")) else {
        let application = text(block, "name")?.ok_or("each end needs a `name` or an `offer_url`")?;
        check_application_name(&application)?;
        return Ok(End { application, endpoint, saas: false });
    };
    let in_url = url.text().ok().and_then(|url| Some(url.rsplit_once('.')?.1.split_once(':')?.1.to_owned()));
    let (application, mut url) = offer_at(url)?;
    if let Some(controller) = text(block, "offering_controller")?.filter(|_| !url.contains(':')) {
        url = format!("{controller}:{url}");
    }
    drafts.add(instance, model, &application, &Saas { url, ..Saas::default() });
    Ok(End { application, endpoint: endpoint.or(in_url), saas: true })
}

fn offer(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let listed =
        instance.read("endpoints", |set| set.members()?.iter().map(|it| Ok(it.text()?.to_string())).collect())?;
    let mut endpoints: Vec<String> = listed.unwrap_or_default();
    endpoints.extend(instance.text("endpoint")?);
    endpoints.sort();
    endpoints.dedup();
    if endpoints.is_empty() {
        return instance.blame("endpoints", Err("at least one is required".into()));
    }
    instance
        .blame("endpoints", endpoints.iter().try_for_each(|it| check_endpoint_name(it)).map_err(EvalError::from))?;
    let application = instance.required("application_name")?;
    instance.blame("application_name", check_application_name(&application).map_err(EvalError::from))?;
    let body = Offer { application, endpoints, ..Offer::default() };
    drafts.add(instance, &instance.model()?, &instance.name()?, &body);
    Ok(())
}

fn pool(instance: &Instance, drafts: &mut Drafts) -> Result<()> {
    let name = instance.required("name")?;
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_?".contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(fits) {
        return instance.blame("name", Err("a pool's name has a letter, and then letters, digits and dashes".into()));
    }
    let mut sensitive = instance.sensitive_fields();
    let (provider, attributes) =
        (instance.required("storage_provider")?, instance.strings("attributes", &mut sensitive)?);
    let body = Pool { provider, attributes, ..Pool::default() };
    drafts.add(instance, &instance.model()?, &name, &body).sensitive = sensitive.pointers;
    Ok(())
}

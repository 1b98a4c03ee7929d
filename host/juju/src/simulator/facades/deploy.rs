//! The two calls that deploy an application: of a charm that the model holds, and straight from the store.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::charms::{base_in, check_base, source};
use super::options::Changes;
use super::{Call, non_empty, resources, spaces, storage, units, with_model_constraints, without_nulls};
use crate::client::Lenient;
use crate::simulator::charm::Charm;
use crate::simulator::model::{Application, CharmSource, Model, Progress};
use crate::simulator::settings::{ARCHITECTURE, Version};
use crate::simulator::store::{Release, Wanted, split_charm_url};
use crate::simulator::workers::charms;
use crate::simulator::workers::pods;
use crate::simulator::{Answer, Refused, done, each, not_found, refuse, views};

/// What both calls carry, under keys of their own.
struct DeployArguments<'a> {
    name: &'a str,
    /// As YAML, and as a map of texts.
    options: [&'a Value; 2],
    constraints: &'a Value,
    bindings: &'a Value,
    storage: &'a Value,
    units: u64,
    placement: &'a Value,
}

impl DeployArguments<'_> {
    fn prepare(&self, model: &mut Model, charm: Arc<Charm>, source: CharmSource) -> Answer<Application> {
        let (name, is_v4) = (self.name, model.version() == Version::V4);
        let cannot = |refused: Refused| refused.during(format!("cannot add application \"{name}\""));
        let validating =
            "preparing application args: validating create application args: validating application config";
        let options = Changes::read(model, &charm, name, self.options, true);
        let options = options.map_err(|it| if is_v4 { it.during(validating) } else { it })?;
        let mut constraints = without_nulls(self.constraints);
        if !charm.subordinate {
            constraints = if is_v4 { with_model_constraints(model, &constraints) } else { constraints };
            constraints["arch"] = non_empty(&constraints["arch"]).unwrap_or(&source.architecture).into();
        } else if constraints.entries().next().is_some() {
            return refuse("", "subordinate application must be deployed without constraints");
        } else if self.units > 0 {
            return refuse("", "subordinate application must be deployed without units");
        }
        match (model.applications.contains_key(name), model.saas.contains_key(name)) {
            (false, false) => {}
            _ if is_v4 => return refuse("", format!("creating application \"{name}\": application already exists")),
            (true, _) => return refuse("already exists", "application already exists").map_err(cannot),
            _ => return refuse("", "saas application with same name already exists").map_err(cannot),
        }
        if !model.life.is_alive() {
            return refuse("", format!("model \"{}\" is dying", model.name)).map_err(cannot);
        }
        if model.kubernetes && !self.placement.items().is_empty() {
            return refuse("not valid", "placement directives on k8s models not valid").map_err(cannot);
        }
        let mut application = Application::new(charm.clone(), source, model.clock.now);
        application.constraints = constraints;
        application.bindings = spaces::bind(model, &charm, &application.bindings, self.bindings)?;
        application.stores = storage::directives(model, &charm, self.storage).map_err(cannot)?;
        for id in self.placement.items().iter().filter(|it| it["scope"] == "#").map(|it| it["directive"].text()) {
            units::check_machine(model, &application, id, &format!("cannot deploy to machine {id}")).map_err(cannot)?;
        }
        options.apply(&mut application);
        Ok(application)
    }

    fn commit(&self, model: &mut Model, application: Application, ends: Duration) -> Answer<()> {
        let url = application.source.url.clone();
        charms::add_application(model, self.name, application);
        charms::note_deployment(model, &url, ends);
        if model.kubernetes {
            pods::create_pods(model, self.name, self.units);
            return Ok(());
        }
        units::place(model, self.name, self.units, self.placement).map(drop)
    }
}

pub(super) fn deploy(mut call: Call) -> Answer {
    let (params, ends, model) = (call.params, call.ends, call.model()?);
    Ok(each(&params["applications"], |params| {
        let name = params["application"].text();
        deploy_held(model, params, ends).map_err(|it| match model.version() {
            Version::V2 => it,
            _ => it.during(format!("cannot deploy \"{name}\"")),
        })?;
        done()
    }))
}

fn deploy_held(model: &mut Model, params: &Value, ends: Duration) -> Answer<()> {
    let request = DeployArguments {
        name: params["application"].text(),
        options: [&params["config-yaml"], &params["config"]],
        constraints: &params["constraints"],
        bindings: &params["endpoint-bindings"],
        storage: &params["storage"],
        units: params["num-units"].as_u64().unwrap_or_default(),
        placement: &params["placement"],
    };
    let source = source(params["charm-url"].text(), &params["charm-origin"]);
    let charm = charms::charm_to_take(model, &source.url)?;
    if model.version() == Version::V4 && charm.resources.len() != params["resources"].entries().count() {
        return refuse("", "not all pending resources for charm provided");
    }
    if !params["Force"].is_true() {
        check_base(&charm, &source.base)?;
    }
    let mut application = request.prepare(model, charm, source)?;
    application.resources = resources::claim(model, &params["resources"])?;
    request.commit(model, application, ends)
}

pub(super) fn from_repository(mut call: Call) -> Answer {
    let args = call.params["Args"].items();
    let deploy = |params: &Value| {
        deploy_released(&mut call, params)
            .unwrap_or_else(|it| json!({"Errors": [it.to_json()], "Info": {}, "PendingResourceUploads": null}))
    };
    Ok(json!({"Results": args.iter().map(deploy).collect::<Vec<_>>()}))
}

fn deploy_released(call: &mut Call, params: &Value) -> Answer {
    let Release { charm, source, .. } = choose_release(call, params)?;
    let (ends, model) = (call.ends, call.model()?);
    let trust = if params["Trust"].is_true() { json!({"trust": true}) } else { Value::Null };
    let request = DeployArguments {
        name: non_empty(&params["ApplicationName"]).unwrap_or(&charm.name),
        options: [&params["ConfigYAML"], &trust],
        constraints: &params["Cons"],
        bindings: &params["endpoint-bindings"],
        storage: params.get("Storage").unwrap_or(&params["storage"]),
        units: if charm.subordinate { 0 } else { params["num-units"].as_u64().unwrap_or(1) },
        placement: &params["Placement"],
    };
    let mut application = request.prepare(model, charm.clone(), source.clone())?;
    let uploads = resources::register(&mut application, &params["resources"]);
    if !params["DryRun"].is_true() {
        charms::add_charm(model, &source.url, charm.clone());
        request.commit(model, application, ends)?;
    }
    let info = json!({
        "name": request.name, "revision": source.revision, "channel": source.channel,
        "architecture": source.architecture, "base": views::base(&source.base),
    });
    Ok(json!({"Errors": null, "Info": info, "PendingResourceUploads": Some(uploads).filter(|it| !it.is_empty())}))
}

/// The base is the one that is asked for, that of the machines, the model's default, Juju's own, or the charm's first.
fn choose_release(call: &Call, params: &Value) -> Answer<Release> {
    let model = call.world.model(call.model)?;
    let constraints = with_model_constraints(model, &params["Cons"]);
    let (mut base, mut architecture) = (base_in(params), non_empty(&constraints["arch"]).unwrap_or(ARCHITECTURE));
    if let Some(placed) = platform_of_machines(model, &params["Placement"])? {
        if let Some(asked) = base.as_deref().map(|base| (architecture, base)).filter(|asked| *asked != placed) {
            let show =
                |(architecture, base): (&str, &str)| format!("\"{architecture}/{}/stable\"", base.replace('@', "/"));
            let message =
                format!("base from placements, {}, does not match requested base {}", show(placed), show(asked));
            return refuse("", message);
        }
        (architecture, base) = (placed.0, Some(placed.1.into()));
    }
    let base = base.or_else(|| model.default_base());
    if base.is_none() && constraints["image-id"].is_string() {
        return refuse("forbidden", "base must be explicitly provided when image-id constraint is used forbidden");
    }
    let (name, numbered) = split_charm_url(params["CharmName"].text());
    let (channel, revision) = (params["channel"].text(), params["revision"].as_u64().or(numbered));
    let wanted = Wanted { name, channel, revision, base: base.as_deref(), architecture };
    let mut release = call.world.store.select(&wanted, model.version())?;
    let usual = model.version().default_base();
    if base.is_none() && release.charm.bases.iter().any(|it| it == usual) {
        release.source.base = usual.into();
    }
    if !params["force"].is_true() {
        check_base(&release.charm, &release.source.base)?;
    }
    Ok(release)
}

/// The architecture and the base of the machines that are named. Only a running one has its hardware recorded.
fn platform_of_machines<'a>(model: &'a Model, placements: &Value) -> Answer<Option<(&'a str, &'a str)>> {
    let mut platform = None;
    for id in placements.items().iter().filter(|it| it["scope"] == "#").map(|it| it["directive"].text()) {
        let machine = model.machines.get(id);
        let machine = machine.ok_or_else(|| not_found(format!("verifying machine for placement: machine {id}")))?;
        if machine.progress < Progress::Running {
            return match model.version() {
                Version::V4 => refuse("", format!("machine \"{id}\" has no saved architecture")),
                _ => refuse("", format!("machine \"{id}\" not started, please retry when started")),
            };
        }
        let own = (machine.architecture.as_str(), machine.base.as_str());
        if !machine.base.is_empty() && *platform.get_or_insert(own) != own {
            return refuse("bad request", "bases of existing placement machines do not match each other");
        }
    }
    Ok(platform)
}

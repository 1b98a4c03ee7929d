//! The calls that deploy, read, change and remove applications.

use std::sync::Arc;

use orchestrate_core::Source;
use orchestrate_input::Scalars;
use serde_json::{Map, Value, json};

use super::charm::{Charm, Role};
use super::conversation::Call;
use super::machines::{check_provisioned, place_units, without_nulls};
use super::model::{Application, CharmSource, Entity, Model};
use super::{Answer, done, each, not_found, refuse, relations, store, views};
use crate::client::Lenient;

pub(super) fn name_in(tag: &Value) -> &str {
    tag.text().strip_prefix("application-").unwrap_or_default()
}

pub(super) fn deploy(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["applications"], |params| {
        let (name, url) = (params["application"].text(), params["charm-url"].text());
        let charm = model.charms.get(url).cloned().ok_or_else(|| not_found(format!("charm \"{url}\"")))?;
        let units = params["num-units"].as_u64().unwrap_or_default();
        if charm.subordinate && units > 0 {
            return refuse("", "subordinate application must be deployed without units");
        }
        let mut application = Application::new(charm, store::source(url, &params["charm-origin"]));
        application.set_options(&options_in(&params["config-yaml"], name))?;
        application.set_options(&params["config"])?;
        application.configure(&params["constraints"], &params["endpoint-bindings"], &params["storage"])?;
        application.resources = store::claim_resources(model, &params["resources"])?;
        add(model, name, application)?;
        place_units(model, name, units, &params["placement"])?;
        done()
    }))
}

pub(super) fn deploy_from_repository(mut call: Call) -> Answer {
    let args = call.params["Args"].items();
    let deploy = |params: &Value| match deploy_one(&mut call, params) {
        Ok(info) => json!({"Errors": null, "Info": info, "PendingResourceUploads": null}),
        Err(refused) => json!({"Errors": [refused.to_json()], "Info": {}, "PendingResourceUploads": null}),
    };
    Ok(json!({"Results": args.iter().map(deploy).collect::<Vec<_>>()}))
}

fn deploy_one(call: &mut Call, params: &Value) -> Answer {
    let charm = call.world.charm(store::name_in_url(params["CharmName"].text()));
    let model = call.model()?;
    check_provisioned(model, &params["Placement"])?;
    let placed = model.machines.get(params["Placement"][0]["directive"].text()).map(|machine| machine.base.clone());
    let base = store::base_in(params).or(placed);
    let source = store::release(&charm.name, params["channel"].text(), params["revision"].as_u64(), base);
    let name = Some(params["ApplicationName"].text()).filter(|name| !name.is_empty()).unwrap_or(&charm.name);
    let mut application = Application::new(charm.clone(), source.clone());
    application.trust = params["Trust"].is_true();
    application.set_options(&options_in(&params["ConfigYAML"], name))?;
    let storage = params.get("Storage").unwrap_or(&params["storage"]);
    application.configure(&params["Cons"], &params["endpoint-bindings"], storage)?;
    application.resources = store::resources_at(&params["resources"]);
    if !params["DryRun"].is_true() {
        add(model, name, application)?;
        model.charms.insert(source.url.clone(), charm.clone());
        let units = if charm.subordinate { 0 } else { params["num-units"].as_u64().unwrap_or(1) };
        place_units(model, name, units, &params["Placement"])?;
    }
    Ok(json!({
        "name": name, "revision": source.revision, "channel": source.channel, "architecture": "amd64",
        "base": views::base(&source.base),
    }))
}

fn options_in(yaml: &Value, application: &str) -> Value {
    let (documents, _) = orchestrate_input::documents(&Source::from_text("config", yaml.text()), Scalars::Typed);
    documents.first().map(|document| document.value[application].clone()).unwrap_or_default()
}

pub(super) fn add(model: &mut Model, name: &str, application: Application) -> Answer<()> {
    let cannot = format!("cannot add application \"{name}\"");
    if model.applications.contains_key(name) {
        return refuse("", format!("{cannot}: application already exists"));
    }
    if model.saas.contains_key(name) {
        return refuse("", format!("{cannot}: saas application with same name already exists"));
    }
    let peers: Vec<_> = application.charm.endpoints_of(Role::Peer).cloned().collect();
    model.applications.insert(name.into(), application);
    model.journal.push(Entity::Application(name.into()));
    peers.into_iter().for_each(|peer| relations::create(model, vec![(name.into(), peer)], false));
    Ok(())
}

impl Application {
    pub fn new(charm: Arc<Charm>, source: CharmSource) -> Self {
        Self {
            stores: charm.storage.iter().map(|store| (store.clone(), String::new())).collect(),
            charm,
            source,
            options: Map::new(),
            trust: false,
            constraints: json!({}),
            bindings: Map::from_iter([(String::new(), "alpha".into())]),
            exposures: Map::new(),
            resources: Default::default(),
            leader: None,
            dying: false,
        }
    }

    fn configure(&mut self, constraints: &Value, bindings: &Value, storage: &Value) -> Answer<()> {
        self.constraints = without_nulls(constraints);
        if !self.charm.subordinate {
            self.constraints["arch"] = self.constraints["arch"].as_str().unwrap_or("amd64").into();
        } else if self.constraints.entries().next().is_some() {
            return refuse("", "subordinate application must be deployed without constraints");
        }
        self.bind(bindings);
        self.stores
            .extend(storage.entries().map(|(store, directive)| (store.clone(), directive["Pool"].text().into())));
        Ok(())
    }

    fn bind(&mut self, bindings: &Value) {
        self.bindings.extend(bindings.entries().map(|(endpoint, space)| (endpoint.clone(), space.clone())));
    }

    /// Sets all or none.
    fn set_options(&mut self, options: &Value) -> Answer<()> {
        let of_charm = options.entries().filter(|(name, _)| *name != "trust");
        let converted = of_charm.map(|(name, value)| Ok((name.clone(), self.charm.option(name, value)?)));
        let converted = converted.collect::<Answer<Vec<_>>>()?;
        self.options.extend(converted);
        self.trust = options.get("trust").map_or(self.trust, |trust| trust == "true" || trust == true);
        Ok(())
    }
}

pub(super) fn get(mut call: Call) -> Answer {
    let name = call.params["application"].text();
    let application = call.model()?.application(name)?;
    let declared = application.charm.options.iter().flatten();
    let mut config: Map<_, _> =
        declared.map(|(name, kind)| (name.clone(), json!({"type": kind, "source": "unset"}))).collect();
    config.extend(
        application.options.iter().map(|(name, value)| (name.clone(), json!({"value": value, "source": "user"}))),
    );
    Ok(json!({
        "application": name, "charm": application.charm.name, "channel": application.source.channel,
        "base": views::base(&application.source.base), "config": config,
        "application-config": {"trust": {"value": application.trust, "type": "bool"}},
        "constraints": application.constraints, "endpoint-bindings": application.bindings,
    }))
}

pub(super) fn info(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["entities"], |entity| {
        let application = model.application(name_in(&entity["tag"]))?;
        Ok(json!({"result": {
            "tag": entity["tag"], "charm": application.charm.name, "constraints": application.constraints,
            "principal": !application.charm.subordinate, "exposed": !application.exposures.is_empty(),
            "remote": false, "life": if application.dying { "dying" } else { "alive" },
        }}))
    }))
}

pub(super) fn set_options(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["Args"], |params| {
        let name = params["application"].text();
        model.application_mut(name)?.set_options(&params["config"])?;
        model.run_hooks_of(name);
        done()
    }))
}

pub(super) fn reset_options(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["Args"], |params| {
        let name = params["application"].text();
        model
            .application_mut(name)?
            .options
            .retain(|option, _| !params["options"].items().iter().any(|it| it == option));
        model.run_hooks_of(name);
        done()
    }))
}

pub(super) fn set_constraints(mut call: Call) -> Answer {
    let params = call.params;
    let application = call.model()?.application_mut(params["application"].text())?;
    if application.charm.subordinate {
        return refuse("", "constraints do not apply to subordinate applications");
    }
    if params["constraints"].get("arch").is_some_and(|arch| *arch != application.constraints["arch"]) {
        return refuse("not supported", "changing architecture not supported");
    }
    application.constraints = without_nulls(&params["constraints"]);
    done()
}

pub(super) fn bind(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        model.application_mut(name_in(&params["application-tag"]))?.bind(&params["bindings"]);
        done()
    }))
}

pub(super) fn expose(mut call: Call) -> Answer {
    let params = call.params;
    let application = call.model()?.application_mut(params["application"].text())?;
    let everyone = json!({"": {"expose-to-cidrs": ["0.0.0.0/0", "::/0"]}});
    let given = Some(&params["exposed-endpoints"]).filter(|given| given.entries().next().is_some());
    application.exposures.extend(given.unwrap_or(&everyone).entries().map(|(name, it)| (name.clone(), it.clone())));
    done()
}

pub(super) fn unexpose(mut call: Call) -> Answer {
    let params = call.params;
    let listed = params["exposed-endpoints"].items();
    let application = call.model()?.application_mut(params["application"].text())?;
    application.exposures.retain(|endpoint, _| !listed.is_empty() && !listed.iter().any(|it| it == endpoint));
    done()
}

pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["applications"], |params| {
        let (name, forced) = (name_in(&params["application-tag"]), params["force"].is_true());
        let model = call.world.model(call.model)?;
        model.application(name)?;
        let offers = model.offers.iter().filter(|(_, offer)| offer.application == name);
        let used = offers.filter(|(offer, _)| call.world.connections(model, offer) > 0).count();
        if used > 0 && !forced {
            let offers = if used == 1 { "offer" } else { "offers" };
            return refuse(
                "",
                format!("cannot destroy application \"{name}\": application is used by {used} {offers}"),
            );
        }
        call.world.model_mut(call.model)?.destroy_application(name, params["destroy-storage"].is_true(), forced);
        done()
    }))
}

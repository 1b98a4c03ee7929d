//! The call that gives an application another charm or other resources. It returns before either has reached a unit.

use std::time::Duration;

use serde_json::Value;

use super::charms::{check_base, source};
use super::options::{self, Changes};
use super::{Call, resources, spaces, storage};
use crate::client::Lenient;
use crate::simulator::charm::{Charm, Endpoint};
use crate::simulator::model::{CharmSource, Model};
use crate::simulator::settings::Version;
use crate::simulator::workers::{Event, charms};
use crate::simulator::{Answer, done, refuse};

pub(super) fn set_charm(mut call: Call) -> Answer {
    let (params, ends, model) = (call.params, call.ends, call.model()?);
    let (name, url) = (params["application"].text(), params["charm-url"].text());
    let (source, current) = (source(url, &params["charm-origin"]), &model.application(name)?.source.base);
    let charm = charms::charm_to_take(model, url)?;
    let forces_base = params["force-base"].is_true() || params["force-series"].is_true();
    let context = if model.version() < Version::V4 {
        format!("updating charm config: cannot upgrade application \"{name}\" to charm \"{url}\"")
    } else if source.base == *current || forces_base {
        format!("setting application \"{name}\" charm")
    } else {
        let cause = format!("refreshing application from base \"{current}\" to \"{}\"", source.base);
        return refuse("incompatible base", format!("cannot set charm \"{url}\": {cause}"));
    };
    // Machines keep their base, and pods take the new one.
    let base = if model.kubernetes { &source.base } else { current };
    let fits = if forces_base || model.version() == Version::V4 { Ok(()) } else { check_base(&charm, base) };
    let refreshed = fits.and_then(|()| check_successor(model, name, &charm));
    refreshed.and_then(|()| refresh(model, name, source, params, ends)).map_err(|it| it.during(context))?;
    done()
}

fn check_successor(model: &Model, name: &str, charm: &Charm) -> Answer<()> {
    let old = &model.application(name)?.charm;
    if charm.subordinate != old.subordinate && model.version() < Version::V4 {
        return refuse("", "cannot change an application's subordinacy");
    }
    let Some(endpoints) = charm.relatable() else { return Ok(()) };
    for (_, relation) in model.relations_of(name).filter(|(_, it)| it.ends.len() == 2) {
        let Some((_, used)) = relation.ends.iter().find(|(application, _)| application == name) else { continue };
        // An endpoint of a charm that was unknown has only its name for certain.
        let is_same =
            |it: &Endpoint| old.endpoints.is_none() || (it.role == used.role && it.interface == used.interface);
        if !endpoints.iter().any(|it| it.name == used.name && is_same(it)) {
            return match model.version() {
                Version::V4 => refuse("", format!("charm has no corresponding relation \"{}\"", used.name)),
                _ => refuse("", format!("would break relation \"{}\"", relation.key())),
            };
        }
    }
    for (store, was) in &old.storage {
        match charm.storage.get(store) {
            None if was.least > 0 => return refuse("", format!("required storage \"{store}\" removed")),
            Some(now) if now.block != was.block => {
                let change = format!("type changed from \"{}\" to \"{}\"", was.kind(), now.kind());
                return refuse("", format!("existing storage \"{store}\" {change}"));
            }
            _ => {}
        }
    }
    if model.kubernetes && !old.storage.keys().eq(charm.storage.keys()) {
        return refuse("", "Juju on containers does not support updating storage on a statefulset.");
    }
    Ok(())
}

/// 4.0 reads neither the options nor the resources, and earlier versions the options only with another charm.
fn refresh(model: &mut Model, name: &str, source: CharmSource, params: &Value, ends: Duration) -> Answer<()> {
    let (is_v4, charm) = (model.version() == Version::V4, charms::charm_to_take(model, &source.url)?);
    let application = model.application(name)?;
    let (old, new) = (application.source.url.clone(), source.url.clone());
    let mut options = Changes::default();
    if !is_v4 && old != new {
        options =
            Changes::read(model, &charm, name, [&params["config-settings-yaml"], &params["config-settings"]], false)?;
    }
    let bindings = spaces::bind(model, &charm, &application.bindings, &params["endpoint-bindings"])?;
    let mut stores = storage::directives(model, &charm, &Value::Null)?;
    let claimed = resources::claim(model, if is_v4 { &Value::Null } else { &params["resource-ids"] })?;
    let modifies = is_v4 || old != new || !claimed.is_empty();
    if let Some(after) = model.write_back.take() {
        let read = model.application(name)?.resources.clone();
        model.clock.schedule(after, Event::WritesBack(name.into(), read));
    }
    let application = model.application_mut(name)?;
    stores.append(&mut application.stores);
    (application.charm, application.source, application.bindings, application.stores) =
        (charm, source, bindings, stores);
    application.resources.extend(claimed);
    resources::carry_over(application, is_v4);
    options::carry_over(application);
    options.apply(application);
    if old != new {
        charms::take_charm(model, &new);
        charms::release_charm(model, &old);
        charms::collect_charm(model, &old, ends);
        charms::relate_peers(model, name);
    }
    if modifies {
        charms::modify_charm(model, name);
    }
    Ok(())
}

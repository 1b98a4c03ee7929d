//! Storage: its pools and providers, and the calls that list and remove it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Call, entities, non_empty};
use crate::client::{Lenient, tags};
use crate::simulator::charm::Charm;
use crate::simulator::clock::timestamp;
use crate::simulator::model::{Application, Directive, Model, Storage, split_number};
use crate::simulator::settings::{KUBERNETES, Version};
use crate::simulator::workers::Phase;
use crate::simulator::workers::removal;
use crate::simulator::{Answer, done, each, not_found, refuse};

/// These make storage out of the machine itself.
const MACHINE_SCOPED: [&str; 3] = ["loop", "rootfs", "tmpfs"];
/// These give disks only with a new machine.
const STATIC: [&str; 2] = ["static", "maas"];
/// Each is also a pool of its own name.
const MACHINE_PROVIDERS: [&str; 5] = ["detachable", "loop", "rootfs", "static", "tmpfs"];
const KUBERNETES_PROVIDERS: [&str; 3] = [KUBERNETES, "rootfs", "tmpfs"];
const DEFAULT_SIZE: u64 = 1024;

impl Model {
    fn providers(&self) -> &'static [&'static str] {
        if self.kubernetes { &KUBERNETES_PROVIDERS } else { &MACHINE_PROVIDERS }
    }

    fn provider_of<'a>(&'a self, pool: &'a str) -> &'a str {
        self.pools.get(pool).map_or(pool, |(provider, _)| provider)
    }

    /// The provider of one of the application's stores that cannot add storage to a machine which exists.
    pub(super) fn static_provider<'a>(&'a self, application: &'a Application) -> Option<&'a str> {
        let stores = application.stores.values().filter(|it| it.count > 0);
        stores.map(|it| self.provider_of(&it.pool)).find(|provider| STATIC.contains(provider))
    }

    /// Whether it can outlive its unit.
    pub fn is_detachable(&self, storage: &Storage) -> bool {
        let provider = self.provider_of(&storage.directive.pool);
        storage.backed && !MACHINE_SCOPED.contains(&provider) && !STATIC.contains(&provider)
    }

    /// The model's default source counts only for a store that the client gave a directive.
    fn default_pool(&self, block: bool, is_given: bool) -> String {
        let sources = ["storage-default-filesystem-source", "storage-default-block-source"];
        let mut sources = sources[usize::from(block)..].iter().filter(|_| is_given);
        let fallback = match block {
            _ if self.kubernetes => KUBERNETES,
            true => "loop",
            false => "rootfs",
        };
        sources.find_map(|name| non_empty(&self.setting(name)).map(Into::into)).unwrap_or(fallback.into())
    }
}

/// One for each store of the charm.
pub(super) fn directives(model: &mut Model, charm: &Charm, given: &Value) -> Answer<BTreeMap<String, Directive>> {
    let mut directives = BTreeMap::new();
    for store in charm.storage.keys().chain(given.entries().map(|(store, _)| store)) {
        let (meta, given) = (charm.storage.get(store), &given[store]);
        if meta.is_none() && charm.endpoints.is_some() && !model.presumes {
            return refuse("", format!("charm \"{}\" has no store called \"{store}\"", charm.name));
        }
        let block = meta.is_some_and(|it| it.block);
        let pool = non_empty(&given["Pool"]).map_or_else(|| model.default_pool(block, given.is_object()), Into::into);
        if !model.providers().contains(&pool.as_str()) && !model.pools.contains_key(&pool) {
            if !model.presumes {
                return Err(not_found(format!("pool \"{pool}\"")));
            }
            model.pools.insert(pool.clone(), (pool.clone(), Value::Null));
        }
        let number = |key: &str| given[key].as_u64().filter(|number| *number > 0);
        let count = number("Count").unwrap_or(meta.map_or(1, |it| it.least));
        directives
            .insert(store.clone(), Directive { block, pool, size: number("Size").unwrap_or(DEFAULT_SIZE), count });
    }
    Ok(directives)
}

fn tag(id: &str) -> String {
    format!("storage-{}", id.replace('/', "-"))
}

/// What a removal of these units says of their storage, which in 4.0 is nothing.
pub(super) fn fate(model: &Model, units: &[String], destroys: bool) -> Value {
    let ids = units.iter().flat_map(|unit| &model.units[unit].storage).filter(|_| model.version() < Version::V4);
    let stays = |id: &&String| !destroys && model.storage.get(*id).is_some_and(|it| model.is_detachable(it));
    let (detached, destroyed): (Vec<_>, Vec<_>) = ids.partition(stays);
    let lists = [("detached-storage", detached), ("destroyed-storage", destroyed)];
    let lists = lists.into_iter().filter(|(_, ids)| !ids.is_empty());
    lists.map(|(key, ids)| (key, entities(ids.into_iter().map(|id| tag(id))))).collect()
}

/// A claim is bound only once its pod has been scheduled.
fn is_pending(model: &Model, storage: &Storage) -> bool {
    let unit = model.units.get(&storage.unit).filter(|_| model.kubernetes && storage.attached);
    unit.is_some_and(|unit| unit.pod.phase == Phase::Pending)
}

fn status(model: &Model, storage: &Storage) -> Value {
    let status = match storage.attached {
        _ if !storage.life.is_alive() => "destroying",
        _ if is_pending(model, storage) => "pending",
        true => "attached",
        false => "detached",
    };
    json!({"status": status, "info": "", "since": timestamp(storage.since)})
}

/// `persistent` is a volume's, so it is false for every filesystem. 4.0 never sets it.
fn details(model: &Model, id: &str, storage: &Storage) -> Value {
    let block = storage.directive.block;
    let mut details = json!({
        "storage-tag": tag(id), "owner-tag": "", "kind": if block { 1 } else { 2 }, "status": status(model, storage),
        "life": storage.life.name(), "persistent": block && model.is_detachable(storage) && model.version() < Version::V4,
    });
    if let Some(unit) = model.units.get(&storage.unit).filter(|_| storage.attached) {
        let owner = tags::unit(&storage.unit);
        let machine = if unit.machine.is_empty() { String::new() } else { tags::machine(&unit.machine) };
        let attachment =
            json!({"storage-tag": tag(id), "unit-tag": owner, "machine-tag": machine, "life": unit.life.name()});
        details["attachments"] = Value::from_iter([(owner.as_str(), attachment)]);
        details["owner-tag"] = owner.into();
    }
    details
}

/// Go leaves an empty list out.
fn listing(items: Vec<Value>) -> Answer {
    Ok(json!({"results": [if items.is_empty() { json!({}) } else { json!({"result": items}) }]}))
}

/// One unit with no machine fails the whole list.
pub(super) fn list(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    if let Some((id, storage)) = model.storage.iter().find(|(_, it)| !it.backed) {
        let backing = if storage.directive.block { "volume" } else { "filesystem" };
        let refused = not_found(format!("getting details for storage {id}: {backing} for storage instance \"{id}\""));
        return Ok(json!({"results": [{"error": refused.to_json()}]}));
    }
    listing(model.storage.iter().map(|(id, storage)| details(model, id, storage)).collect())
}

fn backings(call: &Call, kind: &str) -> Answer {
    let model = call.world.model(call.model)?;
    let chosen = model.storage.iter().filter(|(_, it)| it.backed && it.directive.block == (kind == "volume"));
    let backing = |(id, storage): (&String, &Storage)| {
        let (number, Directive { pool, size, block, .. }) = (split_number(id).1, &storage.directive);
        let mut backing = json!({
            format!("{kind}-tag"): format!("{kind}-{number}"), "life": storage.life.name(), "status": status(model, storage),
            "info": {format!("{kind}-id"): number.to_string(), "pool": pool, "size": size},
            "storage": details(model, id, storage),
        });
        if !storage.machine.is_empty() && (storage.attached || !model.is_detachable(storage)) {
            backing["machine-attachments"] = json!({tags::machine(&storage.machine): {"life": "alive"}});
        }
        if *block {
            backing["info"]["persistent"] = model.is_detachable(storage).into();
        }
        if is_pending(model, storage) && model.version() < Version::V4 {
            backing["info"] = json!({format!("{kind}-id"): "", "pool": "", "size": 0});
        }
        backing
    };
    listing(chosen.map(backing).collect())
}

pub(super) fn filesystems(call: Call) -> Answer {
    backings(&call, "filesystem")
}

pub(super) fn volumes(call: Call) -> Answer {
    backings(&call, "volume")
}

pub(super) fn pools(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    let names = model.providers().iter().copied().chain(model.pools.keys().map(String::as_str));
    let attributes = |name: &str| model.pools.get(name).map(|(_, attributes)| attributes);
    let pool = |name| json!({"name": name, "provider": model.provider_of(name), "attrs": attributes(name)});
    Ok(json!({"results": [{"storage-pools": names.map(pool).collect::<Vec<_>>()}]}))
}

pub(super) fn create_pools(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["pools"], |pool| {
        let (name, provider) = (pool["name"].text(), pool["provider"].text());
        if !model.presumes && !model.providers().contains(&provider) {
            return Err(not_found(format!("storage provider \"{provider}\"")));
        }
        if model.pools.contains_key(name) {
            return refuse("already exists", format!("creating pool \"{name}\": settings already exists"));
        }
        model.pools.insert(name.into(), (provider.into(), pool["attrs"].clone()));
        done()
    }))
}

fn changing_pools<'a>(call: &'a mut Call) -> Answer<&'a mut Model> {
    if call.is_v4() {
        return refuse("not yet available; try again later", format!("not yet available in {}", Version::V4.number()));
    }
    call.model()
}

pub(super) fn update_pools(mut call: Call) -> Answer {
    let (params, model) = (call.params, changing_pools(&mut call)?);
    Ok(each(&params["pools"], |pool| {
        let name = pool["name"].text();
        let (provider, attributes) = model.pools.get_mut(name).ok_or_else(|| not_found(format!("pool \"{name}\"")))?;
        non_empty(&pool["provider"]).into_iter().for_each(|new| *provider = new.into());
        *attributes = pool["attrs"].clone();
        done()
    }))
}

pub(super) fn remove_pools(mut call: Call) -> Answer {
    let (params, model) = (call.params, changing_pools(&mut call)?);
    Ok(each(&params["pools"], |pool| {
        let name = pool["name"].text();
        if model.storage.values().any(|storage| storage.directive.pool == name) {
            return refuse("", format!("storage pool \"{name}\" in use"));
        }
        model.pools.remove(name).ok_or_else(|| not_found(format!("storage pool \"{name}\"")))?;
        done()
    }))
}

pub(super) fn remove(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["storage"], |params| {
        let id = tags::numbered("storage", params["tag"].text()).unwrap_or_default();
        let storage = model.storage.get(&id).ok_or_else(|| not_found(format!("storage instance \"{id}\"")))?;
        if storage.attached && !params["destroy-attachments"].is_true() {
            return match model.version() {
                Version::V4 => refuse("", format!("removing storage \"{id}\": storage instance still attached")),
                _ => refuse("storage is attached", format!("cannot destroy storage \"{id}\": storage is attached")),
            };
        }
        removal::destroy_storage(model, &id);
        done()
    }))
}

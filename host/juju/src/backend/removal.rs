//! Starts removals. Juju's `dry-run` is never sent: older controllers ignore it, and really remove.

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult};
use serde_json::{Value, json};

use super::applications;
use super::ledger::Surplus;
use super::link::OpenModel;
use super::live::{Life, Live, Storage};
use super::session::{Session, is_existing};
use super::snapshot::Snapshot;
use super::survey::read_storage;
use crate::client::{Bulk, RpcError, RpcResult, lock, tags};
use crate::desired::{Desired, Unit};

const UNITS: Bulk = Bulk { facade: "Application", method: "DestroyUnit", list: "units" };
const APPLICATIONS: Bulk = Bulk { facade: "Application", method: "DestroyApplication", list: "applications" };
const SAAS: Bulk = Bulk { facade: "Application", method: "DestroyConsumedApplications", list: "applications" };
const MODELS: Bulk = Bulk { facade: "ModelManager", method: "DestroyModels", list: "models" };

impl Session {
    pub fn expect_removals(&self, removed: &[&Resource]) {
        let mut ledger = lock(&self.ledger);
        for unit in removed.iter().filter(|resource| resource.name.kind == Unit::KIND) {
            ledger.surplus.entry(unit.name.name.clone()).and_modify(|surplus| surplus.goes = true);
        }
    }

    pub async fn remove(&self, resource: &Resource) -> BackendResult<()> {
        let snapshot = self.monitor.current().await?;
        let surplus = lock(&self.ledger).surplus.get(&resource.name.name).cloned();
        if let Some(surplus) = surplus.filter(|_| resource.name.kind == Unit::KIND) {
            return self.scale_down(&surplus, &snapshot).await;
        }
        let live = {
            let ledger = lock(&self.ledger);
            let follows =
                |live: &Live| matches!(live, Live::Machine(machine) if ledger.followers.contains(&machine.id));
            ledger.live(&ledger.subject(resource), &snapshot).filter(|live| !follows(live))
        };
        let Some(live) = live.filter(|live| self.options.force || !is_going(live)) else { return Ok(()) };
        if is_existing(resource) || matches!(&live, Live::Machine(machine) if machine.adopted) {
            return Err(BackendError::fatal("orchestrate did not create it, and so does not delete it"));
        }
        let model = self.link.model().await?;
        self.spare_storage(&model, &live).await?;
        match self.destroy(&model, &live).await {
            Err(error) if !error.is_not_found() => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// One call takes away all the units that go, and none that stays.
    async fn scale_down(&self, unit: &Surplus, snapshot: &Snapshot) -> BackendResult<()> {
        let scale = {
            let ledger = lock(&self.ledger);
            let siblings = || ledger.surplus.values().filter(|it| it.application == unit.application);
            let above_those_that_stay = siblings().filter(|it| !it.goes).map(|it| it.position + 1).max();
            above_those_that_stay.or(siblings().map(|it| it.position).min()).unwrap_or(unit.position)
        };
        if scale > unit.position {
            return Err(BackendError::fatal("Kubernetes removes the highest units first, and a higher one is to stay"));
        }
        if snapshot.applications.get(&unit.application).is_some_and(|live| live.scale > Some(scale as u64)) {
            applications::scale(&*self.link.model().await?, &unit.application, scale).await?;
        }
        Ok(())
    }

    /// Even when told to keep storage, Juju destroys all that cannot be detached.
    async fn spare_storage(&self, model: &OpenModel, live: &Live) -> BackendResult<()> {
        let doomed: &(dyn Fn(&str, &Storage) -> bool + Sync) = match live {
            _ if self.options.destroy_storage => return Ok(()),
            Live::Model(_) => &|_, _| true,
            Live::Unit(unit) => &|owner, storage| {
                !storage.persistent && (owner == unit.name || unit.subordinates.iter().any(|it| it == owner))
            },
            Live::Application(it) => {
                &|owner, storage| !storage.persistent && it.units.iter().any(|unit| unit.name == owner)
            }
            Live::Machine(it) => &|owner, storage| !storage.persistent && it.units.iter().any(|unit| unit == owner),
            _ => return Ok(()),
        };
        let storage = read_storage(model).await?;
        let lost = storage.iter().flat_map(|(owner, all)| all.iter().filter(|storage| doomed(owner, storage)));
        let lost: Vec<&str> = lost.map(|storage| storage.id.as_str()).collect();
        if lost.is_empty() {
            return Ok(());
        }
        Err(BackendError::fatal(format!(
            "that would destroy the storage {}; allow it with --destroy-storage",
            lost.join(", ")
        )))
    }

    pub async fn destroy(&self, model: &OpenModel, live: &Live) -> RpcResult<()> {
        let (connection, controller) = (&model.connection, &self.link.controller.connection);
        let (force, storage) = (self.options.force, self.options.destroy_storage);
        let first_result = |reply: Value| RpcError::check(&reply["results"][0]["error"]).map(|()| reply);
        match live {
            Live::Relation(relation) => {
                let ends = relation.ends.each_ref().map(|end| format!("{}:{}", end.application, end.endpoint));
                connection.call("Application", "DestroyRelation", json!({"endpoints": ends, "force": force})).await
            }
            Live::Unit(unit) => {
                let params = json!({"unit-tag": tags::unit(&unit.name), "destroy-storage": storage, "force": force});
                connection.item(UNITS, params).await
            }
            Live::Application(application) => {
                let tag = tags::application(&application.name);
                let params = json!({"application-tag": tag, "destroy-storage": storage, "force": force});
                connection.item(APPLICATIONS, params).await
            }
            Live::Saas(saas) => {
                connection.item(SAAS, json!({"application-tag": tags::application(&saas.name), "force": force})).await
            }
            Live::Machine(machine) => {
                let params = json!({"machine-tags": [tags::machine(&machine.id)], "force": force});
                connection.call("MachineManager", "DestroyMachineWithParams", params).await.and_then(first_result)
            }
            Live::Offer(offer) => {
                let params = json!({"offer-urls": [model.entry.offer_url(&offer.name)], "force": force});
                controller.call("ApplicationOffers", "DestroyOffers", params).await.and_then(first_result)
            }
            Live::Model(it) => {
                // False would release the storage to the cloud. Left out, it makes Juju refuse if there is any.
                let storage = storage.then_some(true);
                let params = json!({"model-tag": tags::model(&it.uuid), "destroy-storage": storage, "force": force});
                controller.item(MODELS, params).await
            }
        }
        .map(drop)
    }
}

fn is_going(live: &Live) -> bool {
    match live {
        Live::Model(model) => model.status.status == "destroying",
        Live::Machine(machine) => machine.life != Life::Alive,
        Live::Application(application) => application.life != Life::Alive,
        Live::Unit(unit) => unit.life != Life::Alive || unit.skipped,
        Live::Saas(saas) => saas.life != Life::Alive,
        Live::Relation(_) | Live::Offer(_) => false,
    }
}

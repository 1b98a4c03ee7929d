//! When storage pools are made and removed.

use orchestrate_sdk::prelude::*;

use crate::inventory::{is_existing, is_four, is_going, is_kept};
use crate::ordering::{Edges, needs_existing};

impl<'a> Edges<'a, '_> {
    pub fn pool(&mut self, pool: &'a Resource) {
        let (batch, rule) = (self.batch, "pool-first");
        for user in ["application", "machine", "unit"].into_iter().flat_map(|kind| batch.of_kind("", kind)) {
            let pools = [user.desired().all("storage.*.pool"), user.desired().all("disks.*.pool")].concat();
            let may_use = || needs_existing(user, pool, rule, "its storage may come from this pool");
            if pools.iter().any(|name| name.is(pool.name())) {
                self.order.add(needs_existing(user, pool, rule, "its storage comes from this pool"));
            } else if is_going(pool) && is_going(user) && user.has_live() {
                // No live body says which pool it has.
                self.order.add(may_use().phase(Phase::Delete));
            } else if !is_going(pool) && !pool.has_live() && user.kind() == "application" && !is_existing(user) {
                // It may be the model's default.
                self.order.add(Edge { uses: false, ..may_use().phase(Phase::Apply).preferred() });
            }
        }
    }
}

pub(crate) fn review(seen: &Observation) -> Option<Ruling> {
    is_four(seen).then(|| Ruling::keep("pool-stays", "Juju 4 cannot remove a storage pool; it goes with its model"))
}

/// A pool that stays only because Juju cannot remove it must not keep its model in turn.
pub(crate) fn goes_only_with_model(context: &Context, resource: &Resource) -> bool {
    resource.kind() == "storage-pool" && is_going(resource) && !is_kept(resource) && is_four(context)
}

//! When secrets are written, granted and removed.

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_existing, is_going, is_kept, listed, texts};
use crate::ordering::{Edges, needs_existing};

impl<'a> Edges<'a, '_> {
    /// A grant runs no hook. So a charm that is told of a secret before it may read that never tries again.
    pub fn grant(&mut self, grant: &'a Resource) {
        if let Some(secret) = self.inventory.find("secret", grant.body().get("secret-name").scalar()) {
            self.order.add(needs_existing(grant, secret, "grant-ends", "it grants this secret"));
        }
        let Some(application) = self.inventory.find("application", application_of(grant)) else { return };
        let reason = "its charm must be able to read the secret as soon as it hears of it";
        let first =
            |later: &Resource| needs_existing(later, grant, "grant-first", reason).phase(Phase::Apply).preferred();
        match (is_going(grant), is_going(application)) {
            (true, true) => self.outlive(grant, application),
            (true, false) => self.after_update(grant, application),
            (false, false) if application.has_live() && !application.live().get("life").exists() => {
                if !is_existing(application) {
                    self.order.add(first(application));
                }
            }
            (false, _) => {
                self.order.add(needs_existing(grant, application, "grant-ends", "it is granted to this application"));
                self.order.add(
                    Edge::new(application, grant, "grant-first", reason)
                        .gate(Gate::Exists)
                        .holds_readiness()
                        .phase(Phase::Apply)
                        .preferred(),
                );
                let units = self.inventory.units_of(application.name()).iter().filter(|unit| !is_going(unit));
                units.for_each(|unit| self.order.add(first(unit)));
            }
        }
    }

    /// What is deleted by name has no desired body, so only the secret's live one says who needs it.
    pub fn going_secret(&mut self, secret: &'a Resource) {
        let live = secret.live();
        let users: Vec<_> = match live.get("random").is_true() {
            true => self.batch.of_kind("", "application").collect(),
            false => texts(live.get("readers")).filter_map(|name| self.inventory.find("application", name)).collect(),
        };
        for application in users {
            if is_going(application) {
                self.outlive(secret, application)
            } else {
                self.after_update(secret, application)
            }
        }
        outside_readers(secret, &self.inventory).into_iter().for_each(|finding| self.order.add(finding));
    }

    fn outlive(&mut self, needed: &Resource, application: &Resource) {
        let reason = "its charm may read the secret until its last hook";
        self.order.add(needs_existing(application, needed, "secret-last", reason).phase(Phase::Delete));
    }

    /// It does not wait for the application to be ready, since access must end even where the charm has failed.
    fn after_update(&mut self, going: &Resource, application: &Resource) {
        let edge = |dependent: Node, needs: Node| {
            let reason = "the application's options may name the secret until they are changed";
            Edge::new(dependent, needs, "secret-last", reason).phase(Phase::Apply).preferred()
        };
        let updated = Node::group(format!("{} is updated", application.name()));
        self.order.add(edge(updated.clone(), application.into()).gate(Gate::Exists));
        self.order.add(edge(going.into(), updated).gate(Gate::Gone));
    }
}

/// A secret cannot be brought back, and Juju removes it from under its readers.
fn outside_readers<'a>(secret: &'a Resource, inventory: &Inventory<'a>) -> Option<Finding> {
    if is_kept(secret) || secret.live().get("foreign").is_true() {
        return None;
    }
    let is_known = |reader: &&'a str| {
        inventory.find("application", reader).is_some_and(is_going)
            || inventory.parts_of("grant", reader).iter().any(|it| it.body().get("secret-name").is(secret.name()))
    };
    let readers: Vec<_> = texts(secret.live().get("readers")).filter(|reader| !is_known(reader)).collect();
    let (first, name) = (readers.first()?, secret.name());
    let message = format!(
        "it is granted to {}, outside the input; run `juju revoke-secret {name} {first}` first",
        listed(&readers)
    );
    Some(Finding::deny(secret, "secret-readers", message))
}

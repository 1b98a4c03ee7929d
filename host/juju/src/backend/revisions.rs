//! The revisions of a name. Every user of the model can read them, so they do not hold the input.

use async_trait::async_trait;
use orchestrate_core::backend::BackendResult;
use orchestrate_core::revision::{self, Entry, Revision, Revisions, Role};

use super::deployer::{Deployer, is_existing};
use super::membership;
use super::records::{self, EXPECT_STATUS, Expectation, Membership, Notes, RevisionLog};
use crate::client::lock;
use crate::desired::{Application, Desired};

impl RevisionLog {
    /// None where `name` has no record of members.
    pub fn of(name: &str, model: &Notes) -> Option<Self> {
        model.contains_key(&Membership::key(name)).then(|| records::decode(model, &Self::key(name)).unwrap_or_default())
    }

    fn put(&mut self, revision: &Revision) {
        self.revisions.retain(|stored| stored.number < revision.number);
        self.revisions.push(revision.clone());
        let retained = revision::retained(&self.revisions);
        self.revisions.retain(|stored| retained.contains(&stored.number));
    }
}

fn expectation(entry: &Entry) -> Option<(String, Expectation)> {
    let resource = Some(&entry.resource).filter(|it| entry.role == Role::Declared && !is_existing(it))?;
    let application = Application::of(resource)?;
    let units = Some(application.units).filter(|_| !application.common.ignores_size());
    Some((resource.name.to_string(), Expectation { units, status: resource.annotations.get(EXPECT_STATUS).cloned() }))
}

#[async_trait]
impl Revisions for Deployer {
    fn is_private(&self) -> bool {
        false
    }

    async fn list(&self, application: &str) -> BackendResult<Option<Vec<Revision>>> {
        let Some(model) = self.link.find().await? else { return Ok(None) };
        let notes = model.annotations.of_model().await.map_err(|error| self.explain_denial(error))?;
        Ok(RevisionLog::of(application, &notes).map(|history| history.revisions))
    }

    async fn recall(&self, _: &str, _: u64) -> BackendResult<Option<Vec<Entry>>> {
        Ok(None)
    }

    async fn store(&self, revision: &Revision, entries: &[Entry]) -> BackendResult<()> {
        lock(&self.ledger).history.expected.extend(entries.iter().filter_map(expectation));
        self.conclude(revision, false).await
    }

    async fn conclude(&self, revision: &Revision, _: bool) -> BackendResult<()> {
        lock(&self.ledger).history.put(revision);
        membership::record(self, &[], &[]).await.map_err(|error| self.with_grant(error.into()))
    }
}

//! How far a deletion with hooks has come, so that a second run finishes it and does not start it over.

use std::collections::BTreeSet;
use std::sync::Mutex;

use orchestrate_core::backend::BackendResult;
use orchestrate_core::{Name, Resource};

use super::api::ApiResult;
use super::cluster::{Cluster, RunState};
use super::lock;
use super::record::Contents;
use crate::release::RELEASE;

/// In place of a release, for what is of no chart.
const NO_RELEASE: &str = "*";

#[derive(Default)]
pub(super) struct Teardown(Mutex<State>);

#[derive(Default)]
struct State {
    /// What the run applies in order to delete.
    hooks: BTreeSet<Name>,
    /// The releases of those, until the record says that they are being deleted.
    unmarked: BTreeSet<String>,
    /// A record with no member, which stays until the hooks have succeeded.
    emptied: Option<Contents>,
}

fn release_of(resource: &Resource) -> &str {
    resource.annotations.get(RELEASE).map_or(NO_RELEASE, String::as_str)
}

impl Teardown {
    /// What is applied again is no longer being deleted.
    pub(super) async fn begin(&self, cluster: &Cluster, run: &RunState, applied: &[&Resource]) -> BackendResult<()> {
        let is_hook = |it: &&Resource| run.is_teardown || run.uninstalled.contains(release_of(it));
        let (hooks, members): (Vec<_>, Vec<_>) = applied.iter().copied().partition(is_hook);
        let unmarked = hooks.iter().map(|it| release_of(it).into()).filter(|it| !run.deleting.contains(it)).collect();
        *lock(&self.0) = State { hooks: hooks.iter().map(|it| it.name.clone()).collect(), unmarked, emptied: None };

        let revived = BTreeSet::from_iter(members.into_iter().flat_map(|it| [release_of(it), NO_RELEASE]));
        if run.deleting.iter().any(|it| revived.contains(it.as_str())) {
            amend(cluster, |deleting| deleting.retain(|it| !revived.contains(it.as_str()))).await?;
        }
        Ok(())
    }

    pub(super) async fn note_deletion(&self, cluster: &Cluster, resource: &Resource) {
        let is_reached = |release: &String| [release_of(resource), NO_RELEASE].contains(&release.as_str());
        let reached: Vec<_> = match &mut *lock(&self.0) {
            state if state.hooks.contains(&resource.name) => return,
            state => state.unmarked.extract_if(.., is_reached).collect(),
        };
        // The record may be going with its namespace. Without the mark, a second run only repeats the hooks.
        if !reached.is_empty()
            && let Err(status) = amend(cluster, |deleting| deleting.extend(reached)).await
        {
            tracing::debug!("the record does not say that the deletion has begun: {status}");
        }
    }

    /// Whether the record has to wait for [`Self::confirm`].
    pub(super) fn holds(&self, emptied: &Contents) -> bool {
        let mut state = lock(&self.0);
        state.emptied = (!state.hooks.is_empty()).then(|| emptied.clone());
        state.emptied.is_some()
    }

    pub(super) async fn confirm(&self, cluster: &Cluster, run: &RunState) -> BackendResult<()> {
        let emptied = lock(&self.0).emptied.clone();
        if let Some((record, contents)) = run.record.as_ref().zip(emptied) {
            record.discard(&cluster.server, &contents).await?;
        }
        Ok(())
    }
}

async fn amend(cluster: &Cluster, change: impl FnOnce(&mut BTreeSet<String>)) -> ApiResult<()> {
    let (run, _turn) = (cluster.run(), cluster.record_turn.lock().await);
    let Some(record) = &run.record else { return Ok(()) };
    let Some(mut contents) = record.read(&cluster.server, false).await? else { return Ok(()) };
    change(&mut contents.deleting);
    record.write(&cluster.server, &contents).await.map(drop)
}

//! How far a deletion with hooks has come, so that a second run finishes it and does not start it over.

use std::collections::BTreeSet;
use std::sync::Mutex;

use orchestrate_core::backend::BackendResult;
use orchestrate_core::{Name, Resource};

use super::api::{ApiResult, Status};
use super::cluster::{Cluster, RunState};
use super::lock;
use super::record::Contents;
use crate::release::RELEASE;

/// In place of a release, for what is of no chart.
const NO_RELEASE: &str = "*";

#[derive(Default)]
pub(super) struct Teardown(Mutex<State>);

#[derive(Clone, Default)]
struct State {
    /// What the run applies in order to delete.
    hooks: BTreeSet<Name>,
    /// Their marks, until something of their release is deleted.
    unwritten: BTreeSet<String>,
    /// A record with no member, which stays until the hooks have succeeded.
    emptied: Option<Contents>,
}

fn release_of(resource: &Resource) -> &str {
    resource.annotations.get(RELEASE).map_or(NO_RELEASE, String::as_str)
}

/// `RELEASE KIND/NAMESPACE/NAME`.
fn mark_of(hook: &Resource) -> String {
    let Name { kind, namespace, name, .. } = &hook.name;
    format!("{} {kind}/{}/{name}", release_of(hook), namespace.as_deref().unwrap_or_default())
}

fn parts(mark: &str) -> (&str, &str) {
    mark.split_once(' ').unwrap_or_default()
}

/// For the rules: the hooks of an earlier run that went on to delete.
pub(super) fn marked_hooks(run: &RunState) -> Vec<&str> {
    run.deleting.iter().map(|mark| parts(mark).1).collect()
}

impl Teardown {
    pub(super) async fn begin(&self, cluster: &Cluster, run: &RunState, applied: &[&Resource]) -> BackendResult<()> {
        let is_ending = |release: &str| run.is_teardown || run.uninstalled.contains(release);
        let hooks = || applied.iter().filter(|it| is_ending(release_of(it)));
        let unwritten = hooks().map(|it| mark_of(it)).filter(|it| !run.is_partial && !run.deleting.contains(it));
        let (unwritten, hooks) = (unwritten.collect(), hooks().map(|it| it.name.clone()).collect());
        *lock(&self.0) = State { hooks, unwritten, emptied: None };

        // After an apply, a deletion starts over.
        let holds = |mark: &String| is_ending(parts(mark).0);
        if !run.deleting.iter().all(holds) {
            amend(cluster, |deleting| deleting.retain(holds)).await?;
        }
        Ok(())
    }

    pub(super) async fn note_deletion(&self, cluster: &Cluster, resource: &Resource) {
        let is_reached = |mark: &String| [release_of(resource), NO_RELEASE].contains(&parts(mark).0);
        let reached: Vec<_> = match &mut *lock(&self.0) {
            state if state.hooks.contains(&resource.name) => return,
            state => state.unwritten.extract_if(.., is_reached).collect(),
        };
        // Without the mark, a second run only repeats the hooks.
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
        let State { emptied, hooks, .. } = lock(&self.0).clone();
        match run.record.as_ref().zip(emptied) {
            Some((record, contents)) => record.discard(&cluster.server, &contents).await?,
            // The files were only a part, and the rest lives on.
            None if !run.is_recalled && (!hooks.is_empty() || !run.deleting.is_empty()) => {
                amend(cluster, BTreeSet::clear).await?
            }
            None => {}
        }
        Ok(())
    }
}

async fn amend(cluster: &Cluster, change: impl FnOnce(&mut BTreeSet<String>)) -> ApiResult<()> {
    let (run, _turn) = (cluster.run(), cluster.record_turn.lock().await);
    let Some(record) = &run.record else { return Ok(()) };
    let mut contents = match record.read(&cluster.server, false).await {
        Ok(Some(contents)) => contents,
        // The record, or the right to read it, went with its namespace.
        Ok(None) | Err(Status { code: 403, .. }) => return Ok(()),
        Err(status) => return Err(status),
    };
    change(&mut contents.deleting);
    record.write(&cluster.server, &contents).await.map(drop)
}

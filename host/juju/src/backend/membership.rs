//! The record of what belongs to each `--name`.

use std::collections::BTreeSet;

use orchestrate_core::{Resource, backend};

use super::bequests;
use super::deployer::{Deployer, is_existing};
use super::records::{self, Membership, Notes, RevisionLog};
use crate::client::{RpcResult, lock, tags};

/// Adds `joining` to the record of `--name` and drops `leaving`. A model that is yet to be made gets it then.
pub(super) async fn record(deployer: &Deployer, joining: &[&Resource], leaving: &[&Resource]) -> RpcResult<()> {
    let _turn = deployer.turn("record", "members").await;
    let notes = {
        let mut ledger = lock(&deployer.ledger);
        let Some(mut membership) = ledger.membership.take() else { return Ok(()) };
        let joining = joining.iter().filter(|resource| resource.name.kind != "unit" && !is_existing(resource));
        membership.members.extend(joining.map(|resource| ledger.member(resource)));
        let is_back = |it: &Resource| ledger.ends(it).is_some_and(|ends| ledger.moves.has_restored(&ends));
        leaving.iter().filter(|it| !is_back(it)).for_each(|it| _ = membership.members.remove(&ledger.member(it)));
        let is_marked = |member: &&String| {
            let notes = member.strip_prefix("application/").and_then(|it| ledger.notes.get(&tags::application(it)));
            notes.is_some_and(|notes| notes.contains_key(records::SEEN))
        };
        membership.marked = membership.members.iter().filter(is_marked).cloned().collect();
        let mut notes = Notes::from([
            (Membership::key(&membership.name), membership.text()),
            (RevisionLog::key(&membership.name), ledger.history.text(&membership)),
        ]);
        let (Membership { name, members, .. }, newest) = (&membership, ledger.history.revisions.last());
        for (_, model) in ledger.notes.iter().filter(|(tag, _)| tag.starts_with("model-") && !leaving.is_empty()) {
            notes.extend(bequests::on_leaving(model, name, members, newest));
        }
        ledger.membership = Some(membership);
        notes
    };
    let Some(model) = deployer.link.find().await? else { return Ok(()) };
    deployer.annotate(&model.annotations.model, notes).await.map(drop)
}

/// Drops the record of `name`, and returns how many members it had.
pub(super) async fn forget(deployer: &Deployer, name: &str) -> RpcResult<Option<usize>> {
    let Some(model) = deployer.link.find().await? else { return Ok(None) };
    let (notes, key) = (model.annotations.of_model().await?, Membership::key(name));
    let record = notes.contains_key(&key).then(|| records::decode::<Membership>(&notes, &key).unwrap_or_default());
    let newest = RevisionLog::of(name, &notes).and_then(|mut history| history.revisions.pop());
    let mut changes = bequests::on_leaving(&notes, name, &BTreeSet::new(), newest.as_ref());
    changes.extend([key, RevisionLog::key(name)].map(|key| (key, String::new())));
    lock(&deployer.ledger).notes.insert(model.annotations.model.clone(), notes);
    deployer.annotate(&model.annotations.model, changes).await?;
    Ok(record.map(|record| record.members.len()))
}

pub(super) async fn list(deployer: &Deployer) -> RpcResult<Vec<backend::Application>> {
    let Some(model) = deployer.link.find().await? else { return Ok(Vec::new()) };
    let notes = model.annotations.of_model().await.map_err(|error| deployer.explain_denial(error))?;
    let listed = |record: Membership| backend::Application {
        contents: if record.members.is_empty() { "a record that cannot be read".into() } else { contents(&record) },
        newest: RevisionLog::of(&record.name, &notes).and_then(|mut history| history.revisions.pop()),
        name: record.name,
        location: format!("{}/{}", model.entry.owner, model.entry.name),
    };
    let damaged = Membership::damaged(&notes).map(|name| Membership { name, ..Membership::default() });
    Ok(Membership::all(&notes).into_iter().chain(damaged).map(listed).collect())
}

fn contents(record: &Membership) -> String {
    let counted = |kind: &str| {
        let count = record.members.iter().filter(|member| member.split('/').next() == Some(kind)).count();
        (count > 0).then(|| format!("{count} {kind}{}", if count == 1 || kind == "saas" { "" } else { "s" }))
    };
    super::KINDS.into_iter().filter_map(counted).collect::<Vec<_>>().join(", ")
}

//! Whose a secret, a storage pool or an SSH key is.
//!
//! They take no annotations, and people make them by hand under names that an input may use too. So the model has a
//! record of each that a run made, and any other is neither changed nor deleted.

use orchestrate_core::backend::{BackendError, BackendResult, Request};
use orchestrate_core::directives::KEEP;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Name, Problem, Resource};

use super::deployer::{Deployer, is_existing, keep_mark};
use super::ledger::Ledger;
use super::preview;
use super::records::{self, Made};
use super::removal;
use super::snapshot::Snapshot;
use crate::client::{RpcError, RpcResult, lock};
use crate::desired::{Desired, Pool, Secret, SshKey};

const KINDS: [&str; 3] = [Secret::KIND, Pool::KIND, SshKey::KIND];

impl Ledger {
    pub fn made(&self, name: &Name) -> Option<Made> {
        let key = KINDS.contains(&name.kind.as_str()).then(|| Made::key(name))?;
        records::decode(self.notes.iter().find(|(tag, _)| tag.starts_with("model-"))?.1, &key)
    }

    /// For something that exists: whether a run of this input made it, or this run takes it over.
    pub fn owns(&self, name: &Name, snapshot: &Snapshot) -> bool {
        let (live, wanted) = match name.kind.as_str() {
            Secret::KIND => (self.find_secret(&name.name, snapshot), self.input.secrets.get(&name.name)),
            _ => (None, None),
        };
        let is_in_state = live.is_some_and(|live| wanted.is_some_and(|it| it.body.id.as_ref() == Some(&live.id)));
        let is_recorded = self.made(name).is_some_and(|made| {
            let is_the_same = made.id.is_empty() || live.is_some_and(|live| live.id == made.id);
            is_the_same && self.is_maker(&made, wanted.is_some_and(|it| it.body.random.is_some()), snapshot)
        });
        is_in_state || is_recorded || self.adopted.contains(name)
    }

    /// Between two names their records of members decide, but they never share a random value.
    fn is_maker(&self, made: &Made, is_random: bool, snapshot: &Snapshot) -> bool {
        if let (Some(theirs), Some(ours)) = (&made.owner, &self.input.owner) {
            return theirs == ours || !is_random;
        }
        let is_among = |has: &dyn Fn(&String) -> bool| made.applications.iter().any(has);
        self.input.applications.is_empty()
            || is_among(&|name| self.input.applications.contains_key(name))
            || !is_among(&|name| snapshot.applications.contains_key(name))
    }

    /// Keeps what is to go and is not this input's, or is marked to be kept.
    pub fn spare_foreign(&mut self, resources: &mut [Resource], snapshot: &Snapshot) {
        for resource in resources.iter_mut().filter(|it| KINDS.contains(&it.name.kind.as_str()) && !is_existing(it)) {
            if self.live(&self.subject(resource), snapshot).is_none() {
                continue;
            }
            if self.made(&resource.name).is_some_and(|made| made.keep) {
                resource.annotations.entry(KEEP.into()).or_insert("true".into());
            }
            if resource.intent != Intent::Present && !self.owns(&resource.name, snapshot) {
                self.spared.entry(resource.name.clone()).or_insert("no run of this input made it".into());
            }
        }
    }

    /// With `--adopt`, the run takes over all that it declares.
    pub fn adopt(&mut self, resources: &[Resource], request: &Request) {
        let declared = resources.iter().filter(|it| request.adopt && it.intent == Intent::Present && !is_existing(it));
        self.adopted = declared.map(|it| it.name.clone()).filter(|it| KINDS.contains(&it.kind.as_str())).collect();
    }
}

/// What is somebody else's may be used only as it is.
pub(super) async fn check_foreign(
    deployer: &Deployer,
    resources: &[Resource],
    request: &Request,
    snapshot: &Snapshot,
) -> BackendResult<Vec<Problem>> {
    let mut problems = Vec::new();
    let declared = resources.iter().filter(|it| it.intent == Intent::Present && !is_existing(it));
    let listed = declared.filter(|it| KINDS.contains(&it.name.kind.as_str()) && it.live.is_some());
    for resource in listed.filter(|_| request.operation == Operation::Apply) {
        let name = &resource.name;
        if lock(&deployer.ledger).owns(name, snapshot) {
            continue;
        }
        let preview = preview::preview(deployer, resource, &Default::default()).await?;
        let problem = if preview.before.as_ref() == Some(&preview.after) {
            lock(&deployer.ledger).left_to_others.insert(name.clone());
            Problem::warning(format!("{name} is there already, and is used as it is and never deleted"))
                .hint("--adopt takes it over")
        } else {
            Problem::error(format!("{name} is there already, and this input, which did not make it, would change it"))
                .hint("give yours another name, refer to that one with a data source, or take it over with --adopt")
        };
        problems.push(problem.at(resource.origin.clone()));
    }
    Ok(problems)
}

/// What a user who is no admin of the model would be refused half-way.
pub(super) fn check_needs_admin(
    deployer: &Deployer,
    resources: &[Resource],
    ledger: &Ledger,
    snapshot: &Snapshot,
    request: &Request,
) -> Vec<Problem> {
    let (user, model) = (deployer.link.controller.user(), deployer.link.full_name());
    let check = |resource: &Resource| {
        let is_applied = request.operation == Operation::Apply && resource.intent == Intent::Present;
        let exists = snapshot.listed.keys.contains_key(&resource.name.name);
        let what = match resource.name.kind.as_str() {
            Secret::KIND if is_applied && Secret::of(resource)?.random.is_some() => "read a random value back",
            SshKey::KIND if is_applied && !exists => "add SSH keys",
            SshKey::KIND if resource.intent != Intent::Present && exists && ledger.owns(&resource.name, snapshot) => {
                "remove SSH keys"
            }
            _ => return None,
        };
        let problem =
            Problem::error(format!("{}: only an admin of {model} can {what}, and {user} is none", resource.name));
        Some(problem.hint(format!("ask for `juju grant {user} admin {model}`")).at(resource.origin.clone()))
    };
    resources.iter().filter_map(check).collect()
}

/// For what may have appeared since the survey.
pub(super) fn check_owned(deployer: &Deployer, name: &Name, snapshot: &Snapshot) -> BackendResult<()> {
    match lock(&deployer.ledger).owns(name, snapshot) {
        true => Ok(()),
        false => Err(BackendError::fatal("something else has made it meanwhile; --adopt takes it over")),
    }
}

/// Records it as this input's. Returns whether that sets or lifts its keep mark.
pub(super) async fn note_made(deployer: &Deployer, resource: &Resource, mut made: Made) -> RpcResult<bool> {
    let earlier = {
        let ledger = lock(&deployer.ledger);
        let earlier = ledger.made(&resource.name).unwrap_or_default();
        made.owner = ledger.input.owner.clone().or(earlier.owner.clone());
        made.applications = ledger.input.applications.keys().cloned().collect();
        earlier
    };
    if made.applications.is_empty() {
        made.applications = earlier.applications;
    }
    (made.name, made.keep) = (resource.name.to_string(), keep_mark(resource).unwrap_or(earlier.keep));
    deployer.annotate_model(&Made::key(&resource.name), records::encode(&made)).await?;
    Ok(made.keep != earlier.keep)
}

/// The record comes first, so that a run which is killed leaves nothing that seems to be somebody else's.
pub(super) async fn create_listed<T>(
    deployer: &Deployer,
    resource: &Resource,
    made: Made,
    create: impl Future<Output = RpcResult<T>>,
) -> RpcResult<T> {
    let was_begun = lock(&deployer.ledger).made(&resource.name).is_some_and(|made| made.id.is_empty());
    note_made(deployer, resource, made).await?;
    let error = match create.await {
        Err(error) if !error.is_passing() => error,
        outcome => return outcome,
    };
    deployer.link.listings.expire_for(&resource.name.kind);
    let is_there = removal::live_in(deployer, resource, &*deployer.look_again().await?).is_some();
    if is_there && (was_begun || !error.says("already exists")) {
        return Err(RpcError::Lost(format!("{error}, and yet it is there")));
    }
    drop_made(deployer, &resource.name).await?;
    Err(error)
}

pub(super) async fn drop_made(deployer: &Deployer, name: &Name) -> RpcResult<()> {
    match KINDS.contains(&name.kind.as_str()) && !deployer.link.is_dying() && deployer.link.opened().await.is_some() {
        true => deployer.annotate_model(&Made::key(name), String::new()).await,
        false => Ok(()),
    }
}

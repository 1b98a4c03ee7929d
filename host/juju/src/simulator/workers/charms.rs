//! The charms that a model holds: fetched once an application uses them, and before 4.0 deleted with their last user.

use std::sync::Arc;
use std::time::Duration;

use super::{Event, pods, removal, scopes, uniter};
use crate::simulator::charm::{Charm, EndpointRole};
use crate::simulator::model::{Application, Entity, Model};
use crate::simulator::settings::Version;
use crate::simulator::{Answer, not_found};

#[derive(Default)]
pub struct HeldCharm {
    charm: Arc<Charm>,
    presence: Presence,
    /// Applications and units.
    users: usize,
    /// A client has added it for a use that is yet to come.
    wanted: bool,
    /// When the last deployment of it is complete. Until then a deletion does not see that user.
    deployed: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    Announced,
    Downloading,
    Arrived,
    /// A write that begins before this time still finds it, and is left without.
    Deleted(Duration),
}

pub fn add_charm(model: &mut Model, url: &str, charm: Arc<Charm>) {
    let (now, is_late) = (model.clock.now, charm.download.is_some() && model.version() > Version::V2);
    let held = model.charms.entry(url.into()).or_default();
    (held.charm, held.wanted) = (charm, true);
    match held.presence {
        Presence::Deleted(until) if now < until => {}
        Presence::Announced | Presence::Deleted(_) if !is_late => held.presence = Presence::Arrived,
        Presence::Deleted(_) => held.presence = Presence::Announced,
        _ => {}
    }
}

/// For a write, which may be racing its deletion.
pub fn charm_to_take(model: &Model, url: &str) -> Answer<Arc<Charm>> {
    let is_found = |it: &&HeldCharm| !matches!(it.presence, Presence::Deleted(until) if until <= model.clock.now);
    model
        .charms
        .get(url)
        .filter(is_found)
        .map(|it| it.charm.clone())
        .ok_or_else(|| not_found(format!("charm \"{url}\"")))
}

pub fn charm_at<'a>(model: &'a Model, url: &str) -> Answer<&'a Charm> {
    let held = model.charms.get(url).filter(|it| !matches!(it.presence, Presence::Deleted(_)));
    held.map(|it| &*it.charm).ok_or_else(|| not_found(format!("charm \"{url}\"")))
}

pub fn has_arrived(model: &Model, url: &str) -> bool {
    model.charms.get(url).is_some_and(|it| it.presence == Presence::Arrived)
}

pub fn take_charm(model: &mut Model, url: &str) {
    let Some(held) = model.charms.get_mut(url) else { return };
    (held.users, held.wanted) = (held.users + 1, false);
    if held.presence == Presence::Announced {
        held.presence = Presence::Downloading;
        model.clock.schedule(held.charm.download.unwrap_or_default(), Event::CharmArrives(url.into()));
    }
}

pub fn release_charm(model: &mut Model, url: &str) {
    let deletes = model.version() < Version::V4;
    let Some(held) = model.charms.get_mut(url) else { return };
    held.users = held.users.saturating_sub(1);
    // Agents act many times faster here than in life, so only a client's own write takes a wanted charm away.
    if deletes && held.users == 0 && !held.wanted {
        held.presence = Presence::Deleted(Duration::ZERO);
    }
}

/// Follows a write that gave the charm up, and is complete at `until`.
pub fn collect_charm(model: &mut Model, url: &str, until: Duration) {
    let (now, deletes) = (model.clock.now, model.version() < Version::V4);
    if let Some(held) = model.charms.get_mut(url)
        && deletes
        && held.users <= usize::from(now < held.deployed)
    {
        held.presence = Presence::Deleted(until);
    }
}

/// Follows a write that deployed the charm, and is complete at `until`.
pub fn note_deployment(model: &mut Model, url: &str, until: Duration) {
    // Its first user brings it in the same write.
    if let Some(held) = model.charms.get_mut(url).filter(|it| it.users > 1) {
        held.deployed = until;
    }
}

pub(super) fn receive_charm(model: &mut Model, url: &str) {
    let Some(held) = model.charms.get_mut(url).filter(|it| it.presence == Presence::Downloading) else { return };
    held.presence = Presence::Arrived;
    let users = model.applications.iter().filter(|(_, it)| it.source.url == url).map(|(name, _)| name.clone());
    users.collect::<Vec<_>>().iter().for_each(|name| spread_charm(model, name));
}

/// The application's charm or resources have changed.
pub fn modify_charm(model: &mut Model, name: &str) {
    let Ok(application) = model.application_mut(name) else { return };
    application.modified += 1;
    spread_charm(model, name);
}

fn spread_charm(model: &mut Model, application: &str) {
    if model.kubernetes {
        pods::reconcile(model, application);
        model.clock.schedule(model.timing().rollout, Event::Rolls(application.into()));
    } else {
        uniter::wake_all(model, application);
    }
}

pub fn add_application(model: &mut Model, name: &str, application: Application) {
    take_charm(model, &application.source.url);
    model.applications.insert(name.into(), application);
    model.journal.push(Entity::Application(name.into()));
    relate_peers(model, name);
}

/// Gives an application the peer relations of its charm, and no others.
pub fn relate_peers(model: &mut Model, name: &str) {
    let charm = model.applications[name].charm.clone();
    let peers = model.relations_of(name).filter(|(_, it)| it.ends.len() == 1 && it.life.is_alive());
    let peers: Vec<(u64, String)> = peers.map(|(id, it)| (id, it.endpoint(name).to_owned())).collect();
    for (id, _) in peers.iter().filter(|(_, old)| charm.endpoints_of(EndpointRole::Peer).all(|it| it.name != *old)) {
        removal::destroy_relation(model, *id, super::Terms::default());
    }
    for peer in charm.endpoints_of(EndpointRole::Peer).filter(|it| peers.iter().all(|(_, old)| it.name != *old)) {
        scopes::add_relation(model, vec![(name.into(), peer.clone())], false);
    }
}

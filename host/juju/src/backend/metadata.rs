//! What the charms of an input declare, as far as that can be learnt without a write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use orchestrate_core::Source;
use orchestrate_input::Scalars;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::applications;
use super::charms::{Staging, charm_info};
use super::deployer::Deployer;
use super::endpoints::Endpoints;
use super::snapshot::Snapshot;
use super::uploads::{self, Uploads};
use super::wire::Channel;
use super::{Controllers, live};
use crate::client::{Lenient, RpcResult};
use crate::desired::{Application, Charm};

/// A firewall may let only the controller reach the store, and drop our packets.
const STORE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(super) struct Metadata {
    pub endpoints: Option<Endpoints>,
    /// Empty where they are not known.
    pub options: BTreeSet<String>,
}

impl Metadata {
    fn new(metadata: &Value, options: &Value) -> Self {
        let options = options.entries().map(|(name, _)| name.clone()).collect();
        Self { endpoints: Endpoints::of_charm(metadata), options }
    }

    fn of_files(metadata: &str, config: &str) -> Self {
        let parse = |text| {
            let (documents, _) = orchestrate_input::documents(&Source::from_text("charm", text), Scalars::Typed);
            documents.into_iter().next().map(|document| document.value).unwrap_or_default()
        };
        Self::new(&parse(metadata), &parse(config)["options"])
    }

    fn of_local(path: &Path) -> Self {
        let read = |name| uploads::file_of_charm(path, name).unwrap_or_default();
        Self::of_files(&read("metadata.yaml"), &read("config.yaml"))
    }
}

/// That of each application or saas as it will be after the run. `wanted` has the input's own applications.
pub(super) async fn foresee<'a>(
    deployer: &Deployer,
    wanted: &BTreeMap<&'a str, Option<&Application>>,
    snapshot: &Snapshot,
) -> RpcResult<BTreeMap<&'a str, Metadata>> {
    let (mut known, mut by_url, mut coming) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (&name, application) in wanted {
        match (application, snapshot.charm_urls.get(name).filter(|url| !url.is_empty())) {
            (Some(Application { charm: Charm { path: Some(path), .. }, .. }), _) => {
                known.insert(name, Metadata::of_local(path));
            }
            (Some(application), _) if !runs(name, &application.charm, snapshot) => coming.push((name, *application)),
            (_, Some(url)) => by_url.entry(url).or_default().push(name),
            (_, None) => {
                let endpoints = snapshot.saas_endpoints.get(name).cloned();
                known.insert(name, Metadata { endpoints, ..Metadata::default() });
            }
        }
    }
    let held = try_join_all(by_url.keys().map(|url| of_held(deployer, url))).await?;
    for (names, metadata) in by_url.values().zip(held) {
        known.extend(names.iter().map(|name| (*name, metadata.clone())));
    }
    known.extend(of_store(deployer, &coming, snapshot).await.unwrap_or_default());
    Ok(known)
}

/// That of a charm which the model holds.
pub(super) async fn of_held(deployer: &Deployer, url: &str) -> RpcResult<Metadata> {
    match charm_info(&*deployer.link.model().await?, url).await {
        Ok(info) => Ok(Metadata::new(&info["meta"], &info["config"])),
        Err(error) if error.is_not_found() => Ok(Metadata::default()),
        Err(error) => Err(error),
    }
}

/// What cannot be learnt here is left to the step that deploys the charm, which also explains a wrong channel or base.
async fn of_store<'a>(
    deployer: &Deployer,
    coming: &[(&'a str, &Application)],
    snapshot: &Snapshot,
) -> Option<Vec<(&'a str, Metadata)>> {
    let Controllers::Configured(configuration, _) = &*deployer.controllers else { return None };
    let model = &deployer.link.opened().await.filter(|_| !coming.is_empty())?;
    let revision = async |&(name, wanted): &(&'a str, &Application)| {
        let revision = match wanted.charm.revision {
            Some(revision) => revision,
            None => {
                let wanted = &applications::with_architecture(deployer, name, wanted, snapshot);
                let base = wanted.charm.base.clone().or(applications::base_for(deployer, name, snapshot).await.ok()?);
                let staging = Staging { model, name, wanted, uploads: &Uploads::default() };
                staging.store_revision(base, snapshot.applications.contains_key(name)).await.ok()??
            }
        };
        Some((name, (wanted.charm.name.clone(), revision)))
    };
    let revisions: Vec<_> = join_all(coming.iter().map(revision)).await.into_iter().flatten().collect();
    let charms: BTreeSet<_> = revisions.iter().map(|(_, (charm, revision))| (charm.as_str(), *revision)).collect();
    let charms = Some(Vec::from_iter(charms)).filter(|charms| !charms.is_empty())?;
    let config = model.connection.repeatable("ModelConfig", "ModelGet", json!({})).await.ok()?;
    let store = configuration.charmhub(config["config"]["charmhub-url"]["value"].as_str()?);
    let described = timeout(STORE_LIMIT, store.describe(&charms)).await.unwrap_or_else(|late| Err(late.into()));
    let described = described.inspect_err(|error| tracing::debug!("the store tells nothing: {error}")).ok()?;
    let parse = |it: &Value| Metadata::of_files(it["metadata-yaml"].text(), it["config-yaml"].text());
    let by_charm: BTreeMap<_, _> = charms.into_iter().zip(described.iter().map(parse)).collect();
    Some(revisions.iter().map(|(name, (charm, it))| (*name, by_charm[&(charm.as_str(), *it)].clone())).collect())
}

/// Whether the application exists, and needs no refresh to have that charm of the store.
pub(super) fn runs(name: &str, wanted: &Charm, snapshot: &Snapshot) -> bool {
    let is_it = |live: &live::Charm| {
        !live.local
            && live.name == wanted.name
            && wanted.path.is_none()
            && wanted.channel.as_ref().is_none_or(|it| Channel::parse(it).is_met_by(&Channel::parse(&live.channel)))
            && wanted.revision.is_none_or(|revision| Some(revision) == live.revision)
            && wanted.base.as_ref().is_none_or(|base| *base == live.base)
    };
    snapshot.applications.get(name).is_some_and(|application| is_it(&application.charm))
}

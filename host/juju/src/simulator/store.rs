//! The charm store, which has every name: what nobody published is a charm of which nothing is known.

use std::collections::HashMap;
use std::sync::Arc;

use super::charm::Charm;
use super::model::CharmSource;
use super::settings::{ARCHITECTURE, CHARM_BASE, Version};
use super::{Answer, refuse};
use crate::desired::series_of_base;

const RISKS: [&str; 4] = ["stable", "candidate", "beta", "edge"];

/// The revisions of each name. Of those that fit a request, the one that was published last is released.
#[derive(Default)]
pub(super) struct Store(HashMap<String, Vec<Arc<Charm>>>);

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub name: &'a str,
    pub channel: &'a str,
    pub revision: Option<u64>,
    pub base: Option<&'a str>,
    pub architecture: &'a str,
}

pub(super) struct Release {
    pub charm: Arc<Charm>,
    pub source: CharmSource,
    /// What Juju reports as supported: only the base that was asked for, unless a revision was too.
    pub bases: Vec<String>,
}

/// As `TRACK/RISK[/BRANCH]`.
pub(super) fn full_channel(channel: &str) -> String {
    let mut parts: Vec<&str> = channel.split('/').filter(|part| !part.is_empty()).collect();
    if parts.first().is_none_or(|first| RISKS.contains(first)) {
        parts.insert(0, "latest");
    }
    parts.extend((parts.len() == 1).then_some("stable"));
    parts.join("/")
}

/// `ubuntu` and 25 in `ch:amd64/jammy/ubuntu-25`.
pub(super) fn split_charm_url(url: &str) -> (&str, Option<u64>) {
    let file = url.rsplit(['/', ':']).next().unwrap_or(url);
    let numbered = file.rsplit_once('-').and_then(|(name, revision)| Some((name, Some(revision.parse().ok()?))));
    numbered.unwrap_or((file, None))
}

impl Store {
    pub fn publish(&mut self, charm: Charm) {
        let revisions = self.0.entry(charm.name.clone()).or_default();
        revisions.retain(|it| it.revision != charm.revision);
        revisions.push(Arc::new(charm));
    }

    /// The last one published first.
    fn revisions(&self, name: &str) -> Vec<Arc<Charm>> {
        self.0.get(name).map_or_else(|| vec![Arc::new(Charm::unknown(name))], |all| all.iter().rev().cloned().collect())
    }

    pub fn newest(&self, name: &str) -> Arc<Charm> {
        self.revisions(name).swap_remove(0)
    }

    pub fn at(&self, name: &str, revision: u64) -> Answer<Arc<Charm>> {
        let found = self.revisions(name).into_iter().find(|it| it.revision.is_none_or(|it| it == revision));
        found.map_or_else(|| refuse("", "selecting releases: no releases available"), Ok)
    }

    pub fn select(&self, wanted: &Wanted, version: Version) -> Answer<Release> {
        let (Wanted { name, architecture, .. }, channel) = (*wanted, full_channel(wanted.channel));
        let fits = |it: &Arc<Charm>| {
            (it.channels.is_empty() || it.channels.iter().any(|it| full_channel(it) == channel))
                && (it.architectures.is_empty() || it.architectures.iter().any(|it| it == architecture || it == "all"))
                && wanted.base.is_none_or(|base| it.runs_on(base))
        };
        let fitting = match wanted.revision {
            Some(revision) => vec![self.at(name, revision)?],
            None => self.revisions(name).into_iter().filter(fits).collect(),
        };
        let Some(charm) = fitting.first().cloned() else { return refuse("", self.explain(wanted, &channel)) };
        let base = wanted.base.or(charm.bases.first().map(String::as_str)).unwrap_or(CHARM_BASE);
        let mut bases = Vec::new();
        if wanted.base.is_none() || wanted.revision.is_some() {
            for base in fitting.iter().flat_map(|it| &it.bases) {
                bases.extend((!bases.contains(base)).then(|| base.clone()));
            }
        }
        bases.extend(bases.is_empty().then(|| base.into()));
        let of_channel = || channel.bytes().map(u64::from).sum::<u64>() % 500 + 1;
        let revision = wanted.revision.or(charm.revision).unwrap_or_else(of_channel);
        let series = series_of_base(base).filter(|_| version == Version::V2).map(|series| format!("{series}/"));
        let url = format!("ch:{architecture}/{}{name}-{revision}", series.unwrap_or_default());
        let source = CharmSource { url, channel, revision, base: base.into(), architecture: architecture.into() };
        Ok(Release { charm, source, bases })
    }

    fn explain(&self, wanted: &Wanted, channel: &str) -> String {
        let base = wanted.base.map(|base| format!("/{}", base.replace('@', "/"))).unwrap_or_default();
        let mut message = format!(
            "selecting releases: charm or bundle not found for channel \"{channel}\", base \"{}{base}\"\n\
             available releases are:",
            wanted.architecture
        );
        for charm in self.revisions(wanted.name).iter().rev() {
            for channel in &charm.channels {
                message += &format!("\n  channel \"{channel}\": available bases are: {}", charm.bases.join(", "));
            }
        }
        message
    }
}

impl CharmSource {
    /// That of an application which is presumed to exist.
    pub fn presumed(name: &str) -> Self {
        Self {
            url: format!("ch:{ARCHITECTURE}/{name}-0"),
            channel: full_channel(""),
            revision: 0,
            base: CHARM_BASE.into(),
            architecture: ARCHITECTURE.into(),
        }
    }

    pub fn is_local(&self) -> bool {
        self.url.starts_with("local:")
    }
}

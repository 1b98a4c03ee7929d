//! Lists, and the watches that go on from them.

use futures::StreamExt;
use orchestrate_core::{Body, Name};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::cluster::{Change, Cluster, as_project};
use super::fields::{is, parse_selector, selects};
use super::kinds::PROJECT;
use crate::backend::api::{Changes, Collection, Filter, Listing, Observed, WatchEvent};

struct Selection {
    at: Collection,
    name: Option<String>,
    labels: Value,
}

impl Selection {
    fn new(at: &Collection, filter: &Filter) -> Self {
        let labels = filter.labels.as_deref().map(parse_selector).unwrap_or_default();
        Self { at: at.clone(), name: filter.name.clone(), labels }
    }

    fn picks(&self, name: &Name, body: &Body) -> bool {
        (self.at.namespace.is_none() || self.at.namespace == name.namespace)
            && self.name.as_ref().is_none_or(|wanted| *wanted == name.name)
            && (self.labels.is_null() || selects(&self.labels, &body.value()["metadata"]["labels"]))
    }
}

pub(super) fn list(cluster: &Cluster, at: &Collection, filter: &Filter, limit: Option<usize>) -> Listing {
    let selection = Selection::new(at, filter);
    let is_view = at.kind.group == PROJECT;
    let (group, kind) = if is_view { ("", "Namespace") } else { (&*at.kind.group, &*at.kind.kind) };
    let mut found = cluster
        .objects
        .in_scope(group, kind, at.namespace.as_deref())
        .filter(|(key, object)| selection.picks(key, &object.body))
        .map(|(_, object)| if is_view { as_project(&object.body) } else { object.body.clone() });
    let items = found.by_ref().take(limit.unwrap_or(usize::MAX)).collect();
    Listing { items, version: cluster.changes.len().to_string(), truncated: found.next().is_some() }
}

struct Watch {
    selection: Selection,
    sender: UnboundedSender<WatchEvent>,
}

impl Watch {
    fn offer(&self, index: usize, change: &Change) {
        let kind = &self.selection.at.kind;
        if is(&change.key, &kind.group, &kind.kind) && self.selection.picks(&change.key, &change.body) {
            let observed = if change.gone { Observed::Deleted } else { Observed::Present };
            let event = WatchEvent { version: (index + 1).to_string(), change: observed(change.body.clone()) };
            // A watch that nobody reads any more is dropped when the next one opens.
            let _ = self.sender.send(event);
        }
    }
}

#[derive(Default)]
pub(super) struct Watches {
    open: Vec<Watch>,
    delivered: usize,
}

impl Watches {
    pub fn open(&mut self, changes: &[Change], at: &Collection, filter: &Filter, version: &str) -> Changes {
        let (sender, mut receiver) = unbounded_channel();
        let watch = Watch { selection: Selection::new(at, filter), sender };
        let missed = changes[..self.delivered].iter().enumerate().skip(version.parse().unwrap_or_default());
        missed.for_each(|(index, change)| watch.offer(index, change));
        self.open.retain(|watch| !watch.sender.is_closed());
        self.open.push(watch);
        futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).boxed()
    }

    pub fn deliver(&mut self, changes: &[Change]) {
        for (index, change) in changes.iter().enumerate().skip(self.delivered) {
            self.open.iter().for_each(|watch| watch.offer(index, change));
        }
        self.delivered = changes.len();
    }
}

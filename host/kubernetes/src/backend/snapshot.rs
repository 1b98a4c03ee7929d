//! The resources of one revision, compressed into Secrets.
//!
//! They lie beside the record. A Secret of another namespace is stored in that namespace, so that a revision shows it
//! to nobody who could not read it anyway.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, BufWriter, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use orchestrate_core::revision::{Entry, Role};
use orchestrate_core::{Body, Name, Resource};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, Filter, Status};
use super::metadata::digest;
use super::record::{BOOKKEEPING, Record};
use super::server::{Server, each};
use crate::object;

/// A Secret holds 1 MiB.
const PART: usize = 1000 << 10;
/// Far more than an input may be.
const LARGEST: u64 = 1 << 30;
const TYPE: &str = "orchestrate/revision.v1";
const KEY: &str = "resources.json.gz";

/// What one namespace holds of a revision. This is a stored format: a later release must go on reading it.
#[derive(Default, Serialize, Deserialize)]
struct Shelf {
    /// The revision's. A Secret that an earlier application of this name left behind has another.
    digest: String,
    resources: Vec<Stored>,
    /// The values that the input declared to be secret, which nothing in the bodies may show to be so.
    hidden: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    /// Its place in the input.
    position: usize,
    /// Group, kind, namespace and name.
    name: (String, String, Option<String>, String),
    role: Role,
    since: u64,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    project_keys: Vec<String>,
    body: Option<Box<RawValue>>,
    sensitive: Vec<String>,
}

/// The compressed bytes for each namespace.
pub(super) type Packed = BTreeMap<String, Vec<u8>>;

pub(super) fn pack(server: &Server, home: &str, digest: &str, entries: &[Entry]) -> Packed {
    let mut shelves = BTreeMap::from([(home, Shelf::default())]);
    for (position, Entry { resource, role, since, project_keys }) in entries.iter().enumerate() {
        let Name { group, kind, namespace, name } = resource.name.clone();
        let is_private = group.is_empty() && kind == "Secret" && resource.desired.is_some();
        let place = resource.name.namespace.as_deref().filter(|_| is_private).unwrap_or(home);
        let stored = Stored {
            position,
            name: (group, kind, namespace, name),
            role: *role,
            since: *since,
            labels: resource.labels.clone(),
            annotations: resource.annotations.clone(),
            project_keys: project_keys.clone(),
            body: resource.desired.as_ref().and_then(|body| RawValue::from_string(body.json().to_string()).ok()),
            sensitive: resource.desired.iter().flat_map(Body::sensitive).cloned().collect(),
        };
        if place != home {
            shelves.entry(home).or_default().resources.push(Stored { body: None, ..stored.clone() });
        }
        let shelf = shelves.entry(place).or_default();
        shelf.hidden.extend(resource.desired.iter().flat_map(|body| server.secrets.declared_in(body.json())));
        shelf.resources.push(stored);
    }
    let compress = |shelf: Shelf| {
        let mut writer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
        serde_json::to_writer(&mut writer, &Shelf { digest: digest.into(), ..shelf }).ok()?;
        writer.into_inner().ok()?.finish().ok()
    };
    let packed = shelves.into_iter().map(|(namespace, shelf)| (namespace.into(), compress(shelf)));
    packed.map(|(namespace, bytes)| (namespace, bytes.expect("writing to memory cannot fail"))).collect()
}

pub(super) fn count_parts(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(PART)
}

/// `filter`, and no revision. They are large, and of no use to whoever lists a namespace's Secrets.
pub(super) fn beside_revisions(at: &Collection, filter: &Filter) -> Filter {
    if !(at.kind.group.is_empty() && at.kind.kind == "Secret") {
        return filter.clone();
    }
    let terms: Vec<_> = filter.labels.iter().cloned().chain([format!("{BOOKKEEPING}!=revision")]).collect();
    Filter { labels: Some(terms.join(",")), ..filter.clone() }
}

/// One revision's Secrets.
pub(super) struct Snapshot<'a> {
    pub(super) server: &'a Server,
    pub(super) record: &'a Record,
    pub(super) number: u64,
}

impl Snapshot<'_> {
    /// No record is named so, and no other application's revision.
    fn name(&self, namespace: &str, part: usize) -> String {
        let Record { application, namespace: home, id } = self.record;
        let origin = if namespace == home { String::new() } else { format!("-{}", digest(id)) };
        format!("orchestrate.{application}.v{}{origin}.{}", self.number, part + 1)
    }

    /// `owner` is the record's uid. What lies beside the record goes with it, however that is deleted.
    pub(super) async fn write(&self, namespace: &str, bytes: &[u8], owner: &str) -> ApiResult<()> {
        let at = &secrets_in(namespace);
        let writes = each(bytes.chunks(PART).enumerate(), |(part, chunk)| async move {
            let mut metadata = json!({"name": self.name(namespace, part), "labels": {BOOKKEEPING: "revision"}});
            if namespace == self.record.namespace {
                let name = self.record.name();
                metadata["ownerReferences"] =
                    json!([{"apiVersion": "v1", "kind": "Secret", "name": name, "uid": owner}]);
            }
            let secret = json!({"metadata": metadata, "type": TYPE, "data": {KEY: STANDARD.encode(chunk)}});
            self.server.put(at, secret).await.map(drop)
        });
        writes.await.into_iter().collect()
    }

    /// None unless all that lies beside the record is there. An entry whose copy in another namespace is not has no body.
    pub(super) async fn read(&self, digest: &str, parts: &BTreeMap<String, usize>) -> ApiResult<Option<Vec<Entry>>> {
        let (mut home, mut others) = (None, Vec::new());
        let shelves = each(parts, |(namespace, count)| self.shelf(namespace, *count)).await;
        for (namespace, shelf) in parts.keys().zip(shelves) {
            match shelf?.filter(|shelf| shelf.digest == digest) {
                shelf if *namespace == self.record.namespace => home = shelf,
                shelf => others.extend(shelf),
            }
        }
        let Some(home) = home else { return Ok(None) };
        let mut resources = BTreeMap::new();
        for shelf in [home].into_iter().chain(others) {
            shelf.hidden.iter().for_each(|value| self.server.secrets.add(value));
            resources.extend(shelf.resources.into_iter().map(|stored| (stored.position, stored)));
        }
        Ok(Some(resources.into_values().map(|stored| self.entry(stored)).collect()))
    }

    async fn shelf(&self, namespace: &str, count: usize) -> ApiResult<Option<Shelf>> {
        let (at, mut bytes) = (&secrets_in(namespace), Vec::new());
        let reads = each(0..count, |part| async move { self.server.read(at, &self.name(namespace, part)).await });
        for reply in reads.await {
            let secret = match reply {
                Err(Status { code: 403, .. }) => None,
                other => other?,
            };
            let chunk = secret.and_then(|secret| STANDARD.decode(secret.value()["data"][KEY].as_str()?).ok());
            let Some(chunk) = chunk else { return Ok(None) };
            bytes.extend(chunk);
        }
        Ok(serde_json::from_reader(BufReader::new(GzDecoder::new(&bytes[..]).take(LARGEST))).ok())
    }

    fn entry(&self, stored: Stored) -> Entry {
        let Stored { name: (group, kind, namespace, name), role, since, project_keys, mut sensitive, .. } = stored;
        let desired = stored.body.and_then(|body| serde_json::from_str::<Value>(body.get()).ok()).map(|object| {
            sensitive.extend(object::sensitive_fields(&object, &self.server.secrets));
            sensitive.sort();
            sensitive.dedup();
            Body::compact(&object, sensitive)
        });
        let resource = Resource::new(self.server.target.clone(), Name { group, kind, namespace, name });
        let resource = Resource { desired, labels: stored.labels, annotations: stored.annotations, ..resource };
        Entry { resource, role, since, project_keys }
    }

    /// The right to delete in a namespace goes with that namespace, and so does what was stored there.
    pub(super) async fn discard(&self, parts: &BTreeMap<String, usize>) -> ApiResult<()> {
        let all = parts.iter().flat_map(|(namespace, count)| (0..*count).map(move |part| (namespace, part)));
        let deletions = each(all, |(namespace, part)| async move {
            self.server.journal.made_room(Some(namespace));
            self.server.discard(&secrets_in(namespace), &self.name(namespace, part)).await
        });
        deletions.await.into_iter().filter(|reply| !matches!(reply, Err(Status { code: 403, .. }))).collect()
    }
}

fn secrets_in(namespace: &str) -> Collection {
    Collection::built_in("", "Secret", Some(namespace))
}

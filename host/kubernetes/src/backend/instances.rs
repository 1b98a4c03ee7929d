//! Objects with a `generateName`, of which each run makes a new instance.
//!
//! The name is drawn here and not by the server, so that a write whose reply was lost can be repeated.

use std::collections::BTreeMap;
use std::sync::Mutex;

use orchestrate_core::{Body, Name, Resource};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::api::{ApiResult, Collection, Filter};
use super::lock;
use super::metadata::{Object, digest};
use super::server::Server;

/// Holds the digest of the prefix, by which a later run finds the instances.
pub(super) const INSTANCE_OF: &str = "orchestrate/instance-of";

/// The server's own choices: no vowels, and a name that fits in a label.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX: usize = 5;
const LONGEST_PREFIX: usize = 58;

pub(super) struct Instances {
    random: Mutex<StdRng>,
    drawn: Mutex<BTreeMap<Name, String>>,
}

impl Instances {
    pub(super) fn new(seed: Option<u64>) -> Self {
        let random = StdRng::seed_from_u64(seed.unwrap_or_else(rand::random));
        Self { random: random.into(), drawn: Mutex::default() }
    }

    /// The name of this run's instance.
    pub(super) fn name_for(&self, prefix: &Name) -> String {
        let draw = || {
            let mut random = lock(&self.random);
            let suffix = (0..SUFFIX).map(|_| char::from(ALPHABET[random.random_range(0..ALPHABET.len())]));
            prefix.name.chars().take(LONGEST_PREFIX).chain(suffix).collect()
        };
        lock(&self.drawn).entry(prefix.clone()).or_insert_with(draw).clone()
    }
}

pub(super) fn is_generated(resource: &Resource) -> bool {
    resource.desired.as_ref().is_some_and(|body| body.name().is_empty() && body.meta("generateName").is_string())
}

/// What earlier runs made of a prefix, the newest last.
pub(super) async fn earlier(server: &Server, at: &Collection, prefix: &Name) -> ApiResult<Vec<Body>> {
    let filter = Filter { labels: Some(format!("{INSTANCE_OF}={}", digest(&prefix.name))), ..Filter::default() };
    let mut found = server.read_all(at, &filter).await?;
    found.retain(Object::may_be_ours);
    found.sort_by(|a, b| a.meta_text("creationTimestamp").cmp(b.meta_text("creationTimestamp")));
    Ok(found)
}

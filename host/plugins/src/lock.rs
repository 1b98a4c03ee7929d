//! `orchestrate.lock`, which pins each `oci://` tag to a digest, and loading by it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use orchestrate_core::Problem;
use serde::{Deserialize, Serialize};

use crate::loader::{Loaded, Loader};
use crate::oci::{self, Address};
use crate::store;
use crate::versions::{self, Versioned};

const FILE: &str = "orchestrate.lock";
const HEADER: &str = "# Written by orchestrate. Commit it; `orchestrate plugin pull` moves a pin.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lock {
    version: u64,
    /// The digest of the manifest, by reference.
    #[serde(default)]
    plugins: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tags {
    AsPinned,
    Refreshed,
}

impl Lock {
    fn read(path: &Path) -> Result<Self, Problem> {
        let unreadable = |reason: String| {
            Problem::error(format!("cannot read {}: {reason}", path.display()))
                .hint("restore it from version control, or delete it to pin the plugins anew")
        };
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { version: versions::CURRENT, plugins: BTreeMap::new() });
            }
            text => text.map_err(|error| unreadable(error.to_string()))?,
        };
        let malformed = |error: toml::de::Error| unreadable(error.message().into());
        toml::from_str::<Versioned>(&text).map_err(malformed)?.check(path.display())?;
        let lock: Self = toml::from_str(&text).map_err(malformed)?;
        match lock.plugins.iter().find(|(_, digest)| !store::is_digest(digest)) {
            Some((address, _)) => Err(unreadable(format!("the pin of {address} is not a SHA-256 digest"))),
            None => Ok(lock),
        }
    }

    fn write(&self, path: &Path) -> Result<(), Problem> {
        let text = HEADER.to_owned() + &toml::to_string(self).expect("a lock is plain data");
        store::replace_file(path, text.as_bytes()).map_err(|error| {
            Problem::error(format!("cannot write {}: {error}", path.display()))
                .hint("a reference that ends in @sha256:DIGEST needs no lock file")
        })
    }
}

impl Loader<'_> {
    /// Fetches what the tag stands for now, and pins that. Also returns the digest.
    pub fn pull(&self, address: &Address) -> Result<(Loaded, String), Problem> {
        self.resolve(address, if self.args.offline { Tags::AsPinned } else { Tags::Refreshed })
    }

    /// The references that are named or pinned.
    pub fn addresses(&self) -> Result<Vec<Address>, Problem> {
        let mut specs: Vec<_> = self.configured.iter().chain(&self.args.plugins).cloned().collect();
        if specs.is_empty() {
            specs.extend(Lock::read(&self.folder.join(FILE))?.plugins.into_keys());
        }
        specs.iter().filter_map(|spec| Address::parse(spec)).collect()
    }

    pub(super) fn resolve(&self, address: &Address, tags: Tags) -> Result<(Loaded, String), Problem> {
        if let Some(digest) = address.digest() {
            return self.fetch(address, Some(digest));
        }
        let path = self.folder.join(FILE);
        let mut lock = Lock::read(&path)?;
        let pinned = lock.plugins.get(&address.to_string()).cloned();
        let args = self.args;
        if pinned.is_none() && (args.locked || args.offline) {
            let flag = if args.locked { "--locked forbids adding it" } else { "--offline forbids looking it up" };
            return Err(Problem::error(format!("{FILE} does not pin {address}, and {flag}"))
                .hint(format!("run `orchestrate plugin pull {address}`, and commit {FILE}")));
        }
        let (loaded, digest) = self.fetch(address, pinned.as_deref().filter(|_| tags == Tags::AsPinned))?;
        match pinned {
            Some(pinned) if pinned == digest => {}
            Some(pinned) if args.locked => {
                return Err(Problem::error(format!("{address} is now {digest}, and {FILE} pins {pinned}"))
                    .hint("to accept the change, run `orchestrate plugin pull` without --locked"));
            }
            _ => {
                lock.plugins.insert(address.to_string(), digest.clone());
                lock.write(&path)?;
                (self.note)(&format!("pinned {address} to {digest} in {FILE}"));
            }
        }
        Ok((loaded, digest))
    }

    fn fetch(&self, address: &Address, digest: Option<&str>) -> Result<(Loaded, String), Problem> {
        let artefact = match digest.and_then(oci::cached) {
            Some(artefact) => artefact,
            None if self.args.offline => {
                return Err(Problem::error(format!(
                    "plugin {address} is not in the cache, and --offline forbids pulling it"
                ))
                .hint("run the same command once without --offline"));
            }
            None => {
                (self.note)(&format!("pulling {address}"));
                address.pull(digest)?
            }
        };
        Ok((self.foreign(address.to_string(), artefact.component)?, artefact.digest))
    }
}

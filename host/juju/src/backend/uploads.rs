//! Local charms and resources: packing them, and sending them to the controller.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use orchestrate_core::backend::{BackendError, BackendResult};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use sha2::{Digest, Sha256, Sha384};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::model_connection::OpenModel;
use super::records::Notes;
use crate::client::{RpcError, RpcResult, Upload};
use crate::desired::{Application, CharmResource};

/// The charm's key among the digests. No resource has an empty name.
pub(super) const CHARM: &str = "";

/// What the Juju client leaves out of a charm, besides what that charm's own `.jujuignore` lists.
const IGNORED: [&str; 7] = [".git", ".svn", ".hg", ".bzr", ".tox", "/build", "/.jujuignore"];

const LARGEST_METADATA: u64 = 1 << 20;

/// The content of all that an application brings from this machine.
#[derive(Default)]
pub(super) struct Uploads(BTreeMap<String, Bytes>);

impl Uploads {
    pub async fn read(application: &Application) -> BackendResult<Self> {
        let from_store = |resource: &CharmResource| matches!(resource, CharmResource::Revision(_));
        if application.charm.path.is_none() && application.resources.values().all(from_store) {
            return Ok(Self::default());
        }
        let application = application.clone();
        let reading = tokio::task::spawn_blocking(move || Self::read_now(&application)).await;
        reading.map_err(|error| BackendError::fatal(error.to_string()))?
    }

    fn read_now(application: &Application) -> BackendResult<Self> {
        let unreadable = |path: &Path, error| BackendError::fatal(format!("cannot read {}: {error}", path.display()));
        let mut contents = BTreeMap::new();
        if let Some(path) = &application.charm.path {
            contents.insert(CHARM.into(), pack(path).map_err(|error| unreadable(path, error))?.into());
        }
        for (name, resource) in &application.resources {
            let content = match resource {
                CharmResource::Revision(_) => continue,
                CharmResource::File(path) => std::fs::read(path).map_err(|error| unreadable(path, error))?,
                CharmResource::Image { reference, username, password } => {
                    let fields = [
                        ("registrypath", Some(reference)),
                        ("username", username.as_ref()),
                        ("password", password.as_ref()),
                    ];
                    let lines = fields.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", json!((*value)?))));
                    lines.collect::<String>().into_bytes()
                }
            };
            contents.insert(name.clone(), content.into());
        }
        Ok(Self(contents))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Bytes> {
        self.0.get(name)
    }

    /// Whether the controller's fingerprint is that of the resource, as this client or `juju` sends it.
    pub fn has_fingerprint(&self, name: &str, resource: &CharmResource, fingerprint: &str) -> bool {
        let is_of = |content: &[u8]| fingerprint_of(content) == fingerprint;
        let as_juju_sends = match resource {
            CharmResource::Image { reference, username: None, password: None } => {
                is_of(format!("registrypath: {reference}\nusername: \"\"\npassword: \"\"\n").as_bytes())
            }
            _ => false,
        };
        as_juju_sends || self.get(name).is_some_and(|content| is_of(content))
    }

    /// Of the resources, where the controller stores them as they are sent.
    pub fn fingerprints(&self) -> Notes {
        let resources = self.0.iter().filter(|(name, _)| *name != CHARM);
        resources.map(|(name, content)| (name.clone(), fingerprint_of(content))).collect()
    }

    pub fn digests(&self) -> Notes {
        self.0.iter().map(|(name, content)| (name.clone(), format!("{:x}", Sha256::digest(content)))).collect()
    }
}

fn fingerprint_of(content: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha384::digest(content))
}

/// A file of a local charm, such as `metadata.yaml`. None if it cannot be read, which the upload then explains.
pub(super) fn file_of_charm(path: &Path, name: &str) -> Option<String> {
    if path.is_dir() {
        return io::read_to_string(File::open(path.join(name)).ok()?.take(LARGEST_METADATA)).ok();
    }
    io::read_to_string(ZipArchive::new(File::open(path).ok()?).ok()?.by_name(name).ok()?.take(LARGEST_METADATA)).ok()
}

/// A `.charm` file as it is, or a folder as an archive whose bytes depend only on the folder's content.
fn pack(path: &Path) -> io::Result<Vec<u8>> {
    if !path.is_dir() {
        return std::fs::read(path);
    }
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    pack_folder(&mut archive, path, "", &ignored(path)?)?;
    Ok(archive.finish()?.into_inner())
}

fn ignored(charm: &Path) -> io::Result<Gitignore> {
    let own = match std::fs::read_to_string(charm.join(".jujuignore")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let invalid = |error| io::Error::other(format!(".jujuignore: {error}"));
    let mut patterns = GitignoreBuilder::new(charm);
    for line in IGNORED.into_iter().chain(own.trim_start_matches('\u{feff}').lines()) {
        patterns.add_line(None, line.trim_start()).map_err(invalid)?;
    }
    patterns.build().map_err(invalid)
}

fn pack_folder(
    archive: &mut ZipWriter<Cursor<Vec<u8>>>,
    folder: &Path,
    prefix: &str,
    ignored: &Gitignore,
) -> io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let (name, metadata) = (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.metadata()?);
        if ignored.matched(entry.path(), metadata.is_dir()).is_ignore() {
            continue;
        }
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        // A link stays a link, so nothing from outside the folder is sent.
        if metadata.is_symlink() {
            archive.add_symlink(name, std::fs::read_link(entry.path())?.to_string_lossy(), options)?;
        } else if metadata.is_dir() {
            archive.add_directory(&name, options)?;
            pack_folder(archive, &entry.path(), &format!("{name}/"), ignored)?;
        } else if metadata.is_file() {
            let runs = is_executable(&metadata) || prefix == "hooks/" || name == "dispatch";
            archive.start_file(name, options.unix_permissions(if runs { 0o755 } else { 0o644 }))?;
            archive.write_all(&std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn is_executable(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &std::fs::Metadata) -> bool {
    false
}

/// Returns the URL that the controller gave the charm.
pub(super) async fn send_charm(model: &OpenModel, name: &str, series: &str, archive: Bytes) -> RpcResult<String> {
    let (uuid, version) = (&model.entry.uuid, model.connection.major_version().await?);
    let mut headers = vec![("content-type", "application/zip".to_owned())];
    let (method, path) = if version < 4 {
        ("POST", format!("/model/{uuid}/charms?schema=local&revision=0&series={series}"))
    } else {
        headers.push(("juju-curl", format!("local:{name}-0")));
        ("PUT", format!("/model-{uuid}/charms/{}-{:.7x}", escaped(name), Sha256::digest(&archive)))
    };
    let reply = model.connection.upload(Upload { method, path, headers, body: archive }).await?;
    let url = reply.charm_url.or_else(|| reply.body["charm-url"].as_str().map(String::from));
    url.ok_or_else(|| RpcError::Unusable("the controller took the charm and gave it no URL".into()))
}

pub(super) struct PendingResource<'a> {
    pub application: &'a str,
    pub name: &'a str,
    pub id: &'a str,
    /// The controller checks its extension against the charm's.
    pub file_name: &'a str,
}

pub(super) async fn send_resource(model: &OpenModel, resource: PendingResource<'_>, body: Bytes) -> RpcResult<()> {
    let [application, name, id, file_name] =
        [resource.application, resource.name, resource.id, resource.file_name].map(escaped);
    let path = format!("/model/{}/applications/{application}/resources/{name}?pendingid={id}", model.entry.uuid);
    let headers = vec![
        ("content-type", "application/octet-stream".into()),
        ("content-sha384", format!("{:x}", Sha384::digest(&body))),
        ("content-disposition", format!("form-data; filename=\"{file_name}\"")),
    ];
    model.connection.upload(Upload { method: "PUT", path, headers, body }).await.map(drop)
}

fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

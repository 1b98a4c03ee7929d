//! What has been pulled from registries, kept by digest.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use orchestrate_sandbox::digest;

/// `$XDG_CACHE_HOME/orchestrate`. A relative path is ignored: it would put compiled code in the folder
/// being deployed, which may be a stranger's.
pub fn cache_folder() -> Option<PathBuf> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(absolute);
    Some(chosen.or_else(|| Some(std::env::home_dir().filter(absolute)?.join(".cache")))?.join("orchestrate"))
}

pub(super) fn is_digest(text: &str) -> bool {
    let hex = text.strip_prefix("sha256:");
    hex.is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

fn path(digest: &str) -> Option<PathBuf> {
    Some(cache_folder().filter(|_| is_digest(digest))?.join("pulled").join(digest.replace(':', "-")))
}

/// None unless the content is there and intact.
pub(super) fn get(wanted: &str) -> Option<Vec<u8>> {
    std::fs::read(path(wanted)?).ok().filter(|bytes| digest(bytes) == wanted)
}

/// A cache that cannot be written costs only another download.
pub(super) fn put(bytes: &[u8]) {
    let Some(path) = path(&digest(bytes)) else { return };
    let folder = path.parent().expect("it is inside the cache");
    if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| replace_file(&path, bytes)) {
        tracing::info!("cannot write {}: {error}", path.display());
    }
}

/// Writes the whole file or leaves the old one.
pub(super) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Unlike a temporary file, this gets the permissions that the umask gives.
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(Path::new(".")), create)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

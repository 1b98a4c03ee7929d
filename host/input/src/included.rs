//! Reads the files that an input names, and no others.

use std::io::Read;
use std::path::{Path, PathBuf};

/// Juju keeps an application's options in one document of at most this size.
const LARGEST: u64 = 16 << 20;

/// The real place of `path`, which must lie in one of `folders`, links followed.
pub fn confine<'a>(path: &Path, folders: impl IntoIterator<Item = &'a PathBuf>) -> Result<PathBuf, String> {
    let real = path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if folders.into_iter().filter_map(|folder| folder.canonicalize().ok()).any(|folder| real.starts_with(folder)) {
        return Ok(real);
    }
    let folder = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).display();
    Err(format!("{} is outside the input's folder; allow it with `--allow-include {folder}`", path.display()))
}

/// Reads a file that is neither a device nor a pipe, nor too large.
pub fn read_plain(path: &Path) -> Result<Vec<u8>, String> {
    if !path.is_file() {
        return Err(format!("{} is not a plain file", path.display()));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > LARGEST {
        return Err(format!("{} is larger than {} MiB", path.display(), LARGEST >> 20));
    }
    Ok(bytes)
}

/// The folder that holds `file`; the working folder for standard input.
pub fn folder_of(file: Option<&Path>) -> PathBuf {
    file.and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
}

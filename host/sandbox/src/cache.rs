//! Compiled components on disk.
//!
//! An entry is native code that runs unchecked, so it is read only from a folder and a file that nobody
//! else can write. The cache is never needed: whatever goes wrong with it, the component is compiled.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::os;

/// Room for some twenty Python components. The least recently used entries go first.
const CAPACITY_BYTES: u64 = 1 << 30;

/// How old an entry's time of last use may get before a hit writes it anew.
const USE_PRECISION: Duration = Duration::from_secs(3600);

/// The CRC-32 of any data followed by its own CRC-32.
const INTACT: u32 = 0x2144_df1c;

pub(crate) struct CacheFile {
    folder: PathBuf,
    path: PathBuf,
}

impl CacheFile {
    /// None where `folder` cannot be made, or is not private.
    pub fn of(folder: &Path, engine: &Engine, component: &[u8]) -> Option<Self> {
        let private = os::create_private_folder(folder)
            .and_then(|()| fs::metadata(folder))
            .is_ok_and(|metadata| os::only_user_can_write(&metadata));
        if !private {
            tracing::info!("compiled plugins are not cached: {} is not a private folder", folder.display());
            return None;
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}.cwasm", crate::digest(component).replace(':', "-"), settings.finish());
        Some(Self { folder: folder.into(), path: folder.join(name) })
    }

    pub fn load(&self, engine: &Engine) -> Option<Component> {
        let file = File::open(&self.path).ok()?;
        let metadata = file.metadata().ok()?;
        if !os::only_user_can_write(&metadata) || checksum(&file).ok()? != INTACT {
            tracing::info!("ignoring {}, which is damaged or not private", self.path.display());
            return None;
        }
        if metadata.modified().is_ok_and(|used| used.elapsed().is_ok_and(|age| age > USE_PRECISION)) {
            file.set_modified(SystemTime::now()).ok();
        }
        // SAFETY: only this user can have written the file, its checksum holds, and entries are replaced by
        // renaming, so the mapped bytes never change.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize_file(engine, &self.path) };
        component.ok()
    }

    /// Waits for any other process that is compiling the same component. Dropping the file lets the next go.
    pub fn lock(&self) -> Option<File> {
        let file = File::create(self.path.with_extension("lock")).ok()?;
        file.lock().ok()?;
        Some(file)
    }

    pub fn store(&self, component: &Component) {
        if let Err(error) = self.write(component).and_then(|()| evict(&self.folder, CAPACITY_BYTES)) {
            tracing::info!("cannot write {}: {error}", self.path.display());
        }
    }

    fn write(&self, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(|error| io::Error::other(error.to_string()))?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&crc32fast::hash(&code).to_le_bytes())?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn checksum(file: &File) -> io::Result<u32> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize());
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

fn evict(folder: &Path, capacity: u64) -> io::Result<()> {
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let metadata = fs::metadata(&path).ok().filter(|_| path.extension() == Some("cwasm".as_ref()))?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        })
        .collect();
    entries.sort();
    let mut total = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes;
        if total > capacity {
            fs::remove_file(path.with_extension("lock")).ok();
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entries_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "old.cwasm", "middle.cwasm", "new.cwasm"];
        for (name, seconds) in names.into_iter().zip(1..) {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        evict(folder.path(), 20).unwrap();
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [true, false, true, true]);
    }
}

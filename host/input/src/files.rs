//! Files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Problem, Source};
use walkdir::{DirEntry, WalkDir};

use crate::limits::{FILE_BYTES, MIB};

/// Reads and decodes one file.
pub fn load(path: &Path) -> Result<Arc<Source>, Problem> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    read(name, Some(path.to_owned()), file, size)
}

/// Reads and decodes all of standard input.
pub fn load_stdin() -> Result<Arc<Source>, Problem> {
    read("<stdin>".into(), None, io::stdin().lock(), 0)
}

fn read(name: String, path: Option<PathBuf>, input: impl Read, size: u64) -> Result<Arc<Source>, Problem> {
    let too_large = || {
        Problem::error(format!("{name} is larger than the limit of {} MiB", FILE_BYTES / MIB))
            .hint("split it into several files")
    };
    if size > FILE_BYTES as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    input.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&name, &error))?;
    if bytes.len() > FILE_BYTES {
        return Err(too_large());
    }
    // A byte order mark, as PowerShell writes, chooses UTF-16.
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let (at, cause) = match text.find('\0') {
        Some(at) => (at, "holds zero bytes, as binary data does, or UTF-16 with no byte order mark".into()),
        None if is_malformed => (text.find('\u{fffd}').unwrap_or(0), format!("is not valid {}", encoding.name())),
        // Positions count line feeds, so a file that has only carriage returns gets those in their place.
        None if !text.contains('\n') => return Ok(Arc::new(Source { name, path, text: text.replace('\r', "\n") })),
        None => return Ok(Arc::new(Source { name, path, text: text.into() })),
    };
    let line = 1 + text[..at].matches('\n').count();
    Err(Problem::error(format!("{name}:{line}: the file {cause}")).hint("save it as UTF-8 text"))
}

fn unreadable(name: &str, error: &io::Error) -> Problem {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file or folder".into(),
        io::ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    };
    Problem::error(format!("cannot read {name}: {cause}"))
}

/// Every file below `folder`, in the order of their names.
///
/// Hidden files and folders (`.git`, `.terraform`) are left out. Links are followed, except into a folder that
/// is being read already. A link to nothing is listed, so that loading it fails if it is wanted.
pub fn files_in(folder: &Path) -> (Vec<PathBuf>, Vec<Problem>) {
    let (mut files, mut problems) = (Vec::new(), Vec::new());
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        match entry {
            Ok(entry) => files.extend(Some(entry).filter(|e| e.file_type().is_file()).map(DirEntry::into_path)),
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                let name = path.display().to_string();
                match error.io_error() {
                    _ if error.depth() > 0 && is_hidden(path) => {}
                    None => problems.push(Problem::warning(format!("skipped {name}: it links to a folder above it"))),
                    Some(_) if path.is_symlink() && !path.exists() => files.push(path.to_owned()),
                    Some(cause) => problems.push(unreadable(&name, cause)),
                }
            }
        }
    }
    (files, problems)
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_folder_is_walked_in_order_past_hidden_files_and_loops() {
        let root = tempfile::tempdir().unwrap();
        for file in ["b.yaml", "a/z.YML", ".git/config.yaml"] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        symlink(root.path(), root.path().join("a/up")).unwrap();
        symlink("nowhere", root.path().join("c.yaml")).unwrap();

        let (files, problems) = files_in(root.path());
        assert_eq!(files, ["a/z.YML", "b.yaml", "c.yaml"].map(|file| root.path().join(file)));
        assert!(matches!(&problems[..], [only] if !only.is_error() && only.message.contains("a/up")));
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_other_bytes_are_refused_with_their_cause() {
        let read = |bytes: &[u8]| read("f".into(), None, bytes, 0).map(|it| it.text.clone()).map_err(|it| it.message);
        let (text, marked) = ("name: café 😀\n", "\u{feff}name: café 😀\n");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for bytes in [text.into(), marked.into(), utf16(marked, u16::to_le_bytes), utf16(marked, u16::to_be_bytes)] {
            assert_eq!(read(&bytes).as_deref(), Ok(text));
        }
        assert_eq!(read(b"a: 1\nb: caf\xe9\n").unwrap_err(), "f:2: the file is not valid UTF-8");
        assert!(read(&utf16(text, u16::to_le_bytes)).unwrap_err().ends_with("UTF-16 with no byte order mark"));
    }

    #[test]
    fn a_file_over_the_limit_is_refused_unread() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(FILE_BYTES as u64 + 1).unwrap();
        assert!(load(file.path()).unwrap_err().message.contains("128 MiB"));
    }
}

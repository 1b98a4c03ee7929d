//! The files of a new project, built into the binary.

use std::fs;
use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};
use orchestrate_core::Problem;

pub(super) static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
pub(super) static COMMON: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/common");
pub(super) static RUST: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");
pub(super) static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/python");
pub(super) static JS: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/js");
pub(super) static RUST_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/sdk/src");
/// The SDK's own manifest inherits from this repository's workspace.
pub(super) static RUST_SDK_MANIFEST: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/rust-sdk");
pub(super) static PYTHON_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/sdk-python/orchestrate_sdk");
pub(super) static JS_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/sdk-js");

/// A file that cargo or Git would act on in this repository has `.in` after its name.
pub(super) fn write_files(folder: &Path, files: &Dir, adapt: &dyn Fn(&str) -> String) -> Result<(), Problem> {
    files.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => Ok(()),
        DirEntry::Dir(inner) => write_files(folder, inner, adapt),
        DirEntry::File(file) => {
            let (name, text) = (file.path().to_string_lossy(), String::from_utf8_lossy(file.contents()));
            let path = folder.join(name.trim_end_matches(".in"));
            let write =
                fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, adapt(&text)));
            write.map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))
        }
    })
}

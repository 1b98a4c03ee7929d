//! The cache of compiled plugins is private, and nothing depends on it.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use orchestrate_harness::Orchestrate;

use crate::support::{Tiny, words};

fn project() -> Orchestrate {
    let project = Orchestrate::new();
    project.write("tiny.wasm", Tiny::default().component());
    let cache = project.folder().join("cache");
    project.env("XDG_CACHE_HOME", cache)
}

fn folder(project: &Orchestrate) -> PathBuf {
    project.folder().join("cache/orchestrate/compiled")
}

fn entries(project: &Orchestrate) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder(project)).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect()
}

fn load(project: &Orchestrate) {
    assert_eq!(project.run(&words("plugin inspect tiny.wasm")).succeeds().says("tiny").stderr, "");
}

#[test]
fn a_second_run_uses_the_private_entry_of_the_first() {
    let project = project();
    load(&project);
    let entry = || fs::metadata(&entries(&project)[0]).unwrap();
    let first = entry();
    assert_eq!((fs::metadata(folder(&project)).unwrap().mode() & 0o777, first.mode() & 0o777), (0o700, 0o600));
    load(&project);
    assert_eq!(entry().ino(), first.ino());
}

#[test]
fn a_damaged_entry_is_replaced() {
    let project = project();
    load(&project);
    let path = &entries(&project)[0];
    let sound = fs::read(path).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped[..], &sound[..sound.len() / 2], b"", &[0; 4]] {
        fs::write(path, damaged).unwrap();
        load(&project);
        assert!(fs::read(path).unwrap() == sound);
    }
}

#[test]
fn what_others_can_write_is_not_used() {
    let project = project();
    load(&project);
    let path = &entries(&project)[0];
    fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    load(&project);
    assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o600);

    fs::remove_file(path).unwrap();
    fs::set_permissions(folder(&project), Permissions::from_mode(0o777)).unwrap();
    project.run(&words("-v plugin inspect tiny.wasm")).succeeds().says("is not a private folder");
    assert!(entries(&project).is_empty());
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let read_only = project();
    fs::create_dir_all(folder(&read_only)).unwrap();
    fs::set_permissions(folder(&read_only), Permissions::from_mode(0o500)).unwrap();
    load(&read_only);
    // Permissions do not stop root, but a file in the way of the folder does.
    load(project().write("cache", ""));
}

#[test]
fn a_relative_cache_folder_is_ignored() {
    let project = project().env("XDG_CACHE_HOME", "cache");
    load(&project);
    assert!(!project.folder().join("cache").exists());
    assert!(project.folder().join(".cache/orchestrate/compiled").exists());
}

#[test]
fn a_bundled_plugin_is_compiled_only_when_the_input_needs_it() {
    let project = project();
    project.run(&words("plugin list")).succeeds().says("openshift");
    assert_eq!(entries(&project).len(), 0);
    project.write("bundle.yaml", "applications:\n  db: {charm: postgresql, num_units: 1}\n");
    project.run(&words("plan bundle.yaml")).succeeds();
    assert_eq!(entries(&project).len(), 1);
}

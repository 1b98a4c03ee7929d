//! Runs the `orchestrate` binary in a folder of its own, with nothing of the developer's set-up.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// The top of the checkout.
pub fn repository() -> PathBuf {
    let manifest = std::env::var_os("CARGO_MANIFEST_DIR").expect("tests run under cargo");
    let top = Path::new(&manifest).ancestors().find(|folder| folder.join("wit").is_dir());
    top.expect("tests run inside the checkout").to_owned()
}

/// The folder of real inputs that `ORCHESTRATE_CORPUS` names.
pub fn corpus_folder() -> Option<PathBuf> {
    std::env::var_os("ORCHESTRATE_CORPUS").map(PathBuf::from).filter(|top| top.is_dir())
}

/// A path in the corpus. A test that calls this is ignored where `cfg(corpus)` is not set.
pub fn corpus(path: &str) -> PathBuf {
    let path = corpus_folder().expect("ORCHESTRATE_CORPUS names a folder, as docs/corpus.md describes").join(path);
    assert!(path.exists(), "the corpus lacks {}", path.display());
    path
}

pub struct Orchestrate {
    folder: TempDir,
    variables: Vec<(OsString, OsString)>,
}

impl Default for Orchestrate {
    fn default() -> Self {
        Self { folder: TempDir::new().expect("a temporary folder"), variables: Vec::new() }
    }
}

impl Orchestrate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// The working and home folder of every run.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().expect("a file has a parent")).expect("a writable folder");
        std::fs::write(path, content).expect("a writable file");
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = PathBuf::from(std::env::var_os("CARGO_BIN_EXE_orchestrate").expect("tests run under cargo"));
        let mut command = Command::new(&binary);
        command
            .args(arguments)
            .current_dir(self.folder())
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.folder())
            // Shared, so that the bundled plugins are compiled once and not by every test.
            .env("XDG_CACHE_HOME", binary.with_file_name("test-cache"))
            .envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().expect("the binary starts").into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        self.write(".stdin", input);
        let input = std::fs::File::open(self.folder().join(".stdin")).expect("the file just written");
        self.command(arguments).stdin(input).output().expect("the binary starts").into()
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// None when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "no {text:?} in\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.mentions(text), "{text:?} in\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{}", self.stdout))
    }

    /// The lines of `apply -o json` or `delete -o json`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let event = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"));
        self.stdout.lines().map(event).collect()
    }
}

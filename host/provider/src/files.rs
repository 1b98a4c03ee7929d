//! Which files a path stands for.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Gap, Problem, Reading, Source};
use orchestrate_input::{files_in, load, load_stdin};

use crate::{FileRole, Own, Providers};

pub(crate) struct Found {
    providers: Providers,
    /// YAML and JSON, to be told apart by their content.
    pub files: Vec<File>,
    /// One for each provider.
    pub own: Vec<Own>,
    /// Has the problems and the gaps, and no resources yet.
    pub reading: Reading,
}

pub struct File {
    pub path: PathBuf,
    /// The folder of the input in which it was found. None where the user named this very file.
    pub found_in: Option<PathBuf>,
}

impl File {
    pub fn load(&self) -> Result<Arc<Source>, Problem> {
        if self.path == Path::new("-") { load_stdin() } else { load(&self.path) }
    }
}

pub(crate) fn find(providers: Providers, paths: &[PathBuf]) -> Found {
    let own = providers.iter().map(|_| Own::default()).collect();
    let mut found = Found { providers, files: Vec::new(), own, reading: Reading::default() };
    let mut seen = HashSet::new();
    for path in paths.iter().filter(|&path| seen.insert(path)) {
        if path.to_str().is_some_and(|text| text.starts_with("http://") || text.starts_with("https://")) {
            let problem = Problem::error("input is not fetched from a URL");
            found.reading.problems.push(problem.hint("pipe it in: `curl -fsSL URL | orchestrate plan -`"));
        } else if path != Path::new("-") && path.is_dir() {
            found.add_folder(path);
        } else {
            found.add(File { path: path.clone(), found_in: None });
        }
    }
    found
}

/// With the position of the provider to which it is that.
pub(crate) fn role_of(providers: Providers, path: &Path) -> Option<(usize, FileRole)> {
    providers.iter().enumerate().find_map(|(index, provider)| Some((index, provider.file_role(path)?)))
}

impl Found {
    fn add(&mut self, file: File) {
        match role_of(self.providers, &file.path) {
            Some((provider, FileRole::Own)) => self.own[provider].files.push(file),
            Some((provider, FileRole::OwnHead)) if file.path.is_file() => self.own[provider].files.push(file),
            _ => self.files.push(file),
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        let (files, problems) = files_in(folder);
        self.reading.problems.extend(problems);
        self.reading.folders.push(folder.to_owned());
        let providers = self.providers;
        let role = |path: &Path| role_of(providers, path).map(|(_, role)| role);
        let heads = outermost(files.iter().filter(|it| matches!(role(it), Some(FileRole::Head | FileRole::OwnHead))));
        let mut is_empty = true;
        for path in &files {
            if let Some(head) = heads.iter().find(|head| path.starts_with(folder_of(head))) {
                if *head == path {
                    self.add(File { path: path.clone(), found_in: None });
                }
            } else if role(path).map_or(is_document(path), |role| role == FileRole::Own) {
                self.add(File { path: path.clone(), found_in: Some(folder.into()) });
            } else if !has_extension(path, &["md", "adoc", "rst", "sh", "py", "go"]) && starts_like_manifest(path) {
                let message = format!("skipped {}: its name does not end in .yaml, .yml or .json", path.display());
                let problem = Problem::warning(message).hint("it looks like a manifest; to read it, give its path");
                self.reading.problems.push(problem);
            } else {
                continue;
            }
            is_empty = false;
        }
        if is_empty {
            let mut languages = vec!["YAML", "JSON"];
            languages.extend(providers.iter().flat_map(|it| it.syntax().languages).map(|(language, _)| language));
            let last = languages.pop().unwrap_or_default();
            let message = format!("{} holds no {} or {last} file", folder.display(), languages.join(", "));
            if !files.is_empty() && !folder.join(".gitkeep").exists() {
                self.reading.gaps.push(Gap::new(&message).hint("restore its files, or take it out of the input"));
            }
            self.reading.problems.push(Problem::warning(message));
        }
    }
}

/// One of `files` for each folder that is not below the folder of another.
pub fn outermost<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a PathBuf> {
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|path| folder_of(path));
    files.dedup_by(|inner, outer| inner.starts_with(folder_of(outer)));
    files
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

const DOCUMENT_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

fn is_document(path: &Path) -> bool {
    has_extension(path, &DOCUMENT_EXTENSIONS)
}

/// Those of the files in a folder that are read.
pub(crate) fn input_extensions(providers: Providers) -> Vec<&'static str> {
    let own = providers.iter().flat_map(|provider| provider.syntax().languages).map(|(_, extension)| *extension);
    DOCUMENT_EXTENSIONS.into_iter().chain(own).collect()
}

fn starts_like_manifest(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start);
    is_read && ["apiVersion:", "kind:"].iter().all(|key| start.lines().any(|line| line.starts_with(key)))
}

//! Which files a path stands for.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Gap, Problem, Reading, Source};
use orchestrate_input::{files_in, load, load_stdin};

#[derive(Default)]
pub(super) struct Found {
    /// YAML and JSON, to be told apart by their content.
    pub files: Vec<File>,
    /// Terraform files, and folders that are modules.
    pub terraform: Vec<PathBuf>,
    /// Has the problems and the gaps, and no resources yet.
    pub reading: Reading,
}

pub(super) struct File {
    path: PathBuf,
    /// The user named this very file, and not a folder around it.
    pub is_named: bool,
}

impl File {
    pub fn load(&self) -> Result<Arc<Source>, Problem> {
        if self.path == Path::new("-") { load_stdin() } else { load(&self.path) }
    }
}

pub(super) fn find(paths: &[PathBuf]) -> Found {
    let mut found = Found::default();
    let mut seen = HashSet::new();
    for path in paths.iter().filter(|&path| seen.insert(path)) {
        if path.to_str().is_some_and(|text| text.starts_with("http://") || text.starts_with("https://")) {
            let problem = Problem::error("input is not fetched from a URL");
            found.reading.problems.push(problem.hint("pipe it in: `curl -fsSL URL | orchestrate plan -`"));
        } else if path != Path::new("-") && path.is_dir() {
            found.add_folder(path);
        } else if is_head(path) && path.is_file() {
            found.add_head(path);
        } else if is_terraform(path) {
            found.terraform.push(path.clone());
        } else {
            found.files.push(File { path: path.clone(), is_named: true });
        }
    }
    found
}

/// Whether a file in which no document is an object merely lies in the folder, like a chart's values.
pub(super) fn is_stray(file: &File, source: &Source, is_well_formed: bool) -> bool {
    let telling = ["apiVersion", "kind", "applications", "services", "specversion"];
    !file.is_named && (is_well_formed || !telling.iter().any(|word| source.text.contains(word)))
}

impl Found {
    fn add_folder(&mut self, folder: &Path) {
        let (files, problems) = files_in(folder);
        self.reading.problems.extend(problems);
        self.reading.folders.push(folder.to_owned());
        let before = (self.files.len(), self.terraform.len(), self.reading.problems.len());

        // A kustomization, a chart or a Nulecule file speaks for all that is in and below its folder.
        let heads = outermost(files.iter().filter(|path| is_head(path)));
        let modules = outermost(files.iter().filter(|path| is_terraform(path)));
        for path in &files {
            if let Some(head) = heads.iter().find(|head| path.starts_with(folder_of(head))) {
                if *head == path {
                    self.add_head(head);
                }
            } else if modules.contains(&path) {
                self.terraform.push(folder_of(path).to_owned());
            } else if is_input(path) && !is_terraform(path) && !is_variables(path) {
                self.files.push(File { path: path.clone(), is_named: false });
            } else if !has_extension(path, &["md", "adoc", "rst", "tf", "sh", "py", "go"]) && starts_like_manifest(path)
            {
                let problem = Problem::warning(format!(
                    "skipped {}: its name does not end in .yaml, .yml or .json",
                    path.display()
                ));
                self.reading.problems.push(problem.hint("it looks like a manifest; to read it, give its path"));
            }
        }
        if before == (self.files.len(), self.terraform.len(), self.reading.problems.len()) {
            let message = format!("{} holds no YAML, JSON or Terraform file", folder.display());
            if !files.is_empty() && !folder.join(".gitkeep").exists() {
                self.reading.gaps.push(Gap::new(&message).hint("restore its files, or take it out of the input"));
            }
            self.reading.problems.push(Problem::warning(message));
        }
    }

    fn add_head(&mut self, head: &Path) {
        let folder =
            Some(folder_of(head)).filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).display();
        let (what, command) = match name_of(head).as_str() {
            "nulecule" => return self.files.push(File { path: head.to_owned(), is_named: true }),
            "chart.yaml" => ("a Helm chart, which has to be rendered", "helm template"),
            _ => ("a kustomization, which has to be built", "kustomize build"),
        };
        let problem = Problem::error(format!("{folder} is {what} first"));
        self.reading.problems.push(problem.hint(format!("pipe it in: `{command} {folder} | orchestrate plan -`")));
    }
}

/// One of `files` for each folder that is not below the folder of another.
fn outermost<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a PathBuf> {
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|path| folder_of(path));
    files.dedup_by(|inner, outer| inner.starts_with(folder_of(outer)));
    files
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// Whether a file in a folder is read, going by its name.
pub(super) fn is_input(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json", "tf"])
}

pub(super) fn is_nulecule(path: &Path) -> bool {
    name_of(path) == "nulecule" && path.is_file()
}

fn is_head(path: &Path) -> bool {
    path.ends_with("Chart.yaml")
        || matches!(name_of(path).as_str(), "nulecule" | "kustomization.yaml" | "kustomization.yml" | "kustomization")
}

fn is_terraform(path: &Path) -> bool {
    has_extension(path, &["tf"]) || name_of(path).ends_with(".tf.json")
}

fn is_variables(path: &Path) -> bool {
    name_of(path).ends_with(".tfvars.json")
}

fn starts_like_manifest(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start);
    is_read && ["apiVersion:", "kind:"].iter().all(|key| start.lines().any(|line| line.starts_with(key)))
}

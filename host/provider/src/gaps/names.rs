//! What a file's name says about it.

use std::path::Path;

use crate::files::{has_extension, name_of};

/// Prose, programs and pictures, in which a manifest is at most quoted.
pub(super) fn is_documentation(path: &Path) -> bool {
    let extensions = ["md", "adoc", "rst", "html", "sh", "ps1", "py", "go", "rs", "js", "ts", "png", "jpg", "svg"];
    let stems = ["readme", "license", "licence", "notice", "notes", "changelog", "contributing", "makefile", "owners"];
    let name = name_of(path);
    let name = name.strip_suffix(".txt").unwrap_or(&name);
    has_extension(path, &extensions) || stems.contains(&name) || matches!(name, "doc" | "docs")
}

/// A chart's values, which may be empty, templated or encrypted: `values.yaml`, `values-prod.yaml`.
pub(super) fn is_values(path: &Path) -> bool {
    name_of(path).split(['.', '-', '_']).next() == Some("values")
}

/// Another tool's settings, which may be empty.
pub(super) fn is_tools_file(path: &Path) -> bool {
    let names = "renovate.json package.json package-lock.json tsconfig.json composer.json cdk.json .releaserc.json";
    names.split(' ').any(|name| path.ends_with(name)) || path.components().any(|it| it.as_os_str() == "node_modules")
}

/// Holds a tool's own files, or its copies of ours.
pub(super) fn is_tool_folder(path: &Path) -> bool {
    let names =
        ".git .hg .svn .jj .github .gitlab .circleci .idea .vscode .history .terraform .venv .tox .cache node_modules";
    names.split(' ').any(|name| path.ends_with(name))
}

/// Git keeps no empty folder without one of these.
pub(super) fn keeps_folder(path: &Path) -> bool {
    [".gitkeep", ".keep", ".gitignore"].iter().any(|name| path.ends_with(name))
}

/// The name under which the file would be read: `web.yaml` for `web.yaml.tmpl`, `web.yaml~` and `.web.yaml.swp`.
pub(super) fn original<'a>(path: &'a Path, extensions: &[&str]) -> Option<&'a str> {
    let name = path.file_name()?.to_str()?;
    let name = name.strip_prefix("._").unwrap_or(name).trim_start_matches(['.', '#']);
    let lower = name.to_ascii_lowercase();
    let ends = extensions.iter().flat_map(|extension| lower.match_indices(extension));
    let ends = ends.filter(|(at, _)| lower[..*at].ends_with('.')).map(|(at, extension)| at + extension.len());
    ends.filter(|&end| !lower[end..].starts_with(char::is_alphanumeric)).max().map(|end| &name[..end])
}

/// Whether it is a backup or the source of a file beside it, which is read.
pub(super) fn is_copy(path: &Path, extensions: &[&str]) -> bool {
    let is_other_file = |other: &Path| other != path && other.is_file();
    match original(path, extensions) {
        Some(name) => is_other_file(&path.with_file_name(name)),
        None if has_extension(path, &["bak", "orig", "old", "tmp", "jsonnet", "cue"]) => {
            extensions.iter().any(|extension| is_other_file(&path.with_extension(extension)))
        }
        None => false,
    }
}

//! Starts a project.

use std::path::Path;

use orchestrate_core::Problem;

use super::build;
use super::project::{Language, Project, shell_word};
use super::templates::{self, write_files};

/// Returns the plugin's name, and the commands that come next. `bundled` are the names that are taken.
pub fn start(
    folder: &Path,
    language: Language,
    name: Option<String>,
    bundled: &[&str],
) -> Result<(String, Vec<String>), Problem> {
    let name = name.unwrap_or_else(|| name_from(folder));
    check_name(&name, bundled)?;
    check_vacant(folder)?;
    let adapt = &|text: &str| text.replace("RULES_FILE", language.rules_file()).replace("plugin-name", &name);
    write_files(folder, &templates::COMMON, adapt)?;
    let starter = match language {
        Language::Rust => &templates::RUST,
        Language::Python => &templates::PYTHON,
        Language::Js => &templates::JS,
    };
    write_files(folder, starter, adapt)?;
    let project = Project { folder: folder.into(), language };
    project.supply_sdk()?;

    let mut steps = Vec::new();
    steps.extend((folder != Path::new(".")).then(|| format!("cd {}", shell_word(folder))));
    steps.extend(build::Tool::find(&project).err().map(|missing| missing.install));
    steps.extend(["orchestrate plugin build".into(), "orchestrate plugin test".into()]);
    steps.push(format!("orchestrate --plugin {name}.wasm plan tests/backup/input.yaml"));
    Ok((name, steps))
}

fn name_from(folder: &Path) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

fn check_name(name: &str, bundled: &[&str]) -> Result<(), Problem> {
    // Cargo takes no digit first.
    let is_valid = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let fault = match name {
        _ if !is_valid => "is not up to 64 lower-case letters, digits and dashes, with a letter first",
        "orchestrate" => "is that of the host's own rules",
        _ if bundled.contains(&name) => "is that of a bundled plugin, whose rules it would replace",
        _ => return Ok(()),
    };
    Err(Problem::error(format!("the name `{name}` {fault}")).hint("choose another with --name"))
}

fn check_vacant(folder: &Path) -> Result<(), Problem> {
    let is_harmless = |name: &std::ffi::OsStr| name != ".gitignore" && name.to_string_lossy().starts_with('.');
    let taken = folder.read_dir().into_iter().flatten().flatten().any(|entry| !is_harmless(&entry.file_name()));
    if taken || folder.is_file() {
        return Err(Problem::error(format!("{} is not an empty folder", folder.display()))
            .hint("name a new one, as in `orchestrate plugin new --lang python my-rules`"));
    }
    Ok(())
}

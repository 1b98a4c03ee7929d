//! `orchestrate plugin new`.

use std::path::{Path, PathBuf};

use orchestrate_core::Problem;

use super::project::{Language, Project, shell_word, write_files};
use super::{build, templates};
use crate::app::App;
use crate::failure::{Exit, Outcome};
use crate::plugins;

#[derive(clap::Args)]
pub(super) struct NewArgs {
    /// A new or empty folder, whose name the plugin takes
    #[arg(value_name = "FOLDER", default_value = ".")]
    folder: PathBuf,
    /// The language of its rules
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// Another name for the plugin: lower-case letters, digits and dashes
    #[arg(long)]
    name: Option<String>,
}

pub(super) fn run(app: &App, args: &NewArgs) -> Outcome {
    let NewArgs { folder, lang: language, name } = args;
    let name = name.clone().unwrap_or_else(|| name_from(folder));
    check_name(&name)?;
    check_vacant(folder)?;
    let adapt = |text: &str| text.replace("RULES_FILE", language.rules_file()).replace("plugin-name", &name);
    write_files(folder, templates::COMMON, adapt)?;
    write_files(folder, templates::starter(*language), adapt)?;
    let project = Project { folder: folder.clone(), language: *language };
    project.supply_sdk()?;

    let mut steps = Vec::new();
    steps.extend((folder != Path::new(".")).then(|| format!("cd {}", shell_word(folder))));
    steps.extend(build::Tool::find(&project).err().map(|missing| missing.install));
    steps.extend(["orchestrate plugin build".into(), "orchestrate plugin test".into()]);
    steps.push(format!("orchestrate --plugin {name}.wasm plan tests/backup/input.yaml"));
    let rules = folder.join(language.rules_file());
    app.console.print(&format!(
        "Created {name}, with its rules in {}. Next:\n\n    {}",
        rules.display(),
        steps.join("\n    ")
    ));
    Ok(Exit::Done)
}

fn name_from(folder: &Path) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

fn check_name(name: &str) -> Result<(), Problem> {
    // Cargo takes no digit first.
    let is_valid = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let fault = match name {
        _ if !is_valid => "is not up to 64 lower-case letters, digits and dashes, with a letter first",
        "orchestrate" => "is that of the host's own rules",
        _ if plugins::bundled_names().contains(&name) => "is that of a bundled plugin, whose rules it would replace",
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

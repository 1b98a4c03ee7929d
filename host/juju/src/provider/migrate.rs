//! `orchestrate migrate`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, FromArgMatches};
use orchestrate_core::{Problem, Secrets};
use orchestrate_provider::Printout;

use super::reading::VariableFlags;
use crate::terraform::{self, Migration, Rewrite};

/// Rewrite Terraform's `placement` and `units` to `machines`
#[derive(Args)]
#[command(after_help = "Examples:
  orchestrate migrate terraform/
  orchestrate migrate --write --var-file prod.tfvars terraform/")]
struct MigrateArgs {
    /// Terraform files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "files")]
    paths: Vec<PathBuf>,
    /// The same as PATH
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Change the files, instead of printing a diff
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    terraform: VariableFlags,
    /// Let Terraform files read files in this folder too
    #[arg(long = "allow-include", value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
}

pub(super) fn command() -> clap::Command {
    MigrateArgs::augment_args(clap::Command::new("migrate"))
}

pub(super) fn run(flags: &ArgMatches, secrets: &Secrets) -> Printout {
    let args = MigrateArgs::from_arg_matches(flags).expect("the command was made from these flags");
    let paths: Vec<PathBuf> = args.paths.iter().chain(&args.files).flat_map(|path| plans_in(path)).collect();
    let Migration { rewrites, problems } =
        args.terraform
            .with_settings("", &args.include_folders, secrets, |settings| terraform::migrate(&paths, settings));
    let mut printout = Printout { problems, ..Printout::default() };
    if printout.problems.iter().any(Problem::is_error) {
        return printout;
    }
    for rewrite in &rewrites {
        let name = &rewrite.source.name;
        if !args.write {
            let diff = similar::TextDiff::from_lines(&rewrite.source.text, &rewrite.text);
            printout.results.push(diff.unified_diff().header(name, name).to_string().trim_end_matches('\n').into());
        } else if let Err(error) = write(rewrite) {
            printout.problems.push(Problem::error(format!("cannot write {name}: {error}")));
            return printout;
        } else {
            printout.notes.push(format!("rewrote {name}"));
        }
    }
    printout.notes.push(match rewrites.len() {
        0 => "nothing to rewrite".into(),
        _ => "for Terraform itself, machines needs version 0.19 or later of the provider".into(),
    });
    printout
}

/// A folder with no Terraform files of its own stands for the folders below it that have some.
fn plans_in(path: &Path) -> Vec<PathBuf> {
    let files = if path.is_dir() { orchestrate_input::files_in(path).0 } else { Vec::new() };
    let files = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "tf"));
    let mut folders: Vec<PathBuf> = files.filter_map(|file| file.parent()).map(Into::into).collect();
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    if folders.is_empty() { vec![path.into()] } else { folders }
}

/// Replaces the file in one step, through any link, with its permissions and its byte order mark.
fn write(Rewrite { source, text }: &Rewrite) -> std::io::Result<()> {
    let path = source.path.as_deref().unwrap_or(Path::new("")).canonicalize()?;
    let (old, permissions) = (std::fs::read(&path)?, path.metadata()?.permissions());
    let mark = old.strip_suffix(source.text.as_bytes()).filter(|mark| matches!(mark, [] | [0xEF, 0xBB, 0xBF]));
    let mark = mark.ok_or_else(|| std::io::Error::other("it is not UTF-8, or it has changed since it was read"))?;
    if permissions.readonly() {
        return Err(std::io::ErrorKind::PermissionDenied.into());
    }
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(&[mark, text.as_bytes()].concat())?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|failure| failure.error)
}

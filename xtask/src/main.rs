//! Development tasks: builds the bundled components.

mod components;
mod toolchain;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

const USAGE: &str = "\
Usage: cargo xtask components [--check] [NAME]...

Builds the plugins into host/cli/bundled: those that are named, or all.
With --check it builds nothing, and fails if a component was built from other sources.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    if arguments.iter().any(|argument| matches!(*argument, "-h" | "--help")) {
        println!("{USAGE}");
        return Ok(());
    }
    let ["components", rest @ ..] = arguments else { bail!("the only task is `components`\n\n{USAGE}") };
    let mut names: Vec<&str> = rest.iter().copied().filter(|argument| *argument != "--check").collect();
    if let Some(unknown) = names.iter().find(|name| !components::BUNDLED.contains(name)) {
        bail!("`{unknown}` is none of {}\n\n{USAGE}", components::BUNDLED.join(", "));
    }
    if names.is_empty() {
        names.extend(components::BUNDLED);
    }
    let root = workspace_root()?;
    if rest.contains(&"--check") { components::check(&root, &names) } else { components::build(&root, &names) }
}

fn workspace_root() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|folder| folder.join("xtask/Cargo.toml").is_file());
    root.map(Into::into).context("run this inside the repository")
}

//! `orchestrate plugin push` and `pull`.

use std::path::{Path, PathBuf};

use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;
use orchestrate_plugins::{Address, write_component};

use crate::app::App;
use crate::failure::{Exit, Outcome};

#[derive(clap::Args)]
pub(super) struct PushArgs {
    /// The component
    #[arg(value_name = "FILE")]
    file: String,
    /// Such as oci://registry.example/team/rules:1.0.0
    #[arg(value_name = "REFERENCE")]
    reference: String,
}

#[derive(clap::Args)]
pub(super) struct PullArgs {
    /// [default: those of orchestrate.toml, or else of orchestrate.lock]
    #[arg(value_name = "REFERENCE")]
    references: Vec<String>,
    /// Also write the component to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The prefix is required, so that a mistyped file name is never taken for a repository on Docker Hub.
fn address(reference: &str) -> Result<Address, Problem> {
    Address::parse(reference).unwrap_or_else(|| {
        Err(Problem::error(format!("{reference} does not start with oci://"))
            .hint("write oci://REGISTRY/REPOSITORY:TAG"))
    })
}

pub(super) fn push(app: &App, args: &PushArgs) -> Outcome {
    let (address, loader) = (address(&args.reference)?, app.loader());
    if loader.args.offline {
        return Err(Problem::error("--offline forbids connecting to a registry").into());
    }
    if address.digest().is_some() {
        return Err(Problem::error(format!("{address} has a digest")).hint("push to a tag").into());
    }
    let loaded = loader.one(&args.file, Path::new(""))?;
    let digest = address.push(&loaded.plugin)?;
    app.console.note(&format!("pushed {} {}", loaded.name(), loaded.plugin.descriptor().version));
    app.console.print(&format!("{address}@{digest}"));
    Ok(Exit::Done)
}

pub(super) fn pull(app: &App, args: &PullArgs) -> Outcome {
    let loader = app.loader();
    let addresses = match &args.references[..] {
        [] => loader.addresses()?,
        references => references.iter().map(|reference| address(reference)).collect::<Result<_, _>>()?,
    };
    if addresses.is_empty() {
        return Err(Problem::error("there is no oci:// plugin to pull")
            .hint("name one, here or in orchestrate.toml")
            .into());
    }
    if addresses.len() > 1 && args.output.is_some() {
        return Err(Problem::error("--output takes one plugin").into());
    }
    for address in addresses {
        let (loaded, digest) = loader.pull(&address)?;
        if let Some(path) = &args.output {
            write_component(path, loaded.plugin.bytes())?;
        }
        let pinned = if address.digest().is_some() { address.to_string() } else { format!("{address}@{digest}") };
        app.console.print(&pinned);
    }
    Ok(Exit::Done)
}

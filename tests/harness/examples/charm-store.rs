//! Serves the test charms to real Juju controllers, and stand-ins for the charms of any bundle or plan.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Parser;
use orchestrate_core::{Reading, Secrets};
use orchestrate_harness::conformance::{StandIns, Store, catalogue};
use orchestrate_juju::{bundle, terraform};

/// A stand-in for Charmhub. Give its URL to `juju add-model` as `--config charmhub-url=URL`
#[derive(Parser)]
struct Arguments {
    /// HOST:PORT, at which controllers and units reach it
    address: String,
    /// Make stand-ins for the charms of BUNDLE[,OVERLAY...], or of a Terraform plan's folder
    inputs: Vec<String>,
    /// Set a Terraform variable
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<String>,
    /// Start each stand-in from NAME/metadata.yaml or NAME/charmcraft.yaml in this folder, where that exists
    #[arg(long, value_name = "FOLDER")]
    metadata: Option<PathBuf>,
    /// Write a charm to this new file, NAME.charm or NAME_PLATFORM.charm, for a bundle that has it as a local one
    #[arg(long, value_name = "FILE")]
    pack: Vec<PathBuf>,
}

fn read(input: &str, variables: &[String]) -> Result<Reading, String> {
    let (model, secrets) = ("model", &Secrets::default());
    let reading = if Path::new(input).is_dir() {
        let environment = &BTreeMap::new();
        let (variable_files, include_folders) = (&[], &[]);
        let settings = terraform::Settings {
            model,
            variables,
            variable_files,
            environment,
            state: None,
            include_folders,
            secrets,
        };
        terraform::read(&[input.into()], settings).0
    } else {
        let sources: Result<Vec<_>, _> = input.split(',').map(|path| orchestrate_input::load(path.as_ref())).collect();
        let sources = sources.map_err(|problem| problem.message)?;
        bundle::read(
            &sources[0],
            &sources[1..],
            bundle::Settings { model, include_folders: &[], machine_prefix: "", secrets },
        )
    };
    match reading.problems.iter().find(|problem| problem.is_error()) {
        Some(problem) => Err(format!("{input}: {}", problem.message)),
        None => Ok(reading),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    // A bundle can be read only once its local charms exist.
    for path in &arguments.pack {
        std::fs::File::create_new(path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let mut stand_ins = StandIns::new(arguments.metadata);
    for input in &arguments.inputs {
        stand_ins.add(&read(input, &arguments.variables)?.resources);
    }
    let (mut releases, stand_ins) = (catalogue(), stand_ins.releases());
    releases.retain(|release| stand_ins.iter().all(|stand_in| stand_in.name != release.name));
    let store = Store::serve(&arguments.address, [releases, stand_ins].concat())?;
    for path in &arguments.pack {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file.split(['_', '.']).next().unwrap_or_default();
        std::fs::write(path, store.pack(name).ok_or(format!("there is no charm {name}"))?)?;
    }
    println!("charmhub-url={}", store.url());
    loop {
        std::thread::park();
    }
}

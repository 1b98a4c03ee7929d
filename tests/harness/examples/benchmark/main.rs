//! Measures an `orchestrate` binary beside kubectl, Helm, kapp and juju. docs/performance.md gives the method.

mod chart;
mod controller;
mod distance;
mod juju;
mod live;
mod manifests;
mod offline;
mod table;

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

use clap::{Parser, ValueEnum};
use orchestrate_harness::cluster::{ControlPlane, Flavour, tool};
use orchestrate_harness::conformance::Site;
use orchestrate_harness::corpus_folder;
use tempfile::TempDir;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Parser)]
#[command(about = "Measures an orchestrate binary beside kubectl, Helm, kapp and juju")]
struct Options {
    /// The binary to measure, which should be a release build
    orchestrate: PathBuf,
    /// What to run [default: all]
    workloads: Vec<Workload>,
    /// How often each tool runs each workload
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Divide every size and delay by this, to try the benchmark out
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=100))]
    shrink: u16,
    /// Write the generated inputs into this folder and leave them there, for profiling
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The bundle for `juju` and `juju-rehearse` [default: the largest OpenStack bundle in ORCHESTRATE_CORPUS]
    #[arg(long, value_name = "PATH")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    chart: chart::ChartOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// Plans of 100 and 10,000 objects, and the very first run
    Plan,
    /// Plans of 100,000 objects, in four shapes
    Scale,
    /// Plans of 300 and 3,000 Secrets, each the size of a TLS pair
    Secrets,
    /// 1,000 simulated runs of 100 objects
    Rehearse,
    /// 1,000 new objects, and the same again
    Bulk,
    /// The chart of --chart: installed, unchanged and with one value changed, near and 100 ms away
    Chart,
    /// An update of 10,000 objects, and its rollback
    Revisions,
    /// Stacks of workloads that wait for each other
    Chains,
    /// 20 objects, before and after 10,000 others arrive
    Crowd,
    /// A bundle on the Juju simulator
    Juju,
    /// Simulations and rehearsals on Juju, of an input and of ten times that
    JujuGrowth,
    /// 200 simulated runs of a bundle
    JujuRehearse,
    /// A small model on the real Juju controller that ORCHESTRATE_JUJU_CONTROLLER names, beside `juju`
    Controller,
}

struct Bench {
    orchestrate: PathBuf,
    kubectl: PathBuf,
    folder: PathBuf,
    runs: usize,
    shrink: usize,
}

impl Bench {
    fn write(&self, name: &str, content: &str) -> Outcome<PathBuf> {
        let path = self.folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// Keeps a command from the developer's project file and caches.
    fn isolate(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", self.folder.join("cache"));
        command
    }
}

fn main() -> std::process::ExitCode {
    // The bare applies get as cheap a key exchange as the tools have.
    #[allow(deprecated, reason = "the provider that kube uses too")]
    let provider = rustls::crypto::ring::default_provider();
    let kx_groups = vec![rustls::crypto::ring::kx_group::SECP256R1];
    rustls::crypto::CryptoProvider { kx_groups, ..provider }.install_default().ok();
    run(Options::parse()).inspect_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
}

fn run(options: Options) -> Outcome {
    let scratch = TempDir::new()?;
    let bench = Bench {
        orchestrate: options
            .orchestrate
            .canonicalize()
            .map_err(|error| format!("{}: {error}", options.orchestrate.display()))?,
        kubectl: tool("kubectl"),
        folder: std::path::absolute(options.keep.as_deref().unwrap_or(scratch.path()))?,
        runs: options.runs.into(),
        shrink: options.shrink.into(),
    };
    let wants = |workload| options.workloads.is_empty() || options.workloads.contains(&workload);
    println!("Medians of {} runs, on {} cores.", bench.runs, std::thread::available_parallelism()?);
    let version = Command::new(&bench.kubectl).args(["version", "--client"]).output()?.stdout;
    println!("kubectl: {}", String::from_utf8_lossy(&version).lines().next().unwrap_or_default());
    offline::warm_up(&bench)?;
    if wants(Workload::Plan) {
        offline::plan(&bench)?;
    }
    if wants(Workload::Scale) {
        offline::scale(&bench)?;
    }
    if wants(Workload::Secrets) {
        offline::secrets(&bench)?;
    }
    if wants(Workload::Rehearse) {
        offline::rehearse(&bench)?;
    }
    let largest = || Some(corpus_folder()?.join("juju/bundles/openstack-ha-lxd-yoga-jammy"));
    let bundle = options.bundle.clone().or_else(largest);
    if let Some(bundle) = bundle.as_ref().filter(|_| wants(Workload::Juju)) {
        juju::bundle(&bench, bundle)?;
    }
    if wants(Workload::JujuGrowth) {
        juju::growth(&bench)?;
    }
    if let Some(bundle) = bundle.as_ref().filter(|_| wants(Workload::JujuRehearse)) {
        juju::rehearse(&bench, bundle)?;
    }
    if wants(Workload::Controller) && Site::is_real() {
        controller::beside_the_client(&bench)?;
    } else if options.workloads.contains(&Workload::Controller) {
        return Err("`controller` needs a real one, named by ORCHESTRATE_JUJU_CONTROLLER".into());
    }
    // A fresh one for each, so that no workload pays for what another left.
    let control_plane = || ControlPlane::start(Flavour::Kubernetes);
    if wants(Workload::Bulk) {
        live::bulk(&bench, &control_plane()?)?;
    }
    if options.workloads.contains(&Workload::Chart) || (wants(Workload::Chart) && options.chart.chart.is_some()) {
        chart::beside_helm(&bench, &options.chart)?;
    }
    if wants(Workload::Revisions) {
        live::revisions(&bench, &control_plane()?)?;
    }
    if wants(Workload::Chains) {
        live::chains(&bench, &control_plane()?)?;
    }
    if wants(Workload::Crowd) {
        live::crowd(&bench, &control_plane()?)?;
    }
    Ok(())
}

//! Finds and loads the plugins of a run.

mod answers;
mod description;
mod lock;
mod oci;
mod question;
mod recording;
mod store;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;
use orchestrate_sandbox::{Compiling, Options, Sandbox, SandboxedPlugin, digest, limits};

use crate::output::Console;

pub(crate) use description::Description;
pub(crate) use oci::Address;
pub(crate) use question::batch_json;
pub(crate) use recording::{RecordedCall, Recorder};
pub(crate) use store::cache_folder;

const BUNDLED: [(&str, &[u8]); 4] = [
    ("gcp", include_bytes!("../../bundled/gcp.wasm")),
    ("juju", include_bytes!("../../bundled/juju.wasm")),
    ("openshift", include_bytes!("../../bundled/openshift.wasm")),
    ("operators", include_bytes!("../../bundled/operators.wasm")),
];

/// Every flag here is global, so it may come before or after the command.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Plugins")]
pub(crate) struct PluginArgs {
    /// Load a plugin: a file, an oci:// reference or the name of a bundled one
    #[arg(long = "plugin", value_name = "PLUGIN", global = true)]
    pub plugins: Vec<String>,
    /// Load only the plugins that are named
    #[arg(long, global = true)]
    pub no_bundled_plugins: bool,
    /// Fail rather than change orchestrate.lock
    #[arg(long, global = true)]
    pub locked: bool,
    /// Take oci:// plugins from the cache, and connect to no registry
    #[arg(long, global = true)]
    pub offline: bool,
    /// Give up on compiling a plugin after this long [default: 5m]
    #[arg(long, value_name = "DURATION", global = true, value_parser = humantime::parse_duration)]
    pub compile_timeout: Option<Duration>,
}

pub(crate) struct Request<'a> {
    pub args: &'a PluginArgs,
    /// The plugins that `orchestrate.toml` names, as it writes them.
    pub configured: &'a [String],
    /// The folder of `orchestrate.toml`, or else the working one. `orchestrate.lock` lives there.
    pub folder: &'a Path,
    /// Trades a fresh instance for each call against speed.
    pub reuse_instances: bool,
}

pub(crate) struct Loaded {
    pub plugin: SandboxedPlugin,
    /// The file or reference that it came from; none for a bundled one.
    pub source: Option<String>,
}

impl Loaded {
    pub fn name(&self) -> &str {
        &self.plugin.descriptor().name
    }

    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or("bundled")
    }
}

pub(crate) fn bundled_names() -> [&'static str; 4] {
    BUNDLED.map(|(name, _)| name)
}

/// The plugins of a run, by name.
pub(crate) fn load(console: &Console, request: &Request<'_>) -> Result<Vec<Arc<dyn Plugin>>, Vec<Problem>> {
    let share = |Loaded { plugin, source }| -> Arc<dyn Plugin> {
        // The bundled ones keep no state, and a fresh instance costs more than their verdict on most objects.
        Arc::new(if request.reuse_instances || source.is_none() { plugin.reusing_instances() } else { plugin })
    };
    Ok(Loader::new(console, request).all()?.into_iter().map(share).collect())
}

pub(crate) struct Loader<'a> {
    pub sandbox: Sandbox,
    console: &'a Console,
    request: &'a Request<'a>,
}

impl<'a> Loader<'a> {
    pub fn new(console: &'a Console, request: &'a Request<'a>) -> Self {
        let compile_time = request.args.compile_timeout.unwrap_or(limits::COMPILE_TIME);
        let cache = store::cache_folder().map(|folder| folder.join("compiled"));
        let options = Options { cache, compile_time, progress: report_compiling, ..Options::default() };
        Self { sandbox: Sandbox::new(options), console, request }
    }

    /// Those that are named, and the bundled ones that they do not replace.
    pub fn all(&self) -> Result<Vec<Loaded>, Vec<Problem>> {
        let mut plugins = self.named()?;
        for (name, bytes) in BUNDLED.into_iter().filter(|_| !self.request.args.no_bundled_plugins) {
            match plugins.get(name) {
                None => drop(plugins.insert(name.into(), self.bundled(name, bytes).map_err(|problem| vec![problem])?)),
                Some(Loaded { plugin, source: Some(source) }) => {
                    let digest = digest(plugin.bytes());
                    self.console.note(&format!("{source} ({digest}) replaces the bundled plugin {name}"));
                }
                Some(_) => {}
            }
        }
        Ok(plugins.into_values().collect())
    }

    /// Those on the command line, and those of `orchestrate.toml` that they do not replace.
    pub fn named(&self) -> Result<BTreeMap<String, Loaded>, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut plugins = self.several(self.request.configured, self.request.folder, &mut problems);
        plugins.extend(self.several(&self.request.args.plugins, Path::new(""), &mut problems));
        if problems.is_empty() { Ok(plugins) } else { Err(problems) }
    }

    fn several(&self, specs: &[String], base: &Path, problems: &mut Vec<Problem>) -> BTreeMap<String, Loaded> {
        let mut plugins = BTreeMap::<String, Loaded>::new();
        for spec in specs {
            match self.one(spec, base).map(|loaded| (plugins.get(loaded.name()), loaded)) {
                Ok((Some(other), loaded)) if other.plugin.bytes() != loaded.plugin.bytes() => {
                    let (name, first, second) = (loaded.name(), other.source(), loaded.source());
                    let message = format!("two plugins are named {name}: {first} and {second}");
                    problems.push(Problem::error(message).hint("load one of them, or rename the other"));
                }
                Ok((_, loaded)) => drop(plugins.insert(loaded.name().into(), loaded)),
                Err(problem) => problems.push(problem),
            }
        }
        plugins
    }

    /// Loads a file relative to `base`, an `oci://` reference or a bundled plugin.
    pub fn one(&self, spec: &str, base: &Path) -> Result<Loaded, Problem> {
        if let Some(address) = Address::parse(spec).transpose()? {
            return self.resolve(&address, lock::Tags::AsPinned).map(|(loaded, _)| loaded);
        }
        let path = base.join(spec);
        let name = spec.strip_suffix(".wasm").filter(|_| !path.exists()).unwrap_or(spec);
        match BUNDLED.into_iter().find(|(bundled, _)| *bundled == name) {
            Some((name, bytes)) => self.bundled(name, bytes),
            None => self.foreign(path.display().to_string(), read_component(&path)?),
        }
    }

    /// Left uncompiled until an input needs it.
    fn bundled(&self, name: &str, bytes: &'static [u8]) -> Result<Loaded, Problem> {
        Ok(Loaded { plugin: self.sandbox.load(name, bytes)?, source: None })
    }

    /// Compiled at once, so that a broken plugin is refused whatever the input.
    fn foreign(&self, source: String, bytes: Vec<u8>) -> Result<Loaded, Problem> {
        let plugin = self.sandbox.load(&source, bytes)?;
        plugin.prepare()?;
        Ok(Loaded { plugin, source: Some(source) })
    }
}

/// Reads one byte past the limit at most, which is enough for the sandbox to refuse it.
pub(crate) fn read_component(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limits::COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| {
        let hint = if path.is_dir() {
            "give the .wasm file that `orchestrate plugin build` writes".into()
        } else {
            format!("a plugin is a file, an oci:// reference or one of {}", bundled_names().join(", "))
        };
        Problem::error(format!("cannot read plugin {}: {error}", path.display())).hint(hint)
    })
}

/// Replaces an earlier component, and nothing else.
pub(crate) fn write_component(path: &Path, component: &[u8]) -> Result<(), Problem> {
    let is_other = |old: Vec<u8>| !old.is_empty() && !old.starts_with(b"\0asm");
    if path.is_file() && path.extension() != Some("wasm".as_ref()) && read_component(path).is_ok_and(is_other) {
        return Err(Problem::error(format!("{} exists and is not a component", path.display())));
    }
    store::replace_file(path, component)
        .map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))
}

fn report_compiling(compiling: &Compiling<'_>) {
    // A component with an interpreter in it takes long enough to look like a hang in a log too.
    const SLOW_BYTES: usize = 4 << 20;
    if compiling.bytes > SLOW_BYTES || std::io::stderr().is_terminal() {
        let (label, seconds) = (compiling.label, compiling.elapsed.as_secs());
        let line = format!("compiling plugin {label}, which later runs take from the cache ({seconds}s)");
        Console::new(Default::default()).note(&line);
    }
}

//! Finds and loads the plugins of a run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::Problem;
use orchestrate_core::rules::{Descriptor, Plugin};
use orchestrate_sandbox::{Compiling, Options, Sandbox, SandboxedPlugin, digest, limits};

use crate::oci::Address;
use crate::project::{PROJECT, ProjectPlugin, ProjectRules};
use crate::{lock, store};

/// The components that a program has built in, by name.
pub type Bundled = &'static [(&'static str, &'static [u8])];

/// Every flag here is global, so it may come before or after the command.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Plugins")]
pub struct PluginArgs {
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

pub struct Loaded {
    pub plugin: SandboxedPlugin,
    /// The file or reference that it came from; none for a bundled one.
    pub source: Option<String>,
    /// The project's rules, where `plugin` is what evaluates them.
    project: Option<ProjectPlugin>,
}

impl Loaded {
    pub fn descriptor(&self) -> &Descriptor {
        self.project.as_ref().map_or_else(|| self.plugin.descriptor(), Plugin::descriptor)
    }

    pub fn name(&self) -> &str {
        &self.descriptor().name
    }

    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or("bundled")
    }
}

#[derive(Clone)]
pub struct Loader<'a> {
    pub args: &'a PluginArgs,
    /// The plugins that `orchestrate.toml` names, as it writes them.
    pub configured: &'a [String],
    /// The folder of `orchestrate.toml`, or else the working one. `orchestrate.lock` lives there.
    pub folder: &'a Path,
    pub bundled: Bundled,
    /// None where the project has no rules of its own.
    pub project: Option<&'a Result<ProjectRules, Vec<Problem>>>,
    pub sandbox: &'a Sandbox,
    /// Trades a fresh instance for each call against speed.
    pub reuse_instances: bool,
    /// Tells the user of a download or the like.
    pub note: fn(&str),
}

impl PluginArgs {
    pub fn sandbox(&self, progress: fn(&Compiling<'_>)) -> Sandbox {
        let compile_time = self.compile_timeout.unwrap_or(limits::COMPILE_TIME);
        let cache = store::cache_folder().map(|folder| folder.join("compiled"));
        Sandbox::new(Options { cache, compile_time, progress, ..Options::default() })
    }
}

impl Loader<'_> {
    pub fn bundled_names(&self) -> Vec<&'static str> {
        self.bundled.iter().map(|(name, _)| *name).collect()
    }

    /// The plugins of a run, by name.
    pub fn for_run(&self) -> Result<Vec<Arc<dyn Plugin>>, Vec<Problem>> {
        let share = |Loaded { plugin, source, project }| -> Arc<dyn Plugin> {
            if let Some(project) = project {
                return Arc::new(project);
            }
            // The bundled ones keep no state, and a fresh instance costs more than their verdict on most objects.
            Arc::new(if self.reuse_instances || source.is_none() { plugin.reusing_instances() } else { plugin })
        };
        Ok(self.all()?.into_iter().map(share).collect())
    }

    /// Those that are named, and the bundled ones that they do not replace.
    pub fn all(&self) -> Result<Vec<Loaded>, Vec<Problem>> {
        let mut plugins = self.named()?;
        for (name, bytes) in self.bundled.iter().copied().filter(|_| !self.args.no_bundled_plugins) {
            match plugins.get(name) {
                None => drop(plugins.insert(name.into(), self.bundled(name, bytes).map_err(|problem| vec![problem])?)),
                Some(Loaded { plugin, source: Some(source), .. }) => {
                    let digest = digest(plugin.bytes());
                    (self.note)(&format!("{source} ({digest}) replaces the bundled plugin {name}"));
                }
                Some(_) => {}
            }
        }
        if let Some(project) = self.project()? {
            if let Some(other) = plugins.get(PROJECT) {
                let message =
                    format!("{} is named {PROJECT}, as the rules of {} are", other.source(), project.source());
                return Err(Problem::error(message).hint("rename the plugin").into());
            }
            plugins.insert(PROJECT.into(), project);
        }
        Ok(plugins.into_values().collect())
    }

    /// The project's own rules, checked. They are the user's, so `--no-bundled-plugins` leaves them on.
    pub fn project(&self) -> Result<Option<Loaded>, Vec<Problem>> {
        let Some(rules) = self.project else { return Ok(None) };
        let rules = rules.as_ref().map_err(Vec::clone)?;
        let plugin = self.sandbox.load(PROJECT, rules.evaluator)?;
        Ok(Some(Loaded { project: Some(rules.evaluated_by(&plugin)?), plugin, source: Some(rules.file_name.clone()) }))
    }

    /// Those on the command line, and those of `orchestrate.toml` that they do not replace.
    pub fn named(&self) -> Result<BTreeMap<String, Loaded>, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut plugins = self.several(self.configured, self.folder, &mut problems);
        plugins.extend(self.several(&self.args.plugins, Path::new(""), &mut problems));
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
        let hint = || match path.is_dir() {
            true => "give the .wasm file that `orchestrate plugin build` writes".into(),
            false => format!("a plugin is a file, an oci:// reference or one of {}", self.bundled_names().join(", ")),
        };
        match self.bundled.iter().copied().find(|(bundled, _)| *bundled == name) {
            Some((name, bytes)) => self.bundled(name, bytes),
            None => {
                self.foreign(path.display().to_string(), read_component(&path).map_err(|problem| problem.hint(hint()))?)
            }
        }
    }

    /// Left uncompiled until an input needs it. Only these may have writes sent, since any file can claim their names.
    fn bundled(&self, name: &str, bytes: &'static [u8]) -> Result<Loaded, Problem> {
        Ok(Loaded { plugin: self.sandbox.load(name, bytes)?.allowing_requests(), source: None, project: None })
    }

    /// Compiled at once, so that a broken plugin is refused whatever the input.
    pub(crate) fn foreign(&self, source: String, bytes: Vec<u8>) -> Result<Loaded, Problem> {
        let plugin = self.sandbox.load(&source, bytes)?;
        plugin.prepare()?;
        Ok(Loaded { plugin, source: Some(source), project: None })
    }
}

/// Reads one byte past the limit at most, which is enough for the sandbox to refuse it.
pub(crate) fn read_component(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limits::COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Problem::error(format!("cannot read plugin {}: {error}", path.display())))
}

/// Replaces an earlier component, and nothing else.
pub fn write_component(path: &Path, component: &[u8]) -> Result<(), Problem> {
    let is_other = |old: Vec<u8>| !old.is_empty() && !old.starts_with(b"\0asm");
    if path.is_file() && path.extension() != Some("wasm".as_ref()) && read_component(path).is_ok_and(is_other) {
        return Err(Problem::error(format!("{} exists and is not a component", path.display())));
    }
    store::replace_file(path, component)
        .map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))
}

//! Compiles a project with its language's own tools.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;
use serde_json::Value;
use which::which;

use super::commonjs;
use super::project::{Language, Project, shell_word};
use crate::loader::{Loader, read_component, write_component};
use crate::store::cache_folder;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const CONDA_RUST: &str = "rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0";

/// Writes the component only once it has loaded and described itself.
pub fn build(loader: &Loader, project: &Project, output: Option<&Path>) -> Result<(PathBuf, Vec<u8>), Problem> {
    let tool = Tool::find(project).map_err(|missing| missing.problem(project))?;
    project.supply_sdk()?;
    let label = project.folder.join(project.language.rules_file()).display().to_string();
    let component = loader.sandbox.stamp(&label, &tool.compile(project)?)?;
    let name = loader.sandbox.load(&label, component.clone())?.descriptor().name.clone();
    let path = output.map_or_else(|| project.folder.join(format!("{name}.wasm")), Into::into);
    write_component(&path, &component)?;
    Ok((path, component))
}

/// The project's own copy of a tool, or else the one on the path.
fn program(project: &Project, name: &str) -> Option<PathBuf> {
    let local = match (project.language, cfg!(windows)) {
        (Language::Python, true) => format!(".venv/Scripts/{name}.exe"),
        (Language::Python, false) => format!(".venv/bin/{name}"),
        (_, true) => format!("node_modules/.bin/{name}.cmd"),
        (_, false) => format!("node_modules/.bin/{name}"),
    };
    let local = std::path::absolute(project.root().join(local)).ok().filter(|path| path.is_file());
    local.or_else(|| which(name).ok())
}

/// The program that compiles a project.
pub(super) struct Tool {
    program: PathBuf,
    /// For a Rust that is not the one on the path.
    rustc: Option<PathBuf>,
}

pub(super) struct Missing {
    what: String,
    /// A shell command, to be run in the project's folder.
    pub install: String,
}

impl Missing {
    fn problem(self, project: &Project) -> Problem {
        let enter = match project.folder.as_os_str().is_empty() {
            true => String::new(),
            false => format!("cd {} && ", shell_word(&project.folder)),
        };
        let Self { what, install } = self;
        Problem::error(format!("building this plugin needs {what}")).hint(format!("install it with: {enter}{install}"))
    }
}

impl Tool {
    pub fn find(project: &Project) -> Result<Self, Missing> {
        let (name, install) = match project.language {
            Language::Rust => return Self::rust(project),
            Language::Python => {
                ("componentize-py", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt")
            }
            Language::Js => ("componentize-qjs", "npm install"),
        };
        let missing = || Missing { what: name.into(), install: install.into() };
        program(project, name).map(|program| Self { program, rustc: None }).ok_or_else(missing)
    }

    /// The user's own Rust if it has the target, or else conda-forge's where the hint puts it.
    fn rust(project: &Project) -> Result<Self, Missing> {
        let has_target = |sysroot: &Path| sysroot.join("lib/rustlib").join(RUST_TARGET).join("lib").is_dir();
        let own = Command::new("rustc").args(["--print", "sysroot"]).current_dir(project.root()).output();
        if own.is_ok_and(|own| own.status.success() && has_target(String::from_utf8_lossy(&own.stdout).trim().as_ref()))
        {
            return Ok(Self { program: "cargo".into(), rustc: None });
        }
        let prefix = cache_folder().map(|cache| cache.with_file_name("orchestrate-dev").join("wasm-rust"));
        if let Some(prefix) = prefix.as_ref().filter(|prefix| has_target(prefix)) {
            return Ok(Self { program: prefix.join("bin/cargo"), rustc: Some(prefix.join("bin/rustc")) });
        }
        let conda = ["micromamba", "mamba", "conda"].into_iter().find(|name| which(name).is_ok());
        let rustup = format!("rustup target add {RUST_TARGET}");
        let install = match conda.zip(prefix) {
            Some((conda, prefix)) => {
                let other = which("rustup").ok().map(|_| format!("  # or: {rustup}")).unwrap_or_default();
                format!("{conda} create -y -c conda-forge -p {} {CONDA_RUST}{other}", shell_word(&prefix))
            }
            None if which("rustup").is_ok() => rustup,
            None => format!("curl -sSf https://sh.rustup.rs | sh -s -- -y --target {RUST_TARGET}"),
        };
        Err(Missing { what: format!("Rust with the target {RUST_TARGET}"), install })
    }

    fn command(&self, project: &Project) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(project.root()).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    fn compile(&self, project: &Project) -> Result<Vec<u8>, Problem> {
        let mut command = self.command(project);
        let folder = tempfile::tempdir().map_err(|error| Problem::error(format!("cannot make a folder: {error}")))?;
        let output = folder.path().join("plugin.wasm");
        match project.language {
            Language::Rust => return self.compile_rust(command),
            Language::Python => {
                // componentize-py takes the project's packages from this variable.
                let environment = std::path::absolute(project.root().join(".venv")).ok().filter(|path| path.is_dir());
                command.envs(environment.map(|path| ("VIRTUAL_ENV", path)));
                let arguments = "-d wit -w plugin componentize orchestrate_sdk.component -o";
                self.finish(command.args(arguments.split(' ')).arg(&output))?;
            }
            Language::Js => {
                let bundler = program(project, commonjs::BUNDLER).map(|program| Self { program, rustc: None });
                let hinted = |problem| Problem { hint: commonjs::hint(project, bundler.is_some()), ..problem };
                // Without packages it is left as it is, so that a stack trace has the lines of rules.js.
                let entry = match bundler.as_ref().filter(|_| commonjs::has_packages(project)) {
                    Some(bundler) => bundler.bundle(project, folder.path()).map_err(hinted)?,
                    None => commonjs::ENTRY.into(),
                };
                command.args("--wit wit --world plugin --sync --js".split(' ')).arg(entry).arg("-o").arg(&output);
                self.finish(&mut command).map_err(hinted)?;
            }
        }
        read_component(&output)
    }

    /// Returns the one module that it has made of the project and its packages.
    fn bundle(&self, project: &Project, folder: &Path) -> Result<PathBuf, Problem> {
        let (module, mut target) = (folder.join("bundle.js"), OsString::from("--outfile="));
        target.push(&module);
        self.finish(self.command(project).arg(commonjs::ENTRY).args(commonjs::BUNDLER_FLAGS.split(' ')).arg(target))?;
        Ok(module)
    }

    fn compile_rust(&self, mut command: Command) -> Result<Vec<u8>, Problem> {
        command.args([
            "build",
            "--lib",
            "--release",
            "--target",
            RUST_TARGET,
            "--message-format=json-render-diagnostics",
        ]);
        let messages = self.finish(command.envs(self.rustc.as_ref().map(|rustc| ("RUSTC", rustc))))?;
        let module = messages.lines().rev().find_map(|line| {
            let message: Value = serde_json::from_str(line).ok()?;
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
        });
        let module = module.ok_or_else(|| {
            Problem::error("cargo built no .wasm file").hint("put crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
        })?;
        let module = read_component(&module)?;
        let encoder = wit_component::ComponentEncoder::default().validate(true).module(&module);
        encoder.and_then(|mut encoder| encoder.encode()).map_err(|error| {
            Problem::error(format!("the library cannot become a component: {error:#}"))
                .hint("it must call `export_plugin!`, and use no crate that needs JavaScript or an operating system")
        })
    }

    /// Returns its standard output. Its errors have gone straight to the user.
    fn finish(&self, command: &mut Command) -> Result<String, Problem> {
        let name = self.program.file_name().unwrap_or_default().to_string_lossy();
        let output = command.output().map_err(|error| Problem::error(format!("cannot run {name}: {error}")))?;
        if !output.status.success() {
            return Err(Problem::error(format!("{name} could not build the plugin ({})", output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

//! Finds a Rust that can build for WebAssembly, without changing the user's own.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

pub(crate) const TARGET: &str = "wasm32-unknown-unknown";
const PACKAGES: [&str; 2] = ["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"];

pub(crate) struct Toolchain {
    sysroot: PathBuf,
    cargo: OsString,
    /// None for the user's own.
    rustc: Option<PathBuf>,
}

impl Toolchain {
    /// The user's own if it has the target, else conda-forge's, which is installed on first use.
    pub(crate) fn find() -> Result<Self> {
        let own = Command::new("rustc").args(["--print", "sysroot"]).output().context("cannot run rustc")?;
        let sysroot = PathBuf::from(String::from_utf8_lossy(&own.stdout).trim());
        if has_target(&sysroot) {
            return Ok(Self { sysroot, cargo: env::var_os("CARGO").unwrap_or("cargo".into()), rustc: None });
        }
        let sysroot = folder("XDG_CACHE_HOME", ".cache")?.join("orchestrate-dev/wasm-rust");
        if !has_target(&sysroot) {
            install(&sysroot)?;
        }
        Ok(Self { cargo: sysroot.join("bin/cargo").into(), rustc: Some(sysroot.join("bin/rustc")), sysroot })
    }

    /// A cargo whose output holds no path of this machine. Those of the workspace are relative already.
    pub(crate) fn cargo(&self) -> Result<Command> {
        let home = folder("CARGO_HOME", ".cargo")?;
        let mut cargo = Command::new(&self.cargo);
        cargo.envs(self.rustc.as_ref().map(|rustc| ("RUSTC", rustc)));

        // Each registry has a folder named after its host. The last prefix that matches wins.
        let registries = home.join("registry/src").read_dir().into_iter().flatten().flatten();
        let mut registries: Vec<_> = registries.map(|entry| (entry.path(), "crates")).collect();
        registries.sort();
        let prefixes = [(home, "cargo"), (self.sysroot.clone(), "rust")].into_iter().chain(registries);
        let flags: Vec<_> = prefixes.map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())).collect();
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\u{1f}"));
        Ok(cargo)
    }
}

fn has_target(sysroot: &Path) -> bool {
    sysroot.join("lib/rustlib").join(TARGET).join("lib").is_dir()
}

fn folder(variable: &str, in_home: &str) -> Result<PathBuf> {
    let given = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    given.or_else(|| Some(env::home_dir()?.join(in_home))).with_context(|| format!("set {variable} or HOME"))
}

fn install(prefix: &Path) -> Result<()> {
    for installer in ["micromamba", "mamba", "conda"] {
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        let Ok(mut running) = command.arg(prefix).args(PACKAGES).spawn() else { continue };
        eprintln!("Installing Rust for {TARGET} into {} with {installer}", prefix.display());
        ensure!(
            running.wait()?.success() && has_target(prefix),
            "{installer} could not install {}",
            PACKAGES.join(" ")
        );
        return Ok(());
    }
    bail!("your Rust lacks the target {TARGET}: add it, or install micromamba, mamba or conda and run this again")
}

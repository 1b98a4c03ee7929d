//! The components and tools that these tests share.

use std::path::PathBuf;
use std::process::Command;

use orchestrate_harness::{Orchestrate, repository};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

/// See fixture/src/lib.rs for what it can be told to do.
pub const FIXTURE: &[u8] = include_bytes!("fixture/fixture-1.0.0.wasm");

/// A project that loads the fixture, with `input.yaml` holding one ConfigMap that tells it what to do.
pub fn told(capability: &str, action: &str) -> Orchestrate {
    let project = with_fixture();
    project.write("input.yaml", config_map("subject", capability, action));
    project
}

pub fn with_fixture() -> Orchestrate {
    let project = Orchestrate::new();
    project.write("fixture.wasm", FIXTURE).write("orchestrate.toml", "plugins = ['fixture.wasm']\n");
    project
}

/// Its `data.mode` is on its seventh line.
pub fn config_map(name: &str, capability: &str, action: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations: {{fixture/{capability}: '{action}'}}\n\
         data:\n  mode: fast\n---\n"
    )
}

/// The words of a command line that has no quoting.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// A plugin named `tiny` with no capability, in WebAssembly text, where a test controls every instruction.
#[derive(Default)]
pub struct Tiny<'a> {
    /// More lines of its world.
    pub world: &'a str,
    /// Imports of the module, which come first.
    pub imports: &'a str,
    /// More items of the module.
    pub items: &'a str,
    /// What `describe` does first. It has a local `$n`, and the descriptor is at address 0.
    pub describe: &'a str,
    /// A replacement in the text of the WIT and of the module.
    pub change: Option<(&'a str, &'a str)>,
}

impl Tiny<'_> {
    pub fn module(&self) -> Vec<u8> {
        let Self { imports, items, describe, .. } = self;
        let text = format!(
            r#"(module
                (import "orchestrate:rules/log@1.0.0" "write" (func $log (param i32 i32 i32)))
                {imports}
                (memory (export "memory") 1)
                (data (i32.const 0) "\80\00\00\00\04\00\00\00")
                (data (i32.const 128) "tiny")
                {items}
                (func (export "orchestrate:rules/describe@1.0.0#describe") (result i32) (local $n i32)
                    {describe}
                    (i32.const 0)))"#
        );
        wat::parse_str(self.changed(&text)).unwrap()
    }

    pub fn component(&self) -> Vec<u8> {
        let read =
            |name| std::fs::read_to_string(repository().join("tests/plugins/fixture/wit-1.0.0").join(name)).unwrap();
        let log = "interface log { enum log-level { debug, info, warn, error } write: func(level: log-level, message: string); }";
        let world = format!("world tiny {{ import log; export describe; {} }}", self.world);
        let wit =
            ["package orchestrate:rules@1.0.0;", &read("types.wit"), &read("describe.wit"), log, &world].join("\n");
        let mut resolve = Resolve::default();
        let package = resolve.push_str("tiny.wit", &self.changed(&wit)).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        let mut module = self.module();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    fn changed(&self, text: &str) -> String {
        self.change.map_or_else(|| text.into(), |(old, new)| text.replace(old, new))
    }
}

/// Runs `plugin inspect` on these bytes, as `tiny.wasm`.
pub fn inspect(bytes: &[u8]) -> orchestrate_harness::Outcome {
    Orchestrate::new().write("tiny.wasm", bytes).run(&["plugin", "inspect", "tiny.wasm"])
}

/// The folder of a tool's programs, installed on first use.
pub fn tool(name: &str) -> PathBuf {
    let output = Command::new("bash").arg(repository().join("tests/plugins/tool")).arg(name).output().unwrap();
    orchestrate_harness::Outcome::from(output).succeeds().stdout.trim().into()
}

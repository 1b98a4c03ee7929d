//! Alone in its process, since the limit is on the growth of the whole process.
#![cfg(target_os = "linux")]

use orchestrate_sandbox::{Options, Sandbox};

#[test]
fn compiling_is_refused_once_it_takes_too_much_memory() {
    // Passing the real limit would take 4 GiB of the machine.
    let sandbox = Sandbox::new(Options { compile_memory: 1 << 20, ..Options::default() });
    let fixture = &include_bytes!("../../../tests/plugins/fixture/fixture-1.0.0.wasm")[..];
    let refusal = sandbox.load("fixture.wasm", fixture).unwrap().prepare().unwrap_err();
    assert_eq!(refusal.message, "plugin fixture.wasm took more memory to compile than the limit of 1 MiB");
}

//! Runs rule plugins as sandboxed WebAssembly components.

//! Third-party plugins: the sandbox, the tools for authors and registries.

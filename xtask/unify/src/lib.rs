//! Add `-p unify` to a build of one crate, and it reuses the dependencies that the workspace built.

//! Hands bundles and Terraform files to their readers.

#[derive(clap::Args, Clone, Default)]
pub(crate) struct JujuReadArgs {}

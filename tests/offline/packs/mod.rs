//! The rules of the gcp and operators plugins.

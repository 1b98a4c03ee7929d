//! Reading and planning bundles.

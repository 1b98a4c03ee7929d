//! Reads bundles and overlays.

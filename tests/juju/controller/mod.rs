//! Bundles, convergence and the protocol.

//! Reads manifests, Templates and Nulecule applications.

//! Reading manifests, Templates and Nulecule applications.

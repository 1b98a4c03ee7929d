//! Development tasks: builds the bundled components.

//! Finds input files and reads YAML and JSON with positions.

//! `--simulate` and `rehearse`, through the binary.

mod corpus;
mod missing_rules;
mod observed;
mod rehearse;
mod upgrade_guards;

//! `--simulate` and `rehearse`, through the binary.

mod corpus;
mod rehearse;
mod teeth;

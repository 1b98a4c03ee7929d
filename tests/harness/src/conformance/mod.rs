//! What the conformance suite stands on: test charms, a store for them, and a controller that is simulated or real.

mod api;
mod catalogue;
mod model;
mod plan;
mod registration;
mod relay;
mod site;
mod stand_ins;
mod state;
mod store;

pub use api::Account;
pub use catalogue::{Release, catalogue};
pub use model::Model;
use serde_json::Value;
pub use site::{Site, both_ways, case};
pub use stand_ins::StandIns;
pub use store::Store;

// Go writes an empty list or map as null, or leaves it out.

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

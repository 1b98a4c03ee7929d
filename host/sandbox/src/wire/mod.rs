//! The WIT package's types, and their conversion to and from the core's.

mod answers;
mod descriptor;
mod order;
mod question;

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "plugin",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}

pub(crate) use answers::Answers;
pub(crate) use descriptor::validate;
pub(crate) use generated::exports::orchestrate::rules::describe::Descriptor;
pub(crate) use generated::exports::orchestrate::rules::{
    deletion, describe, diagnosis, handling, ordering, policy, readiness,
};
pub(crate) use generated::orchestrate::rules::log::LogLevel;
pub(crate) use generated::orchestrate::rules::types::{self, Batch, Context, Observation};
pub(crate) use question::{Question, budget, context};

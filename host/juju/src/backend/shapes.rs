//! The fields of the desired and the live bodies, from their types.

use orchestrate_provider::{Shape, schema_of};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::live;
use crate::desired::{self, Common, Desired};

/// The live fields that only a run which removes something reads.
const READ_FOR_REMOVAL: [&str; 4] = ["storage", "consumers", "hidden-connections", "may-have-consumers"];

/// The fact that lists the live fields which a saved status lacks, as `FIELD` or `KIND.FIELD`.
pub(crate) fn unsaved_fields() -> (String, Value) {
    ("unknown-fields".into(), READ_FOR_REMOVAL.into_iter().chain(["application.constraints"]).collect())
}

/// serde does not tell the fields of a struct that flattens another. The pattern keeps each list complete.
macro_rules! shapes {
    ($kind:ident: $($name:ident { $($field:ident)* })*) => {
        $(if $kind == desired::$name::KIND {
            let desired::$name { common: _, $($field),* } = Default::default();
            return Some(shape(&[$((stringify!($field), schema_like(&$field))),*], schema_of::<live::$name>()));
        })*
    };
}

pub(crate) fn shape_of(kind: &str) -> Option<Shape> {
    shapes! { kind:
        Model { cloud region credential config constraints annotations }
        Machine { id former_keys container host implied directive base constraints disks annotations wait_for_hostname }
        Application {
            charm units uncounted sized_by kubernetes node_selector options late_options constraints bindings storage
            devices resources expose trust annotations
        }
        Unit { application position machine }
        Relation { ends via }
        Offer { application endpoints acl }
        Saas { url }
        Secret { id value value_version random description }
        Grant { secret_name application listed_by }
        Action { application unit name args late_args triggers former_keys task }
        Pool { provider attributes }
        SshKey { payload }
    }
    None
}

fn schema_like<T: DeserializeOwned>(_: &T) -> Value {
    schema_of::<T>()
}

fn shape(fields: &[(&str, Value)], mut deleted: Value) -> Shape {
    let mut desired = schema_of::<Common>();
    fields.iter().for_each(|(name, schema)| desired["properties"][name.replace('_', "-")] = schema.clone());
    // A rule is given the resource's name where the body has none.
    for schema in [&mut desired, &mut deleted] {
        schema["properties"]["name"] = json!({"type": "string"});
    }
    let mut live = deleted.clone();
    leave_out_losses(&mut live);
    Shape { live: vec![live], desired: vec![desired], deleted: vec![deleted], release: None }
}

fn leave_out_losses(schema: &mut Value) {
    if let Value::Object(entries) = schema {
        entries.retain(|name, _| !READ_FOR_REMOVAL.contains(&name.as_str()));
        entries.values_mut().for_each(leave_out_losses);
    }
}

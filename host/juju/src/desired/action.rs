//! The desired body of an action.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::naming::id_number;
use super::{Common, Options, Part, is_default};

/// `action/APPLICATION/KEY`: one run of a charm's action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Action {
    #[serde(flatten)]
    pub common: Common,
    pub application: String,
    /// `APPLICATION/leader`, or a unit as Juju numbers it.
    pub unit: String,
    /// As the charm calls it.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub args: Options,
    #[serde(skip_serializing_if = "is_default")]
    pub late_args: BTreeMap<String, Vec<Part>>,
    /// Text that is not sent, and whose change makes it run again.
    #[serde(skip_serializing_if = "is_default")]
    pub triggers: Vec<Part>,
    /// What Terraform's `moved` blocks say that it was called before, the latest first.
    #[serde(skip_serializing_if = "is_default")]
    pub former_keys: Vec<String>,
    /// Terraform's state says that it has run as this task, with these arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<String>,
}

impl Action {
    pub(crate) fn name_for(application: &str, key: &str) -> String {
        format!("{application}/{key}")
    }

    /// The application and the key in an action's name.
    pub(crate) fn split_name(name: &str) -> Option<(&str, &str)> {
        name.split_once('/')
    }

    /// The application of a unit that an action can be sent to.
    pub(crate) fn application_of(unit: &str) -> Result<&str, String> {
        match unit.split_once('/') {
            Some((application, which)) if which == "leader" || id_number(which).is_some() => Ok(application),
            _ => Err(format!("`{unit}` is not a unit, such as `vault/0` or `vault/leader`")),
        }
    }
}

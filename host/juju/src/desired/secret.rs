//! The desired bodies of a secret, and of an application's access to one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Common, Part, Random, is_default};

/// `secret/LABEL`. One that the input knows only by its id is `secret/ID`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Secret {
    #[serde(flatten)]
    pub common: Common,
    /// Juju's id, where Terraform's state gives it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub value: BTreeMap<String, Vec<Part>>,
    /// With one, the value is written again only when this changes.
    #[serde(skip_serializing_if = "is_default")]
    pub value_version: Option<i64>,
    /// In place of a value: the one that is to be drawn once, and kept here.
    #[serde(skip_serializing_if = "is_default")]
    pub random: Option<Random>,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
}

impl Secret {
    pub(crate) fn uri(id: &str) -> String {
        format!("secret:{id}")
    }

    /// The id in `secret:ID`, `secret://MODEL/ID` or `ID`.
    pub(crate) fn id_in(uri: &str) -> &str {
        uri.rsplit([':', '/']).next().unwrap_or(uri)
    }
}

/// `grant/SECRET+APPLICATION`: the application may read the secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Grant {
    #[serde(flatten)]
    pub common: Common,
    /// The secret is always among the resources.
    pub secret_name: String,
    pub application: String,
    /// The address of the `juju_access_secret` that lists the application.
    pub listed_by: String,
}

impl Grant {
    pub(crate) fn name_for(secret: &str, application: &str) -> String {
        format!("{secret}+{application}")
    }

    /// The secret and the application in a grant's name.
    pub(crate) fn split_name(name: &str) -> Option<(&str, &str)> {
        name.rsplit_once('+')
    }
}

//! Text that holds values which Juju has yet to choose.

use serde::{Deserialize, Serialize};

/// A piece of such text. The pieces are joined with nothing between them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Text(String),
    /// A field of the machine with this key, in the same model.
    Machine {
        key: String,
        field: MachineField,
    },
    /// The uuid of the same model.
    ModelUuid,
    /// The id of the secret with this name, in the same model.
    SecretId {
        name: String,
    },
    /// One spelling of the random value that the secret with this name keeps.
    Random {
        name: String,
        attribute: String,
    },
    /// The text that comes at `index` once all of `items` are known and sorted.
    Sorted {
        items: Vec<Vec<Part>>,
        index: usize,
    },
}

/// What an output asks of one model.
#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    Part(Part),
    ModelName,
    /// That of the offer with this name.
    OfferUrl(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MachineField {
    Id,
    InstanceId,
    Hostname,
}

/// What has no value yet: a machine by its key, or a secret by its name.
#[derive(Debug, PartialEq)]
pub enum Unresolved {
    Machine(String),
    Secret(String),
}

/// `value` is asked for each part that is neither text nor sorted.
pub fn resolve(parts: &[Part], value: &dyn Fn(&Part) -> Option<String>) -> Result<String, Unresolved> {
    let text_of = |part: &Part| match part {
        Part::Text(text) => Ok(text.clone()),
        Part::Machine { key, .. } => value(part).ok_or_else(|| Unresolved::Machine(key.clone())),
        Part::SecretId { name } | Part::Random { name, .. } => {
            value(part).ok_or_else(|| Unresolved::Secret(name.clone()))
        }
        Part::ModelUuid => Ok(value(part).unwrap_or_default()),
        Part::Sorted { items, index } => {
            let mut texts = items.iter().map(|item| resolve(item, value)).collect::<Result<Vec<_>, _>>()?;
            texts.sort();
            Ok(texts.into_iter().nth(*index).unwrap_or_default())
        }
    };
    parts.iter().map(text_of).collect()
}

impl Part {
    pub(crate) fn is_random(&self) -> bool {
        match self {
            Self::Random { .. } => true,
            Self::Sorted { items, .. } => items.iter().flatten().any(Self::is_random),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_sorted_as_text_once_they_are_known() {
        let id = |key: &str| vec![Part::Machine { key: key.into(), field: MachineField::Id }];
        let parts = [Part::Text("first=".into()), Part::Sorted { items: vec![id("a"), id("b")], index: 0 }];
        let known = |part: &Part| Some(if *part == id("a")[0] { "9" } else { "10" }.to_owned());
        assert_eq!(resolve(&parts, &known), Ok("first=10".into()));
        assert_eq!(resolve(&parts, &|_| None), Err(Unresolved::Machine("a".into())));
    }
}

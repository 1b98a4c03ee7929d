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

/// The key of a machine whose field has no value yet.
#[derive(Debug, PartialEq)]
pub struct Unresolved(pub String);

pub fn resolve(
    parts: &[Part],
    model_uuid: &str,
    machine: &dyn Fn(&str, MachineField) -> Option<String>,
) -> Result<String, Unresolved> {
    let text_of = |part: &Part| match part {
        Part::Text(text) => Ok(text.clone()),
        Part::Machine { key, field } => machine(key, *field).ok_or_else(|| Unresolved(key.clone())),
        Part::ModelUuid => Ok(model_uuid.to_owned()),
        Part::Sorted { items, index } => {
            let texts = items.iter().map(|item| resolve(item, model_uuid, machine));
            let mut texts = texts.collect::<Result<Vec<_>, _>>()?;
            texts.sort();
            Ok(texts.into_iter().nth(*index).unwrap_or_default())
        }
    };
    parts.iter().map(text_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_sorted_as_text_once_they_are_known() {
        let id = |key: &str| vec![Part::Machine { key: key.into(), field: MachineField::Id }];
        let parts = [Part::Text("first=".into()), Part::Sorted { items: vec![id("a"), id("b")], index: 0 }];
        let known = |key: &str, _| Some(if key == "a" { "9" } else { "10" }.to_owned());
        assert_eq!(resolve(&parts, "", &known), Ok("first=10".into()));
        assert_eq!(resolve(&parts, "", &|_, _| None), Err(Unresolved("a".into())));
    }
}

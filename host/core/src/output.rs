//! The values that an input hands to its user. Some of them exist only once it is deployed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{MASK, Target};

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// Null, a boolean, a number or a string.
    Known(Value),
    /// The reader keeps its value to itself.
    Sensitive,
    /// Why it cannot be worked out.
    Unknown(String),
    List(Vec<Output>),
    Map(BTreeMap<String, Output>),
    /// A string, whose fragments are joined with nothing between them.
    Late(Vec<Fragment>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fragment {
    Text(String),
    Late(LateValue),
    /// The string that comes at `index` once all of `items` are known and sorted.
    Sorted {
        items: Vec<Vec<Fragment>>,
        index: usize,
    },
}

/// A string that a backend chooses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LateValue {
    pub target: Target,
    /// For [`Backend::late_value`](crate::backend::Backend::late_value), in the provider's own notation.
    pub query: String,
    /// Such as `the id of machine/db`.
    pub description: String,
}

type Lookup<'a> = dyn FnMut(&LateValue) -> Option<String> + 'a;

impl Output {
    /// Fills in each string of which `lookup` knows all the late values. It is asked for every one of them.
    pub fn resolve(&mut self, lookup: &mut Lookup<'_>) {
        match self {
            Self::List(items) => items.iter_mut().for_each(|item| item.resolve(lookup)),
            Self::Map(entries) => entries.values_mut().for_each(|item| item.resolve(lookup)),
            Self::Late(fragments) => {
                if let Some(text) = join(fragments, lookup) {
                    *self = Self::Known(text.into());
                }
            }
            Self::Known(_) | Self::Sensitive | Self::Unknown(_) => {}
        }
    }

    /// What is not known is null.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Known(value) => value.clone(),
            Self::Sensitive => MASK.into(),
            Self::Unknown(_) | Self::Late(_) => Value::Null,
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, item)| (key.clone(), item.to_json())).collect(),
        }
    }

    /// Why some part of it has no value.
    pub fn gap(&self) -> Option<String> {
        match self {
            Self::Known(_) | Self::Sensitive => None,
            Self::Unknown(reason) => Some(reason.clone()),
            Self::Late(fragments) => Some(format!("{} is not known yet", placeholder(fragments))),
            Self::List(items) => items.iter().find_map(Self::gap),
            Self::Map(entries) => entries.values().find_map(Self::gap),
        }
    }
}

/// As Terraform writes values, on one line.
impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Known(value) => write!(f, "{value}"),
            Self::Sensitive => f.write_str(MASK),
            Self::Unknown(reason) => write!(f, "(unknown: {reason})"),
            Self::Late(fragments) => f.write_str(&placeholder(fragments)),
            Self::List(items) => write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(", ")),
            Self::Map(entries) => {
                let entries = Vec::from_iter(entries.iter().map(|(key, item)| format!("{key} = {item}")));
                write!(f, "{{{}}}", entries.join(", "))
            }
        }
    }
}

fn join(fragments: &[Fragment], lookup: &mut Lookup<'_>) -> Option<String> {
    let text = |fragment: &Fragment| match fragment {
        Fragment::Text(text) => Some(text.clone()),
        Fragment::Late(late) => lookup(late),
        Fragment::Sorted { items, index } => {
            let texts = Vec::from_iter(items.iter().map(|item| join(item, lookup)));
            let mut texts = texts.into_iter().collect::<Option<Vec<_>>>()?;
            texts.sort();
            texts.into_iter().nth(*index)
        }
    };
    Vec::from_iter(fragments.iter().map(text)).into_iter().collect()
}

fn placeholder(fragments: &[Fragment]) -> String {
    let text = |fragment: &Fragment| match fragment {
        Fragment::Text(text) => text.clone(),
        Fragment::Late(late) => format!("({})", late.description),
        Fragment::Sorted { .. } => "(one of several sorted ids)".into(),
    };
    Value::from(fragments.iter().map(text).collect::<String>()).to_string()
}

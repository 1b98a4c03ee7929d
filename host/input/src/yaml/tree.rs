//! Builds JSON values from the parser's events: anchors, merge keys and the limits.

use std::collections::HashMap;

use saphyr_parser::{Event, ScalarStyle};
use serde_json::{Map, Value};

use super::{Receiver, scalar};
use crate::limits::{self, ALIAS_RATIO, DOCUMENT_MEMORY, DOCUMENTS, MAPPING_WEIGHT, NESTING, VALUE_WEIGHT};
use crate::split::Position;
use crate::{Allowance, Scalars};

pub(crate) struct Tree {
    pub(crate) value: Value,
    pub(crate) start: Position,
    /// Each key that was given again, with its place and whether it is at the top level.
    pub(crate) repeated: Vec<(String, Position, bool)>,
}

pub(crate) struct Builder<'a> {
    pub(crate) trees: Vec<Tree>,
    scalars: Scalars,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    repeated: Vec<(String, Position, bool)>,
    weight: usize,
    allowance: usize,
    /// What the aliases of the whole file may copy beyond their documents' own allowance.
    budget: &'a Allowance,
}

#[derive(Clone)]
struct Node {
    value: Value,
    weight: usize,
    height: usize,
}

/// A collection that has started and not ended.
struct Open {
    content: Content,
    start: Position,
    anchor: usize,
    weight_before: usize,
    height: usize,
}

enum Content {
    List(Vec<Value>),
    Mapping { fields: Map<String, Value>, next: Next, has_merged: bool },
}

enum Next {
    Key,
    Value(String, Position),
    Merge,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(text: &str, scalars: Scalars, budget: &'a Allowance) -> Self {
        Self {
            trees: Vec::new(),
            scalars,
            open: Vec::new(),
            anchors: HashMap::new(),
            repeated: Vec::new(),
            weight: 0,
            allowance: text.len() * ALIAS_RATIO,
            budget,
        }
    }

    fn awaited_key(&mut self) -> Option<&mut Next> {
        match &mut self.open.last_mut()?.content {
            Content::Mapping { next: next @ Next::Key, .. } => Some(next),
            _ => None,
        }
    }

    fn grow(&mut self, weight: usize) -> Result<(), String> {
        self.weight += weight;
        if self.weight > DOCUMENT_MEMORY { Err(limits::too_large()) } else { Ok(()) }
    }

    fn charge_copy(&mut self, weight: usize) -> Result<(), String> {
        let excess = weight.saturating_sub(self.allowance);
        self.allowance -= weight - excess;
        if excess > 0 { self.budget.spend(excess) } else { Ok(()) }
    }

    fn start(&mut self, content: Content, weight: usize, anchor: usize, start: Position) -> Result<(), String> {
        if self.open.len() == NESTING {
            return Err(limits::too_deep());
        }
        if self.awaited_key().is_some() {
            return Err("a key must be text, not a mapping or a list".into());
        }
        self.open.push(Open { content, start, anchor, weight_before: self.weight, height: 1 });
        self.grow(weight)
    }

    fn end(&mut self) -> Result<(), String> {
        let Some(Open { content, start, anchor, weight_before, height }) = self.open.pop() else { return Ok(()) };
        let value = match content {
            Content::List(items) => Value::Array(items),
            Content::Mapping { fields, .. } => Value::Object(fields),
        };
        self.finish(Node { value, weight: self.weight - weight_before, height }, anchor, start)
    }

    fn alias(&mut self, anchor: usize, at: Position) -> Result<(), String> {
        let node = self.anchors.get(&anchor).ok_or("this alias is inside the value that it stands for")?;
        let weight = node.weight;
        if self.open.len() + node.height > NESTING {
            return Err(limits::too_deep());
        }
        self.charge_copy(weight)?;
        self.grow(weight)?;
        self.finish(self.anchors[&anchor].clone(), 0, at)
    }

    /// Puts a complete value where it belongs. Anchors count from 1.
    fn finish(&mut self, node: Node, anchor: usize, at: Position) -> Result<(), String> {
        if anchor != 0 {
            self.charge_copy(node.weight)?;
            self.anchors.insert(anchor, node.clone());
        }
        let is_top_level = self.open.len() == 1;
        let Some(parent) = self.open.last_mut() else {
            // Documents that only `...` divides are in one piece, and are all held at once.
            if self.trees.len() == DOCUMENTS {
                return Err(format!("there are more than the limit of {DOCUMENTS} documents"));
            }
            self.trees.push(Tree { value: node.value, start: at, repeated: std::mem::take(&mut self.repeated) });
            return Ok(());
        };
        parent.height = parent.height.max(node.height + 1);
        let (fields, next, has_merged) = match &mut parent.content {
            Content::Mapping { fields, next, has_merged } => (fields, next, has_merged),
            Content::List(items) => {
                items.push(node.value);
                // A list that grows has up to as much room again.
                return self.grow(VALUE_WEIGHT);
            }
        };
        match std::mem::replace(next, Next::Key) {
            Next::Key => *next = Next::Value(key_of(node.value)?, at),
            Next::Merge => {
                *has_merged = true;
                merge(fields, node.value)?;
            }
            Next::Value(key, at) => match fields.entry(key) {
                serde_json::map::Entry::Vacant(entry) => drop(entry.insert(node.value)),
                serde_json::map::Entry::Occupied(mut entry) => {
                    if !*has_merged && *entry.get() != node.value {
                        self.repeated.push((entry.key().clone(), at, is_top_level));
                    }
                    entry.insert(node.value);
                }
            },
        }
        Ok(())
    }
}

impl Receiver for Builder<'_> {
    fn receive(&mut self, event: Event<'_>, at: Position) -> Result<(), String> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let weight = VALUE_WEIGHT + text.len();
                self.grow(weight)?;
                let scalars = self.scalars;
                let value = match self.awaited_key() {
                    Some(next) if text == "<<" && style == ScalarStyle::Plain => {
                        *next = Next::Merge;
                        return Ok(());
                    }
                    Some(_) => scalar::key(&text, style, tag.as_deref(), scalars)?.into(),
                    None => scalar::value(text, style, tag.as_deref(), scalars)?,
                };
                self.finish(Node { value, weight, height: 0 }, anchor, at)
            }
            Event::MappingStart(anchor, _) => {
                let content = Content::Mapping { fields: Map::new(), next: Next::Key, has_merged: false };
                self.start(content, MAPPING_WEIGHT, anchor, at)
            }
            Event::SequenceStart(anchor, _) => self.start(Content::List(Vec::new()), 4 * VALUE_WEIGHT, anchor, at),
            Event::MappingEnd | Event::SequenceEnd => self.end(),
            Event::Alias(anchor) => self.alias(anchor, at),
            _ => Ok(()),
        }
    }
}

fn key_of(value: Value) -> Result<String, String> {
    match value {
        Value::String(key) => Ok(key),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err("this alias is used as a key, but does not stand for text".into()),
    }
}

/// As in go-yaml, a merge replaces the keys written above it, and the first of several mappings wins.
fn merge(fields: &mut Map<String, Value>, merged: Value) -> Result<(), String> {
    let mappings = match merged {
        Value::Array(mappings) => mappings,
        mapping => vec![mapping],
    };
    for mapping in mappings.into_iter().rev() {
        let Value::Object(mapping) = mapping else { return Err("<< needs a mapping or a list of mappings".into()) };
        fields.extend(mapping);
    }
    Ok(())
}

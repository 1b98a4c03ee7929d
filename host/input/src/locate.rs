//! Finds the position of a field by reading its document again.
//!
//! Messages come in runs about the same few documents, so the last outlines are kept.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use orchestrate_core::{Origin, Source, pointer_keys, pointer_to};
use saphyr_parser::Event;
use serde_json::{Map, Value};

use crate::Scalars;
use crate::split::{Piece, Position, split};
use crate::yaml::{self, Receiver};

static PIECES: Recent<Vec<Piece>> = Recent::new();
static OUTLINES: Recent<Outline> = Recent::new();

/// The place of the field at the JSON pointer `pointer` below the value at `origin`.
///
/// Where the field is missing, this is the nearest one above it. `origin` is a document's, or came from here.
pub fn locate(origin: &Origin, pointer: &str) -> Origin {
    let found = outline_at(origin).and_then(|outline| outline.find(position_of(origin), pointer));
    let Position { line, column } = found.unwrap_or(position_of(origin));
    Origin { source: origin.source.clone(), line, column }
}

/// The entries of `mapping`, which is at `pointer` below `origin`, in the order of the file.
pub fn in_written_order<'a>(
    origin: &Origin,
    pointer: &str,
    mapping: &'a Map<String, Value>,
) -> Vec<(&'a String, &'a Value)> {
    let mut entries: Vec<_> = mapping.iter().collect();
    if let Some(outline) = outline_at(origin) {
        entries.sort_by_cached_key(|(key, _)| outline.find(position_of(origin), &pointer_to(pointer, key)));
    }
    entries
}

fn position_of(origin: &Origin) -> Position {
    Position { line: origin.line, column: origin.column }
}

fn outline_at(origin: &Origin) -> Option<Arc<Outline>> {
    let source = &origin.source;
    let pieces = PIECES.get(source, 0, || split(&source.text));
    let index = pieces.partition_point(|piece| piece.start <= position_of(origin)).checked_sub(1)?;
    let Piece { bytes, start } = &pieces[index];
    Some(OUTLINES.get(source, index, || yaml::parse(&source.text[bytes.clone()], || Outline::new(*start)).0))
}

/// The last few things that were worked out about parts of sources.
struct Recent<T>(Mutex<VecDeque<Remembered<T>>>);

/// The source, the part, and what was worked out. The weak pointer keeps the address from being used again.
type Remembered<T> = (Weak<Source>, usize, Arc<T>);

impl<T> Recent<T> {
    const KEPT: usize = 32;

    const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    fn get(&self, source: &Arc<Source>, part: usize, make: impl FnOnce() -> T) -> Arc<T> {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = entries()
            .iter()
            .find(|entry| entry.1 == part && entry.0.as_ptr() == Arc::as_ptr(source))
            .map(|entry| entry.2.clone());
        known.unwrap_or_else(|| {
            let made = Arc::new(make());
            let mut entries = entries();
            entries.truncate(Self::KEPT - 1);
            entries.push_front((Arc::downgrade(source), part, made.clone()));
            made
        })
    }
}

type NodeId = u32;

/// The shape of a document without its content.
struct Outline {
    start: Position,
    /// In the order of the text. A mapping's value is placed at its key.
    places: Vec<Position>,
    /// By a hash of the parent and the key or index, so that no text is kept.
    children: HashMap<u64, NodeId>,
    aliases: HashMap<NodeId, NodeId>,
    anchors: HashMap<usize, NodeId>,
    open: Vec<(NodeId, Awaited)>,
}

enum Awaited {
    Item(usize),
    Key,
    /// The key as it was written and as it is read, and its place.
    Value([String; 2], Position),
}

fn edge(parent: NodeId, key: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (parent, key).hash(&mut hasher);
    hasher.finish()
}

impl Outline {
    fn new(start: Position) -> Self {
        let (children, aliases, anchors) = Default::default();
        Self { start, places: Vec::new(), children, aliases, anchors, open: Vec::new() }
    }

    fn find(&self, from: Position, pointer: &str) -> Option<Position> {
        let mut keys = pointer_keys(pointer).into_iter();
        let first_key = keys.next()?;
        // A block mapping starts where its first entry does, so a place may have several values.
        let first = self.places.partition_point(|&place| place < from);
        let mut here = (first..self.places.len()).take_while(|&node| self.places[node] == from);
        let mut node = here.find_map(|node| self.child(node as NodeId, &first_key))?;
        for key in keys {
            match self.child(node, &key) {
                Some(child) => node = child,
                None => break,
            }
        }
        Some(self.places[node as usize])
    }

    fn child(&self, parent: NodeId, key: &str) -> Option<NodeId> {
        let own = |parent: NodeId, key: &str| {
            self.children.get(&edge(self.aliases.get(&parent).copied().unwrap_or(parent), key)).copied()
        };
        own(parent, key).or_else(|| own(own(parent, "<<")?, key))
    }

    fn add(&mut self, anchor: usize, mut at: Position) -> NodeId {
        let node = self.places.len() as NodeId;
        if let Some((parent, awaited)) = self.open.last_mut() {
            match std::mem::replace(awaited, Awaited::Key) {
                Awaited::Item(index) => {
                    self.children.insert(edge(*parent, &index.to_string()), node);
                    *awaited = Awaited::Item(index + 1);
                }
                Awaited::Value(keys, place) => {
                    self.children.extend(keys.map(|key| (edge(*parent, &key), node)));
                    at = place;
                }
                Awaited::Key => *awaited = Awaited::Value(Default::default(), at),
            }
        }
        if anchor != 0 {
            self.anchors.insert(anchor, node);
        }
        self.places.push(at);
        node
    }
}

impl Receiver for Outline {
    fn receive(&mut self, event: Event<'_>, at: Position) -> Result<(), String> {
        let at = self.start.plus(at);
        match (event, self.open.last_mut()) {
            (Event::Scalar(text, style, _, tag), Some((_, awaited @ Awaited::Key))) => {
                let read = yaml::key(&text, style, tag.as_deref(), Scalars::Typed)?;
                *awaited = Awaited::Value([text.into_owned(), read], at);
            }
            (Event::Scalar(_, _, anchor, _), _) => drop(self.add(anchor, at)),
            (Event::Alias(anchor), _) => {
                let node = self.add(0, at);
                self.aliases.extend(self.anchors.get(&anchor).map(|&target| (node, target)));
            }
            (Event::MappingStart(anchor, _), _) => {
                let node = self.add(anchor, at);
                self.open.push((node, Awaited::Key));
            }
            (Event::SequenceStart(anchor, _), _) => {
                let node = self.add(anchor, at);
                self.open.push((node, Awaited::Item(0)));
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => drop(self.open.pop()),
            _ => {}
        }
        Ok(())
    }
}

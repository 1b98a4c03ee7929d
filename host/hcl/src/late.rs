//! Strings that hold what a provider has yet to choose, such as a prefix and the id of a new resource.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::rc::Rc;

use super::value::{HEAVIEST, ITEM_WEIGHT, too_large};
use super::{Data, EvalError, Result, Value};

/// A provider's own account of a string that is known only while deploying.
pub trait Placeholder: Any + Debug {
    /// For messages.
    fn describe(&self) -> String;

    /// What it will be, where an earlier deployment tells.
    fn foreseen(&self) -> Option<&str>;

    /// A string may be split at a colon only where no placeholder holds one.
    fn may_hold_colon(&self) -> bool;
}

/// A placeholder of any provider's.
#[derive(Clone, Debug)]
pub struct Late {
    placeholder: Rc<dyn Placeholder>,
    compare: fn(&dyn Any, &dyn Any) -> Ordering,
}

impl Ord for Late {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.compare)(&*self.placeholder, &*other.placeholder)
    }
}

impl PartialOrd for Late {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Late {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Late {}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Text(Rc<str>),
    Late(Late),
    /// The string that comes at `index` once all of `items` are known and sorted.
    Sorted {
        items: Rc<[Value]>,
        index: usize,
    },
}

impl<P: Placeholder + Ord> From<P> for Value {
    fn from(placeholder: P) -> Self {
        let compare =
            |a: &dyn Any, b: &dyn Any| (a.type_id(), a.downcast_ref::<P>()).cmp(&(b.type_id(), b.downcast_ref()));
        Piece::Late(Late { placeholder: Rc::new(placeholder), compare }).into()
    }
}

impl Piece {
    /// The placeholder that this is, if it is one of that type.
    pub fn placeholder<P: Placeholder>(&self) -> Option<&P> {
        let Self::Late(late) = self else { return None };
        (&*late.placeholder as &dyn Any).downcast_ref()
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Late(_) => ITEM_WEIGHT,
            Self::Sorted { items, index } => items[*index].weight(),
        }
    }

    fn may_hold_colon(&self) -> bool {
        match self {
            Self::Text(_) => false,
            Self::Late(late) => late.placeholder.may_hold_colon(),
            Self::Sorted { .. } => true,
        }
    }

    /// For messages and outputs.
    pub fn describe(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            Self::Late(late) => late.placeholder.describe(),
            Self::Sorted { .. } => "one of several sorted ids".into(),
        }
    }
}

pub(super) fn not_yet(pieces: &[Piece]) -> EvalError {
    let first = pieces.iter().find(|piece| !matches!(piece, Piece::Text(_))).map(Piece::describe).unwrap_or_default();
    EvalError::unknown(format!("{first} is not known while planning"))
        .hint("it can be joined, sorted and put in lists and templates, but not computed with or used as a key")
}

/// Sorts strings. Where one is late, each place in the result stands for whichever will come there.
pub(super) fn sorted(items: &[Value]) -> Vec<Value> {
    let foreseen = |item: &Value| -> Option<String> {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.to_string()),
            Piece::Late(late) => late.placeholder.foreseen().map(str::to_owned),
            Piece::Sorted { .. } => None,
        };
        item.pieces().ok()?.iter().map(text).collect()
    };
    if items.len() > 1 && items.iter().any(|item| foreseen(item).is_none()) {
        let all: Rc<[Value]> = items.iter().map(unsorted).collect();
        let secret = items.iter().any(Value::is_secret);
        let place = |index| Value::from(Piece::Sorted { items: all.clone(), index }).marked(secret);
        return (0..items.len()).map(place).collect();
    }
    let mut items = items.to_vec();
    items.sort_by_cached_key(foreseen);
    items
}

/// Takes sorted late strings in their declared order.
///
/// Ids are given out in no promised order, so that is one of the ways in which they may sort. It serves
/// wherever a resource is meant, and not the text of its id.
pub(super) fn unsorted(value: &Value) -> Value {
    let Data::Late(pieces) = &value.data else { return value.clone() };
    let mut text = TextBuilder { secret: value.is_secret(), ..TextBuilder::default() };
    for piece in pieces.iter() {
        match piece {
            Piece::Sorted { items, index } => {
                items[*index].pieces().iter().flatten().for_each(|it| text.push_piece(it))
            }
            other => text.push_piece(other),
        }
    }
    text.finish()
}

impl Value {
    /// A string, late or not, with no empty piece and no two pieces of text side by side.
    pub fn pieces(&self) -> Result<Vec<Piece>> {
        match &self.data {
            Data::Late(pieces) => Ok(pieces.to_vec()),
            _ => Ok(Some(self.text()?).filter(|text| !text.is_empty()).map(Piece::Text).into_iter().collect()),
        }
    }

    /// The pieces of a string that names a resource.
    pub fn unsorted_pieces(&self) -> Result<Vec<Piece>> {
        unsorted(self).pieces()
    }

    /// The placeholder that is the whole of this string.
    pub fn placeholder<P: Placeholder>(&self) -> Option<&P> {
        let Data::Late(pieces) = &self.data else { return None };
        pieces.first().filter(|_| pieces.len() == 1)?.placeholder()
    }

    /// Splits a string at a separator that no id can hold.
    pub fn split(&self, separator: &str) -> Result<Vec<Value>> {
        let pieces = self.pieces()?;
        let is_safe = separator.contains([',', ' ', ';', '\n', '\t', '=', '|'])
            || (separator.contains(':') && !pieces.iter().any(Piece::may_hold_colon));
        if self.is_late() && !is_safe {
            return Err(not_yet(&pieces));
        }
        let (mut parts, mut current) = (Vec::new(), TextBuilder::default());
        for piece in &pieces {
            let Piece::Text(text) = piece else {
                current.push_piece(piece);
                continue;
            };
            for (index, part) in text.split(separator).enumerate() {
                if parts.len() > HEAVIEST / ITEM_WEIGHT {
                    return Err(too_large());
                }
                if index > 0 {
                    parts.push(std::mem::take(&mut current).finish());
                }
                current.push_str(part);
            }
        }
        parts.push(current.finish());
        let secret = self.is_secret();
        Ok(parts.into_iter().map(|part| part.marked(secret)).collect())
    }

    /// Changes a string's literal text, and leaves the late pieces.
    pub fn map_text(&self, change: impl Fn(&str, usize, usize) -> String) -> Result<Value> {
        let pieces = self.pieces()?;
        let mut changed = TextBuilder { secret: self.is_secret(), ..TextBuilder::default() };
        for (before, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => changed.push_str(&change(text, before, pieces.len() - before - 1)),
                other => changed.push_piece(other),
            }
        }
        Ok(changed.finish())
    }

    pub fn trimmed(&self) -> Result<Value> {
        self.map_text(|text, before, after| {
            let text = if before == 0 { text.trim_start() } else { text };
            if after == 0 { text.trim_end() } else { text }.to_owned()
        })
    }
}

/// Joins text and values into a string that is late or sensitive if any of them is.
#[derive(Default)]
pub struct TextBuilder {
    pieces: Vec<Piece>,
    tail: String,
    secret: bool,
    weight: usize,
}

impl TextBuilder {
    pub(super) fn weight(&self) -> usize {
        self.weight
    }

    pub fn push_str(&mut self, text: &str) {
        self.weight += text.len();
        self.tail.push_str(text);
    }

    pub fn push_piece(&mut self, piece: &Piece) {
        match piece {
            Piece::Text(text) => self.push_str(text),
            late => {
                self.flush();
                self.weight += late.weight();
                self.pieces.push(late.clone());
            }
        }
    }

    pub fn push(&mut self, value: &Value) -> Result<()> {
        self.secret |= value.is_secret();
        value.pieces()?.iter().for_each(|piece| self.push_piece(piece));
        if self.weight > HEAVIEST { Err(too_large()) } else { Ok(()) }
    }

    fn flush(&mut self) {
        if !self.tail.is_empty() {
            self.pieces.push(Piece::Text(std::mem::take(&mut self.tail).into()));
        }
    }

    pub fn finish(mut self) -> Value {
        if self.pieces.is_empty() {
            return Value::from(self.tail).marked(self.secret);
        }
        self.flush();
        Value::from(Data::Late(self.pieces.into())).marked(self.secret)
    }
}

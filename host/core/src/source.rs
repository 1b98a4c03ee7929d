//! Input text, and places in it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// One input file, decoded.
pub struct Source {
    /// The path as the user gave it, or `<stdin>`.
    pub name: String,
    /// Where relative paths inside it start from. None for standard input.
    pub path: Option<PathBuf>,
    pub text: String,
}

impl Source {
    /// Text that has no file behind it.
    pub fn from_text(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), path: None, text: text.into() })
    }
}

// The text may hold secrets, so it stays out of debug output.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A place in an input file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug)]
pub struct Origin {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line)
    }
}

/// Turns offsets in a file into lines and columns.
#[derive(Clone)]
pub struct Positions {
    pub source: Arc<Source>,
    line_starts: Arc<[usize]>,
}

impl Positions {
    pub fn of(source: &Arc<Source>) -> Self {
        let later = source.text.match_indices('\n').map(|(at, _)| at + 1);
        Self { source: source.clone(), line_starts: [0].into_iter().chain(later).collect() }
    }

    pub fn at(&self, offset: usize) -> Origin {
        let offset = self.source.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = self.source.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        Origin { source: self.source.clone(), line: line as u32, column: column as u32 }
    }
}

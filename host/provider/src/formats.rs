//! How a provider tells its files and documents, and reads them.

use std::sync::Arc;

use orchestrate_core::{Reading, Source};
use orchestrate_input::Document;

use crate::File;

/// The words by which a provider's files are recognised and spoken of.
#[derive(Clone, Copy, Default)]
pub struct Syntax {
    /// What one of its YAML or JSON files is called, as in `a manifest`.
    pub noun: &'static str,
    /// Its languages other than YAML and JSON, each with its extension.
    pub languages: &'static [(&'static str, &'static str)],
    /// A file that does not parse and has one of these was meant for it.
    pub telling_words: &'static [&'static str],
    /// The top-level keys that hold resources, which a second key of that name would hide.
    pub collections: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// The provider reads it by itself, in [`Reader::finish`].
    Own,
    /// The same, and it speaks for all that is in and below its folder.
    OwnHead,
    /// It holds documents, and speaks for all that is in and below its folder.
    Head,
    /// Another file's reader takes it in, so it is passed over in a folder.
    Aside,
}

/// The stronger claim wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// For [`Reader::desired`].
    Document,
    /// The provider reads the whole file, in [`Reader::finish`].
    File,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The text names all the resources that it holds.
    NamesResources,
    /// Their names are computed, or are in other files.
    CouldHoldAnything,
}

/// What an input has for a provider to read by itself.
#[derive(Default)]
pub struct Own {
    /// By [`FileRole`].
    pub files: Vec<File>,
    /// By [`Claim::File`].
    pub sources: Vec<Arc<Source>>,
}

/// Turns one input into resources. Documents come from several threads.
pub trait Reader: Sync {
    fn desired(&self, _document: Document) -> Reading {
        Reading::default()
    }

    /// The resources of a saved document, with live bodies.
    fn observed(&self, _document: Document) -> Reading {
        Reading::default()
    }

    /// `reading` has what the input's documents gave. It is not called for saved documents.
    fn finish(self: Box<Self>, own: Own, reading: &mut Reading);
}

/// Whether text that may not parse has that key, in YAML or JSON.
pub fn has_key(text: &str, key: &str) -> bool {
    [":", "\":", "\" :"].iter().any(|after| text.contains(&format!("{key}{after}")))
}

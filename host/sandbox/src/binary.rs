//! What can be told from a component's bytes without compiling it.

use std::ops::Range;

use wasm_encoder::{CustomSection, Section};
use wasmparser::{BinaryReader, ComponentInstance, Parser, Payload};

use crate::LoadError;
use crate::limits::{COMPONENT_BYTES, NESTED_INSTANCES};

const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_VERSION: &[u8] = &[1, 0, 0, 0];
const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;

/// The custom section with a copy of what `describe` answers, which lets a host put off compiling.
const STAMP: &str = "orchestrate:descriptor";

pub(crate) struct Stamp<'a> {
    section: Range<usize>,
    pub json: &'a [u8],
}

/// Checks that `bytes` has the outline of a component, and finds its stamp.
pub(crate) fn examine(bytes: &[u8]) -> Result<Option<Stamp<'_>>, LoadError> {
    let truncated = || LoadError::new("is truncated or damaged").hint("download or build it again");
    if bytes.len() > COMPONENT_BYTES {
        return Err(LoadError::new(format!("is larger than the limit of {} MiB", COMPONENT_BYTES >> 20))
            .hint("build it in release mode, without debug information"));
    }
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(LoadError::new("is a Git LFS pointer, not the file itself").hint("run `git lfs pull`"));
    }
    if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
        return Err(
            LoadError::new("is not WebAssembly").hint("give the .wasm file that `orchestrate plugin build` writes")
        );
    }
    if bytes.get(MAGIC.len()..HEADER_BYTES).ok_or_else(truncated)? == CORE_MODULE_VERSION {
        return Err(LoadError::new("is a core WebAssembly module, not a component")
            .hint("build it with `orchestrate plugin build`, or wrap it with `wasm-tools component new`"));
    }
    find_stamp(bytes).map_err(|_| truncated())
}

fn find_stamp(bytes: &[u8]) -> wasmparser::Result<Option<Stamp<'_>>> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(HEADER_BYTES)?;
    let mut stamp = None;
    while !reader.eof() {
        let start = reader.current_position();
        let id = reader.read_u8()?;
        let mut content = reader.read_reader()?;
        if id == CUSTOM_SECTION && content.read_string()? == STAMP {
            let json = content.read_bytes(content.bytes_remaining())?;
            stamp = Some(Stamp { section: start..reader.current_position(), json });
        }
    }
    Ok(stamp)
}

/// Refuses components that instantiate each other many times over. The compiler expands every instance, so a
/// few hundred bytes could take all the memory that it may have.
pub(crate) fn check_nesting(bytes: &[u8]) -> Result<(), LoadError> {
    // How many instances each module or component that is being read has made.
    let mut open: Vec<usize> = Vec::new();
    let mut product = 1_usize;
    // What cannot be parsed is left to the compiler, which says why.
    for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
        match (payload, open.last_mut()) {
            (Payload::Version { .. }, _) => open.push(0),
            (Payload::ComponentInstanceSection(section), Some(made)) => {
                let instances = section.into_iter().map_while(Result::ok);
                *made += instances.filter(|it| matches!(it, ComponentInstance::Instantiate { .. })).count();
            }
            (Payload::End(_), _) => product = product.saturating_mul(open.pop().unwrap_or(0).max(1)),
            _ => {}
        }
    }
    if product > NESTED_INSTANCES {
        return Err(LoadError::new(format!("nests components that could make more than {NESTED_INSTANCES} instances")));
    }
    Ok(())
}

/// The part of a component that decides its compiled code, so that stamping it keeps its cache entry.
pub(crate) fn without_stamp(bytes: &[u8]) -> &[u8] {
    match find_stamp(bytes) {
        Ok(Some(stamp)) if stamp.section.end == bytes.len() => &bytes[..stamp.section.start],
        _ => bytes,
    }
}

pub(crate) fn with_stamp(bytes: &[u8], json: &[u8]) -> Vec<u8> {
    let mut stamped = without_stamp(bytes).to_vec();
    CustomSection { name: STAMP.into(), data: json.into() }.append_to(&mut stamped);
    stamped
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

    #[test]
    fn a_new_stamp_replaces_the_old_one() {
        let stamped = with_stamp(&with_stamp(EMPTY_COMPONENT, b"old"), &[b'n'; 300]);
        assert_eq!(examine(&stamped).unwrap().unwrap().json, [b'n'; 300]);
        assert_eq!(without_stamp(&stamped), EMPTY_COMPONENT);
    }

    #[test]
    fn a_cut_anywhere_inside_a_section_is_noticed() {
        let stamped = with_stamp(EMPTY_COMPONENT, b"{}");
        for length in (0..stamped.len()).filter(|&length| length != HEADER_BYTES) {
            assert_eq!(examine(&stamped[..length]).err().unwrap().reason, "is truncated or damaged");
        }
    }
}

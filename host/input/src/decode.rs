//! Bytes to text, whichever editor or shell saved them.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Why bytes are not text, and the line at which that shows.
#[derive(Debug, PartialEq)]
pub(crate) struct NotText {
    pub(crate) line: usize,
    pub(crate) reason: &'static str,
}

pub(crate) fn decode(mut bytes: Vec<u8>) -> Result<String, NotText> {
    if bytes.starts_with(&[0xFF, 0xFE, 0, 0]) || bytes.starts_with(&[0, 0, 0xFE, 0xFF]) {
        return Err(NotText { line: 1, reason: "is UTF-32" });
    }
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or_else(|| (guess(&bytes), 0));
    bytes.drain(..mark);
    let text = if encoding == UTF_8 { utf8(bytes)? } else { utf16(encoding, &bytes)? };
    if let Some(at) = text.find('\0') {
        return Err(NotText { line: line_of(text.as_bytes(), at), reason: "holds binary data" });
    }
    // Positions count line feeds, so a file that has only carriage returns gets those in their place.
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// Every format read here starts with an ASCII character, which UTF-16 pads with a zero byte.
fn guess(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

fn utf8(bytes: Vec<u8>) -> Result<String, NotText> {
    String::from_utf8(bytes).map_err(|error| NotText {
        line: line_of(error.as_bytes(), error.utf8_error().valid_up_to()),
        reason: "is not valid UTF-8",
    })
}

fn utf16(encoding: &'static Encoding, bytes: &[u8]) -> Result<String, NotText> {
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    text.map(Into::into).ok_or(NotText { line: 1, reason: "is not valid UTF-16" })
}

fn line_of(bytes: &[u8], at: usize) -> usize {
    1 + bytes[..at].iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "name: café 😀\n";
        for mark in ["", "\u{feff}"] {
            let marked = format!("{mark}{text}");
            let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [little, big, marked.into_bytes()] {
                assert_eq!(decode(bytes).as_deref(), Ok(text));
            }
        }
    }

    #[test]
    fn latin_1_is_refused_with_its_line() {
        assert_eq!(decode(b"a: 1\nb: caf\xe9\n".to_vec()), Err(NotText { line: 2, reason: "is not valid UTF-8" }));
    }
}

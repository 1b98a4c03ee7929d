//! Public SSH keys.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::Common;

/// `ssh-key/FINGERPRINT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct SshKey {
    #[serde(flatten)]
    pub common: Common,
    /// A line of `authorized_keys`.
    pub payload: String,
}

/// The MD5 fingerprint of the key in a line, which names it whatever its options and its comment.
pub(crate) fn fingerprint(line: &str) -> Option<String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    // The data begins with the length of the key's type, and that type.
    let data = |pair: &[&str]| {
        let bytes = BASE64_STANDARD.decode(pair[1]).ok()?;
        bytes.get(4..)?.starts_with(pair[0].as_bytes()).then_some(bytes)
    };
    let digest = Md5::digest(words.windows(2).find_map(data)?);
    Some(digest.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}

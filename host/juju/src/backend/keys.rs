//! A model's `authorized-keys`. Juju hides that setting, and changes it only through its key manager.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::model_connection::OpenModel;
use crate::client::{Lenient, RpcError, RpcResult};

pub(super) const SETTING: &str = "authorized-keys";

/// The base64 of a public key, which names it whatever its options and its comment.
fn key_data(line: &str) -> Option<&str> {
    let words: Vec<&str> = line.split_whitespace().collect();
    // The data begins with the length of the key's type, and that type.
    let is_key = |kind: &str, data: &str| {
        BASE64_STANDARD.decode(data).is_ok_and(|bytes| bytes.get(4..).is_some_and(|it| it.starts_with(kind.as_bytes())))
    };
    words.windows(2).find(|pair| is_key(pair[0], pair[1])).map(|pair| pair[1])
}

pub(super) fn has_invalid_line(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#') && key_data(line).is_none())
}

/// The keys among the lines of `wanted` that the model lacks.
pub(super) async fn missing<'a>(model: &OpenModel, user: &str, wanted: &'a str) -> RpcResult<Vec<&'a str>> {
    let keys: Vec<_> = wanted
        .lines()
        .filter(|line| !line.trim().starts_with('#'))
        .filter_map(|line| Some((line, key_data(line)?)))
        .collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let params = json!({"entities": {"entities": [{"tag": user}]}, "mode": true});
    let reply = model.connection.repeatable("KeyManager", "ListKeys", params).await?;
    RpcError::check(&reply["results"][0]["error"])?;
    let held: Vec<&str> = reply["results"][0]["result"].items().iter().filter_map(|it| key_data(it.text())).collect();
    Ok(keys.into_iter().filter(|(_, data)| !held.contains(data)).map(|(line, _)| line).collect())
}

pub(super) async fn add_missing(model: &OpenModel, user: &str, wanted: &str) -> RpcResult<()> {
    let keys = missing(model, user, wanted).await?;
    if keys.is_empty() {
        return Ok(());
    }
    let reply = model.connection.call("KeyManager", "AddKeys", json!({"user": user, "ssh-keys": keys})).await?;
    reply["results"].items().iter().try_for_each(|result| RpcError::check(&result["error"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_known_by_its_data() {
        let data = BASE64_STANDARD.encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x01k");
        assert_eq!(key_data(&format!("no-pty ssh-ed25519 {data} ann at work")), Some(data.as_str()));
        assert!(!has_invalid_line(&format!("# ours\r\nssh-ed25519 {data}\r\n\r\n")));
        assert!(has_invalid_line("ssh-ed25519 AAAA example"));
    }
}

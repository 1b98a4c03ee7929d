//! The SSH keys of a model's machines.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::{Call, blocks};
use crate::client::Lenient;
use crate::simulator::{Answer, done, each, refuse};

fn fingerprint(key: &str) -> Option<String> {
    let blob = BASE64_STANDARD.decode(key.split_whitespace().nth(1)?).ok()?;
    Some(Md5::digest(blob).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}

fn comment(key: &str) -> &str {
    key.splitn(3, ' ').nth(2).unwrap_or_default()
}

pub(super) fn list(call: Call) -> Answer {
    let show = |key: &String| match fingerprint(key) {
        _ if call.params["mode"].is_true() => key.clone(),
        Some(fingerprint) => format!("{fingerprint} ({})", comment(key)),
        None => format!("Invalid key: {key}"),
    };
    let keys: Vec<String> = call.world.model(call.model)?.keys.iter().map(show).collect();
    Ok(each(&call.params["entities"]["entities"], |_| Ok(json!({"result": keys}))))
}

/// 4.0 takes all or none, and answers only a failure.
pub(super) fn add(mut call: Call) -> Answer {
    let (is_v4, user, keys, model) = (call.is_v4(), call.user, &call.params["ssh-keys"], call.model()?);
    blocks::check(model, blocks::CHANGE)?;
    let mut all = model.keys.clone();
    let reply = each(keys, |key: &Value| {
        let (key, added) = (key.text(), format!("one or more public keys to be added for user \"{user}\""));
        match fingerprint(key).map(|new| all.iter().any(|old| fingerprint(old).as_ref() == Some(&new))) {
            None if is_v4 => return refuse("invalid public key", format!("{added} is invalid")),
            None => return refuse("", format!("invalid ssh key: {key}")),
            Some(true) if is_v4 => return refuse("public key already exists", format!("{added} already exist")),
            Some(true) => return refuse("", format!("duplicate ssh key: {key}")),
            Some(false) => all.push(key.trim().into()),
        }
        done()
    });
    let failure = reply["results"].items().iter().find(|it| it.get("error").is_some());
    if !is_v4 || failure.is_none() {
        model.keys = all;
    }
    Ok(if is_v4 { json!({"results": failure.map(|it| [it])}) } else { reply })
}

/// Each is named by its fingerprint or its comment.
pub(super) fn delete(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    blocks::check(model, blocks::REMOVE)?;
    Ok(each(&params["ssh-keys"], |id| {
        let is_it = |key: &String| *id == **key || *id == *comment(key) || fingerprint(key).is_some_and(|it| *id == it);
        let Some(at) = model.keys.iter().position(is_it) else {
            return refuse("", format!("key not found: {}", id.text()));
        };
        model.keys.remove(at);
        done()
    }))
}

//! What `juju disable-command` switches on.

use serde_json::json;

use super::Call;
use crate::client::Lenient;
use crate::simulator::model::Model;
use crate::simulator::{Answer, done, refuse};

pub(super) const CHANGE: &str = "BlockChange";
pub(super) const REMOVE: &str = "BlockRemove";
pub(super) const DESTROY: &str = "BlockDestroy";
/// Each blocks what those after it do.
const BLOCKS: [&str; 3] = [CHANGE, REMOVE, DESTROY];

pub(super) fn check(model: &Model, operation: &str) -> Answer<()> {
    let mut barring = BLOCKS.into_iter().rev().skip_while(|it| *it != operation);
    match barring.find_map(|block| model.blocks.get(block)).map(String::as_str) {
        None => Ok(()),
        Some("") => refuse("operation is blocked", "the operation has been blocked"),
        Some(message) => refuse("operation is blocked", message),
    }
}

pub(super) fn switch_on(mut call: Call) -> Answer {
    let params = call.params;
    call.model()?.blocks.insert(params["type"].text().into(), params["message"].text().into());
    done()
}

pub(super) fn switch_off(mut call: Call) -> Answer {
    let params = call.params;
    call.model()?.blocks.remove(params["type"].text());
    done()
}

pub(super) fn list(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    let block = |(kind, message)| json!({"result": {"id": kind, "tag": model.tag(), "type": kind, "message": message}});
    Ok(json!({"results": model.blocks.iter().map(block).collect::<Vec<_>>()}))
}

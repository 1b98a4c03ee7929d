//! A model's log, which arrives on a websocket of its own.

use serde_json::{Value, json};

use super::Simulator;
use super::model::Model;
use crate::client::tags;

fn write_log(model: &mut Model, unit: &str, severity: &str, module: &str, message: &str) {
    model.log.push(json!({"tag": tags::unit(unit), "sev": severity, "mod": module, "msg": message}));
}

/// What the charm wrote to standard error, and what its agent makes of the failure.
pub(super) fn log_failure(model: &mut Model, unit: &str, hook: &str) {
    write_log(model, unit, "WARNING", &format!("unit.{unit}.{hook}"), &format!("{hook} was told to fail"));
    let failure = format!("hook \"{hook}\" (via hook dispatching script: dispatch) failed: exit status 1");
    write_log(model, unit, "ERROR", "juju.worker.uniter.operation", &failure);
    write_log(model, unit, "INFO", "juju.worker.uniter", &format!("awaiting error resolution for \"{hook}\" hook"));
}

impl Simulator {
    /// Logs a line as a unit's charm would with `juju-log`.
    pub fn write_log(&self, model: &str, unit: &str, line: &str) {
        for model in self.world().models.values_mut().filter(|it| it.is_called(model)) {
            write_log(model, unit, "INFO", &format!("unit.{unit}.juju-log"), line);
        }
    }

    /// The frames of the stream at `/model/UUID/log`, for a user who has proved who they are.
    pub fn log(&self, user: Option<&str>, path: &str) -> Vec<Value> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let parameter = |name: &str| query.split('&').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let world = self.world();
        let model = world.model(path.split('/').nth(2).unwrap_or_default()).ok();
        let may_read = |model: &&Model| {
            user.is_some_and(|user| world.users.is_superuser(user) || model.access.level(user).is_some())
        };
        let Some(model) = model.filter(may_read) else {
            return vec![json!({"error": {"message": "authorization failed: permission denied", "code": ""}})];
        };
        let is_wanted = |record: &&Value| parameter("includeEntity").is_none_or(|tag| record["tag"] == tag);
        let records: Vec<_> = model.log.iter().filter(is_wanted).cloned().collect();
        let count = parameter("backlog").and_then(|count| count.parse().ok()).unwrap_or(0);
        [&[json!({})], &records[records.len().saturating_sub(count)..]].concat()
    }
}

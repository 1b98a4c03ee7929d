//! The statuses that a unit has had.

use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Lenient, tags};
use crate::simulator::clock::{Status, time_at, timestamp};
use crate::simulator::model::Model;
use crate::simulator::settings::Version;
use crate::simulator::{each, not_found, refuse};

/// The oldest first.
pub fn history(model: &Model, params: &Value) -> Value {
    each(&params["requests"], |request| {
        if model.version() == Version::V4 && params["requests"].items().len() > 1 {
            return refuse("not supported", "multiple requests");
        }
        let (tag, kind, filter) = (request["tag"].text(), request["historyKind"].text(), &request["filter"]);
        let name = tags::numbered("unit", tag).unwrap_or_default();
        let missing = || not_found(format!("fetching status history for \"{tag}\": unit \"{name}\""));
        let unit = model.units.get(&name).ok_or_else(missing)?;
        let recent = filter["delta"].as_u64().map(|delta| model.clock.now.saturating_sub(Duration::from_nanos(delta)));
        let after = time_at(filter["date"].text()).or(recent);
        let size = filter["size"].as_u64().filter(|size| *size > 0);
        if size.is_some() == after.is_some() && model.version() < Version::V4 {
            let flaw = if size.is_some() { "Size and Date together" } else { "missing filter parameters" };
            return refuse("not valid", format!("cannot validate status history filter: {flaw} not valid"));
        }
        let chosen = unit.history.iter().filter(|(of, it)| (kind == "unit" || kind == *of) && it.since > after);
        let entry = |(kind, it): &(&str, Status)| {
            // 4.0 reads it back from its log, which has whole seconds.
            let logged = |time: Duration| Duration::from_secs(time.as_secs());
            let since = if model.version() == Version::V4 { it.since.map(logged) } else { it.since };
            json!({"status": it.name, "info": it.message, "since": since.map(timestamp), "kind": kind})
        };
        let mut statuses: Vec<_> = chosen.rev().take(size.map_or(usize::MAX, |it| it as usize)).map(entry).collect();
        statuses.reverse();
        Ok(json!({"history": {"statuses": statuses}}))
    })
}

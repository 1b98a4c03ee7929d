//! What a unit's charm logged before its hook failed.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::deployer::Deployer;
use super::secrets;
use super::snapshot::application_of;
use crate::client::{Lenient, RpcResult, tags};

/// A unit's agent writes far more than its charm, and some of that after the failure.
const RECORDS_READ: usize = 200;
const LINES_SHOWN: usize = 20;
/// The controller stores records every 2 s, so status can show a failure before the log does.
const BUFFERING: Duration = Duration::from_secs(3);

pub(super) async fn of_unit(deployer: &Deployer, unit: &str) -> RpcResult<String> {
    let model = deployer.link.model().await?;
    if !secrets::mask_readable(deployer, &model, application_of(unit)).await? {
        return Ok(format!(
            "(left out, since they may quote a secret that this run cannot read; see `juju debug-log -i {unit}`)"
        ));
    }
    let (tag, asked) = (tags::unit(unit), Instant::now());
    let mut records = model.connection.log(&tag, RECORDS_READ).await?;
    while !records.iter().any(is_failure) && asked.elapsed() < BUFFERING {
        sleep(BUFFERING / 4).await;
        records = model.connection.log(&tag, RECORDS_READ).await?;
    }
    // Masked while it is whole, since a secret of several lines would not be known by its end.
    let text = deployer.secrets.mask(&last_attempt(&records).join("\n")).into_owned();
    let lines: Vec<_> = text.lines().collect();
    Ok(lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"))
}

fn is_failure(record: &Value) -> bool {
    record["mod"] == "juju.worker.uniter.operation" && record["sev"] == "ERROR"
}

/// Juju retries a hook, so the log has the same lines several times, and may end in the middle of another attempt.
fn last_attempt(records: &[Value]) -> Vec<&str> {
    let end = records.iter().rposition(is_failure).map_or(records.len(), |last| last + 1);
    let start = records[..end.saturating_sub(1)].iter().rposition(is_failure).map_or(0, |before| before + 1);
    let is_shown = |it: &&Value| it["mod"].text().starts_with("unit.") || it["sev"] == "ERROR";
    records[start..end].iter().filter(is_shown).map(|it| it["msg"].text().trim_end()).collect()
}

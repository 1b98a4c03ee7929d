//! SARIF 2.1.0, the format of code scanning services.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::Level;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::entry::CheckItem;

/// `summaries` holds one line for each rule id.
pub(super) fn log(entries: &[CheckItem], summaries: &BTreeMap<String, String>) -> Value {
    // What is about no resource and no place, such as a broken plugin, is no result of the analysis.
    let (results, notices): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.id.is_some() || it.place.is_some());
    let rules: BTreeSet<_> = results.iter().map(|entry| &*entry.rule).collect();
    let rule = |id: &str| {
        let summary = summaries.get(id).map_or("The input can be read and planned", String::as_str);
        json!({"id": id, "shortDescription": {"text": summary}})
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "orchestrate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_iter().map(rule).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": notices.iter().all(|notice| notice.level != Level::Error),
                "toolExecutionNotifications": notices.into_iter().map(notice).collect::<Value>(),
            }],
            "results": results.into_iter().map(result).collect::<Value>(),
        }],
    })
}

fn notice(entry: &CheckItem) -> Value {
    // Viewers make a link of `[text](target)`, unless the brackets are escaped.
    let text = entry.headline();
    let text =
        if text.contains("](") { text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]") } else { text };
    json!({"level": if entry.level == Level::Error { "error" } else { "warning" }, "message": {"text": text}})
}

fn result(entry: &CheckItem) -> Value {
    let mut location = json!({});
    if let Some(place) = &entry.place {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": entry.file().map_or("stdin".into(), |file| uri(&file))},
            "region": {"startLine": place.line, "startColumn": place.column},
        });
    }
    if let Some(id) = &entry.id {
        location["logicalLocations"] = json!([{"fullyQualifiedName": id, "kind": "resource"}]);
    }
    let mut result = notice(entry);
    result["ruleId"] = json!(entry.rule);
    result["locations"] = json!([location]);
    if let Some(reason) = &entry.waiver {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}

fn uri(file: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(file, RESERVED))
}

//! The switches with which a user stops an operator from working on a resource.

use orchestrate_sdk::prelude::*;

const SWITCHES: [&str; 13] = [
    "spec.disabled",
    "spec.pause",
    "spec.paused",
    "spec.shutdown",
    "spec.shutdownCluster",
    "spec.stopped",
    "spec.unmanaged",
    "spec.suspend",
    "spec.suspended",
    "spec.updateStrategy.paused",
    "spec.updateStrategy.rollingUpdate.paused",
    "spec.strategy.paused",
    "spec.runPolicy.suspend",
];

/// The end of an annotation's key, and the values that pause.
const ANNOTATIONS: [(&str, &[&str]); 5] = [
    ("/paused", &["true", ""]),
    ("/pause-reconciliation", &["true"]),
    ("/pauseReconciliation", &["true"]),
    ("/reconciliationLoop", &["disabled"]),
    ("cnpg.io/hibernation", &["on"]),
];

/// Which switch is on. A paused controller does not update the status, so this is asked before that is read.
pub(super) fn switch(body: Field) -> Option<String> {
    let field = SWITCHES.iter().find(|path| body.at(path).is_true()).map(|path| format!("{path} is true"));
    let management = body.at("spec.managementState").text().filter(|state| state.eq_ignore_ascii_case("unmanaged"));
    field.or(management.map(|state| format!("spec.managementState is {state}"))).or_else(|| {
        let pauses = |key: &str, value: &str| {
            ANNOTATIONS.iter().any(|(end, values)| key.ends_with(end) && values.contains(&value))
        };
        let (key, _) = body.at("metadata.annotations").entries().find(|(key, value)| pauses(key, value.scalar()))?;
        Some(format!("it has the annotation {key}"))
    })
}

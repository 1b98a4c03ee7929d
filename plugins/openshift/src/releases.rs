//! The releases of charts, which the host marks on their objects.

use orchestrate_sdk::prelude::*;

/// As `NAMESPACE/NAME`. It is empty for what is of no chart.
pub(crate) fn release_of(resource: &Resource) -> &str {
    resource.annotation("orchestrate/release").unwrap_or_default()
}

/// The Secret that holds what the chart gave, with the passwords that it drew.
pub(crate) fn is_rendering(resource: &Resource) -> bool {
    resource.is("", "Secret") && resource.annotation("orchestrate/rendering").is_some()
}

pub(crate) fn is_from_crds_folder(resource: &Resource) -> bool {
    resource.annotation("orchestrate/release-part") == Some("crds")
}

/// What the run is to the resource's release: `install`, `upgrade`, `unchanged` or `uninstall`. None with no cluster.
pub(crate) fn state<'a>(context: &'a Context, resource: &Resource) -> Option<&'a str> {
    context.facts().get("releases").get(release_of(resource)).text()
}

/// What the run does to the resource's part of the application. A prune deletes a release that has left the input.
pub(crate) fn operation(context: &Context, resource: &Resource) -> Operation {
    match context.operation() {
        Operation::Apply if state(context, resource) == Some("uninstall") => Operation::Delete,
        operation => operation,
    }
}

//! Rules for Google Cloud resources managed by Config Connector.
//!
//! Config Connector retries a creation until what it refers to is ready, but deletes in any order, and the
//! cloud refuses to delete what is in use. So the edges here matter most on the way down.

mod containers;
mod deletion;
mod index;
mod ordering;
mod readiness;
mod references;
mod targets;
#[cfg(test)]
mod tests;

use orchestrate_sdk::prelude::*;

const DOMAIN: &str = ".cnrm.cloud.google.com";

/// The plugin.
pub struct Gcp;

impl Plugin for Gcp {
    fn describe() -> Descriptor {
        Descriptor::new("gcp", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
            .capabilities([Capability::Ordering, Capability::Readiness, Capability::Deletion, Capability::Diagnosis])
            .kind(KindPattern::kubernetes(&format!("*{DOMAIN}"), "*"))
            .kind(KindPattern::kubernetes("", "Namespace").only([Capability::Ordering]))
            .rule("reference", "A resource is made after what it refers to, and deleted before it")
            .rule("reference-shape", "The same, for a field that only looks like a reference")
            .rule("secret", "A resource needs the Secrets that it takes values from")
            .rule("container", "A resource needs the project or folder that it is in")
            .rule("member", "A resource needs the service accounts and custom roles that it names")
            .rule("api", "A resource needs the API of its product to be enabled")
            .rule("private-service", "An instance with a private address needs its network's service connection")
            .rule("ready", "A resource is ready once its Ready condition is true for its current generation")
            .protective_rule("abandon", "An abandoned resource stays in the cloud when its object is deleted")
            .rule("stalled", "The controller's last message says why a resource is stuck")
    }

    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        ordering::order(batch, order);
        Ok(())
    }

    fn assess(seen: &Observation) -> Result<Option<Verdict>> {
        Ok(readiness::assess(seen))
    }

    fn review(seen: &Observation) -> Result<Option<Ruling>> {
        Ok(deletion::review(seen.subject()))
    }

    fn diagnose(seen: &Observation) -> Result<Option<Cause>> {
        Ok(readiness::diagnose(seen.subject()))
    }
}

export_plugin!(Gcp);

/// `compute` for a ComputeDisk. None for Config Connector's own settings, which are nothing in the cloud.
fn product(resource: &Resource) -> Option<&str> {
    resource.group().strip_suffix(DOMAIN).filter(|product| !matches!(*product, "core" | "customize.core"))
}

/// One of Config Connector's annotations.
fn annotation<'a>(body: Field<'a>, name: &str) -> Field<'a> {
    body.at("metadata.annotations").get(&format!("cnrm.cloud.google.com/{name}"))
}

//! Readiness for custom resources, and the order among those of widespread operators.

mod ordering;
mod readiness;

use orchestrate_sdk::prelude::*;

use crate::readiness::{silence, stated};

/// The plugin.
pub struct Operators;

impl Plugin for Operators {
    fn describe() -> Descriptor {
        let grace = "How long an operator may take to report on a new resource of an unknown kind, or on an update";
        let namespace = "The namespace in which a ClusterIssuer finds its Secrets";
        let descriptor = Descriptor::new("operators", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
            .capabilities([Capability::Ordering, Capability::Readiness])
            .kind(KindPattern::kubernetes("*", "*").only([Capability::Readiness]))
            .rule("provides", "What an operator makes for a resource is there once that is ready")
            .rule("needs", "A custom resource comes after what it refers to")
            .rule("stated", "A kind is ready as the setting `readiness` says")
            .rule("kind", "A known kind is ready as its operator defines")
            .rule("convention", "Any other kind is read by its conditions, phase and counts")
            .rule("first-status", "A new resource is not ready before its operator has had time to report")
            .setting(Setting::new(stated::SETTING, SettingType::Structured, "When each Kind.group is ready"))
            .setting(Setting::new(silence::GRACE, SettingType::Duration, grace).default(10))
            .setting(Setting::new(ordering::CLUSTER_NAMESPACE, SettingType::Text, namespace).default("cert-manager"));
        let ordered =
            ordering::GROUPS.iter().map(|group| KindPattern::kubernetes(group, "*").only([Capability::Ordering]));
        ordered
            .fold(descriptor, Descriptor::kind)
            .related_kind(KindPattern::kubernetes("apiextensions.k8s.io", "CustomResourceDefinition"))
    }

    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        stated::validate(batch)?;
        ordering::order(batch, order);
        Ok(())
    }

    fn assess(seen: &Observation) -> Result<Option<Verdict>> {
        Ok(readiness::assess(seen)?.map(Verdict::gives_way))
    }
}

export_plugin!(Operators);

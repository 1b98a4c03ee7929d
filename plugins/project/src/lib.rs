//! Evaluates the `[[rule]]` tables of `orchestrate.toml`, whose expressions are CEL.
//!
//! The host gives the rules as a setting, and declares their ids and kinds in this plugin's name.

mod definitions;
mod deletion;
mod expression;
mod fields;
mod kinds;
mod ordering;
mod policy;
mod readiness;
mod rule;
mod schema;
mod spelling;
mod validation;

use orchestrate_sdk::prelude::*;

struct Project;

impl Plugin for Project {
    fn describe() -> Descriptor {
        Descriptor::new("project", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
            .capabilities([Capability::Ordering, Capability::Policy, Capability::Readiness, Capability::Deletion])
            .kind(KindPattern::new("*", "*", "*"))
            .related_kind(KindPattern::kubernetes(definitions::GROUP, definitions::KIND))
            .rule(validation::RULE, "Each rule can be evaluated")
            .setting(Setting::new(rule::SETTING, SettingType::Structured, "The rules"))
    }

    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        definitions::check_input(batch, order)?;
        ordering::order(batch, order)
    }

    fn check(batch: &Batch, findings: &mut Findings) -> Result<()> {
        if batch.resources().iter().any(validation::is_rule) {
            return validation::check(batch, findings);
        }
        policy::check(batch, findings)
    }

    fn assess(seen: &Observation) -> Result<Option<Verdict>> {
        readiness::assess(seen)
    }

    fn review(seen: &Observation) -> Result<Option<Ruling>> {
        deletion::review(seen)
    }
}

export_plugin!(Project);

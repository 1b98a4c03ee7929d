//! Whether each new unit can run on its machine.
//!
//! Juju 3.6 checks the base only after it has made the unit, 4.0 checks only the architecture, and 3.6 not that.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_going};

/// What is compared, and where an application's and a machine's body may say it.
const ASPECTS: [(&str, &[&str]); 2] =
    [("base", &["charm.base", "base"]), ("architecture", &["arch", "constraints.arch"])];

/// What exists keeps its own, whatever the input says now.
fn stated<'a>(resource: &'a Resource, paths: &[&str]) -> Option<&'a str> {
    let mut fields =
        [resource.live(), resource.desired()].into_iter().flat_map(|it| paths.iter().map(move |path| it.at(path)));
    fields.find_map(|field| field.text()?.split('/').next().filter(|text| !text.is_empty()))
}

pub(crate) fn check<'a>(batch: &'a Batch, inventory: &Inventory<'a>, findings: &mut Vec<Finding>) {
    for (aspect, paths) in ASPECTS {
        // An application or a machine that states none takes that of the first one that it meets.
        let mut taken = BTreeMap::<&str, &str>::new();
        for unit in batch.of_kind("", "unit").filter(|unit| !is_going(unit) && !unit.has_live()) {
            let application = inventory.find("application", application_of(unit));
            let Some((application, machine)) = application.zip(inventory.machine_under(unit)) else { continue };
            let value = |it: &'a Resource| stated(it, paths).or(taken.get(it.id()).copied());
            match (value(application), value(machine)) {
                (Some(wanted), Some(given)) if wanted != given => {
                    let (application, machine) = (application.key(), machine.key());
                    let message =
                        format!("the {aspect} does not match: {application} has {wanted}, and {machine} has {given}");
                    findings.push(Finding::deny(unit, "platform", message));
                }
                (Some(value), None) => _ = taken.insert(machine.id(), value),
                (None, Some(value)) => _ = taken.insert(application.id(), value),
                _ => {}
            }
        }
    }
}

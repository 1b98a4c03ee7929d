//! What a version of Juju would refuse half-way, or take and not act on.

use orchestrate_sdk::prelude::*;

use crate::replacement;

pub(crate) fn check(resource: &Resource, context: &Context) -> Option<Finding> {
    let mut numbers = context.facts().get("version").text()?.split('.').map(|number| number.parse::<u32>().ok());
    let (major, minor) = (numbers.next()??, numbers.next().flatten());
    let (desired, is_caas) = (resource.desired(), context.facts().get("model-type").is("caas"));
    let is_set = |option: &str| ["options", "late-options"].iter().any(|field| desired.get(field).get(option).exists());
    let message = match (resource.kind(), major) {
        ("application", _) if resource.has_live() => return dormant_constraints(resource).filter(|_| is_caas),
        ("storage-pool", 4) if resource.live().get("outdated").is_true() => {
            "cannot change a storage pool; give the new one another name"
        }
        _ if resource.has_live() => return None,
        ("secret", _) if (major, minor) < (3, Some(3)) => {
            let message = match desired.get("random").exists() {
                true => "a random value is kept in a user secret, which Juju has only from 3.3 on",
                false => "Juju has user secrets only from 3.3 on",
            };
            return Some(Finding::deny(resource, "juju-limits", message));
        }
        ("application", ..4) if desired.get("node-selector").exists() => {
            "takes no node selector as a placement; write it as a constraint, such as `tags=disk=ssd`"
        }
        ("application", ..4) if is_caas && desired.get("expose").exists() && !is_set("juju-external-hostname") => {
            "exposes an application on Kubernetes only with the option juju-external-hostname"
        }
        ("machine", 4) if desired.get("directive").exists() => {
            "takes no cloud directive for a new machine; a constraint such as `zones=` may do instead"
        }
        ("machine", 4) if desired.get("container").is("kvm") => {
            "has no kvm containers; use lxd with `virt-type=virtual-machine`"
        }
        ("machine", 4) if desired.get("disks").exists() => "would make the machine without its disks",
        _ => return None,
    };
    Some(Finding::deny(resource, "juju-limits", format!("Juju {major} {message}")))
}

fn dormant_constraints(application: &Resource) -> Option<Finding> {
    // Terraform refuses the change.
    replacement::application_constraints(application).filter(|_| application.desired().get("format").is("bundle"))?;
    let message = "its pods keep their old constraints until a later change, such as a new image or scale, makes Juju \
                   replace them all";
    Some(Finding::warn(application, "pod-constraints", message))
}

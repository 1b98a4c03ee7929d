//! Whether a workload has the images that its triggers name.

use orchestrate_sdk::prelude::*;

use super::TO_NOTICE;
use super::rollouts::RULE;
use crate::images::{self, Trigger, has_blank_image};
use crate::streams::{Supply, supply};

/// Says what the workload waits for, if a trigger is yet to set an image.
pub(super) fn pending(seen: &Observation) -> Result<Option<Verdict>> {
    let waiting = |trigger: &Trigger| format!("waiting for the image {}", trigger.image.name());
    if let Some(trigger) = images::awaited_trigger(seen.subject(), seen.subject().live()) {
        return Ok(Some(Verdict::progressing(RULE, waiting(&trigger))));
    }
    let reason = |(trigger, supply): (Trigger, Supply)| match supply {
        _ if !trigger.automatic => None,
        Supply::Importing => Some(waiting(&trigger)),
        Supply::Has(tag) if images_of(&trigger).any(|image| !tag.is(image)) => {
            Some(format!("its trigger has yet to set the new image of {}", trigger.image.name()))
        }
        // A tag that has been removed leaves the workload as it was. One that never gave it this image is awaited.
        Supply::Missing(tag) if was_triggered(seen, &trigger) => {
            (is_new(seen, &trigger) || images_of(&trigger).any(|image| tag.is_beside(image))).then(|| waiting(&trigger))
        }
        _ => None,
    };
    Ok(supplies(seen)?.into_iter().find_map(reason).map(|reason| Verdict::progressing(RULE, reason)))
}

/// Adds to the verdict on a workload that runs what its triggers have not done.
pub(super) fn qualify(seen: &Observation, mut verdict: Verdict) -> Result<Verdict> {
    if verdict.health != Health::Ready {
        return Ok(verdict);
    }
    for (trigger, supply) in supplies(seen)? {
        let name = trigger.image.name();
        match supply {
            Supply::Has(tag) if !trigger.automatic && images_of(&trigger).any(|image| !tag.is(image)) => {
                verdict.reason += &format!("; the image of {name} is not live, since its trigger is not automatic");
                if seen.subject().kind() == "DeploymentConfig" {
                    verdict.reason += &format!(": use {}", super::deployment_configs::command(seen));
                }
            }
            Supply::Missing(_) if was_triggered(seen, &trigger) => {
                verdict.reason += &format!("; {name} has no image, so it keeps an earlier one");
            }
            Supply::Unknown if trigger.automatic && is_new(seen, &trigger) => verdict.hold = Some(TO_NOTICE),
            _ => {}
        }
    }
    Ok(verdict)
}

/// The triggers that have the last word on some container, each with what its tag holds.
fn supplies(seen: &Observation) -> Result<Vec<(Trigger<'_>, Supply<'_>)>> {
    let subject = seen.subject();
    if !matches!(subject.kind(), "DeploymentConfig" | "Deployment" | "StatefulSet" | "DaemonSet") {
        return Ok(Vec::new());
    }
    let (mut triggers, mut taken) = (images::triggers(subject, subject.live()), Vec::new());
    for trigger in triggers.iter_mut().rev() {
        trigger.containers.retain(|container| !taken.contains(&container.pointer()));
        taken.extend(trigger.containers.iter().filter(|_| trigger.automatic).map(|container| container.pointer()));
    }
    triggers.retain(|trigger| !trigger.containers.is_empty());
    let supplies: Vec<_> = triggers.iter().map(|trigger| supply(seen, &trigger.image)).collect();
    triggers.into_iter().zip(supplies).map(|(trigger, supply)| Ok((trigger, supply?))).collect()
}

fn images_of<'a>(trigger: &Trigger<'a>) -> impl Iterator<Item = &'a str> {
    trigger.containers.iter().map(|container| container.get("image").scalar())
}

/// Whether an image is another than the input's, which on a cluster with no triggers it never is.
fn was_triggered(seen: &Observation, trigger: &Trigger) -> bool {
    trigger.containers.iter().any(|&container| {
        let wanted =
            images::containers(seen.subject().desired()).find(|it| it.get("name").is(container.get("name").scalar()));
        !has_blank_image(container) && wanted.is_some_and(|it| !it.get("image").is(container.get("image").scalar()))
    })
}

/// Whether this run has given the trigger to a workload that was there before.
fn is_new(seen: &Observation, trigger: &Trigger) -> bool {
    let mut earlier = images::triggers(seen.subject(), seen.before()).into_iter();
    seen.before().exists() && !earlier.any(|it| it.image.tag_key() == trigger.image.tag_key())
}

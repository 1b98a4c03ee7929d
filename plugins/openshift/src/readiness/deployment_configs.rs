//! DeploymentConfigs, which roll out only when a trigger or a person says so.

use orchestrate_sdk::Value;
use orchestrate_sdk::kubernetes::condition;
use orchestrate_sdk::prelude::*;

use super::rollouts::{PAUSED, RULE, Replicas, count, has_new_template, not_started};
use super::{is_same, pauses, triggers};
use crate::images::{self, Trigger, has_blank_image};

pub(super) fn assess(seen: &Observation) -> Result<Verdict> {
    let (subject, live, before) = (seen.subject(), seen.subject().live(), seen.before());
    let version = count(live, "latestVersion");
    let is_old_rollout = before.exists() && count(before, "latestVersion") == version;
    let lags = is_old_rollout && has_new_template(seen);
    let is_paused = live.at("spec.paused").is_true();
    // Its status does not tell whether the pause holds a change back.
    match is_paused {
        true if !pauses::is_wanted(seen, "paused") => return Ok(pauses::paused_by_hand(seen, "oc")),
        true if lags || version == 0 || !pauses::is_needed(seen) => return Ok(pauses::idle(seen, RULE, PAUSED)),
        _ => {}
    }
    let all = live.at("spec.triggers");
    let on_change = !all.exists() || all.items().any(|trigger| trigger.get("type").is("ConfigChange"));
    let (on_images, command) = (images::triggers(subject, live), command(seen));
    // No rollout starts before every image trigger has fired once, and only a person fires one that is not automatic.
    let is_unfired = |trigger: &&Trigger| match version {
        0 => !trigger.field.parent().get("lastTriggeredImage").exists(),
        _ => trigger.containers.iter().copied().any(has_blank_image),
    };
    if let Some(manual) = on_images.iter().filter(|trigger| !trigger.automatic).find(is_unfired) {
        let reason = format!("it is not live, since its trigger for {} is not automatic", manual.image.name());
        return Ok(pauses::idle(seen, RULE, &format!("{reason}: use {command}")));
    }
    let automatic = on_images.iter().find(|trigger| trigger.automatic);
    if version == 0 {
        return Ok(match automatic {
            Some(trigger) => Verdict::progressing(RULE, format!("waiting for the image {}", trigger.image.name())),
            None if on_change => Verdict::progressing(RULE, "its first rollout has not started"),
            None => pauses::idle(seen, RULE, &format!("no trigger starts a rollout: use {command}")),
        });
    }
    let verdict = latest_rollout(subject, version);
    // The controller itself tries again to create a ReplicationController.
    let has_ended = condition(live, "Progressing").is_some_and(|it| it.reason != "ReplicationControllerCreateError");
    let is_automatic = (on_change || automatic.is_some()) && !is_paused;
    let retries = verdict.health == Health::Failed && is_old_rollout && has_ended && is_automatic && seen.may_request();
    // The controller reports a generation only once it has started the rollout that this calls for. Where none can be
    // called for, a run that does not wait need not wait for that.
    let template = |body: Field| body.at("spec.template").to_value();
    let is_settled = || {
        before.at("status.observedGeneration").integer() == before.at("metadata.generation").integer()
            && template(before) == template(live)
            && !template(live).to_string().contains(super::MASK)
    };
    if let Some(early) = if retries && is_settled() { triggers::pending(seen)? } else { not_started(seen)? } {
        return Ok(early);
    }
    Ok(match verdict.health {
        Health::Failed if retries => {
            // With `latest`, the server would also fire the triggers that are not automatic.
            let body = json!({"kind": "DeploymentRequest", "name": subject.name(), "latest": false, "force": true});
            verdict.request(
                Request::post("instantiate", body),
                format!("starting a rollout, since rollout {version} had failed"),
            )
        }
        Health::Failed if is_old_rollout && condition(before, "Progressing").is_some_and(|it| it.is_false()) => {
            Verdict::failed(RULE, format!("{}; that was before this run, and {command} tries again", verdict.reason))
        }
        Health::Ready if !on_change && has_other_template(seen, version)?.unwrap_or(lags) => pauses::idle(
            seen,
            RULE,
            &format!("its new template is not live, since no trigger rolls it out: use {command}"),
        ),
        _ => triggers::qualify(seen, verdict)?,
    })
}

pub(super) fn command(seen: &Observation) -> String {
    format!("`oc rollout latest {}`", pauses::argument(seen.subject()))
}

/// Compares it, as its controller does, with the copy that a rollout keeps. None where that cannot be read.
fn has_other_template(seen: &Observation, version: i64) -> Result<Option<bool>> {
    let (config, name) = (seen.subject(), format!("{}-{version}", seen.subject().name()));
    let rollouts = seen.lookup(Query::new("", "ReplicationController").within(config.namespace()).named(&name))?;
    let copy = rollouts.first().and_then(|rollout| rollout.annotation("openshift.io/encoded-deployment-config"));
    let copy = copy.and_then(|text| serde_json::from_str::<Value>(text).ok());
    // Since the copy was made, the server may have changed how it writes an empty time.
    let parts = |template: &Value| {
        json!([template["metadata"]["labels"], template["metadata"]["annotations"], template["spec"]])
    };
    let present = parts(&config.live().at("spec.template").to_value());
    let differs = copy.map(|copy| !is_same(&parts(&copy["spec"]["template"]), &present));
    // A changed secret reads the same on both sides.
    let is_hidden = present.to_string().contains(super::MASK) && kubernetes::is_updated(seen);
    let is_unexplained = || seen.before().get("spec").to_value() == config.live().get("spec").to_value();
    Ok(differs
        .map(|differs| differs || (is_hidden && count(seen.before(), "latestVersion") == version && is_unexplained())))
}

fn latest_rollout(config: &Resource, version: i64) -> Verdict {
    let live = config.live();
    // The condition names its ReplicationController, and may still be about the one before.
    let (any, latest) = (format!("\"{}-", config.name()), format!("\"{}-{version}\"", config.name()));
    let progress =
        condition(live, "Progressing").filter(|it| it.message.contains(&latest) || !it.message.contains(&any));
    let replicas = Replicas::of(live, "updatedReplicas", "availableReplicas").verdict(live);
    match progress {
        Some(progress) if progress.is_false() => Verdict::failed(RULE, progress.explain()),
        Some(progress) if progress.reason != "NewReplicationControllerAvailable" => {
            Verdict::progressing(RULE, format!("rollout {version} is under way: {}", replicas.reason))
        }
        Some(_) if live.at("spec.test").is_true() => Verdict::ready(RULE, format!("test rollout {version} has passed")),
        Some(_) => replicas,
        None => Verdict::progressing(RULE, format!("rollout {version} has not started")),
    }
}

//! What an apply would change, for `diff`.

use orchestrate_core::backend::{BackendResult, Handling, Preview};
use orchestrate_core::directives::KEEP;
use orchestrate_core::{Body, Resource, pointer_to};
use serde_json::{Value, json};

use super::charms::Staging;
use super::deployer::{Deployer, is_existing, keep_mark};
use super::drift::{Comparison, current_annotations, leaving};
use super::ledger::tag_of;
use super::live::{Life, Live};
use super::uploads::Uploads;
use super::{applications, drift, models, offers, pools, secrets};
use crate::client::{Lenient, lock, tags};
use crate::desired::{Application, Desired, Machine, Model, Offer, Part, Pool, Secret};

/// They steer the run, and are no part of what the model holds.
const STEERING: [&str; 11] = [
    "listed-by",
    "task",
    "format",
    "former-keys",
    "uncounted",
    "depends-on",
    "ignore-changes",
    "sized-by",
    "kubernetes",
    "implied",
    "position",
];

pub(super) async fn preview(deployer: &Deployer, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
    let (before, after) = before_and_after(deployer, resource, handling).await?;
    let mut sensitive = resource.desired.as_ref().map(|body| body.sensitive().to_vec()).unwrap_or_default();
    for (name, parts) in Application::of(resource).into_iter().flat_map(|application| application.late_options) {
        let late = pointer_to("/late-options", &name) + "/";
        if parts.iter().any(Part::is_random) || sensitive.iter().any(|pointer| pointer.starts_with(&late)) {
            sensitive.push(pointer_to("/options", &name));
        }
    }
    let mut hidden = sensitive.clone();
    // Only the input knows what is secret, and it no longer has these.
    let options = before.iter().flat_map(|before| before["options"].entries());
    let dropped = options.filter(|(name, _)| after["options"][name.as_str()].is_null());
    hidden.extend(dropped.map(|(name, _)| pointer_to("/options", name)));
    Ok(Preview { before: before.map(|before| shown(before, hidden)), after: shown(after, sensitive), rejection: None })
}

async fn before_and_after(
    deployer: &Deployer,
    resource: &Resource,
    handling: &Handling,
) -> BackendResult<(Option<Value>, Value)> {
    let (name, snapshot) = (&resource.name.name, deployer.monitor.current().await?);
    let desired = resource.desired.as_ref().map_or(json!({}), |body| body.value().clone());
    if let Some(wanted) = Secret::of(resource).filter(|secret| !secret.common.existing) {
        return Ok(secrets::preview(deployer, name, &wanted, &snapshot).await?);
    }
    let live = {
        let ledger = lock(&deployer.ledger);
        ledger.live(&ledger.subject(resource), &snapshot)
    };
    let live =
        live.filter(|live| !matches!(live, Live::Relation(relation) if lock(&deployer.ledger).is_dying(relation)));
    let Some(live) = live else { return Ok((None, desired)) };
    if is_existing(resource) || handling.create_only {
        return Ok((Some(desired.clone()), desired));
    }
    let (mut current, wanted) = if let Some(mut wanted) = Application::of(resource) {
        applications::resolve_options(deployer, &mut wanted, &snapshot);
        let uploads = Uploads::read(&wanted).await?;
        let staging = Staging { model: &*deployer.link.model().await?, name, wanted: &wanted, uploads: &uploads };
        let Comparison { current, goal, .. } = drift::compare(deployer, staging, &[], &snapshot).await?;
        (json!(current), json!(goal))
    } else if let Some(wanted) = Model::of(resource) {
        (json!(models::current(deployer, &*deployer.link.model().await?, &wanted).await?), json!(wanted))
    } else if let Some(wanted) = Offer::of(resource) {
        (json!(offers::current_offer(deployer, name, &wanted, &snapshot).await?), json!(wanted))
    } else if let Some((current, goal)) = Pool::of(resource).and_then(|it| pools::compare(name, &it, &snapshot)) {
        (json!(current), json!(goal))
    } else if matches!(&live, Live::Action(action) if action.due)
        || matches!(&live, Live::Saas(saas) if saas.life != Life::Alive)
    {
        return Ok((None, desired));
    } else if let (Some(wanted), Live::Machine(live)) = (Machine::of(resource), &live) {
        if live.life != Life::Alive {
            return Ok((None, desired));
        }
        let annotations = current_annotations(&wanted.annotations, &deployer.notes(&tags::machine(&live.id)));
        (json!(Machine { annotations, ..wanted.clone() }), json!(wanted))
    } else {
        (desired.clone(), desired.clone())
    };
    let ignored: Vec<String> = desired["ignore-changes"].items().iter().map(|it| it.text().into()).collect();
    let mut after = leaving(&wanted, &current, ignored.iter().chain(&handling.leave_fields));
    if let (Some(tag), Some(mark)) = (tag_of(&live), keep_mark(resource)) {
        for (body, is_kept) in [(&mut current, lock(&deployer.ledger).is_kept(&tag)), (&mut after, mark)] {
            if is_kept {
                body["annotations"][KEEP] = "true".into();
            }
        }
    }
    Ok((Some(current), after))
}

fn shown(mut body: Value, sensitive: Vec<String>) -> Body {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, _| !STEERING.contains(&key.as_str()));
    }
    Body::with_sensitive(body, sensitive)
}

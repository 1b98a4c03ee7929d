//! Whether a Build was made from the present version of its BuildConfig.

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

use super::{MASK, is_same};
use crate::streams::Supply;

/// The cause that is recorded in a build which these rules start.
pub(super) const APPLIED: &str = "Applied by orchestrate";

/// The causes of builds to which nobody can have given other settings.
const PLAIN_CAUSES: [&str; 3] = ["Build configuration change", "Image change", APPLIED];

/// What decides the image. Limits, nodes and the like decide only how it is made.
const PARTS: [&str; 4] = ["source", "strategy", "output", "postCommit"];

/// What the server resolves or fills in as it makes a Build.
const RESOLVED: [&str; 4] = ["type", "from", "pullSecret", "pushSecret"];

/// What `oc start-build` and a webhook can override.
const OVERRIDDEN: [&str; 4] = ["env", "buildArgs", "noCache", "incremental"];

/// `build` is the latest one, unless that is pruned. `base` is what the strategy's `from` gives now.
pub(super) fn is_outdated(seen: &Observation, build: Option<&Resource>, base: Supply) -> bool {
    let (before, live) = (seen.before(), seen.subject().live());
    let is_earlier = before.at("status.lastVersion").integer() == live.at("status.lastVersion").integer();
    let built = build.map(Resource::live).unwrap_or_default();
    let cause = built.at("spec.triggeredBy.0.message").scalar();
    if !before.exists() || (!is_earlier && (cause == APPLIED || build.is_none())) {
        return false;
    }
    let is_plain = PLAIN_CAUSES.contains(&cause);
    let ignored = [&RESOLVED[..], if is_plain { &[] } else { &OVERRIDDEN }].concat();
    let is_uploaded = built.at("spec.source.binary").exists() && !is_plain;
    let differs = |part: &&str| {
        let [wanted, had] = [live, built].map(|body| without(body.get("spec").get(part), &ignored));
        !(is_same(&wanted, &had) || (*part == "source" && is_uploaded))
    };
    if build.is_some() && (PARTS.iter().any(differs) || has_another_base(live, built, base)) {
        return true;
    }
    // A credential cannot be compared, so any later write may have changed it.
    let has_credential = PARTS.iter().any(|part| live.get("spec").get(part).to_value().to_string().contains(MASK));
    if has_credential && built.at("metadata.creationTimestamp").text().is_some_and(|at| Some(at) < last_edit(live)) {
        return true;
    }
    // What the Build cannot show, only the run that makes the change can know.
    let parts = |body: Field| Value::from_iter(PARTS.map(|part| body.get("spec").get(part).to_value()));
    let inputs = |body: Field| {
        let paths = ["spec.strategy.*.from", "spec.source.images[].from"];
        Value::from_iter(paths.iter().flat_map(|path| body.all(path)).map(Field::to_value))
    };
    is_earlier
        && kubernetes::is_updated(seen)
        && (inputs(before) != inputs(live) || (!is_plain && parts(before) != parts(live)) || has_credential)
}

/// When a run last changed the BuildConfig. Times in UTC sort as text.
pub(super) fn last_edit(config: Field<'_>) -> Option<&str> {
    let is_ours = |entry: &Field| entry.get("manager").is("orchestrate") && entry.at("fieldsV1.f:spec").exists();
    config.at("metadata.managedFields").items().filter(is_ours).filter_map(|entry| entry.get("time").text()).max()
}

/// A tag that has merely moved on is left to the triggers.
fn has_another_base(config: Field, build: Field, base: Supply) -> bool {
    let [wanted, had] = [config, build].map(|body| body.all("spec.strategy.*.from").pop().unwrap_or_default());
    let (image, is_resolved) = (had.get("name").scalar(), had.get("kind").is("DockerImage"));
    match base {
        Supply::Has(tag) => is_resolved && !tag.has_had(image),
        Supply::Missing(tag) => is_resolved && tag.is_beside(image),
        // An image policy may pin a name to its digest.
        _ if wanted.get("kind").is("DockerImage") => !wanted.get("name").is(image) && !image.contains('@'),
        _ => wanted.exists() != had.exists(),
    }
}

/// The field without those keys at any depth, and without what is then empty.
fn without(field: Field, keys: &[&str]) -> Value {
    let is_filled = |value: &Value| !value.is_null();
    // A custom build is told its base image in a variable.
    let is_added = |item: &Field| item.get("name").is("OPENSHIFT_CUSTOM_BUILD_BASE_IMAGE");
    let value = match () {
        () if field.is_object() => {
            let entries = field.entries().filter(|(key, _)| !keys.contains(key));
            entries.map(|(key, field)| (key, without(field, keys))).filter(|(_, value)| is_filled(value)).collect()
        }
        () if field.is_list() => field.items().filter(|it| !is_added(it)).map(|it| without(it, keys)).collect(),
        () => field.to_value(),
    };
    if value == json!({}) || value == json!([]) { Value::Null } else { value }
}

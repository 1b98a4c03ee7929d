//! What to do while a resource's status says nothing that is understood.
//!
//! A new resource looks like that for a moment, and one that is only configuration does so for ever. The first
//! must not pass as ready, and the second must not hang the run.

use orchestrate_sdk::Clock;
use orchestrate_sdk::prelude::*;

use super::words::Words;

pub(crate) const GRACE: &str = "grace";

/// An operator that is known to report gets this many times the grace of an unknown one.
const KNOWN_OPERATOR: f64 = 12.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expectation {
    /// This very kind reports its state.
    Certain,
    /// Most kinds of its operator do.
    Likely,
    Unknown,
}

/// None hands the resource to the host, which takes it as ready and says that no rule judged it.
pub(super) fn wait(seen: &Observation, expectation: Expectation, unclear: Option<String>) -> Result<Option<Verdict>> {
    let live = seen.subject().live();
    let has_spoken = unclear.is_some();
    let reason = unclear.unwrap_or_else(|| "its operator has not reported on it yet".into());
    let waiting = Verdict::progressing("first-status", reason).generic();
    if seen.is_offline() {
        return Ok((has_spoken || is_tended(live) || expectation != Expectation::Unknown || is_saved_request(live))
            .then_some(waiting));
    }

    let Clock { elapsed, left, .. } = seen.clock();
    let grace = seen.settings().get(GRACE).number().unwrap_or_default();
    // With no time limit this is a single look, which cannot wait for anything.
    let remaining = |grace: f64| left.map_or(0.0, |left| grace.min((elapsed + left) / 3.0)) - elapsed;
    let (short, long) = (remaining(grace), remaining(grace * KNOWN_OPERATOR));
    let has_no_status = || Ok::<_, Error>(!live.get("status").exists() && is_defined_without_status(seen)?);
    Ok(match expectation {
        Expectation::Certain if short > 0.0 => Some(waiting.recheck(short)),
        Expectation::Certain => (!has_no_status()?).then_some(waiting),
        _ if long <= 0.0 || has_no_status()? => None,
        Expectation::Unknown if short > 0.0 => Some(waiting.recheck(short)),
        // One that has reported something unknown is at work already, and may have said its last word.
        Expectation::Unknown if has_spoken || !prints_its_state(seen)? => None,
        _ => Some(waiting.recheck(long)),
    })
}

/// Whether some controller looks after it, or has to, and has yet to say anything.
fn is_tended(live: Field) -> bool {
    let status = live.get("status");
    let is_blank = status.entries().all(|(key, _)| matches!(key, "conditions" | "observedGeneration"));
    let has_pods = ["spec.replicas", "spec.template.spec.containers"].iter().any(|path| live.at(path).exists());
    status.get("conditions").is_list()
        || (is_blank && (status.is_object() || has_pods || live.at("metadata.finalizers.0").exists()))
}

/// Whether an object that a server returned asks for something, by its looks. Its definition is not at hand.
fn is_saved_request(live: Field) -> bool {
    let settings = ["Class", "Config", "Configuration", "Monitor", "Options", "Policy", "Profile", "Rule", "Settings"];
    let is_from_server =
        ["uid", "resourceVersion", "creationTimestamp"].iter().any(|key| live.get("metadata").get(key).exists());
    let is_setting = settings.iter().any(|ending| live.get("kind").scalar().ends_with(ending));
    is_from_server && !is_setting && live.get("spec").exists() && !live.get("status").exists()
}

fn is_defined_without_status(seen: &Observation) -> Result<bool> {
    let places = ["subresources.status", "schema.openAPIV3Schema.properties.status"];
    let has_status = |version: Field| places.iter().any(|path| version.at(path).exists());
    let versions = versions(seen)?;
    Ok(versions.exists() && !versions.items().any(has_status))
}

/// An author who has `kubectl get` print a condition or a phase means the operator to fill it in.
fn prints_its_state(seen: &Observation) -> Result<bool> {
    let paths = versions(seen)?.all("[].additionalPrinterColumns[].jsonPath");
    let mut fields = paths.iter().filter_map(|path| path.scalar().strip_prefix(".status."));
    Ok(fields.any(|field| Words::of(field).has("conditions health phase ready state status")))
}

/// The versions in the definition of its kind. A wrong guess of the plural costs only the grace period.
fn versions(seen: &Observation) -> Result<Field<'_>> {
    let resource = seen.subject();
    let name = format!("{}.{}", kubernetes::guess_plural(resource.kind()), resource.group());
    let found = seen.lookup(Query::new("apiextensions.k8s.io", "CustomResourceDefinition").named(&name))?;
    Ok(found.first().map(|definition| definition.live().at("spec.versions")).unwrap_or_default())
}

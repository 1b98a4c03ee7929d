//! An application that lets go of a shared object leaves its guards on it, for whoever deletes it in the end.
//!
//! They go on the object, in the same write as the change of owner. The other application's record may be locked, or
//! out of this user's reach.

use orchestrate_core::backend::Survey;
use orchestrate_core::revision::Bequest;
use orchestrate_core::{Body, Problem};
use serde_json::{Value, json};

use super::cluster::RunState;
use super::metadata::Object;
use super::ownership::sharers;

pub(super) const GUARDS: &str = "orchestrate/guards";

fn read(live: &Body) -> serde_json::Result<Vec<Bequest>> {
    live.annotation(GUARDS).map_or(Ok(Vec::new()), serde_json::from_str)
}

/// The annotations with which `live` has this bequest beside those of other applications.
pub(super) fn adding(live: &Body, bequest: &Bequest) -> Value {
    let mut all = read(live).unwrap_or_default();
    all.retain(|it| it.application != bequest.application);
    all.push(bequest.clone());
    json!({GUARDS: json!(all).to_string()})
}

/// Notes the guards that others have left on the resources, and those of the applications that still share one.
pub(super) fn note(survey: &mut Survey, run: &RunState) {
    for resource in &survey.resources {
        let sharing = resource.live.iter().flat_map(sharers).filter_map(|id| run.others.get(id)?.recorded.as_ref());
        let lent = sharing.filter_map(|(application, newest)| Bequest::of(application, newest));
        survey.bequests.extend(lent.map(|it| (resource.name.clone(), it)));
        match resource.live.as_ref().map(read) {
            Some(Ok(all)) => survey.bequests.extend(all.into_iter().map(|it| (resource.name.clone(), it))),
            Some(Err(error)) => {
                let problem =
                    Problem::error(format!("{}: its annotation {GUARDS} cannot be read: {error}", resource.id));
                survey.problems.push(problem.hint("remove the annotation to do without the guards that it named"));
            }
            None => {}
        }
    }
}

//! When an application works.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::inventory::{is_existing, listed, texts};
use crate::readiness::{described, unit_activity, unit_error};

pub(crate) const EXPECT_STATUS: &str = "orchestrate/expect-status";
pub(crate) const STATUSES: [&str; 5] = ["active", "blocked", "waiting", "maintenance", "unknown"];

/// The statuses that the user accepts besides `active`.
pub(crate) fn expected(application: &Resource) -> impl Iterator<Item = &str> {
    application.annotation(EXPECT_STATUS).into_iter().flat_map(|list| list.split(',')).map(str::trim)
}

pub(crate) fn assess(seen: &Observation) -> Verdict {
    let application = seen.subject();
    let mut verdict = judge(application);
    // An application that works has been through these. Without them, a relation that is held back until it
    // is blocked would hang every run but the first.
    if verdict.states.iter().any(|state| state == "active") && !seen.is_first_run() {
        verdict = ["maintenance", "waiting", "blocked"].into_iter().fold(verdict, Verdict::state);
    }
    if is_existing(application) {
        return Verdict { states: verdict.states, ..Verdict::ready("existing", "it exists") };
    }
    verdict
}

fn judge(application: &Resource) -> Verdict {
    let live = application.live();
    let units: Vec<Field> = live.get("units").items().collect();
    let is_subordinate = live.get("subordinate").is_true() || live.get("principals").exists();
    let rule = if is_subordinate { "subordinate" } else { "workload" };
    if let Some(error) = units.iter().find_map(|unit| unit_error(*unit)).or_else(|| own_error(live)) {
        return Verdict::failed("error", error);
    }
    if let Some(relation) = texts(live.get("lost-relations")).next() {
        return Verdict::failed("relations-made", format!("something else has removed its relation {relation}"));
    }
    let shortfall = if is_subordinate { unattached(live, &units) } else { miscount(application, units.len()) };
    if let Some(reason) = shortfall.or_else(|| units.iter().find_map(|unit| unit_activity(*unit))) {
        return Verdict::progressing(rule, reason);
    }
    if units.is_empty() {
        return without_units(live, is_subordinate).state("idle");
    }
    let statuses: BTreeSet<&str> = units.iter().map(|unit| word(unit.get("workload"))).collect();
    let verdict = match unexpected(application, &units, &statuses) {
        Some(reason) => Verdict::progressing(rule, reason),
        None => {
            let count = if units.len() == 1 { "its unit is".into() } else { format!("all {} units are", units.len()) };
            let statuses = statuses.iter().map(|status| if *status == "unknown" { "without a status" } else { status });
            Verdict::ready(rule, format!("{count} idle and {}", statuses.collect::<Vec<_>>().join(" or ")))
        }
    };
    // Like Juju, take the worst status as that of the whole.
    let ranked = ["blocked", "maintenance", "waiting", "active", "unknown"].into_iter();
    let worst = ranked.filter(|status| statuses.contains(status) || own_status(live).map(word) == Some(status)).take(1);
    worst.fold(verdict.state("idle"), Verdict::state)
}

fn word<'a>(status: Field<'a>) -> &'a str {
    status.get("status").text().filter(|word| *word != "unset").unwrap_or("unknown")
}

/// On Kubernetes Juju shows a `waiting` of its own if a unit was not active when it last looked, and it looks again
/// only when a pod changes. The units themselves know better.
fn own_status(live: Field<'_>) -> Option<Field<'_>> {
    let status = live.get("status");
    let is_jujus = ["installing agent", "waiting for units to settle down"].contains(&status.get("message").scalar());
    (!(is_jujus && word(status) == "waiting" && live.get("scale").exists())).then_some(status)
}

fn own_error(live: Field) -> Option<String> {
    let status = live.get("status");
    live.get("error").text().map(Into::into).or_else(|| status.get("status").is("error").then(|| described(status)))
}

fn miscount(application: &Resource, count: usize) -> Option<String> {
    let desired = application.desired();
    let is_ours = !is_existing(application) && !texts(desired.get("ignore-changes")).any(|field| field == "/units");
    let wanted = desired.get("units").integer().filter(|_| is_ours).or(application.live().get("scale").integer())?;
    (wanted != count as i64).then(|| format!("it has {count} of {wanted} units"))
}

/// Juju makes a subordinate's unit only when the principal's unit gets round to joining the relation.
fn unattached(live: Field, units: &[Field]) -> Option<String> {
    let attached: BTreeSet<&str> = units.iter().filter_map(|unit| unit.get("principal").text()).collect();
    let principals = live.get("principals").entries().flat_map(|(_, units)| texts(units));
    let bare: Vec<_> = principals.filter(|unit| !attached.contains(unit)).collect();
    (!bare.is_empty()).then(|| format!("it has no unit yet on {}", listed(bare)))
}

fn without_units(live: Field, is_subordinate: bool) -> Verdict {
    // In a saved status, an unrelated subordinate looks like a principal with no units.
    if !is_subordinate && live.get("subordinate").exists() {
        Verdict::ready("workload", "it is to have no units")
    } else if !live.get("relations").exists() && !live.get("principals").exists() {
        Verdict::ready("subordinate", "no relations")
    } else {
        Verdict::ready("subordinate", "no unit of a principal to attach to")
    }
}

fn unexpected(application: &Resource, units: &[Field], statuses: &BTreeSet<&str>) -> Option<String> {
    let is_fine = |status: Field| {
        ["active", "unknown"].contains(&word(status)) || expected(application).any(|wanted| wanted == word(status))
    };
    let behind = || units.iter().filter(|unit| !is_fine(unit.get("workload")));
    if let Some(unit) = behind().find(|unit| word(unit.get("workload")) == "blocked").or_else(|| behind().next()) {
        return Some(format!("{} is {}", unit.get("name").scalar(), described(unit.get("workload"))));
    }
    // A charm that sets no status leaves the application with the `waiting` that Juju began with.
    let status = own_status(application.live())?;
    let is_silent = statuses.iter().all(|status| *status == "unknown") && word(status) == "waiting";
    (!is_fine(status) && !is_silent).then(|| format!("it is {}", described(status)))
}

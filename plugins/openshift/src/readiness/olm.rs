//! The Operator Lifecycle Manager.

use orchestrate_sdk::kubernetes::true_condition;
use orchestrate_sdk::prelude::*;

use super::lasting_failure;
use crate::kinds::OLM;

const RULE: &str = "olm";

/// A Subscription says `AtLatestKnown` before its operator runs, so its ClusterServiceVersion decides.
pub(super) fn subscription(seen: &Observation) -> Result<Verdict> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let status = live.get("status");
    if let Some(failure) =
        true_condition(live, "InstallPlanFailed").or_else(|| true_condition(live, "BundleUnpackFailed"))
    {
        return Ok(Verdict::failed(RULE, failure.explain()));
    }
    // These are usual for a while when a catalog has just started.
    if let Some(failure) = true_condition(live, "ResolutionFailed") {
        return Ok(lasting_failure(seen, RULE, failure.explain()));
    }
    if status.get("state").is("UpgradeFailed") {
        return Ok(lasting_failure(seen, RULE, "its upgrade has failed"));
    }
    let unhealthy = true_condition(live, "CatalogSourcesUnhealthy").map(|it| Verdict::progressing(RULE, it.explain()));
    let pending = true_condition(live, "InstallPlanPending");
    let is_manual = live.at("spec.installPlanApproval").is("Manual");
    let needs_approval =
        pending.map_or(is_manual && status.get("state").is("UpgradePending"), |it| it.reason == "RequiresApproval");
    let plan = status.at("installPlanRef.name").text().or(status.at("installplan.name").text());
    let Some(installed) = status.get("installedCSV").text() else {
        return Ok(match plan {
            Some(plan) if needs_approval => awaiting_approval(subject.namespace(), plan),
            _ => unhealthy.unwrap_or_else(|| Verdict::progressing(RULE, "its operator is not installed yet")),
        });
    };
    // An upgrade that waits for approval leaves the installed operator running.
    let next = status.get("currentCSV").text().filter(|current| *current != installed);
    if !needs_approval && (next.is_some() || pending.is_some()) {
        return Ok(Verdict::progressing(RULE, format!("{} is being installed", next.unwrap_or(installed))));
    }
    let versions =
        seen.lookup(Query::new(OLM, "ClusterServiceVersion").within(subject.namespace()).named(installed))?;
    let mut verdict = match versions {
        Lookup::Found(found) => version(seen, &found[0]),
        Lookup::NotFound => Verdict::progressing(RULE, format!("{installed} does not exist yet")),
        _ => unhealthy
            .unwrap_or_else(|| Verdict::ready(RULE, format!("{installed} is installed, and could not be read"))),
    };
    if let Some(plan) = plan.filter(|_| needs_approval) {
        verdict.reason = format!("{}; an upgrade awaits approval in InstallPlan {plan}", verdict.reason);
    }
    Ok(verdict)
}

pub(super) fn version(seen: &Observation, version: &Resource) -> Verdict {
    let (name, status) = (version.name(), version.live().get("status"));
    let detail = status.get("message").text().map(|message| format!(": {message}")).unwrap_or_default();
    match status.get("phase").text().unwrap_or("Pending") {
        "Succeeded" => Verdict::ready(RULE, format!("{name} has succeeded")),
        // OLM goes back to Pending when the cause is mended.
        "Failed" => lasting_failure(seen, RULE, format!("{name} has failed{detail}")),
        phase => Verdict::progressing(RULE, format!("{name} is {phase}{detail}")),
    }
}

pub(super) fn install_plan(plan: &Resource) -> Verdict {
    let status = plan.live().get("status");
    match status.get("phase").text().unwrap_or("Planning") {
        "Complete" => Verdict::ready(RULE, "it is complete"),
        "Failed" => Verdict::failed(RULE, status.get("message").text().unwrap_or("it has failed")),
        "RequiresApproval" => awaiting_approval(plan.namespace(), plan.name()),
        phase => Verdict::progressing(RULE, format!("it is {phase}")),
    }
}

pub(super) fn catalog(live: Field) -> Verdict {
    match live.at("status.connectionState.lastObservedState").text() {
        Some("READY") => Verdict::ready(RULE, "its registry answers"),
        state => {
            let detail = live.at("status.message").text().or(state).map(|it| format!(": {it}")).unwrap_or_default();
            Verdict::progressing(RULE, format!("its registry does not answer yet{detail}"))
        }
    }
}

fn awaiting_approval(namespace: Option<&str>, plan: &str) -> Verdict {
    let namespace = namespace.unwrap_or_default();
    let command =
        format!(r#"oc patch installplan {plan} -n {namespace} --type merge -p '{{"spec":{{"approved":true}}}}'"#);
    Verdict::progressing(RULE, format!("InstallPlan {plan} needs approval: {command}"))
}

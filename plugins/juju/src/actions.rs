//! When an action runs, and when it is done.
//!
//! An action is often what unblocks its application. So it waits for units that are quiet, and never for ones that
//! are active. The application cannot wait for it in turn, so the action's own step sees its effects through.

use orchestrate_sdk::prelude::*;

use crate::inventory::{application_of, is_going};
use crate::ordering::{Edges, goes_with, needs_existing};
use crate::readiness::{once_quiet, unit_activity, unit_error};

/// The state of an application whose units have all been idle for the quiet period, whatever their workload says.
pub(crate) const QUIET: &str = "quiet";

impl<'a> Edges<'a, '_> {
    pub fn action(&mut self, action: &'a Resource) {
        let name = application_of(action);
        let Some(application) = self.inventory.find("application", name) else { return };
        let needs = needs_existing(action, application, "action-application", "it runs on this application");
        self.order.add(needs.phase(Phase::Apply));
        if is_going(action) && is_going(application) {
            self.order.add(goes_with(action, application));
            // Without the record, an application that is kept would have the action run on it again.
            let record =
                Edge::new(application, action, "action-application", "it is the record that this action has run");
            self.order.add(record.holds_readiness().uses());
        }
        if is_going(action) || (action.has_live() && !action.live().get("due").is_true()) {
            return;
        }
        let edge = |needs: &Resource, gate, reason| {
            Edge::new(action, needs, "action-quiet", reason).gate(gate).phase(Phase::Apply)
        };
        let quiet = || Gate::State(QUIET.into());
        self.order.add(edge(application, quiet(), "its units must have run their hooks"));
        for grant in self.inventory.parts_of("grant", name).iter().filter(|grant| !is_going(grant)) {
            self.order.add(edge(grant, Gate::Exists, "it may read this secret").preferred());
        }
        // A relation that the user holds back may be waiting for this action.
        let is_awaited = |it: &&&Resource| !is_going(it) && it.annotation("orchestrate/after").is_none();
        for relation in self.inventory.parts_of("relation", name).iter().filter(is_awaited) {
            let reason = "its application's relations must have run their hooks";
            self.order.add(edge(relation, Gate::Exists, reason).preferred());
            for other in self.inventory.ends_of(relation).filter(|it| it.kind() == "application" && it.name() != name) {
                self.order.add(edge(other, quiet(), reason).preferred());
            }
        }
    }
}

pub(crate) fn assess(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    let (task, status) = (live.get("task").scalar(), live.get("status").text().unwrap_or("pending"));
    let place = live.get("unit").text().map(|unit| format!(" on {unit}")).unwrap_or_default();
    let mut verdict = match status {
        "forgotten" => {
            let reason = format!(
                "Juju no longer knows how task {task} ended; the next apply runs the action again, unless you take it out of the input"
            );
            return Ok(Verdict::failed("action", reason));
        }
        "pending" | "running" | "aborting" | "completed" if live.get("due").is_true() => {
            return Ok(Verdict::progressing("action", "it has yet to run as the input has it"));
        }
        "pending" | "running" | "aborting" => {
            return Ok(Verdict::progressing("action", format!("task {task} is {status}{place}")));
        }
        "completed" => Verdict::ready("action", format!("task {task} has completed{place}")),
        _ => {
            let message = live.get("message").text().map(|text| format!(": {text}")).unwrap_or_default();
            let reason = format!("task {task} ended as {status}{place}{message}; see `juju show-task {task}`");
            return Ok(Verdict::failed("action", reason));
        }
    };
    // Only a task whose end no run has recorded names its unit.
    if !place.is_empty() {
        for application in seen.lookup(Query::new("", "application").named(live.get("application").scalar()))?.found() {
            let units = || application.live().get("units").items();
            verdict = match (units().find_map(unit_error), units().find_map(unit_activity)) {
                (Some(error), _) => Verdict::failed("error", error),
                (_, Some(activity)) => Verdict::progressing("action", activity),
                _ => once_quiet(verdict, application.live(), seen),
            };
        }
    }
    Ok(verdict)
}

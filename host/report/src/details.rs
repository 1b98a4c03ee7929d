//! What a page says of each step when it is clicked, as JSON for the page's script.

use orchestrate_core::{Link, Plan, Why};
use serde_json::{Value, json};

use super::Cleaner;
use super::timeline::StepEvents;
use crate::text::{duration, position};

/// Finding a field's line costs a pass over its object. In a larger plan, a reason gives the object's line.
const MOST_STEPS_LOCATED: usize = 5_000;

pub(super) fn json(plan: &Plan, history: &StepEvents, cleaner: &Cleaner) -> String {
    let why = |why: &Why| {
        let field = why.field.as_deref().filter(|_| plan.steps.len() <= MOST_STEPS_LOCATED);
        let source = position(why.origin.as_ref(), field).map(|place| cleaner.plain(&place.to_string()));
        json!({"rule": cleaner.plain(&why.rule), "reason": cleaner.plain(&why.reason), "source": source})
    };
    let link = |link: &Link| {
        let gate = cleaner.plain(&link.gate.to_string());
        json!({"step": link.step, "gate": gate, "strength": link.strength.to_string(), "why": why(&link.why)})
    };
    let steps = plan.steps.iter().zip(&history.events).map(|(step, events)| {
        let origin = step.resource.as_ref().and_then(|resource| resource.origin.as_ref());
        let events = events
            .iter()
            .map(|it| json!({"at": duration(it.at), "kind": it.kind.name(), "message": cleaner.plain(&it.message)}));
        json!({
            "id": cleaner.plain(&step.id),
            "action": step.action.name(),
            "source": origin.map(|origin| cleaner.plain(&origin.to_string())),
            "note": step.note.as_deref().map(why),
            "losses": step.losses.iter().map(|loss| cleaner.plain(loss)).collect::<Value>(),
            "after": step.after.iter().map(link).collect::<Value>(),
            "readyAfter": step.ready_after.iter().map(link).collect::<Value>(),
            "events": events.collect::<Value>(),
        })
    });
    let dropped = plan.dropped.iter().map(|edge| {
        let [waiting, awaited] = [&edge.waiting, &edge.awaited].map(|id| cleaner.plain(id));
        json!({"waiting": waiting, "awaited": awaited, "why": why(&edge.why)})
    });
    let findings =
        plan.findings.iter().map(|finding| json!({"id": cleaner.plain(&finding.id), "why": why(&finding.why)}));
    let details = json!({"steps": steps.collect::<Value>(), "dropped": dropped.collect::<Value>(), "findings": findings.collect::<Value>()});
    // Inside a script element, only `<` can end the text or open a comment.
    details.to_string().replace('<', r"\u003c")
}

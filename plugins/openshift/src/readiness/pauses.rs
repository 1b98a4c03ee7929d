//! Workloads that were told not to go on, by the input or by somebody else.

use orchestrate_sdk::prelude::*;

/// In seconds. A script may pause a workload for a moment, to make several changes in one rollout.
const BRIEF_PAUSE: f64 = 10.0;

/// Whether the input asks for a switch in `spec` to be on. Where it has no say, that may well be wanted.
pub(super) fn is_wanted(seen: &Observation, switch: &str) -> bool {
    !seen.input_decides(&format!("/spec/{switch}")) || seen.subject().desired().get("spec").get(switch).is_true()
}

/// Whether another step cannot work unless this one does.
pub(super) fn is_needed(seen: &Observation) -> bool {
    seen.awaited() == Some(Strength::Required)
}

/// For what the input itself keeps from going on. That hangs no run, but it releases no step that needs it either.
pub(super) fn idle(seen: &Observation, rule: &str, reason: &str) -> Verdict {
    if is_needed(seen) { holds_others_back(rule, reason) } else { Verdict::ready(rule, reason) }
}

pub(super) fn holds_others_back(rule: &str, reason: &str) -> Verdict {
    Verdict::failed(rule, format!("{reason}; other steps wait until it is ready")).hold(BRIEF_PAUSE)
}

/// For a rollout or a Job that is held back by something that the input does not have.
pub(super) fn by_hand(rule: &str, state: &str, remedy: &str) -> Verdict {
    Verdict::failed(rule, format!("{state}, which the input does not ask for, so {remedy}")).hold(BRIEF_PAUSE)
}

pub(super) fn paused_by_hand(seen: &Observation, program: &str) -> Verdict {
    let command = format!("{program} rollout resume {}", argument(seen.subject()));
    by_hand("rollout", "it is paused", &format!("no change is rolled out: use `{command}`"))
}

pub(super) fn suspended_job(seen: &Observation) -> Verdict {
    let (is_wanted, is_awaited) = (is_wanted(seen, "suspend"), seen.awaited() > Some(Strength::Preferred));
    let resume =
        format!(r#"`kubectl patch {} -p '{{"spec":{{"suspend":false}}}}'` starts it"#, argument(seen.subject()));
    // A queue's webhook suspends a Job as it is created.
    let is_queued = kubernetes::is_queued(seen.subject()) || !(is_wanted || seen.before().exists());
    match () {
        () if is_wanted && !is_awaited => Verdict::ready("job", "it is suspended, so its end is not awaited"),
        () if is_queued => Verdict::progressing("job", "it is suspended until its queue admits it"),
        () if is_wanted => holds_others_back("job", &format!("it is suspended, and {resume}")),
        () => by_hand("job", "it is suspended", &format!("it does not run: {resume}")),
    }
}

/// For a workload that somebody else has scaled down. In an apply, a controller may be at work, so only none counts.
pub(super) fn scaled_down(seen: &Observation) -> Option<Verdict> {
    let [wanted, actual] = [seen.subject().desired(), seen.subject().live()].map(|it| it.at("spec.replicas").integer());
    let (wanted, actual) = wanted.zip(actual).filter(|_| seen.input_decides("/spec/replicas"))?;
    (actual < wanted && (actual == 0 || seen.operation() == Operation::Observe))
        .then(|| Verdict::progressing("rollout", format!("it is scaled to {actual}, and the input asks for {wanted}")))
}

/// The subject as `kubectl` and `oc` name it.
pub(super) fn argument(subject: &Resource) -> String {
    format!("-n {} {}/{}", subject.namespace().unwrap_or_default(), subject.kind().to_lowercase(), subject.name())
}

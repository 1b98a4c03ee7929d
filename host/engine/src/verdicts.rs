//! Composes what all plugins say of one resource.

use std::time::Duration;

use orchestrate_core::rules::{
    Answer, Capability, Cause, Clock, Context, Decision, Health, Observation, Plugin, Ruling, Verdict, View,
};

use crate::consult::{Counsel, Fault};

/// An observation, less the answers to queries.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub subject: &'a View,
    pub written_generation: Option<i64>,
    pub last_seen: Option<&'a str>,
    pub clock: Clock,
}

impl<'a> Sight<'a> {
    /// A single look.
    pub fn of(subject: &'a View) -> Self {
        Self { subject, written_generation: None, last_seen: None, clock: Clock::default() }
    }
}

impl Counsel<'_> {
    /// The plugins' joint verdict, with full rule ids. None where no rule has an opinion.
    pub async fn assess(&mut self, sight: Sight<'_>) -> Result<Option<Verdict>, Fault> {
        let mut verdicts = self.gather(Capability::Readiness, sight, |p, c, o| p.assess(c, o), |v| &mut v.rule).await?;
        if verdicts.iter().any(|verdict| !verdict.generic) {
            verdicts.retain(|verdict| !verdict.generic);
        }
        Ok(verdicts.into_iter().reduce(combine))
    }

    /// The most cautious of the plugins' rulings, with the companions and losses of all.
    pub async fn review(&mut self, sight: Sight<'_>) -> Result<Option<Ruling>, Fault> {
        let rulings = self.gather(Capability::Deletion, sight, |p, c, o| p.review(c, o), |r| &mut r.rule).await?;
        Ok(rulings.into_iter().reduce(|first, second| {
            let (mut ruling, other) = if second.decision > first.decision { (second, first) } else { (first, second) };
            ruling.companions.extend(other.companions);
            ruling.losses.extend(other.losses);
            ruling
        }))
    }

    pub async fn diagnose(&mut self, sight: Sight<'_>) -> Result<Vec<Cause>, Fault> {
        self.gather(Capability::Diagnosis, sight, |p, c, o| p.diagnose(c, o), |cause| &mut cause.rule).await
    }

    async fn gather<T>(
        &mut self,
        capability: Capability,
        Sight { subject, written_generation, last_seen, clock }: Sight<'_>,
        call: fn(&dyn Plugin, &Context, &Observation<'_>) -> Answer<Option<T>>,
        rule_of: fn(&mut T) -> &mut String,
    ) -> Result<Vec<T>, Fault> {
        let mut opinions = Vec::new();
        for (position, configured) in self.interested(capability, subject) {
            let opinion = self.ask(position, capability, |plugin, context, related| {
                call(plugin, context, &Observation { subject, written_generation, last_seen, clock, related })
            });
            let Some(mut opinion) = opinion.await? else { continue };
            let rule = rule_of(&mut opinion);
            let counts = self.session.rules.counts(configured, rule, &subject.id);
            if counts.map_err(|message| configured.fault(capability.name(), message))? {
                *rule = configured.rule_id(rule);
                opinions.push(opinion);
            }
        }
        Ok(opinions)
    }
}

/// The worse of two verdicts. Readiness must outlast both holds, and a failure only the shorter one.
fn combine(first: Verdict, second: Verdict) -> Verdict {
    let hold = |verdict: &Verdict| verdict.hold.unwrap_or(Duration::ZERO);
    let second_decides = match (first.health, second.health) {
        (Health::Ready, Health::Ready) => hold(&second) > hold(&first),
        (Health::Failed, Health::Failed) => hold(&second) < hold(&first),
        (first, second) => second > first,
    };
    let (mut verdict, other) = if second_decides { (second, first) } else { (first, second) };
    verdict.recheck = verdict.recheck.into_iter().chain(other.recheck).min();
    verdict.states.extend(other.states);
    verdict
}

/// What a deletion goes ahead with when no plugin has an opinion.
pub(crate) fn decision_of(ruling: Option<&Ruling>) -> Decision {
    ruling.map_or(Decision::Delete(None), |ruling| ruling.decision)
}

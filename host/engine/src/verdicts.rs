//! Composes what all plugins say of one resource.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::time::Duration;

use orchestrate_core::backend::Handling;
use orchestrate_core::directives::{KEEP, says_keep};
use orchestrate_core::link::HOST;
use orchestrate_core::rules::{Cascade, Cause, Clock, Decision, Health, Observation, Ruling, StepFacts, Verdict, View};
use orchestrate_core::{Body, Name, Resource, group_kind};

use crate::answers::Answered;
use crate::judge::{AskError, Judge};
use crate::session::Session;

/// A suggested rule, with whether it is complete and whether its resource was ready.
pub(crate) type Suggestion = ((bool, bool), String);

/// The plugins whose opinion is wanted.
#[derive(Clone, Copy)]
enum Asked<'a> {
    All,
    Users,
    Named(&'a [String]),
}

/// An observation, less the answers to queries.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub subject: &'a View,
    pub written_generation: Option<i64>,
    pub last_seen: Option<&'a str>,
    pub clock: Clock,
    pub step: StepFacts<'a>,
}

impl<'a> Sample<'a> {
    /// A single look.
    pub fn of(subject: &'a View) -> Self {
        Self { subject, written_generation: None, last_seen: None, clock: Clock::default(), step: StepFacts::default() }
    }
}

/// The fields in which the live resource may rightly differ from the input. The empty pointer stands for all.
pub(crate) fn left_fields(handling: &Handling) -> &[String] {
    static ALL: [String; 1] = [String::new()];
    if handling.create_only { &ALL } else { &handling.leave_fields }
}

impl Session {
    /// By kind: a rule for the project file, for each kind that only a convention has judged.
    pub fn suggested_rules(&self) -> BTreeMap<String, String> {
        let known = self.rules.suggestions.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().map(|(kind, (_, rule))| (kind.clone(), rule.clone())).collect()
    }
}

impl Judge<'_> {
    /// The plugins' joint verdict, with full rule ids. None where no rule has an opinion.
    pub async fn assess(&mut self, sample: Sample<'_>) -> Result<Option<Verdict>, AskError> {
        let mut verdicts = self.gather(sample, Asked::All, |v: &mut Verdict| &mut v.rule).await?;
        if verdicts.iter().any(|verdict| !verdict.generic) {
            verdicts.retain(|verdict| !verdict.generic);
        }
        let Session { rules, .. } = self.session;
        if verdicts.iter().any(|verdict| rules.is_written_by_user(&verdict.rule)) {
            verdicts.retain(|verdict| !verdict.gives_way);
        }
        if let Some(suggestion) = verdicts.iter().find_map(|verdict| verdict.suggestion.clone()) {
            let Name { kind, group, .. } = &sample.subject.name;
            let mut suggestions = rules.suggestions.lock().unwrap_or_else(PoisonError::into_inner);
            let known = suggestions.entry(group_kind(group, kind)).or_default();
            // One that leaves nothing to fill in is best, and then one from a resource that is ready.
            let merit = (!suggestion.is_draft, verdicts.iter().all(|verdict| verdict.health == Health::Ready));
            if merit >= known.0 {
                *known = (merit, suggestion.rule);
            }
        }
        Ok(verdicts.into_iter().reduce(combine))
    }

    /// Whether `resource` may go, as `live` shows it. Every deletion and replacement is judged here: by its keep
    /// mark and its other owners, and then by the most cautious of the plugins, with the companions and losses of all.
    pub async fn review(
        &mut self,
        resource: &Resource,
        live: Option<&Body>,
        sample: Sample<'_>,
    ) -> Result<Ruling, AskError> {
        let is_marked = resource.annotations.get(KEEP).is_some_and(|value| says_keep(value));
        let claim = || self.site.backend.as_ref()?.keeps(resource, live?);
        if let Some(reason) = is_marked.then(|| format!("it is marked {KEEP}")).or_else(claim) {
            return Ok(host_ruling(Decision::Keep, "keep", reason));
        }
        let rulings = self.gather(sample, Asked::All, |r: &mut Ruling| &mut r.rule).await?;
        self.conclude(rulings, live, sample).await
    }

    /// The same by the user's guards alone. None if there are none.
    pub async fn review_by_guards(&mut self, live: &Body, sample: Sample<'_>) -> Result<Option<Ruling>, AskError> {
        if !self.session.rules.has_guards() {
            return Ok(None);
        }
        let rulings = self.rulings_of_guards(sample).await?;
        self.conclude(rulings, Some(live), sample).await.map(Some)
    }

    /// Whether an update may destroy what `reviewers` say that it does. None if they see no such thing.
    pub async fn review_update(
        &mut self,
        reviewers: &[String],
        sample: Sample<'_>,
    ) -> Result<Option<Ruling>, AskError> {
        let rulings = self.gather(sample, Asked::Named(reviewers), |r: &mut Ruling| &mut r.rule).await?;
        let Some(ruling) = rulings.into_iter().reduce(most_cautious) else { return Ok(None) };
        if ruling.decision >= Decision::Refuse {
            return Ok(Some(ruling));
        }
        let (cause, objections) = (ruling.reason.clone(), self.review_taken(&ruling.takes_along, None, sample).await?);
        let with_cause = |it: Ruling| Ruling { reason: format!("{cause}, and {}", it.reason), ..it };
        Ok(Some(objections.into_iter().map(with_cause).fold(ruling, most_cautious)))
    }

    pub async fn rulings_of_guards(&mut self, sample: Sample<'_>) -> Result<Vec<Ruling>, AskError> {
        self.gather(sample, Asked::Users, |r: &mut Ruling| &mut r.rule).await
    }

    /// The most cautious of `rulings`, and of those on what would go with the subject.
    async fn conclude(
        &mut self,
        rulings: Vec<Ruling>,
        live: Option<&Body>,
        sample: Sample<'_>,
    ) -> Result<Ruling, AskError> {
        let orphans = rulings.iter().any(|it| it.decision == Decision::Delete(Some(Cascade::Orphan)));
        let ruling = rulings.into_iter().reduce(most_cautious);
        let ruling = ruling.unwrap_or_else(|| host_ruling(Decision::Delete(None), "delete", "no rule keeps it".into()));
        if ruling.decision == Decision::Keep {
            return Ok(ruling);
        }
        let objections = self.review_taken(&ruling.takes_along, live.filter(|_| !orphans), sample).await?;
        Ok(objections.into_iter().fold(ruling, most_cautious))
    }

    pub async fn diagnose(&mut self, sample: Sample<'_>) -> Result<Vec<Cause>, AskError> {
        self.gather(sample, Asked::All, |cause: &mut Cause| &mut cause.rule).await
    }

    async fn gather<T>(
        &mut self,
        Sample { subject, written_generation, last_seen, clock, step }: Sample<'_>,
        asked: Asked<'_>,
        rule_of: fn(&mut T) -> &mut String,
    ) -> Result<Vec<T>, AskError>
    where
        Option<T>: for<'a> Answered<About<'a> = Observation<'a>>,
    {
        let (capability, mut opinions) = (<Option<T>>::CAPABILITY, Vec::new());
        for (position, configured) in self.interested(capability, subject) {
            let is_asked = match asked {
                Asked::All => true,
                Asked::Users => !configured.descriptor().is_bundled(),
                Asked::Named(names) => names.contains(&configured.descriptor().name),
            };
            if !is_asked {
                continue;
            }
            let waivers = &self.session.waivers;
            let opinion = self.ask(position, |context, related| {
                configured.ask::<Option<T>>(
                    &configured.context_for(context, waivers, &subject.id),
                    Observation { subject, written_generation, last_seen, clock, related, step },
                )
            });
            let Some(mut opinion) = opinion.await? else { continue };
            let rule = rule_of(&mut opinion);
            let counts = configured.counts(&self.session.waivers, rule, &subject.id);
            if counts.map_err(|message| configured.fault(capability.name(), message))? {
                *rule = configured.rule_id(rule);
                opinions.push(opinion);
            }
        }
        Ok(opinions)
    }
}

pub(crate) fn host_ruling(decision: Decision, rule: &str, reason: String) -> Ruling {
    let (companions, losses, stays_member, is_restorable, takes_along) = Default::default();
    let rule = format!("{HOST}/{rule}");
    Ruling { decision, rule, reason, companions, losses, stays_member, is_restorable, takes_along }
}

fn most_cautious(first: Ruling, second: Ruling) -> Ruling {
    let (mut ruling, other) = if second.decision > first.decision { (second, first) } else { (first, second) };
    ruling.companions.extend(other.companions);
    ruling.losses.extend(other.losses);
    ruling.takes_along.extend(other.takes_along);
    ruling.is_restorable |= other.is_restorable;
    ruling.stays_member &= other.stays_member || other.decision != Decision::Keep;
    ruling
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
    verdict.request = verdict.request.or(other.request);
    verdict
}

//! Asks the user's guards about what would go along with a deletion or an update.

use std::collections::HashSet;

use orchestrate_core::backend::BackendResult;
use orchestrate_core::dependents::{Dependents, Search};
use orchestrate_core::rules::{Capability, Decision, KindPattern, Ruling, View};
use orchestrate_core::{Body, Intent, Resource, shell_word};

use crate::judge::{AskError, Judge};
use crate::retry::patiently;
use crate::ruleset::{Configured, Ruleset};
use crate::verdicts::{Sample, host_ruling};

/// More lacking rights than these would bury the way on.
const MOST_NAMED: usize = 3;

impl Ruleset {
    /// The kinds that the user's deletion rules are about, each with the id by which `--drop-guard` knows its guard.
    pub(crate) fn guarded_kinds(&self) -> impl Iterator<Item = (String, &KindPattern)> {
        self.plugins.iter().filter(|it| it.is_guard()).flat_map(guarded_kinds)
    }

    pub(crate) fn has_guards(&self) -> bool {
        self.plugins.iter().any(Configured::is_guard)
    }
}

impl Configured {
    fn is_guard(&self) -> bool {
        !self.descriptor().is_bundled() && self.descriptor().capabilities.contains(&Capability::Deletion)
    }
}

fn guarded_kinds(plugin: &Configured) -> Vec<(String, &KindPattern)> {
    let descriptor = plugin.descriptor();
    let Some(guards) = &descriptor.guards else {
        let reviews = |it: &&KindPattern| it.capabilities.is_empty() || it.capabilities.contains(&Capability::Deletion);
        return descriptor.kinds.iter().filter(reviews).map(|kind| (descriptor.name.clone(), kind)).collect();
    };
    let enabled = guards.iter().filter(|(rule, _)| !plugin.disabled.contains(rule));
    enabled.flat_map(|(rule, kinds)| kinds.iter().map(|kind| (plugin.rule_id(rule), kind))).collect()
}

impl Judge<'_> {
    /// What the guards have against losing the looked-up `ids`, and all that those or `owner` own.
    pub async fn review_taken(
        &mut self,
        ids: &[String],
        owner: Option<&Body>,
        sample: Sample<'_>,
    ) -> Result<Vec<Ruling>, AskError> {
        let named = self.guarded_among(ids).await?;
        let mut owners = self.bodies_of(ids);
        owners.extend(owner.cloned());
        let Dependents { found, doubtful, unlisted } = match owners.is_empty() && !sample.step.is_update {
            true => Dependents::default(),
            false => self.dependents(&owners, sample.subject).await?,
        };
        let mut judged: HashSet<_> = named.iter().map(|view| view.name.clone()).collect();
        let session = self.session;
        let mut unjudged = |it: &Resource| judged.insert(it.name.clone()).then(|| View::of(it, &session.secrets));
        let owned: Vec<_> = found.iter().filter_map(&mut unjudged).collect();
        let doubtful: Vec<_> = doubtful.iter().filter_map(|(it, reason)| Some((unjudged(it)?, reason))).collect();

        let mut objections = Vec::new();
        for (view, is_owned) in named.iter().map(|it| (it, false)).chain(owned.iter().map(|it| (it, true))) {
            let has_step = session.leaving.has(self.target, &view.name) && !sample.step.is_update;
            for Ruling { decision, rule, reason, .. } in self.objections_to(view, sample).await? {
                // What this run deletes is refused in a step of its own. It waits there too, but not for its owner.
                if !has_step || decision == Decision::Keep || (is_owned && decision == Decision::NotYet) {
                    let reason = format!("it would take along {}: {reason}", view.id);
                    let stays_member = decision == Decision::Keep && sample.subject.intent == Intent::Pruned;
                    objections.push(Ruling { rule, stays_member, ..host_ruling(decision, "", reason) });
                }
            }
        }
        let mut blind = Vec::new();
        for (view, reason) in &doubtful {
            for Ruling { rule, .. } in self.objections_to(view, sample).await? {
                let guard = if session.rules.is_written_by_user(&rule) { &rule } else { plugin_of(&rule) };
                blind.push((guard.to_owned(), format!("{reason}, through which it may own {}", view.id)));
            }
        }
        for (guard, pattern) in session.rules.guarded_kinds() {
            let about = unlisted.iter().filter(|it| pattern.matches(self.target.provider, &it.group, &it.kind));
            blind.extend(about.map(|it| (guard.clone(), it.reason.clone())));
        }
        let dropped = &session.scope.dropped_guards;
        blind.retain(|(guard, _)| !dropped.iter().any(|it| it == guard || it == plugin_of(guard)));
        objections.extend(refusal_of_blind(blind));
        Ok(objections)
    }

    /// The rulings of the user's plugins against losing `view` with the subject of `sample`.
    async fn objections_to(&mut self, view: &View, sample: Sample<'_>) -> Result<Vec<Ruling>, AskError> {
        let intent = if sample.subject.intent == Intent::Pruned { Intent::Pruned } else { Intent::Absent };
        let view = View { intent, ..view.clone() };
        let mut rulings = self.rulings_of_guards(Sample { clock: sample.clock, ..Sample::of(&view) }).await?;
        rulings.retain(|it| !matches!(it.decision, Decision::Delete(_)));
        Ok(rulings)
    }

    /// It costs no request unless a guard is loaded.
    async fn dependents(&self, owners: &[Body], subject: &View) -> BackendResult<Dependents> {
        let (rules, provider) = (&self.session.rules, self.target.provider);
        let kinds = rules.guarded_kinds().map(|(_, kind)| kind);
        let kinds: Vec<_> = kinds.filter(|it| it.matches(provider, &it.group, &it.kind)).collect();
        let optional: Vec<_> = rules.descriptors().flat_map(|it| &it.optional_kinds).map(String::as_str).collect();
        let (owners, namespace) = (Vec::from_iter(owners), subject.name.namespace.as_deref());
        let search = Search { owners: &owners, namespace, kinds: &kinds, optional_kinds: &optional };
        match (&self.site.backend, &self.site.saved) {
            _ if kinds.is_empty() => Ok(Dependents::default()),
            (Some(backend), _) => patiently(|| backend.dependents(search)).await,
            (None, saved) => Ok(saved.as_ref().map(|saved| saved.dependents(search)).unwrap_or_default()),
        }
    }
}

pub(crate) fn plugin_of(rule: &str) -> &str {
    rule.split('/').next().unwrap_or_default()
}

/// One refusal for the guards that cannot be shown all that they are about, each given with why not.
fn refusal_of_blind(blind: Vec<(String, String)>) -> Option<Ruling> {
    let (mut guards, mut reasons): (Vec<_>, Vec<_>) = blind.into_iter().unzip();
    for texts in [&mut guards, &mut reasons] {
        texts.sort();
        texts.dedup();
    }
    let more = reasons.len().saturating_sub(MOST_NAMED);
    reasons.truncate(MOST_NAMED);
    reasons.extend((more > 0).then(|| format!("{more} more such")));
    let reason = format!(
        "{}, so {} cannot be asked about all that would go with it; --drop-guard {} goes by what you can see",
        reasons.join("; "),
        guards.join(" and "),
        shell_word(&guards.join(","))
    );
    Some(Ruling { rule: guards.first()?.clone(), ..host_ruling(Decision::Refuse, "", reason) })
}

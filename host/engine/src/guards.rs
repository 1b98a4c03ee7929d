//! The user's deletion rules travel with an application: a revision names them, and no run removes without them.

use std::collections::{BTreeSet, HashMap};
use std::sync::PoisonError;

use orchestrate_core::revision::{Bequest, Guard};
use orchestrate_core::rules::{Capability, Decision, Descriptor, Operation, Provenance, Ruling};
use orchestrate_core::{Action, Level, Name, Plan, Problem, Resource, Step, Target, group_kind, shell_word};

use crate::ruleset::Configured;
use crate::session::{Session, Site};
use crate::taken::plugin_of;

/// What a run makes of a rule's refusal to delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnRefusal {
    #[default]
    Fail,
    /// The resource is kept, so that a rehearsal can go on with the others.
    Keep,
    /// The plan has the deletion all the same. A run that is refused again keeps the resource.
    Defer,
}

/// A rule's ruling against a deletion.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub id: String,
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
}

impl Session {
    /// What the rules have kept, refused or put off so far.
    pub fn take_objections(&self) -> Vec<Objection> {
        std::mem::take(&mut *self.objections.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn note_objection(&self, id: &str, Ruling { decision, rule, reason, .. }: &Ruling) {
        if !matches!(decision, Decision::Delete(_)) {
            let objection =
                Objection { id: id.into(), decision: *decision, rule: rule.clone(), reason: reason.clone() };
            self.objections.lock().unwrap_or_else(PoisonError::into_inner).push(objection);
        }
    }

    /// Whether a `PLUGIN/RULE` is one that the user brought.
    pub(crate) fn is_users_rule(&self, rule: &str) -> bool {
        self.rules.descriptors().any(|it| it.name == plugin_of(rule) && !it.is_bundled())
    }

    /// The guards for this run's revision on one target. Those that the run lacks stay, until the user drops them.
    pub(crate) fn guards(&self, target: &Target, site: &Site) -> Vec<Guard> {
        let earlier = || site.revisions.last().into_iter().chain(site.owners.iter().map(|owner| &owner.newest));
        let own = |plugin: &Configured| {
            let its = earlier().flat_map(|it| &it.guards).filter(|it| it.plugin == plugin.descriptor().name);
            guard_of(plugin, target, &site.input, &its.collect::<Vec<_>>())
        };
        let mut guards: Vec<_> =
            self.scope.recorded_rules.as_ref().unwrap_or(&self.rules).plugins.iter().filter_map(own).collect();
        for lacking in earlier().flat_map(|revision| self.lacking_guards(target, &revision.guards)) {
            let Some(guard) = guards.iter_mut().find(|it| it.plugin == lacking.plugin) else {
                guards.push(lacking);
                continue;
            };
            guard.rules.extend(lacking.rules);
            lacking.kinds.into_iter().for_each(|(rule, kinds)| guard.kinds.entry(rule).or_default().extend(kinds));
        }
        for guard in &mut guards {
            guard.rules.sort();
            guard.rules.dedup();
        }
        guards.sort_by(|a, b| a.plugin.cmp(&b.plugin));
        guards
    }

    /// An error for each guard that is lacking where the plan removes something, and a warning where it does not.
    pub(crate) fn check_guards(&self, plan: &Plan) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (target, site) in self.sites.iter().filter(|_| self.scope.operation != Operation::Observe) {
            let removals: Vec<_> =
                plan.steps.iter().filter_map(|step| Some((removed_by(step, target)?, step))).collect();
            let own = self.scope.application.as_ref().zip(site.revisions.last()).map(|(name, it)| (name, it, None));
            let others = site.owners.iter().map(|it| (&it.application, &it.newest, Some(&it.members)));
            for (application, revision, members) in own.into_iter().chain(others) {
                let removal = removals.iter().find(|(name, _)| members.is_none_or(|all| all.contains(*name)));
                if removal.is_some() || self.scope.application.is_some() {
                    let guarded = format!("revision {} of {application}", revision.number);
                    let lacking = self.lacking_guards(target, &revision.guards);
                    problems.extend(lacking.iter().map(|guard| self.lack_of(guard, &guarded, removal.map(|it| it.1))));
                }
            }
            let (removals, mut told) = (HashMap::<_, _>::from_iter(removals), BTreeSet::new());
            for (name, Bequest { application, revision, guards }) in &site.bequests {
                if let Some(step) = removals.get(name).filter(|_| told.insert((application, revision))) {
                    let guarded = format!("revision {revision} of {application}, which shared it,");
                    let lacking = self.lacking_guards(target, guards);
                    problems.extend(lacking.iter().map(|guard| self.lack_of(guard, &guarded, Some(step))));
                }
            }
        }
        problems
    }

    fn lack_of(&self, guard: &Guard, guarded: &str, removal: Option<&Step>) -> Problem {
        let Guard { plugin, rules, kinds, source, digest } = guard;
        let loaded = self.reviewer(plugin).map(Configured::descriptor);
        let is_loaded =
            |rule: &String| loaded.and_then(|it| it.guards.as_ref()).is_some_and(|it| it.contains_key(rule));
        let narrowed = kinds.iter().find(|(rule, _)| is_loaded(rule));
        let rules: Vec<_> = rules.iter().map(|rule| format!("{plugin}/{rule}")).collect();
        let (what, dropped) = match &rules[..] {
            [] => (format!("the plugin {plugin}"), plugin.clone()),
            _ if source.is_empty() || loaded.is_some() => (rules.join(", "), rules.join(",")),
            _ => (format!("the plugin {plugin} ({})", rules.join(", ")), plugin.clone()),
        };
        let (lack, load) = match (narrowed, source.as_str()) {
            (Some((rule, kinds)), _) => {
                let kinds = kinds.iter().map(String::as_str).collect::<Vec<_>>().join(" and ");
                (format!("and {plugin}/{rule} is no longer about {kinds}"), "look at that rule's `kind`".into())
            }
            (None, "") => ("which this run lacks".into(), "name the project file that has it with --config".into()),
            (None, source) => (
                "which this run lacks".into(),
                format!("load it with --plugin {} (it was {digest})", shell_word(source)),
            ),
        };
        let lack = format!("{guarded} is guarded by {what}, {lack}");
        let (level, message) = match removal {
            Some(step) if step.action == Action::Apply && !step.replaces => (
                Level::Error,
                format!("{} is not updated, which would destroy {}: {lack}", step.id, step.losses.join(", ")),
            ),
            Some(step) => (Level::Error, format!("{} is not deleted: {lack}", step.id)),
            None => (Level::Warning, format!("{lack}, so it can delete nothing")),
        };
        let hint = format!("{load}, or do without it with --drop-guard {}", shell_word(&dropped));
        Problem { level, ..Problem::error(message).hint(hint) }
    }

    fn reviewer(&self, name: &str) -> Option<&Configured> {
        let reviews = |it: &&Configured| it.descriptor().capabilities.contains(&Capability::Deletion);
        self.rules.plugins.iter().filter(reviews).find(|it| it.descriptor().name == name)
    }

    /// Those of `guards` that are lacking, each with only the rules and kinds that this run neither has nor drops.
    fn lacking_guards(&self, target: &Target, guards: &[Guard]) -> Vec<Guard> {
        let is_dropped = |id: &String| self.scope.dropped_guards.contains(id);
        let lacking = |guard: &Guard| {
            // A bundled plugin is no stand-in for the one that had replaced it.
            let loaded = self.reviewer(&guard.plugin).map(Configured::descriptor).filter(|it| !it.is_bundled());
            let Guard { mut rules, mut kinds, .. } = guard.clone();
            for (rule, kinds) in &mut kinds {
                kinds.retain(|kind| !loaded.is_some_and(|it| is_about(it, rule, target, kind)));
            }
            kinds.retain(|_, kinds| !kinds.is_empty());
            let is_there = |rule: &String| {
                loaded.is_some_and(|it| match &it.guards {
                    Some(guards) => guards.contains_key(rule) && !kinds.contains_key(rule),
                    None => it.rules.iter().any(|declared| declared.id == *rule),
                })
            };
            rules.retain(|rule| !is_there(rule) && !is_dropped(&format!("{}/{rule}", guard.plugin)));
            kinds.retain(|rule, _| rules.contains(rule));
            let is_lacking = !rules.is_empty() || (loaded.is_none() && guard.rules.is_empty());
            (is_lacking && !is_dropped(&guard.plugin)).then(|| Guard { rules, kinds, ..guard.clone() })
        };
        guards.iter().filter_map(lacking).collect()
    }
}

/// The step's resource, if the step destroys it or something of it on `target`.
fn removed_by<'s>(step: &'s Step, target: &Target) -> Option<&'s Name> {
    let resource = step.resource.as_deref().filter(|it| it.target == *target && it.live.is_some())?;
    (!step.is_hook && step.destroys()).then_some(&resource.name)
}

/// Whether a guard that the user wrote in a file is about this `Kind.group`.
fn is_about(plugin: &Descriptor, rule: &str, target: &Target, kind: &str) -> bool {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let patterns = plugin.guards.as_ref().and_then(|guards| guards.get(rule));
    patterns.into_iter().flatten().any(|pattern| pattern.matches(target.provider, group, kind))
}

/// None if the plugin has no say in deletions on `target`.
fn guard_of(plugin: &Configured, target: &Target, input: &[Resource], earlier: &[&Guard]) -> Option<Guard> {
    let descriptor = plugin.descriptor();
    // It may guard what is no member, and would go along with one.
    let is_for_target = descriptor.kinds.iter().any(|it| it.provider == "*" || it.provider == target.provider);
    if descriptor.is_bundled() || !is_for_target || !descriptor.capabilities.contains(&Capability::Deletion) {
        return None;
    }
    let mut rules: Vec<_> = match &descriptor.guards {
        Some(guards) => guards.keys().cloned().collect(),
        None => descriptor.rules.iter().filter(|rule| rule.protective).map(|rule| rule.id.clone()).collect(),
    };
    // Switching a rule off for one run does not shed it.
    rules.retain(|rule| !plugin.disabled.contains(rule) || earlier.iter().any(|it| it.rules.contains(rule)));
    if descriptor.guards.is_some() && rules.is_empty() {
        return None;
    }
    let reviews =
        |it: &&Resource| descriptor.wants(Capability::Deletion, target.provider, &it.name.group, &it.name.kind);
    let mut known: BTreeSet<_> =
        input.iter().filter(reviews).map(|it| group_kind(&it.name.group, &it.name.kind)).collect();
    // Members that the input has lost are still there, until a prune.
    known.extend(earlier.iter().flat_map(|it| it.kinds.values()).flatten().cloned());
    let kinds_of = |rule: &String| {
        let kinds: BTreeSet<_> =
            known.iter().filter(|kind| is_about(descriptor, rule, target, kind)).cloned().collect();
        (!kinds.is_empty()).then(|| (rule.clone(), kinds))
    };
    let kinds = rules.iter().filter_map(kinds_of).collect();
    let Provenance { source, digest } =
        descriptor.provenance.clone().filter(|_| descriptor.guards.is_none()).unwrap_or_default();
    Some(Guard { plugin: descriptor.name.clone(), rules, kinds, source, digest })
}

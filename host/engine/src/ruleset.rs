//! The plugins of a run, with their settings and what the user switched off.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use orchestrate_core::rules::{Answer, Context, Descriptor, Plugin, PluginError, Reply};
use orchestrate_core::{Origin, Problem, similar_ids};
use serde_json::Value;

use crate::answers::Answered;
use crate::settings;
use crate::verdicts::Suggestion;
use crate::waivers::Waivers;

#[derive(Clone, Debug, Default)]
pub struct RuleOptions {
    /// By plugin, then by name.
    pub settings: BTreeMap<String, BTreeMap<String, Value>>,
    /// Rules, as `PLUGIN/RULE`.
    pub disabled: Vec<String>,
    pub waivers: Waivers,
    /// Where the user wrote a rule, by `PLUGIN/RULE`.
    pub origins: BTreeMap<String, Origin>,
}

#[derive(Clone)]
pub struct Ruleset {
    /// Sorted by name, so that nothing depends on the order of loading.
    pub(crate) plugins: Vec<Configured>,
    pub(crate) waivers: Waivers,
    /// By kind: the rule to paste, for those that only a convention has judged so far.
    pub(crate) suggestions: Arc<Mutex<BTreeMap<String, Suggestion>>>,
}

impl std::fmt::Debug for Ruleset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.descriptors().map(|it| &it.name)).finish()
    }
}

#[derive(Clone)]
pub(crate) struct Configured {
    pub plugin: Arc<dyn Plugin>,
    pub settings: Arc<str>,
    /// Whether the user gave any.
    pub has_settings: bool,
    pub disabled: Vec<String>,
    declared: BTreeSet<String>,
    origins: BTreeMap<String, Origin>,
}

impl Ruleset {
    pub fn new(mut plugins: Vec<Arc<dyn Plugin>>, options: &RuleOptions) -> Result<Self, Vec<Problem>> {
        plugins.sort_by(|a, b| a.descriptor().name.cmp(&b.descriptor().name));
        let mut problems = Vec::new();
        let plugins = plugins.into_iter().map(|plugin| Configured::new(plugin, options, &mut problems)).collect();
        let ruleset = Self { plugins, waivers: options.waivers.clone(), suggestions: Arc::default() };

        let names: Vec<_> = ruleset.descriptors().map(|descriptor| descriptor.name.as_str()).collect();
        for plugin in options.settings.keys().filter(|plugin| !names.contains(&plugin.as_str())) {
            let problem = Problem::error(format!("there are settings for the plugin {plugin}, which is not loaded"));
            let hint = suggestion(plugin, names.iter().copied())
                .unwrap_or_else(|| "--set is for plugins; an input's own values are given with --value".into());
            problems.push(problem.hint(hint));
        }
        let rules: Vec<_> = ruleset.descriptors().flat_map(rule_ids).collect();
        let waived = options.waivers.0.values().flat_map(BTreeMap::keys);
        for rule in options.disabled.iter().chain(waived).filter(|rule| !rules.contains(rule)) {
            let hint = suggestion(rule, rules.iter().map(String::as_str))
                .unwrap_or_else(|| "`orchestrate plugin inspect PLUGIN` lists a plugin's rules".into());
            problems.push(Problem::error(format!("no loaded plugin has the rule {rule}")).hint(hint));
        }
        if problems.is_empty() { Ok(ruleset) } else { Err(problems) }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        self.plugins.iter().map(Configured::descriptor)
    }

    /// The same rules with something around each plugin, such as a recorder or a cache.
    pub fn wrapped(mut self, wrap: impl Fn(Arc<dyn Plugin>) -> Arc<dyn Plugin>) -> Self {
        self.plugins.iter_mut().for_each(|configured| configured.plugin = wrap(configured.plugin.clone()));
        self
    }

    /// Whether `PLUGIN/RULE` stands in a file of the user's, and not in a component.
    pub(crate) fn is_written_by_user(&self, rule: &str) -> bool {
        self.descriptors().any(|it| it.guards.is_some() && rule.split('/').next() == Some(&it.name))
    }

    /// The rules that would keep things from being deleted, and are switched off.
    pub fn disabled_protections(&self) -> Vec<String> {
        let of_plugin = |configured: &Configured| {
            let rules = configured.descriptor().rules.iter();
            let off = rules.filter(|rule| rule.protective && configured.disabled.contains(&rule.id));
            off.map(|rule| configured.rule_id(&rule.id)).collect::<Vec<_>>()
        };
        self.plugins.iter().flat_map(of_plugin).collect()
    }
}

impl Configured {
    fn new(plugin: Arc<dyn Plugin>, options: &RuleOptions, problems: &mut Vec<Problem>) -> Self {
        let descriptor = plugin.descriptor();
        let given = options.settings.get(&descriptor.name).cloned().unwrap_or_default();
        let local = |rule: &String| Some(rule.strip_prefix(&descriptor.name)?.strip_prefix('/')?.to_owned());
        Self {
            settings: settings::resolve(descriptor, &given, problems).to_string().into(),
            has_settings: !given.is_empty(),
            disabled: options.disabled.iter().filter_map(local).collect(),
            declared: descriptor.rules.iter().map(|rule| rule.id.clone()).collect(),
            origins: options.origins.iter().filter_map(|(rule, at)| Some((local(rule)?, at.clone()))).collect(),
            plugin,
        }
    }

    pub fn descriptor(&self) -> &Descriptor {
        self.plugin.descriptor()
    }

    pub fn ask<T: Answered>(&self, context: &Context, about: T::About<'_>) -> Result<Reply<T>, PluginError> {
        let mismatch = || self.fault(T::CAPABILITY.name(), "it answered another question".into());
        match self.plugin.ask(context, T::question(about))? {
            Reply::Ask(queries) => Ok(Reply::Ask(queries)),
            Reply::Answer(answer) => T::from_answer(self.with_origins(answer)).map(Reply::Answer).ok_or_else(mismatch),
        }
    }

    /// Adds its rule's file and line to each reason. That happens only here, so that a recording outlives a rule's move.
    fn with_origins(&self, mut answer: Answer) -> Answer {
        let add = |rule: &str, reason: &mut String| {
            // A mistake names the very line that it is on.
            if let Some(origin) = self.origins.get(rule).filter(|it| !reason.contains(&format!("({}:", it.source.name)))
            {
                *reason += &format!(" ({origin})");
            }
        };
        match &mut answer {
            Answer::Ordering(order) => {
                order.edges.iter_mut().for_each(|edge| add(&edge.rule, &mut edge.reason));
                order.remarks.iter_mut().for_each(|remark| add(&remark.rule, &mut remark.message));
            }
            Answer::Policy(remarks) => remarks.iter_mut().for_each(|remark| add(&remark.rule, &mut remark.message)),
            Answer::Readiness(Some(verdict)) => add(&verdict.rule, &mut verdict.reason),
            Answer::Deletion(Some(ruling)) => add(&ruling.rule, &mut ruling.reason),
            _ => {}
        }
        answer
    }

    /// The context of a call about the resource `id` alone, in which the rules that are waived for it are off. A
    /// plugin gives one answer, so a waived rule could otherwise hide another.
    pub fn context_for<'c>(&self, context: &'c Context, waivers: &Waivers, id: &str) -> Cow<'c, Context> {
        let mut context = Cow::Borrowed(context);
        for rule in waivers.0.get(id).into_iter().flat_map(BTreeMap::keys) {
            if let Some((_, local)) = rule.split_once('/').filter(|(plugin, _)| *plugin == self.descriptor().name) {
                context.to_mut().disabled_rules.push(local.into());
            }
        }
        context
    }

    /// Whether what its `rule` says of the resource `id` counts. A rule that it never declared is an error.
    pub fn counts(&self, waivers: &Waivers, rule: &str, id: &str) -> Result<bool, String> {
        if !self.declared.contains(rule) {
            return Err(format!("it used the rule {rule:?}, which it does not declare"));
        }
        let is_waived = waivers.0.contains_key(id) && waivers.reason(id, &self.rule_id(rule)).is_some();
        Ok(!is_waived && !self.disabled.iter().any(|disabled| disabled == rule))
    }

    pub fn rule_id(&self, local: &str) -> String {
        format!("{}/{local}", self.descriptor().name)
    }

    pub fn fault(&self, function: &'static str, message: String) -> PluginError {
        PluginError { plugin: self.descriptor().name.clone(), function, message }
    }
}

fn rule_ids(descriptor: &Descriptor) -> impl Iterator<Item = String> {
    descriptor.rules.iter().map(|rule| format!("{}/{}", descriptor.name, rule.id))
}

pub(crate) fn suggestion<'a>(mistyped: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let similar = similar_ids(mistyped, known);
    (!similar.is_empty()).then(|| format!("did you mean {}?", similar.join(" or ")))
}

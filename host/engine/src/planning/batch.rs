//! The capabilities that get all resources in one call, and the checks on their answers.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use orchestrate_core::link::Contribution;
use orchestrate_core::rules::{
    Batch, Capability, Context, Instruction, Node, Order, Phase, Related, Remark, Reply, View,
};
use orchestrate_core::{Finding, Target, Why};
use rayon::prelude::*;

use super::DraftStep;
use crate::answers::Answered;
use crate::judge::{AskError, Judge};
use crate::ruleset::Configured;
use crate::session::Session;
use crate::waivers::Waivers;

pub(super) async fn gather_treatments(session: &Session, drafts: &mut [DraftStep]) -> Result<(), AskError> {
    let mut treatments = HashMap::<_, Vec<_>>::new();
    for (call, mut instructions) in call_all::<Vec<Instruction>>(session, drafts).await? {
        call.sift(&mut instructions, |each| (&each.rule, [Some(&each.id), None]))?;
        for instruction in instructions {
            let rule = call.configured.rule_id(&instruction.rule);
            treatments.entry(instruction.id.clone()).or_default().push(Instruction { rule, ..instruction });
        }
    }
    drafts.iter_mut().for_each(|draft| draft.instructions = treatments.remove(&draft.view.id).unwrap_or_default());
    Ok(())
}

pub(super) async fn gather_orders(session: &Session, drafts: &[DraftStep]) -> Result<Vec<Contribution>, AskError> {
    let answers = call_all::<Order>(session, drafts).await?;
    let contribution = |(call, order): (BatchCall, Order)| {
        let (plugin, target) = (call.configured.descriptor().name.clone(), call.target.clone());
        Ok(Contribution { plugin, target, order: call.sift_order(order)? })
    };
    answers.into_iter().map(contribution).collect()
}

pub(super) async fn gather_findings(session: &Session, drafts: &[DraftStep]) -> Result<Vec<Finding>, AskError> {
    let mut all = Vec::new();
    for (call, mut remarks) in call_all::<Vec<Remark>>(session, drafts).await? {
        call.sift(&mut remarks, |each| (&each.rule, [None, Some(&each.id)]))?;
        all.extend(remarks.into_iter().map(|remark| (call.configured.descriptor().name.clone(), remark)));
    }
    Ok(findings(drafts, all))
}

/// Calls each plugin for each target that has something it wants.
async fn call_all<'a, T: for<'b> Answered<About<'b> = Batch<'b>>>(
    session: &'a Session,
    drafts: &'a [DraftStep],
) -> Result<Vec<(BatchCall<'a>, T)>, AskError> {
    let (capability, mut calls) = (T::CAPABILITY, Vec::new());
    for (position, configured) in session.rules.plugins.iter().enumerate() {
        for target in session.sites.keys() {
            let views = drafts.iter().filter(|draft| draft.resource.target == *target).map(|draft| &draft.view);
            let wanted = |view: &&View| {
                configured.descriptor().wants(capability, view.provider, &view.name.group, &view.name.kind)
            };
            let views: Vec<_> = views.filter(wanted).collect();
            // Only the plugin can check a structured setting, and a slip must show before anything changes.
            let checks_settings = configured.has_settings && capability == Capability::Ordering;
            if !views.is_empty() || (checks_settings && configured.descriptor().capabilities.contains(&capability)) {
                let (waivers, ids) = (&session.waivers, OnceLock::new());
                calls.push(BatchCall { waivers, capability, position, configured, target, views, ids });
            }
        }
    }
    let call_with = |call: &BatchCall, related: &[Related]| {
        let context = &session.sites[call.target].contexts[call.position];
        call.configured.ask::<T>(context, Batch { resources: &call.views, related })
    };
    // Most plugins answer at once, so the first round runs side by side.
    let first_replies: Vec<_> = calls.par_iter().map(|call| call_with(call, &[])).collect();
    let mut answers = Vec::new();
    for (call, reply) in calls.into_iter().zip(first_replies) {
        let answer = match reply? {
            Reply::Answer(answer) => answer,
            Reply::Ask(queries) => {
                let round = |_: &Context, related: &[Related]| match related {
                    [] => Ok(Reply::Ask(queries.clone())),
                    _ => call_with(&call, related),
                };
                Judge::new(session, call.target).ask(call.position, round).await?
            }
        };
        answers.push((call, answer));
    }
    Ok(answers)
}

struct BatchCall<'a> {
    waivers: &'a Waivers,
    capability: Capability,
    position: usize,
    configured: &'a Configured,
    target: &'a Target,
    views: Vec<&'a View>,
    /// Those of `views`, once an answer names any.
    ids: OnceLock<HashSet<&'a str>>,
}

/// An item's rule and the ids that it names. A waiver for the first takes the item out; waived findings stay, to be listed as such.
type Subject<'a> = (&'a String, [Option<&'a String>; 2]);

impl BatchCall<'_> {
    fn sift_order(&self, mut order: Order) -> Result<Order, AskError> {
        fn id(node: &Node) -> Option<&String> {
            if let Node::Step(id) = node { Some(id) } else { None }
        }
        self.sift(&mut order.edges, |edge| (&edge.rule, [id(&edge.dependent), id(&edge.needs)]))?;
        self.sift(&mut order.provisions, |provision| (&provision.rule, [Some(&provision.id), None]))?;
        self.sift(&mut order.remarks, |remark| (&remark.rule, [None, Some(&remark.id)]))?;
        self.sift(&mut order.sequences, |sequence| (&sequence.rule, [None, None]))?;
        for sequence in &mut order.sequences {
            if sequence.phase == Phase::Handover {
                return Err(self.fault("a sequence cannot have the phase handover".into()));
            }
            for stage in &mut sequence.stages {
                stage.members.iter().try_for_each(|id| self.check_known(id))?;
                stage.members.retain(|id| self.configured.counts(self.waivers, &sequence.rule, id) == Ok(true));
            }
        }
        Ok(order)
    }

    /// Refuses unknown rules and ids, and takes out what is switched off or waived.
    fn sift<T>(&self, items: &mut Vec<T>, subject: impl Fn(&T) -> Subject<'_>) -> Result<(), AskError> {
        let counts = |item: &T| {
            let (rule, ids) = subject(item);
            ids.iter().flatten().try_for_each(|id| self.check_known(id))?;
            self.configured
                .counts(self.waivers, rule, ids[0].map_or("", String::as_str))
                .map_err(|text| self.fault(text))
        };
        let mut counts = items.iter().map(counts).collect::<Result<Vec<_>, _>>()?.into_iter();
        items.retain(|_| counts.next() == Some(true));
        Ok(())
    }

    fn check_known(&self, id: &str) -> Result<(), AskError> {
        if self.ids.get_or_init(|| self.views.iter().map(|view| view.id.as_str()).collect()).contains(id) {
            return Ok(());
        }
        Err(self.fault(format!("it named the unknown step {id:?}; what it was not given is reached by a key")))
    }

    fn fault(&self, message: String) -> AskError {
        self.configured.fault(self.capability.name(), message).into()
    }
}

/// Each plugin's remark as a finding, in the order of the resources.
pub(super) fn findings(drafts: &[DraftStep], remarks: Vec<(String, Remark)>) -> Vec<Finding> {
    let mut by_id = HashMap::<_, Vec<_>>::new();
    for (plugin, remark) in remarks {
        by_id.entry(remark.id.clone()).or_default().push((plugin, remark));
    }
    let mut findings = Vec::new();
    for DraftStep { resource, .. } in drafts {
        for (plugin, Remark { id, level, rule, message, field }) in by_id.remove(&resource.id).unwrap_or_default() {
            let why = Why {
                rule: format!("{plugin}/{rule}").into(),
                reason: message,
                origin: resource.origin.clone(),
                field,
            };
            findings.push(Finding { id, level, why });
        }
    }
    findings
}

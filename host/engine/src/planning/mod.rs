//! From surveyed resources to a plan: handling first, then deletion, then ordering and policy.

mod batch;
mod host_rules;
mod input_needs;
pub(crate) mod losses;
mod remedies;
mod removals;
mod twins;
pub(crate) mod updates;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use orchestrate_core::backend::{Handling, Ownership, Provided};
use orchestrate_core::directives::Directives;
use orchestrate_core::link::{self, Contribution, HOST};
use orchestrate_core::rules::{Instruction, Operation, Treatment, View};
use orchestrate_core::{Action, Directory, Finding, Intent, Plan, Problem, Resource, Step, Target, Why};
use rayon::prelude::*;

pub(crate) use self::updates::DryRuns;
use crate::ruleset::suggestion;
use crate::session::Session;
use crate::taken::plugin_of;

/// A step in the making.
pub(crate) struct DraftStep {
    pub resource: Resource,
    pub view: View,
    directives: Directives,
    instructions: Vec<Instruction>,
    pub action: Action,
    note: Option<Why>,
    losses: Vec<String>,
    stays_member: bool,
    has_twin: bool,
    /// The id of the deletion that brought this one along.
    parent: Option<String>,
}

impl Session {
    /// Plans the session's resources. A denying finding does not fail it: see [`Plan::findings`].
    pub async fn plan(&mut self) -> Result<Plan, Vec<Problem>> {
        let mut drafts = self.draft().await?;
        let mut reviews = removals::review_removals(self, &mut drafts).await?;
        let mut contributions = batch::gather_orders(self, &drafts).await?;
        contributions.extend(host_rules::contributions(&drafts));
        input_needs::add(&drafts, self.scope.operation, &mut contributions);
        let mut findings = self.findings_of(&drafts, &mut contributions);
        if self.scope.operation == Operation::Apply {
            findings.extend(batch::gather_findings(self, &drafts).await?);
        }
        let waived = self.take_waived(&mut findings);
        if self.scope.operation == Operation::Observe {
            // Nothing is started, so nothing waits to start.
            contributions.iter_mut().for_each(host_rules::keep_readiness_only);
        }
        host_rules::add_outsiders(self, &mut drafts, &contributions).await?;

        let slips = self.find_slips(&Vec::from_iter(drafts.iter().map(|draft| &draft.resource)), &contributions);
        self.sort_out(slips)?;

        let provided = provided(&drafts, &contributions);
        let options = link::Options { operation: self.scope.operation, keep_order: self.scope.keep_order };
        let steps = drafts.into_par_iter().map(|draft| draft.into_step(self)).collect();
        let mut plan = link::link(steps, contributions, options).map_err(|mut problems| {
            problems.extend(findings.iter().map(Problem::from));
            problems
        })?;
        findings.append(&mut plan.findings);
        let mut plan = Plan { provided, ..self.narrow(Plan { findings, waived, ..plan })? };
        self.sort_out(self.announce_provisions(&plan))?;
        reviews.confirm(self, &plan).await?;
        let (mut problems, mut dry_runs) = updates::review_updates(self, &mut plan).await?;
        let deletions = plan.steps.iter().filter(|step| step.action == Action::Delete);
        problems.extend(deletions.filter_map(|step| reviews.refusals.remove(&step.id)));
        problems.extend(losses::review_writes(self, &mut plan).await?);
        problems.extend(self.check_guards(&plan));
        if !self.scope.previews || problems.iter().any(Problem::is_error) {
            problems.append(&mut dry_runs.refusals);
        }
        self.sort_out(problems)?;
        self.dry_runs = dry_runs;
        Ok(plan)
    }

    /// Tells each backend of an apply what the steps bring about, and returns what is needed and will not be there.
    pub(crate) fn announce_provisions(&self, plan: &Plan) -> Vec<Problem> {
        let backends = self.backends().filter(|_| self.scope.operation == Operation::Apply);
        backends
            .flat_map(|(target, backend)| backend.check_provided(plan.provided.get(target).unwrap_or(&Provided::new())))
            .collect()
    }

    fn take_waived(&self, findings: &mut Vec<Finding>) -> Vec<(Finding, String)> {
        let excuse = |finding: &Finding| self.waivers.reason(&finding.id, &finding.why.rule).map(String::from);
        let waived = findings.extract_if(.., |finding| excuse(finding).is_some());
        waived.filter_map(|finding| excuse(&finding).map(|excuse| (finding, excuse))).collect()
    }

    /// The resources that take part, each with what the plugins' handling makes of it.
    pub(crate) async fn draft(&mut self) -> Result<Vec<DraftStep>, Vec<Problem>> {
        let resources = std::mem::take(&mut self.resources);
        let mut drafts: Vec<_> = resources.into_par_iter().map(|resource| DraftStep::new(resource, self)).collect();
        removals::note_leaving(self, &drafts);
        batch::gather_treatments(self, &mut drafts).await?;
        self.warnings.extend(drafts.iter().flat_map(DraftStep::warnings));
        let operation = self.scope.operation;
        drafts.retain_mut(|draft| draft.settle_action(operation));
        twins::settle(&mut drafts)?;
        Ok(drafts)
    }

    fn findings_of(&self, drafts: &[DraftStep], contributions: &mut [Contribution]) -> Vec<Finding> {
        let remarks = contributions.iter_mut().flat_map(|each| {
            let plugin = each.plugin.clone();
            std::mem::take(&mut each.order.remarks).into_iter().map(move |remark| (plugin.clone(), remark))
        });
        batch::findings(drafts, remarks.collect())
    }

    fn narrow(&self, plan: Plan) -> Result<Plan, Vec<Problem>> {
        if self.scope.only.is_empty() {
            return Ok(plan);
        }
        let (positions, resources): (Vec<_>, Vec<_>) =
            plan.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.resource.as_deref()?))).unzip();
        let directory = Directory::new(resources.iter().copied());
        let (mut wanted, mut problems) = (Vec::new(), Vec::new());
        for id in &self.scope.only {
            let found = directory.named(id, None);
            if let Some([first, second]) = directory.rivals(&found) {
                let (first, second) = (&resources[first].id, &resources[second].id);
                problems.push(Problem::error(format!("--only {id} could mean {first} or {second}")));
            } else if found.is_empty() {
                let hint = suggestion(id, resources.iter().map(|resource| resource.id.as_str()));
                problems.push(Problem { hint, ..Problem::error(format!("--only {id}: there is no such step")) });
            }
            wanted.extend(found.into_iter().map(|found| positions[found]));
        }
        if problems.is_empty() { Ok(plan.only(&wanted)) } else { Err(problems) }
    }
}

/// What the resources that are to be there provide, by target.
fn provided(drafts: &[DraftStep], contributions: &[Contribution]) -> BTreeMap<Target, Provided> {
    let present = drafts.iter().map(|draft| &draft.resource).filter(|resource| resource.intent == Intent::Present);
    let names: HashMap<_, _> = present.map(|resource| (&resource.id, &resource.name)).collect();
    let mut provided = BTreeMap::<_, Provided>::new();
    for Contribution { target, order, .. } in contributions {
        let keys = provided.entry(target.clone()).or_default();
        for (provision, name) in order.provisions.iter().filter_map(|it| Some((it, *names.get(&it.id)?))) {
            keys.entry(provision.key.clone()).or_default().push(name.clone());
        }
    }
    provided
}

impl DraftStep {
    fn new(resource: Resource, session: &Session) -> Self {
        Self {
            view: View::of(&resource, &session.secrets),
            // The input's were checked when the session opened, and a live object's cannot be mended now.
            directives: Directives::of(&resource, &mut Vec::new()),
            instructions: Vec::new(),
            action: if resource.intent == Intent::Present { Action::Apply } else { Action::Delete },
            note: None,
            losses: Vec::new(),
            stays_member: false,
            has_twin: false,
            parent: None,
            resource,
        }
    }

    fn has(&self, treatment: Treatment) -> bool {
        self.instructions.iter().any(|each| each.treatment == treatment)
    }

    fn warnings(&self) -> impl Iterator<Item = Problem> {
        self.instructions.iter().filter(|each| each.treatment == Treatment::Warn).map(
            |Instruction { rule, reason, .. }| {
                let Resource { id, origin, .. } = &self.resource;
                Problem::warning(format!("{id}: {reason} [{rule}]")).at(origin.clone()).without_snippet()
            },
        )
    }

    /// Whether it takes part in the run at all.
    fn settle_action(&mut self, operation: Operation) -> bool {
        let is_present = self.resource.intent == Intent::Present;
        let is_delete_hook = self.has(Treatment::OnDelete) && self.resource.desired.is_some();
        match operation {
            _ if self.has(Treatment::Skip) => return false,
            _ if self.has(Treatment::AwaitOnly) && !is_present => return false,
            _ if self.has(Treatment::AwaitOnly) => self.action = Action::Wait,
            _ if is_delete_hook && (operation == Operation::Delete || self.resource.intent == Intent::Pruned) => {
                (self.resource.intent, self.view.intent, self.action) =
                    (Intent::Present, Intent::Present, Action::Apply);
            }
            _ if is_delete_hook => return false,
            Operation::Observe if !is_present => return false,
            Operation::Observe if self.has(Treatment::RemoveOnSuccess) && self.resource.live.is_none() => return false,
            Operation::Observe => self.action = Action::Wait,
            Operation::Apply | Operation::Delete => {}
        }
        true
    }

    fn host_note(&self, rule: &str, reason: String) -> Why {
        Why { rule: format!("{HOST}/{rule}").into(), reason, origin: self.resource.origin.clone(), field: None }
    }

    pub(crate) fn into_step(self, session: &Session) -> Step {
        let (is_hook, is_delete_hook) = (self.has(Treatment::Hook), self.has(Treatment::OnDelete));
        let Self { resource, directives, instructions, action, mut note, losses, stays_member, has_twin, .. } = self;
        let is_claimed = || {
            let backend = session.sites[&resource.target].backend.as_ref();
            backend.zip(resource.live.as_ref()).is_some_and(|(backend, live)| backend.keeps(&resource, live).is_some())
        };
        let may_delete = || action == Action::Apply && !directives.keep && !is_claimed();
        let mut handling = Handling {
            replaceable: directives.recreate,
            leave_fields: directives.leave_fields.clone(),
            ..Handling::default()
        };
        for Instruction { treatment, rule, reason, .. } in instructions {
            match treatment {
                Treatment::CreateOnly => handling.create_only = true,
                Treatment::Recreate => handling.recreate = may_delete(),
                Treatment::Replaceable => handling.replaceable = true,
                Treatment::RemoveOnSuccess => handling.remove_on_success = may_delete(),
                Treatment::RemoveOnFailure => handling.remove_on_failure = may_delete(),
                Treatment::NoWait => handling.no_wait = true,
                Treatment::MayRequest => handling.may_request = action == Action::Apply,
                Treatment::ReviewUpdate => handling.update_reviewers.push(plugin_of(&rule).into()),
                Treatment::LeaveFields(fields) => handling.leave_fields.extend(fields),
                Treatment::FieldRules(rules) => handling.field_rules.extend(rules),
                Treatment::Foreign(marks) if action == Action::Apply => {
                    handling.ownership =
                        if session.scope.adopt { Ownership::Adopted(marks) } else { Ownership::Foreign };
                    note = Some(Why { rule: rule.into(), reason, origin: resource.origin.clone(), field: None });
                }
                Treatment::Foreign(_)
                | Treatment::Hook
                | Treatment::Warn
                | Treatment::Skip
                | Treatment::AwaitOnly
                | Treatment::OnDelete => {}
            }
        }
        if handling.ownership == Ownership::Foreign {
            (handling.recreate, handling.remove_on_success, handling.remove_on_failure) = (false, false, false);
        }
        handling.may_request &=
            handling.ownership != Ownership::Foreign && !(handling.create_only && resource.live.is_some());
        let (timeout, note) = (directives.timeout, note.map(Arc::new));
        Step {
            handling,
            timeout,
            note,
            losses,
            stays_member,
            is_hook,
            is_delete_hook: is_delete_hook && action == Action::Apply,
            has_twin,
            ..Step::new(Arc::new(resource), action)
        }
    }
}

//! The plans of a rehearsal, which are made once and then run under each seed.

use std::future::pending;
use std::sync::Arc;

use orchestrate_core::backend::{Refusal, Simulation};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Event, EventKind, Plan, Problem, Resource, Secrets};
use orchestrate_engine::{Connectors, Ruleset, RunOptions, Scope, Session};

use super::incident::{Incident, incidents};
use crate::app::virtual_runtime;

/// What all runs have in common.
pub(super) struct Stage<'a> {
    pub rules: Arc<Ruleset>,
    pub secrets: Secrets,
    pub options: RunOptions,
    pub simulators: &'a (dyn Fn(Simulation) -> Connectors + Sync),
}

/// One command of a run.
pub(super) struct Act {
    pub scope: Scope,
    pub resources: Vec<Resource>,
    /// It only puts in place what the next act is to delete, so its order is nobody's concern.
    pub is_setup: bool,
}

pub(super) struct Script<'a> {
    stage: Stage<'a>,
    acts: Vec<(Act, Plan)>,
    /// How many resources the simulators have no model of.
    pub assumed: usize,
}

impl<'a> Script<'a> {
    /// Plans each act on what the acts before it left, under typical timing, and returns what went wrong there.
    /// The script ends with the first act that fails even then.
    pub fn plan(
        stage: Stage<'a>,
        acts: Vec<Act>,
        mut review: impl FnMut(&Plan, Vec<Problem>) -> Result<(), Vec<Problem>>,
    ) -> Result<(Self, Vec<Incident>), Vec<Problem>> {
        let mut planned = Vec::new();
        let (incidents, assumed) = in_virtual_time(async {
            let mut run = Rehearsal::new(&stage, None);
            for act in acts {
                let mut session = run.open(&act).await?;
                let plan = session.plan().await?;
                if !act.is_setup {
                    review(&plan, session.take_warnings())?;
                }
                let succeeded = run.perform(&session, &act, &plan).await?;
                planned.push((act, plan));
                if !succeeded {
                    break;
                }
            }
            let reports = run.connectors.values().filter_map(|connector| connector.simulation());
            Ok((run.incidents, reports.map(|report| report.assumed).sum()))
        })?;
        Ok((Self { stage, acts: planned, assumed }, incidents))
    }

    pub fn run(&self, seed: u64) -> Result<Vec<Incident>, Vec<Problem>> {
        in_virtual_time(async {
            let mut run = Rehearsal::new(&self.stage, Some(seed));
            for (act, plan) in &self.acts {
                let session = run.open(act).await?;
                if !run.perform(&session, act, plan).await? {
                    break;
                }
            }
            Ok(run.incidents)
        })
    }

    pub fn plan_of(&self, operation: Operation) -> Option<&Plan> {
        self.acts.iter().find(|(act, _)| !act.is_setup && act.scope.operation == operation).map(|(_, plan)| plan)
    }
}

struct Rehearsal<'a> {
    stage: &'a Stage<'a>,
    connectors: Connectors,
    incidents: Vec<Incident>,
    /// A simulator reports all refusals since it was made, so these are the ones of earlier acts.
    earlier: Vec<Refusal>,
}

impl<'a> Rehearsal<'a> {
    fn new(stage: &'a Stage<'a>, seed: Option<u64>) -> Self {
        Self { stage, connectors: (stage.simulators)(Simulation { seed }), incidents: Vec::new(), earlier: Vec::new() }
    }

    async fn open(&self, act: &Act) -> Result<Session, Vec<Problem>> {
        let Stage { rules, secrets, .. } = self.stage;
        Session::open(rules.clone(), secrets.clone(), act.scope.clone(), act.resources.clone(), Some(&self.connectors))
            .await
    }

    /// Whether every step came to a good end.
    async fn perform(&mut self, session: &Session, act: &Act, plan: &Plan) -> Result<bool, Vec<Problem>> {
        let mut failures = Vec::new();
        let keep_failures = |event: Event| {
            if event.kind == EventKind::Failed {
                failures.push(event);
            }
        };
        let summary = session.run(plan, &self.stage.options, keep_failures, pending()).await.map_err(|it| vec![it])?;
        if summary.plugin_failed {
            let problem = |event: Event| format!("{}: {}", plan.steps[event.step].id, event.message);
            return Err(failures.into_iter().take(1).map(problem).map(Problem::error).collect());
        }
        if summary.problems.iter().any(Problem::is_error) {
            return Err(summary.problems);
        }
        let reports = self.connectors.values().filter_map(|connector| connector.simulation());
        let mut refusals: Vec<_> = reports.flat_map(|report| report.refusals).collect();
        refusals
            .retain(|new| !self.earlier.iter().any(|old| (&old.subject, &old.awaited) == (&new.subject, &new.awaited)));
        if !act.is_setup || !failures.is_empty() {
            self.incidents.extend(incidents(act.scope.operation, plan, &refusals, &failures));
        }
        self.earlier.extend(refusals);
        Ok(failures.is_empty())
    }
}

/// A runtime for each run, so that nothing of one is left to disturb the next.
fn in_virtual_time<T>(run: impl Future<Output = Result<T, Vec<Problem>>>) -> Result<T, Vec<Problem>> {
    virtual_runtime().map_err(|problem| vec![problem])?.block_on(run)
}

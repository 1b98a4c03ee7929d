//! Many simulated runs of apply and delete, each under its own random timing. Their plans are made once.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::rules::Operation;
use orchestrate_core::simulation::{Refusal, Simulation, Simulators};
use orchestrate_core::{Event, EventKind, Plan, Problem, Resource, Secrets};
use rayon::prelude::*;

use super::incident::{Incident, Tally, incidents};
use super::memo::Memo;
use super::staging::{staging, virtual_runtime};
use crate::{Ruleset, RunOptions, Scope, Session};

/// Runs are tallied a batch at a time, in the order of their seeds.
const BATCH: usize = 1_000;

/// What all runs have in common.
pub struct Stage<'a> {
    pub rules: Arc<Ruleset>,
    pub secrets: Secrets,
    /// The virtual time after which a step counts as stuck.
    pub timeout: Duration,
    pub simulators: &'a (dyn Fn(Simulation) -> Simulators + Sync),
}

/// One command of a run.
struct Act {
    scope: Scope,
    resources: Vec<Resource>,
    /// It only puts in place what the next act is to delete, so its order is nobody's concern.
    is_setup: bool,
}

/// What is marked absent is deployed first, so that the apply has something to delete.
fn acts(apply: Scope, resources: Vec<Resource>) -> Vec<Act> {
    let setup = staging(&apply, &resources).map(|(scope, resources)| Act { scope, resources, is_setup: true });
    let delete = Scope { operation: Operation::Delete, targets: Vec::new(), ..apply.clone() };
    let own = [apply, delete].map(|scope| Act { scope, resources: resources.clone(), is_setup: false });
    setup.into_iter().chain(own).collect()
}

pub struct Rehearsal<'a> {
    stage: Stage<'a>,
    acts: Vec<(Act, Plan)>,
    /// What went wrong under typical timing.
    typical: Vec<Incident>,
    /// How many resources the simulators have no model of.
    pub assumed: usize,
}

impl<'a> Rehearsal<'a> {
    /// Plans each act on what the acts before it left, under typical timing, and ends with the first that fails even
    /// then. `review` sees each plan with its warnings.
    pub fn plan(
        stage: Stage<'a>,
        apply: Scope,
        resources: Vec<Resource>,
        mut review: impl FnMut(&Plan, Vec<Problem>) -> Result<(), Vec<Problem>>,
    ) -> Result<Self, Vec<Problem>> {
        let stage = Stage { rules: Arc::new(Ruleset::clone(&stage.rules).wrapped(Memo::around)), ..stage };
        let mut planned = Vec::new();
        let (typical, assumed) = in_virtual_time(async {
            let mut trial = Trial::new(&stage, None);
            for act in acts(apply, resources) {
                let mut session = trial.open(&act).await?;
                let plan = session.plan().await?;
                if !act.is_setup {
                    review(&plan, session.take_warnings())?;
                }
                let succeeded = trial.perform(&session, &act, &plan).await?;
                planned.push((act, plan));
                if !succeeded {
                    break;
                }
            }
            Ok((trial.incidents, trial.simulators.report().assumed))
        })?;
        Ok(Self { stage, acts: planned, typical, assumed })
    }

    pub fn run(&self, first_seed: u64, runs: u32) -> Result<Tally, Vec<Problem>> {
        let mut tally = Tally::default();
        tally.add(None, self.typical.clone());
        for first in (0..runs).step_by(BATCH) {
            let seeds = (first..runs).into_par_iter().take(BATCH).map(|run| first_seed.wrapping_add(run.into()));
            for (seed, incidents) in seeds.map(|seed| (seed, self.run_one(seed))).collect::<Vec<_>>() {
                tally.add(Some(seed), incidents?);
            }
        }
        Ok(tally)
    }

    fn run_one(&self, seed: u64) -> Result<Vec<Incident>, Vec<Problem>> {
        in_virtual_time(async {
            let mut trial = Trial::new(&self.stage, Some(seed));
            for (act, plan) in &self.acts {
                let session = trial.open(act).await?;
                if !trial.perform(&session, act, plan).await? {
                    break;
                }
            }
            Ok(trial.incidents)
        })
    }

    pub fn plan_of(&self, operation: Operation) -> Option<&Plan> {
        self.acts.iter().find(|(act, _)| !act.is_setup && act.scope.operation == operation).map(|(_, plan)| plan)
    }
}

/// The run of one seed.
struct Trial<'a> {
    stage: &'a Stage<'a>,
    simulators: Simulators,
    incidents: Vec<Incident>,
    /// A simulator reports all refusals since it was made, so these are the ones of earlier acts.
    earlier: Vec<Refusal>,
}

impl<'a> Trial<'a> {
    fn new(stage: &'a Stage<'a>, seed: Option<u64>) -> Self {
        Self { stage, simulators: (stage.simulators)(Simulation { seed }), incidents: Vec::new(), earlier: Vec::new() }
    }

    async fn open(&self, act: &Act) -> Result<Session, Vec<Problem>> {
        let Stage { rules, secrets, .. } = self.stage;
        Session::open(
            rules.clone(),
            secrets.clone(),
            act.scope.clone(),
            act.resources.clone(),
            Some(&self.simulators.connectors()),
        )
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
        let options =
            RunOptions { timeout: self.stage.timeout, diagnose: false, is_simulated: true, ..RunOptions::default() };
        let summary = session.run(plan, &options, keep_failures, pending()).await.map_err(|it| vec![it])?;
        if summary.plugin_failed {
            let problem = |event: Event| format!("{}: {}", plan.steps[event.step].id, event.message);
            return Err(failures.into_iter().take(1).map(problem).map(Problem::error).collect());
        }
        if summary.problems.iter().any(Problem::is_error) {
            return Err(summary.problems);
        }
        let mut refusals = self.simulators.report().refusals;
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

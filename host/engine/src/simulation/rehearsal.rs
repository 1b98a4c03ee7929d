//! Many simulated runs of apply and delete, each under its own random timing.

use std::collections::{HashMap, HashSet};
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orchestrate_core::rules::{Decision, Operation};
use orchestrate_core::simulation::{Refusal, Simulation, Simulators};
use orchestrate_core::{Action, Event, EventKind, Plan, Problem, Resource, Secrets, Step};
use rayon::prelude::*;

use super::incident::{Harm, Incident, Tally, incidents};
use super::memo::Memo;
use super::staging::{staging, virtual_runtime};
use crate::{Objection, OnRefusal, Ruleset, RunOptions, Scope, Session};

/// Runs are tallied a batch at a time, in the order of their seeds.
const BATCH: usize = 1_000;

/// What all runs have in common.
pub struct Stage<'a> {
    pub rules: Arc<Ruleset>,
    pub secrets: Secrets,
    /// The virtual time after which a step counts as stuck.
    pub timeout: Duration,
    /// What an upgrade destroys along with a resource is no fault.
    pub allows_losses: bool,
    pub simulators: &'a (dyn Fn(Simulation) -> Simulators + Sync),
}

/// What each run does.
pub struct Script {
    pub apply: Scope,
    pub resources: Vec<Resource>,
    /// An earlier input, which is deployed first.
    pub earlier: Option<(Scope, Vec<Resource>)>,
    /// Each run ends by deleting the input.
    pub deletes: bool,
}

/// One command of a run.
struct Act {
    rules: Arc<Ruleset>,
    scope: Scope,
    resources: Vec<Resource>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It only puts in place what the next act starts from, so its order is nobody's concern.
    Setup,
    /// An apply onto a state that the user gave. What is refused here would be refused for real.
    Upgrade,
    Plain,
}

impl Script {
    /// With no earlier state, what is marked absent is deployed first, so that the apply has something to delete.
    fn acts(self, rules: &Ruleset) -> Vec<Act> {
        let start = SystemTime::now();
        let remembering = || Arc::new(rules.clone().wrapped(|plugin| Memo::around(plugin, start)));
        let act = |rules, scope, resources, role| {
            // An upgrade is planned as a real one is, where a refusal counts only for what nothing else keeps.
            let on_refusal = if role == Role::Upgrade { OnRefusal::Defer } else { OnRefusal::Keep };
            Act { rules, scope: Scope { on_refusal, start: Some(start), ..scope }, resources, role }
        };
        let Self { apply, resources, earlier, deletes } = self;
        let role = if earlier.is_some() || apply.observed.is_some() { Role::Upgrade } else { Role::Plain };
        let setup = earlier.or_else(|| staging(&apply, &resources));
        let mut acts =
            Vec::from_iter(setup.map(|(scope, resources)| act(remembering(), scope, resources, Role::Setup)));
        let delete = Scope { operation: Operation::Delete, targets: Vec::new(), prune: false, ..apply.clone() };
        let rules = remembering();
        acts.push(act(rules.clone(), apply, resources.clone(), role));
        acts.extend(deletes.then(|| act(rules, delete, resources, Role::Plain)));
        acts
    }
}

#[derive(Clone)]
struct Planned {
    plan: Plan,
    /// What the rules refused meanwhile.
    refused: Vec<Objection>,
    /// It holds whatever the timing of the acts before it was.
    is_reusable: bool,
}

impl Planned {
    async fn new(session: &mut Session, act: &Act) -> Result<Self, Vec<Problem>> {
        let is_reusable = is_all_declared(session);
        let plan = session.plan().await?;
        let mut refused = refused(session);
        if act.role == Role::Upgrade {
            let changes = plan.steps.iter().filter(|step| matches!(step.action, Action::Delete | Action::Apply));
            let changed: HashSet<_> = changes.map(|step| &step.id).collect();
            refused.retain(|it| changed.contains(&it.id));
        }
        Ok(Self { plan, refused, is_reusable })
    }

    /// The same steps, about what this session found. A backend takes a thing with another id for somebody else's.
    fn onto(&self, session: &Session) -> Self {
        let found: HashMap<_, _> = session.resources.iter().map(|it| (&it.id, &it.live)).collect();
        let mut planned = self.clone();
        for resource in planned.plan.steps.iter_mut().filter_map(|step| step.resource.as_mut()) {
            if let Some(&live) = found.get(&resource.id).filter(|live| ***live != resource.live) {
                Arc::make_mut(resource).live.clone_from(live);
            }
        }
        planned
    }
}

/// What the input does not declare may have been numbered as it was made, and so be another thing in each run.
fn is_all_declared(session: &Session) -> bool {
    session.resources.iter().all(|resource| resource.desired.is_some())
}

pub struct Rehearsal<'a> {
    stage: Stage<'a>,
    /// Each with its plan under typical timing.
    acts: Vec<(Act, Planned)>,
    /// What went wrong under typical timing.
    typical: Vec<Incident>,
    /// The deletions that rules refused under typical timing, where that is no fault of the input.
    pub guarded: Vec<(Operation, Objection)>,
    /// How many resources the simulators have no model of.
    pub assumed: usize,
}

impl<'a> Rehearsal<'a> {
    /// Plans each act on what the acts before it left, under typical timing, and ends with the first that fails even
    /// then. `review` sees each plan with its warnings.
    pub fn plan(
        stage: Stage<'a>,
        script: Script,
        mut review: impl FnMut(Operation, &Plan, Vec<Problem>) -> Result<(), Vec<Problem>>,
    ) -> Result<Self, Vec<Problem>> {
        let mut acts = Vec::new();
        let (typical, guarded, assumed) = in_virtual_time(async {
            let mut trial = Trial::new(&stage, None);
            for act in script.acts(&stage.rules) {
                let mut session = trial.open(&act).await?;
                let planned = Planned::new(&mut session, &act).await?;
                if act.role != Role::Setup {
                    review(act.scope.operation, &planned.plan, session.take_warnings())?;
                }
                let succeeded = trial.perform(&session, &act, &planned).await?;
                acts.push((act, planned));
                if !succeeded {
                    break;
                }
            }
            Ok((trial.incidents, trial.guarded, trial.simulators.report().assumed))
        })?;
        Ok(Self { stage, acts, typical, guarded, assumed })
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
            for (act, typical) in &self.acts {
                let mut session = trial.open(act).await?;
                let planned = match typical.is_reusable && is_all_declared(&session) {
                    true => typical.onto(&session),
                    false => Planned::new(&mut session, act).await?,
                };
                if !trial.perform(&session, act, &planned).await? {
                    break;
                }
            }
            Ok(trial.incidents)
        })
    }

    pub fn plan_of(&self, operation: Operation) -> Option<&Plan> {
        self.plan_where(|act| act.role != Role::Setup && act.scope.operation == operation)
    }

    /// None unless the user gave a state to start from.
    pub fn upgrade(&self) -> Option<&Plan> {
        self.plan_where(|act| act.role == Role::Upgrade)
    }

    fn plan_where(&self, wanted: impl Fn(&Act) -> bool) -> Option<&Plan> {
        self.acts.iter().find(|(act, ..)| wanted(act)).map(|(_, planned)| &planned.plan)
    }
}

fn loss(step: &Step) -> Incident {
    let message = format!("it destroys {}", step.losses.join("; "));
    Incident { operation: Operation::Apply, harm: Harm::Loss, step: step.id.clone(), edge: None, message }
}

fn refused(session: &Session) -> Vec<Objection> {
    session.take_objections().into_iter().filter(|it| it.decision == Decision::Refuse).collect()
}

/// The run of one seed.
struct Trial<'a> {
    stage: &'a Stage<'a>,
    simulators: Simulators,
    incidents: Vec<Incident>,
    guarded: Vec<(Operation, Objection)>,
    /// A simulator reports all refusals since it was made, so these are the ones of earlier acts.
    earlier: Vec<Refusal>,
}

impl<'a> Trial<'a> {
    fn new(stage: &'a Stage<'a>, seed: Option<u64>) -> Self {
        let (incidents, guarded, earlier) = Default::default();
        Self { stage, simulators: (stage.simulators)(Simulation { seed }), incidents, guarded, earlier }
    }

    async fn open(&self, act: &Act) -> Result<Session, Vec<Problem>> {
        Session::open(
            act.rules.clone(),
            self.stage.secrets.clone(),
            act.scope.clone(),
            act.resources.clone(),
            Some(&self.simulators.connectors()),
        )
        .await
    }

    /// Whether every step came to a good end.
    async fn perform(&mut self, session: &Session, act: &Act, planned: &Planned) -> Result<bool, Vec<Problem>> {
        let Planned { plan, refused: planned, .. } = planned;
        let mut failures = Vec::new();
        let keep_failures = |event: Event| {
            if event.kind == EventKind::Failed {
                failures.push(event);
            }
        };
        let options = RunOptions {
            timeout: self.stage.timeout,
            is_agreed: true,
            diagnose: false,
            is_simulated: true,
            ..RunOptions::default()
        };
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
        if act.role != Role::Setup || !failures.is_empty() {
            self.incidents.extend(incidents(act.scope.operation, plan, &refusals, &failures));
        }
        self.earlier.extend(refusals);
        let (operation, mut objections) = (act.scope.operation, planned.to_vec());
        objections.extend(refused(session).into_iter().filter(|it| planned.iter().all(|known| known.id != it.id)));
        if act.role == Role::Upgrade && !self.stage.allows_losses {
            let is_made = |step: &&Step| step.destroys() && objections.iter().all(|it| it.id != step.id);
            self.incidents.extend(plan.steps.iter().filter(|step| !step.losses.is_empty()).filter(is_made).map(loss));
        }
        for objection in objections {
            match act.role {
                Role::Setup => {}
                Role::Plain => self.guarded.push((operation, objection)),
                Role::Upgrade => {
                    let is_update = plan.steps.iter().any(|it| it.action == Action::Apply && it.id == objection.id);
                    let verb = if is_update { "updated" } else { "deleted" };
                    let message = format!("it cannot be {verb}: {} [{}]", objection.reason, objection.rule);
                    self.incidents.push(Incident {
                        operation,
                        harm: Harm::Guard,
                        step: objection.id,
                        edge: None,
                        message,
                    });
                }
            }
        }
        Ok(failures.is_empty())
    }
}

/// A runtime for each run, so that nothing of one is left to disturb the next.
fn in_virtual_time<T>(run: impl Future<Output = Result<T, Vec<Problem>>>) -> Result<T, Vec<Problem>> {
    virtual_runtime().map_err(|problem| vec![problem])?.block_on(run)
}

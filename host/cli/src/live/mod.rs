//! Prepares a command that has backends, real or simulated.

mod recalled;

use std::collections::BTreeSet;
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::backend::Simulation;
use orchestrate_core::directives::{Directives, ENSURE, PREFIX};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Intent, Plan, Problem, Resource, Target};
use orchestrate_engine::{Connectors, Ruleset, RunOptions, Scope, Session};
use tokio::runtime::Runtime;

use crate::app::{App, no_input, real_runtime, virtual_runtime};
use crate::args::{BackendArgs, InputArgs};
use crate::connect::{self, JUJU, KUBERNETES};
use crate::destination::{Elsewhere, check_juju};
use crate::failure::Failure;
use crate::inputs::{self, Inputs};
use crate::read::Gaps;

/// All that is read and loaded, before the first request.
pub(crate) struct Live<'a> {
    app: &'a App,
    pub runtime: Runtime,
    pub connectors: Connectors,
    pub rules: Arc<Ruleset>,
    pub scope: Scope,
    resources: Vec<Resource>,
    /// What the input wants said after an apply.
    pub notes: Vec<String>,
    gaps: Gaps,
    elsewhere: Option<Elsewhere>,
    is_simulated: bool,
    /// The targets that the resources are on.
    pub homes: Vec<Target>,
    pub has_driven: bool,
}

impl<'a> Live<'a> {
    /// `scope.application` is the name that the user gave, if any. With that and no files, a delete or a look goes
    /// by the record.
    pub fn new(
        app: &'a App,
        paths: &[PathBuf],
        input: &InputArgs,
        backend: &BackendArgs,
        scope: Scope,
    ) -> Result<Self, Failure> {
        let inputs = inputs::resolve(&app.config, paths, input, Some(backend))?;
        let has_no_paths = paths.is_empty() && input.files.is_empty();
        let is_projects = |name: &String| !inputs.each.is_empty() && app.config.name.as_ref() == Some(name);
        match (scope.operation, scope.application.clone(), &input.target.model) {
            (Operation::Delete, Some(name), _) if has_no_paths && !is_projects(&name) => {
                Self::of_nothing(app, &inputs, backend, scope)?.with_delete_hooks(&inputs, input)
            }
            (Operation::Observe, Some(_), _) if has_no_paths => {
                Self::of_nothing(app, &inputs, backend, scope)?.with_newest_revision(&inputs, input)
            }
            (Operation::Observe, _, Some(model)) if has_no_paths => {
                Self::of_nothing(app, &inputs, backend, Scope { targets: vec![Target::new(JUJU, model)], ..scope })
            }
            _ if inputs.each.is_empty() => Err(no_input().into()),
            _ => Self::of_files(app, &inputs, input, backend, scope),
        }
    }

    /// The rollback of `scope.application`.
    pub fn of_rollback(
        app: &'a App,
        input: &InputArgs,
        backend: &BackendArgs,
        scope: Scope,
        to: Option<u64>,
    ) -> Result<Self, Failure> {
        let inputs = inputs::resolve(&app.config, &[], input, Some(backend))?;
        let mut live = Self::of_nothing(app, &inputs, backend, scope)?;
        let history = live.history(&inputs, input)?;
        live.turn_to_rollback(history, to, input)?;
        Ok(live)
    }

    fn of_nothing(app: &'a App, inputs: &Inputs, backend: &BackendArgs, scope: Scope) -> Result<Self, Failure> {
        let simulation = backend.simulate.then(Simulation::default);
        Ok(Self {
            app,
            runtime: if backend.simulate { virtual_runtime()? } else { real_runtime()? },
            connectors: connect::connectors(backend, inputs.namespace.as_deref(), simulation, &app.secrets),
            rules: Arc::new(app.rules()?),
            scope,
            resources: Vec::new(),
            notes: Vec::new(),
            gaps: Gaps::default(),
            elsewhere: None,
            is_simulated: backend.simulate,
            homes: Vec::new(),
            has_driven: false,
        })
    }

    fn of_files(
        app: &'a App,
        inputs: &Inputs,
        input: &InputArgs,
        backend: &BackendArgs,
        mut scope: Scope,
    ) -> Result<Self, Failure> {
        let mut reading = app.read_inputs(&inputs.each)?;
        let (notes, gaps) = (std::mem::take(&mut reading.notes), Gaps::take_from(&mut reading));
        let resources = checked(app.accept(reading, &scope)?, &scope)?;
        scope.application = scope.application.or(inputs.application.clone());
        scope.targets = awaited_targets(&resources, &scope, input);
        if scope.prune && scope.application.is_none() {
            return Err(Problem::error("--prune needs --name, to know what belongs to this application").into());
        }
        let mut elsewhere = Elsewhere::of(inputs.namespace.as_deref(), &resources);
        if let Some(it) = elsewhere.take_if(|_| scope.application.is_none()) {
            app.report(vec![if scope.operation == Operation::Observe { it.warning() } else { it.error() }])?;
        }
        if !backend.simulate {
            check_juju(&resources, input.target.model.as_deref(), &app.secrets)?;
        }
        let homes = Vec::from_iter(resources.iter().map(|it| it.target.clone()).collect::<BTreeSet<_>>());
        Ok(Self { resources, homes, notes, gaps, elsewhere, ..Self::of_nothing(app, inputs, backend, scope)? })
    }

    /// Surveys the backends and plans. Findings are printed, and a denying one fails it.
    pub fn plan(&mut self) -> Result<(Session, Plan), Failure> {
        let mut session = self.open()?;
        let plan = self.plan_of(&mut session).inspect_err(|_| self.unlock(&session))?;
        Ok((session, plan))
    }

    fn plan_of(&self, session: &mut Session) -> Result<Plan, Failure> {
        let plan = self.runtime.block_on(session.plan())?;
        self.app.console.problems(&session.take_warnings());
        self.gaps.check(&plan, self.scope.prune)?;
        self.app.report(self.elsewhere.iter().filter_map(|it| it.with_record(&plan)).collect())?;
        self.app.report_findings(&plan)?;
        Ok(plan)
    }

    /// Lets other runs of the application in, however this one ended.
    pub fn unlock(&self, session: &Session) {
        self.app.console.problems(&self.runtime.block_on(session.unlock()));
    }

    /// Surveys the backends.
    pub fn open(&mut self) -> Result<Session, Failure> {
        self.stage_simulation()?;
        let resources = std::mem::take(&mut self.resources);
        let mut session = self.runtime.block_on(self.session(self.scope.clone(), resources))?;
        self.app.console.problems(&session.take_warnings());
        Ok(session)
    }

    async fn session(&self, scope: Scope, resources: Vec<Resource>) -> Result<Session, Vec<Problem>> {
        Session::open(self.rules.clone(), self.app.secrets.clone(), scope, resources, Some(&self.connectors)).await
    }

    /// A simulator starts empty, so what the run is to delete or to look at is deployed first, in silence.
    fn stage_simulation(&self) -> Result<(), Failure> {
        if !self.is_simulated {
            return Ok(());
        }
        let Some((scope, resources)) = staging(&self.scope, &self.resources) else { return Ok(()) };
        self.runtime.block_on(async {
            let mut session = self.session(scope, resources).await?;
            let plan = session.plan().await?;
            // Whatever did not come up is left for the run itself to find.
            session.run(&plan, &RunOptions { diagnose: false, ..RunOptions::default() }, drop, pending()).await?;
            Ok(())
        })
    }
}

/// Gives the resources their ids, their intents and the project's annotations, which the two functions below need.
pub(crate) fn checked(mut resources: Vec<Resource>, scope: &Scope) -> Result<Vec<Resource>, Vec<Problem>> {
    let problems = Session::check_input(&mut resources, scope);
    // Opening a session finds the warnings again.
    if problems.iter().any(Problem::is_error) { Err(problems) } else { Ok(resources) }
}

/// The apply that brings about the state from which a run of `scope` starts. None if that is the empty state.
pub(crate) fn staging(scope: &Scope, resources: &[Resource]) -> Option<(Scope, Vec<Resource>)> {
    let is_apply = scope.operation == Operation::Apply;
    let absent = resources.iter().filter(|resource| is_apply && resource.intent == Intent::Absent);
    let only: Vec<_> = absent.map(|resource| resource.id.clone()).collect();
    if resources.is_empty() || (is_apply && only.is_empty()) {
        return None;
    }
    let mut staged = Scope { operation: Operation::Apply, prune: false, only, keep_order: false, ..scope.clone() };
    staged.overrides.values_mut().for_each(|keys| drop(keys.remove(&ENSURE[PREFIX.len()..])));
    let present = |mut resource: Resource| {
        resource.annotations.remove(ENSURE);
        Resource { intent: Intent::Present, ..resource }
    };
    Some((staged, resources.iter().cloned().map(present).collect()))
}

/// The targets that hold no resource of the input, but something that one of them waits for.
pub(crate) fn awaited_targets(resources: &[Resource], scope: &Scope, input: &InputArgs) -> Vec<Target> {
    if scope.operation != Operation::Apply {
        return Vec::new();
    }
    let mut targets = Vec::new();
    for (id, _) in resources.iter().flat_map(|resource| Directives::of(resource, &mut Vec::new()).after) {
        let prefixed = id.match_indices(':').find(|(at, _)| connect::juju::has_kind_of(&id[at + 1..]));
        let (provider, named, flag) = match prefixed {
            Some((at, _)) => (JUJU, Some(&id[..at]), &None),
            None if connect::juju::has_kind_of(&id) => (JUJU, None, &input.target.model),
            None => (
                KUBERNETES,
                id.split('/').next().and_then(|head| Some(head.rsplit_once(':')?.0)),
                &input.target.context,
            ),
        };
        let target = Target::new(provider, named.or(flag.as_deref()).unwrap_or_default());
        let covers = |other: &Target| *other == target || (named.is_none() && other.provider == provider);
        if !targets.iter().any(covers) && !resources.iter().any(|resource| covers(&resource.target)) {
            targets.push(target);
        }
    }
    targets
}

//! Prepares a command that has backends, real or simulated.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::backend::Connectors;
use orchestrate_core::output::Output;
use orchestrate_core::revision::Revision;
use orchestrate_core::rules::Operation;
use orchestrate_core::simulation::Simulators;
use orchestrate_core::{Level, Plan, Problem, Resource, Target};
use orchestrate_engine::simulation::{stage, virtual_runtime};
use orchestrate_engine::{History, Ruleset, Scope, Session};
use orchestrate_provider::{Gaps, Inputs, Purpose};
use tokio::runtime::Runtime;

use crate::app::{App, real_runtime};
use crate::args::{BackendArgs, InputArgs};
use crate::by_name::{Places, choose_rollback, not_recorded};
use crate::failure::Failure;
use crate::interrupt::Interrupts;

/// All that is read and loaded, before the first request.
pub(crate) struct Live<'a> {
    app: &'a App,
    inputs: Inputs,
    pub runtime: Runtime,
    connectors: Connectors,
    pub simulators: Option<Simulators>,
    pub rules: Arc<Ruleset>,
    pub scope: Scope,
    resources: Vec<Resource>,
    /// What the input wants said after an apply.
    pub notes: Vec<String>,
    pub outputs: Vec<(String, Output)>,
    gaps: Gaps,
    /// The targets that the resources are on.
    pub homes: Vec<Target>,
    pub has_driven: bool,
    pub interrupts: Interrupts,
}

impl<'a> Live<'a> {
    /// `scope.application` is the name that the user gave, if any. With that and no files, a delete or a look goes
    /// by the record.
    pub fn new(
        app: &'a App,
        paths: &[PathBuf],
        input: &InputArgs,
        backend: &BackendArgs,
        mut scope: Scope,
    ) -> Result<Self, Failure> {
        let inputs = app.inputs(paths, input, Some(backend))?;
        if scope.application.is_some() {
            scope.application = Some(app.application(&scope.application)?);
        }
        let has_no_paths = paths.is_empty() && input.files.is_empty();
        let is_projects = |name: &String| !inputs.is_empty() && app.config.own_record().as_ref() == Some(name);
        let whole: Vec<_> =
            inputs.flagged_targets().filter(|it| inputs.traits(it.provider).shows_whole_target).collect();
        match (scope.operation, scope.application.clone()) {
            (Operation::Delete, Some(name)) if has_no_paths && !(is_projects(&name) && backend.simulate) => {
                let has_files = is_projects(&name);
                let live = Self::of_nothing(app, inputs, backend, scope.clone())?.with_delete_hooks(has_files)?;
                if !has_files || live.scope.recalled.as_ref().is_some_and(|it| it.unknown.is_empty()) {
                    return Ok(live);
                }
                // The project's files give the order and the hooks that no revision has. The record still says what goes.
                Self::of_files(app, live.inputs, backend, Scope { prune: true, ..scope })
            }
            (Operation::Observe, Some(_)) if has_no_paths => {
                Self::of_nothing(app, inputs, backend, scope)?.with_newest_revision()
            }
            (Operation::Observe, _) if has_no_paths && !whole.is_empty() => {
                Self::of_nothing(app, inputs, backend, Scope { targets: whole, ..scope })
            }
            _ => Self::of_files(app, inputs, backend, scope),
        }
    }

    /// The rollback of `scope.application`.
    pub fn of_rollback(app: &'a App, backend: &BackendArgs, scope: Scope, to: Option<u64>) -> Result<Self, Failure> {
        let mut live = Self::of_nothing(app, app.inputs(&[], &InputArgs::default(), Some(backend))?, backend, scope)?;
        live.turn_to_rollback(live.history()?, to)?;
        Ok(live)
    }

    fn of_nothing(app: &'a App, inputs: Inputs, backend: &BackendArgs, scope: Scope) -> Result<Self, Failure> {
        let scope = Scope { observed: app.observed()?.cloned(), ..scope };
        let simulators = backend.simulate.then(|| app.simulators(&inputs)).transpose()?;
        let connectors = simulators.as_ref().map_or_else(|| inputs.connectors(), Simulators::connectors);
        let runtime = if backend.simulate { virtual_runtime()? } else { real_runtime()? };
        let (rules, (resources, notes, gaps, homes, has_driven)) = (Arc::new(app.rules()?), Default::default());
        Ok(Self {
            app,
            inputs,
            runtime,
            connectors,
            simulators,
            rules,
            scope,
            resources,
            notes,
            outputs: Vec::new(),
            gaps,
            homes,
            has_driven,
            interrupts: Interrupts::default(),
        })
    }

    pub fn of_files(app: &'a App, inputs: Inputs, backend: &BackendArgs, mut scope: Scope) -> Result<Self, Failure> {
        if !backend.simulate && app.is_about_project(&inputs) {
            app.config.require_environment()?;
        }
        let mut reading = app.read_inputs(&inputs)?;
        let (notes, gaps) = (std::mem::take(&mut reading.notes), Gaps::take_from(&mut reading));
        let outputs = std::mem::take(&mut reading.outputs);
        let resources = Session::checked(app.accept(reading, &scope)?, &scope)?;
        scope.application = scope.application.or(app.project_name(&inputs));
        if scope.operation == Operation::Apply {
            scope.targets = inputs.awaited_targets(&resources);
        }
        if scope.prune && scope.application.is_none() {
            return Err(Problem::error("--prune needs --name, to know what belongs to this application").into());
        }
        if scope.application.is_none()
            && scope.operation != Operation::Observe
            && !backend.simulate
            && inputs.are_the_projects()
        {
            app.check_apart(&resources)?;
        }
        let purpose = Purpose { operation: Some(scope.operation), has_application: scope.application.is_some() };
        app.report(inputs.check_destination(&resources, purpose))?;
        app.report(app.compare_with_saved(&inputs, &resources)?)?;
        app.report(app.check_saved_record(&inputs, &scope, &resources)?)?;
        let homes = Vec::from_iter(resources.iter().map(|it| it.target.clone()).collect::<BTreeSet<_>>());
        Ok(Self { resources, homes, notes, outputs, gaps, ..Self::of_nothing(app, inputs, backend, scope)? })
    }

    /// From here on, Ctrl-C releases the locks before it ends the command.
    pub fn take_over_signals(&mut self) {
        if self.simulators.is_none() {
            let _inside = self.runtime.enter();
            self.interrupts.listen(&self.app.console, &mut self.connectors);
        }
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
        self.gaps.check(&self.inputs, &plan, self.scope.prune)?;
        self.app.report(self.inputs.check_plan(&plan))?;
        self.app.report_findings(&plan)?;
        Ok(plan)
    }

    /// Lets other runs of the application in, however this one ended.
    pub fn unlock(&self, session: &Session) {
        self.app.console.problems(&self.runtime.block_on(session.unlock()));
    }

    /// Surveys the backends.
    pub fn open(&mut self) -> Result<Session, Failure> {
        let (secrets, resources) = (&self.app.secrets, std::mem::take(&mut self.resources));
        if self.simulators.is_some() {
            self.runtime.block_on(stage(&self.rules, secrets, &self.scope, &resources, &self.connectors))?;
        }
        let opening =
            Session::open(self.rules.clone(), secrets.clone(), self.scope.clone(), resources, Some(&self.connectors));
        let mut session = self.runtime.block_on(opening)?;
        self.app.console.problems(&session.take_warnings());
        Ok(session)
    }

    pub fn name(&self) -> &str {
        self.scope.application.as_deref().unwrap_or_default()
    }

    fn places(&self) -> Result<Places, Failure> {
        self.runtime.block_on(Places::open(self.app, &self.inputs, &self.connectors))
    }

    fn history(&self) -> Result<History, Failure> {
        Ok(self.runtime.block_on(self.places()?.history(self.name()))?)
    }

    pub fn history_on(&self, targets: &[Target]) -> Result<History, Problem> {
        self.runtime.block_on(History::read(&self.connectors, targets, self.name()))
    }

    fn with_delete_hooks(mut self, has_files: bool) -> Result<Self, Failure> {
        let (history, targets) = self.runtime.block_on(self.places()?.to_delete_from(&self.inputs, self.name()))?;
        self.scope.targets = targets;
        if self.scope.targets.is_empty() {
            self.app.console.problems(&[Problem { level: Level::Warning, ..not_recorded(self.name()) }]);
        }
        let (hooks, recalled) = self.runtime.block_on(history.to_delete(&self.rules, &self.app.secrets))?;
        if !has_files && recalled.unknown.iter().any(|target| self.inputs.traits(target.provider).has_delete_hooks) {
            let problem = Problem::warning(format!("no revision of {} is stored, so no delete hook runs", self.name()));
            self.app.console.problems(&[problem.hint("if it has any, give its files")]);
        }
        (self.resources, self.scope.recalled) = (hooks, Some(recalled));
        Ok(self)
    }

    fn with_newest_revision(mut self) -> Result<Self, Failure> {
        let history = self.history()?;
        let (resources, recalled) = self.runtime.block_on(history.to_observe())?;
        (self.resources, self.scope.recalled, self.scope.targets) = (resources, Some(recalled), history.targets());
        Ok(self)
    }

    /// Makes the next plan that of a rollback, and returns the revision that it goes to.
    pub fn turn_to_rollback(&mut self, mut history: History, to: Option<u64>) -> Result<Revision, Failure> {
        let (revision, warnings) = choose_rollback(&self.inputs, &mut history, self.name(), to)?;
        let (resources, recalled) = self.runtime.block_on(history.to_restore(revision.number))?;
        self.scope =
            Scope { prune: true, adopt: false, only: Vec::new(), recalled: Some(recalled), ..self.scope.clone() };
        self.resources = Session::checked(resources, &self.scope)?;
        self.scope.targets = self.inputs.awaited_targets(&self.resources);
        (self.notes, self.outputs, self.gaps) = Default::default();
        self.app.console.note(&format!("Rolling {} back to revision {}", self.name(), revision.number));
        self.app.console.problems(&warnings);
        Ok(revision)
    }

    /// For a look by name: why the application is not ready, even if each member is.
    pub fn half_written(&self) -> Result<Option<Problem>, Problem> {
        if self.scope.recalled.is_none() {
            return Ok(None);
        }
        Ok(self.history_on(&self.scope.targets)?.half_written())
    }
}

//! Gives a run its resources from the application's revisions.

use orchestrate_core::revision::Revision;
use orchestrate_core::{Level, Problem, Target};
use orchestrate_engine::{History, Scope};

use super::{Live, awaited_targets, checked};
use crate::args::InputArgs;
use crate::by_name::{Places, choose_rollback, not_recorded};
use crate::connect::KUBERNETES;
use crate::failure::Failure;
use crate::inputs::Inputs;
use crate::read::Gaps;

impl Live<'_> {
    pub fn name(&self) -> &str {
        self.scope.application.as_deref().unwrap_or_default()
    }

    fn places(&self, inputs: &Inputs, input: &InputArgs) -> Result<Places, Failure> {
        Ok(self.runtime.block_on(Places::open(self.app, &self.connectors, &input.target, &inputs.each))?)
    }

    pub(super) fn history(&self, inputs: &Inputs, input: &InputArgs) -> Result<History, Failure> {
        Ok(self.runtime.block_on(self.places(inputs, input)?.history(self.name()))?)
    }

    pub fn history_on(&self, targets: &[Target]) -> Result<History, Problem> {
        self.runtime.block_on(History::read(&self.connectors, targets, self.name()))
    }

    pub(super) fn with_delete_hooks(mut self, inputs: &Inputs, input: &InputArgs) -> Result<Self, Failure> {
        let (history, targets) = self.runtime.block_on(self.places(inputs, input)?.to_delete_from(self.name()))?;
        self.scope.targets = targets;
        if self.scope.targets.is_empty() {
            self.app.console.problems(&[Problem { level: Level::Warning, ..not_recorded(self.name()) }]);
        }
        let (hooks, recalled) = self.runtime.block_on(history.to_delete(&self.rules, &self.app.secrets))?;
        if recalled.unknown.iter().any(|target| target.provider == KUBERNETES) {
            let problem = Problem::warning(format!("no revision of {} is stored, so no delete hook runs", self.name()));
            self.app.console.problems(&[problem.hint("if it has any, give its files")]);
        }
        (self.resources, self.scope.recalled) = (hooks, Some(recalled));
        Ok(self)
    }

    pub(super) fn with_newest_revision(mut self, inputs: &Inputs, input: &InputArgs) -> Result<Self, Failure> {
        let history = self.history(inputs, input)?;
        let (resources, recalled) = self.runtime.block_on(history.to_observe())?;
        (self.resources, self.scope.recalled, self.scope.targets) = (resources, Some(recalled), history.targets());
        Ok(self)
    }

    /// Makes the next plan that of a rollback, and returns the revision that it goes to.
    pub fn turn_to_rollback(
        &mut self,
        mut history: History,
        to: Option<u64>,
        input: &InputArgs,
    ) -> Result<Revision, Failure> {
        let (revision, warnings) = choose_rollback(&mut history, self.name(), to)?;
        let (resources, recalled) = self.runtime.block_on(history.to_restore(revision.number))?;
        self.scope =
            Scope { prune: true, adopt: false, only: Vec::new(), recalled: Some(recalled), ..self.scope.clone() };
        self.resources = checked(resources, &self.scope)?;
        self.scope.targets = awaited_targets(&self.resources, &self.scope, input);
        (self.notes, self.gaps, self.elsewhere) = (Vec::new(), Gaps::default(), None);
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

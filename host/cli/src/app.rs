//! What every command shares: the console, the secrets, the project, the input and the plugins.

use std::path::PathBuf;
use std::sync::Arc;

use orchestrate_core::rules::{Operation, Plugin};
use orchestrate_core::{Plan, Problem, Reading, Resource, Secrets};
use orchestrate_engine::{Connectors, RuleOptions, Ruleset, Scope, Session};
use tokio::runtime::{Builder, Runtime};

use crate::args::{GlobalArgs, InputArgs, SelectionArgs};
use crate::config::{Config, FILE_NAME};
use crate::destination::Elsewhere;
use crate::failure::Failure;
use crate::output::Console;
use crate::read::Input;
use crate::{inputs, plugins, read};

pub(crate) struct App {
    pub console: Console,
    pub secrets: Secrets,
    pub global: GlobalArgs,
    pub config: Config,
}

impl App {
    /// Reads `paths` and `-f`, or else the project's inputs, with no backend. Nothing is printed.
    pub fn read(&self, paths: &[PathBuf], input: &InputArgs) -> Result<Reading, Failure> {
        let inputs = inputs::resolve(&self.config, paths, input, None)?;
        let mut reading = self.read_inputs(&inputs.each)?;
        // These commands take no name, so they cannot tell whether `-n` is there for a record.
        let elsewhere = Elsewhere::of(inputs.namespace.as_deref(), &reading.resources);
        reading.problems.extend(elsewhere.filter(|_| inputs.application.is_none()).map(|it| it.warning()));
        Ok(reading)
    }

    pub fn read_inputs(&self, inputs: &[Input]) -> Result<Reading, Failure> {
        if inputs.is_empty() {
            return Err(no_input().into());
        }
        let mut reading = read::read(inputs, &self.secrets);
        if reading.resources.is_empty() && !reading.problems.iter().any(Problem::is_error) {
            // A command that failed before a pipe looks just like this, and must not lead to a prune.
            reading.problems.push(Problem::error("the input is empty: it holds no resources"));
        }
        Ok(reading)
    }

    /// The application that a command is about, where it needs one.
    pub fn application(&self, given: &Option<String>) -> Result<String, Problem> {
        let name = given.clone().or_else(|| self.config.name.clone());
        name.ok_or_else(|| {
            Problem::error("this needs the application's --name").hint("`orchestrate list` shows the names")
        })
    }

    /// Prints the warnings among `problems`, or fails with all of them if any is an error.
    pub fn report(&self, problems: Vec<Problem>) -> Result<(), Failure> {
        if problems.iter().any(Problem::is_error) {
            return Err(problems.into());
        }
        self.console.problems(&problems);
        Ok(())
    }

    pub fn plugin_request(&self) -> plugins::Request<'_> {
        let (args, configured, folder) = (&self.global.plugins, &self.config.plugins[..], self.config.folder());
        plugins::Request { args, configured, folder, reuse_instances: false }
    }

    /// The settings, disabled rules and waivers of the project and the command line.
    pub fn rule_options(&self) -> RuleOptions {
        let mut settings = self.config.settings.clone();
        for (plugin, key, value) in &self.global.settings {
            settings.entry(plugin.clone()).or_default().insert(key.clone(), value.as_str().into());
        }
        let waived = self.config.resources.iter().filter(|(_, resource)| !resource.waive.is_empty());
        RuleOptions {
            settings,
            disabled: self.config.disable_rules.iter().chain(&self.global.disabled_rules).cloned().collect(),
            waivers: waived.map(|(id, resource)| (id.clone(), resource.waive.clone())).collect(),
        }
    }

    /// Loads the run's plugins.
    pub fn rules(&self) -> Result<Ruleset, Failure> {
        self.rules_of(plugins::load(&self.console, &self.plugin_request())?)
    }

    pub fn rules_of(&self, plugins: Vec<Arc<dyn Plugin>>) -> Result<Ruleset, Failure> {
        Ok(Ruleset::new(plugins, &self.rule_options())?)
    }

    /// A scope with the project's keys for single resources.
    pub fn scope(&self, operation: Operation) -> Scope {
        let overrides = self.config.resources.iter().map(|(id, resource)| (id.clone(), resource.annotations()));
        Scope { overrides: overrides.collect(), ..Scope::new(operation) }
    }

    /// The same for the steps that the user chose.
    pub fn scope_of(&self, selection: &SelectionArgs, operation: Operation) -> Scope {
        Scope { only: selection.only.clone(), keep_order: selection.keep_order, ..self.scope(operation) }
    }

    /// Reads and plans with no backend. Warnings are printed; findings, denying ones too, are left in the plan.
    pub fn plan_offline(&self, paths: &[PathBuf], input: &InputArgs, scope: Scope) -> Result<Plan, Failure> {
        let (reading, rules) = rayon::join(|| self.read(paths, input), || self.rules());
        let (resources, rules) = (self.accept(reading?, &scope)?, Arc::new(rules?));
        Ok(virtual_runtime()?.block_on(self.plan(rules, scope, resources, None))?.1)
    }

    /// The resources of a reading that has no error. Its warnings are printed.
    pub fn accept(&self, reading: Reading, scope: &Scope) -> Result<Vec<Resource>, Failure> {
        let Reading { mut resources, mut problems, .. } = reading;
        if problems.iter().any(Problem::is_error) {
            // These would be found next, and the user should learn of every error in one run.
            problems.extend(Session::check_input(&mut resources, scope).into_iter().filter(Problem::is_error));
        }
        self.report(problems).map(|()| resources)
    }

    /// Opens a session and plans it. Warnings are printed, and findings are left in the plan.
    pub async fn plan(
        &self,
        rules: Arc<Ruleset>,
        scope: Scope,
        resources: Vec<Resource>,
        connectors: Option<&Connectors>,
    ) -> Result<(Session, Plan), Failure> {
        let mut session = Session::open(rules, self.secrets.clone(), scope, resources, connectors).await?;
        self.console.problems(&session.take_warnings());
        let plan = session.plan().await?;
        self.console.problems(&session.take_warnings());
        Ok((session, plan))
    }

    /// Prints the plan's findings, and fails if any denies.
    pub fn report_findings(&self, plan: &Plan) -> Result<(), Failure> {
        self.report(plan.findings.iter().map(Problem::from).collect())
    }
}

pub(crate) fn no_input() -> Problem {
    Problem::error("there is no input").hint(format!("give a file, a folder or -, or name the inputs in {FILE_NAME}"))
}

/// A runtime whose clock jumps to the next timer whenever nothing else can run.
pub(crate) fn virtual_runtime() -> Result<Runtime, Problem> {
    started(Builder::new_current_thread().enable_time().start_paused(true))
}

pub(crate) fn real_runtime() -> Result<Runtime, Problem> {
    started(Builder::new_multi_thread().enable_all())
}

fn started(builder: &mut Builder) -> Result<Runtime, Problem> {
    builder.build().map_err(|error| Problem::error(format!("cannot start the runtime: {error}")))
}

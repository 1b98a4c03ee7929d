//! What every command shares: the console, the secrets, the project, the input and the plugins.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::backend::Connectors;
use orchestrate_core::rules::{Operation, Plugin};
use orchestrate_core::{Plan, Problem, Reading, Resource, Secrets};
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_engine::{RuleOptions, Ruleset, Scope, Session, Waivers};
use orchestrate_plugins::Loader;
use orchestrate_provider::{Flags, Input, Inputs, Invocation, PROJECT_FILE, Providers, Purpose};
use orchestrate_sandbox::{Compiling, Sandbox};
use tokio::runtime::{Builder, Runtime};

use crate::args::{BackendArgs, GlobalArgs, InputArgs, SelectionArgs};
use crate::config::Config;
use crate::failure::Failure;
use crate::output::Console;
use crate::providers::BUNDLED;

pub(crate) struct App {
    pub console: Console,
    pub secrets: Secrets,
    pub providers: Providers,
    pub global: GlobalArgs,
    pub flags: Flags,
    pub config: Config,
    sandbox: Sandbox,
}

impl App {
    pub fn new(
        console: Console,
        secrets: Secrets,
        providers: Providers,
        global: GlobalArgs,
        flags: Flags,
        config: Config,
    ) -> Self {
        Self { console, secrets, providers, sandbox: global.plugins.sandbox(report_compiling), global, flags, config }
    }

    /// `paths` and `-f`, or else the project's inputs.
    pub fn inputs(
        &self,
        paths: &[PathBuf],
        args: &InputArgs,
        backend: Option<&BackendArgs>,
    ) -> Result<Inputs, Problem> {
        let (config, mut each) = (&self.config, Vec::new());
        let (project, own): (Vec<_>, Vec<_>) =
            paths.iter().chain(&args.files).cloned().partition(|it| config.is_meant_by(it));
        for entry in config.inputs.iter().filter(|_| own.is_empty() || !project.is_empty()) {
            let paths = entry.path.items().iter().map(|path| config.folder().join(path)).collect();
            let (keys, folder) = (entry.keys.clone(), config.folder().into());
            let mut input = Input { paths, origins: entry.origins.clone(), keys, folder, ..Input::default() };
            input.include_folders = input.take_paths("allow-include")?;
            each.push(input);
        }
        each.extend((!own.is_empty()).then(|| Input { paths: own, ..Input::default() }));
        each.iter_mut().for_each(|input| input.include_folders.extend(args.include_folders.iter().cloned()));
        let invocation = Invocation {
            flags: &self.flags,
            secrets: &self.secrets,
            has_real_backend: backend.is_some_and(|it| !it.simulate),
            destroy_storage: backend.is_some_and(|it| it.destroy_storage),
        };
        Inputs::new(self.providers, &invocation, each)
    }

    /// The project's name, unless the run is about other files than the project's. Pruning under that name would take
    /// everything that those files lack.
    pub fn project_name(&self, inputs: &Inputs) -> Option<String> {
        self.config.name.clone().filter(|_| self.config.inputs.is_empty() || inputs.are_the_projects())
    }

    /// Reads `paths` and `-f`, or else the project's inputs, with no backend. Nothing is printed.
    /// The problems include what a `saved` status shows to be wrong.
    pub fn read(&self, paths: &[PathBuf], input: &InputArgs, saved: Option<&Path>) -> Result<Reading, Failure> {
        let inputs = self.inputs(paths, input, None)?;
        let mut reading = self.read_offline(&inputs)?;
        reading.problems.extend(saved.map(|saved| inputs.compare(saved, &reading.resources)).unwrap_or_default());
        Ok(reading)
    }

    pub fn read_offline(&self, inputs: &Inputs) -> Result<Reading, Failure> {
        let mut reading = self.read_inputs(inputs)?;
        let purpose = Purpose { operation: None, has_application: self.project_name(inputs).is_some() };
        reading.problems.extend(inputs.check_destination(&reading.resources, purpose));
        Ok(reading)
    }

    pub fn read_inputs(&self, inputs: &Inputs) -> Result<Reading, Failure> {
        if inputs.is_empty() {
            return Err(no_input().into());
        }
        let mut reading = inputs.read();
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

    pub fn loader(&self) -> Loader<'_> {
        let (args, configured, folder) = (&self.global.plugins, &self.config.plugins[..], self.config.folder());
        Loader { args, configured, folder, bundled: BUNDLED, sandbox: &self.sandbox, reuse_instances: false, note }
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
            waivers: Waivers(waived.map(|(id, resource)| (id.clone(), resource.waive.clone())).collect()),
        }
    }

    /// Loads the run's plugins.
    pub fn rules(&self) -> Result<Ruleset, Failure> {
        self.rules_of(self.loader().for_run()?)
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
    pub fn plan_offline(
        &self,
        paths: &[PathBuf],
        input: &InputArgs,
        saved: Option<&Path>,
        scope: Scope,
    ) -> Result<Plan, Failure> {
        let (reading, rules) = rayon::join(|| self.read(paths, input, saved), || self.rules());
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
    Problem::error("there is no input")
        .hint(format!("give a file, a folder or -, or name the inputs in {PROJECT_FILE}"))
}

pub(crate) fn real_runtime() -> Result<Runtime, Problem> {
    let runtime = Builder::new_multi_thread().enable_all().build();
    runtime.map_err(|error| Problem::error(format!("cannot start the runtime: {error}")))
}

/// Plugins are loaded before any secret is known.
fn note(text: &str) {
    Console::new(Secrets::default()).note(text);
}

fn report_compiling(compiling: &Compiling<'_>) {
    // A component with an interpreter in it takes long enough to look like a hang in a log too.
    const SLOW_BYTES: usize = 4 << 20;
    if compiling.bytes > SLOW_BYTES || std::io::stderr().is_terminal() {
        let (label, seconds) = (compiling.label, compiling.elapsed.as_secs());
        note(&format!("compiling plugin {label}, which later runs take from the cache ({seconds}s)"));
    }
}

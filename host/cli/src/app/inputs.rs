//! The inputs of a command, from its paths and the project file.

use std::collections::HashMap;
use std::path::PathBuf;

use orchestrate_core::{Problem, Reading, Resource, Target};
use orchestrate_provider::{Flags, Input, Inputs, Invocation, PROJECT_FILE};

use super::{App, no_input};
use crate::args::{BackendArgs, InputArgs};
use crate::config::Config;
use crate::failure::Failure;

impl App {
    /// `paths` and `-f`, or else the project's inputs.
    pub fn inputs(
        &self,
        paths: &[PathBuf],
        args: &InputArgs,
        backend: Option<&BackendArgs>,
    ) -> Result<Inputs, Problem> {
        self.inputs_with(paths, args, backend, |_| {})
    }

    /// The same, after `adapt` has changed them.
    pub fn inputs_with(
        &self,
        paths: &[PathBuf],
        args: &InputArgs,
        backend: Option<&BackendArgs>,
        adapt: impl FnOnce(&mut Vec<Input>),
    ) -> Result<Inputs, Problem> {
        self.check_environments()?;
        self.inputs_in(&self.config, paths, args, backend, adapt)
    }

    /// The same by another project file.
    pub fn inputs_in(
        &self,
        config: &Config,
        paths: &[PathBuf],
        args: &InputArgs,
        backend: Option<&BackendArgs>,
        adapt: impl FnOnce(&mut Vec<Input>),
    ) -> Result<Inputs, Problem> {
        let (project, own): (Vec<_>, Vec<_>) =
            paths.iter().chain(&args.files).cloned().partition(|it| config.is_meant_by(it));
        let mut each = if own.is_empty() || !project.is_empty() { config.chosen_inputs()? } else { Vec::new() };
        // With no files at all, the environment still says where the application is.
        if !own.is_empty() || (each.is_empty() && config.has_chosen_environment()) {
            each.push(config.input_of(own)?);
        }
        each.iter_mut().for_each(|input| input.include_folders.extend(args.include_folders.iter().cloned()));
        adapt(&mut each);
        let given = self.flags.matches.try_get_one::<String>("name").ok().flatten();
        let is_project = config.inputs.is_empty() || each.iter().any(Input::is_from_project);
        let application = given.map(|name| config.plain_name(name)).or(config.own_name().filter(|_| is_project));
        let record = application.map(|name| config.record_of(name));
        let has_real_backend = backend.is_some_and(|it| !it.simulate);
        let invocation = Invocation {
            application,
            record: record.as_deref(),
            flags: &self.flags,
            secrets: &self.secrets,
            has_real_backend,
            has_users_defaults: has_real_backend,
            destroy_storage: backend.is_some_and(|it| it.destroy_storage),
        };
        Inputs::new(self.providers, &invocation, each)
    }

    /// A slip in one environment should not wait for the day on which that one is deployed.
    fn check_environments(&self) -> Result<(), Problem> {
        let (flags, secrets) = (&Flags::default(), &self.secrets);
        let invocation = Invocation::bare(flags, secrets);
        self.config
            .inputs_of_environments()
            .try_for_each(|each| Inputs::new(self.providers, &invocation, each?).map(drop))
    }

    /// Only a record tells one environment's resources from another's, so with no name they must have none in common.
    pub fn check_apart(&self, resources: &[Resource]) -> Result<(), Problem> {
        let mut targets = HashMap::<_, Vec<_>>::new();
        resources.iter().for_each(|it| targets.entry(&it.name).or_default().push(&it.target));
        // The default one may be any.
        let may_be_same =
            |a: &Target, b: &Target| a == b || (a.provider == b.provider && (a.name.is_empty() || b.name.is_empty()));
        let invocation = Invocation { has_users_defaults: true, ..Invocation::bare(&self.flags, &self.secrets) };
        for (name, each) in self.config.other_environments() {
            let theirs = Inputs::new(self.providers, &invocation, each?)?.read();
            let is_shared = |it: &&Resource| {
                targets.get(&it.name).is_some_and(|own| own.iter().any(|own| may_be_same(own, &it.target)))
            };
            let unreadable = theirs.problems.iter().find(|it| it.is_error());
            let reason = match (theirs.resources.iter().find(is_shared), unreadable) {
                (Some(shared), _) => format!("the environment {name} has {} too", shared.name),
                (_, Some(cause)) => format!("the environment {name} cannot be read here ({})", cause.message),
                _ => continue,
            };
            let problem = Problem::error(format!("{reason}, and with no name nothing keeps environments apart"));
            return Err(problem.hint(format!(
                "put `name = \"NAME\"` at the top of {PROJECT_FILE}, so that each has a record of its own"
            )));
        }
        Ok(())
    }

    /// Whether the run is about the project's files, or about any files in a project that names none.
    pub fn is_about_project(&self, inputs: &Inputs) -> bool {
        self.config.inputs.is_empty() || inputs.are_the_projects()
    }

    /// The project's record, unless the run is about other files than the project's. Pruning under that name would
    /// take everything that those files lack.
    pub fn project_name(&self, inputs: &Inputs) -> Option<String> {
        self.config.own_record().filter(|_| self.is_about_project(inputs))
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

    /// The record that a command is about, where it needs one.
    pub fn application(&self, given: &Option<String>) -> Result<String, Problem> {
        let name = given.as_ref().map(|name| self.config.record_of(name)).or_else(|| self.config.own_record());
        if given.is_none() || name == self.config.own_record() {
            self.config.require_environment()?;
        }
        name.ok_or_else(|| {
            Problem::error("this needs the application's --name").hint("`orchestrate list` shows the names")
        })
    }
}

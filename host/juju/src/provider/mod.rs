//! Juju as the command line sees it: flags, project keys, files and targets.

mod actions;
mod flags;
mod migrate;
mod reading;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use clap::Args;
use orchestrate_core::backend::Connector;
use orchestrate_core::simulation::{Simulation, Simulator};
use orchestrate_core::{Problem, Reading, Resource, Secrets, Target};
use orchestrate_provider::{
    Awaited, Choice, Claim, FileRole, FlagGroup, Input, Invocation, Likeness, Printout, Provider, Purpose, Reader,
    Setup, Shape, Syntax, Traits, has_extension, has_key, name_of,
};
use serde_json::Value;

use self::flags::{ControllerFlags, ModelFlags};
use self::reading::{InputReader, ReaderFlags};
use crate::backend::{self, has_kind_of};
use crate::client::lock;
use crate::terraform::controller;
use crate::{PROVIDER, bundle, simulator};

pub struct JujuProvider;

impl Provider for JujuProvider {
    fn name(&self) -> &'static str {
        PROVIDER
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            noun: "a bundle",
            languages: &[("Terraform", "tf")],
            telling_words: &["applications", "services"],
            collections: &["applications", "services", "machines", "relations", "saas"],
        }
    }

    fn shape(&self, group: &str, kind: &str) -> Option<Shape> {
        (group == "*").then(|| crate::backend::shape_of(kind)).flatten()
    }

    fn traits(&self) -> Traits {
        let no_rollback = Some("a charm cannot be downgraded safely");
        Traits { no_rollback, scales_down: true, shows_whole_target: true, ..Traits::default() }
    }

    fn add_flags(&self, group: FlagGroup, command: clap::Command) -> clap::Command {
        match group {
            FlagGroup::Target => ModelFlags::augment_args(command),
            FlagGroup::Input => ReaderFlags::augment_args(command),
            FlagGroup::Backend => ControllerFlags::augment_args(command),
        }
    }

    fn commands(&self) -> Vec<clap::Command> {
        vec![migrate::command()]
    }

    fn run(&self, _: &str, flags: &clap::ArgMatches, secrets: &Secrets) -> Printout {
        migrate::run(flags, secrets)
    }

    fn file_role(&self, path: &Path) -> Option<FileRole> {
        match name_of(path) {
            name if has_extension(path, &["tf"]) || name.ends_with(".tf.json") => Some(FileRole::Own),
            name => name.ends_with(".tfvars.json").then_some(FileRole::Aside),
        }
    }

    fn claim(&self, document: &Value) -> Option<Claim> {
        bundle::is_bundle(document).then_some(Claim::File)
    }

    fn claims_saved(&self, document: &Value) -> bool {
        backend::is_status(document)
    }

    fn compare(&self, saved: &Value, resources: &[Resource]) -> Option<Vec<Problem>> {
        backend::compare_with_status(saved, resources)
    }

    fn likeness(&self, text: &str) -> Option<Likeness> {
        let starts_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        let plan = (starts_line("resource \"juju_") || starts_line("module \"")).then_some(Likeness::CouldHoldAnything);
        plan.or_else(|| (starts_line("applications:") || has_key(text, "charm")).then_some(Likeness::NamesResources))
    }

    fn set_up(&self, invocation: &Invocation<'_>, inputs: &mut [Input]) -> Result<Box<dyn Setup>, Problem> {
        let Invocation { flags, secrets, has_real_backend, destroy_storage, .. } = *invocation;
        let (ModelFlags { model }, readers): (_, ReaderFlags) =
            (flags.get(FlagGroup::Target)?, flags.get(FlagGroup::Input)?);
        Ok(Box::new(Models {
            models: Choice::take("model", &model, inputs)?.each,
            readers: inputs.iter_mut().map(|input| readers.with_keys(input)).collect::<Result<_, _>>()?,
            options: flags.get::<ControllerFlags>(FlagGroup::Backend)?.options(destroy_storage),
            flagged: model,
            controllers: Mutex::default(),
            has_real_backend,
            secrets: secrets.clone(),
        }))
    }
}

struct Models {
    /// What `-m` gave.
    flagged: Option<String>,
    /// For each input.
    models: Vec<Option<String>>,
    readers: Vec<ReaderFlags>,
    controllers: Mutex<controller::Wanted>,
    options: backend::Options,
    has_real_backend: bool,
    secrets: Secrets,
}

impl Models {
    fn check_controllers(&self, resources: &[Resource]) -> Result<(), Problem> {
        let (model, wanted) = (self.flagged.as_deref(), lock(&self.controllers));
        let targets = resources.iter().map(|resource| &resource.target).filter(|target| target.provider == PROVIDER);
        let targets: BTreeSet<&str> = targets.map(|target| &*target.name).collect();
        model.map_or(Ok(()), |model| controller::check_model(model, &targets))?;
        for (target, addresses) in wanted.iter().filter(|(target, _)| targets.contains(target.as_str())) {
            controller::check(target, Some(addresses), model, &self.secrets)?;
        }
        targets.iter().try_for_each(|target| controller::check(target, None, model, &self.secrets))
    }
}

impl Setup for Models {
    fn reader<'a>(&'a self, index: usize, input: &'a Input, _: &mut Reading) -> Box<dyn Reader + 'a> {
        let model = self.target_name(index).unwrap_or_default();
        Box::new(InputReader {
            flags: &self.readers[index],
            input,
            model,
            secrets: &self.secrets,
            controllers: &self.controllers,
        })
    }

    fn flagged_target(&self) -> Option<Target> {
        Some(Target::new(PROVIDER, self.flagged.as_deref()?))
    }

    fn target_name(&self, index: usize) -> Option<&str> {
        self.models.get(index)?.as_deref()
    }

    fn awaited(&self, id: &str) -> Option<Awaited> {
        let named = id.match_indices(':').find(|(at, _)| has_kind_of(&id[at + 1..])).map(|(at, _)| &id[..at]);
        let model = named.or_else(|| has_kind_of(id).then(|| self.flagged.as_deref().unwrap_or_default()))?;
        Some(Awaited { target: Target::new(PROVIDER, model), is_named: named.is_some() })
    }

    fn check_destination(&self, resources: &[Resource], _: Purpose) -> Option<Problem> {
        self.has_real_backend.then(|| self.check_controllers(resources))?.err()
    }

    fn connector(&self) -> Arc<dyn Connector> {
        backend::connector(self.options.clone(), &self.secrets)
    }

    fn simulator(&self, simulation: Simulation) -> Arc<dyn Simulator> {
        simulator::connector(simulation, self.options.clone())
    }
}

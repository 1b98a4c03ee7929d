//! Kubernetes as the command line sees it: flags, project keys, files and targets.

mod chart_flags;
mod destination;
mod flags;
mod piped;
mod reading;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use orchestrate_core::backend::Connector;
use orchestrate_core::rules::Operation;
use orchestrate_core::simulation::{Simulation, Simulator};
use orchestrate_core::{Plan, Problem, Reading, Resource, Secrets, Target};
use orchestrate_provider::{
    Awaited, Choice, Claim, FileRole, FlagGroup, Input, Invocation, Likeness, Provider, Purpose, Reader, Setup, Shape,
    Syntax, Traits, has_key, name_of,
};
use serde_json::Value;

use self::chart_flags::ChartFlags;
use self::destination::Elsewhere;
use self::flags::{BackendFlags, TargetFlags, check_namespace};
use self::reading::{InputFlags, InputSettings, ParameterNames};
use crate::read::is_meant;
use crate::render::{self, Charts, Renderer};
use crate::{PROVIDER, backend, simulator};

pub struct Kubernetes;

impl Provider for Kubernetes {
    fn name(&self) -> &'static str {
        PROVIDER
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            noun: "a manifest",
            languages: &[],
            telling_words: &["apiVersion", "kind", "specversion"],
            collections: &["items", "objects", "graph"],
        }
    }

    fn shape(&self, group: &str, kind: &str) -> Option<Shape> {
        crate::shapes::of(group, kind)
    }

    fn traits(&self) -> Traits {
        Traits { labels_members: true, has_delete_hooks: true, ..Traits::default() }
    }

    fn add_flags(&self, group: FlagGroup, command: clap::Command) -> clap::Command {
        match group {
            FlagGroup::Target => TargetFlags::augment_args(command),
            FlagGroup::Input => ChartFlags::augment_args(InputFlags::augment_args(command)),
            FlagGroup::Backend => BackendFlags::augment_args(command),
        }
    }

    fn exporters(&self) -> &'static [&'static dyn orchestrate_provider::Exporter] {
        &[&crate::export::ArgoCd]
    }

    fn file_role(&self, path: &Path) -> Option<FileRole> {
        if name_of(path) == "nulecule" { Some(FileRole::Head) } else { render::file_role(path) }
    }

    fn claim(&self, document: &Value) -> Option<Claim> {
        is_meant(document).then_some(Claim::Document)
    }

    fn claims_saved(&self, document: &Value) -> bool {
        is_meant(document) || document.get("status").is_some()
    }

    fn likeness(&self, text: &str) -> Option<Likeness> {
        let is_manifest = || has_key(text, "apiVersion") && has_key(text, "kind");
        let nulecule = has_key(text, "specversion").then_some(Likeness::CouldHoldAnything);
        nulecule.or_else(|| is_manifest().then_some(Likeness::NamesResources))
    }

    fn set_up(&self, invocation: &Invocation<'_>, inputs: &mut [Input]) -> Result<Box<dyn Setup>, Problem> {
        let Invocation { application, record, flags, secrets, has_real_backend, has_users_defaults, destroy_storage } =
            *invocation;
        let (target, input_flags): (TargetFlags, InputFlags) =
            (flags.get(FlagGroup::Target)?, flags.get(FlagGroup::Input)?);
        let contexts = Choice::take("context", &target.context, inputs)?.each;
        let namespaces = Choice::take("namespace", &target.namespace, inputs)?;
        namespaces.each.iter().chain([&target.namespace]).flatten().try_for_each(|name| check_namespace(name))?;
        let declared = BTreeSet::from_iter(namespaces.each.iter().flatten().cloned());
        let project =
            record.filter(|_| target.namespace.is_none() && !declared.is_empty()).map(|name| (name.into(), declared));
        let (chart_flags, backend_flags): (ChartFlags, BackendFlags) =
            (flags.get(FlagGroup::Input)?, flags.get(FlagGroup::Backend)?);
        let (creates_namespace, overwrites_secrets) = (backend_flags.create_namespace, backend_flags.overwrite_secrets);
        let of_context = backend_flags.options(destroy_storage);
        let (mut rendering, mut created_namespaces) = (Vec::new(), Vec::new());
        let settings = inputs.iter_mut().zip(&contexts).zip(namespaces.each).map(|((input, context), given)| {
            let (context, namespace_is_given) = (context.as_deref().unwrap_or_default(), given.is_some());
            let default = || has_users_defaults.then(|| backend::default_namespace(context, &of_context)).flatten();
            let namespace = given.or_else(default).unwrap_or_else(|| "default".into());
            let named = Vec::from_iter(input.paths.iter().map(PathBuf::as_path).filter_map(render::chart_at));
            rendering.push((chart_flags.with_keys(input, context, &namespace, has_real_backend)?, named));
            if input.take_flag("create-namespace")? || creates_namespace {
                created_namespaces.push((context.into(), namespace.clone()));
            }
            input_flags.with_keys(input, Target::new(PROVIDER, context), namespace, namespace_is_given)
        });
        let inputs = settings.collect::<Result<_, _>>()?;
        let options = backend::Options { namespace: namespaces.common, created_namespaces, project, ..of_context };
        let (parameters, elsewhere, state) = Default::default();
        let (application, backend) = (application.map(Into::into), has_real_backend.then(|| options.clone()));
        let charts = Charts { application, inputs: rendering, backend, secrets: secrets.clone(), state };
        let (secrets, has_value_flags, guards_secrets) =
            (secrets.clone(), chart_flags.has_values(), (!overwrites_secrets).into());
        Ok(Box::new(Clusters {
            target,
            inputs,
            options,
            secrets,
            parameters,
            charts,
            has_value_flags,
            guards_secrets,
            elsewhere,
        }))
    }
}

struct Clusters {
    target: TargetFlags,
    inputs: Vec<InputSettings>,
    options: backend::Options,
    secrets: Secrets,
    parameters: ParameterNames,
    charts: Charts,
    has_value_flags: bool,
    /// It ends once the run is known to be no apply.
    guards_secrets: AtomicBool,
    /// Left for the plan to judge.
    elsewhere: Mutex<Option<Elsewhere>>,
}

impl Setup for Clusters {
    fn reader<'a>(&'a self, index: usize, input: &'a Input, reading: &mut Reading) -> Box<dyn Reader + 'a> {
        let renderer = Renderer { charts: &self.charts, input: index, paths: &input.paths };
        Box::new(self.inputs[index].reader(&self.parameters, &self.secrets, renderer, reading))
    }

    fn finish_reading(&self, all: &mut Reading) {
        self.parameters.check(all);
        if self.has_value_flags && !self.charts.has_rendered() {
            let problem = Problem::error("--values and --value are for charts, and the input has none");
            all.problems.push(problem.hint("a Template takes -p, and a Terraform plan --var"));
        }
    }

    fn flagged_target(&self) -> Option<Target> {
        let context = self.target.context.as_deref().or(self.target.namespace.as_ref().map(|_| ""));
        Some(Target::new(PROVIDER, context?))
    }

    fn target_name(&self, index: usize) -> Option<&str> {
        Some(&self.inputs.get(index)?.options.target.name)
    }

    /// Any word can be a kind.
    fn awaited(&self, id: &str) -> Option<Awaited> {
        let named = id.split('/').next().and_then(|head| Some(head.rsplit_once(':')?.0));
        let context = named.or(self.target.context.as_deref()).unwrap_or_default();
        Some(Awaited { target: Target::new(PROVIDER, context), is_named: named.is_some() })
    }

    fn check_destination(&self, resources: &[Resource], purpose: Purpose) -> Option<Problem> {
        self.guards_secrets.fetch_and(purpose.operation == Some(Operation::Apply), Ordering::Relaxed);
        let elsewhere = Elsewhere::of(self.options.namespace.as_deref(), resources)?;
        match purpose.operation {
            // `-n` may be there to place the record.
            _ if purpose.has_application => {
                *self.elsewhere.lock().unwrap_or_else(PoisonError::into_inner) = Some(elsewhere);
                None
            }
            None | Some(Operation::Observe) => Some(elsewhere.warning()),
            Some(_) => Some(elsewhere.error()),
        }
    }

    fn check_plan(&self, plan: &Plan) -> Option<Problem> {
        let elsewhere = || self.elsewhere.lock().unwrap_or_else(PoisonError::into_inner).take()?.with_record(plan);
        self.guards_secrets.load(Ordering::Relaxed).then(|| piped::check_overwritten(plan)).flatten().or_else(elsewhere)
    }

    fn connector(&self) -> Arc<dyn Connector> {
        backend::connector(self.options.clone(), &self.secrets)
    }

    fn simulator(&self, simulation: Simulation) -> Arc<dyn Simulator> {
        simulator::connector(simulation, self.options.clone(), &self.secrets)
    }
}

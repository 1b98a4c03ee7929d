//! Turns a plan's resources into ours, and names all that cannot be honoured.

mod action;
mod application;
mod arguments;
mod drafts;
mod lifecycle;
mod others;
mod outputs;
mod parts;
mod placement;
mod provider;
mod report;
mod secret;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use orchestrate_core::output::Output;
use orchestrate_core::{Problem, Reading};
use orchestrate_hcl::{EvalError, Result};

use super::controller;
use super::modules::{Declared, Module, Owner, Plan};
use super::schema::{Schema, is_value};
use arguments::Instance;
use drafts::Drafts;
pub(super) use placement::{Target, targets};
use provider::ProviderBlock;
use report::Report;

#[derive(Default)]
struct Lowering {
    drafts: Drafts,
    report: Report,
    /// Every resource that is deployed.
    deployed: Vec<(Owner, Rc<Declared>)>,
    /// The resources that have a provisioner.
    provisioned: BTreeMap<Owner, EvalError>,
    providers: BTreeSet<ProviderBlock>,
    outputs: Vec<(String, Output)>,
}

pub(super) fn lower(plan: &Plan, controllers: &mut controller::Wanted) -> Reading {
    let mut lowering = Lowering::default();
    plan.problems.take().into_iter().for_each(|problem| lowering.report.add(problem));
    plan.walk(0, &mut |module, declared| lowering.visit(module, declared));
    let dependencies = lowering.dependencies(plan);
    if let Err(fault) = plan.budget.check() {
        // The plan was not read to its end, so what else seems wrong with it may not be.
        let problem = lowering.report.finish().into_iter().find(|problem| problem.message.ends_with(fault.message()));
        return Reading { problems: vec![problem.unwrap_or_else(|| fault.problem())], ..Reading::default() };
    }
    let Lowering { drafts, mut report, outputs, deployed, providers, .. } = lowering;
    let has_machines = deployed.iter().any(|(_, declared)| declared.kind == "juju_machine");
    let state = plan.folder.join("terraform.tfstate");
    if has_machines
        && plan.settings.state.is_none()
        && super::State::load(&state).is_ok_and(|state| state.has_machines())
    {
        let problem = Problem::warning("Terraform has made machines for this plan, and its state is not given");
        report.add(problem.hint(format!("pass --state {}, or a machine with no unit is made again", state.display())));
    }
    plan.draws.warnings().for_each(|problem| report.add(problem));
    let resources = drafts.finish(&dependencies, &mut report);
    if let Some(addresses) = providers.into_iter().find_map(|provider| provider.addresses) {
        controllers.extend(resources.iter().map(|resource| (resource.target.name.to_string(), addresses.clone())));
    }
    let called = plan.called();
    let gaps = plan.gaps.take().into_iter().chain(called.iter().flat_map(|config| config.gaps.clone())).collect();
    // Nobody edits a downloaded module, and it may have examples of any kind.
    let is_own = |folder: &PathBuf| !folder.iter().any(|part| part == ".terraform");
    let folders = called.iter().map(|config| config.folder.clone()).filter(is_own).collect();
    Reading { resources, problems: report.finish(), outputs, gaps, folders, ..Reading::default() }
}

impl Lowering {
    fn visit(&mut self, module: Module, declared: &Rc<Declared>) {
        let address = module.address_of(declared);
        module.plan.gaps.borrow_mut().extend(lifecycle::gap(module, declared));
        let (result, is_needed) = match declared.kind.as_str() {
            kind if is_value(kind) => (self.resource(module, declared).and(module.value(declared)).map(drop), false),
            _ if declared.is_resource() && Schema::of(&declared.kind).is_some() => {
                (self.resource(module, declared), declared.block.has_ident("resource"))
            }
            _ if declared.is_resource() => (module.arguments(declared).map(drop), false),
            // Where its count or its source is unknown, so is what it would deploy.
            "module" => match module.children(declared) {
                Ok(_) => return,
                Err(fault) => (Err(fault), true),
            },
            "var" if !module.instance.config.is_partial => (module.validate(declared).or_else(unless_unknown), false),
            "output" if module.instance.caller.is_none() => {
                (outputs::of(module, declared).map(|output| self.outputs.extend(output)), false)
            }
            "provider" => (provider::unused_login(module, declared).map_or(Ok(()), Err), false),
            _ => (lifecycle::ignored_block(declared).map_or(Ok(()), Err), false),
        };
        if let Err(fault) = result {
            self.report.fault(&fault, Some(address).filter(|_| is_needed));
        }
    }

    fn resource(&mut self, module: Module, declared: &Rc<Declared>) -> Result<()> {
        let expansion = module.arguments(declared)?;
        let owner = (module.instance.index, declared.address.clone());
        let lifecycle = lifecycle::read(module, declared)?;
        for (key, arguments) in &expansion.instances {
            let address = format!("{}{key}", module.address_of(declared));
            let instance = Instance { module, declared, address, arguments, lifecycle: &lifecycle };
            match declared.kind.as_str() {
                "juju_application" => application::lower(&instance, &mut self.drafts),
                "juju_secret" => secret::lower(&instance, &mut self.drafts),
                "juju_access_secret" => secret::lower_access(&instance, &mut self.drafts),
                "juju_action" => action::lower(&instance, &mut self.drafts),
                _ => others::lower(&instance, &mut self.drafts),
            }?;
            instance.check_memory()?;
            lifecycle::ignored_arguments(&instance).for_each(|fault| self.report.fault(&fault, None));
        }
        if expansion.instances.is_empty() || !declared.block.has_ident("resource") {
            return Ok(());
        }
        if declared.block.body.has_blocks("provisioner") {
            let message = format!("orchestrate cannot run the provisioner of {}", module.address_of(declared));
            let fault = EvalError::unknown(message).at(|| declared.origin_of("provisioner"));
            self.report.fault(&fault, None);
            self.provisioned.insert(owner.clone(), fault);
        }
        if is_value(&declared.kind) {
            return Ok(());
        }
        self.deployed.push((owner, declared.clone()));
        if self.providers.insert(ProviderBlock::of(module, declared)) && self.providers.len() == 2 {
            let fault =
                EvalError::fatal("the plan uses two configurations of the provider, and a run has one controller");
            return Err(fault.at(|| declared.origin_of("provider")));
        }
        Ok(())
    }

    /// What `depends_on` puts before each resource. To depend on what is not honoured is a refusal.
    fn dependencies(&mut self, plan: &Plan) -> BTreeMap<Owner, Vec<Owner>> {
        let mut all = BTreeMap::new();
        for (owner, declared) in &self.deployed {
            let instance = plan.instance(owner.0);
            let module = Module { plan, instance: &instance };
            let Ok(explicit) = module.dependencies(declared, false) else { break };
            let mut faults: Vec<EvalError> =
                explicit.iter().filter_map(|((index, _), it)| unavailable(plan, *index, it)).collect();
            if !self.provisioned.is_empty() {
                let referred = module.dependencies(declared, true).unwrap_or_default();
                faults.extend(referred.keys().filter_map(|other| self.provisioned.get(other)).cloned());
            }
            faults.iter().for_each(|fault| self.report.fault(fault, Some(module.address_of(declared))));
            if plan.budget.keep(explicit.keys().map(|(_, address)| size_of::<Owner>() + address.len()).sum()).is_err() {
                break;
            }
            all.insert(owner.clone(), explicit.into_keys().collect());
        }
        all
    }
}

fn unless_unknown(fault: EvalError) -> Result<()> {
    if fault.is_unknown() { Ok(()) } else { Err(fault) }
}

fn unavailable(plan: &Plan, index: usize, declared: &Rc<Declared>) -> Option<EvalError> {
    let instance = plan.instance(index);
    let module = Module { plan, instance: &instance };
    if declared.kind == "module" { module.children(declared).err() } else { module.arguments(declared).err() }
}

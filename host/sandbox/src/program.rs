//! A compiled and linked component, and calls into its instances.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use orchestrate_core::rules::Capability;
use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre, Lift, Lower};
use wasmtime::{Store, Trap};

use crate::guest::Guest;
use crate::limits::{self, Budget};
use crate::wire::{self, deletion, diagnosis, handling, ordering, policy, readiness};
use crate::{LoadError, PACKAGE, VERSION, imports};

pub(crate) struct Program {
    label: Arc<str>,
    linked: InstancePre<Guest>,
    /// In the order of `Capability::ALL`.
    functions: [Option<ComponentExportIndex>; 6],
    /// How many calls have used up their fuel.
    exhausted: AtomicUsize,
    /// The user has been told that a call came near that.
    has_warned: AtomicBool,
}

/// Why a call has no answer.
pub(crate) struct Fault {
    pub message: String,
    pub is_out_of_fuel: bool,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, is_out_of_fuel: false }
    }
}

/// An instance between calls. One that has trapped is dropped.
pub(crate) struct Running {
    store: Store<Guest>,
    instance: Instance,
}

fn export(component: &Component, interface: &str, function: &str) -> Option<ComponentExportIndex> {
    let interface = component.get_export_index(None, format!("{PACKAGE}/{interface}@{VERSION}").as_str())?;
    component.get_export_index(Some(&interface), function)
}

fn function_name(capability: Capability) -> &'static str {
    match capability {
        Capability::Ordering => "order-resources",
        Capability::Handling => "handle-resources",
        Capability::Policy => "check-resources",
        Capability::Readiness => "assess",
        Capability::Deletion => "review",
        Capability::Diagnosis => "diagnose",
    }
}

fn wrong_types(interface: &str, error: &wasmtime::Error) -> LoadError {
    LoadError::new(format!("exports {interface} with types that {PACKAGE}@{VERSION} does not have: {error:#}"))
        .hint("build it again with the WIT that `orchestrate plugin new` writes, unchanged")
}

impl Program {
    /// Links `component`, asks it to describe itself, and checks that it exports what it lists.
    pub fn new(label: &str, component: &Component) -> Result<(Self, wire::Descriptor), LoadError> {
        let linked = imports::link(component)?;
        let describe = export(component, "describe", "describe").ok_or_else(|| {
            LoadError::new(format!("does not export {PACKAGE}/describe, so it is not a plugin for orchestrate"))
                .hint("start one with `orchestrate plugin new`")
        })?;
        let functions =
            Capability::ALL.map(|capability| export(component, capability.name(), function_name(capability)));
        let (exhausted, has_warned) = Default::default();
        let program = Self { label: label.into(), linked, functions, exhausted, has_warned };

        let mut running =
            program.start(Budget::default()).map_err(|cause| LoadError::new(format!("failed at start: {cause}")))?;
        let function = running.instance.get_typed_func::<(), (wire::Descriptor,)>(&mut running.store, describe);
        let answer = function.map_err(|error| wrong_types("describe", &error))?.call(&mut running.store, ());
        let (descriptor,) = answer
            .map_err(|error| LoadError::new(format!("failed in describe: {}", running.store.data().explain(&error))))?;
        for capability in Capability::ALL {
            if descriptor.capabilities.iter().any(|name| name == capability.name()) {
                program.check_export(&mut running, capability)?;
            }
        }
        Ok((program, descriptor))
    }

    fn check_export(&self, running: &mut Running, capability: Capability) -> Result<(), LoadError> {
        let name = capability.name();
        let function = self.functions[capability as usize].ok_or_else(|| {
            LoadError::new(format!("lists the capability {name}, and does not export {PACKAGE}/{name}"))
        })?;
        match capability {
            Capability::Ordering => running.check::<wire::Batch, ordering::OrderReply>(function),
            Capability::Handling => running.check::<wire::Batch, handling::HandlingReply>(function),
            Capability::Policy => running.check::<wire::Batch, policy::PolicyReply>(function),
            Capability::Readiness => running.check::<wire::Observation, readiness::ReadinessReply>(function),
            Capability::Deletion => running.check::<wire::Observation, deletion::DeletionReply>(function),
            Capability::Diagnosis => running.check::<wire::Observation, diagnosis::DiagnosisReply>(function),
        }
        .map_err(|error| wrong_types(name, &error))
    }

    pub fn imports(&self) -> Vec<String> {
        let outline = self.linked.component().component_type();
        outline.imports(self.linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn exports(&self) -> Vec<String> {
        let outline = self.linked.component().component_type();
        outline.exports(self.linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn start(&self, budget: Budget) -> Result<Running, String> {
        let mut store = Store::new(self.linked.engine(), Guest::new(self.label.clone()));
        store.limiter(|guest| guest);
        allow(&mut store, budget);
        let instance = self.linked.instantiate(&mut store).map_err(|error| store.data().explain(&error))?;
        Ok(Running { store, instance })
    }

    pub fn call<Question: Lower + 'static, Reply: Lift + 'static>(
        &self,
        running: &mut Running,
        capability: Capability,
        arguments: (&wire::Context, &Question),
        budget: Budget,
    ) -> Result<Reply, Fault> {
        let function =
            self.functions[capability as usize].ok_or_else(|| "it does not have this capability".to_owned())?;
        if self.exhausted.load(Ordering::Relaxed) >= limits::EXHAUSTED_CALLS {
            return Err(
                format!("it is no longer called, having used up its fuel {} times", limits::EXHAUSTED_CALLS).into()
            );
        }
        let Running { store, instance } = running;
        allow(store, budget);
        let answer = instance
            .get_typed_func::<_, (Result<Reply, String>,)>(&mut *store, function)
            .and_then(|function| function.call(&mut *store, arguments));
        let is_out_of_fuel = answer.as_ref().is_err_and(|error| error.downcast_ref() == Some(&Trap::OutOfFuel));
        if is_out_of_fuel && !budget.is_trial {
            self.exhausted.fetch_add(1, Ordering::Relaxed);
        }
        let percent = 100 - store.get_fuel().unwrap_or_default() / (budget.fuel() / 100);
        let is_near = answer.is_ok() && !budget.is_trial && percent > limits::WARNING_PERCENT;
        if is_near && !self.has_warned.swap(true, Ordering::Relaxed) {
            let (label, function, advice) = (&self.label, capability.name(), budget.advice());
            tracing::warn!("plugin {label} used {percent}% of its fuel in {function}; {advice}");
        }
        let (reply,) = answer.map_err(|error| Fault { message: store.data().explain(&error), is_out_of_fuel })?;
        Ok(reply.map_err(crate::text::line)?)
    }
}

impl Running {
    pub fn memory_bytes(&self) -> usize {
        self.store.data().memory_bytes
    }

    fn check<Question: Lower, Reply: Lift>(&mut self, function: ComponentExportIndex) -> wasmtime::Result<()> {
        type Arguments<Question> = (wire::Context, Question);
        self.instance.get_typed_func::<Arguments<Question>, (Result<Reply, String>,)>(&mut self.store, function)?;
        Ok(())
    }
}

fn allow(store: &mut Store<Guest>, budget: Budget) {
    store.data_mut().begin_call(budget);
    store.set_hostcall_fuel(budget.answer_bytes());
    store.set_fuel(budget.fuel()).expect("the engine is set to consume fuel");
}

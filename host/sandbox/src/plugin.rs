//! A component as a [`Plugin`].

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use orchestrate_core::Problem;
use orchestrate_core::rules::{
    Answer, Batch, Capability, Context, Descriptor, Plugin, PluginError, Provenance, Question, Reply,
};
use wasmtime::component::{Lift, Lower};

use crate::compile::Bytes;
use crate::limits::{self, Budget};
use crate::program::{Fault, Program, Running};
use crate::wire::{self, Answers};
use crate::{LoadError, Sandbox, binary};

/// A loaded plugin. Each call runs in a fresh instance, so none can affect another.
pub struct SandboxedPlugin {
    loaded: Arc<Loaded>,
    /// Instances to use again, where that was asked for.
    idle: Option<Mutex<Vec<Running>>>,
    may_request: bool,
}

struct Loaded {
    sandbox: Sandbox,
    label: String,
    bytes: Bytes,
    declared: wire::Descriptor,
    descriptor: Descriptor,
    program: OnceLock<Result<Program, LoadError>>,
    /// By capability: it has got through the parts of a large batch that it needed the fuel for pairs for.
    pairs_up: [AtomicBool; 6],
}

impl SandboxedPlugin {
    pub(crate) fn load(sandbox: &Sandbox, label: &str, bytes: Bytes) -> Result<Self, LoadError> {
        let stamped = binary::examine(&bytes)?.and_then(|stamp| serde_json::from_slice(stamp.json).ok());
        let (program, declared) = match stamped {
            Some(declared) => (OnceLock::new(), declared),
            None => {
                let (program, declared) = Program::new(label, &sandbox.compile(label, &bytes)?)?;
                (OnceLock::from(Ok(program)), declared)
            }
        };
        // Only the program's own components are static.
        let is_built_in = matches!(*bytes, Cow::Borrowed(_));
        let provenance = (!is_built_in).then(|| Provenance { source: label.into(), digest: crate::digest(&bytes) });
        let descriptor = Descriptor { provenance, ..wire::validate(&declared)? };
        let (sandbox, label, pairs_up) = (sandbox.clone(), label.into(), Default::default());
        let loaded = Loaded { sandbox, label, bytes, declared, descriptor, program, pairs_up };
        Ok(Self { loaded: Arc::new(loaded), idle: None, may_request: false })
    }

    /// Compiles and links it now, if that was put off, so that a broken plugin is found before it is needed.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.prepared().map(drop)
    }

    /// The same plugin, keeping its instances between calls. That is several times faster for small calls, but a
    /// plugin that keeps state can then answer differently, so it is for simulations and for plugins known to keep none.
    pub fn reusing_instances(&self) -> Self {
        Self { loaded: self.loaded.clone(), idle: Some(Mutex::default()), may_request: self.may_request }
    }

    /// The same plugin, whose verdicts may carry requests. Those are writes with the user's rights.
    pub fn allowing_requests(self) -> Self {
        Self { may_request: true, ..self }
    }

    /// The component as it was loaded.
    pub fn bytes(&self) -> &[u8] {
        &self.loaded.bytes
    }

    pub fn imports(&self) -> Result<Vec<String>, Problem> {
        self.prepared().map(Program::imports)
    }

    pub fn exports(&self) -> Result<Vec<String>, Problem> {
        self.prepared().map(Program::exports)
    }

    pub(crate) fn stamp(&self) -> Vec<u8> {
        serde_json::to_vec(&self.loaded.declared).expect("a descriptor is plain data")
    }

    fn prepared(&self) -> Result<&Program, Problem> {
        self.program().map_err(|refusal| refusal.clone().of(&self.loaded.label))
    }

    fn program(&self) -> Result<&Program, &LoadError> {
        let Loaded { sandbox, label, bytes, declared, program, .. } = &*self.loaded;
        let compile = || {
            let (program, described) = Program::new(label, &sandbox.compile(label, bytes)?)?;
            if described != *declared {
                return Err(LoadError::new("describes itself differently from the descriptor stamped on it")
                    .hint("build it again with `orchestrate plugin build`"));
            }
            Ok(program)
        };
        program.get_or_init(compile).as_ref()
    }

    fn put<Q: wire::Question, R: Lift + 'static, T>(
        &self,
        (capability, context, is_trial): (Capability, &Context, bool),
        question: &Q,
        read: impl FnOnce(&Answers<'_>, R) -> Result<Reply<T>, String>,
        answer: fn(T) -> Answer,
    ) -> Result<Reply<Answer>, Fault> {
        let budget =
            Budget { fuel_factor: self.loaded.sandbox.fuel_factor, is_trial, ..wire::budget(context, question) };
        let reply = self.call(capability, (&wire::context(context), &question.to_wire()), budget);
        let answers = Answers {
            descriptor: self.descriptor(),
            budget,
            resources: question.resources(),
            may_request: self.may_request,
        };
        Ok(read(&answers, reply?)?.map(answer))
    }

    fn call<Q: Lower + 'static, R: Lift + 'static>(
        &self,
        capability: Capability,
        arguments: (&wire::Context, &Q),
        budget: Budget,
    ) -> Result<R, Fault> {
        let program = self.program().map_err(|refusal| crate::text::line(format!("it {}", refusal.reason)))?;
        let idle = || self.idle.as_ref().map(|idle| idle.lock().unwrap_or_else(PoisonError::into_inner));
        let run = |mut running: Running| {
            let reply = program.call(&mut running, capability, arguments, budget)?;
            if let Some(mut idle) = idle().filter(|_| running.memory_bytes() <= limits::IDLE_MEMORY_BYTES) {
                idle.push(running);
            }
            Ok(reply)
        };
        // A used instance may fail for what earlier calls leaked, so only a fresh one's failure counts.
        let used = idle().and_then(|mut idle| idle.pop());
        used.and_then(|used| run(used).ok()).map_or_else(|| run(program.start(budget)?), Ok)
    }

    fn answer(&self, context: &Context, question: Question<'_>, is_trial: bool) -> Result<Reply<Answer>, Fault> {
        let call = (question.capability(), context, is_trial);
        match &question {
            Question::Ordering(it) => self.put(call, it, |wire, reply| wire.order(reply), Answer::Ordering),
            Question::Handling(it) => self.put(call, it, |wire, reply| wire.instructions(reply), Answer::Handling),
            Question::Policy(it) => self.put(call, it, |wire, reply| wire.remarks(reply), Answer::Policy),
            Question::Readiness(it) => self.put(call, it, |wire, reply| wire.verdict(reply), Answer::Readiness),
            Question::Deletion(it) => self.put(call, it, |wire, reply| wire.ruling(reply), Answer::Deletion),
            Question::Diagnosis(it) => self.put(call, it, |wire, reply| wire.cause(reply), Answer::Diagnosis),
        }
    }

    /// Tells work that grows with the pairs from a loop that does not end, before a large batch gets its whole fuel.
    fn answer_batch<'a>(
        &self,
        context: &Context,
        batch: Batch<'a>,
        question: fn(Batch<'a>) -> Question<'a>,
    ) -> Result<Reply<Answer>, Fault> {
        let pairs_up = &self.loaded.pairs_up[question(batch).capability() as usize];
        // A user who asks for more fuel means to wait.
        let is_trusted = self.loaded.sandbox.fuel_factor.is_some() || pairs_up.load(Ordering::Relaxed);
        if batch.resources.len() >= limits::LARGE_BATCH && !is_trusted {
            match self.answer(context, question(batch), true) {
                Err(fault) if fault.is_out_of_fuel => {}
                outcome => return outcome,
            }
            for resources in batch.resources.chunks(limits::PART_RESOURCES) {
                // Any other fault may come of what the part lacks.
                let outcome = self.answer(context, question(Batch { resources, ..batch }), false);
                if let Err(Fault { message, is_out_of_fuel: true }) = outcome {
                    let (part, whole) = (resources.len(), batch.resources.len());
                    return Err(format!("even with only {part} of the {whole} resources, {message}").into());
                }
            }
            pairs_up.store(true, Ordering::Relaxed);
        }
        self.answer(context, question(batch), false)
    }
}

impl Plugin for SandboxedPlugin {
    fn descriptor(&self) -> &Descriptor {
        &self.loaded.descriptor
    }

    fn ask(&self, context: &Context, question: Question<'_>) -> Result<Reply<Answer>, PluginError> {
        let reply = match question {
            Question::Ordering(batch) => self.answer_batch(context, batch, Question::Ordering),
            Question::Handling(batch) => self.answer_batch(context, batch, Question::Handling),
            Question::Policy(batch) => self.answer_batch(context, batch, Question::Policy),
            _ => self.answer(context, question, false),
        };
        let (plugin, function) = (&self.descriptor().name, question.capability().name());
        reply.map_err(|Fault { message, .. }| PluginError { plugin: plugin.clone(), function, message })
    }
}

//! Serves the WIT interfaces from a [`Plugin`].

use std::marker::PhantomData;

use crate::bindings::deletion::{self, DeletionReply};
use crate::bindings::diagnosis::{self, DiagnosisReply};
use crate::bindings::handling::{self, HandlingReply};
use crate::bindings::ordering::{self, OrderReply};
use crate::bindings::policy::{self, PolicyReply};
use crate::bindings::readiness::{self, ReadinessReply};
use crate::bindings::{describe, types};
use crate::context::{Reply, by_name};
use crate::json::Json;
use crate::{Batch, Context, Descriptor, Findings, Handling, Lookup, Observation, Order, Plugin, Resource, Result};

/// What [`export_plugin!`](crate::export_plugin) exports.
pub struct Adapter<P>(PhantomData<P>);

/// A panic only traps, so its message and place must reach the host first.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload().downcast_ref::<&str>().copied();
        let message = message.or_else(|| panic.payload().downcast_ref::<String>().map(String::as_str));
        let place = panic.location().map(|at| format!(" at {}:{}", at.file(), at.line())).unwrap_or_default();
        crate::log::error(format!("panicked{place}: {}", message.unwrap_or("no message")));
    }));
}

fn context(head: types::Context, related: Vec<types::Related>) -> Context {
    report_panics();
    Context::new(head, related.into_iter().map(|each| (each.query, Lookup::from_host(each.lookup))).collect())
}

fn on_batch<T>(
    head: types::Context,
    batch: types::Batch,
    mut answer: T,
    rule: fn(&Batch, &mut T) -> Result<()>,
) -> Result<Reply<T>, String> {
    let resources = batch.resources.into_iter().map(Resource::from_host).collect();
    let batch = Batch { context: context(head, batch.related), resources };
    batch.reply(rule(&batch, &mut answer).map(|()| answer))
}

fn on_subject<T>(
    head: types::Context,
    seen: types::Observation,
    rule: fn(&Observation) -> Result<T>,
) -> Result<Reply<T>, String> {
    let seen = Observation {
        context: context(head, seen.related),
        subject: Resource::from_host(seen.subject),
        written_generation: seen.written_generation,
        last_seen: Json::new(seen.last_seen),
        clock: seen.clock,
        extensions: by_name(seen.extensions),
    };
    seen.reply(rule(&seen))
}

impl<P: Plugin> describe::Guest for Adapter<P> {
    fn describe() -> Descriptor {
        report_panics();
        P::describe()
    }
}

impl<P: Plugin> ordering::Guest for Adapter<P> {
    fn order_resources(context: types::Context, batch: types::Batch) -> Result<OrderReply, String> {
        Ok(match on_batch(context, batch, Order::empty(), P::order)? {
            Reply::Ask(queries) => OrderReply::Ask(queries),
            Reply::Answer(order) => OrderReply::Answer(order),
        })
    }
}

impl<P: Plugin> handling::Guest for Adapter<P> {
    fn handle_resources(context: types::Context, batch: types::Batch) -> Result<HandlingReply, String> {
        Ok(match on_batch(context, batch, Handling::default(), P::handle)? {
            Reply::Ask(queries) => HandlingReply::Ask(queries),
            Reply::Answer(handling) => HandlingReply::Answer(handling.0),
        })
    }
}

impl<P: Plugin> policy::Guest for Adapter<P> {
    fn check_resources(context: types::Context, batch: types::Batch) -> Result<PolicyReply, String> {
        Ok(match on_batch(context, batch, Findings::default(), P::check)? {
            Reply::Ask(queries) => PolicyReply::Ask(queries),
            Reply::Answer(findings) => PolicyReply::Answer(findings.0),
        })
    }
}

impl<P: Plugin> readiness::Guest for Adapter<P> {
    fn assess(context: types::Context, seen: types::Observation) -> Result<ReadinessReply, String> {
        Ok(match on_subject(context, seen, P::assess)? {
            Reply::Ask(queries) => ReadinessReply::Ask(queries),
            Reply::Answer(verdict) => verdict.map_or(ReadinessReply::NoOpinion, ReadinessReply::Answer),
        })
    }
}

impl<P: Plugin> deletion::Guest for Adapter<P> {
    fn review(context: types::Context, seen: types::Observation) -> Result<DeletionReply, String> {
        Ok(match on_subject(context, seen, P::review)? {
            Reply::Ask(queries) => DeletionReply::Ask(queries),
            Reply::Answer(ruling) => ruling.map_or(DeletionReply::NoOpinion, DeletionReply::Answer),
        })
    }
}

impl<P: Plugin> diagnosis::Guest for Adapter<P> {
    fn diagnose(context: types::Context, seen: types::Observation) -> Result<DiagnosisReply, String> {
        Ok(match on_subject(context, seen, P::diagnose)? {
            Reply::Ask(queries) => DiagnosisReply::Ask(queries),
            Reply::Answer(cause) => cause.map_or(DiagnosisReply::NoOpinion, DiagnosisReply::Answer),
        })
    }
}

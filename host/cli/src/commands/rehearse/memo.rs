//! Remembers a plugin's answers. A plugin is a pure function, and runs pass through the same few states.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use orchestrate_core::rules::{
    Answer, Batch, Cause, Clock, Context, Descriptor, Instruction, Lookup, Observation, Order, Plugin, Remark, Ruling,
    Verdict,
};

/// The plugin's clock moves in steps of this length, or no two calls would be alike.
const TICK: Duration = Duration::from_secs(15);

/// Bounds the memory of a very long rehearsal.
const MOST_ANSWERS: usize = 200_000;

/// It serves one input, in which an id stands for one desired body.
pub(super) struct Memo {
    plugin: Arc<dyn Plugin>,
    verdicts: Answers<Option<Verdict>>,
    rulings: Answers<Option<Ruling>>,
}

impl Memo {
    pub fn around(plugin: Arc<dyn Plugin>) -> Arc<dyn Plugin> {
        Arc::new(Self { plugin, verdicts: Answers(RwLock::default()), rulings: Answers(RwLock::default()) })
    }
}

struct Answers<T>(RwLock<HashMap<u64, Answer<T>>>);

impl<T: Clone> Answers<T> {
    fn recall(
        &self,
        context: &Context,
        observation: &Observation<'_>,
        ask: impl FnOnce(&Observation<'_>) -> Answer<T>,
    ) -> Answer<T> {
        let observation = Observation { clock: coarse(observation.clock), ..*observation };
        let question = digest(context, &observation);
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&question) {
            return known.clone();
        }
        let answer = ask(&observation);
        let mut answers = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if answers.len() < MOST_ANSWERS {
            answers.insert(question, answer.clone());
        }
        answer
    }
}

fn coarse(clock: Clock) -> Clock {
    let down = |time: Duration| Duration::from_secs(time.as_secs() - time.as_secs() % TICK.as_secs());
    Clock { elapsed: down(clock.elapsed), left: clock.left.map(down), unchanged: down(clock.unchanged) }
}

fn digest(context: &Context, observation: &Observation<'_>) -> u64 {
    let Observation { subject, written_generation, last_seen, clock, related, step } = observation;
    let hasher = &mut DefaultHasher::new();
    (discriminant(&context.operation), &context.target, context.first_run, &context.facts).hash(hasher);
    (&subject.id, discriminant(&subject.intent), &subject.live, written_generation, last_seen, step).hash(hasher);
    (clock.elapsed, clock.left, clock.unchanged).hash(hasher);
    for related in *related {
        (&related.query, discriminant(&related.lookup)).hash(hasher);
        if let Lookup::Found(views) = &related.lookup {
            views.iter().for_each(|view| (&view.id, &view.live).hash(hasher));
        }
    }
    hasher.finish()
}

impl Plugin for Memo {
    fn descriptor(&self) -> &Descriptor {
        self.plugin.descriptor()
    }

    fn order(&self, context: &Context, batch: &Batch<'_>) -> Answer<Order> {
        self.plugin.order(context, batch)
    }

    fn handle(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Instruction>> {
        self.plugin.handle(context, batch)
    }

    fn check(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Remark>> {
        self.plugin.check(context, batch)
    }

    fn assess(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Verdict>> {
        self.verdicts.recall(context, observation, |observation| self.plugin.assess(context, observation))
    }

    fn review(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Ruling>> {
        self.rulings.recall(context, observation, |observation| self.plugin.review(context, observation))
    }

    fn diagnose(&self, context: &Context, observation: &Observation<'_>) -> Answer<Option<Cause>> {
        self.plugin.diagnose(context, observation)
    }
}

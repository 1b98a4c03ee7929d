//! The run of a plan as a state machine: it is told what steps reached, and says what follows.
//!
//! It has no clock and does nothing itself. Every change costs time in proportion to the edges that it touches.

use std::collections::VecDeque;

use crate::rules::{Gate, Moment};
use crate::{Action, Link, Plan, StepIndex};

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Ready or gone, or accepted where nobody waits for more.
    Done,
    Kept,
    Failed,
    Skipped,
}

/// What the driver must do or report next. Groups never appear as the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Start(StepIndex),
    /// It has ended without starting, since `cause` failed.
    Skip {
        step: StepIndex,
        cause: StepIndex,
    },
    /// It has ended without starting, since `cause` was kept and uses it.
    Keep {
        step: StepIndex,
        cause: StepIndex,
    },
    /// All that its readiness depends on has happened.
    Unblock(StepIndex),
    /// Its readiness depends on `cause`, which failed.
    Doom {
        step: StepIndex,
        cause: StepIndex,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Running,
    Ended(End),
}

/// A link that has not opened yet, held by the step that it is on.
struct Follower<'p> {
    step: StepIndex,
    holds: Moment,
    link: &'p Link,
}

/// What holds back a step's start, or its readiness.
#[derive(Clone, Copy, Default)]
struct Gates<'p> {
    closed: usize,
    last_opened: Option<&'p Link>,
}

pub struct Schedule<'p> {
    plan: &'p Plan,
    states: Vec<State>,
    followers: Vec<Vec<Follower<'p>>>,
    /// By step, then by moment.
    gates: Vec<[Gates<'p>; 2]>,
    /// For a step that has not started: the kept step that uses it.
    kept_user: Vec<Option<StepIndex>>,
    /// Steps that have ended, with the step that is the cause, and whose followers have not been told.
    unsettled: VecDeque<(StepIndex, End, StepIndex)>,
    next: VecDeque<Next>,
    last_ended: Option<StepIndex>,
}

impl<'p> Schedule<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let count = plan.steps.len();
        let mut followers: Vec<Vec<Follower>> = plan.steps.iter().map(|_| Vec::new()).collect();
        let mut gates = vec![[Gates::default(); 2]; count];
        for (index, step) in plan.steps.iter().enumerate() {
            for (holds, links) in [(Moment::Start, &step.after), (Moment::Readiness, &step.ready_after)] {
                gates[index][holds as usize].closed = links.len();
                links.iter().for_each(|link| followers[link.step].push(Follower { step: index, holds, link }));
            }
        }
        let mut schedule = Self {
            plan,
            states: vec![State::Waiting; count],
            followers,
            gates,
            kept_user: vec![None; count],
            unsettled: VecDeque::new(),
            next: VecDeque::new(),
            last_ended: None,
        };
        (0..count).filter(|&index| plan.steps[index].after.is_empty()).for_each(|index| schedule.start(index));
        schedule.settle();
        schedule
    }

    pub fn take_next(&mut self) -> Option<Next> {
        self.next.pop_front()
    }

    pub fn state(&self, step: StepIndex) -> State {
        self.states[step]
    }

    /// The gates on `step` that other steps' starts still wait for.
    pub fn awaited_gates(&self, step: StepIndex) -> impl Iterator<Item = &'p Gate> {
        self.followers[step].iter().filter(|follower| follower.holds == Moment::Start).map(|each| &each.link.gate)
    }

    /// A running step exists now, or is in a named state.
    pub fn reach(&mut self, step: StepIndex, gate: &Gate) {
        let opened: Vec<_> = self.followers[step].extract_if(.., |follower| follower.link.gate == *gate).collect();
        opened.into_iter().for_each(|follower| self.open(&follower));
        self.settle();
    }

    /// A running step has ended. Success opens every gate on it, since a state that it has gone past, or
    /// never needed, would otherwise be awaited for ever.
    pub fn end(&mut self, step: StepIndex, end: End) {
        self.last_ended = Some(step);
        self.conclude(step, end, step);
        self.settle();
    }

    /// The chain that set the run's length, first to last: each step was the last to let the next one go on,
    /// by reaching the gate beside it.
    pub fn critical_path(&self) -> Vec<(StepIndex, &'p Gate)> {
        let earlier = |&(step, gate): &(StepIndex, &Gate)| {
            let [start, readiness] = self.gates[step];
            let link = readiness.last_opened.filter(|_| *gate == Gate::Ready).or(start.last_opened)?;
            Some((link.step, &link.gate))
        };
        let mut path: Vec<_> =
            std::iter::successors(self.last_ended.map(|step| (step, &Gate::Ready)), earlier).collect();
        path.retain(|&(step, _)| self.plan.steps[step].action != Action::Group);
        path.reverse();
        path
    }

    fn start(&mut self, step: StepIndex) {
        // What opened before the start did not delay the readiness.
        self.gates[step][Moment::Readiness as usize].last_opened = None;
        match (self.kept_user[step], self.plan.steps[step].action) {
            (Some(cause), _) => self.cancel(step, End::Kept, cause, Next::Keep { step, cause }),
            (None, Action::Group) => self.conclude(step, End::Done, step),
            (None, _) => {
                self.states[step] = State::Running;
                self.next.push_back(Next::Start(step));
            }
        }
    }

    fn open(&mut self, &Follower { step, holds, link }: &Follower<'p>) {
        let gates = &mut self.gates[step][holds as usize];
        gates.closed -= 1;
        match (self.states[step], holds) {
            (State::Ended(_), _) => return,
            _ => gates.last_opened = Some(link),
        }
        match holds {
            _ if gates.closed > 0 => {}
            Moment::Start => self.start(step),
            Moment::Readiness => self.next.push_back(Next::Unblock(step)),
        }
    }

    fn cancel(&mut self, step: StepIndex, end: End, cause: StepIndex, report: Next) {
        self.next.extend((self.plan.steps[step].action != Action::Group).then_some(report));
        self.conclude(step, end, cause);
    }

    fn conclude(&mut self, step: StepIndex, end: End, cause: StepIndex) {
        self.states[step] = State::Ended(end);
        self.unsettled.push_back((step, end, cause));
    }

    /// A queue and no recursion, since a chain can be as long as the input.
    fn settle(&mut self) {
        while let Some((ended, end, cause)) = self.unsettled.pop_front() {
            for follower in std::mem::take(&mut self.followers[ended]) {
                let step = follower.step;
                match (end, follower.holds) {
                    _ if matches!(self.states[step], State::Ended(_)) => {}
                    (End::Done, _) => self.open(&follower),
                    (End::Kept, _) => {
                        self.kept_user[step] = self.kept_user[step].or(follower.link.uses.then_some(cause));
                        self.open(&follower);
                    }
                    (_, Moment::Start) => self.cancel(step, End::Skipped, cause, Next::Skip { step, cause }),
                    (_, Moment::Readiness) => self.next.push_back(Next::Doom { step, cause }),
                }
            }
        }
    }
}

/// For each step, how long the longest chain that follows it is likely to take. Under a limit on requests,
/// the greatest goes first.
pub fn remaining_paths(plan: &Plan) -> Vec<u64> {
    /// Becoming ready takes seconds, and a write takes milliseconds.
    const READINESS: u64 = 100;
    let mut remaining = vec![0; plan.steps.len()];
    for (index, step) in plan.steps.iter().enumerate().rev() {
        for link in &step.after {
            let is_slow = link.gate != Gate::Exists && plan.steps[link.step].action != Action::Group;
            remaining[link.step] = remaining[link.step].max(remaining[index] + if is_slow { READINESS } else { 1 });
        }
    }
    remaining
}

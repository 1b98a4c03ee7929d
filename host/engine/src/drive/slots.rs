//! The limit on requests in flight, which lets the most urgent one go first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, oneshot};

pub(super) struct Slots {
    state: Mutex<State>,
    limit: usize,
    all_free: Notify,
}

#[derive(Default)]
struct State {
    taken: usize,
    is_closed: bool,
    /// By urgency, then by arrival.
    queue: BTreeMap<(Reverse<u64>, u64), oneshot::Sender<()>>,
    arrivals: u64,
}

/// A slot, or a place in the queue for one.
pub(super) struct Ticket<'a> {
    slots: &'a Slots,
    place: Option<(Reverse<u64>, u64)>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { state: Mutex::default(), limit: limit.max(1), all_free: Notify::new() }
    }

    /// Never returns once the slots are closed.
    pub async fn take(&self, urgency: u64) -> Ticket<'_> {
        let (granted, grant) = oneshot::channel();
        let ticket = {
            let mut state = self.state();
            if state.taken < self.limit && !state.is_closed {
                state.taken += 1;
                return Ticket { slots: self, place: None };
            }
            state.arrivals += 1;
            let place = (Reverse(urgency), state.arrivals);
            state.queue.insert(place, granted);
            Ticket { slots: self, place: Some(place) }
        };
        let _ = grant.await;
        ticket
    }

    /// Lets no further request start.
    pub fn close(&self) {
        self.state().is_closed = true;
    }

    /// Waits for the requests in flight to be answered.
    pub async fn drained(&self) {
        while self.state().taken > 0 {
            self.all_free.notified().await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.slots.state();
        if self.place.is_some_and(|place| state.queue.remove(&place).is_some()) {
            return;
        }
        let next = if state.is_closed { None } else { state.queue.pop_first() };
        match next {
            Some((_, granted)) => drop(granted.send(())),
            None => state.taken -= 1,
        }
        if state.taken == 0 {
            self.slots.all_free.notify_one();
        }
    }
}

//! Sends fewer requests at once when the server says that it is overloaded.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::backend::lock;

const MOST: usize = 256;

/// A window of requests in flight that halves on overload, and grows by one for each window of good replies.
pub(super) struct Throttle {
    window: Mutex<Window>,
    room: Notify,
}

struct Window {
    size: usize,
    in_flight: usize,
    good_replies: usize,
    /// How often it has shrunk. Requests that were sent together shrink it once.
    era: u64,
}

pub(super) struct Permit<'a> {
    throttle: &'a Throttle,
    era: u64,
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self { window: Mutex::new(Window { size: MOST, in_flight: 0, good_replies: 0, era: 0 }), room: Notify::new() }
    }

    pub(super) async fn admit(&self) -> Permit<'_> {
        loop {
            let room = self.room.notified();
            if let Some(permit) = self.try_admit() {
                return permit;
            }
            room.await;
        }
    }

    fn try_admit(&self) -> Option<Permit<'_>> {
        let mut window = lock(&self.window);
        if window.in_flight >= window.size {
            return None;
        }
        window.in_flight += 1;
        if window.in_flight < window.size {
            self.room.notify_one();
        }
        Some(Permit { throttle: self, era: window.era })
    }
}

impl Permit<'_> {
    pub(super) fn succeeded(self) {
        let mut window = lock(&self.throttle.window);
        window.good_replies += 1;
        if window.good_replies >= window.size {
            window.good_replies = 0;
            window.size = MOST.min(window.size + 1);
        }
    }

    pub(super) fn overloaded(self) {
        let mut window = lock(&self.throttle.window);
        if window.era == self.era {
            let size = (window.size.min(window.in_flight) / 2).max(2);
            *window = Window { size, good_replies: 0, era: window.era + 1, ..*window };
            tracing::debug!("the server is overloaded; sending at most {size} requests at once");
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.throttle.window).in_flight -= 1;
        self.throttle.room.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit_all(throttle: &Throttle) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| throttle.try_admit()).collect()
    }

    #[test]
    fn a_burst_of_refusals_halves_the_window_once_and_good_replies_widen_it() {
        let throttle = Throttle::new();
        let burst: Vec<_> = (0..32).filter_map(|_| throttle.try_admit()).collect();
        burst.into_iter().for_each(Permit::overloaded);
        let next = admit_all(&throttle);
        assert_eq!(next.len(), 16);
        next.into_iter().for_each(Permit::succeeded);
        assert_eq!(admit_all(&throttle).len(), 17);
    }
}

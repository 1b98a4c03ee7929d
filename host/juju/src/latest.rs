//! A value that tasks can wait on.
//!
//! Tokio's `watch` wakes its tasks in a random order, so that no seed would repeat a simulation.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::client::lock;

#[derive(Default)]
pub(crate) struct Latest<T> {
    /// After the number of changes so far.
    value: Mutex<(u64, T)>,
    changed: Notify,
}

impl<T: Clone> Latest<T> {
    /// After its version.
    pub fn get(&self) -> (u64, T) {
        lock(&self.value).clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) {
        let mut value = lock(&self.value);
        value.0 += 1;
        change(&mut value.1);
        drop(value);
        self.changed.notify_waiters();
    }

    /// The first thing that `find` makes of a version and its value.
    pub async fn wait_for<U>(&self, mut find: impl FnMut(u64, T) -> Option<U>) -> U {
        loop {
            let (changed, (version, value)) = (self.changed.notified(), self.get());
            match find(version, value) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }
}

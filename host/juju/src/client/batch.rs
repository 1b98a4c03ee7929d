//! Joins requests that are made together into one.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use super::lock;

/// How long the first of a batch waits for others.
const GATHERING: Duration = Duration::from_millis(2);
/// The controller works through a bulk call item by item, and all its callers wait for the last.
const LARGEST: usize = 64;

/// Runs one batch at a time. Whatever arrives meanwhile makes up the next.
pub(crate) struct Batcher<Item, Answer> {
    queue: Mutex<Vec<(Item, oneshot::Sender<Answer>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl<Item, Answer> Default for Batcher<Item, Answer> {
    fn default() -> Self {
        Self { queue: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }
}

impl<Item, Answer> Batcher<Item, Answer> {
    /// `run` answers its items in order. None when it gave too few answers, or its caller was cancelled.
    pub async fn submit<F>(&self, item: Item, run: impl Fn(Vec<Item>) -> F) -> Option<Answer>
    where
        F: Future<Output = Vec<Answer>>,
    {
        let (reply, mut answer) = oneshot::channel();
        lock(&self.queue).push((item, reply));
        loop {
            let _turn = tokio::select! {
                biased;
                answer = &mut answer => return answer.ok(),
                turn = self.turn.lock() => turn,
            };
            tokio::time::sleep(GATHERING).await;
            let (items, replies): (Vec<_>, Vec<_>) = {
                let mut queue = lock(&self.queue);
                queue.retain(|(_, reply)| !reply.is_closed());
                let count = queue.len().min(LARGEST);
                queue.drain(..count).unzip()
            };
            if items.is_empty() {
                continue;
            }
            for (reply, answer) in replies.into_iter().zip(run(items).await) {
                // Its caller may have given up.
                let _ = reply.send(answer);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn requests_made_together_share_batches_and_get_their_own_answers() {
        let (batcher, sizes) = (Batcher::default(), Mutex::new(Vec::new()));
        let double = |items: Vec<usize>| {
            lock(&sizes).push(items.len());
            async move { items.iter().map(|item| item * 2).collect() }
        };
        let answers = futures::future::join_all((0..70).map(|item| batcher.submit(item, double))).await;
        assert_eq!(answers, (0..70).map(|item| Some(item * 2)).collect::<Vec<_>>());
        assert_eq!(*lock(&sizes), [LARGEST, 70 - LARGEST]);
    }
}

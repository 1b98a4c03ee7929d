//! Lets the queries that come at one time share a list.
//!
//! Each of a thousand deletions may ask what else is in its namespace. None is given a list that was begun before it asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use orchestrate_core::Body;

use super::api::{ApiResult, Collection, Filter};
use super::lock;
use super::server::Server;

/// The last list, after the moment at which it was begun.
type Turn = tokio::sync::Mutex<Option<(u64, ApiResult<Vec<Body>>)>>;

#[derive(Default)]
pub(super) struct Lists(Mutex<BTreeMap<(Collection, Filter), Weak<Turn>>>);

impl Lists {
    pub(super) async fn read(&self, server: &Server, at: &Collection, filter: &Filter) -> ApiResult<Vec<Body>> {
        let (asked, turn) = (server.journal.tick(), self.turn((at.clone(), filter.clone())));
        let mut last = turn.lock().await;
        if let Some((_, list)) = last.as_ref().filter(|(begun, _)| *begun > asked) {
            return list.clone();
        }
        let begun = server.journal.tick();
        last.insert((begun, server.read_all(at, filter).await)).1.clone()
    }

    fn turn(&self, key: (Collection, Filter)) -> Arc<Turn> {
        let mut turns = lock(&self.0);
        turns.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turn = Arc::default();
            turns.insert(key, Arc::downgrade(&turn));
            turn
        })
    }
}

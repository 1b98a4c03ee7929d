//! Lets one run at a time write to a model.
//!
//! A run notes who wrote last before it reads the model, and takes the lock only for its first write. If another run
//! has had it meanwhile, what was read is out of date. So a run that changes nothing writes nothing.
//!
//! Juju has no conditional write. So each claimant writes a key of its own and then reads all of them: of two that do
//! so at once, at least one sees the other.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::annotations::Annotations;
use super::records::{self, Claimant, LAST_RUN, Notes, RUN};
use crate::client::{RpcError, RpcResult, lock};

/// In ticks: how often the lock is renewed, how long a renewal is relied on, and how long the lock outlives a killed run.
const RENEWAL: u32 = 3;
const TRUST: u32 = 7;
const LIFE: u32 = 15;
/// A run that looks at status more often ticks faster, within these limits.
const TICKS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(1));

/// Who a run is to other runs.
pub(super) struct Identity {
    /// The same on all of its targets, two of which may be one model.
    token: String,
    tick: Duration,
    claimant: Mutex<Claimant>,
}

impl Identity {
    pub fn new(token: String, user: &str, status_interval: Duration) -> Self {
        let tick = status_interval.clamp(TICKS.0, TICKS.1);
        let claimant =
            Claimant { user: user.into(), milliseconds: (tick * LIFE).as_millis() as u64, ..Default::default() };
        Self { token, tick, claimant: claimant.into() }
    }

    pub fn set_name(&self, name: Option<&str>) {
        lock(&self.claimant).name = name.map(Into::into);
    }

    fn key(&self) -> String {
        format!("{RUN}{}", self.token)
    }
}

pub(super) struct Lock {
    annotations: Arc<Annotations>,
    identity: Arc<Identity>,
    /// Until when no other run can have taken it.
    trusted: Mutex<Option<Instant>>,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// From before the model was read. A model that was not there then has none.
    last_run: Option<String>,
    /// The keys of killed runs, as they stood still.
    dead: Notes,
    /// Its own key may be on the model.
    has_claimed: bool,
}

#[derive(Default)]
enum Phase {
    #[default]
    Open,
    Held,
    Lost(RpcError),
}

impl Lock {
    pub fn new(annotations: Arc<Annotations>, identity: Arc<Identity>) -> Arc<Self> {
        Arc::new(Self { annotations, identity, trusted: Mutex::default(), state: Default::default() })
    }

    /// Makes sure that no other run is at work, before the model is read.
    pub async fn prepare(self: &Arc<Self>) -> RpcResult<()> {
        let mut notes = self.annotations.of_model().await?;
        let (first, started) = (self.rivals(&notes), Instant::now());
        let life = |key| records::decode::<Claimant>(&first, key).map_or(0, |it| it.milliseconds);
        let life = Duration::from_millis(first.keys().map(|key| life(key)).max().unwrap_or(0)).min(TICKS.1 * LIFE);
        if !first.is_empty() {
            tracing::warn!(
                "the model is locked; waiting up to {} s to see if that run is alive",
                life.as_secs_f64().ceil()
            );
        }
        while !self.rivals(&notes).is_empty() && started.elapsed() < life {
            sleep(self.identity.tick / 2).await;
            notes = self.annotations.of_model().await?;
            if let Some(key) = self.living(&notes, &first) {
                return Err(at_work(&notes, key));
            }
        }
        let dead = self.rivals(&notes);
        let has_dead = !dead.is_empty();
        {
            let mut state = self.state.lock().await;
            (state.last_run, state.dead) = (notes.remove(LAST_RUN), dead);
        }
        // Taking it clears their keys away, so that the next run need not wait too.
        if has_dead { self.hold().await } else { Ok(()) }
    }

    /// Succeeds if a write may be sent now.
    pub async fn hold(self: &Arc<Self>) -> RpcResult<()> {
        let is_trusted = || lock(&self.trusted).is_some_and(|until| Instant::now() < until);
        if is_trusted() {
            return Ok(());
        }
        let state = &mut *self.state.lock().await;
        let outcome = match &state.phase {
            Phase::Lost(error) => return Err(error.clone()),
            Phase::Held if is_trusted() => return Ok(()),
            Phase::Held => self.renew().await,
            Phase::Open => self.acquire(state).await,
        };
        self.note(state, outcome).await
    }

    pub async fn release(&self) -> RpcResult<()> {
        let state = &mut *self.state.lock().await;
        self.give_up(state, RpcError::Unusable("the run is over".into())).await
    }

    async fn acquire(self: &Arc<Self>, state: &mut State) -> RpcResult<()> {
        let (token, started) = (&self.identity.token, Instant::now());
        state.has_claimed = true;
        loop {
            let notes = self.claim(Notes::new()).await?;
            let last_run = notes.get(LAST_RUN);
            // Of those that ask at once, the one with the lowest token waits for the others to give up.
            let is_first =
                |rival: &String| self.identity.key() < *rival && started.elapsed() < self.identity.tick * LIFE;
            let is_overtaken = last_run != state.last_run.as_ref() && last_run != Some(token);
            match self.living(&notes, &state.dead) {
                Some(rival) if is_overtaken || !is_first(rival) => return Err(at_work(&notes, rival)),
                Some(_) => sleep(self.identity.tick / 2).await,
                None if is_overtaken => {
                    return Err(RpcError::Locked(
                        "another run has changed the model since this one read it; try again".into(),
                    ));
                }
                None => break,
            };
        }
        let (started, taking) = (Instant::now(), Notes::from([(LAST_RUN.into(), token.clone())]));
        if state.dead.is_empty() {
            self.write(taking).await?;
        } else {
            // One that was only stalled either finds itself replaced, or shows here that it has renewed.
            let notes = self.claim(taking).await?;
            if let Some(rival) = self.living(&notes, &state.dead) {
                return Err(at_work(&notes, rival));
            }
            self.write(state.dead.keys().map(|key| (key.clone(), String::new())).collect()).await?;
        }
        self.trust(started);
        state.phase = Phase::Held;
        tokio::spawn(keep_renewing(Arc::downgrade(self), self.identity.tick));
        Ok(())
    }

    async fn renew(&self) -> RpcResult<()> {
        let started = Instant::now();
        if self.claim(Notes::new()).await?.get(LAST_RUN) != Some(&self.identity.token) {
            return Err(RpcError::Locked("another run has taken the model over".into()));
        }
        self.trust(started);
        Ok(())
    }

    /// Writes its own key anew, with `more`, and reads the model's annotations back.
    async fn claim(&self, mut more: Notes) -> RpcResult<Notes> {
        let text = {
            let mut claimant = lock(&self.identity.claimant);
            claimant.renewals += 1;
            records::encode(&*claimant)
        };
        more.insert(self.identity.key(), text);
        self.write(more).await?;
        self.annotations.of_model().await
    }

    async fn note(&self, state: &mut State, outcome: RpcResult<()>) -> RpcResult<()> {
        if let Err(error @ RpcError::Locked(_)) = &outcome {
            // `release` tries again.
            let _ = self.give_up(state, error.clone()).await;
        }
        outcome
    }

    async fn give_up(&self, state: &mut State, reason: RpcError) -> RpcResult<()> {
        (state.phase, *lock(&self.trusted)) = (Phase::Lost(reason), None);
        if state.has_claimed {
            self.write(Notes::from([(self.identity.key(), String::new())])).await?;
            state.has_claimed = false;
        }
        Ok(())
    }

    fn trust(&self, since: Instant) {
        *lock(&self.trusted) = Some(since + self.identity.tick * TRUST);
    }

    async fn write(&self, notes: Notes) -> RpcResult<()> {
        self.annotations.write_together(&[(self.annotations.model.clone(), notes)]).await
    }

    fn rivals(&self, notes: &Notes) -> Notes {
        let mut rivals = notes.clone();
        rivals.retain(|key, _| self.is_rival(key));
        rivals
    }

    fn is_rival(&self, key: &str) -> bool {
        key.starts_with(RUN) && key != self.identity.key()
    }

    /// The lowest key of another claimant that is not as it was in `earlier`.
    fn living<'a>(&self, notes: &'a Notes, earlier: &Notes) -> Option<&'a String> {
        notes.keys().find(|key| self.is_rival(key) && earlier.get(*key) != notes.get(*key))
    }
}

async fn keep_renewing(lock: Weak<Lock>, tick: Duration) {
    loop {
        sleep(tick * RENEWAL).await;
        let Some(lock) = lock.upgrade() else { return };
        let state = &mut *lock.state.lock().await;
        if !matches!(state.phase, Phase::Held) {
            return;
        }
        // The next renewal, or the next write, makes up for one that fails.
        if let Ok(outcome) = timeout(TICKS.1 * LIFE, lock.renew()).await {
            let _ = lock.note(state, outcome).await;
        }
    }
}

fn at_work(notes: &Notes, key: &str) -> RpcError {
    let Claimant { user, name, .. } = records::decode(notes, key).unwrap_or_default();
    let name = name.map(|name| format!(", with --name {name}")).unwrap_or_default();
    RpcError::Locked(format!("another run (of {user}{name}) is working on the model; try again after it"))
}

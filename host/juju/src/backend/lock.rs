//! Keeps apart the runs on a model that could undo each other's work.
//!
//! A run notes who wrote last before it reads the model, and takes the lock only for its first write. If a rival has
//! had it meanwhile, what was read is out of date. So a run that changes nothing writes nothing.
//!
//! Juju has no conditional write. So each claimant writes a key of its own and then reads all of them: of two that do
//! so at once, at least one sees the other.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::annotations::Annotations;
use super::reach::Reach;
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
    pub token: String,
    tick: Duration,
    claimant: Mutex<Claimant>,
}

impl Identity {
    pub fn new(token: String, user: &str, status_interval: Duration) -> Self {
        let tick = status_interval.clamp(TICKS.0, TICKS.1);
        let milliseconds = (tick * LIFE).as_millis() as u64;
        let claimant = Claimant { token: token.clone(), user: user.into(), milliseconds, ..Claimant::default() };
        Self { token, tick, claimant: claimant.into() }
    }

    pub fn set_reach(&self, reach: Reach) {
        lock(&self.claimant).reach = reach;
    }

    fn key(&self) -> String {
        format!("{RUN}{}", self.token)
    }

    /// The other runs under `prefix` that clash with this one, the lowest key first.
    fn rivals<'a>(&self, notes: &'a Notes, prefix: &str) -> Vec<(&'a String, Claimant)> {
        let own = lock(&self.claimant);
        // Its own records list all that it touches, and are read back at each renewal.
        let keys = notes.keys().filter(|key| key.starts_with(prefix) && !notes[*key].contains(&self.token));
        let all = keys.filter_map(|key| Some((key, records::decode::<Claimant>(notes, key)?)));
        all.filter(|(_, other)| other.reach.clashes_with(&own.reach)).collect()
    }

    /// The first rival under `prefix` that is not as it was in `earlier`.
    fn new_rival(&self, notes: &Notes, earlier: &Notes, prefix: &str) -> Option<Claimant> {
        let mut rivals = self.rivals(notes, prefix).into_iter();
        rivals.find(|(key, _)| earlier.get(*key) != notes.get(*key)).map(|(_, rival)| rival)
    }
}

pub(super) struct Lock {
    annotations: Arc<Annotations>,
    identity: Arc<Identity>,
    /// Until when no rival can have taken it.
    trusted: Mutex<Option<Instant>>,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// The model's annotations from before it was read. A model that was not there then has none.
    before: Notes,
    /// The keys of the rivals among those that were seen to stand still.
    dead: Vec<String>,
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

    /// Makes sure that no run of the same name is at work, before the model is read.
    pub async fn prepare(&self) -> RpcResult<()> {
        let state = &mut *self.state.lock().await;
        state.before = self.outlast(&self.annotations.of_model().await?, &[]).await?;
        state.dead = self.identity.rivals(&state.before, RUN).into_iter().map(|(key, _)| key.clone()).collect();
        Ok(())
    }

    /// Makes sure that no rival was at work while the model was read, now that all the run's reach is known.
    pub async fn confirm(self: &Arc<Self>) -> RpcResult<()> {
        let has_dead = {
            let state = &mut *self.state.lock().await;
            let after = self.outlast(&state.before, &state.dead).await?;
            let rivals = self.identity.rivals(&state.before, RUN);
            if rivals.iter().any(|(key, _)| !after.contains_key(*key)) {
                return Err(out_of_date());
            }
            state.dead = rivals.into_iter().map(|(key, _)| key.clone()).collect();
            !state.dead.is_empty()
        };
        // Taking it clears their keys away, so that the next run need not wait too.
        if has_dead { self.hold().await } else { Ok(()) }
    }

    /// The tokens of the other runs in the model's `notes` that may be at work.
    pub async fn company(&self, notes: &Notes) -> Vec<String> {
        let (state, own) = (self.state.lock().await, self.identity.key());
        let others = notes.keys().filter(|key| **key != own && !state.dead.contains(key));
        others.filter_map(|key| Some(key.strip_prefix(RUN)?.to_owned())).collect()
    }

    /// Watches the rivals in `first` until each has gone or has stood still for its life, and returns the last look.
    async fn outlast(&self, first: &Notes, dead: &[String]) -> RpcResult<Notes> {
        let life = |notes: &Notes| {
            let watched = self.identity.rivals(notes, RUN).into_iter().filter(|(key, _)| !dead.contains(key));
            watched.map(|(_, rival)| Duration::from_millis(rival.milliseconds).min(TICKS.1 * LIFE)).max()
        };
        if let Some(life) = life(first) {
            let seconds = life.as_secs_f64().ceil();
            tracing::warn!("the model is locked; waiting up to {seconds} s to see if that run is alive");
        }
        let (mut notes, started) = (first.clone(), Instant::now());
        while life(&notes).is_some_and(|life| started.elapsed() < life) {
            sleep(self.identity.tick / 2).await;
            notes = self.annotations.of_model().await?;
            if let Some(rival) = self.identity.new_rival(&notes, first, RUN) {
                return Err(at_work(rival));
            }
        }
        Ok(notes)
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
            Phase::Held => self.renew(state).await,
            Phase::Open => self.acquire(state).await,
        };
        self.note(state, outcome).await
    }

    pub async fn release(&self) -> RpcResult<()> {
        let state = &mut *self.state.lock().await;
        self.give_up(state, RpcError::Unusable("the run is over".into())).await
    }

    async fn acquire(self: &Arc<Self>, state: &mut State) -> RpcResult<()> {
        let (identity, asked) = (&self.identity, Instant::now());
        state.has_claimed = true;
        loop {
            let notes = self.claim(Notes::new()).await?;
            let is_overtaken = identity.new_rival(&notes, &state.before, LAST_RUN).is_some();
            // Of those that ask at once, the one with the lowest token waits for the others to give up.
            let is_first = |rival: &Claimant| identity.token < rival.token && asked.elapsed() < identity.tick * LIFE;
            let living = identity.rivals(&notes, RUN).into_iter().find(|(key, _)| !state.is_dead(key, &notes));
            match living {
                Some((_, rival)) if is_overtaken || !is_first(&rival) => return Err(at_work(rival)),
                Some(_) => sleep(identity.tick / 2).await,
                None if is_overtaken => return Err(out_of_date()),
                None => break,
            }
        }
        let (started, taking) = (Instant::now(), {
            let claimant = lock(&identity.claimant);
            Notes::from([(claimant.reach.last_run_key(), records::encode(&*claimant))])
        });
        if state.dead.is_empty() {
            self.write(taking).await?;
        } else {
            // One that was only stalled either finds itself replaced, or shows here that it has renewed.
            let notes = self.claim(taking).await?;
            if state.dead.iter().any(|key| notes.contains_key(key) && !state.is_dead(key, &notes)) {
                return Err(out_of_date());
            }
            self.write(state.dead.iter().map(|key| (key.clone(), String::new())).collect()).await?;
        }
        self.trust(started);
        state.phase = Phase::Held;
        tokio::spawn(keep_renewing(Arc::downgrade(self), identity.tick));
        Ok(())
    }

    async fn renew(&self, state: &State) -> RpcResult<()> {
        let started = Instant::now();
        if self.identity.new_rival(&self.claim(Notes::new()).await?, &state.before, LAST_RUN).is_some() {
            return Err(RpcError::Locked("another run has taken over from this one".into()));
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
}

impl State {
    fn is_dead(&self, key: &String, notes: &Notes) -> bool {
        self.dead.contains(key) && notes.get(key) == self.before.get(key)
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
        if let Ok(outcome) = timeout(TICKS.1 * LIFE, lock.renew(state)).await {
            let _ = lock.note(state, outcome).await;
        }
    }
}

fn at_work(Claimant { user, reach, .. }: Claimant) -> RpcError {
    let name = reach.name.map(|name| format!(", with --name {name}")).unwrap_or_default();
    RpcError::Locked(format!("another run (of {user}{name}) is working on the same things; try again after it"))
}

fn out_of_date() -> RpcError {
    RpcError::Locked("another run has changed the same things since this one read them; try again".into())
}

//! Ctrl-C: the first stops the command in good order, and the second ends the process.

use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use orchestrate_core::Problem;
use orchestrate_core::backend::{Backend, Connector, Connectors};
use orchestrate_engine::unlock;
use tokio::sync::oneshot;

use crate::failure::Exit;
use crate::output::Console;

type Backends = Arc<Mutex<Vec<Weak<dyn Backend>>>>;

/// There is one for a whole command, since a signal never gets its default handling back.
#[derive(Default)]
pub(crate) struct Interrupts {
    phase: Arc<tokio::sync::Mutex<Phase>>,
}

#[derive(Default)]
enum Phase {
    /// No step is running: the command is planning, or waits at its question.
    #[default]
    Idle,
    /// Stops the run that is being driven.
    Driving(Box<dyn FnOnce() + Send>),
    Stopping,
}

impl Interrupts {
    /// Takes over the signals, and wraps `connectors` to know whose locks to release. It must be called inside the runtime.
    pub fn listen(&self, console: &Console, connectors: &mut Connectors) {
        let Ok(mut signals) = Signals::new() else { return };
        let (phase, console, backends) = (self.phase.clone(), console.clone(), Backends::default());
        for connector in connectors.values_mut() {
            *connector = Arc::new(Remembering { inner: connector.clone(), backends: backends.clone() });
        }
        tokio::spawn(async move {
            signals.next().await;
            // Held while the locks are released, so that no run can begin without them.
            let mut phase = phase.lock().await;
            if let Phase::Driving(stop) = std::mem::replace(&mut *phase, Phase::Stopping) {
                stop();
                drop(phase);
                signals.next().await;
            } else {
                console.note("Interrupted while no step was running.");
                tokio::select! {
                    problems = unlock_all(&backends) => console.problems(&problems),
                    () = signals.next() => {}
                }
            }
            std::process::exit(Exit::Interrupted as i32);
        });
    }

    /// Resolves when the run that now begins is to stop.
    pub async fn begin_run(&self, say: impl Fn(&str) + Send + 'static) -> BoxFuture<'static, ()> {
        let mut phase = self.phase.lock().await;
        if matches!(*phase, Phase::Stopping) {
            return std::future::ready(()).boxed();
        }
        let (interrupted, interrupt) = oneshot::channel();
        *phase = Phase::Driving(Box::new(move || {
            say(
                "Interrupted: no further step starts, and requests in flight may finish. Interrupt again to end at once.",
            );
            let _ = interrupted.send(());
        }));
        interrupt.map(drop).boxed()
    }

    pub async fn end_run(&self) {
        let mut phase = self.phase.lock().await;
        if matches!(*phase, Phase::Driving(_)) {
            *phase = Phase::Idle;
        }
    }
}

async fn unlock_all(backends: &Backends) -> Vec<Problem> {
    let open: Vec<_> = backends.lock().expect("a push does not panic").iter().filter_map(Weak::upgrade).collect();
    join_all(open.iter().map(|backend| unlock(&**backend))).await.into_iter().flatten().collect()
}

struct Remembering {
    inner: Arc<dyn Connector>,
    backends: Backends,
}

#[async_trait]
impl Connector for Remembering {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        let backend = self.inner.connect(target).await?;
        self.backends.lock().expect("a push does not panic").push(Arc::downgrade(&backend));
        Ok(backend)
    }
}

/// CI runners cancel a job with SIGTERM, which deserves the same care.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}

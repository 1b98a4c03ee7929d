//! Ctrl-C: the first stops the run in good order, and the second ends the process.

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::failure::Exit;

/// Resolves at the first signal. It must be called inside the runtime.
pub(super) fn listen(say: impl Fn(&str) + Send + 'static) -> BoxFuture<'static, ()> {
    let (interrupted, interrupt) = oneshot::channel();
    let Ok(mut signals) = Signals::new() else { return std::future::pending().boxed() };
    tokio::spawn(async move {
        signals.next().await;
        say("Interrupted: no further step starts, and requests in flight may finish. Interrupt again to end at once.");
        let _ = interrupted.send(());
        signals.next().await;
        std::process::exit(Exit::Interrupted as i32);
    });
    interrupt.map(drop).boxed()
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

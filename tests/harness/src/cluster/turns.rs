//! Who may use the control plane now. File locks, since several test runs may share one.

use std::fs::File;
use std::path::Path;

/// Held until it is dropped.
pub(super) struct Turn {
    _lock: File,
}

impl Turn {
    pub(super) fn shared(control_plane: &Path) -> Self {
        Self::take(control_plane, File::lock_shared)
    }

    pub(super) fn exclusive(control_plane: &Path) -> Self {
        Self::take(control_plane, File::lock)
    }

    fn take(control_plane: &Path, lock: fn(&File) -> std::io::Result<()>) -> Self {
        let open = |name| File::create(control_plane.join(name)).expect("the control plane is still running");
        // Whoever waits for a turn holds the queue, so a stream of shared turns cannot starve an exclusive one.
        let (queue, turn) = (open("queue"), open("turn"));
        queue.lock().and_then(|()| lock(&turn)).expect("a file lock");
        Self { _lock: turn }
    }
}

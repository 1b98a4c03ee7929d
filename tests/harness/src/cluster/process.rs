//! Child processes that end with this one, even when it is killed.
//!
//! Each has a shell beside it that reads a pipe from this process. The kernel closes the pipe however we end.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// `kill 0` reaches the group that was made for this one server.
const RUN_UNTIL_PIPE_CLOSES: &str = r#"exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-"#;
/// The pause lets the servers die first, so that none writes into the folder again.
const REMOVE_WHEN_PIPE_CLOSES: &str = r#"read _; sleep 1; rm -rf -- "$1""#;

pub(super) struct Server {
    child: Child,
    log: PathBuf,
}

impl Server {
    /// Runs `program` in `folder`, where it writes `NAME.log`.
    pub(super) fn start(program: &Path, arguments: &[String], folder: &Path) -> Result<Self, String> {
        let log = folder.join(program.file_name().unwrap_or_default()).with_extension("log");
        let failed = |error| format!("{} did not start: {error}", program.display());
        let child = shell(RUN_UNTIL_PIPE_CLOSES)
            .arg(std::path::absolute(program).map_err(failed)?)
            .args(arguments)
            .current_dir(folder)
            // A webhook whose CA bundle nothing has filled in is checked against these roots.
            .env("SSL_CERT_FILE", folder.join("ca.crt"))
            // Memory is plentiful beside processor time.
            .env("GOGC", "300")
            .stderr(File::create(&log).map_err(failed)?)
            .spawn()
            .map_err(failed)?;
        Ok(Self { child, log })
    }

    /// Fails with the end of the log when the server has exited.
    pub(super) fn check(&mut self) -> Result<(), String> {
        match self.child.try_wait() {
            Ok(None) => Ok(()),
            _ => Err(format!("a server exited. {}", self.last_words())),
        }
    }

    pub(super) fn last_words(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        format!("{} ends:\n{}", self.log.display(), lines[lines.len().saturating_sub(10)..].join("\n"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.child.wait();
    }
}

/// Removes `folder` once the returned child is dropped or this process ends.
pub(super) fn remove_afterwards(folder: &Path) -> Result<Child, String> {
    shell(REMOVE_WHEN_PIPE_CLOSES).arg(folder).spawn().map_err(|error| format!("sh did not start: {error}"))
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    // In a group of its own, a Ctrl-C does not end the shell before it has cleaned up.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_server_is_killed_when_the_pipe_closes() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut server = Server::start(Path::new("/bin/sleep"), &["600".into()], folder.path()).unwrap();
        assert_eq!(server.check(), Ok(()));
        drop(server.child.stdin.take());
        assert_eq!(server.child.wait().unwrap().signal(), Some(9));
        assert!(server.check().is_err());
    }

    #[test]
    fn the_folder_goes_when_the_pipe_closes() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut janitor = remove_afterwards(folder.path()).unwrap();
        assert!(folder.path().exists());
        janitor.wait().unwrap();
        assert!(!folder.path().exists());
    }
}

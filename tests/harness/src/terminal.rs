//! The binary on a pseudo-terminal, which util-linux's `script` provides.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::{Orchestrate, Outcome};

pub const CTRL_C: &str = "\x03";
/// Far above any test's need. It ends a wait that is a fault.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    script: Child,
    output: Receiver<Vec<u8>>,
    shown: Vec<u8>,
}

impl Terminal {
    /// `arguments` pass through a shell.
    pub fn run(user: &Orchestrate, arguments: &str) -> Self {
        let program = which::which("script").expect("util-linux's `script` is on the PATH");
        let binary = user.command(&[]);
        let mut script = Command::new(program)
            .args(["--quiet", "--flush", "--return", "--command"])
            .args([&format!(r#"stty rows 40 cols 200; exec "$BINARY" {arguments}"#), "/dev/null"])
            .current_dir(user.folder())
            .env_clear()
            .envs([("TERM", "xterm".as_ref()), ("BINARY", binary.get_program())])
            .envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("`script` starts");
        let (mut screen, (sender, output)) = (script.stdout.take().expect("it is piped"), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self { script, output, shown: Vec::new() }
    }

    #[track_caller]
    pub fn shows(mut self, text: &str) -> Self {
        self.read_until(|shown| shown.contains(text));
        assert!(self.shown().contains(text), "no {text:?} in\n{}", self.shown());
        self
    }

    pub fn types(mut self, keys: &str) -> Self {
        self.script.stdin.as_mut().expect("it is piped").write_all(keys.as_bytes()).expect("`script` is running");
        self
    }

    /// All that the terminal was sent counts as standard output.
    #[track_caller]
    pub fn ends(mut self) -> Outcome {
        self.read_until(|_| false);
        Outcome { code: self.script.wait().expect("it ends").code(), stdout: self.shown(), stderr: String::new() }
    }

    #[track_caller]
    fn read_until(&mut self, is_enough: impl Fn(&str) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_enough(&self.shown()) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.shown.extend(bytes),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => panic!("it hangs after\n{}", self.shown()),
            }
        }
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.shown).into()
    }
}

/// The binary is hung up on when its terminal goes.
impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.script.kill().and_then(|()| self.script.wait());
    }
}

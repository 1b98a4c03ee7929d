//! Asks for a password, as `juju` does when a login has expired.

use std::io::IsTerminal;
use std::sync::Mutex;

use super::lock;

/// Several controllers are opened side by side, and there is one terminal.
static TERMINAL: Mutex<()> = Mutex::new(());

/// None where nobody is there to answer: in a pipe, and in CI, whose jobs may have a terminal.
pub(super) fn password(user: &str, controller: &str) -> Option<String> {
    let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
    if is_ci || !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return None;
    }
    let (_turn, terminal) = (lock(&TERMINAL), console::Term::stderr());
    terminal.write_str(&format!("Password for {} on {}: ", user.escape_debug(), controller.escape_debug())).ok()?;
    terminal.read_secure_line().ok().filter(|password| !password.is_empty())
}

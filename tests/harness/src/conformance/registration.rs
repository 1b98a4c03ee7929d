//! Users who came by `juju register`, and so have a cookie and no stored password.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use super::{Account, Site};
use crate::Outcome;
use crate::juju::{UUID, write_cookies};

impl Site {
    /// A user who may log in, and no more. On a real controller, the `juju` client writes their files.
    pub fn registered_user(&self) -> Account {
        let files = TempDir::new().expect("a temporary folder");
        let account = match self.simulator() {
            Some(simulator) => {
                let account = self.user();
                account.write_files(files.path(), json!({"user": account.user}));
                write_cookies(files.path(), &[(UUID, simulator.issue_macaroons(&account.user))]);
                account
            }
            None => {
                let (account, admins) = (self.new_account(), TempDir::new().expect("a temporary folder"));
                self.admin.write_files(admins.path(), self.admin.with_password());
                let added = juju(&admins, &["add-user", &account.user], "");
                let token = added.stdout.lines().find_map(|line| line.trim().strip_prefix("juju register "));
                let answers = format!("{0}\n{0}\ntest\n", account.password);
                juju(&files, &["register", token.expect("the command for the new user")], &answers);
                account
            }
        };
        let saved = std::fs::read_to_string(files.path().join("accounts.yaml")).expect("the client's files");
        assert!(saved.contains(&account.user) && !saved.contains("password"), "{saved}");
        Account { files: Some(Arc::new(files)), ..account }
    }
}

#[track_caller]
fn juju(files: &TempDir, arguments: &[&str], answers: &str) -> Outcome {
    let mut command = Command::new("juju");
    command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("HOME", files.path()).env("JUJU_DATA", files.path());
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.expect("the `juju` client is on PATH");
    child.stdin.take().expect("it is piped").write_all(answers.as_bytes()).expect("it is running");
    Outcome::from(child.wait_with_output().expect("it ends")).succeeds()
}

//! Looks for planted secrets, and for text that a terminal or a CI runner would obey, in all that the binary writes.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Orchestrate;

/// For a server to say, in JSON's and YAML's escapes.
pub const COMMANDS: &str = r"\u001b[2J\u009b0m ##[error]x\r\n::error::x";

const OFFLINE: [&str; 8] = [
    "rehearse --runs 1",
    "plan",
    "plan -o json",
    "plan -o html",
    "plan -o dot",
    "plan -o mermaid",
    "check -o sarif",
    "check -o json",
];
const LIVE: [&str; 7] = [
    "diff",
    "diff -o json",
    "apply --report apply.html --record apply.jsonl",
    "apply -o json",
    "status",
    "status -o json",
    "delete --yes --report delete.html --record delete.jsonl",
];

/// Runs each command with `arguments` at the highest verbosity, and returns all that they wrote.
#[track_caller]
pub fn assert_none(user: &Orchestrate, arguments: &[&str], secrets: &[&str]) -> String {
    let mut written = Vec::new();
    for command in OFFLINE.into_iter().chain(LIVE) {
        let words: Vec<_> = command.split(' ').chain(["-vvv"]).chain(arguments.iter().copied()).collect();
        let output = user.command(&words).env("RUST_LOG", "trace").output().expect("the binary starts");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // `diff` and a second apply end with 2 when the server refuses an object, which may get a secret quoted.
        let may_refuse = command.starts_with("diff") || command == "apply -o json";
        let has_run = matches!(output.status.code(), Some(0 | 1)) || may_refuse;
        assert!(has_run, "{command} was refused:\n{text}");
        let is_obeyed = |line: &&str| {
            line.contains(char::is_control) || line.contains("##[") || line.trim_start().starts_with("::")
        };
        assert_eq!(text.replace('\t', " ").split('\n').find(is_obeyed), None, "from {command}");
        written.push((command, text));
    }
    for file in ["apply.html", "apply.jsonl", "delete.html", "delete.jsonl"] {
        written.push((file, std::fs::read_to_string(user.folder().join(file)).expect("the run wrote it")));
    }
    for form in secrets.iter().flat_map(|&secret| [secret.to_owned(), BASE64_STANDARD.encode(secret)]) {
        for (source, text) in &written {
            assert_eq!(text.lines().find(|line| line.contains(&form)), None, "{form} from {source}");
        }
    }
    written.into_iter().map(|(_, text)| text).collect()
}

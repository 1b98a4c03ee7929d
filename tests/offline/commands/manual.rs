//! The manual says what the program does.

use std::path::PathBuf;

use orchestrate_harness::{Orchestrate, Outcome, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
        .chain([repository().join("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn slug(heading: &str) -> String {
    let kept = heading.replace(|each: char| !each.is_alphanumeric() && !matches!(each, ' ' | '-'), "");
    kept.trim().to_lowercase().replace(' ', "-")
}

/// Runs each `$ orchestrate` line of a `console` block that uses the examples and needs no server. Each line
/// under it must be in the output.
#[test]
fn the_transcripts_are_true() {
    let orchestrate = Orchestrate::new();
    let mut checked = 0;
    for (page, text) in pages() {
        let blocks = text.split("```console\n").skip(1).map(|block| block.split("```").next().unwrap());
        for transcript in blocks.flat_map(|block| block.split("$ ").skip(1)) {
            let (command, expected) = transcript.split_once('\n').unwrap();
            let words: Vec<_> = command.split(" #").next().unwrap().split_whitespace().collect();
            let is_offline =
                words.iter().any(|word| ["plan", "explain", "check", "rehearse", "--simulate"].contains(word));
            if words[0] != "orchestrate"
                || !is_offline
                || !command.contains(" examples/")
                || command.contains(['|', '>', '\''])
            {
                continue;
            }
            let outcome = Outcome::from(orchestrate.command(&words[1..]).current_dir(repository()).output().unwrap());
            let output = format!("{}{}", outcome.stderr, outcome.stdout);
            assert!(outcome.code == Some(0) || !expected.is_empty(), "{}: {command}\n{output}", page.display());
            for line in expected.lines().map(str::trim).filter(|line| *line != "...") {
                assert!(output.contains(line), "{}: `{command}` does not print {line:?} in\n{output}", page.display());
            }
            checked += 1;
        }
    }
    assert!(checked >= 5, "only {checked} transcripts were found");
}

/// The parser reads from the left, so it refuses a wrong command, flag or value before it gets to `--help`.
#[test]
fn every_command_in_a_block_parses() {
    let orchestrate = Orchestrate::new();
    let command =
        regex::Regex::new(r"(?m)(?:^\$ |^ *|\| |run: )orchestrate ([-a-z][^#|>\n]*?)(?:  | [#|>]|$)").unwrap();
    let mut checked = 0;
    for (page, text) in pages() {
        for (line, [arguments]) in command.captures_iter(&text).map(|found| found.extract()) {
            let outcome = orchestrate.run(&Vec::from_iter(arguments.split(' ').chain(["--help"])));
            assert_eq!(outcome.code, Some(0), "{}: {line}\n{}", page.display(), outcome.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 40, "only {checked} commands were found");
}

#[test]
fn every_project_file_parses() {
    let (orchestrate, text) = (Orchestrate::new(), String::from_iter(pages().into_iter().map(|(_, text)| text)));
    let files: Vec<_> = text.split("```toml\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    assert!(files.len() >= 3);
    for file in files {
        orchestrate.write("orchestrate.toml", file).run(&["man"]).succeeds();
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor =
                |text: String| text.lines().filter(|line| line.starts_with('#')).any(|it| slug(it) == anchor);
            let is_sound = file.exists() && (anchor.is_empty() || std::fs::read_to_string(file).is_ok_and(has_anchor));
            assert!(is_sound, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn every_flag_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let orchestrate = Orchestrate::new();
    for command in
        ["plan", "apply", "delete", "diff", "status", "wait", "list", "check", "explain", "rehearse", "migrate"]
    {
        let help = orchestrate.run(&[command, "--help"]).succeeds().stdout;
        assert!(help.contains(&format!("Examples:\n  orchestrate {command}")), "{help}");
        let entries = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let flags = entries.filter_map(|line| line.split([' ', '.']).find(|word| word.starts_with("--")));
        let missing: Vec<_> = flags.filter(|flag| !manual.contains(flag)).collect();
        assert!(missing.is_empty(), "the manual lacks {missing:?} of {command}");
    }
}

#[test]
fn completions_and_the_manual_page_know_the_commands() {
    let orchestrate = Orchestrate::new();
    orchestrate.run(&["completions", "bash"]).succeeds().says("--keep-order");
    orchestrate.run(&["man"]).succeeds().says(".TH orchestrate").says("rehearse");
}
